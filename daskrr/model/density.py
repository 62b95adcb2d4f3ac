"""A density: the mean of trees whose leaves are Gaussians, each diagonal in its tree's frame.

A leaf's values are its log-density at its mean, then its mean and its deviation on each axis. A leaf's Gaussian is
normalised over the leaf's own box, and every step from the user's units to the axes is linear, so the whole
integrates to 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.kernels import density as kernels
from daskrr.kernels.applying import packing
from daskrr.kernels.applying.scale import CENTRE, FACTOR, SPREAD
from daskrr.kernels.growing.records import AXIS
from daskrr.model.base import Model
from daskrr.model.group import Group
from daskrr.model.member import Member
from daskrr.model.tree import NO_FLOATS
from daskrr.table.intake import SparseRows, Table, is_numeric
from daskrr.table.schema import as_numbers, cells_of


@dataclass(frozen=True, eq=False)
class DensityModel(Model):
    """Predicts one column: the logarithm of the members' mean density, in the user's units."""

    kind = "density"

    def check_rows(self, table: Table) -> None:
        refuse_gaps(table, self.schema.names)

    def start(self, n_rows: int) -> np.ndarray:
        return np.full((n_rows, 1), -np.inf)

    def add(self, group: Group, wide: np.ndarray, total: np.ndarray) -> None:
        points = kernels.ProjectedRows(wide, wide.shape[1], len(self._units), group.width, NO_FLOATS)
        for single in group.runs(1):  # Finding the leaves also writes the member's axes into `wide`.
            kernels.add_density(points, single.leaves(wide), single.members[0].array(packing.VALUES), total)

    def finish(self, total: np.ndarray, count: Any) -> np.ndarray:
        return total - kernels.log_product(np.append(self._units, count))

    def is_sound(self) -> bool:
        p = len(self.schema.sources)

        def fits(own: Member) -> bool:
            plain = not (own.lists_classes or len(own.array(packing.NUMBERS)) or len(own.array(packing.SCALES)))
            shaped = (own.n_axes, len(own.outputs), own.array(packing.VALUES).dtype) == (p, 2 * p + 1, np.float64)
            return plain and shaped and bool((own.tree.splits[:, AXIS] >= self.schema.width).all())

        return self.target.task == "density" and all(map(fits, self.members))

    def sample(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw a member, then a leaf, then a point from the part of the leaf's Gaussian that is in its box."""
        from scipy.special import ndtr, ndtri

        p, owners = len(self._units), rng.integers(len(self.members), size=n_rows)
        features = np.empty((n_rows, p))
        for index in np.unique(owners):
            tree, rows = self.members[index].tree, np.flatnonzero(owners == index)
            leaves = rng.choice(tree.n_leaves, len(rows), p=tree.weights / tree.weights.sum())
            means, deviations = tree.values[leaves, 1 : 1 + p], tree.values[leaves, 1 + p :]
            low, high = ndtr(
                (leaf_boxes(tree.splits, self.schema.width, p)[leaves].swapaxes(0, 1) - means) / deviations
            )
            points = means + deviations * ndtri(rng.uniform(low, high))
            features[rows] = np.linalg.solve(self.members[index].frame.matrix(p).T, points.T).T
        return features * self._units + self.schema.constants[CENTRE]

    @property
    def _units(self) -> np.ndarray:
        """What a step of 1 in each feature is in its column."""
        return self.schema.constants[SPREAD] / self.schema.constants[FACTOR]


def leaf_boxes(splits: np.ndarray, first_axis: int, p: int) -> np.ndarray:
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
        raise InputError(f"Column {names[j]!r} has gaps (NaN), where a density has no value. Drop or fill those rows.")
