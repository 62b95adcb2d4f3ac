"""A quantile forest: each leaf keeps a few targets, and a row's quantiles are those of its leaves' together."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.kernels.applying import packing
from daskrr.kernels.applying.traverse import gather_values
from daskrr.model.base import Model
from daskrr.model.group import Group

#: The targets that a leaf keeps.
POINTS = 4
_SORTED_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class QuantileModel(Model):
    kind = "quantile"
    #: The least and the largest prediction.
    bounds: np.ndarray
    #: For even steps of the quantile from 0 to 1, the *place* among a row's sorted points that gives it. Places run
    #: from 0 to 1 too, and past the points in units of their range.
    places: np.ndarray = field(default_factory=lambda: np.array([0.0, 1.0]))
    #: The quantiles that it predicts.
    levels: np.ndarray = field(default_factory=lambda: np.array([0.5]))

    def asked_for(self, quantiles: Any) -> "QuantileModel":
        try:
            levels = np.array(quantiles, np.float64, ndmin=1)
        except (TypeError, ValueError):
            levels = np.empty(0)
        if levels.ndim > 1 or not len(levels) or not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"quantiles must be numbers between 0 and 1, such as [0.05, 0.95]. Got {quantiles!r}.")
        asked = replace(self, levels=levels)
        vars(asked)["group"] = self.group
        return asked

    def groups(self) -> list[Group]:
        """The points of some members would outweigh the rows, if they had to wait for the others."""
        return [self.group]

    def start(self, n_rows: int) -> np.ndarray:
        return np.zeros((n_rows, len(self.levels)))

    def add(self, group: Group, wide: np.ndarray, total: np.ndarray) -> None:
        places, last = (
            np.interp(self.levels, np.linspace(0, 1, len(self.places)), self.places),
            POINTS * len(group.members) - 1,
        )
        inside, step = places.clip(0, 1), max(1, _SORTED_CELLS // last)
        below = np.minimum((inside * last).astype(np.int64), last - 1)
        leaves = group.leaves(wide)
        for rows in (slice(start, start + step) for start in range(0, len(wide), step)):
            points = sorted_points(group, leaves[rows])
            low, high = points[:, below], points[:, below + 1]
            between = np.minimum(low + (high - low) * (inside * last - below), high)
            total[rows] = between + (places - inside) * (points[:, -1:] - points[:, :1])

    def finish(self, total: np.ndarray, count: Any) -> np.ndarray:
        return total.clip(*self.bounds)

    def is_sound(self) -> bool:
        arrays = self.bounds, self.places, self.levels
        return (
            (self.target.task, self.target.width, self.bounds.shape, self.levels.shape) == ("regression", 1, (2,), (1,))
            and all(own.dtype == np.float64 and own.ndim == 1 and np.isfinite(own).all() for own in arrays)
            and len(self.places) > 1
            and all(own.outputs == range(POINTS) and not own.lists_classes for own in self.members)
            and all(own.array(packing.VALUES).dtype == np.float64 for own in self.members)
            and not any(len(own.array(packing.NUMBERS)) for own in self.members)
        )


def sorted_points(group: Group, leaves: np.ndarray) -> np.ndarray:
    """For each row of `leaves`, the points of all members."""
    points = np.empty((len(leaves), POINTS * len(group.members)))
    gather_values(group.directory, leaves, points)
    points.sort()
    return points
