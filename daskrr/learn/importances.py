"""Mean decrease in impurity, mapped back from a member's axes to the features."""

import numpy as np

from daskrr.kernels.growing.leaves import Chance, axis_gains, credit_features
from daskrr.model.tree import Frame, Tree

_NO_CHANCE = Chance(0.0, 0.0, 0.0)


def tree_gains(tree: Tree, classes: int, entropy: bool, n_axes: int, chance: Chance = _NO_CHANCE) -> np.ndarray:
    """The decrease in weighted impurity on each axis."""
    n_splits, gains = len(tree.splits), np.zeros(n_axes)
    slots, stack = np.empty(2 * n_splits, np.int32), np.empty((n_splits + 2, 2 + (classes or tree.values.shape[1])))
    weights = tree.weights.astype(np.float64)
    axis_gains(tree.splits, tree.values, tree.starts, tree.classes, weights, entropy, chance, slots, stack, gains)
    return gains


def feature_gains(frame: Frame, gains: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """Share each mixture's gain among its features, by loading times relevance.

    Loadings alone would give a useless feature as much as any other. A guided frame's loadings already lean
    toward the relevant features, so there the root of the relevance is enough.
    """
    own = gains[: len(relevance)].copy()
    credit_features(gains[len(gains) - frame.extra :], frame.columns, frame.loadings, relevance, frame.originals, own)
    return own
