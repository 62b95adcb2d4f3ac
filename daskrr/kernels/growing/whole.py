"""Kernels for a member of a table in several shards, or in several cells."""

import numpy as np

from daskrr.kernels.applying.link import exp
from daskrr.kernels.compiler import Kernel
from daskrr.kernels.growing.records import LEFT, SPLIT_FIELDS
from daskrr.kernels.vectors.bits import hashed_unit
from daskrr.kernels.vectors.span import F32, F64, I32, I64, tail

#: Past this rate, a Poisson count is taken as its mean.
_LARGEST_RATE = 64


@Kernel
def draw_counts(rows: I64, seed: int, rate: float, factors: F64, spared: float, repeats: bool, counts: F32) -> None:
    """How often each row is drawn, by a hash of its number: a Poisson count if it `repeats`, or else 0 or 1.

    A row's mean count is `rate`, times its factor if there are any. A share of the rows is `spared`.
    """
    zero = exp(-rate)
    for i in range(len(rows)):
        chance = (hashed_unit(rows[i], seed) - spared) / (1 - spared)
        own = rate * factors[i] if len(factors) else rate
        if chance < 0 or not repeats or own > _LARGEST_RATE:
            counts[i] = 0 if chance < 0 else np.floor(own + chance)
            continue
        term, count = exp(-own) if len(factors) else zero, 0
        while chance >= term > 0:
            chance, count = chance - term, count + 1
            term *= own / count
        counts[i] = count


@Kernel
def least_on_path(splits: I32, values: F64) -> None:
    """Lower each node's value to the least of its ancestors'. Leaves come last, from the end, as `~leaf` does."""
    for split in range(len(splits) // SPLIT_FIELDS):
        for side in range(2):
            child = splits[split * SPLIT_FIELDS + LEFT + side]
            child += (child < 0) * len(values)
            values[child] = min(values[child], values[split])


@Kernel
def add_far_rows(features: F32, width: int, low: F32, high: F32, terms: F64, sums: F64) -> None:
    """Add each row's `terms` to `sums[feature, side]` for each feature in which it is below `low` or above `high`."""
    size = len(sums) // (2 * width)
    for row in range(len(features) // width):
        values, far = tail(features, row * width), 0
        for j in range(width):
            far += (values[j] < low[j]) | (values[j] > high[j])
        for j in range(width if far else 0):
            if values[j] < low[j] or values[j] > high[j]:
                for k in range(size):
                    sums[(2 * j + (values[j] > high[j])) * size + k] += terms[row * size + k]
