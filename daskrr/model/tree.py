"""A tree and its frame, as they are grown and explained. A fitted model holds them packed, as a `Member`."""

from dataclasses import dataclass, field

import numpy as np

from daskrr.kernels.growing.records import LEFT, SPLIT_FIELDS, THRESHOLD
from daskrr.kernels.project import project
from daskrr.kernels.vectors.tile import padded

NO_INTEGERS, NO_FLOATS = np.empty(0, np.int32), np.empty(0, np.float32)
NO_SPLITS = NO_INTEGERS.reshape(0, SPLIT_FIELDS)


@dataclass(frozen=True, eq=False)
class Frame:
    """The features themselves, if `originals`, and `n_axes` mixtures of the features in `columns`.

    A tree numbers its axes through the padded features first, and then through the mixtures.
    """

    originals: bool = True
    columns: np.ndarray = field(default_factory=lambda: NO_INTEGERS)
    #: Columns by axes, float32, padded with zeros to whole blocks.
    loadings: np.ndarray = field(default_factory=lambda: NO_FLOATS.reshape(0, 0))
    n_axes: int = 0

    @classmethod
    def of(cls, originals: bool, columns: np.ndarray, axes: np.ndarray) -> "Frame":
        """From a matrix with a row for each axis."""
        loadings = np.zeros((len(columns), padded(len(axes))), np.float32)
        loadings[:, : len(axes)] = axes.T
        return cls(originals, columns.astype(np.int32), loadings, len(axes))

    @property
    def extra(self) -> int:
        return self.loadings.shape[1]

    def project(self, features: np.ndarray, rows: np.ndarray, room: np.ndarray | None = None) -> np.ndarray:
        """The mixtures, with a row for each of `features`. Only `rows` are filled in."""
        shape = len(features), self.extra
        out = np.empty(shape, np.float32) if room is None else room.reshape(shape)
        project(features, features.shape[1], rows, self.columns, self.loadings, out, self.extra)
        return out

    def matrix(self, n_features: int) -> np.ndarray:
        """Features by axes."""
        mixtures = np.zeros((n_features, self.n_axes))
        mixtures[self.columns] = self.loadings[:, : self.n_axes]
        return np.hstack([np.eye(n_features), mixtures]) if self.originals else mixtures


@dataclass(frozen=True, eq=False)
class Tree:
    """Splits as in `kernels.growing.records`, and what each leaf predicts.

    `values` is leaves by outputs, unless there are `starts`: then leaf `i` gives the classes
    `classes[starts[i]:starts[i + 1]]` the shares `values[starts[i]:starts[i + 1], 0]`.
    """

    splits: np.ndarray
    values: np.ndarray
    #: The training weight in each leaf.
    weights: np.ndarray
    starts: np.ndarray = field(default_factory=lambda: NO_INTEGERS)
    classes: np.ndarray = field(default_factory=lambda: NO_INTEGERS)

    @property
    def n_leaves(self) -> int:
        return len(self.splits) + 1

    @property
    def depth(self) -> int:
        level, depth = np.arange(min(len(self.splits), 1)), 0
        while len(level):
            children = self.splits[level, LEFT:]
            level, depth = children[children >= 0], depth + 1
        return depth

    @property
    def thresholds(self) -> np.ndarray:
        return self.splits[:, THRESHOLD].view(np.float32)
