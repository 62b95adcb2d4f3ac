"""Send rows down packed trees."""

import numpy as np

from daskrr.kernels.applying import packing
from daskrr.kernels.applying.packing import array_of, is_float64
from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.project import project_rows
from daskrr.kernels.vectors.bits import choose, mask_of, recast
from daskrr.kernels.vectors.span import F32, F64, I32, I64, listed, prefetch, tail

#: Rows that go down a tree together, a level at a time, so that their cache misses overlap.
BATCH_ROWS = 128
#: The levels that a row goes down between two looks at the list of rows that still move.
_STEPS = 3


@inline
def _child(words: I32, axes: I32, apart: bool, shift: int, node: int, features: F32, start: int) -> int:
    word = np.int64(np.uint32(words[node + 1]))
    axis = axes[node >> 1] if apart else (word & ((1 << shift) - 4)) >> 2
    goes_right = not features[start + axis] <= recast(
        words[node]
    )  # So spelled, it is the carry flag: no NaN gets here.
    return (word >> shift) + (word & 3 & mask_of(goes_right))


@inline
def _walk(block: I32, apart: bool, features: F32, width: int, rows: I32, count: int, scratch: I32) -> None:
    """Leave each row's leaf, as a node, at the start of `scratch`."""
    words, axes = array_of(block, packing.SPLITS, np.int32), array_of(block, packing.AXES, np.int32)
    nodes, moving, starts = scratch, tail(scratch, BATCH_ROWS), tail(scratch, 2 * BATCH_ROWS)
    shift, seen = np.int64(block[packing.SHIFT]) & 31, np.int64(len(words) == 0)
    for i in range(count):
        nodes[i], starts[i] = seen, rows[i] * width
    while not seen & 1:  # Until the first row reaches its leaf, no list of those still moving is needed.
        for i in range(count):
            nodes[i] = child = _child(words, axes, apart, shift, nodes[i], features, starts[i])
            seen |= child
    n_moving = 0
    for i in range(count):
        moving[n_moving] = i
        n_moving += ~nodes[i] & 1
    while n_moving:
        still = 0
        for k in range(n_moving):
            i = moving[k]
            node, start = np.int64(nodes[i]), starts[i]
            for _ in range(_STEPS):  # A row that has reached its leaf takes its last step again.
                child = _child(words, axes, apart, shift, node, features, start)
                node = choose(child & 1 != 0, node, child)
            nodes[i] = child
            moving[still] = i
            still += ~child & 1
        n_moving = still


@Kernel
def traverse(
    directory: I64, features: F32, width: int, own: int, rows: I32, scratch: I32, total: F64, leaves: I32
) -> None:
    """For each member in order, add its values for `rows` to `total`, or with no `total`, write its leaves.

    Each row of `features` has room from `own` on for a member's projected axes.
    """
    n_members, outputs = len(directory) // 2, len(total) // (len(features) // width)
    for member in range(n_members):
        block = listed(directory, member, np.int32)
        columns, loadings = array_of(block, packing.COLUMNS, np.int32), array_of(block, packing.LOADINGS, np.float32)
        numbers = array_of(block, packing.NUMBERS, np.int32)
        for start in range(0, len(rows), BATCH_ROWS):
            batch, count = tail(rows, start), min(BATCH_ROWS, len(rows) - start)
            if member + 1 < n_members:
                _fetch_ahead(listed(directory, member + 1, np.int32), start, start + count, len(rows))
            project_rows(features, width, batch, count, columns, loadings, tail(features, own), width)
            if len(array_of(block, packing.AXES, np.int32)):
                _walk(block, True, features, width, batch, count, scratch)
            else:
                _walk(block, False, features, width, batch, count, scratch)
            if not outputs:
                for i in range(count):
                    leaves[batch[i] * n_members + member] = (
                        numbers[scratch[i] >> 1] if len(numbers) else scratch[i] >> 1
                    )
            elif is_float64(block, packing.VALUES):
                _add(block, array_of(block, packing.VALUES, np.float64), batch, count, scratch, total, outputs)
            else:
                _add(block, array_of(block, packing.VALUES, np.float32), batch, count, scratch, total, outputs)


@inline
def _fetch_ahead(block: I32, start: int, stop: int, n_rows: int) -> None:
    """Bring in these rows' share of the next tree. Many rows need most of it, and it comes faster in order."""
    size = block[packing.SCALARS + 3 * packing.WEIGHTS] if n_rows > 4 else 0
    if not size:  # A few rows need the header and the root.
        for at in range(0, packing.HEADER + 16, 16):
            prefetch(block, at)
    elif size < 64 * n_rows:
        for at in range(size * start // n_rows, size * stop // n_rows, 16):
            prefetch(block, at)


@inline
def _add(block: I32, values: F32, rows: I32, count: int, nodes: I32, total: F64, outputs: int) -> None:
    starts, classes = array_of(block, packing.STARTS, np.int32), array_of(block, packing.CLASSES, np.int32)
    if len(starts):
        for i in range(count):
            for entry in range(starts[nodes[i] >> 1], starts[(nodes[i] >> 1) + 1]):
                total[rows[i] * outputs + classes[entry]] += values[entry]
        return
    size, first, scales = block[packing.WIDTH], block[packing.OUTPUT], array_of(block, packing.SCALES, np.float64)
    for k in range(size):
        offset, scale = (scales[2 * k], scales[2 * k + 1]) if len(scales) else (0.0, 1.0)
        for i in range(count):
            total[rows[i] * outputs + first + k] += offset + scale * values[(nodes[i] >> 1) * size + k]
