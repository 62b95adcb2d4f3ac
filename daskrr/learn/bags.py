"""Which rows a member sees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daskrr.kernels.growing.whole import draw_counts
from daskrr.learn.shard import Shard
from daskrr.model.tree import NO_FLOATS

#: The light rows are drawn about this often together, so that no bag is empty when the heavy ones are spared.
_LEAST_DRAWS = 32


@dataclass(frozen=True)
class Bagging:
    """How bags are drawn. The default is all rows."""

    bootstrap: bool = False
    max_samples: float | None = None
    #: Whether a bootstrap draws rows by their weight, as scikit-learn's forests do, and then only counts them.
    by_weight: bool = False
    #: `class_weight="balanced_subsample"`.
    balanced: bool = False
    #: The share of rows that sit out a draw by weight. With none, a heavy row would never be out of bag.
    spared: float = 0.0
    #: What some members leave a fold of the rows out for, as a key of `learn.left_out.SCHEMES`; or nothing.
    calibrates: str = ""

    def size(self, table_rows: int) -> int:
        """How many rows a member draws, if its shard has them."""
        if self.max_samples is None or isinstance(self.max_samples, int):
            return self.max_samples or table_rows
        return max(1, int(self.max_samples * table_rows))


@dataclass(frozen=True, eq=False)
class Bag:
    """The rows of a shard that a member sees, and a weight for each row of the shard (or none)."""

    used: np.ndarray
    weight: np.ndarray
    #: Whether each weight is a count of draws.
    counted: bool = False

    def unseen(self, n_rows: int) -> np.ndarray:
        mask = np.ones(n_rows, bool)
        mask[self.used] = False
        return mask


def draw_bag(shard: Shard, bagging: Bagging, table_rows: int, stream: Callable[[], np.random.Generator]) -> Bag:
    used, weight, n = shard.used, shard.weight, len(shard.used)
    size, counted = min(n, bagging.size(table_rows)), bagging.bootstrap and (bagging.by_weight or not len(weight))
    rng = stream() if bagging.bootstrap or size < n else None
    if rng and bagging.bootstrap:
        if counted and len(weight):
            chances = weight[used] * (rng.random(n) >= bagging.spared)
            ends = np.cumsum(chances if chances.any() else weight[used], dtype=np.float64)
            draws = np.minimum(np.searchsorted(ends, np.sort(rng.random(size)) * ends[-1], "right"), n - 1)
        else:
            draws = rng.integers(n, size=size)
        counts = np.zeros(len(shard), np.float32)
        counts[used] = drawn = np.bincount(draws, minlength=n)
        used, weight = used.compress(drawn > 0), counts if counted else counts * weight
    elif rng:
        used = used[np.sort(rng.choice(n, size, replace=False, shuffle=False))]
    if bagging.balanced:
        weight = weight if len(weight) else np.ones(len(shard), np.float32)
        totals = np.bincount(shard.labels[used], weight[used], shard.classes)
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        weight = (weight * factors[shard.labels]).astype(np.float32)
    return Bag(used, weight, counted and not bagging.balanced)


def draw_by_row(shard: Shard, bagging: Bagging, table_rows: int, totals: np.ndarray, weighted: bool, seed: int) -> Bag:
    """The part of a bag that lies in these rows, whichever others are with them. Weights have a mean of 1 in the table.

    Each row is drawn by a hash of its number, so the whole bag has its size only on average.
    """
    data, rate = shard.data, min(1.0, bagging.size(table_rows) / table_rows)
    if rate == 1 and not (weighted or bagging.bootstrap or bagging.balanced):
        return Bag(shard.used, NO_FLOATS)
    weight = data.weight * (table_rows / totals.sum()) if weighted and data.weight is not None else np.empty(0)
    counted, counts = bagging.bootstrap and (bagging.by_weight or not weighted), np.ones(len(shard), np.float32)
    if bagging.bootstrap or rate < 1:
        factors, spared = (weight, bagging.spared) if counted and weighted else (weight[:0], 0.0)
        factors = np.where(factors > 0, np.maximum(factors, _LEAST_DRAWS / table_rows), 0)
        draw_counts(data.rows, seed, rate / (1 - spared), factors, spared, bagging.bootstrap, counts)
    if len(weight) and not counted:
        counts *= np.where(weight > 0, np.maximum(weight, 1e-20), 0)
    if bagging.balanced:
        counts *= (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))[shard.labels]
    even = not (weighted or bagging.bootstrap or bagging.balanced)
    return Bag(
        shard.used.compress(counts[shard.used] > 0), NO_FLOATS if even else counts, counted and not bagging.balanced
    )
