"""Grow one tree's splits. Leaf values are set afterwards, in `leaves`."""

from typing import Any, NamedTuple

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.growing.batch import copy_rows
from daskrr.kernels.growing.partition import DEALS, partition
from daskrr.kernels.growing.records import (
    AXIS,
    LEFT,
    RIGHT,
    SPLIT_FIELDS,
    THRESHOLD,
    AxisSubsets,
    Batch,
    SplitRules,
    TrainingRows,
)
from daskrr.kernels.growing.scratch import Scratch
from daskrr.kernels.growing.split import BLENDS, UNSAMPLED, find_split
from daskrr.kernels.growing.subsets import SUBSETS
from daskrr.kernels.vectors.bits import recast
from daskrr.kernels.vectors.span import I32, tail
from daskrr.kernels.vectors.tile import BLOCK, LANES, TILE_ROWS

# An open node: its rows in `order`, its depth, the place in `splits` that points to it, and its split once found.
# Until then, the place of its threshold holds the bits of the rounding that it inherits.
START, SIZE, DEPTH, LINK, FOUND_AXIS, FOUND_THRESHOLD, PRIORITY, OPEN_FIELDS = range(8)
#: A node's rows are copied together once they take no more than this, which a core's own cache holds.
_COPIED_BYTES = 384_000
UNSEARCHED = 0x7FFFFFFF
i64: Any = np.int64


def _blends() -> np.ndarray:
    """Two factors that add up to a hair more or less than 1, and a term that moves a zero."""
    shares, hairs, terms = np.random.default_rng(0).random((3, BLENDS + LANES))
    shares = 0.5 + np.round((shares - 0.5) * 32) / 64
    return np.array([shares, 1 - shares + np.sign(hairs - 0.5) * 2.0**-22, np.sign(terms - 0.5) * 1e-30], np.float32)


_BLENDS = _blends()


class GrownTree(NamedTuple):
    splits: np.ndarray
    #: Each row's leaf; -1 for a row that was not used. It is part of the scratch.
    leaf_of_row: np.ndarray


def make_subsets(factors: np.ndarray, favoured: list[bool], drawn: int, share: float) -> AxisSubsets:
    """A node sees `share` of the axes in the blocks marked `favoured` and in `drawn` of the others."""
    used = [block for block, own in enumerate(factors.reshape(-1, BLOCK).tolist()) if any(own)]
    always, others = ([block * BLOCK for block in used if favoured[block] == side] for side in (True, False))
    drawn = min(drawn, len(others))
    slots = SUBSETS * (len(always) + drawn + TILE_ROWS)
    blocks = np.array(always[::-1] + others, np.int32)
    # A quick node may not reach a subset's end, so the mixtures, which come last, go first.
    views = np.empty(slots, np.int32), np.zeros(SUBSETS, np.int32), np.empty(slots * BLOCK, np.float32)
    return AxisSubsets(factors, blocks, len(always), drawn, share, *views)


