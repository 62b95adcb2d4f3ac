"""Score 64 candidate splits in one pass over a batch."""

from typing import Any

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.records import Batch, Node, Rounding, SplitRules, TrainingRows
from daskrr.kernels.vectors.bits import recast
from daskrr.kernels.vectors.span import F32, I32, tail
from daskrr.kernels.vectors.tile import (
    LANES,
    add_word_where_le,
    as_tile,
    lift_words,
    load_row,
    load_tile,
    split_exponent,
    split_words,
    store,
    where_le,
)

Tile = Any
#: The gain of a valid split that changes nothing. It is still taken, or a tree could not learn XOR.
LEAST_GAIN = 1e-30


@inline
def _place(values: F32, step: int, picks: I32, i: int) -> Tile:
    """With a `step`, a row has 8 axes at `values[pick * step]`; with none, one at `values[i]`."""
    return as_tile(load_row(values, picks[i] * step)) if step else as_tile(values[i])


@inline
def _sums_left(values: F32, step: int, batch: Batch, start: int, stop: int, thresholds: Tile, amounts: F32) -> Tile:
    """The sum of `amounts` at or below each threshold. A second sum in the same pass would not fit AVX2's registers."""
    sums = as_tile(0)
    for i in range(start, stop):
        sums = where_le(_place(values, step, batch.rows, i), thresholds, sums + amounts[i], sums)
    return sums


@inline
def _add_ones(values: F32, step: int, batch: Batch, start: int, stop: int, thresholds: Tile, words: Tile) -> Tile:
    for i in range(start, stop):
        words = add_word_where_le(words, _place(values, step, batch.rows, i), thresholds, recast(np.int32(1)))
    return words


@inline
def _count_left(values: F32, step: int, batch: Batch, start: int, stop: int, thresholds: Tile) -> Tile:
    return split_words(_add_ones(values, step, batch, start, stop, thresholds, as_tile(0)), np.int32(0))[0]


@inline
def _score_rounded(
    rules: SplitRules, batch: Batch, node: Node, rounding: Rounding, values: F32, step: int, thresholds: Tile
) -> Tile:
    """As `score`, with the mass and the weight in one integer a lane, so that one pass sums both."""
    words, bits = as_tile(0), np.int32(rounding.bits)
    if rounding.first_run:
        words = lift_words(_add_ones(values, step, batch, 0, rounding.first_run, thresholds, words), bits)
        words = _add_ones(values, step, batch, rounding.first_run, node.size, thresholds, words)
    else:
        for i in range(node.size):
            words = add_word_where_le(words, _place(values, step, batch.rows, i), thresholds, recast(batch.words[i]))
    masses, left = split_words(words, bits)
    excess, product = masses - left * rounding.mean, left * (node.weight - left)
    gain = excess * excess / product * (node.weight * rounding.square) + LEAST_GAIN
    return where_le(rules.min_leaf * max(node.weight - rules.min_leaf, rules.min_leaf), product, gain, 0)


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
    values: F32,
    step: int,
    thresholds: Tile,
) -> Tile:
    """Each lane's decrease in weighted impurity, or 0 where its split is not allowed."""
    if rounding.bits:
        return _score_rounded(rules, batch, node, rounding, values, step, thresholds)
    based, start, left = step == 0, 0, as_tile(0)
    for group in range(node.groups + (rows.outputs > 0)):  # After the outputs' masses comes the weight.
        stop, is_mass = node.size if rows.outputs else batch.ends[group], group < rows.outputs
        if is_mass or len(rows.weight):
            amounts = tail(batch.mass, group * len(batch.rows)) if is_mass else batch.weight
            sums = _sums_left(values, step, batch, start, stop, thresholds, amounts)
        else:
            sums = _count_left(values, step, batch, start, stop, thresholds)
        sums = sums + batch.base[group] if based else sums
        store(batch.sums, group * LANES, sums)
        if not is_mass:
            start, left = stop, left + sums

    total = np.float32(node.weight)
    counts, count, right = left, total, total - left
    if rules.count_rows:
        counts = _count_left(values, step, batch, 0, node.size, thresholds)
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
        gain = gain / (left * right) * total

    gain = where_le(LEAST_GAIN, gain, gain, LEAST_GAIN)
    if rules.min_weight > 0:
        gain = where_le(rules.min_weight, where_le(left, right, left, right), gain, 0)
    return where_le(rules.min_leaf, counts, where_le(rules.min_leaf, count - counts, gain, 0), 0)
