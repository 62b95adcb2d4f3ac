"""Boosting's losses: where scores start, what a leaf adds, and how scores are judged.

Scores are rows by outputs. Workers run all this, so it keeps to arithmetic that is the same on every CPU.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from daskrr.kernels.applying.link import exponential, logarithm, logistic, softmax
from daskrr.kernels.boosting import gradients
from daskrr.kernels.boosting.gradients import LONGEST_STEP, Objective
from daskrr.kernels.boosting.routing import LEAST_EXPONENT, SIDE_BINS

#: One weight for each row, or None for equal weights.
Weight = np.ndarray | None

#: The powers of the Tweedie losses that have names of their own.
POWERS = {"poisson": 1.0, "gamma": 2.0}
#: The probability of a class that training never saw.
_LEAST_PROBABILITY = 1e-15
_SIZES = np.ldexp(1 + np.arange(SIDE_BINS + 1) % 2 / 2, LEAST_EXPONENT + np.arange(SIDE_BINS + 1) // 2)
#: Each bin's lower edge in a histogram of residuals, and its width. The middle one holds the zeros.
_EDGES = np.concatenate([-_SIZES[:0:-1], [0], _SIZES[:-1]])
_WIDTHS = np.concatenate([np.diff(_SIZES)[::-1], [0], np.diff(_SIZES)])


@dataclass(frozen=True, eq=False)
class Loss:
    """Half the squared error, which the other losses differ from. `fitted` settles it for a table."""

    kind: ClassVar[int] = gradients.SQUARED
    #: The longest step of its own that a row may ask of a split. A row that asks for more counts as several.
    reach: ClassVar[float] = np.inf
    #: Whether a leaf needs a histogram of its residuals, besides its sums.
    binned: ClassVar[bool] = False

    #: The quantile, the share of residuals that are squared, or the power.
    level: float = 0.0
    penalty: float = 0.0
    #: A constant score for each output, and the unit of the terms.
    start: np.ndarray = None  # type: ignore[assignment]
    unit: float = 1.0

    @property
    def link(self) -> Any:
        return "identity"

    def fitted(self, y: np.ndarray, weight: Weight, totals: np.ndarray) -> "Loss":
        """From some rows, and `totals` of all: the weight of each class, or the four that `Tweedie` takes."""
        start = y[0] + np.average(y - y[0], weights=weight)  # Exact for a constant target.
        return replace(self, start=np.array([start]), unit=_unit(y - start))

    def objective(self, residuals: Any) -> Objective:
        """For one shard and stage. `residuals()` gives some of its rows' residuals and weights."""
        return Objective(self.kind, self.level, self.unit, self.start)

    def steps(self, gradient: np.ndarray, hessian: np.ndarray, histograms: np.ndarray) -> np.ndarray:
        """What each leaf adds to each output, before the learning rate."""
        return gradient * -self.unit / (hessian + (self.penalty or 1e-300))

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        return _mean(np.square(y - scores[:, 0]), weight)


@dataclass(frozen=True, eq=False)
class Quantile(Loss):
    """The pinball loss times `factor`. Absolute error is twice the pinball loss of the median."""

    kind, binned = gradients.PINBALL, True
    factor: float = 1.0

    def fitted(self, y: np.ndarray, weight: Weight, totals: np.ndarray) -> Loss:
        start = quantile(y, weight, self.level)
        return replace(self, start=np.array([start]), unit=_unit(y - start))

    def steps(self, gradient: np.ndarray, hessian: np.ndarray, histograms: np.ndarray) -> np.ndarray:
        """Quantiles don't add up over shards, but histograms do. Bins narrow toward 0, so the steps converge."""
        below, leaves = np.cumsum(histograms, axis=1), np.arange(len(histograms))
        wanted = self.level * below[:, -1]
        at = (below >= wanted[:, None]).argmax(1)
        inside = 1 - (below[leaves, at] - wanted) / np.maximum(histograms[leaves, at], 1e-300)
        return np.where(wanted > 0, (_EDGES[at] + _WIDTHS[at] * inside.clip(0, 1)) * self.unit, 0)[:, None]

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        residual = y - scores[:, 0]
        return self.factor * _mean(np.maximum(residual * self.level, residual * (self.level - 1)), weight)


@dataclass(frozen=True, eq=False)
class Huber(Loss):
    """Squared error for the share `level` of the residuals that are smallest, and linear beyond."""

    kind = gradients.HUBER
    #: For held-out rows, which need one measure for all rounds: the clip of the first.
    first_clip: float = 0.0

    def fitted(self, y: np.ndarray, weight: Weight, totals: np.ndarray) -> Loss:
        start = quantile(y, weight, 0.5)
        own = replace(self, start=np.array([start]), unit=_unit(y - start), penalty=0.0)
        return replace(own, first_clip=own._clip(y - start, weight))

    def objective(self, residuals: Any) -> Objective:
        return Objective(self.kind, self._clip(*residuals()), self.unit, self.start)

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        sizes = np.abs(y - scores[:, 0])
        inner = np.minimum(sizes, self.first_clip)
        return _mean(inner * (sizes - inner / 2), weight)

    def _clip(self, residuals: np.ndarray, weight: Weight) -> float:
        """Where most residuals are 0, clipping at 0 would stop all learning."""
        sizes = np.abs(residuals)
        return quantile(sizes, weight, self.level) or float(sizes[sizes > 0].min(initial=self.unit))


