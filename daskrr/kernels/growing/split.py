"""Find a node's split: sample thresholds on many axes, then close in on the best threshold of one."""

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.batch import axis_values, collect, gather, is_pure, narrow, round_masses
from daskrr.kernels.growing.records import UNROUNDED, AxisSubsets, Batch, Node, Rounding, SplitRules, TrainingRows
from daskrr.kernels.growing.score import Tile, score
from daskrr.kernels.growing.subsets import pick_subset
from daskrr.kernels.vectors.bits import choose, random_below, random_unit
from daskrr.kernels.vectors.span import F32, I32
from daskrr.kernels.vectors.tile import (
    BLOCK,
    LANES,
    THRESHOLDS,
    as_tile,
    load_picked,
    load_row,
    load_tile,
    peak,
    store,
    where_le,
)

#: An axis (-1 for no split), a threshold and a gain. Rows at or below the threshold go left.
Split = tuple[int, np.float32, np.float32]


@inline
def find_split(
    rows: TrainingRows, rules: SplitRules, subsets: AxisSubsets, batch: Batch, order: I32, size: int
) -> Split:
    """The axis is -1 only if the node is pure, or if no axis has an allowed split."""
    axis, threshold, gain = -1, np.float32(0), np.float32(0)
    if is_pure(rows, order, size):
        return axis, threshold, gain
    exact_gain = rules.best_first or rules.min_gain > 0
    if size == 2 and not (exact_gain or rules.uniform or rules.min_weight > 0):
        axis, threshold, gain = _split_pair(rows, subsets, batch, order)
        if axis >= 0:
            return axis, threshold, gain

    node = collect(rows, batch, order, size, min(size, rules.sample_rows))
    in_floats = exact_gain or rules.min_weight > 0 or rules.count_rows
    rounding = UNROUNDED if in_floats else round_masses(rows, batch, node)
    for _ in range(min(3, len(order) + 1)):  # Three tries. LLVM would copy the search for each, if it knew.
        axis, threshold, gain = _search(rows, rules, subsets, batch, node, rounding)
        if axis >= 0:
            break
    if axis >= 0 and (rules.uniform or size <= THRESHOLDS or gain < rules.refine_above * node.impurity):
        return axis, threshold, gain

    low, high = np.float32(-np.inf), np.float32(np.inf)
    if axis >= 0 and size > LANES:
        values, step = axis_values(rows, axis)
        for k in range(THRESHOLDS):
            batch.thresholds[k] = values[batch.picked[k] * step]
        low, high = _bracket(batch.thresholds, THRESHOLDS, threshold)
    if node.size < size:
        node, rounding = collect(rows, batch, order, size, size), UNROUNDED
    if axis < 0:
        axis, threshold = _any_allowed(rows, rules, subsets, batch, node)
        if axis < 0:
            return axis, threshold, gain
    threshold, gain = _refine(rows, rules, batch, node, rounding, axis, threshold, low, high)
    return axis, threshold, gain


@inline
def _split_pair(rows: TrainingRows, subsets: AxisSubsets, batch: Batch, order: I32) -> Split:
    """Every axis that parts two rows has the same gain, so take the one that parts them most."""
    best, axis = np.float32(0), -1
    first, last = pick_subset(subsets, batch.state, 2)
    for i in range(first, last):
        values, step = axis_values(rows, subsets.drawn_blocks[i])
        gap = load_row(values, order[0] * step) - load_row(values, order[1] * step)
        top, lane = peak(gap * gap * load_row(subsets.drawn_factors, i * BLOCK))
        axis, best = choose(top > best, subsets.drawn_blocks[i] + lane, axis), max(top, best)
    values, step = axis_values(rows, max(axis, 0))
    return axis, min(values[order[0] * step], values[order[1] * step]), best


@inline
def _search(
    rows: TrainingRows, rules: SplitRules, subsets: AxisSubsets, batch: Batch, node: Node, rounding: Rounding
) -> Split:
    """The best of 8 thresholds on each axis of one subset. They are rows, so a node of 8 is searched exactly."""
    sampled = node.size > THRESHOLDS
    for k in range(THRESHOLDS):
        batch.picked[k] = batch.rows[random_below(batch.state, node.size) if sampled else min(k, node.size - 1)]
    best, axis, threshold, gain = np.float32(0), -1, np.float32(0), np.float32(0)
    first, last = pick_subset(subsets, batch.state, node.size)
    for i in range(first, last):
        values, step = axis_values(rows, subsets.drawn_blocks[i])
        if rules.uniform:
            thresholds = _uniform_thresholds(batch, node, values, step)
        else:
            # Every other one lies just below its row, so a rare 0 among 1s is found as well as a rare 1.
            thresholds = load_picked(values, step, batch.picked, np.float32(sampled * 2.0**-23))
        gains = score(rows, rules, batch, node, rounding, values, max(step, 1), thresholds)
        top, lane = peak(gains * load_row(subsets.drawn_factors, i * BLOCK))
        store(batch.thresholds, 0, thresholds)
        store(batch.thresholds, LANES, gains)
        better = top > best
        axis, best = choose(better, subsets.drawn_blocks[i] + (lane & (BLOCK - 1)), axis), max(top, best)
        threshold = choose(better, batch.thresholds[lane], threshold)
        gain = choose(better, batch.thresholds[LANES + lane], gain)
    return axis, threshold, gain


