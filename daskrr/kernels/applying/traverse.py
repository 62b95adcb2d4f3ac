"""Send rows down packed trees."""

from typing import Any

import numpy as np

from daskrr.kernels.applying import packing
from daskrr.kernels.applying.packing import array_of, is_float64
from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.project import project_rows
from daskrr.kernels.vectors.bits import choose, mask_of, recast
from daskrr.kernels.vectors.span import F32, F64, I32, I64, listed, tail

Four = tuple[Any, Any, Any, Any]
#: Rows that go down a tree together, a level at a time, so that their cache misses overlap.
BATCH_ROWS = 128
#: The levels that a row goes down between two looks at the list of rows that still move.
_STEPS = 4
_INFINITY = np.float32(np.inf).view(np.int32)
#: Two lists of rows take turns, as the CPU stalls on one that is shortened in place.
_LIST = BATCH_ROWS + 8
#: A batch's part of the scratch. Four numbers a leaf after it let a tree be spread out, which many rows repay.
SCRATCH = 4 * _LIST


@inline
def walk_packed(block: I32, features: F32, width: int, rows: I32, count: int, scratch: I32) -> None:
    """Leave twice each row's leaf, or one more, at the start of `scratch`."""
    words, axes = array_of(block, packing.SPLITS, np.int32), array_of(block, packing.AXES, np.int32)
    nodes, moving, left_over = scratch, tail(scratch, _LIST), tail(scratch, 2 * _LIST)
    shift = np.int64(block[packing.SHIFT]) & 31
    for i in range(count):
        nodes[i], moving[i] = 0, i
    n_moving = count if len(words) else 0
    while n_moving:
        still = 0
        for k in range(n_moving):
            i = moving[k]
            node = nodes[i]
            word = np.int64(np.uint32(words[node + 1]))
            axis = axes[node >> 1] if len(axes) else (word & ((1 << shift) - 4)) >> 2
            goes_right = mask_of(not features[rows[i] * width + axis] <= recast(words[node]))
            nodes[i] = child = (word >> shift) + (word & 3 & goes_right)
            left_over[still] = i
            still += ~child & 1
        n_moving, moving, left_over = still, left_over, moving


@inline
def spread_out(block: I32, tree: I32) -> None:
    """Give leaves the form of splits, so that a step down needs no test, and put each node beside its sibling.

    A node is a threshold, and a word with its left child's place above its axis. The children at the packed places
    `k` and `k + 1` go to places `2k` and `2k + 1`, and the root comes last. A leaf leads to itself.
    """
    words, shift = array_of(block, packing.SPLITS, np.int32), np.int64(block[packing.SHIFT]) & 31
    for split in range(0, len(words), 2):
        word = np.int64(np.uint32(words[split + 1]))
        left = word >> shift
        _put(words, shift, left, tree, left & -2)
        _put(words, shift, left + (word & 3), tree, left | 1)
    _put(words, shift, 0, tree, len(words))


@inline
def _put(words: I32, shift: int, node: int, tree: I32, place: int) -> None:
    leaf, at = node & 1 != 0, min(node & -2, len(words) - 2)
    tree[2 * place] = choose(leaf, _INFINITY, words[at])
    tree[2 * place + 1] = choose(leaf, place << shift, np.int64(np.uint32(words[at + 1])) & ~(1 << shift)) >> 2


@inline
def _step(tree: I32, shift: int, node: int, row: F32) -> Any:
    word = np.int64(np.uint32(tree[2 * node + 1]))
    # So spelled, it is the carry flag: no NaN gets here.
    return (word >> shift) + (not row[word & ((1 << shift) - 1)] <= recast(tree[2 * node]))


@inline
def _steps(tree: I32, shift: int, nodes: Four, rows: Four) -> Four:
    a, b = _step(tree, shift, nodes[0], rows[0]), _step(tree, shift, nodes[1], rows[1])
    return a, b, _step(tree, shift, nodes[2], rows[2]), _step(tree, shift, nodes[3], rows[3])


