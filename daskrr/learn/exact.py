"""Exact search: scikit-learn's own builder on the projected rows, its tree converted to ours."""

import numpy as np

from daskrr.errors import InputError
from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT, SPLIT_FIELDS, THRESHOLD
from daskrr.learn.bags import Bag
from daskrr.learn.leaves import class_tree
from daskrr.learn.plan import Plan, Style, as_rows
from daskrr.learn.shard import Shard
from daskrr.model.tree import Frame, Tree


def grow_exact(shard: Shard, plan: Plan, style: Style, frame: Frame, bag: Bag, seed: int) -> tuple[Tree, np.ndarray]:
    """The tree, and the decrease in weighted impurity on each axis."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    trees, features, rows = plan.trees, shard.data.features, np.sort(bag.used)
    width, n_features = features.shape[1], len(plan.varied) * frame.originals
    axes = np.concatenate([np.arange(n_features), width + np.arange(frame.n_axes)])
    X = np.hstack(
        [features[rows, :n_features] * plan.varied[:n_features], frame.project(features, rows)[rows, : frame.n_axes]]
    )
    builder = (DecisionTreeClassifier if shard.classes else DecisionTreeRegressor)(
        criterion=trees.criterion,
        splitter="random" if trees.splitter == "random" else "best",
        max_depth=trees.max_depth,
        min_samples_split=max(2, as_rows(trees.min_samples_split, len(shard))),
        min_samples_leaf=plan.leaf_size(len(shard)),
        min_weight_fraction_leaf=trees.min_weight_fraction_leaf,
        max_features=max(1, round(plan.share(style) * len(axes))),
        max_leaf_nodes=trees.max_leaf_nodes,
        min_impurity_decrease=trees.min_impurity_decrease,
        ccp_alpha=trees.ccp_alpha,
        random_state=seed % 2**32,
    )
    weight = bag.weight[rows] if len(bag.weight) else None
    if weight is not None and bag.weight is shard.weight and shard.data.weight is not None:
        weight = shard.data.weight[rows]  # Rounding to float32 would break ties in another way.
    y, centre, unit = (
        (shard.data.y[rows], 0.0, 1.0) if shard.classes else _resolvable(shard.data.y[rows], trees.criterion)
    )
    if trees.criterion == "poisson" and (y.min() < 0 or not y.any()):
        raise InputError("criterion='poisson' needs targets that are 0 or more, and not all 0.")
    power = 1 if trees.criterion != "squared_error" else 2
    builder.min_impurity_decrease /= unit**power
    builder.ccp_alpha /= unit**power
    built = builder.fit(X, y, sample_weight=weight).tree_

    inner = built.children_left >= 0
    number = np.where(inner, np.cumsum(inner) - 1, -np.cumsum(~inner))
    left, right = built.children_left[inner], built.children_right[inner]
    splits = np.empty((inner.sum(), SPLIT_FIELDS), np.int32)
    splits[:, THRESHOLD], splits[:, AXIS] = (
        _round_down(built.threshold[inner]).view(np.int32),
        axes[built.feature[inner]],
    )
    splits[:, LEFT], splits[:, RIGHT] = number[left], number[right]
    impurity = built.impurity * built.weighted_n_node_samples * unit**power
    decrease = np.maximum(impurity[inner] - impurity[left] - impurity[right], 0)
    gains = np.bincount(splits[:, AXIS], decrease, width + frame.extra).astype(np.float64)

    weights, values = built.weighted_n_node_samples[~inner], built.value[~inner]
    if not shard.classes:
        return Tree(splits, values[:, :, 0] * unit + centre, weights.astype(np.float32)), gains
    leaves, places = np.nonzero(values[:, 0])
    starts = np.searchsorted(leaves, np.arange(len(weights) + 1)).astype(np.int32)
    classes = builder.classes_[places].astype(np.int32)
    return class_tree(splits, weights, shard.classes, starts, classes, values[leaves, :, places]), gains


def _resolvable(y: np.ndarray, criterion: str) -> tuple[np.ndarray, np.ndarray | float, float]:
    """The target as it is, unless the builder's sums of squares could not tell its values apart."""
    spread = float(y.std(0).max())
    if criterion == "poisson" or spread == 0 or (spread > 1e-4 and np.abs(y.mean(0)).max() < 1e5 * spread):
        return y, 0.0, 1.0
    return (y - y.mean(0)) / spread, y.mean(0), spread


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """Float32 thresholds that send every float32 the same way."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
