"""What the values of a text column do to the target: each one's mean, and the slope that it gives a number.

A training row gets its value's effect from the other folds, so its own target is not in its features. An effect
that is only noise is left out, as a tree could tell a row's target from the noise between folds.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskrr.table.text import FOLDS

#: An effect is shrunk as if its value had this many more rows with none.
_PRIOR_ROWS = 5
#: By how many standard errors the values must differ. A slope is the best of several, so it needs more.
_MEAN_EVIDENCE, _SLOPE_EVIDENCE = 2.0, 5.0
#: One value of fewer rows than this in the sample is enough, by so many errors and this share of the variance.
_RARE_ROWS, _OUTLIER_EVIDENCE, _OUTLIER_SHARE = 50, 7.0, 0.002
#: The least share of the target's variance that a slope must explain.
_SLOPE_SHARE = 0.02
#: Means add to an order only if this share of their variance is between neighbours in it.
_ROUGH_SHARE = 0.1
#: Slopes are tried on at most this many numbers, and judged on at most this many rows.
_SLOPE_NUMBERS, _SLOPE_ROWS = 12, 20_000
#: This many rows, times the root of the values, show a slope that explains that share.
_SLOPE_ROWS_BY_ROOT = 1200


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The rows of the sample."""

    #: Rows by a few outputs.
    target: np.ndarray
    #: With a mean of 1.
    weight: np.ndarray
    folds: np.ndarray
    #: Which rows are not copies of an earlier one.
    original: np.ndarray
    #: The table's columns of numbers.
    numbers: list[np.ndarray]

    @cached_property
    def slope_candidates(self) -> list[tuple[np.ndarray, float, float]]:
        """Columns, each with its range less the tails. Of many, those on which the target's spread depends most."""
        step = -(-len(self.target) // 2048)
        found: list[tuple[float, int, tuple[np.ndarray, float, float]]] = []
        spread = np.abs(self.target[::step, 0] - self.target[::step, 0].mean())
        for column in self.numbers:
            some = np.sort(column[::step][np.isfinite(column[::step])])
            low, high = some[[len(some) // 100, -1 - len(some) // 100]] if len(some) else (0, 0)
            if low < high:
                reach = np.abs(_standard(column[::step], low, high))
                found.append((-abs((reach * (spread - spread.mean())).sum()), len(found), (column, low, high)))
        return [candidate for *_, candidate in sorted(found)[:_SLOPE_NUMBERS]]


def _standard(column: np.ndarray, low: float, high: float) -> np.ndarray:
    """With a mean of 0, which gaps get, and a deviation of 1."""
    shares, known = (np.clip(column, low, high) - low) / (high - low), column == column
    shares = np.where(known, shares - shares[known].sum() / max(known.sum(), 1), 0)
    return shares / (shares.std() or 1)


@dataclass(frozen=True, eq=False)
class Groups:
    """The rows of the sample by value. Those at place `n` have a rare one."""

    places: np.ndarray
    n: int
    outcomes: Outcomes
    #: If the table has more rows than the sample: their weights, and then weighted targets, by folds by values.
    sums: np.ndarray | None = None

    @property
    def n_seen(self) -> int:
        """The values that the sample has."""
        return self.n if self.sums is None else int((np.bincount(self.places)[: self.n] > 0).sum())

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(self.outcomes.original & (self.places < self.n))

    def means(self, order: np.ndarray | None) -> list[np.ndarray]:
        """A table for each output whose means differ, by more than a smooth function of the values' `order`."""
        tables, rows = [], self._rows
        places, weight = self.places[rows], self.outcomes.weight[rows]
        for output, target in enumerate(self.outcomes.target.T, 1):
            whole, error = _between(places, target[rows] - np.average(target, weights=self.outcomes.weight), weight)
            rough = whole
            if order is not None:
                runs = np.argsort(np.argsort(order)) // max(3, int(self.n**0.5))
                rough, error = _between(places, _less_means(target[rows], runs[places], weight), weight)
            differ = rough > max(_MEAN_EVIDENCE * error, _ROUGH_SHARE * whole)
            if self.sums is None:
                tables += [self._by_fold(target, np.ones(len(target)))] if differ else []
            elif differ or self._has_outlier(target, *self.sums[[0, output], :, : self.n].sum(1)):
                tables.append(self._coefficients(self.sums[0], self.sums[output]))
        return tables

    def _has_outlier(self, target: np.ndarray, mass: np.ndarray, sums: np.ndarray) -> bool:
        """Whether some value that is too rare for the sample has a mean far from the others'."""
        weight, total = self.outcomes.weight, max(mass.sum(), 1e-300)
        variance = np.average((target - np.average(target, weights=weight)) ** 2, weights=weight)
        explained = (sums - mass * sums.sum() / total) ** 2 / (mass + _PRIOR_ROWS)
        rare = np.bincount(self.places, minlength=self.n)[: self.n] < _RARE_ROWS
        return bool((explained[rare] > variance * max(_OUTLIER_EVIDENCE**2, _OUTLIER_SHARE * total)).any())

    def slope(self) -> list[np.ndarray]:
        """A table for the number whose slope differs most between the values, if that of any does."""
        # Whole values are left out before rows are, since only two rows of one value show a slope.
        outcomes, rows = self.outcomes, self._rows
        step = min(-(-len(rows) // _SLOPE_ROWS), self.n // 32)
        rows = rows[(np.arange(self.n) % step == 0)[self.places[rows]]] if step > 1 else rows
        rows = rows[:: max(1, len(rows) // min(_SLOPE_ROWS, int(_SLOPE_ROWS_BY_ROOT * self.n**0.5)))]
        places, weight = self.places[rows], outcomes.weight[rows]
        target = outcomes.target[rows, 0] - np.average(outcomes.target[:, 0], weights=outcomes.weight)
        rest, best, least = _less_means(target, places, weight), None, _SLOPE_SHARE * (weight * target**2).mean()
        for column, low, high in outcomes.slope_candidates if len(rows) else ():
            x = _less_means(_standard(column[rows], low, high), places, weight)
            common = (weight * x * rest).sum() / max((weight * x * x).sum(), 1e-300)
            variance, error = _between(places, (rest - common * x) * x, weight)
            if variance > max(_SLOPE_EVIDENCE * error, least):
                best, least = (column, low, high), variance
        return [] if best is None else [self._by_fold(outcomes.target[:, 0], _standard(*best))]

    def _by_fold(self, target: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Each value's coefficient of `x`, less the overall one: from all rows, and then without each fold."""
        cells, weight = self.outcomes.folds * (self.n + 1) + self.places, self.outcomes.weight
        terms = weight * x * x, weight * x * (target - np.average(target, weights=weight))
        return self._coefficients(*(np.bincount(cells, own, FOLDS * (self.n + 1)).reshape(FOLDS, -1) for own in terms))

    def _coefficients(self, *parts: np.ndarray) -> np.ndarray:
        mass, sums = (part.sum(0) - np.concatenate([np.zeros_like(part[:1]), part]) for part in parts)
        overall = sums.sum(1, keepdims=True) / np.maximum(mass.sum(1, keepdims=True), 1e-9)
        table = (sums - mass * overall) / (mass + _PRIOR_ROWS)
        table[:, self.n] = 0
        return table


def _less_means(values: np.ndarray, groups: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return values - (np.bincount(groups, weight * values) / np.maximum(np.bincount(groups, weight), 1e-300))[groups]


def _between(places: np.ndarray, residual: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The variance of the values' true means, and its standard error were it 0.

    Only products of two different rows count, so each row's own noise cancels.
    """
    pulls = weight * residual
    mass, masses, sums, squares, fourths = (
        np.bincount(places, own) for own in (weight, weight * weight, pulls, pulls * pulls, (pulls * pulls) ** 2)
    )
    mass = np.maximum(mass, 1e-300)
    pairs = max((mass - masses / mass).sum(), 1e-300)
    error = np.sqrt(2 * (np.maximum(squares * squares - fourths, 0) / mass / mass).sum())
    return float(((sums * sums - squares) / mass).sum() / pairs), float(error / pairs)
