"""Draw the rows that a tree's splits are chosen on."""

import numpy as np

from daskrr.kernels.compiler import Kernel
from daskrr.kernels.vectors.bits import random_unit
from daskrr.kernels.vectors.span import F32, I32, I64, prefetch, tail
from daskrr.kernels.vectors.tile import BLOCK, load_row, store


@Kernel
def set_sizes(terms: F32, reach: float, sizes: F32) -> float:
    """Each row's summed hessians, or more if its own step would pass `reach`. Returns their sum."""
    outputs, total, slack = len(terms) // len(sizes) // 2, 0.0, np.float32(1 / reach)
    for row in range(len(sizes) if outputs == 1 else 0):
        sizes[row] = max(terms[2 * row + 1], abs(terms[2 * row]) * slack)
    for row in range(len(sizes) if outputs > 1 else 0):
        size = np.float32(0)
        for k in range(outputs):
            size += terms[(2 * row + 1) * outputs + k]
        sizes[row] = size
    for row in range(len(sizes)):
        total += sizes[row]
    return total


@Kernel
def draw_rows(state: I64, sizes: F32, unit: float, rows: I32) -> int:
    """List each row with the chance of its size over `unit`, and count those."""
    count = 0
    for row in range(len(sizes)):
        rows[count] = row
        count += random_unit(state) * unit < sizes[row]
    return count


@Kernel
def copy_drawn(
    rows: I32, features: F32, sizes: F32, unit: float, terms: F32, mixing: F32, copy: F32, weight: F32, target: F32
) -> bool:
    """Give each row a whole weight, and a target whose weighted sums estimate those of the gradients times `mixing`.

    Whole weights let the search run in integers. Returns whether any is not 1.
    """
    n, width, outputs = len(rows), len(features) // len(sizes), len(terms) // len(sizes) // 2
    uneven, factor = False, np.float32(1 / unit)
    for i in range(n):
        row, ahead = rows[i], rows[min(i + 12, n - 1)] * width
        prefetch(features, ahead)
        prefetch(features, ahead + width - 1)
        for column in range(0, width, BLOCK):
            store(copy, i * width + column, load_row(features, row * width + column))
        size = sizes[row] * factor
        weight[i] = whole = max(np.floor(size + np.float32(0.5)), np.float32(1))
        uneven |= bool(whole > 1)
        gradients, mixed = tail(terms, 2 * row * outputs), np.float32(0)
        for k in range(outputs):
            mixed += gradients[k] * mixing[k]
        target[i] = mixed * factor / (size if size < 1 else whole)
    return uneven