def grow(
    rows: TrainingRows,
    used: np.ndarray,
    classes: int,
    rules: SplitRules,
    subsets: AxisSubsets,
    seed: int,
    scratch: Scratch,
) -> GrownTree:
    """Grow a tree on the rows numbered in `used`, which must be grouped by label if labels are given."""
    n, groups, f32 = len(used), max(rows.outputs, classes), np.float32
    capacity = max(1, min(rules.max_leaves, n // rules.min_leaf))
    # Most of this is never touched, so it takes no memory.
    order, splits = scratch("order", 2 * n), scratch("splits", capacity * SPLIT_FIELDS)
    waiting, leaf_of_row = scratch("waiting", (capacity + 1) * OPEN_FIELDS), scratch("leaves", rows.n_rows)
    order[:n], leaf_of_row[: rows.n_rows * (n < rows.n_rows)] = used, -1
    batch = Batch(
        rows=scratch("rows", n),
        weight=scratch("weight", n, f32),
        mass=scratch("mass", n * rows.outputs, f32),
        words=scratch("words", rows.n_rows),
        values=scratch("values", n, f32),
        ends=np.empty(groups, np.int32),
        shares=np.empty(groups, f32),
        base=np.empty(groups + 2),
        sums=scratch("sums", (groups + 1) * LANES, f32),
        thresholds=scratch("thresholds", 2 * LANES, f32),
        blends=_BLENDS,
        deals=DEALS,
        state=np.array([seed], np.int64),
        root_impurity=np.zeros(1),
    )
    copy, rules = _room_to_copy(rows, 0 if rules.best_first else n, scratch), rules._replace(max_leaves=capacity)
    count = _grow(
        rows, copy, np.empty(copy.n_rows, np.int32), rules, subsets, batch, order, waiting, splits, leaf_of_row
    )
    return GrownTree(splits[: count * SPLIT_FIELDS].reshape(count, SPLIT_FIELDS).copy(), leaf_of_row)


def _room_to_copy(rows: TrainingRows, most: int, scratch: Scratch) -> TrainingRows:
    width = rows.width + rows.extra
    n = min(most, _COPIED_BYTES // (4 * width))
    labels, weight = np.empty(min(n, len(rows.labels)), np.int32), np.empty(min(n, len(rows.weight)), np.float32)
    columns, target = scratch("copy", n * width, np.float32), np.empty(n * rows.outputs, np.float32)
    return TrainingRows(n, columns, width, columns[:0], 0, target, rows.outputs, labels, weight)


@Kernel
def _grow(
    table: TrainingRows,
    copy: TrainingRows,
    origins: I32,
    rules: SplitRules,
    subsets: AxisSubsets,
    batch: Batch,
    order: I32,
    waiting: I32,
    splits: I32,
    leaf_of_row: I32,
) -> int:
    """`waiting` is a stack, or for best-first growth a heap in which nodes not yet searched come first.

    Once a node fits in `copy`, all below it grows there: that is the stack from place `copied` up.
    """
    rows, copied = table, UNSEARCHED
    half, n_splits, n_leaves = len(order) // 2, 0, 0
    n_open = _push(waiting, 0, rules.best_first, 0, half, 0, -1, -1, 0, UNSEARCHED)
    while n_open:
        n_open -= 1
        if rules.best_first:
            _sink_top(waiting, n_open)
        node = tail(waiting, n_open * OPEN_FIELDS)
        start, size, depth, link = i64(node[START]), i64(node[SIZE]), i64(node[DEPTH]), i64(node[LINK])
        axis, threshold, own = i64(node[FOUND_AXIS]), recast(node[FOUND_THRESHOLD]), tail(order, start)
        bits = i64(node[FOUND_THRESHOLD])
        if n_open < copied and size <= copy.n_rows:
            copy_rows(table, own, size, copy, origins)
            rows, copied = copy, n_open
        elif n_open < copied:
            rows, copied = table, UNSEARCHED
        if n_splits + 1 >= rules.max_leaves:
            axis = -1
        elif node[PRIORITY] == UNSEARCHED and size >= rules.min_split and depth < rules.max_depth:
            axis, threshold, gain, bits = find_split(rows, rules, subsets, batch, own, size, bits)
            axis = -1 if gain < rules.min_gain else axis
            if axis >= 0 and rules.best_first:
                n_open = _push(waiting, n_open, True, start, size, depth, link, axis, recast(threshold), recast(gain))
                continue

        # The two halves of `order` take turns, so a partition needs no copy back.
        other, n_left = start + half if start < half else start - half, 0
        if axis >= 0:
            n_left, threshold = partition(rows, rules, batch, own, tail(order, other), size, axis, threshold)
        is_split = rules.min_leaf <= n_left <= size - rules.min_leaf
        if axis >= 0 and not is_split and size > rules.sample_rows and node[FOUND_THRESHOLD] != UNSAMPLED:
            n_open = _push(waiting, n_open, rules.best_first, start, size, depth, link, -1, UNSAMPLED, UNSEARCHED)
            continue
        if link >= 0:
            splits[link] = n_splits if is_split else ~n_leaves
        if not is_split:
            for i in range(size):
                leaf_of_row[origins[own[i]] if n_open >= copied else own[i]] = n_leaves
            n_leaves += 1
            continue
        at = n_splits * SPLIT_FIELDS
        splits[at + THRESHOLD], splits[at + AXIS], n_splits = recast(threshold), axis, n_splits + 1
        heap, bits = rules.best_first, 0 if rules.best_first else bits
        n_open = _push(
            waiting, n_open, heap, other + n_left, size - n_left, depth + 1, at + RIGHT, -1, bits, UNSEARCHED
        )
        n_open = _push(waiting, n_open, heap, other, n_left, depth + 1, at + LEFT, -1, bits, UNSEARCHED)
    return n_splits


@inline
def _push(
    waiting: I32, count: int, heap: bool, start: int, size: int, depth: int, link: int, axis: int, bits: int, rank: int
) -> int:
    node = tail(waiting, count * OPEN_FIELDS)
    node[START], node[SIZE], node[DEPTH], node[LINK] = start, size, depth, link
    node[FOUND_AXIS], node[FOUND_THRESHOLD], node[PRIORITY] = axis, bits, rank
    child = count
    while heap and child > 0 and waiting[((child - 1) >> 1) * OPEN_FIELDS + PRIORITY] < rank:
        _swap(waiting, child, (child - 1) >> 1)
        child = (child - 1) >> 1
    return count + 1


@inline
def _sink_top(waiting: I32, count: int) -> None:
    """Move the heap's top to place `count`, and mend the heap of the nodes before it."""
    _swap(waiting, 0, count)
    parent = 0
    while 2 * parent + 1 < count:
        child = 2 * parent + 1
        if child + 1 < count:
            child += waiting[(child + 1) * OPEN_FIELDS + PRIORITY] > waiting[child * OPEN_FIELDS + PRIORITY]
        if waiting[child * OPEN_FIELDS + PRIORITY] <= waiting[parent * OPEN_FIELDS + PRIORITY]:
            return
        _swap(waiting, parent, child)
        parent = child


@inline
def _swap(waiting: I32, one: int, other: int) -> None:
    for field in range(OPEN_FIELDS):
        a, b = one * OPEN_FIELDS + field, other * OPEN_FIELDS + field
        waiting[a], waiting[b] = waiting[b], waiting[a]
