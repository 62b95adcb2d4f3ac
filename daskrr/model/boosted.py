"""A boosted model: a link function of its members' sum."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from daskrr.kernels.applying.link import exponential, logistic, softmax
from daskrr.model.base import Model
from daskrr.model.forest import ForestModel
from daskrr.table.target import Target


@dataclass(frozen=True, eq=False)
class BoostedModel(Model):
    kind = "boosted"
    #: A constant for each output.
    offset: np.ndarray
    link: Literal["identity", "exp", "logistic", "softmax"] = "identity"
    #: The members in a round. A model of format 1 may have one for each class and shard.
    round_size: int = 1
    #: For a quantile: after each round, the constant that gives held-out rows their coverage.
    shifts: np.ndarray = field(default_factory=lambda: np.empty(0))

    def finish(self, total: np.ndarray, count: Any) -> np.ndarray:
        return self.linked(total + (self.offset + self.shifts[count - 1] if len(self.shifts) else self.offset))

    def linked(self, scores: np.ndarray) -> np.ndarray:
        if self.link == "logistic":  # The second class's score is its log-odds.
            return logistic(scores[:, 1:] * [-1.0, 1.0])
        return (
            softmax(scores, axis=1) if self.link == "softmax" else exponential(scores) if self.link == "exp" else scores
        )

    def is_sound(self) -> bool:
        target, members = self.target, self.members
        links = {"logistic": target.n_classes == 2, "softmax": target.n_classes}
        return bool(
            (links | dict.fromkeys(("identity", "exp"), target.task == "regression")).get(self.link)
            and (self.offset.shape, self.offset.dtype, self.shifts.dtype) == ((target.width,), np.float64, np.float64)
            and self.shifts.shape in ((0,), (len(members),))
            and (type(self.round_size) is int and 0 < self.round_size <= len(members))
            and all(not own.lists_classes and own.adds_within(target.width) for own in members)
        )

    def first(self, count: int | None) -> "BoostedModel":
        """The model of so many members, or of all."""
        return replace(self, members=self.members[:count], shifts=self.shifts[:count])

    def of_member(self, index: int) -> Model:
        """It predicts only its own step, which is a number for each of its outputs, whatever the task."""
        own = self.members[index]
        return ForestModel(self.schema, Target("regression", len(own.outputs)), (own.with_output(0),))

    def member_weights(self, gains: np.ndarray) -> np.ndarray:
        """By their gain, since the late ones fit little but noise."""
        return gains / gains.max()

    @cached_property
    def unlinked(self) -> "BoostedModel":
        """The model that predicts this one's raw scores."""
        return replace(self, link="identity")
