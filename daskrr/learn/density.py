"""Grow a density: a forest's fit, with a whitening for its pilot and Gaussians in its leaves."""

import math
from dataclasses import dataclass

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.runner import Runner
from daskrr.kernels import density as kernels
from daskrr.kernels.applying.scale import FACTOR
from daskrr.kernels.frames import multiply
from daskrr.kernels.growing.records import SPLIT_FIELDS
from daskrr.kernels.growing.scratch import Scratch
from daskrr.learn.forest import ForestLearner
from daskrr.learn.frames import haar_frame
from daskrr.learn.learner import TrainingSet
from daskrr.learn.plan import PilotResult, Plan
from daskrr.learn.shard import Shard
from daskrr.model.density import DensityModel, leaf_boxes, refuse_gaps
from daskrr.model.member import Member, pack
from daskrr.model.tree import Frame, Tree
from daskrr.table.encoded import Encoded
from daskrr.table.intake import Table
from daskrr.table.learning import names_of
from daskrr.table.scaling import Scaling
from daskrr.table.schema import Schema
from daskrr.table.target import Target, Targets

#: A frame is columns by columns.
MAX_COLUMNS = 1024
#: These three are as in `kernels.density.Limits`.
_TRIES, _SAMPLE_ROWS, _PRIOR_ROWS = 8, 1024, 2.0
#: The least variance of a leaf, as a share of the table's; and of the table, in any direction, in squared spreads.
_FLOOR = 1e-6
#: One member in this many keeps the columns as its axes, and so can follow an edge or a spike in a single one.
_UNROTATED = 3
#: In the whitening, a row that is more spreads than this from the centre counts as if it were that far.
_FAR = 8


def whitening(rows: Encoded, constants: np.ndarray) -> np.ndarray:
    """A triangular matrix whose rows are axes on which the features have variance 1 and no correlation."""
    n, p = len(rows.features), constants.shape[1]
    values = rows.features[:, :p] / constants[FACTOR]
    weight = (1 if rows.weight is None else rows.weight / rows.weight.max()) / np.maximum(
        np.abs(values).max(1) / _FAR, 1
    ) ** 2
    values -= np.average(values, 0, weight)
    covariance = np.einsum("ri,rj->ij", values * weight[:, None], values) / weight.sum()
    # Few rows seem to have no extent in directions in which more rows would have some.
    covariance += np.diag(np.diag(covariance) * min(p / n, 1) ** 2 + _FLOOR)
    return np.tril(np.linalg.inv(np.linalg.cholesky(covariance))) / constants[FACTOR]


def fit_member(shard: Shard, plan: Plan, index: int, scratch: Scratch) -> Member:
    """Grow member `index`. The pilot's stretch is the `whitening`."""
    rng, stretch, features = plan.rng_for(index), plan.pilot.stretch, shard.data.features
    p, axes = len(stretch), np.diag(np.diag(stretch))
    if index % _UNROTATED != _UNROTATED - 1:
        multiply(haar_frame(p, plan.seed_for(index)).matrix(p), np.ascontiguousarray(stretch.T), p, axes)
    frame = Frame.of(False, np.arange(p), axes)
    projected = frame.project(features, shard.used, scratch("projected", len(features) * frame.extra, np.float32))
    points = kernels.ProjectedRows(projected, frame.extra, p, features.shape[1], shard.weight)
    splits, leaves = _grow(points, shard.used, plan, rng)

    weights = leaves[:, 0].astype(np.float32)
    leaves[:, 0] /= math.fsum(leaves[:, 0])
    leaves[:, 1 + p :] = np.sqrt(leaves[:, 1 + p :])
    # Both kinds of frame have the determinant of the stretch.
    kernels.normalise(leaf_boxes(splits, points.first_axis, p), p, kernels.log_product(np.diag(stretch).copy()), leaves)
    return pack(frame, Tree(splits, leaves, weights), np.zeros(p))


def _grow(
    points: kernels.ProjectedRows, used: np.ndarray, plan: Plan, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    n, p = len(used), points.p
    least, depth = min(plan.leaf_size(n), n), min(plan.trees.max_depth or n, n)
    limits = kernels.Limits(least, depth, _TRIES, max(_SAMPLE_ROWS, 32 * least), _PRIOR_ROWS, _FLOOR)
    most = n // least + 1
    scratch = kernels.Scratch(
        waiting=np.empty((most, kernels.OPEN_FIELDS), np.int32),
        priors=np.empty((most, p)),
        bins=np.empty((kernels.BINS, 2 * p + 2)),
        thresholds=np.empty(kernels.BINS, np.float32),
        choices=np.arange(p, dtype=np.int32),
        state=rng.integers(2**63, size=1),
    )
    scratch.priors[0] = 1
    splits, leaves = np.empty((most, SPLIT_FIELDS), np.int32), np.empty((most, 2 * p + 1))
    count = kernels.grow_gaussians(points, limits, scratch, used.copy(), splits, leaves)
    return splits[:count].copy(), leaves[: count + 1].copy()


def _refuse_gaps(table: Table, _: Targets) -> None:
    refuse_gaps(table, names_of(table))


@dataclass(frozen=True)
class DensityLearner(ForestLearner):
    #: A clipped feature would give every far row the density of the edge.
    clips = False
    check_rows = staticmethod(_refuse_gaps)
    fit_member = staticmethod(fit_member)
    has_cells = False

    @property
    def scaling(self) -> Scaling:
        return "linear"

    def check(self, schema: Schema, target: Target, n_rows: int, n_shards: int, row_bytes: int) -> None:
        for column in (column for column in schema.columns if column.kind != "number" or column.format.coded):
            holds = "dates" if column.kind == "date" else "text"
            raise InputError(f"Column {column.name!r} holds {holds}, and a density needs numbers. Drop or convert it.")
        if (count := len(schema.columns)) > MAX_COLUMNS:
            raise InputError(f"X has {count:,} columns, and a density takes {MAX_COLUMNS:,}. Select or combine some.")
        super().check(schema, target, n_rows, n_shards, row_bytes)
        if self.size < n_shards:
            raise InputError(
                f"The table makes {n_shards} shards, so {self.size} members would leave rows unused. Pass "
                f"n_estimators={n_shards} or more, or shard_size='{-(-n_rows * row_bytes // self.size // 1000) + 1}kB' "
                "or more."
            )

    def pilot(self, runner: Runner, table: TrainingSet, seed: int) -> PilotResult:
        return PilotResult(np.ones(len(table.low)), stretch=whitening(table.sample, table.schema.constants))

    def assemble(self, table: TrainingSet, plan: Plan, members: tuple[Member, ...]) -> DensityModel:
        return DensityModel(table.schema, table.target, members)
