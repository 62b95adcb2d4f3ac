"""Tell whether a table's last rows hold its totals."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from daskrr.table.format import Notation
from daskrr.table.kinds import resembles_quantity
from daskrr.table.numbers import parse_numbers
from daskrr.table.spelling import tidy

_LABEL = re.compile(
    r"(?i)(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|suma|somme|all|gesamt\w*|итого|合计|合計)\b(.*)"
)
#: Labels of rows that may follow the totals.
_STATISTIC = re.compile(r"(?i)(?:average|avg|mean|median|count|min|minimum|max|maximum)\W*")
_CHECKED_COLUMNS = 12
#: Among fewer numbers, a sum with no label may be chance.
_LEAST_SUMMED = 7


def count_totals(columns: Sequence[pa.ChunkedArray], notation: Notation, whole: bool) -> int:
    """How many last rows sum up the others. If those are not the `whole` table, a total is at least theirs."""
    for count in range(1, min(6, len(columns[0]) - 2)):
        if _ends_with_totals(columns, notation, whole):
            return count
        if not any(_STATISTIC.fullmatch(column[-1].as_py().strip()) for column in columns):
            break
        columns = [column[:-1] for column in columns]
    return 0


def _ends_with_totals(columns: Sequence[pa.ChunkedArray], notation: Notation, whole: bool) -> bool:
    """A label such as "Total" may be a value, and a sum may be chance, so either needs a second sign."""
    last = [column[-1].as_py().strip() for column in columns]
    is_quantity = resembles_quantity(last)
    summed = [_summed(columns[j], notation, whole) for j in np.flatnonzero(is_quantity)[:_CHECKED_COLUMNS]]
    words = [j for j, cell in enumerate(last) if cell and not is_quantity[j]]
    is_new = [columns[j].index(columns[j][-1]).as_py() == len(columns[j]) - 1 for j in words[:_CHECKED_COLUMNS]]
    emptied = sum(not cell and "" not in column[-17:-1].to_pylist() for cell, column in zip(last, columns, strict=True))
    for j, new in zip(words, is_new, strict=False):
        if new and (label := _LABEL.fullmatch(last[j])):
            alone, among_quantities = len(words) == 1, resembles_quantity(columns[j][-4:-1].to_pylist()).all()
            bare = alone and not label[1].strip(" :.") and (emptied > 1 or (emptied and not is_quantity.any()))
            return bool(any(summed) or bare or among_quantities)
    sums = sum(count >= _LEAST_SUMMED for count in summed)
    return whole and len(words) <= 1 and all(is_new) and 2 * sums > len(summed) and sums + (emptied > 0) > 1


def _summed(column: pa.ChunkedArray, notation: Notation, whole: bool) -> int:
    """How many numbers the last cell is the sum of, if it is that of at least three. Or else 0."""

    def numbers(cells: pa.ChunkedArray) -> np.ndarray:
        return np.nan_to_num(parse_numbers(tidy(cells.combine_chunks()), notation).values)

    tail = numbers(column[-16:])
    if not tail[-1] or ((tail >= 0).all() and tail[-1] < 0.99 * tail[:-1].sum()):  # Most columns need no more.
        return 0
    values = numbers(column)
    total, rest, count = values[-1], values[:-1].sum(), int(np.count_nonzero(values[:-1]))
    fits = abs(total - rest) <= 1e-3 * abs(rest) if whole else total >= rest > 0
    return count if fits and count >= 3 else 0
