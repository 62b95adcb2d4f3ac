"""What a sample can't show of a text column: its values' counts and targets over all rows.

Each result is exact, or a sum of whole numbers, so none depends on how the table is cut into parts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.table.intake import Table, dense
from daskrr.table.schema import Schema, cells_of
from daskrr.table.text import FOLDS

#: At most so many of a column's values are counted at once.
MOST_COUNTED = 400_000
#: Weights and targets, which are mostly near 1, are summed in two digits with these units.
_UNITS = 2.0**-12, 2.0**-32


@dataclass(frozen=True, eq=False)
class Counts:
    """Spellings and their rows. Past the limit it is Misra and Gries's summary, whose counts are too low.

    That still has every value with more than the table's rows over `MOST_COUNTED`.
    """

    table: pa.Table
    exact: bool = True

    @classmethod
    def of(cls, tables: list[pa.Table], exact: bool = True) -> "Counts":
        summed = pa.concat_tables(tables).group_by("text", use_threads=False).aggregate([("rows", "sum")])
        text, rows = summed["text"], summed["rows_sum"].to_numpy()
        if len(rows) > MOST_COUNTED:
            rows, exact = rows - np.partition(rows, -MOST_COUNTED - 1)[-MOST_COUNTED - 1], False
        return cls(pa.table({"text": text, "rows": rows}).filter(pa.array(rows > 0)), exact)

    @property
    def spellings(self) -> pa.Array:
        return self.table["text"].combine_chunks()

    @property
    def rows(self) -> np.ndarray:
        return self.table["rows"].to_numpy()

    def above(self, rows: float) -> "Counts":
        return Counts(self.table.filter(pa.array(self.rows > rows)), self.exact)

    def __sizeof__(self) -> int:
        return self.table.nbytes


def count_values(table: Table, rows: np.ndarray, names: dict[int, str], among: dict[int, Counts]) -> dict[int, Counts]:
    """For the columns at these positions; of those that have an `among`, only its values."""
    found, table = {}, dense(table)
    for j, name in names.items():
        cells = cells_of(table, j, name, rows)
        own = pa.table({"text": cells.text, "rows": np.bincount(cells.codes, minlength=len(cells.text))})
        found[j] = Counts.of([own.filter(pc.is_in(cells.text, among[j].spellings)) if j in among else own])
    return found


def join_counts(parts: list[dict[int, Counts]]) -> dict[int, Counts]:
    return {j: Counts.of([own[j].table for own in parts], all(own[j].exact for own in parts)) for j in parts[0]}


def sum_targets(
    schema: Schema, table: Table, rows: np.ndarray, positions: np.ndarray, terms: np.ndarray, n_rows: int
) -> dict[int, np.ndarray]:
    """For each text column: digits by terms by folds by levels. The last level has all other values."""
    _, places, folds = schema.read(dense(table), rows, positions)
    limit, found = 2**53 // n_rows, {}
    terms = np.clip(terms, -limit * _UNITS[0], limit * _UNITS[0])
    high = np.rint(terms / _UNITS[0])
    digits = np.concatenate([high, np.rint((terms - high * _UNITS[0]) / _UNITS[1])])
    for j, own in places.items():
        code: Any = schema.columns[j].code
        size = len(code.levels) + 1
        cells = folds * size + np.where(own < 0, size - 1, own)
        found[j] = np.reshape([np.bincount(cells, term, FOLDS * size) for term in digits], (2, -1, FOLDS, size))
    return found


def from_digits(sums: np.ndarray) -> np.ndarray:
    return sums[0] * _UNITS[0] + sums[1] * _UNITS[1]


def join_sums(parts: list[dict[int, np.ndarray]]) -> dict[int, Any]:
    return {j: sum(own[j] for own in parts) for j in parts[0]}
