"""Find a node's split: sample thresholds on many axes, then close in on the best threshold of one."""

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.batch import axis_values, collect, gather, is_pure, narrow, round_masses
from daskrr.kernels.growing.records import UNROUNDED, AxisSubsets, Batch, Node, Rounding, SplitRules, TrainingRows
from daskrr.kernels.growing.score import Lanes, Tile, load_blocks, score
from daskrr.kernels.growing.subsets import pick_subset
from daskrr.kernels.vectors.bits import choose, random_below, random_unit, random_word
from daskrr.kernels.vectors.span import F32, I32
from daskrr.kernels.vectors.tile import BLOCK, LANES, TILE_ROWS, as_tile, load_row, load_tile, peak, store, where_le

#: An axis (-1 for no split), a threshold and a gain. Rows at or below the threshold go left.
Split = tuple[int, np.float32, np.float32]
#: The places in each third of `Batch.blends` at which a tile may start.
BLENDS = 256
UNSAMPLED = -1
_QUICK_BLOCKS, _MOST_THRESHOLDS = 12, 8
#: Where speed counts, a large batch, as heavy tails need, tries fewer: at most so many rows times thresholds.
_MOST_SCORED = 6144


@inline
def find_split(
    rows: TrainingRows, rules: SplitRules, subsets: AxisSubsets, batch: Batch, order: I32, size: int, bits: int
) -> tuple[int, np.float32, np.float32, int]:
    """A split, and the `bits` for its children. The axis is -1 if the node is pure, or no allowed split was found.

    A quick node's children use its words, and so need no batch of their own. `bits` is then that of its rounding.
    It is `UNSAMPLED` for a node that must be scored on all its rows.
    """
    axis, threshold, gain = -1, np.float32(0), np.float32(0)
    if is_pure(rows, order, size):
        return axis, threshold, gain, 0
    exact_gain, tries = rules.best_first or rules.min_gain > 0, 0
    if size == 2 and not (exact_gain or rules.uniform or rules.min_weight > 0):
        axis, threshold, gain = _split_pair(rows, subsets, batch, order)
        if axis >= 0:
            return axis, threshold, gain, 0

    node, rounding, picks = Node(size, size, 1, 0.0, 0.0, float(rules.min_leaf)), Rounding(bits, 1.0), order
    if bits <= 0:
        count = size if bits == UNSAMPLED else min(size, rules.sample_rows)
        node, picks = collect(rows, batch, order, size, count, rules.min_leaf), batch.rows
        in_floats = ((exact_gain or rules.min_weight > 0) and not rules.rough) or rules.count_rows or rules.entropy
        rounding = UNROUNDED if in_floats else round_masses(rows, batch, node)
        tries = _tries(rules, batch, node, size)
    for _ in range(min(3, len(order) + 1)):  # Three tries. LLVM would copy the search for each, if it knew.
        axis, threshold, gain = _search(rows, rules, subsets, batch, node, rounding, picks, tries)
        if axis >= 0:
            break
    if tries == 0 and (axis >= 0 or rules.min_leaf > 1):
        return axis, threshold, gain, rounding.bits
    if axis < 0 and rules.quick_rows and rules.min_leaf > 1 and size < 3 * rules.min_leaf:  # Few splits are allowed.
        return axis, threshold, gain, 0
    if (axis < 0 and rules.rough and node.size == size) or (
        axis >= 0 and (rules.uniform or gain < rules.refine_above * node.impurity)
    ):
        return axis, threshold, gain * np.float32(size / node.size), 0

    if node.size < size or bits > 0:
        node, rounding = collect(rows, batch, order, size, size, rules.min_leaf), UNROUNDED
    if axis < 0:
        axis, threshold = _any_allowed(rows, rules, subsets, batch, node)
        if axis < 0:
            return axis, threshold, gain, 0
    threshold, gain = _refine(rows, rules, batch, node, rounding, axis, threshold)
    return axis, threshold, gain, 0


@inline
def _tries(rules: SplitRules, batch: Batch, node: Node, size: int) -> int:
    """The thresholds for each axis, or 0 for a quick node. Effort goes where the error is."""
    impurity = max(node.impurity * size / node.size, 1e-300)
    batch.root_impurity[0] = root = max(batch.root_impurity[0], impurity)
    shares = int(min(impurity / (root * rules.threshold_share), _MOST_THRESHOLDS - 2))
    most = _MOST_SCORED // node.size if rules.quick_rows else size
    return 0 if shares == 0 and size <= min(rules.quick_rows, node.size) else min(2 + shares, size, max(2, most))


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
    rows: TrainingRows,
    rules: SplitRules,
    subsets: AxisSubsets,
    batch: Batch,
    node: Node,
    rounding: Rounding,
    picks: I32,
    tries: int,
) -> Split:
    """The best of `tries` thresholds on each axis of one subset, four blocks at a time. A quick node passes 0."""
    best, axis, threshold, gain = np.float32(0), -1, np.float32(0), np.float32(0)
    first, last = pick_subset(subsets, batch.state, node.size)
    at, wanted = first, last - first
    if not rules.uniform:
        at += random_below(batch.state, wanted if subsets.drawn == 0 else 1)
        wanted = wanted * tries if tries else min(wanted - (wanted > 1), _QUICK_BLOCKS)
    for done in range(0, wanted, TILE_ROWS):
        own = subsets.drawn_blocks
        a, b = axis_values(rows, own[at]), axis_values(rows, own[at + 1])
        lanes = Lanes((a, b, axis_values(rows, own[at + 2]), axis_values(rows, own[at + 3])), picks, True)
        factors = load_tile(subsets.drawn_factors, at * BLOCK)
        if rules.uniform:
            thresholds = _uniform_thresholds(batch, lanes, node.size, wanted - done)
        else:
            thresholds = _between_rows(batch, lanes, node.size)
        gains = score(rows, rules, batch, node, rounding, lanes, thresholds)
        top, lane = peak(gains * factors)
        store(batch.thresholds, 0, thresholds)
        store(batch.thresholds, LANES, gains)
        better = top > best
        axis, best = choose(better, own[at + (lane >> 3)] + (lane & (BLOCK - 1)), axis), max(top, best)
        threshold = choose(better, batch.thresholds[lane], threshold)
        gain = choose(better, batch.thresholds[LANES + lane], gain)
        at += TILE_ROWS
        while at >= last:
            at -= last - first
    return axis, threshold, gain


