"""Boosting's losses: what a tree is grown on, what its leaves then add, and how scores are judged.

Scores are outputs by rows. Workers run all this, so it keeps to arithmetic that is the same on every CPU.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from daskrr.kernels.applying.link import logistic, softmax, take_logarithms

#: One weight for each row, with a mean of 1; or None for equal weights.
Weight = np.ndarray | None

#: No row asks for a larger change in log-odds than this, however sure and wrong its score is.
_MAX_LOG_ODDS_STEP = 10.0
#: The probability of a class that training never saw.
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True, eq=False)
class Gradients:
    """One output's gradient and hessian of the loss in each row, before the rows' weights."""

    gradient: np.ndarray
    #: None where it is 1 throughout.
    hessian: np.ndarray | None = None
    #: For losses whose leaves are not Newton steps: the residuals, and where Huber's loss clips them.
    residual: np.ndarray | None = None
    clip: float = 0.0


@dataclass(frozen=True, eq=False)
class LeafSums:
    """A tree's leaf for each row, and each leaf's weighted sums of gradient and hessian."""

    of_row: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray


class Loss(Protocol):
    def start(self, y: np.ndarray, weight: Weight) -> np.ndarray:
        """The best constant score for each output."""

    def gradients(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> Iterator[Gradients]:
        """One for each output. Changing an output's scores does not change the later ones."""

    def steps(self, gradients: Gradients, leaves: LeafSums, weight: Weight) -> np.ndarray:
        """What each leaf adds, before the learning rate."""

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        """The loss, averaged over rows."""


