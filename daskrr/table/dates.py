"""Read text as dates, with or without a time and an offset."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.errors import InputError
from daskrr.table.format import Notation
from daskrr.table.spelling import as_text, mask, only

TIME = (
    r"(?P<hour>\d{1,3})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?)?"
    r" ?(?P<half>[AaPp]\.?[Mm]\.?)?"
)
_ZONE = r"(?P<zone>Z|z|UTC|GMT|(?:UTC|GMT)?(?P<ahead>[-+]\d\d)(?::?(?P<minutes>\d\d))?(?::(?P<seconds>\d\d))?)"
_REST = rf"(?:(?:,? |[Tt]){TIME} ?{_ZONE}?)?$"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?i:(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?)"
_WEEKDAY, _DAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4})"
_YEAR_LAST = rf"^(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}"
_LAYOUTS = (
    rf"^{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    _YEAR_LAST,
    rf"^{_WEEKDAY}{_DAY}[- /](?P<month>{_NAME})\.?[- /,]+{_YEAR}",
    rf"^{_WEEKDAY}(?P<month>{_NAME})\.? {_DAY},? {_YEAR}",
)
_SHORT_YEAR = rf"^\d\d?(?:/\d\d?/|[- ]{_NAME}[- ]|-\d\d-|\.\d\d\.)\d\d"
_DATE_LIKE = re.sub(r"\?P<\w+>", "?:", rf"(?:{'|'.join([*_LAYOUTS, _SHORT_YEAR])})(?:,?[ Tt]\d.*)?$")
#: How a date starts, if not with a digit.
DATE_START = rf"{_WEEKDAY}(?:{_NAME}|\d)"
#: A month alone, as a period is written. It is a date only if the whole column is.
MONTH = r"^([12]\d{3})-(0[1-9]|1[0-2])$"
_NO_TIME = np.datetime64("NaT", "us")


@dataclass(frozen=True, eq=False)
class Dates:
    #: NaT where a cell is no date. A time with an offset is in UTC.
    times: np.ndarray
    zoned: np.ndarray

    @property
    def seconds(self) -> np.ndarray:
        return np.where(np.isnat(self.times), np.nan, self.times.view(np.int64) / 1e6)


def resembles_date(text: pa.Array) -> np.ndarray:
    return mask(pc.match_substring_regex(text, _DATE_LIKE))


def has_year_last(text: pa.Array) -> np.ndarray:
    """Which cells are like 01/02/2024, where day and month could be either way round."""
    return mask(pc.match_substring_regex(text, _YEAR_LAST))


def parse_dates(text: pa.Array, notation: Notation, day_first: bool | None) -> Dates:
    """Each tidy cell as a time. With no `day_first`, 13/02/2024 is read and 01/02/2024 is not."""
    dates = Dates(np.full(len(text), _NO_TIME), np.zeros(len(text), bool))
    if notation.date_format:
        _fill_by_format(dates, text, notation.date_format)
    elif iso := iso_dates(text):
        return iso
    text = pc.replace_substring_regex(text, MONTH, r"\1-\2-01")
    text = pc.replace_substring_regex(text, r"^([12]\d{3})(\d\d)(\d\d)(T.*)?$", r"\1-\2-\3\4")
    for layout in _LAYOUTS:
        at = np.flatnonzero(np.isnat(dates.times) & mask(pc.match_substring_regex(text, layout)))
        if not len(at) or (layout == _YEAR_LAST and notation.date_format):
            continue
        parts = pc.extract_regex(text.take(at), layout + _REST)
        year, month, day = _whole(parts, "year"), _month(parts), _whole(parts, "day")
        days = _days(year, month, day)
        if layout == _YEAR_LAST and not day_first:
            swapped = _days(year, day, month)
            either = np.where(np.isnat(days), swapped, np.where(np.isnat(swapped) | (day == month), days, _NO_TIME))
            days = either if day_first is None else swapped
        ticks = np.where(_given(parts, "hour"), microseconds(parts, bare_hours=True), 0)
        sign = np.where(mask(pc.starts_with(pc.struct_field(parts, "ahead"), "-")), -1, 1)
        offset = _whole(parts, "ahead") * 3600 + sign * (_whole(parts, "minutes") * 60 + _whole(parts, "seconds"))
        times = days + (ticks - offset * 1_000_000).astype("timedelta64[us]")
        dates.times[at] = np.where((ticks >= 0) & (ticks <= 86_400_000_000), times, _NO_TIME)
        dates.zoned[at] = _given(parts, "zone")
    return dates


def microseconds(parts: pa.Array, bare_hours: bool = False) -> np.ndarray:
    """The time in each match of `TIME`, or -1."""
    hour, minute, second = (_whole(parts, name) for name in ("hour", "minute", "second"))
    fraction = pc.ascii_rpad(pc.struct_field(parts, "fraction"), 6, "0").cast(pa.int64()).fill_null(0).to_numpy()
    halved, late = _given(parts, "half"), mask(pc.match_substring_regex(pc.struct_field(parts, "half"), "[Pp]"))
    valid = (minute < 60) & (second < 60) & np.where(halved, hour <= 12, bare_hours | _given(parts, "minute"))
    hour = np.where(halved, hour % 12 + 12 * late, hour)
    return np.where(valid, ((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction, -1)


def iso_dates(text: pa.Array) -> Dates | None:
    """The quick way, if every cell is in ISO 8601, and all or none have an offset."""
    for zone in None, "UTC":
        try:
            text.slice(0, 16).cast(pa.timestamp("us", zone))
            times = text.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        return Dates(times, np.full(len(text), bool(zone)))
    return None


def _fill_by_format(dates: Dates, text: pa.Array, date_format: str) -> None:
    try:
        parsed = pd.to_datetime(text.to_pandas(), format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {date_format!r} can't be used: {error}") from None
    dates.times[:], dates.zoned[:] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]"), "%z" in date_format.lower()


def _given(parts: pa.Array, name: str) -> np.ndarray:
    return mask(pc.not_equal(pc.struct_field(parts, name), ""))


def _whole(parts: pa.Array, name: str) -> np.ndarray:
    """0 where the group is empty, or the cell did not match."""
    digits = pc.ascii_ltrim(only(pc.struct_field(parts, name), _given(parts, name)), "+")
    return digits.cast(pa.int64()).fill_null(0).to_numpy()


def _month(parts: pa.Array) -> np.ndarray:
    start = pc.ascii_lower(pc.utf8_slice_codeunits(pc.struct_field(parts, "month"), 0, 3))
    named = pc.index_in(start, as_text(_MONTHS))
    return named.fill_null(-1).to_numpy() + 1 if named.null_count < len(named) else _whole(parts, "month")


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(exists, days.astype("datetime64[us]"), _NO_TIME)