@dataclass(frozen=True, eq=False)
class Tweedie(Loss):
    """The deviance of a mean that is the exponential of the score. Power 1 is Poisson's, and 2 the gamma's."""

    kind, reach = gradients.TWEEDIE, LONGEST_STEP

    @property
    def link(self) -> Any:
        return "exp"

    def fitted(self, y: np.ndarray, weight: Weight, totals: np.ndarray) -> Loss:
        """In this unit the hessians add up to the rows above 0, which are what the penalty should count."""
        rows, total, amount, positive = totals
        start = logarithm(np.array([max(amount / total, 1e-300)]))
        return replace(self, start=start, unit=float(1 / max(positive / total, 1 / rows)))

    def steps(self, gradient: np.ndarray, hessian: np.ndarray, histograms: np.ndarray) -> np.ndarray:
        """The exact minimum: the ratio of what was found to what was expected."""
        return logarithm(np.maximum(1 - gradient / (hessian + (self.penalty or 1e-300)), 0.05))

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        power, score, logs = self.level, scores[:, 0], logarithm(np.maximum(y, 1e-300))
        if power == 1:
            return 2 * _mean(y * (logs - score - 1) + exponential(score), weight)
        if power == 2:
            return 2 * _mean(score - logs + y * exponential(-score) - 1, weight)
        own = exponential((2 - power) * logs) * (y > 0) / ((1 - power) * (2 - power))
        rest = exponential((2 - power) * score) / (2 - power) - y * exponential((1 - power) * score) / (1 - power)
        return 2 * _mean(own + rest, weight)


@dataclass(frozen=True, eq=False)
class LogLoss(Loss):
    """Two classes have one score, the second's log-odds. Any other number have one each."""

    reach = LONGEST_STEP
    classes: int = 2

    @property
    def link(self) -> Any:
        return "logistic" if self.classes == 2 else "softmax"

    def fitted(self, y: np.ndarray, weight: Weight, totals: np.ndarray) -> Loss:
        scores = logarithm(np.maximum(totals / totals.sum(), 1e-9))
        return replace(self, start=scores[1:] - scores[0] if self.classes == 2 else scores)

    def objective(self, residuals: Any) -> Objective:
        return Objective(gradients.LOGISTIC if self.classes == 2 else gradients.SOFTMAX, 0.0, 1.0, self.start)

    def steps(self, gradient: np.ndarray, hessian: np.ndarray, histograms: np.ndarray) -> np.ndarray:
        damping = 1.0 if self.classes == 2 else 1 - 1 / self.classes  # All classes' scores move at once.
        return damping * super().steps(gradient, hessian, histograms)

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        """A label of -1 is none of the classes."""
        if self.classes == 2:
            own = logistic(scores[:, -1] * (2 * y - 1))
        else:
            own = softmax(scores, axis=1)[np.arange(len(y)), y]
        return -_mean(logarithm(np.maximum(own * (y >= 0), _LEAST_PROBABILITY)), weight)


def make_loss(name: str, level: float, penalty: float, classes: int) -> Loss:
    if name in POWERS or name == "tweedie":
        return Tweedie(POWERS.get(name, level), penalty)
    return {
        "squared_error": Loss(0, penalty),
        "absolute_error": Quantile(0.5, factor=2.0),
        "huber": Huber(level),
        "quantile": Quantile(level),
        "log_loss": LogLoss(0, penalty, classes=classes),
    }[name]


def quantile(values: np.ndarray, weight: Weight, level: float) -> float:
    """The least value with that share of the weight at or below it."""
    if weight is None:
        place = max(int(np.ceil(level * len(values))) - 1, 0)
        return float(np.partition(values, place)[place])
    order = np.argsort(values, kind="stable")  # The fast sort orders ties differently on different CPUs.
    below = np.cumsum(weight[order], dtype=np.float64)
    return float(values[order[min(np.searchsorted(below, level * below[-1]), len(order) - 1)]])


def _mean(values: np.ndarray, weight: Weight) -> float:
    return float(values.sum() / len(values) if weight is None else (values * weight).sum() / weight.sum())


def _unit(residuals: np.ndarray) -> float:
    """A power of two near the usual residual that is not 0, unless float32 could then not hold the largest."""
    sizes = np.abs(residuals[residuals != 0])
    usual = max(quantile(sizes, None, 0.5), sizes.max() * 2.0**-36) if len(sizes) else 1
    return float(np.ldexp(1.0, max(np.frexp(usual)[1], -1000)))
