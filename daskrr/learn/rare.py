"""Rare values that decide the target, such as a flag in 30 rows of a million.

A large node's sample lacks those rows, and by the time that nodes are small they are too scattered to fill a leaf. So
they are found once, among all rows, and every member splits them off first.
"""

import numpy as np

from daskrr.execution.runner import Handle, Runner, fetch
from daskrr.kernels.growing.records import AXIS, LEFT, SPLIT_FIELDS, THRESHOLD
from daskrr.kernels.growing.whole import add_far_rows
from daskrr.learn.shard import Shard
from daskrr.table.encoded import Encoded
from daskrr.table.target import Reducer, Target

#: A value is far if it lies beyond all but this share of the sample, by a quarter of that range.
_TAIL = 0.002
_MOST_SPLITS, _LEAST_ROWS, _SAMPLE_ROWS, _OUTPUTS = 8, 4, 4096, 4
#: By how many standard errors its rows must differ, and the least share of the target's variance that they must hold.
_EVIDENCE, _LEAST_SHARE = 6.0, 0.003


def find_rare(runner: Runner, shards: list[Handle], sample: Encoded, target: Target) -> np.ndarray:
    """A table of splits, each with a leaf of rare rows on one side. The last leaf has all other rows."""
    step = -(-len(sample) // _SAMPLE_ROWS)
    ordered = np.sort(sample.features[::step].T)
    low, high = ordered[:, int(_TAIL * ordered.shape[1])], ordered[:, -1 - int(_TAIL * ordered.shape[1])]
    margin = np.maximum((high - low) / 4, np.float32(1e-3))
    bounds, reducer = (low - margin, high + margin), target.reducer(sample.y, _OUTPUTS)
    parts = fetch(runner, "rare", _sum_far_rows, [(shard, reducer, *bounds) for shard in shards])
    far, whole = (np.sum(own, axis=0) for own in zip(*parts, strict=True))

    def moments(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mass = np.maximum(sums[:, 1:2], 1e-300)
        means = sums[:, 4:] / mass
        return means, np.maximum(sums[:, 3] / mass[:, 0] - (means * means).sum(1), 1e-300)

    (means, variances), (mean, variance) = moments(far), moments(whole[None])
    shifts, effective = ((means - mean) ** 2).sum(1), far[:, 1] ** 2 / np.maximum(far[:, 2], 1e-300)
    shares = shifts * far[:, 1] / whole[1] / variance
    telling = (effective >= _LEAST_ROWS) & (shifts * effective > _EVIDENCE**2 * np.maximum(variances, variance))
    found = [at for at in np.argsort(-shares, kind="stable") if telling[at] and shares[at] >= _LEAST_SHARE]
    splits = np.empty((len(found[:_MOST_SPLITS]), SPLIT_FIELDS), np.int32)
    for k, (feature, side) in enumerate(divmod(at, 2) for at in found[:_MOST_SPLITS]):
        splits[k, THRESHOLD], splits[k, AXIS] = bounds[side][feature].view(np.int32), feature
        splits[k, LEFT + side], splits[k, LEFT + 1 - side] = ~k, k + 1 if k + 1 < len(splits) else ~(k + 1)
    return splits


def _sum_far_rows(shard: Shard, reducer: Reducer, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each side of each feature, and for all rows: the count, weight, squared weight, squares and sums."""
    data, y = shard.data, reducer(shard.data.y)
    weight = np.ones(len(y)) if data.weight is None else data.weight
    terms = np.stack([np.ones(len(y)), weight, weight * weight, weight * (y * y).sum(1), *(weight * y.T)])
    sums = np.zeros((2 * len(low), len(terms)))
    add_far_rows(data.features, len(low), low, high, np.ascontiguousarray(terms.T), sums)
    return sums, terms.sum(1)
