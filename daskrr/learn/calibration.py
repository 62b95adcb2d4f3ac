"""Fit the map from a forest's mean shares to probabilities, on rows that some of its members left out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from daskrr.execution.runner import Runner, fetch
from daskrr.learn.bags import Bagging
from daskrr.learn.learner import TrainingSet
from daskrr.learn.left_out import Folds
from daskrr.learn.plan import Plan
from daskrr.learn.shard import Shard
from daskrr.model.base import Model
from daskrr.model.folds import Predictions
from daskrr.table.encoded import Encoded, join_encoded
from daskrr.table.hashing import chances

#: About so many rows are scored, but not fewer than so many of each class.
_SCORED_ROWS, _CLASS_ROWS = 9000, 8
#: And at most about so many rows times classes.
_SCORED_CELLS = 50_000
#: The power, the logarithm of the floor, and the power of the classes' shares: where they start, and their bounds.
_USUAL, _BOUNDS = np.array([1.0, -3.5, 1.0]), ((0.1, 4.0), (-7.0, 1.0), (0.0, 3.0))
#: Each is pulled toward its start, as if it had this deviation. The power strays further among many classes.
_DEVIATIONS = np.array([0.4, 1.5, 0.3])

#: For each fold, its rows and the model of the members that did not see them.
LeftOut = list[tuple[Encoded, Any]]


def left_out_rows(
    runner: Runner, table: TrainingSet, plan: Plan, model: Model, baggings: tuple[Bagging, ...]
) -> LeftOut:
    folds, scheme, classes = plan.folds(plan.trees.bagging), plan.trees.bagging.calibrates, table.target.n_classes or 1
    most = max(min(_SCORED_ROWS, _SCORED_CELLS / classes) / classes, _CLASS_ROWS) / plan.n_shards
    held = runner.put("plan", plan)
    rows = join_encoded(
        fetch(runner, "left-out", _take_left_out, [(shard, held, folds, most) for shard in table.shards])
    )
    left_out = [folds.left_out_by(index) if own.calibrates == scheme else [] for index, own in enumerate(baggings)]
    found = []
    for fold in range(folds.count):
        members = tuple(member for member, own in zip(model.members, left_out, strict=True) if fold in own)
        if members and len(part := rows.take(folds.of_rows(rows.rows) == fold)):
            found.append((part, replace(model, members=members)))
    return found


def _take_left_out(shard: Shard, plan: Plan, folds: Folds, most: float) -> Encoded:
    """About the `most` rows of each class, weighted to stand for all."""
    data = replace(shard.data, rows=plan.row_numbers(shard))
    rows = shard.used[folds.of_rows(data.rows)[shard.used] < folds.count]
    labels = shard.labels[rows] if shard.classes else np.zeros(len(rows), np.int32)
    kept = np.minimum(1, most / np.maximum(np.bincount(labels), 1))[labels]
    drawn = chances(data.rows[rows], ~folds.seed) < kept
    taken = data.take(rows[drawn])
    return replace(taken, weight=(1 if taken.weight is None else taken.weight) / kept[drawn])


def in_rows(weight: np.ndarray) -> np.ndarray:
    """Weights that add up to the number of equal rows that would tell as much."""
    weight = weight / weight.max()
    return weight * (weight.sum() / np.square(weight).sum())


def for_whole_forest(fit: Callable[[LeftOut], np.ndarray], left_out: LeftOut, n_members: int) -> np.ndarray:
    """What `fit` finds changes by about 1 / members. So all that left a fold out, and half of them, show the rest."""
    halves = [(rows, replace(own, members=own.members[::2])) for rows, own in left_out]
    some, fewer = (np.mean([1 / len(own.members) for _, own in each]) for each in (left_out, halves))
    found = fit(left_out)
    return found + (found - fit(halves)) * min((some - 1 / n_members) / (fewer - some), 1) if fewer > some else found


def calibrated(model: Any, prior: np.ndarray, left_out: LeftOut) -> Model:
    """Probabilities go with `(p / prior + floor) ** a * prior ** b`, so a low power leads toward the prior."""
    prior, (a, floor, b) = np.maximum(prior / prior.sum(), 1e-9), _USUAL
    if left_out:
        a, floor, b = for_whole_forest(partial(_fit, prior), left_out, len(model.members)).clip(*np.transpose(_BOUNDS))
    return replace(model, calibration=np.concatenate([[a], prior * np.exp(floor), (b - a) * np.log(prior)]))


def _fit(prior: np.ndarray, left_out: LeftOut) -> np.ndarray:
    """By the log loss. Each class weighs what it does in the table, however many rows the folds happened to get."""
    from scipy.optimize import minimize

    fold, rows = Predictions(), join_encoded([rows for rows, _ in left_out])
    shares = [fold.finish(model, part, fold.step(model, model.group, part, None)) for part, model in left_out]
    assert rows.weight is not None
    ratios, own = np.ascontiguousarray((np.concatenate(shares) / prior).T), (rows.y, np.arange(len(rows)))
    found, priors = np.bincount(rows.y, rows.weight, len(prior)), np.log(prior)
    if np.count_nonzero(found) < 2:
        return _USUAL
    weight = in_rows(rows.weight / found[rows.y] * prior[rows.y])

    deviations = _DEVIATIONS * [min(len(prior) - 1, 9) ** 0.5, 1, 1]

    def loss(constants: np.ndarray) -> tuple[float, np.ndarray]:
        a, floor, b = constants[0], np.exp(constants[1]), constants[2]
        logs = np.log(raised := ratios + floor)
        scores = a * logs + b * priors[:, None]
        scores -= scores.max(0)
        total = (excess := np.exp(scores)).sum(0)
        excess *= weight / total
        excess[own] -= weight
        slopes = (excess * logs).sum(), a * floor * (excess / raised).sum(), (excess.sum(1) * priors).sum()
        pull = (constants - _USUAL) / deviations
        return (weight * (np.log(total) - scores[own])).sum() + (pull * pull).sum() / 2, slopes + pull / deviations

    return minimize(loss, _USUAL, jac=True, bounds=_BOUNDS, method="L-BFGS-B", options={"ftol": 1e-5}).x
