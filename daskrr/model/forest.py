"""A forest: the mean of its members."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskrr.model.base import Model


@dataclass(frozen=True, eq=False)
class ForestModel(Model):
    kind = "forest"
    #: Whether each row's shares of the classes are scaled to sum to 1, as float32 shares do not quite.
    normalise: bool = False

    def finish(self, total: np.ndarray, count: Any) -> np.ndarray:
        return total / (np.einsum("ij->i", total)[:, None] if self.normalise else count)

    def is_sound(self) -> bool:
        width, listed = self.target.width, self.target.n_classes > 0
        fitting = (own.outputs == range(width) or (listed and own.lists_classes) for own in self.members)
        return self.target.task != "density" and all(fitting) and all(own.adds_within(width) for own in self.members)
