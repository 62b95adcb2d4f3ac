"""Change a tree's leaves as little as needed to make it monotonic."""

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT, SPLIT_FIELDS
from daskrr.kernels.vectors.span import F64, I32

_NEWTON_STEPS = 12


@Kernel
def make_monotonic(splits: I32, signs: I32, weights: F64, ends: I32, values: F64) -> None:
    """Under a split on an axis of sign 1, no left leaf may pass a right one; and for -1, the reverse.

    Both sides are clipped at one level, which keeps their weighted mean. Clipping keeps the order of all that is
    below. Leaves count from left to right. `ends` is scratch, two for each split.
    """
    for split in range(len(splits) // SPLIT_FIELDS - 1, -1, -1):
        at = split * SPLIT_FIELDS
        left, right, axis = splits[at + LEFT], splits[at + RIGHT], splits[at + AXIS]
        ends[2 * split] = first = ends[2 * left] if left >= 0 else ~left
        ends[2 * split + 1] = stop = ends[2 * right + 1] if right >= 0 else ~right + 1
        middle, sign = ends[2 * right] if right >= 0 else ~right, signs[axis] if axis < len(signs) else 0
        highest, lowest = -np.inf, np.inf
        for leaf in range(first, middle if sign else first):
            highest = max(highest, sign * values[leaf])
        for leaf in range(middle, stop if sign else middle):
            lowest = min(lowest, sign * values[leaf])
        if highest > lowest:
            level = _level(values, weights, sign, first, middle, stop, lowest, highest)
            for leaf in range(first, stop):
                own = sign * values[leaf]
                values[leaf] = sign * (min(own, level) if leaf < middle else max(own, level))


@inline
def _level(values: F64, weights: F64, sign: int, first: int, middle: int, stop: int, low: float, high: float) -> float:
    """The mean of the leaves that it would clip."""
    level = low / 2 + high / 2
    for _ in range(_NEWTON_STEPS):
        total, excess = 1e-300, 0.0
        for leaf in range(first, stop):
            past = sign * values[leaf] - level
            if (past > 0) == (leaf < middle):
                total, excess = total + weights[leaf], excess + weights[leaf] * past
        level = min(max(level + excess / total, low), high)
        if abs(excess) < 1e-9 * total * (high - low):
            break
    return level