@inline
def _take_four(features: F32, starts: I32, nodes: I32, which: I32) -> tuple[Four, Four]:
    a, b, c, d = which[0], which[1], which[2], which[3]
    rows = tail(features, starts[a]), tail(features, starts[b]), tail(features, starts[c]), tail(features, starts[d])
    return (np.int64(nodes[a]), np.int64(nodes[b]), np.int64(nodes[c]), np.int64(nodes[d])), rows


@inline
def walk_spread(block: I32, tree: I32, features: F32, width: int, rows: I32, count: int, scratch: I32) -> None:
    """As `walk_packed`. Eight rows go down side by side, as each step waits for the one before."""
    root, shift = len(array_of(block, packing.SPLITS, np.int32)), (np.int64(block[packing.SHIFT]) - 2) & 31
    nodes, moving, left_over, starts = scratch, tail(scratch, _LIST), tail(scratch, 2 * _LIST), tail(scratch, 3 * _LIST)
    for i in range(count):
        nodes[i], moving[i], starts[i] = root, i, rows[i] * width
    n_moving, steps = count, (recast(np.float32(root)) >> 23) - 127  # First, the depth of an even tree.
    while n_moving:
        for k in range(8):
            moving[n_moving + k] = moving[n_moving - 1]
        for k in range(0, n_moving, 8):
            first, first_rows = _take_four(features, starts, nodes, tail(moving, k))
            second, second_rows = _take_four(features, starts, nodes, tail(moving, k + 4))
            for _ in range(steps):
                first, second = _steps(tree, shift, first, first_rows), _steps(tree, shift, second, second_rows)
            for j in range(4):
                nodes[moving[k + j]], nodes[moving[k + 4 + j]] = first[j], second[j]
        still, steps = 0, _STEPS
        for k in range(n_moving):
            left_over[still] = i = moving[k]
            still += tree[2 * nodes[i] + 1] >> shift != nodes[i]
        n_moving, moving, left_over = still, left_over, moving
    for i in range(count):
        nodes[i] += 1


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
        size, tree = len(array_of(block, packing.SPLITS, np.int32)), tail(scratch, SCRATCH)
        spread = 0 < 2 * size < len(tree) and not len(array_of(block, packing.AXES, np.int32))
        if spread:
            spread_out(block, tree)
        for start in range(0, len(rows), BATCH_ROWS):
            batch, count = tail(rows, start), min(BATCH_ROWS, len(rows) - start)
            project_rows(features, width, batch, count, columns, loadings, tail(features, own), width)
            if spread:
                walk_spread(block, tree, features, width, batch, count, scratch)
            else:
                walk_packed(block, features, width, batch, count, scratch)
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
def _add(block: I32, values: F32, rows: I32, count: int, nodes: I32, total: F64, outputs: int) -> None:
    starts, classes = array_of(block, packing.STARTS, np.int32), array_of(block, packing.CLASSES, np.int32)
    if len(starts):
        for i in range(count):
            for entry in range(starts[nodes[i] >> 1], starts[(nodes[i] >> 1) + 1]):
                total[rows[i] * outputs + classes[entry]] += values[entry]
        return
    size, first, scales = block[packing.WIDTH], block[packing.OUTPUT], array_of(block, packing.SCALES, np.float64)
    if size == 2 and not len(scales):  # Two classes, in one pass.
        for i in range(count):
            own, leaf = tail(total, rows[i] * outputs + first), tail(values, nodes[i] & -2)
            own[0], own[1] = own[0] + leaf[0], own[1] + leaf[1]
        return
    for k in range(size):
        offset, scale = (scales[2 * k], scales[2 * k + 1]) if len(scales) else (0.0, 1.0)
        for i in range(count):
            total[rows[i] * outputs + first + k] += offset + scale * values[(nodes[i] >> 1) * size + k]


@Kernel
def gather_values(directory: I64, leaves: I32, out: F64) -> None:
    """For `leaves`, as rows by members, write each one's float64 values side by side."""
    n_members, size = len(directory) // 2, len(out) // len(leaves)
    for member in range(n_members):
        values = array_of(listed(directory, member, np.int32), packing.VALUES, np.float64)
        for at in range(member, len(leaves), n_members):
            for k in range(size):
                out[at * size + k] = values[leaves[at] * size + k]
