"""A boosted model: a link function of its members' sum."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from daskrr.kernels.applying.link import logistic, softmax
from daskrr.model.base import Model
from daskrr.model.forest import ForestModel
from daskrr.table.target import Target


@dataclass(frozen=True, eq=False)
class BoostedModel(Model):
    kind = "boosted"
    #: A constant for each output.
    offset: np.ndarray
    #: How many chains were boosted apart. Their scores are averaged.
    chains: int = 1
    link: Literal["identity", "logistic", "softmax"] = "identity"

    @property
    def round_size(self) -> int:
        """The members in a round."""
        return self.chains * (self.target.width - (self.target.n_classes == 2))

    def finish(self, total: np.ndarray, count: Any) -> np.ndarray:
        scores = total / self.chains + self.offset
        if self.link == "logistic":  # The second class's score is its log-odds.
            return logistic(scores[:, 1:] * [-1.0, 1.0])
        return softmax(scores, axis=1) if self.link == "softmax" else scores

    def is_sound(self) -> bool:
        target, members = self.target, self.members
        links = {
            "identity": target.task == "regression",
            "logistic": target.n_classes == 2,
            "softmax": target.n_classes,
        }
        return bool(
            links.get(self.link)
            and (self.offset.shape, self.offset.dtype, type(self.chains)) == ((target.width,), np.float64, int)
            and 0 < self.chains < 2**53
            and all(
                len(own.outputs) == 1 and not own.lists_classes and own.adds_within(target.width) for own in members
            )
        )

    def of_member(self, index: int) -> Model:
        """It predicts only its own step, which is a number whatever the task."""
        own = self.members[index]
        return ForestModel(self.schema, Target("regression"), (own.with_output(0),))

    def member_weights(self, gains: np.ndarray) -> np.ndarray:
        """By their gain, since the late ones fit little but noise."""
        return gains / gains.max()

    @cached_property
    def unlinked(self) -> "BoostedModel":
        """The model that predicts this one's raw scores."""
        return replace(self, link="identity")
