"""Tell whether a table's last row holds its totals."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from daskrr.table.format import Notation
from daskrr.table.kinds import resembles_quantity
from daskrr.table.numbers import parse_numbers
from daskrr.table.spelling import tidy

_LABEL = re.compile(
    r"(?i)(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*|итого|合计|合計)\b[^\d]{0,20}"
)
_CHECKED_COLUMNS = 12


def ends_with_totals(columns: Sequence[pa.ChunkedArray], notation: Notation, whole: bool) -> bool:
    """A label such as "Total" may be a value, and a sum may be chance, so either needs a second sign.

    If the columns are not the `whole` table, a total is at least their sum.
    """
    if len(columns[0]) < 4:
        return False
    last = [column[-1].as_py().strip() for column in columns]
    is_quantity = resembles_quantity(last)
    sums = [_ends_with_sum(columns[j], notation, whole) for j in np.flatnonzero(is_quantity)[:_CHECKED_COLUMNS]]
    for column, cell in zip(columns, last, strict=True):
        if _LABEL.fullmatch(cell) and column.index(column[-1]).as_py() == len(column) - 1:
            return any(sums) or "" in last or bool(resembles_quantity(column[-4:-1].to_pylist()).all())
    only_numbers = is_quantity.sum() == sum(map(bool, last))
    return whole and only_numbers and 2 * sum(sums) > len(sums) and sum(sums) + ("" in last) > 1


def _ends_with_sum(column: pa.ChunkedArray, notation: Notation, whole: bool) -> bool:
    def numbers(cells: pa.ChunkedArray) -> np.ndarray:
        return np.nan_to_num(parse_numbers(tidy(cells.combine_chunks()), notation).values)

    tail = numbers(column[-16:])
    if not tail[-1] or ((tail >= 0).all() and tail[-1] < 0.99 * tail[:-1].sum()):  # Most columns need no more.
        return False
    values = numbers(column)
    total, rest = values[-1], values[:-1].sum()
    fits = abs(total - rest) <= 1e-3 * abs(rest) if whole else total >= rest > 0
    return bool(fits and np.count_nonzero(values) > 3)
