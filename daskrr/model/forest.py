"""A forest: the mean of its members."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from daskrr.kernels.applying.link import calibrate
from daskrr.model.base import Model


@dataclass(frozen=True, eq=False)
class ForestModel(Model):
    kind = "forest"
    #: Whether each row's shares of the classes are scaled to sum to 1, as float32 shares do not quite.
    normalise: bool = False
    #: The constants of `kernels.applying.link.calibrate`, or none for the plain mean.
    calibration: np.ndarray = field(default_factory=lambda: np.empty(0))

    def finish(self, total: np.ndarray, count: Any) -> np.ndarray:
        mean = total / (np.einsum("ij->i", total)[:, None] if self.normalise else count)
        if len(self.calibration):
            calibrate(self.calibration, mean)
        return mean

    def of_member(self, index: int) -> Model:
        return replace(self.unlinked, members=(self.members[index],))

    @cached_property
    def unlinked(self) -> "ForestModel":
        return replace(self, calibration=np.empty(0))

    def is_sound(self) -> bool:
        width, listed = self.target.width, self.target.n_classes > 0
        fitting = (own.outputs == range(width) or (listed and own.lists_classes) for own in self.members)
        constants, sizes = self.calibration, ((0,), (2 * width + 1,) * listed)
        if constants.dtype != np.float64 or constants.shape not in sizes or not (constants[: width + 1] > 0).all():
            return False
        return self.target.task != "density" and all(fitting) and all(own.adds_within(width) for own in self.members)
