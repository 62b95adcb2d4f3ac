"""Read a column as training did. Each row is read, or refused, whatever the other rows hold."""

import numpy as np
import pyarrow.compute as pc

from daskrr.errors import InputError
from daskrr.table.cells import Cells
from daskrr.table.dates import Dates, has_year_last, resembles_date
from daskrr.table.format import BOOLEAN, CLOCK, SECONDS, Cell, Format, Notation, misfit
from daskrr.table.numbers import Numbers, is_doubtful, parse_numbers, resembles_number
from daskrr.table.spelling import FALSE, SEVERAL, TRUE, UNSEEN, as_text, mask
from daskrr.table.text import LEAST_UNSEEN, TextCode

#: What a cell's number is multiplied by, from its own unit to its column's.
_FACTORS = {("day", SECONDS): 86_400, (SECONDS, "day"): 1 / 86_400, (CLOCK, SECONDS): 1, (SECONDS, CLOCK): 1}
#: Beside these, a plain number could be meant in two ways: 0.12 or 12, 830 or 8.5.
NEVER_PLAIN = ("%", "‰", CLOCK)
_UNITS = {"": "numbers", SECONDS: "durations", CLOCK: "times of day", BOOLEAN: "numbers"}


def read_quantity(cells: Cells, form: Format) -> np.ndarray:
    """Each row's number, or its time in seconds since 1970. In a coded column, any other cell is a gap."""
    if form.quantity is None:
        return np.full(len(cells), np.nan)
    return read_dates(cells, form).seconds if form.quantity == "date" else _read_numbers(cells, form)


def _read_numbers(cells: Cells, form: Format) -> np.ndarray:
    if cells.notation.doubts_points and not cells.stored_numbers:
        doubtful = mask(pc.match_substring_regex(cells.filled, r"^[^\d.,]*[1-9]\d{0,2}\.\d{3}[^\d.,]*$"))
        if cell := cells.first_spelled(doubtful):
            raise InputError(
                f"Column {cells.name!r} has {cell}, and in training a point grouped digits. "
                "Pass --decimal , --thousands . again, or --decimal . if it is now a decimal point."
            )
    numbers = cells.stored_numbers or (None if cells.plain_numbers is None else Numbers(cells.plain_numbers))
    if numbers:
        values = _in_unit(numbers, form.unit)
        stray = None if values is numbers.values else cells.first(np.isnan(values) & ~np.isnan(numbers.values))
    else:
        values, text = _in_unit(cells.numbers, form.unit), cells.filled
        if form.unit == BOOLEAN:
            for words, value in (TRUE, 1.0), (FALSE, 0.0):
                values = np.where(mask(pc.is_in(pc.ascii_lower(text), as_text(words))), value, values)
        if not form.grouped and cells.numbers.places is not None:
            values = np.where(is_doubtful(text, cells.notation), np.nan, values)
        stray = None if form.coded else cells.first_spelled(np.isnan(values) & mask(text.is_valid()))
        values = (np.where(cells.is_marker(values), np.nan, values) if cells.notation.na else values)[cells.codes]
    if form.coded:
        return np.where(np.isinf(values), np.nan, values)
    if stray:
        raise not_a_number(cells.name, stray, form.unit, cells.notation)
    if cells.file and (cell := cells.first(np.isinf(values))):  # For a frame, scaling finds it at no cost.
        advice = f"Correct the cell, or pass --na {cell.text[:60]!r} to read it as a gap."
        raise InputError(f"Column {cells.name!r} has {cell}, which is not a finite number. {advice}")
    return values


def _in_unit(numbers: Numbers, wanted: str | None) -> np.ndarray:
    """NaN for a number whose unit does not convert."""

    def factor(unit: str) -> float:
        plain = unit in ("", BOOLEAN)
        if unit == wanted or (plain and wanted not in NEVER_PLAIN) or (unit, wanted) == (SECONDS, None):
            return 1
        return _FACTORS.get((unit, wanted or ""), np.nan)

    factors = np.array([factor(unit) for unit in numbers.units], np.float64)
    if (factors == 1).all():
        return numbers.values
    return numbers.values * factors[0 if numbers.places is None else numbers.places]


def read_dates(cells: Cells, form: Format) -> Dates:
    dates, stray = cells.plain_dates, None
    if dates is None:
        own = cells.dates(form.day_first)
        stray = cells.first_spelled(np.isnat(own.times) & mask(cells.filled.is_valid()))
        dates = Dates(own.times[cells.codes], own.zoned[cells.codes])
    if stray and not form.coded:
        raise not_a_date(cells.name, stray, form.day_first)
    if form.zoned is not None and (cell := cells.first((dates.zoned != form.zoned) & ~np.isnat(dates.times))):
        raise changed_zone(cells.name, cell, form.zoned)
    return dates


def read_places(cells: Cells, form: Format, code: TextCode, training: bool) -> np.ndarray:
    """Each row's place among the known values, or UNSEEN. In training, spellings that differ are different values."""
    if training:
        return code.vocabulary.exact(cells.text)[cells.codes]
    places = code.find(cells.distinct)
    check_values(cells, form, code, places)
    return np.maximum(places, UNSEEN)[cells.codes]