@inline
def _between_rows(batch: Batch, lanes: Lanes, size: int) -> Tile:
    """Thresholds between a row of the node's first half and one of its second, which is often of another class.

    Where the two are equal, the blends move it a hair up or down: a rare 0 among 1s is found as well as a rare 1.
    """
    word, half, picks = random_word(batch.state), size >> 1, lanes.picks
    a, b = picks[(word & 0x3FFF) * half >> 14], picks[(word >> 14 & 0x3FFF) * half >> 14]
    c = picks[half + ((word >> 28 & 0x3FFF) * (size - half) >> 14)]
    d = picks[half + ((word >> 42 & 0x3FFF) * (size - half) >> 14)]
    at, third = word >> 56 & (BLENDS - 1), BLENDS + LANES
    one = load_blocks(lanes, a, b, a, b) * load_tile(batch.blends, at)
    other = load_blocks(lanes, c, d, d, c) * load_tile(batch.blends, third + at)
    return one + other + load_tile(batch.blends, 2 * third + at)


@inline
def _ranges(lanes: Lanes, size: int) -> tuple[Tile, Tile]:
    low, high = as_tile(np.inf), as_tile(-np.inf)
    for i in range(size):
        row = lanes.picks[i]
        place = load_blocks(lanes, row, row, row, row)
        low, high = where_le(low, place, low, place), where_le(place, high, high, place)
    return low, high


@inline
def _uniform_thresholds(batch: Batch, lanes: Lanes, size: int, blocks: int) -> Tile:
    """Anywhere in each axis's range. Past so many `blocks`, axes come a second time, and get none."""
    low, high = _ranges(lanes, size)
    for lane in range(LANES):
        batch.thresholds[lane] = random_unit(batch.state) if lane < blocks * BLOCK else np.nan
    drawn = low + (high - low) * load_tile(batch.thresholds, 0)
    return where_le(high, drawn, low, drawn)


@inline
def _bracket(thresholds: F32, winner: np.float32) -> tuple[np.float32, np.float32]:
    """The nearest thresholds on either side of the winner. The last is no row, and may split as the winner does."""
    low, high = np.float32(-np.inf), np.float32(np.inf)
    for k in range(LANES - 1):
        low = max(low, choose(thresholds[k] < winner, thresholds[k], low))
        high = min(high, choose(thresholds[k] > winner, thresholds[k], high))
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
) -> tuple[np.float32, np.float32]:
    """Score a tile of thresholds, close in on the best, and repeat until no row is left out."""
    gather(rows, batch, batch.rows, node.size, axis)
    low, high, own = np.float32(-np.inf), np.float32(np.inf), axis_values(rows, axis)
    lanes = Lanes((own, own, own, own), batch.rows, False)
    for i in range(node.groups + 2):
        batch.base[i] = 0
    while True:
        before = node.size
        if low > -np.inf or high < np.inf:
            node, rounding = narrow(rows, batch, node, low, high), UNROUNDED
        store(batch.thresholds, 0, as_tile(threshold))
        for k in range(0 if rules.uniform else min(node.size, LANES - 1)):
            batch.thresholds[k] = batch.values[k if node.size < LANES else random_below(batch.state, node.size)]
        gain, lane = peak(score(rows, rules, batch, node, rounding, lanes, load_tile(batch.thresholds, 0)))
        threshold = batch.thresholds[lane]
        tied = 2 * node.size > before and before < node.whole  # Equal values cannot be narrowed down.
        if node.size < LANES or tied or rules.uniform:
            return threshold, gain
        closer_low, closer_high = _bracket(batch.thresholds, threshold)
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
        lane = axis & (BLOCK - 1)
        if turn == 0 or lane == 0:  # Most nodes that get here hold copies of one row.
            own = axis_values(rows, axis - lane)
            lows, highs = _ranges(Lanes((own, own, own, own), batch.rows, True), node.size)
            store(batch.thresholds, 0, highs - lows)
        values, step = axis_values(rows, axis)
        low, high, threshold = np.float32(-np.inf), np.float32(np.inf), values[batch.rows[0] * step]
        open_rows = node.size * ((subsets.factors[axis] > 0) & (batch.thresholds[lane] != 0))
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
