"""Read text as numbers: plain ones, booleans, those with a unit, durations and times of day."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.table.dates import TIME, microseconds
from daskrr.table.format import BOOLEAN, CLOCK, SECONDS, Notation
from daskrr.table.spelling import mask, only

# Unicode's own classes, such as \pL, take milliseconds to compile, and Arrow compiles on every call.
_CURRENCY = r"[A-Z]{0,2}[$¢-¥฿₠-₿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR"
_UNIT = r"[%$A-Za-z¢-\x{FFFF}](?:[A-Za-z¢-\x{FFFF}/. ]*[A-Za-z¢-\x{FFFF}23.])?"
#: How a number starts, in any notation.
NUMBER_START = rf"[-+−(]?(?:{_CURRENCY})? ?[-+−]?[.,]?[0-9０-９]|(?i:[-+−]?inf(?:inity)?|true|false)$"
_DURATION = rf"^(?:(?P<days>-?\d{{1,6}}) days?,? \+?)?{TIME}$"


@dataclass(frozen=True, eq=False)
class Numbers:
    #: NaN where a cell is no number.
    values: np.ndarray
    #: Each cell's place in `units`, or None if all are plain numbers.
    places: np.ndarray | None = None
    units: tuple[str, ...] = ("",)

    def having(self, unit: str) -> np.ndarray:
        """Which cells are numbers in this unit."""
        own = self.units.index(unit) if unit in self.units else -1
        return ~np.isnan(self.values) & ((0 if self.places is None else self.places) == own)


def plain_numbers(text: pa.Array, notation: Notation) -> np.ndarray | None:
    """The quick way, for text with nothing but ordinary numbers in it. None for any other."""
    if notation.decimal != ".":
        return None
    try:
        text.slice(0, 16).cast(pa.float64())  # A cast that fails is slow, so fail on a few cells if we can.
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pa.Array, notation: Notation) -> Numbers:
    """The float nearest to each tidy cell, and its unit."""
    if (values := plain_numbers(text, notation)) is not None:
        return Numbers(values)
    values, places, units = np.full(len(text), np.nan), np.zeros(len(text), np.intp), {"": 0}
    at = np.flatnonzero(mask(pc.match_substring_regex(text, f"^(?:{NUMBER_START})")))
    if not len(at):
        return Numbers(values)
    text = text.take(at)
    if pc.match_substring_regex(text, "[０-９]").true_count:
        text = pa.array([unicodedata.normalize("NFKC", cell) for cell in text.to_pylist()], text.type)

    values[at], beside = _amounts(text, notation)
    beside = beside.fill_null("").dictionary_encode()
    places[at] = np.array([units.setdefault(_singular(unit), len(units)) for unit in beside.dictionary.to_pylist()])[
        beside.indices.to_numpy()
    ]
    lower = pc.ascii_lower(text)
    for word, value in ("true", 1), ("false", 0):
        own = at[mask(pc.equal(lower, word))]
        values[own], places[own] = value, units.setdefault(BOOLEAN, len(units))
    if pc.match_substring_regex(text, r"(?i):|[ap]m$").true_count:
        parts = pc.extract_regex(text, _DURATION)
        days = only(pc.struct_field(parts, "days"), pc.not_equal(pc.struct_field(parts, "days"), ""))
        ticks, has_days = microseconds(parts), mask(days.is_valid())
        own = ticks >= 0
        values[at[own]] = (ticks + days.cast(pa.int64()).fill_null(0).to_numpy() * 86_400_000_000)[own] / 1e6
        places[at[own]] = np.where(has_days, *(units.setdefault(unit, len(units)) for unit in (SECONDS, CLOCK)))[own]
    return Numbers(values, places, tuple(units))


def _amounts(text: pa.Array, notation: Notation) -> tuple[np.ndarray, pa.Array]:
    """Each cell's number, and what stands before and after it."""
    point, group = re.escape(notation.decimal), thousands_pattern(notation)
    whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)" if group else r"\d+"
    digits = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity)"
    start = rf"^(?P<sign>[-+−]?)(?:(?P<before>{_CURRENCY}) ?(?P<late>[-+−]?))?"
    parts = pc.extract_regex(text, rf"{start}(?P<digits>{digits})(?: ?(?P<after>{_UNIT}))??$")
    sign, before, late, number, after = (pc.struct_field(parts, [i]) for i in range(5))
    number = pc.replace_substring(pc.replace_substring_regex(number, group, "") if group else number, ",", ".")
    nothing = pa.scalar("", text.type)
    negative = mask(pc.match_substring_regex(pc.binary_join_element_wise(sign, late, nothing), "[-−]"))
    values = number.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(negative, -values, values), pc.binary_join_element_wise(before, after, nothing)


def thousands_pattern(notation: Notation) -> str:
    """Commas group digits unless they are the decimal mark, but see `is_doubtful`."""
    mark = notation.thousands or "," * (notation.decimal == ".")
    return mark and {"'": "['’]"}.get(mark, f"[{mark}]")


def is_doubtful(text: pa.Array, notation: Notation) -> np.ndarray:
    """Which cells are like 1,234, whose comma could be a decimal mark."""
    if notation.thousands or notation.decimal != ".":
        return np.zeros(len(text), bool)
    return mask(pc.match_substring_regex(text, r"^[^,$£¥₹\d]*\d{1,3},\d{3}(?:$|[^,.\d][^,]*$)"))


def resembles_number(text: pa.Array) -> np.ndarray:
    """Which cells would be numbers in some notation, such as 1,5 or 1 200 or (3.0). Addresses and lists would not."""
    digits = r"(?:\d+|\d{1,3}(?:[.,'’ ]\d{3})+)(?:[.,]\d+)?"
    pattern = rf"^[-+−(]?(?:(?:{_CURRENCY}) ?)?{digits}(?: ?(?:{_UNIT}))?[-)]?$"
    return mask(pc.match_substring_regex(text, pattern))


def _singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 and unit[-2].isalpha() else unit
