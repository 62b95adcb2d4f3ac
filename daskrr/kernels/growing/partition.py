"""Send a node's rows to its two children."""

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.batch import axis_values, gather
from daskrr.kernels.growing.records import Batch, SplitRules, TrainingRows
from daskrr.kernels.vectors.bits import choose, random_unit
from daskrr.kernels.vectors.span import I32, tail
from daskrr.kernels.vectors.tile import RUN, as_run, deal_run, load_run, store, where_le


@inline
def partition(
    rows: TrainingRows,
    rules: SplitRules,
    batch: Batch,
    source: I32,
    target: I32,
    size: int,
    axis: int,
    threshold: np.float32,
) -> tuple[int, np.float32]:
    """Left rows fill `target` from its start, right ones from its end. The threshold moves into their gap."""
    done, left, below, above = 0, 0, np.float32(-np.inf), np.float32(np.inf)
    if size >= 6 * RUN:
        done = (size // RUN - 1) * RUN
        gather(rows, batch, source, done, axis)
        left, below, above = _deal_runs(batch, source, target, done, size, threshold)
    values, step = axis_values(rows, axis)
    right = size - 1 - (done - left)
    for i in range(done, size):
        row = source[i]
        value = values[row * step]
        goes_left = value <= threshold
        target[choose(goes_left, left, right)] = row
        left, right = left + goes_left, right + goes_left - 1
        below = _larger(choose(goes_left, value, np.float32(-np.inf)), below)
        above = _smaller(choose(goes_left, np.float32(np.inf), value), above)
    if rules.uniform:
        return left, threshold
    share = np.float32(0.5 + rules.jitter * (random_unit(batch.state) - 0.5))
    between = below * (np.float32(1) - share) + above * share
    return left, between if below <= between < above else below


@inline
def _deal_runs(
    batch: Batch, source: I32, target: I32, count: int, size: int, threshold: np.float32
) -> tuple[int, np.float32, np.float32]:
    """The same for the first `count` rows, a vector at a time. Also returns the values nearest the threshold."""
    left, belows, aboves = 0, as_run(-np.inf), as_run(np.inf)
    for i in range(0, count, RUN):
        values = load_run(batch.values, i)
        left += deal_run(values, threshold, tail(source, i), target, left, size - 1 - (i - left))
        lefts, rights = where_le(values, threshold, values, -np.inf), where_le(values, threshold, np.inf, values)
        belows, aboves = where_le(belows, lefts, lefts, belows), where_le(rights, aboves, rights, aboves)
    store(batch.thresholds, 0, belows)
    store(batch.thresholds, RUN, aboves)
    below, above = np.float32(-np.inf), np.float32(np.inf)
    for lane in range(RUN):
        below, above = _larger(batch.thresholds[lane], below), _smaller(batch.thresholds[RUN + lane], above)
    return left, below, above


@inline
def _larger(one: np.float32, other: np.float32) -> np.float32:
    """One instruction; Numba's `max` also minds NaN."""
    return choose(one > other, one, other)


@inline
def _smaller(one: np.float32, other: np.float32) -> np.float32:
    return choose(one < other, one, other)
