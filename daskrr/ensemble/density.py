"""A density: the mean of trees whose leaves are Gaussians, each diagonal in its tree's frame.

A leaf's values are its log-density at its mean, then its mean and its deviation on each axis. A leaf's Gaussian is
normalised over the leaf's own box, and every step from the user's units to the axes is linear, so the whole
integrates to 1.
"""

import math
from dataclasses import dataclass

import numpy as np

from daskrr.ensemble.forest import Forest
from daskrr.ensemble.frames import haar_frame
from daskrr.ensemble.member import NO_FLOATS, Frame, Member, Tree
from daskrr.ensemble.model import Model, encoded_chunks
from daskrr.ensemble.recipe import Recipe
from daskrr.ensemble.shard import Encoded, Shard
from daskrr.kernels import density as kernels
from daskrr.kernels.project import multiply
from daskrr.kernels.records import AXIS, SPLIT_FIELDS
from daskrr.kernels.scale import CENTRE, FACTOR, SPREAD
from daskrr.table.intake import SparseRows, Table, is_numeric
from daskrr.table.schema import as_numbers, cells_of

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


def fit_density_member(shard: Shard, recipe: Recipe, index: int) -> Member:
    """Grow member `index`. The guide's stretch is the `whitening`."""
    rng, stretch, features = recipe.rng_for(index), recipe.guide.stretch, shard.data.features
    p, axes = len(stretch), np.diag(np.diag(stretch))
    if index % _UNROTATED != _UNROTATED - 1:
        multiply(haar_frame(p, rng).matrix(p), np.ascontiguousarray(stretch.T), p, axes)
    frame = Frame.of(False, np.arange(p), axes)
    cloud = kernels.Cloud(frame.project(features, shard.used), frame.extra, p, features.shape[1], shard.weight)
    splits, leaves = _grow(cloud, shard.used, recipe, rng)

    weights = leaves[:, 0].astype(np.float32)
    leaves[:, 0] /= math.fsum(leaves[:, 0])
    leaves[:, 1 + p :] = np.sqrt(leaves[:, 1 + p :])
    # Both kinds of frame have the determinant of the stretch.
    kernels.normalise(_boxes(splits, cloud.first_axis, p), p, kernels.log_product(np.diag(stretch).copy()), leaves)
    return Member(frame, Tree(splits, leaves, weights), np.zeros(p))


def _grow(
    cloud: kernels.Cloud, used: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    n, p = len(used), cloud.p
    least, depth = min(recipe.leaf_size(n), n), min(recipe.settings.max_depth or n, n)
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
    count = kernels.grow_gaussians(cloud, limits, scratch, used.copy(), splits, leaves)
    return splits[:count].copy(), leaves[: count + 1].copy()


def _boxes(splits: np.ndarray, first_axis: int, p: int) -> np.ndarray:
    """Leaves by (lower, upper) by axes."""
    boxes = np.empty((2 * len(splits) + 1, 2, p))
    boxes[0] = [[-np.inf], [np.inf]]
    kernels.fill_boxes(splits, first_axis, p, boxes)
    return boxes[len(splits) :][::-1].copy()


def refuse_gaps(table: Table, names: list[str]) -> None:
    """A filled gap would be a spike of density."""
    if isinstance(table, SparseRows):
        gaps = np.bincount(table.matrix.indices, np.isnan(table.matrix.data))
    elif is_numeric(table):
        gaps = np.isnan(as_numbers(table)).any(0)
    else:
        gaps = np.array([cells_of(table, j, name, range(len(table))).has_gap for j, name in enumerate(names)])
    for j in np.flatnonzero(gaps)[:1]:
        raise ValueError(f"Column {names[j]!r} has gaps (NaN), where a density has no value. Drop or fill those rows.")


@dataclass(frozen=True, eq=False)
class DensityModel(Model):
    """Predicts one column: the logarithm of the members' mean density, in the user's units."""

    def start(self, n_rows: int) -> np.ndarray:
        return np.full((n_rows, 1), -np.inf)

    def add(self, group: Forest, table: Table, total: np.ndarray, first_row: int = 0) -> np.ndarray:
        refuse_gaps(table, self.schema.names)
        singles, p = [Forest([member], group.width) for member in group.members], self._checked_axes(group)
        for rows, wide in encoded_chunks(self.schema, group, table, first_row):
            cloud = kernels.Cloud(wide, wide.shape[1], p, group.width, NO_FLOATS)
            for single in singles:  # Finding the leaves also writes the member's axes into `wide`.
                kernels.add_density(cloud, single.leaves(wide), single.members[0].tree.values, total[rows])
        return total

    def finish(self, total: np.ndarray) -> np.ndarray:
        return total - kernels.log_product(np.append(self._units, self.divisor))

    def sample(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw a member, then a leaf, then a point from the part of the leaf's Gaussian that is in its box."""
        from scipy.special import ndtr, ndtri

        p, owners = self._checked_axes(self.forest), rng.integers(len(self.members), size=n_rows)
        features = np.empty((n_rows, p))
        for index in np.unique(owners):
            member, rows = self.members[index], np.flatnonzero(owners == index)
            tree, weights = member.tree, member.tree.weights.astype(np.float64)
            leaves = rng.choice(tree.n_leaves, len(rows), p=weights / weights.sum())
            means, deviations = tree.values[leaves, 1 : 1 + p], tree.values[leaves, 1 + p :]
            low, high = ndtr((_boxes(tree.splits, self.schema.width, p)[leaves].swapaxes(0, 1) - means) / deviations)
            points = means + deviations * ndtri(rng.uniform(low, high))
            features[rows] = np.linalg.solve(member.frame.matrix(p).T, points.T).T
        return features * self._units + self.schema.constants[CENTRE]

    @property
    def _units(self) -> np.ndarray:
        """What a step of 1 in each feature is in its column."""
        return self.schema.constants[SPREAD] / self.schema.constants[FACTOR]

    def _checked_axes(self, group: Forest) -> int:
        """The number of axes. Kernels check no index, and a model may come from a file."""
        p = len(self.schema.sources)
        for member in group.members:
            tree, on_features = member.tree, (member.tree.splits[:, AXIS] < group.width).any()
            if member.frame.n_axes != p or tree.values.shape != (tree.n_leaves, 2 * p + 1) or on_features:
                raise ValueError("The model's members are not those of a density on its columns.")
        return p