@inline
def _uniform_thresholds(batch: Batch, node: Node, values: F32, step: int) -> Tile:
    low = high = load_row(values, batch.rows[0] * step)
    for i in range(1, node.size):
        place = load_row(values, batch.rows[i] * step)
        low, high = where_le(low, place, low, place), where_le(place, high, high, place)
    for lane in range(BLOCK):
        batch.thresholds[lane] = random_unit(batch.state)
    drawn = low + (high - low) * load_row(batch.thresholds, 0)
    return as_tile(where_le(high, drawn, low, drawn))


@inline
def _bracket(thresholds: F32, count: int, winner: np.float32) -> tuple[np.float32, np.float32]:
    """The nearest thresholds on either side of the winner."""
    low, high = np.float32(-np.inf), np.float32(np.inf)
    margin = abs(winner) * np.float32(2.0**-21) + np.float32(2e-30)  # A winner may lie just below its own row.
    for k in range(count):
        low = max(low, choose(thresholds[k] < winner, thresholds[k], low))
        high = min(high, choose(thresholds[k] > winner + margin, thresholds[k], high))
    return low, high


@inline
def _refine(
    rows: TrainingRows,
    rules: SplitRules,
    batch: Batch,
    node: Node,
    rounding: Rounding,
    axis: int,
    threshold: np.float32,
    low: float,
    high: float,
) -> tuple[np.float32, np.float32]:
    """Score 64 thresholds between `low` and `high`, close in on the best, and repeat until no row is left out."""
    gather(rows, batch, batch.rows, node.size, axis)
    for i in range(node.groups + 2):
        batch.base[i] = 0
    while True:
        before = node.size
        if low > -np.inf or high < np.inf:
            node, rounding = narrow(rows, batch, node, low, high), UNROUNDED
        store(batch.thresholds, 0, as_tile(threshold))
        for k in range(0 if rules.uniform else min(node.size, LANES - 1)):
            batch.thresholds[k + 1] = batch.values[k if node.size < LANES else random_below(batch.state, node.size)]
        gain, lane = peak(score(rows, rules, batch, node, rounding, batch.values, 0, load_tile(batch.thresholds, 0)))
        threshold = batch.thresholds[lane]
        tied = 2 * node.size > before and before < node.whole  # Equal values cannot be narrowed down.
        if node.size < LANES or tied or rules.uniform:
            return threshold, gain
        closer_low, closer_high = _bracket(batch.thresholds, LANES, threshold)
        if closer_low <= low and closer_high >= high:
            return threshold, gain
        low, high = max(low, closer_low), min(high, closer_high)


@inline
def _any_allowed(
    rows: TrainingRows, rules: SplitRules, subsets: AxisSubsets, batch: Batch, node: Node
) -> tuple[int, np.float32]:
    """Bisect every axis in turn, seen or not, until one has a threshold that leaves enough on both sides."""
    first = random_below(batch.state, len(subsets.factors))
    for turn in range(len(subsets.factors)):
        axis = first + turn - (first + turn >= len(subsets.factors)) * len(subsets.factors)
        values, step = axis_values(rows, axis)
        low, high, open_rows = np.float32(-np.inf), np.float32(np.inf), node.size * (subsets.factors[axis] > 0)
        threshold = values[batch.rows[0] * step]
        while open_rows:
            count, weight = 0, 0.0
            for i in range(node.size):
                goes_left = values[batch.rows[i] * step] <= threshold
                count, weight = count + goes_left, weight + goes_left * batch.weight[i]
            if count < rules.min_leaf or weight < rules.min_weight:
                low = threshold
            elif node.size - count < rules.min_leaf or node.weight - weight < rules.min_weight:
                high = threshold
            else:
                return axis, threshold
            open_rows = 0
            for i in range(node.size):
                batch.values[open_rows] = value = values[batch.rows[i] * step]
                open_rows += (value > low) & (value < high)
            threshold = batch.values[random_below(batch.state, open_rows)]
    return -1, np.float32(0)