@dataclass(frozen=True)
class SquaredError:
    penalty: float = 0.0

    def start(self, y: np.ndarray, weight: Weight) -> np.ndarray:
        return np.array([y[0] + np.average(y - y[0], weights=weight)])  # Exact for a constant target.

    def gradients(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> Iterator[Gradients]:
        yield Gradients(scores[0] - y)

    def steps(self, gradients: Gradients, leaves: LeafSums, weight: Weight) -> np.ndarray:
        return -leaves.gradient / (leaves.hessian + self.penalty)

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        return float(np.average(np.square(y - scores[0]), weights=weight))


@dataclass(frozen=True)
class Quantile:
    """The pinball loss times `factor`. Absolute error is twice the pinball loss of the median."""

    level: float
    factor: float = 1.0

    def start(self, y: np.ndarray, weight: Weight) -> np.ndarray:
        return quantiles(y, weight, self.level)

    def gradients(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> Iterator[Gradients]:
        residual = y - scores[0]
        yield Gradients(-self._slopes(residual), residual=residual)

    def steps(self, gradients: Gradients, leaves: LeafSums, weight: Weight) -> np.ndarray:
        assert gradients.residual is not None
        return quantiles(gradients.residual, weight, self.level, leaves.of_row)

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        residual = y - scores[0]
        return self.factor * float(np.average(residual * self._slopes(residual), weights=weight))

    def _slopes(self, residual: np.ndarray) -> np.ndarray:
        return (residual > 0) * self.level + (residual < 0) * (self.level - 1)


@dataclass(frozen=True)
class Huber:
    """Squared error for the share `level` of the residuals that are smallest, and linear beyond."""

    level: float

    def start(self, y: np.ndarray, weight: Weight) -> np.ndarray:
        return quantiles(y, weight, 0.5)

    def gradients(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> Iterator[Gradients]:
        residual = y - scores[0]
        clip = self._clip(np.abs(residual), weight)
        yield Gradients(-np.clip(residual, -clip, clip), residual=residual, clip=clip)

    def steps(self, gradients: Gradients, leaves: LeafSums, weight: Weight) -> np.ndarray:
        """Friedman's one step from the median toward the minimum."""
        assert gradients.residual is not None
        medians = quantiles(gradients.residual, weight, 0.5, leaves.of_row)
        rest = np.clip(gradients.residual - medians[leaves.of_row], -gradients.clip, gradients.clip)
        return medians + np.bincount(leaves.of_row, weighted(rest, weight)) / leaves.hessian

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        sizes = np.abs(y - scores[0])
        inner = np.minimum(sizes, self._clip(sizes, weight))
        return float(np.average(inner * (sizes - inner / 2), weights=weight))

    def _clip(self, sizes: np.ndarray, weight: Weight) -> float:
        """Where most residuals are 0, clipping at 0 would stop all learning."""
        clip = quantiles(sizes, weight, self.level)[0]
        return float(clip if clip or not sizes.any() else sizes[sizes > 0].min())


@dataclass(frozen=True)
class LogLoss:
    """Two classes have one score, the second's log-odds. Any other number have one each."""

    classes: int
    penalty: float = 0.0

    def start(self, y: np.ndarray, weight: Weight) -> np.ndarray:
        # A shard may lack a rare class, and must not rule it out for the other chains.
        scores = np.maximum(np.bincount(y, weight, self.classes), 1e-3) / len(y)
        take_logarithms(scores)
        return scores[1:] - scores[0] if self.classes == 2 else scores

    def gradients(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> Iterator[Gradients]:
        for label, chance in enumerate(self._probabilities(scores), self.classes - len(scores)):
            gradient = chance - (y == label)
            yield Gradients(gradient, np.maximum(chance * (1 - chance), np.abs(gradient) / _MAX_LOG_ODDS_STEP + 1e-16))

    def steps(self, gradients: Gradients, leaves: LeafSums, weight: Weight) -> np.ndarray:
        damping = 1.0 if self.classes == 2 else 1 - 1 / self.classes  # All classes' scores move at once.
        return -damping * leaves.gradient / (leaves.hessian + self.penalty)

    def mean(self, y: np.ndarray, scores: np.ndarray, weight: Weight) -> float:
        """A label of -1 is none of the classes."""
        chances = self._probabilities(scores)
        own = np.where(y == 1, chances[0], 1 - chances[0]) if self.classes == 2 else chances[y, np.arange(len(y))]
        own = np.maximum(own * (y >= 0), _LEAST_PROBABILITY)
        take_logarithms(own)
        return -float(np.average(own, weights=weight))

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return logistic(scores) if self.classes == 2 else softmax(scores, axis=0)


def make_loss(name: str, level: float, penalty: float, classes: int) -> Loss:
    losses: dict[str, Loss] = {
        "squared_error": SquaredError(penalty),
        "absolute_error": Quantile(0.5, factor=2.0),
        "huber": Huber(level),
        "quantile": Quantile(level),
        "log_loss": LogLoss(classes, penalty),
    }
    return losses[name]


def weighted(values: np.ndarray, weight: Weight) -> np.ndarray:
    return values if weight is None else values * weight


def quantiles(values: np.ndarray, weight: Weight, level: float, groups: np.ndarray | None = None) -> np.ndarray:
    """Each group's weighted quantile, as NumPy's "averaged_inverted_cdf". Groups count from 0, and none is empty."""
    # The fast sort orders ties differently on different CPUs, which would change the rounding of summed weights.
    order = np.argsort(values, kind="quicksort" if weight is None else "stable")
    counts = np.array([len(values)]) if groups is None else np.bincount(groups)
    if groups is not None:
        narrow = groups.astype(np.min_scalar_type(len(counts)))  # These get a radix sort.
        order = order[np.argsort(narrow[order], kind="stable")]
    last = np.cumsum(counts) - 1
    running = np.arange(1.0, len(values) + 1) if weight is None else np.cumsum(weight[order])
    before = np.concatenate([[0], running[last[:-1]]])
    wanted = before + level * (running[last] - before)
    places = [np.searchsorted(running, wanted, "left"), np.searchsorted(running, wanted, "right")]
    low, high = values[order[np.clip(places, last + 1 - counts, last)]]
    return (low + high) / 2
