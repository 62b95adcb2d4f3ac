"""How a column is read, how a file spells its cells, and the error for a cell that fits neither."""

from dataclasses import dataclass
from typing import Literal

from daskrr.errors import InputError

Quantity = Literal["number", "date"]
#: Units that are not written beside a number.
SECONDS, CLOCK, BOOLEAN = "s", "hh:mm", "true/false"
#: What programs write for a gap. In a CSV file these are gaps in any column.
GAP_WORDS = ("?", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N")


@dataclass(frozen=True)
class Format:
    """What training found in a column. With no `quantity` and not `coded`, it held nothing to learn from."""

    quantity: Quantity | None = "number"
    #: Whether its values are categories. A cell that is not its quantity is then no error.
    coded: bool = False
    #: What stood beside each number, such as "kg" or "$". None if that is not known.
    unit: str | None = ""
    #: Whether "1,234" is a thousand and more.
    grouped: bool = False
    #: For dates like 01/02/2024, if training showed it.
    day_first: bool | None = None
    #: Whether times had a zone. None if that is not known.
    zoned: bool | None = None
    #: Whether no cell was a number or a date, so that one now means that the column has changed.
    words: bool = False


@dataclass(frozen=True)
class Notation:
    """How a table spells its cells. The default is that of a DataFrame."""

    decimal: str = "."
    thousands: str | None = None
    date_format: str | None = None
    #: Further spellings of a gap.
    na: tuple[str, ...] = ()
    default_na: bool = True
    #: Whether the table has types and nulls of its own, as all but CSV have. Text is then text on purpose.
    typed: bool = True
    #: Whether 1.500 could be a thousand and more, as it was in training.
    doubts_points: bool = False


@dataclass(frozen=True)
class Cell:
    """One cell, to show in a message."""

    text: str
    row: int
    file: str = ""

    def __str__(self) -> str:
        return f"{excerpt(self.text)} in row {self.row}" + f" of {self.file}" * bool(self.file)


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")


def misfit(name: str, holds: str, cell: Cell, advice: str, option: str) -> InputError:
    """The error for a cell that its column can't hold. `option` is the advice for a file, `advice` for a frame."""
    if cell.file:
        return InputError(f"Column {name!r} should hold {holds}, but has {cell}. {option}")
    return InputError(f"Column {name!r} holds {holds}, but row {cell.row} has {excerpt(cell.text)}. {advice}")
