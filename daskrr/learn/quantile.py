"""A quantile forest: a forest whose leaves keep points, calibrated on the rows that each member left out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.runner import Runner, fetch
from daskrr.learn.bags import Bagging
from daskrr.learn.calibration import LeftOut, for_whole_forest, in_rows, left_out_rows
from daskrr.learn.forest import ForestLearner
from daskrr.learn.learner import TrainingSet
from daskrr.learn.plan import PilotResult, Plan
from daskrr.learn.shard import Shard
from daskrr.model.base import Model
from daskrr.model.group import Group
from daskrr.model.member import Member
from daskrr.model.quantile import QuantileModel, sorted_points
from daskrr.table.encoded import Encoded
from daskrr.table.hashing import chances
from daskrr.table.schema import Schema
from daskrr.table.target import Target

#: A leaf has at least so many rows, if the table has room for so many leaves.
_LEAST_LEAF, _LEAST_LEAVES = 2, 16
#: The map from quantiles to places has so many steps, and leans toward the identity as if by so many rows.
_STEPS, _PRIOR_ROWS = 400, 5
#: How far past its points a row's place is taken to be, at most.
_FURTHEST = 2.0
_PLACES = np.linspace(-_FURTHEST, 1 + _FURTHEST, 2001)
#: A table too small to leave rows out gets wide intervals, which its range then bounds.
_UNCALIBRATED = np.array([-0.5, 1.5])
#: The pilot goes by squared error, so its targets are clipped to these quantiles.
_PILOT_RANGE = 0.005, 0.995


@dataclass(frozen=True)
class QuantileLearner(ForestLearner):
    def check(self, schema: Schema, target: Target, n_rows: int, n_shards: int, row_bytes: int) -> None:
        super().check(schema, target, n_rows, n_shards, row_bytes)
        if target.width > 1:
            raise InputError(f"y has {target.width} outputs, but quantiles take one. Fit a model for each.")

    def pilot(self, runner: Runner, table: TrainingSet, seed: int) -> PilotResult:
        y = table.sample.y
        clipped = replace(table.sample, y=y.clip(*np.quantile(y, _PILOT_RANGE)))
        found = super().pilot(runner, replace(table, sample=clipped), seed)
        return replace(found, leaf_size=max(found.leaf_size, min(_LEAST_LEAF, len(table.sample) // _LEAST_LEAVES)))

    def assemble(self, table: TrainingSet, plan: Plan, members: tuple[Member, ...]) -> Model:
        return QuantileModel(table.schema, table.target, members, np.array([-np.inf, np.inf]))

    def calibrate(
        self, runner: Runner, table: TrainingSet, plan: Plan, model: Any, baggings: tuple[Bagging, ...]
    ) -> Model:
        ranges = fetch(runner, "range", _target_range, [(shard,) for shard in table.shards])
        model = replace(model, bounds=np.array([np.min(ranges), np.max(ranges)]))
        if not (left_out := left_out_rows(runner, table, plan, model, baggings)):
            return replace(model, places=_UNCALIBRATED)
        shares = np.maximum.accumulate(for_whole_forest(_shares_below, left_out, len(model.members)).clip(0, 1))
        # The slight slope makes it invertible.
        return replace(model, places=np.interp(np.linspace(0, 1, _STEPS + 1), shares + 1e-12 * _PLACES, _PLACES))


def _shares_below(left_out: LeftOut) -> np.ndarray:
    """For each of `_PLACES`, the share of the targets that lie below it."""
    found = [_places(own.group, rows) for rows, own in left_out]
    weight = in_rows(np.concatenate([np.asarray(rows.weight) for rows, _ in left_out]))
    order = np.argsort(places := np.concatenate([*found, np.linspace(0, 1, _STEPS)]), kind="stable")
    weight = np.concatenate([weight, np.full(_STEPS, _PRIOR_ROWS / _STEPS)])[order]
    return np.interp(_PLACES, places[order], (np.cumsum(weight) - weight / 2) / weight.sum(), 0, 1)


def _target_range(shard: Shard) -> tuple[float, float]:
    return shard.data.y.min(), shard.data.y.max()


def _places(group: Group, rows: Encoded) -> np.ndarray:
    """Where each row's target lies among its points. Among equal ones, it is anywhere."""
    points, y, each = sorted_points(group, group.leaves(group.widen(rows.features))), rows.y[:, 0], np.arange(len(rows))
    last, below, equal = points.shape[1] - 1, (points < rows.y).sum(1), (points == rows.y).sum(1)
    low, high = points[each, np.maximum(below - 1, 0)], points[each, np.minimum(below, last)]
    with np.errstate(all="ignore"):
        between = (below - 1 + (y - low) / (high - low)) / last
        past = ((y - low) / (points[:, -1] - points[:, 0])).clip(-_FURTHEST, _FURTHEST) + (below > 0)
    among = (below + chances(rows.rows, 1) * (equal - 1)) / last
    return np.where(equal > 0, among, np.where(high > low, between, past))
