"""One column of a table, of any type, as numbers, dates or distinct spellings."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.errors import InputError, InputTypeError
from daskrr.table.dates import Dates, iso_dates, parse_dates
from daskrr.table.format import BOOLEAN, GAP_WORDS, SECONDS, Cell, Notation
from daskrr.table.intake import RowNumbers
from daskrr.table.numbers import Numbers, parse_numbers, plain_numbers
from daskrr.table.spelling import as_text, mask, only, spell, tidy

#: Among numbers or dates these mark a gap too, in any letter case. Among words they are words.
_QUANTITY_GAPS = (
    *(word.lower() for word in GAP_WORDS),
    *("-", "--", "---", "–", "—", ".", "..", "??", "none", "nil", "missing", "n.a.", "n.a", "n/d", "-nan", "+nan"),
    *("(null)", "(blank)", "not available", "#div/0!", "#value!", "#num!", "#null!", "#ref!"),
)
_NUMBER_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
_STRINGS = (pa.string(), pa.large_string())
_CONTAINERS = (list, tuple, set, dict, np.ndarray)
#: A shorter column is quicker to spell cell by cell than to factorize.
_FEW_ROWS = 16


@dataclass(eq=False)
class Cells:
    """Text is read once for each distinct spelling; `codes` gives each row its place among those."""

    column: pd.Series
    name: str
    rows: RowNumbers
    notation: Notation = field(default_factory=Notation)
    file: str = ""

    def __post_init__(self) -> None:
        if self.column.dtype.kind == "c":
            raise InputError(f"Complex data not supported. Split column {self.name!r} into real and imaginary parts.")
        if isinstance(self._arrow_type, pa.BaseExtensionType):  # Periods, intervals, UUIDs and the like.
            self.column = _arrow(self.column).to_pandas()
        if self.column.dtype == object and self._objects == "period":
            self.column = pd.Series(
                [None if pd.isna(own) else own.to_timestamp() for own in self.column], dtype="M8[us]"
            )
            del self._objects
        self._dates: dict[bool | None, Dates] = {}
        self._category = self.column.dtype if isinstance(self.column.dtype, pd.CategoricalDtype) else None
        if pa.types.is_dictionary(self._arrow_type):  # pandas can do little with Arrow's own kind of category.
            array = _arrow(self.column)
            listed = array.dictionary.drop_null().unique().to_pandas() if array.type.ordered else None
            self._category = pd.CategoricalDtype(listed, array.type.ordered)
            self.column = pd.Series(pd.arrays.ArrowExtensionArray(array.dictionary_decode()))

    def __len__(self) -> int:
        return len(self.column)

    @property
    def is_category(self) -> bool:
        return self._category is not None

    @property
    def order(self) -> tuple[str | None, ...] | None:
        """An ordered category's values, from low to high."""
        if self._category is None or not self._category.ordered:
            return None
        values = self._category.categories.tolist()
        return tuple(dict.fromkeys(tidy(as_text([spell(value) for value in values])).to_pylist()))

    @cached_property
    def stored_numbers(self) -> Numbers | None:
        """The rows' numbers, if that is the column's type. Durations count in seconds."""
        column, kind = self.column, self.column.dtype.kind
        if kind == "m" or self._objects == "timedelta":
            values, unit = pd.to_timedelta(column).dt.total_seconds().to_numpy(np.float64, na_value=np.nan), SECONDS
        elif kind in "biuf":
            values, unit = column.to_numpy(np.float64, na_value=np.nan), BOOLEAN * (kind == "b")
        elif pa.types.is_decimal(self._arrow_type):  # By way of text, it is rounded only once.
            values, unit = _arrow(column).cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False), ""
        elif self._objects in _NUMBER_OBJECTS:
            values = column.to_numpy(object, na_value=np.nan).astype(np.float64)
            unit = BOOLEAN * (self._objects == "boolean")
        else:
            return None
        return Numbers(self._without_markers(values), None, (unit,))

    @cached_property
    def _stored_dates(self) -> Dates | None:
        """The rows' times, if that is the column's type."""
        column, stored = self.column, self._arrow_type
        if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
            times = _arrow(column).cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
            return Dates(times, np.broadcast_to(bool(getattr(stored, "tz", None)), len(times)))
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if column.dtype.kind != "M":
            return None
        zoned = isinstance(column.dtype, pd.DatetimeTZDtype)
        times = (column.dt.tz_convert(None) if zoned else column).to_numpy("datetime64[us]")
        return Dates(times, np.broadcast_to(zoned, len(times)))

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The rows' numbers, if the column is text with nothing else in it. That needs no distinct spellings."""
        numbers = plain_numbers(self.strings, self.notation) if self.strings is not None else None
        return None if numbers is None else self._without_markers(numbers)

    @cached_property
    def plain_dates(self) -> Dates | None:
        """The rows' times, if that is the column's type, or it is text with nothing but ISO 8601 in it."""
        if self.strings is None or self.notation.date_format or self.notation.na:
            return self._stored_dates
        return iso_dates(self.strings) if self.strings.null_count < len(self) else None

    @property
    def _in_arrow(self) -> bool:
        own, stored = self.column.dtype, self._arrow_type
        return getattr(own, "storage", "") == "pyarrow" if isinstance(own, pd.StringDtype) else stored in _STRINGS

    @cached_property
    def strings(self) -> pa.Array | None:
        """The rows, if they are text in Arrow's form that does not start with a word. An empty one is null."""
        if not self._in_arrow or (len(self) and str(_arrow(self.column)[0].as_py() or "")[:1].isalpha()):
            return None
        text = _arrow(self.column)
        filled = pc.greater(pc.binary_length(text), 0)
        return only(text, filled) if filled.false_count else text

    @property
    def codes(self) -> np.ndarray:
        return self._distinct[0]

    @cached_property
    def spellings(self) -> list[str | None]:
        """As the table has them, with None for a null. A spelling may repeat."""
        values = self._distinct[1]
        return values.to_pylist() if isinstance(values, pa.Array) else [spell(value) for value in values]

    @property
    def distinct(self) -> Any:
        """`spellings`, in Arrow's form if the table has them so."""
        return self._distinct[1] if isinstance(self._distinct[1], pa.Array) else self.spellings

    @cached_property
    def were_text(self) -> np.ndarray:
        """Which spellings are the table's own text, and not a number or a date that was spelled here."""
        values = self._distinct[1]
        if isinstance(values, pa.Array):
            return mask(values.is_valid())
        return np.array([isinstance(value, str) for value in values], bool)

    @cached_property
    def text(self) -> pa.Array:
        """The tidy spellings, with null for a gap."""
        text, notation = tidy(as_text(self.distinct)), self.notation
        gaps = [marker.strip() for marker in notation.na] + list(GAP_WORDS) * (
            notation.default_na and not notation.typed
        )
        return only(text, pc.invert(pc.is_in(text, as_text(gaps)))) if gaps else text

    @cached_property
    def filled(self) -> pa.Array:
        """`text` as a column of quantities reads it, in which more words are gaps."""
        if not self.notation.default_na:
            return self.text
        return only(self.text, pc.invert(pc.is_in(pc.ascii_lower(self.text), as_text(_QUANTITY_GAPS))))

    @cached_property
    def numbers(self) -> Numbers:
        """Of the spellings. A number that `na` names is not yet a gap; see `is_marker`."""
        return parse_numbers(self.filled, self.notation)

    def dates(self, day_first: bool | None) -> Dates:
        """Of the spellings."""
        if day_first not in self._dates:
            self._dates[day_first] = parse_dates(self.filled, self.notation, day_first)
        return self._dates[day_first]

    def is_marker(self, values: np.ndarray) -> np.ndarray:
        """Which numbers stand for a gap: -999 as a marker covers -999.0."""
        return np.isin(values, parse_numbers(as_text(self.notation.na), self.notation).values)

    def first(self, flags: np.ndarray) -> Cell | None:
        """The first of the rows that are flagged."""
        if not flags.any():
            return None
        at = int(flags.argmax())
        value = self.column.iloc[at]
        text = "" if pd.isna(value) is True else str(value)
        return Cell(text.strip() if self.file else text, int(self.rows[at]), self.file)

    def first_spelled(self, flags: np.ndarray) -> Cell | None:
        """The first row whose spelling is flagged."""
        return (self.first(flags[self.codes[:256]]) or self.first(flags[self.codes])) if flags.any() else None

    @property
    def has_gap(self) -> bool:
        """As a column of quantities."""
        return bool(np.isnan(self.stored_numbers.values).any() if self.stored_numbers else self.filled.null_count)

    def _without_markers(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.is_marker(values), np.nan, values) if self.notation.na else values

    @property
    def _arrow_type(self) -> pa.DataType:
        return getattr(self.column.dtype, "pyarrow_dtype", pa.null())

    @cached_property
    def _objects(self) -> str:
        """What pandas makes of a column of objects."""
        return pd.api.types.infer_dtype(self.column) if self.column.dtype == object else ""

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, Any]:
        """Each row's place among the distinct values, which are a list or Arrow's text."""
        column = self.column
        # Among mixed objects, a hash would take True for 1.
        if len(column) <= _FEW_ROWS or self._objects.startswith("mixed") or pa.types.is_nested(self._arrow_type):
            codes, values = np.arange(len(column)), column.tolist()
            for at in (at for at, value in enumerate(values) if isinstance(value, _CONTAINERS)):
                raise InputTypeError(
                    f"Column {self.name!r} has a {type(values[at]).__name__} in row {self.rows[at]}. Each cell of "
                    "the X argument must be a string, a number or a date: spread it over several columns, or "
                    f"leave it out{' with --drop' * bool(self.file)}."
                )
            return codes, values
        if self._in_arrow:
            encoded = _arrow(column).dictionary_encode("encode")
            return encoded.indices.to_numpy().astype(np.intp), encoded.dictionary
        codes, uniques = pd.factorize(column)
        values = uniques.tolist()
        return (np.where(codes < 0, len(values), codes), [*values, None]) if codes.min() < 0 else (codes, values)


def _arrow(column: pd.Series) -> pa.Array:
    array = pa.array(column)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
