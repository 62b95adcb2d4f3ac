"""Score 64 candidate splits in one pass over a batch."""

from typing import Any

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.records import Batch, Node, SplitRules, TrainingRows
from daskrr.kernels.vectors.span import F32, I32, tail
from daskrr.kernels.vectors.tile import (
    LANES,
    add_exact_product,
    as_tile,
    load_row,
    load_tile,
    split_exponent,
    store,
    where_le,
)

Tile = Any
#: The gain of a valid split that changes nothing. It is still taken, or a tree could not learn XOR.
LEAST_GAIN = 1e-30


@inline
def _sums_left(
    values: F32, step: int, picks: I32, start: int, stop: int, thresholds: Tile, mass: F32, weight: F32
) -> tuple[Tile, Tile, Tile]:
    """The mass, weight and count at or below each threshold. LLVM drops whichever the caller ignores.

    With a `step`, a row has 8 axes at `values[pick * step]`; with none, one at `values[i]`.
    """
    masses = weights = counts = as_tile(0)
    one = np.float32(min(len(picks), 1))
    for i in range(start, stop):
        place = as_tile(load_row(values, picks[i] * step)) if step else as_tile(values[i])
        masses = where_le(place, thresholds, add_exact_product(masses, mass[i], one), masses)
        weights = where_le(place, thresholds, weights + weight[i], weights)
        counts = where_le(place, thresholds, counts + 1, counts)
    return masses, weights, counts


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
    rows: TrainingRows, rules: SplitRules, batch: Batch, node: Node, values: F32, step: int, thresholds: Tile
) -> Tile:
    """Each lane's decrease in weighted impurity, or 0 where its split is not allowed."""
    based, start, left, first = step == 0, 0, as_tile(0), as_tile(0)
    if rows.outputs:
        first, left, _ = _sums_left(values, step, batch.rows, 0, node.size, thresholds, batch.mass, batch.weight)
        if based:
            first, left = first + batch.base[0], left + batch.base[node.groups]
    for group in range(rows.outputs > 0, node.groups):
        stop = node.size if rows.outputs else batch.ends[group]
        mass = tail(batch.mass, group * len(batch.rows)) if rows.outputs else batch.weight
        sums = _sums_left(values, step, batch.rows, start, stop, thresholds, mass, mass)[1]
        sums = sums + batch.base[group] if based else sums
        store(batch.sums, group * LANES, sums)
        if rows.outputs == 0:
            start, left = stop, left + sums

    total = np.float32(node.weight)
    counts, count, right = left, total, total - left
    if rules.count_rows:
        counts = _sums_left(values, step, batch.rows, 0, node.size, thresholds, batch.weight, batch.weight)[2]
        counts, count = counts + batch.base[node.groups + 1] if based else counts, np.float32(node.whole)
        # Uneven weights can cancel to nothing here, and dividing by that would invent a gain.
        right = where_le(right, total * 1e-6, total * 1e-6, right)

    gain = as_tile(0)
    if rules.entropy:
        for group in range(node.groups):
            sums, share = load_tile(batch.sums, group * LANES), batch.shares[group]
            gain = gain + _information(sums, left * share) + _information(share * total - sums, right * share)
    else:
        if rows.outputs:
            excess = first - left * batch.shares[0]
            gain = excess * excess
        for group in range(rows.outputs > 0, node.groups):
            excess = load_tile(batch.sums, group * LANES) - left * batch.shares[group]
            gain = gain + excess * excess
        gain = gain / (left * right) * total

    gain = where_le(LEAST_GAIN, gain, gain, LEAST_GAIN)
    if rules.min_weight > 0:
        gain = where_le(rules.min_weight, where_le(left, right, left, right), gain, 0)
    return where_le(rules.min_leaf, counts, where_le(rules.min_leaf, count - counts, gain, 0), 0)
