"""How each of a user's columns becomes features.

Feature `j` is the main one of column `j`. Further features (gap flags, calendar parts, more numbers for a
text column) follow those of all columns.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from daskrr.errors import InputError
from daskrr.kernels.vectors.tile import padded
from daskrr.table.format import BOOLEAN, Format, excerpt
from daskrr.table.hashing import hash_rows, scramble
from daskrr.table.intake import (
    RowNumbers,
    SparseRows,
    Table,
    as_table,
    cells_by_name,
    dense,
    is_frame,
    is_numeric,
    is_records,
    take_rows,
)
from daskrr.table.names import find_names, listing, near_names
from daskrr.table.scaling import apply_scaling
from daskrr.table.text import FOLDS, LEAST_UNSEEN, TextCode

if TYPE_CHECKING:
    from daskrr.table.cells import Cells

DAY, YEAR_DAYS = 86_400, 365.2425
#: What a number or a date can give besides its column's main feature.
PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "value": np.asarray,
    "missing": np.isnan,
    "hour": lambda seconds: _remainder(seconds, DAY) / 3600,
    "weekday": lambda seconds: _remainder(np.floor(seconds / DAY) + 3, 7),
    "day of year": lambda seconds: _remainder(np.floor(seconds / DAY), YEAR_DAYS),
}
#: A sparse matrix is made dense in blocks of about this many cells.
_DENSE_CELLS = 1 << 22
#: Whether most of a column's values are unseen is judged on at most this many rows.
_CHECKED_ROWS = 256
#: Up to this many rows, pandas and Arrow take longer to start than Python takes to read the cells.
_FEW_ROWS = 16


@dataclass(frozen=True, eq=False)
class Column:
    """Its features are those of its `code`, or else its quantity; and then its `parts`."""

    name: str
    format: Format = field(default_factory=Format)
    parts: tuple[str, ...] = ()
    code: TextCode | None = None

    @property
    def kind(self) -> str:
        return "text" if self.code else self.format.quantity or "unused"

    @property
    def extra(self) -> int:
        return (self.code.table.shape[1] - 1 if self.code else 0) + len(self.parts)

    @cached_property
    def is_plain(self) -> bool:
        """Whether numbers are its main feature as they stand."""
        return self.kind == "number" and self.format.unit in (None, "", BOOLEAN)

    def read_quickly(self, cells: list[Any]) -> list[Any] | None:
        """The numbers or places of a few cells, if each is a plain number or a known word. Serving is mostly that."""
        if self.is_plain:
            return cells if all(type(cell) in (float, int, bool) or cell is None for cell in cells) else None
        if not self.code or self.format.quantity:
            return None
        known = self.code.vocabulary.places
        places = [known.get(cell) if type(cell) is str or cell is None else None for cell in cells]
        return None if None in places else places


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    #: Whether the names are the user's own text.
    named: bool
    constants: np.ndarray
    #: In training: whether rows are dealt into folds by their cells, which keeps copies of a row together.
    has_copies: bool = False
    #: The gap markers that the command was given in training, and applies to later files too.
    na: tuple[str, ...] = ()
    #: Whether it was told that points group digits.
    grouped_by_points: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def sources(self) -> np.ndarray:
        """The column that each feature comes from."""
        own = np.arange(len(self.columns))
        return np.concatenate([own, np.repeat(own, [column.extra for column in self.columns])])

    @cached_property
    def width(self) -> int:
        return padded(len(self.sources))

    @property
    def is_positional(self) -> bool:
        """Whether training's names were only positions: an array's, or a DataFrame's default ones."""
        return not self.named and (self.names[0] == "x0" or _are_positions(self.names))

    @cached_property
    def _special(self) -> list[tuple[int, Column]]:
        return [(j, column) for j, column in enumerate(self.columns) if not column.is_plain or column.parts]

    @cached_property
    def _features_of(self) -> list[np.ndarray]:
        """Each column's features, in order."""
        return np.split(np.argsort(self.sources, kind="stable"), np.cumsum(np.bincount(self.sources))[:-1])

    def for_prediction(self) -> "Schema":
        codes = [replace(c, code=c.code.for_prediction()) if c.code else c for c in self.columns]
        return replace(self, columns=tuple(codes), has_copies=False)

    def with_formats(self, changes: Mapping[str, Mapping[str, Any]]) -> "Schema":
        """With some fields of some columns' formats changed."""
        columns = (replace(own, format=replace(own.format, **changes.get(own.name, {}))) for own in self.columns)
        return replace(self, columns=tuple(columns))

    def select(self, X: Any, owner: str = "the model") -> Table:
        """A table of the training columns in their order: by name if both sides have names, else by position."""
        if (cells := cells_by_name(X, self.names) if self.named else None) is not None:
            return cells
        table = as_table(X)
        if is_frame(table) and (self.named or self.names[0] != "x0"):
            labels = table.columns.tolist()
            names = [str(label) for label in labels]
            found = find_names(self.names, names)
            if len(found) == len(self.columns):
                places = {name: place for place, name in enumerate(names)}
                order = [places[found[name]] for name in self.names]
                if is_records(X):
                    _require_keys(X, [labels[place] for place in order])
                return table if names == self.names else table.iloc[:, order]
            unnamed = _are_positions(names) and not isinstance(labels[0], str)
            if not unnamed and (found or not self.is_positional):
                absent = [name for name in self.names if name not in found]
                near = near_names(absent[0], set(names) - set(found.values()))
                hint = f"Is {near[0]!r} the same column?" if near else "Add it, with NaN where it is unknown."
                raise InputError(f"X lacks the column {listing(absent)} that fit had. {hint}")
        if table.shape[1] != len(self.columns):
            raise InputError(
                f"X has {table.shape[1]} features, but {owner} is expecting {len(self.columns)} features as input."
            )
        return table

    def encode(
        self, table: Table, rows: RowNumbers, positions: np.ndarray | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """The features of a selected table. `rows` are for messages.

        Training rows come with their `positions` among all such rows, which deal them into folds.
        """
        out = np.empty((len(table), self.width), np.float32) if out is None else out
        step = max(1, _DENSE_CELLS // self.width if isinstance(table, SparseRows) else len(table))
        for start in range(0, len(table), step):
            block = slice(start, start + step)
            own = dense(table[block]) if isinstance(table, SparseRows) else table
            numbers = self.numbers(own, rows[block], None if positions is None else positions[block])
            if not apply_scaling(numbers, self.constants, out[block])[1]:
                refuse_inf(numbers, self.names, rows[block])
        return out

    def numbers(self, table: Table, rows: RowNumbers, positions: np.ndarray | None) -> np.ndarray:
        """The features before they are scaled."""
        if not self._special and is_numeric(table):
            return as_numbers(table)
        return self.spread_out(*self.read(table, rows, positions))

    def read(
        self, table: Table, rows: RowNumbers, positions: np.ndarray | None
    ) -> tuple[np.ndarray, dict[int, Any], Any]:
        """The arguments of `spread_out`: each column's quantities, each text column's places, and the rows' folds."""
        numeric, p = is_numeric(table), len(self.columns)
        numbers, places = np.empty((len(self.sources), len(table))), dict[int, Any]()
        if numeric:
            numbers[:p] = as_numbers(table).T
        few = not numeric and len(table) <= _FEW_ROWS and positions is None
        listed = (table.to_numpy(object) if is_frame(table) else table).T.tolist() if few else None
        for j, column in self._special if numeric else enumerate(self.columns):
            if listed and (found := column.read_quickly(listed[j])) is not None:
                (places if column.code else numbers)[j] = found
            elif not (numeric and column.is_plain):
                from daskrr.table.reading import read_places, read_quantity

                cells = cells_of(table, j, column.name, rows)
                numbers[j] = read_quantity(cells, column.format)
                if column.code:
                    places[j] = read_places(cells, column.format, column.code, training=positions is not None)
        if not places or positions is None:
            return numbers, places, None
        return numbers, places, folds_of(positions, [*numbers[:p], *places.values()], self.has_copies)

    def spread_out(self, numbers: np.ndarray, places: dict[int, Any], folds: np.ndarray | None) -> np.ndarray:
        """Fill in features by rows, whose first ones hold each column's quantity. Returns rows by features."""
        for j, column in self._special:
            own = self._features_of[j]
            for i, part in enumerate(column.parts, -len(column.parts)):
                numbers[own[i]] = PARTS[part](numbers[j])
            if column.code:
                numbers[own[: len(own) - len(column.parts)]] = column.code.features(places[j], folds)
        return numbers.T

    def doubts(self, table: Table) -> Iterator[str]:
        """A message for each text column of a selected table that is mostly unseen values, unlike in training."""
        codes = [(j, own, own.code) for j, own in self._special if own.code and own.code.unseen_share < 0.4]
        if not codes or len(table) < LEAST_UNSEEN:
            return
        from daskrr.table.reading import mostly_unseen

        step = -(-len(table) // _CHECKED_ROWS)
        some = dense(take_rows(table, slice(None, None, step)))
        few = take_rows(some, slice(None, None, -(-len(some) // _FEW_ROWS)))
        listed = (few.to_numpy(object) if is_frame(few) else few).T.tolist()
        for j, column, code in codes:
            if 4 * sum(type(own) is str and own in code.vocabulary.places for own in listed[j]) > 3 * len(few):
                continue
            if cell := mostly_unseen(cells_of(some, j, column.name, range(0, len(table), step)), column.format, code):
                known = listing([level for level in code.levels[:3] if level is not None])
                yield (
                    f"Most values of column {column.name!r} are unseen, such as {excerpt(cell.text)}. "
                    f"Training had {known}. Check that it is the same column."
                )


def folds_of(positions: np.ndarray, cells: list[np.ndarray], by_cells: bool) -> np.ndarray:
    return scramble(hash_rows(cells, len(positions)) if by_cells else positions) % FOLDS


def as_numbers(table: Table) -> np.ndarray:
    return table.to_numpy(np.float64) if is_frame(table) else table


def cells_of(table: Table, j: int, name: str, rows: RowNumbers) -> "Cells":
    """NumPy tables of plain numbers never come here, so they need neither pandas nor Arrow."""
    import pandas as pd

    from daskrr.table.cells import Cells

    return Cells(table[table.columns[j]] if is_frame(table) else pd.Series(table[:, j], dtype=table.dtype), name, rows)


def refuse_inf(numbers: np.ndarray, names: list[str], rows: RowNumbers) -> None:
    for row, j in np.argwhere(np.isinf(numbers))[:1]:
        raise InputError(f"Column {names[j]!r} has inf in row {rows[row]}. Replace it with a number or NaN.")


def _remainder(values: np.ndarray, period: float) -> np.ndarray:
    return values - period * np.floor(values / period)  # Five times as fast as %.


def _are_positions(names: list[str]) -> bool:
    return names == [str(j) for j in range(len(names))]


def _require_keys(records: Any, keys: list[Any]) -> None:
    """A key that one dict lacks is refused among others as it is alone: it may be misspelled."""
    wanted = set(keys)
    for number, row in enumerate(records):
        if not row.keys() >= wanted:
            absent = [str(key) for key in keys if key not in row]
            raise InputError(f"Row {number} of X lacks the column {listing(absent)} that fit had. Add it, as None.")
