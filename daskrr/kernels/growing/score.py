"""Score a tile of candidate splits in one pass over a batch."""

from typing import Any, NamedTuple

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.records import Batch, Node, Rounding, SplitRules, TrainingRows
from daskrr.kernels.vectors.bits import recast
from daskrr.kernels.vectors.span import F32, I32, tail
from daskrr.kernels.vectors.tile import (
    LANES,
    add_word_where_gt,
    as_tile,
    load_row,
    load_tile,
    split_exponent,
    split_words,
    stacked,
    store,
    where_le,
)

Tile = Any
#: The gain of a valid split that changes nothing. It is still taken, or a tree could not learn XOR.
LEAST_GAIN = 1e-30


class Lanes(NamedTuple):
    """Where a tile's values come from: four blocks of axes, each as `axis_values` gives it, for the rows in `picks`.

    Unless it is `spread` over them, all lanes have one axis, whose values are the batch's.
    """

    blocks: Any
    picks: I32
    spread: bool


@inline
def _place(lanes: Lanes, batch: Batch, i: int) -> Tile:
    if not lanes.spread:
        return as_tile(batch.values[i])
    row = lanes.picks[i]
    return load_blocks(lanes, row, row, row, row)


@inline
def load_blocks(lanes: Lanes, first: int, second: int, third: int, fourth: int) -> Tile:
    """A row's values in each of the four blocks."""
    (a, a_step), (b, b_step), (c, c_step), (d, d_step) = lanes.blocks
    return stacked(
        load_row(a, first * a_step),
        load_row(b, second * b_step),
        load_row(c, third * c_step),
        load_row(d, fourth * d_step),
    )


@inline
def _sums_left(lanes: Lanes, batch: Batch, start: int, stop: int, thresholds: Tile, amounts: F32) -> Tile:
    """The sum of `amounts` at or below each threshold."""
    sums = as_tile(0)
    for i in range(start, stop):
        sums = sums + where_le(_place(lanes, batch, i), thresholds, amounts[i], 0)
    return sums


@inline
def _count_left(lanes: Lanes, batch: Batch, start: int, stop: int, thresholds: Tile) -> Tile:
    words = as_tile(0)
    for i in range(start, stop):
        words = add_word_where_gt(words, _place(lanes, batch, i), thresholds, recast(np.int32(1)))
    return (stop - start) - split_words(words, np.int32(0))[0]


@inline
def _score_rounded(
    rules: SplitRules, batch: Batch, node: Node, rounding: Rounding, lanes: Lanes, thresholds: Tile
) -> Tile:
    """As `score`, with the mass and the weight in one integer a lane, so that one pass sums both."""
    words, total, least = as_tile(0), 0, np.float32(max(node.least, rules.min_weight))
    for i in range(node.size):
        word = batch.words[lanes.picks[i]]
        words, total = add_word_where_gt(words, _place(lanes, batch, i), thresholds, recast(word)), total + word
    masses, right = split_words(words, np.int32(rounding.bits))
    mass, weight = np.float32(total >> rounding.bits), np.float32(total & ((1 << rounding.bits) - 1))
    excess, product = masses * weight - right * mass, right * (weight - right)
    damped = product + np.float32(rules.penalty) * weight
    gain = excess * excess / damped * (np.float32(rounding.square) / weight) + LEAST_GAIN
    return where_le(least * max(weight - least, least), product, gain, 0)


@inline
def _information(mass: Tile, expected: Tile) -> Tile:
    """`mass * log2(mass / expected)`, or 0 where there is no mass."""
    near_one, exponent = split_exponent(mass / expected)
    ratio = (near_one - 1) / (near_one + 1)
    square = ratio * ratio
    log2 = exponent + ratio * (2.88539008 + square * (0.96179669 + square * (0.57707802 + square * 0.41219858)))
    return where_le(mass, 0, 0, mass * log2)


@inline
def score(
    rows: TrainingRows,
    rules: SplitRules,
    batch: Batch,
    node: Node,
    rounding: Rounding,
    lanes: Lanes,
    thresholds: Tile,
) -> Tile:
    """Each lane's decrease in weighted impurity, or 0 where its split is not allowed."""
    if rounding.bits:
        return _score_rounded(rules, batch, node, rounding, lanes, thresholds)
    based, start, left = not lanes.spread, 0, as_tile(0)
    for group in range(node.groups + (rows.outputs > 0)):  # After the outputs' masses comes the weight.
        stop, is_mass = node.size if rows.outputs else batch.ends[group], group < rows.outputs
        if is_mass or len(rows.weight):
            amounts = tail(batch.mass, group * len(batch.rows)) if is_mass else batch.weight
            sums = _sums_left(lanes, batch, start, stop, thresholds, amounts)
        else:
            sums = _count_left(lanes, batch, start, stop, thresholds)
        sums = sums + batch.base[group] if based else sums
        store(batch.sums, group * LANES, sums)
        if not is_mass:
            start, left = stop, left + sums

    total = np.float32(node.weight)
    counts, count, right = left, total, total - left
    if rules.count_rows:
        counts = _count_left(lanes, batch, 0, node.size, thresholds)
        counts, count = counts + batch.base[node.groups + 1] if based else counts, np.float32(node.whole)
        # Uneven weights can cancel to nothing here, and dividing by that would invent a gain.
        right = where_le(right, total * 1e-6, total * 1e-6, right)

    gain = as_tile(0)
    if rules.entropy:
        for group in range(node.groups):
            sums, share = load_tile(batch.sums, group * LANES), batch.shares[group]
            gain = gain + _information(sums, left * share) + _information(share * total - sums, right * share)
    else:
        for group in range(node.groups):
            excess = load_tile(batch.sums, group * LANES) - left * batch.shares[group]
            gain = gain + excess * excess
        gain = gain / (left * right + np.float32(rules.penalty) * total) * total

    gain = where_le(LEAST_GAIN, gain, gain, LEAST_GAIN)
    if rules.min_weight > 0:
        gain = where_le(rules.min_weight, where_le(left, right, left, right), gain, 0)
    return where_le(node.least, counts, where_le(node.least, count - counts, gain, 0), 0)
