"""What a forest's leaves hold: means, shares of classes, or a few targets; and shrinking them toward the root."""

from dataclasses import replace

import numpy as np

from daskrr.kernels.growing.grow import GrownTree
from daskrr.kernels.growing.leaves import leaf_means, leaf_points, leaf_shares, node_means, shrink_steps
from daskrr.learn.bags import Bag
from daskrr.learn.shard import Shard
from daskrr.model.tree import NO_INTEGERS, Tree

#: With more classes than this, a leaf lists only those that it holds.
DENSE_CLASSES = 3


def set_leaves(shard: Shard, bag: Bag, grown: GrownTree) -> Tree:
    """Give each leaf the weighted mean of its targets, or its classes' shares."""
    n_leaves = len(grown.splits) + 1
    weights = np.zeros(n_leaves)
    if shard.classes <= DENSE_CLASSES:
        means, y = np.zeros((n_leaves, shard.classes or shard.data.y.shape[1])), shard.data.y
        leaf_means(grown.leaf_of_row, weights[:0] if shard.classes else y, shard.labels, bag.weight, means, weights)
        return Tree(grown.splits, means, weights.astype(np.float32))
    most = min(len(bag.used), n_leaves * shard.classes)
    starts, classes, shares = np.zeros(n_leaves + 1, np.int32), np.zeros(most, np.int32), np.zeros((most, 1))
    leaf_shares(grown.leaf_of_row, bag.used, shard.labels, bag.weight, starts, classes, shares, weights)
    return class_tree(grown.splits, weights, shard.classes, starts, classes[: starts[-1]], shares[: starts[-1]])


def class_tree(
    splits: np.ndarray, weights: np.ndarray, n_classes: int, starts: np.ndarray, classes: np.ndarray, shares: np.ndarray
) -> Tree:
    if n_classes > DENSE_CLASSES:
        return Tree(splits, shares.copy(), weights.astype(np.float32), starts, classes.copy())
    values = np.zeros((len(weights), n_classes))
    values[np.repeat(np.arange(len(weights)), np.diff(starts)), classes] = shares[:, 0]
    return Tree(splits, values, weights.astype(np.float32), NO_INTEGERS, NO_INTEGERS)


def with_points(tree: Tree, shard: Shard, bag: Bag, grown: GrownTree, size: int, seed: int) -> Tree:
    """Each leaf's mean gives way to so many of its targets, which stand for all of them."""
    points, weights, state = np.empty((tree.n_leaves, size)), tree.weights.astype(np.float64), np.array([seed ^ 1])
    left = np.empty(2 * tree.n_leaves)
    leaf_points(grown.leaf_of_row, shard.by_target, shard.data.y, bag.weight, weights, state, left, points)
    return replace(tree, values=points)


def all_nodes(splits: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and weights of the splits, and then of the leaves from the last to the first."""
    means = np.concatenate([np.empty((len(splits), values.shape[1])), values[::-1]])
    totals = np.concatenate([np.empty(len(splits)), weights[::-1]])
    node_means(splits, means, totals)
    return means, totals


def shrunk(tree: Tree, weight: float) -> Tree:
    """Hierarchical shrinkage, as if each node had this much more weight that did not split."""
    means, totals = all_nodes(tree.splits, tree.values, tree.weights)
    shrink_steps(tree.splits, means, totals, weight, values := np.empty_like(means))
    return replace(tree, values=values[len(tree.splits) :][::-1].copy())
