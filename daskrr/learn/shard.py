"""A shard: the encoded rows that a member is grown on."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from daskrr.model.tree import NO_FLOATS, NO_INTEGERS
from daskrr.table.encoded import Encoded

#: A large node is scored on this many rows, or more if a few rows hold most of the target's variance.
_SAMPLE_ROWS = 384


@dataclass(frozen=True, eq=False)
class Shard:
    """Encoded rows, with what every member would otherwise work out again."""

    data: Encoded
    #: 0 for regression.
    classes: int
    #: The rows of positive weight, sorted by label.
    used: np.ndarray
    #: Float32, or empty for equal weights.
    weight: np.ndarray
    #: Outputs by rows, float32, centred and scaled. Two classes are one 0/1 output; more leave it empty.
    target: np.ndarray
    #: What a unit of variance in `target` is worth in scikit-learn's impurity.
    impurity_unit: float
    sample_rows: int
    #: Each row's fold, under each `Folds` that a member has asked for.
    folds: dict[Any, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.data.y)

    @property
    def labels(self) -> np.ndarray:
        return self.data.y if self.classes else NO_INTEGERS

    @cached_property
    def by_target(self) -> np.ndarray:
        """The rows, sorted by their first output."""
        return np.argsort(self.data.y[:, 0], kind="stable").astype(np.int32)

    def __sizeof__(self) -> int:
        return self.data.__sizeof__() + self.used.nbytes + self.weight.nbytes + self.target.nbytes


def make_shard(data: Encoded, classes: int) -> Shard:
    used = np.argsort(data.y.astype(np.int16), kind="stable") if classes else np.arange(len(data.y))
    weight = NO_FLOATS
    if data.weight is not None:
        # A shard may hold only classes of weight 0. Its members then treat its rows alike.
        used = used[data.weight[used] > 0] if data.weight.any() else used
        top = data.weight.max()
        if data.weight[used].min() < top:
            weight = np.maximum(data.weight / (1 if 1e-3 < top < 1e6 else top), 1e-20).astype(np.float32)
    if classes:
        counts = np.bincount(data.y[used], minlength=classes)
        rarity = len(used) / max(len(used) - counts.max(), 1)
        target, unit = (data.y[None].astype(np.float32), 2.0) if classes == 2 else (NO_FLOATS.reshape(0, 0), 1.0)
    else:
        target, unit, rarity = _scaled_target(data.y)
    if len(weight):
        rarity = max(rarity, _kurtosis(np.sqrt(weight[used], dtype=np.float64)))
    sample_rows = int(min(_SAMPLE_ROWS * max(1, rarity / 6), 2**22))
    return Shard(data, classes, used.astype(np.int32), weight, target, unit, sample_rows)


def _scaled_target(y: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The largest distance from the centre becomes about 1e4, far from float32's overflow and underflow."""
    some = y[:: len(y) // 1024 + 1]
    centred = y - np.sort(some, axis=0)[len(some) // 2]
    exponent = int(np.frexp(np.abs(centred).max())[1]) - 13
    centred = np.ldexp(centred, -exponent)
    return np.ascontiguousarray(centred.T, np.float32), np.ldexp(1.0, 2 * exponent) / y.shape[1], _kurtosis(centred)


def _kurtosis(centred: np.ndarray) -> float:
    """All rows over the number that carry the variance."""
    squares = centred * centred
    return float(squares.size * (squares * squares).sum() / max(squares.sum() ** 2, 1e-300))