def check_values(cells: Cells, form: Format, code: TextCode, places: np.ndarray | None = None) -> None:
    """Refuse a sign that a text column has changed since training. `places` are those of its spellings."""
    if form.words and (places is None or (places == UNSEEN).any()):
        changed = cells.numbers.having("") | resembles_date(cells.filled)
        if changed.any() and (cell := cells.first_spelled(changed & (code.find(cells.distinct) == UNSEEN))):
            advice = "Give it the words that training had. If that is a new category, pass it as None."
            option = f"If that is one of its categories, pass --categorical {cells.name!r}."
            raise misfit(cells.name, "text", cell, advice, option)
    if form.quantity == "number" and not form.grouped and (places is None or (places == UNSEEN).any()):
        text, numbers = cells.filled, cells.numbers  # It would have no place in the order. But 12A may be a code.
        dressed = resembles_number(text) & ~mask(pc.match_substring_regex(text, "[A-Za-z]$"))
        dressed &= np.isnan(_in_unit(numbers, form.unit)) | is_doubtful(text, cells.notation)
        if dressed.any() and (cell := cells.first_spelled(dressed & (code.find(cells.distinct) == UNSEEN))):
            raise not_a_number(cells.name, cell, form.unit, cells.notation)
    if code.padded:
        # A number has no spare zeros, so 7 may have been 007, and 3.1 have been 3.10. As text, "7" is at least itself.
        bare = np.array([spelling in code.padded for spelling in cells.spellings], bool)
        if cell := cells.first_spelled(bare & ((code.find(cells.distinct) == SEVERAL) | ~cells.were_text)):
            advice = (
                "Several of them differ only in leading or trailing zeros, so keep the column as text, with its zeros."
            )
            raise misfit(cells.name, "codes", cell, advice, advice)


def mostly_unseen(cells: Cells, form: Format, code: TextCode) -> Cell | None:
    """The first unseen value, if most are, and far more than training gave reason to expect."""
    unseen = (code.find(cells.distinct) < 0)[cells.codes]
    if unseen.sum() < LEAST_UNSEEN:
        return None
    filled = mask(cells.text.is_valid())[cells.codes]
    unseen &= filled & (np.isnan(read_quantity(cells, form)) if form.quantity == "date" else True)  # Dates move on.
    enough = max(LEAST_UNSEEN - 1, max(0.5, 2 * code.unseen_share) * filled.sum())
    return cells.first(unseen) if unseen.sum() > enough else None


def not_a_number(name: str, cell: Cell, unit: str | None, notation: Notation, training: bool = False) -> InputError:
    """The error for a cell that spoils a column of numbers, with the way out that suits the cell."""
    text, marks = (
        as_text([cell.text.translate({0xA0: " ", 0x202F: " "})]),
        [(",", ""), (".", ""), (".", ","), (",", ".")],
    )
    fitting = [
        f"--decimal '{decimal}'" + f' --thousands "{thousands}"' * bool(thousands)
        for decimal, thousands in marks + [(decimal, thousands) for thousands in " '" for decimal in ".,"]
        if thousands in text[0].as_py().replace("’", "'")
        and ((decimal, thousands) != (".", "") or "," not in cell.text)
        if parse_numbers(text, Notation(decimal, thousands or None)).having(unit or "")[0]
    ]
    if fitting:
        advice = "Convert the column to numbers; daskrr.read_table takes the decimal and thousands marks of a file."
        option = f"If that is a number, pass {' or '.join(fitting)}."
    elif resembles_number(text)[0]:
        advice = option = "Write every cell of the column as a number in one unit."
    else:
        advice = "Replace it with a number or NaN."
        option = f"Correct the cell, or pass --na {cell.text[:60]!r} if it marks a gap."
        if cell.row <= 6 and not notation.typed:
            option += f" If that row is the header, pass --skip {cell.row - 1}."
    holds = _UNITS.get(unit or "", f"numbers in {unit}")
    return misfit(name, holds, cell, *_or_categories(name, advice, option, training))


def not_a_date(name: str, cell: Cell, day_first: bool | None, training: bool = False) -> InputError:
    advice = "Pass a datetime, or text such as 2024-01-31 or 2024-01-31T08:30."
    option = f"Pass --date-format, such as '%d/%m/%Y' or '%m/%d/%y', or --na {cell.text[:60]!r} if it marks a gap."
    if has_year_last(as_text([cell.text.strip()]))[0]:
        mark, time = (
            cell.text.strip().lstrip("0123456789")[0],
            ("", " %H:%M", " %H:%M:%S")[min(cell.text.count(":"), 2)],
        )
        cause = "Nothing shows whether the day or the month comes first."
        if day_first is not None:
            cause = f"Its other dates have the {'day' if day_first else 'month'} first."
        option = f"{cause} Pass --date-format '%d{mark}%m{mark}%Y{time}' or --date-format '%m{mark}%d{mark}%Y{time}'."
        advice = f"{cause} {advice}"
    return misfit(name, "dates", cell, *_or_categories(name, advice, option, training))


def changed_zone(name: str, cell: Cell, zoned: bool) -> InputError:
    if zoned:
        advice, option = "Say which zone it is in, as dt.tz_localize does.", "Add its offset, as in 08:30+01:00."
        return misfit(name, "times with a zone", cell, advice, option)
    advice = "Convert it to the clock of the others, and drop its zone"
    return misfit(name, "times with no zone", cell, f"{advice}, as dt.tz_localize(None) does.", f"{advice}.")


def _or_categories(name: str, advice: str, option: str, training: bool) -> tuple[str, str]:
    if not training:
        return advice, option
    lead = "To read the column as categories,"
    return f"{advice} {lead} name it in categorical_features.", f"{option} {lead} pass --categorical {name!r}."
