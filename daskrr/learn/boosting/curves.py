"""The loss on held-out rows as rounds are added, and when to stop by it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskrr.execution.runner import Handle, Runner, fetch
from daskrr.learn.boosting.losses import Loss, quantile
from daskrr.model.boosted import BoostedModel
from daskrr.model.folds import ErrorCurve, Sums, advance
from daskrr.model.group import Group
from daskrr.model.member import Member
from daskrr.table.encoded import Encoded

#: It takes a model, some rows and their raw scores, and gives a number that is better if higher.
Scoring = Callable[[BoostedModel, Encoded, np.ndarray], float]


class Curve:
    """Each part is scored where it is, after every `size` members. A score is negated, so that lower is better."""

    def __init__(self, runner: Runner, parts: list[Handle], loss: Loss, scoring: Scoring | None, size: int) -> None:
        self.errors: list[float] = []
        #: The round of each error.
        self.rounds: list[int] = []
        self._runner, self._parts, self._states = runner, parts, [None] * len(parts)
        self._loss, self._scoring, self._size = loss, scoring, size

    def add(self, bare: BoostedModel, members: list[Member]) -> None:
        runner, done = self._runner, self.rounds[-1] if self.rounds else 0
        error = partial(_negated, self._scoring, bare) if self._scoring else partial(_mean_loss, self._loss)
        group = Group(members, bare.schema.width, done)
        ends = [min(end, len(members)) for end in range(self._size, len(members) + self._size, self._size)]
        held = runner.put("members", (replace(bare, link="identity"), ErrorCurve(error, self._size), group))
        self._states = runner.map(
            "score", _advance, [(held, *own) for own in zip(self._parts, self._states, strict=True)]
        )
        calls = [(state, part, len(ends)) for state, part in zip(self._states, self._parts, strict=True)]
        errors, weights = map(np.array, zip(*fetch(runner, "scores", _latest, calls), strict=True))
        self.errors += (errors * (weights / weights.sum())[:, None]).sum(0).tolist()
        self.rounds += [done + end for end in ends]

    def shown(self, which: Any) -> Any:
        """The errors at this index or slice, or the scores that they stand for."""
        return np.multiply(self.errors[which], -1 if self._scoring else 1)


def _advance(shared: tuple[Any, ...], part: Encoded, state: Sums | None) -> Sums:
    model, fold, group = shared
    return advance(model, fold, group, part, state and replace(state, errors=[]))


def _latest(state: Sums, part: Encoded, count: int) -> tuple[list[float], float]:
    return state.errors[-count:], part.total_weight


def _mean_loss(loss: Loss, rows: Encoded, scores: np.ndarray) -> float:
    return loss.mean(rows.y.reshape(-1), scores, rows.weight)


def _negated(scoring: Scoring, bare: BoostedModel, rows: Encoded, scores: np.ndarray) -> float:
    return -scoring(bare, rows, scores)


class Shifts:
    """Rounds pull a quantile toward the rows that they were fitted on, so that it covers too few of all others.

    The constant that puts this right comes from rows that were set aside.
    """

    def __init__(self, bare: BoostedModel, rows: Encoded, level: float) -> None:
        self._bare, self._rows, self._sums = bare, rows, Sums(bare.start(len(rows)))
        self._fold = ErrorCurve(lambda own, scores: quantile(own.y[:, 0] - scores[:, 0], own.weight, level))

    def add(self, members: list[Member]) -> np.ndarray:
        """Those of all rounds so far."""
        return np.array(
            self._fold.step(self._bare, Group(members, self._bare.schema.width), self._rows, self._sums).errors
        )


@dataclass
class Stopping:
    """Stop once `patience` rounds, or that `share` of all so far, lower the error by less than `tolerance` of it."""

    curve: Curve
    patience: int
    share: float = 0.0
    tolerance: float = 0.0
    #: The round of the lowest error, and of the last one that was clearly lower than all before it.
    best: int = 0
    _mark: int = 0
    _errors: dict[int, float] = field(default_factory=lambda: {0: math.inf})

    @property
    def last(self) -> int:
        """The last round that is sure to be needed."""
        return max(self._mark, 1) + max(self.patience, int(self.share * self._mark))

    def follow(self) -> None:
        seen, curve = len(self._errors) - 1, self.curve
        for number, error in zip(curve.rounds[seen:], curve.errors[seen:], strict=True):
            if next(reversed(self._errors)) >= self.last:
                return
            self._errors[number] = error
            self.best = number if error < self._errors[self.best] else self.best
            self._mark = number if error + self.tolerance * abs(error) < self._errors[self._mark] else self._mark
