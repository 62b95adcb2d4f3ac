"""What a tree's leaves predict, and how much each split helped. All sums are float64."""

from typing import NamedTuple

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT, SPLIT_FIELDS
from daskrr.kernels.vectors.bits import log2, random_unit
from daskrr.kernels.vectors.span import F32, F64, I32, I64, tail

#: A split keeps this share of its gain, so that a target of pure noise has importances too.
_LEAST_SHARE = 0.01


@Kernel
def leaf_means(leaf_of_row: I32, target: F64, labels: I32, weight: F32, means: F64, weights: F64) -> None:
    """The weighted mean of each output in each leaf, or each share of `labels`. The outputs start at zero."""
    outputs = len(means) // len(weights)
    for row in range(len(leaf_of_row)):
        leaf, own = leaf_of_row[row], weight[row] if len(weight) else np.float32(1)
        if leaf >= 0:
            weights[leaf] += own
            if len(labels):
                means[leaf * outputs + labels[row]] += own
            for k in range(0 if len(labels) else outputs):
                means[leaf * outputs + k] += own * target[row * outputs + k]
    for leaf in range(len(weights)):
        for k in range(outputs):
            means[leaf * outputs + k] /= weights[leaf]


@Kernel
def leaf_shares(
    leaf_of_row: I32, used: I32, labels: I32, weight: F32, starts: I32, classes: I32, shares: F64, weights: F64
) -> None:
    """List the classes in each leaf, with their shares. `used` is sorted by label; the outputs start at zero."""
    n_leaves = len(weights)
    for i in range(len(used)):
        leaf, label = leaf_of_row[used[i]], labels[used[i]]
        starts[leaf + 1] += classes[leaf] != label + 1  # Until it is filled, `classes` holds each leaf's last.
        classes[leaf] = label + 1
    total = 0
    for leaf in range(n_leaves):
        starts[leaf + 1], total = total, total + starts[leaf + 1]
    for i in range(len(used)):
        row = used[i]
        leaf, own = leaf_of_row[row], weight[row] if len(weight) else np.float32(1)
        end = starts[leaf + 1]
        end += (weights[leaf] == 0) | (classes[max(end - 1, 0)] != labels[row])
        starts[leaf + 1], classes[end - 1] = end, labels[row]
        shares[end - 1] += own
        weights[leaf] += own
    for leaf in range(n_leaves):
        for entry in range(starts[leaf], starts[leaf + 1]):
            shares[entry] /= weights[leaf]


@Kernel
def node_means(splits: I32, means: F64, weights: F64) -> None:
    """Fill in the splits' means and weights from their leaves'. Leaves come last, from the end, as `~leaf` does."""
    n_nodes, outputs = len(weights), len(means) // len(weights)
    for split in range(len(splits) // SPLIT_FIELDS - 1, -1, -1):
        left, right = splits[split * SPLIT_FIELDS + LEFT], splits[split * SPLIT_FIELDS + RIGHT]
        left, right = left + (left < 0) * n_nodes, right + (right < 0) * n_nodes
        weights[split] = weights[left] + weights[right]
        for k in range(outputs):
            low, high = means[left * outputs + k], means[right * outputs + k]
            means[split * outputs + k] = low + (high - low) * (weights[right] / weights[split])


@Kernel
def shrink_steps(splits: I32, means: F64, weights: F64, shrinkage: float, values: F64) -> None:
    """Shrink each step from a node's mean to its child's by weight / (weight + `shrinkage`), into `values`.

    All cover all nodes, as in `node_means`. The mean over any node's rows stays that node's value.
    """
    n_nodes, outputs = len(weights), len(means) // len(weights)
    for k in range(outputs):
        values[k] = means[k]
    for split in range(len(splits) // SPLIT_FIELDS):
        share = weights[split] / (weights[split] + shrinkage)
        for side in LEFT, RIGHT:
            child = splits[split * SPLIT_FIELDS + side]
            child += (child < 0) * n_nodes
            for k in range(outputs):
                rest = values[split * outputs + k] - share * means[split * outputs + k]
                values[child * outputs + k] = rest + share * means[child * outputs + k]


@Kernel
def leaf_points(
    leaf_of_row: I32, order: I32, y: F64, weight: F32, weights: F64, state: I64, left: F64, points: F64
) -> None:
    """A few of each leaf's targets, at even steps of their weight from a random start. `order` sorts the rows by `y`.

    `left` is scratch, two for each leaf: the weight to go until its next point, and the points so far.
    """
    size = len(points) // len(weights)
    for leaf in range(len(weights)):
        left[2 * leaf], left[2 * leaf + 1] = random_unit(state) * weights[leaf] / size, 0
    for i in range(len(order)):
        row = order[i]
        leaf = leaf_of_row[row]
        if leaf >= 0:
            for k in range(int(left[2 * leaf + 1]), size):  # Later rows overwrite those that are not yet due.
                points[leaf * size + k] = y[row]
            left[2 * leaf] -= weight[row] if len(weight) else 1
            while left[2 * leaf] <= 0 and left[2 * leaf + 1] < size:
                left[2 * leaf], left[2 * leaf + 1] = left[2 * leaf] + weights[leaf] / size, left[2 * leaf + 1] + 1


class Chance(NamedTuple):
    """What the best of many splits gains on noise alone: `factor` times the larger of `noise` and a node's variance."""

    factor: float
    noise: float
    #: The weight of a row.
    unit: float


@Kernel
def axis_gains(
    splits: I32,
    values: F64,
    starts: I32,
    classes: I32,
    weights: F64,
    entropy: bool,
    chance: Chance,
    slots: I32,
    stack: F64,
    gains: F64,
) -> None:
    """Add each split's decrease in weighted impurity, less that of chance, to its axis. `slots` has two for each split.

    Only nodes that wait for their parent are held, each as its weight, means and summed gains in a slot of `stack`.
    """
    n_splits = len(splits) // SPLIT_FIELDS
    size = len(stack) // (n_splits + 2)
    free, n_free, n_slots = tail(slots, n_splits), 0, 2
    for split in range(n_splits - 1, -1, -1):
        held = 0
        for side in range(2):
            child = splits[split * SPLIT_FIELDS + LEFT + side]
            if child < 0:
                _read_leaf(values, starts, classes, weights, ~child, tail(stack, side * size), size - 2)
            else:
                free[n_free], n_free = slots[child], n_free + 1
            slot = side if child < 0 else slots[child]
            left, held = tail(stack, held * size), slot
        right = tail(stack, held * size)
        if n_free == 0:
            free[0], n_free, n_slots = n_slots, 1, n_slots + 1
        n_free -= 1
        slots[split] = free[n_free]
        parent, below = tail(stack, slots[split] * size), left[size - 1] + right[size - 1]
        gain = _merge(left, right, parent, size - 1, entropy)
        parent[size - 1] = below + gain
        lucky = chance.factor * chance.unit * max(chance.noise, (below + gain) / parent[0])
        gains[splits[split * SPLIT_FIELDS + AXIS]] += max(gain - lucky, _LEAST_SHARE * gain)


@Kernel
def credit_features(gains: F64, columns: I32, loadings: F32, relevance: F64, root: bool, credits: F64) -> None:
    """Add the gain of each mixture to its features' `credits`, by loading times relevance, or times its `root`."""
    axes = len(gains)
    for k in range(axes):
        total = 0.0
        for sharing in False, True:
            for j in range(len(columns)):
                lean = relevance[columns[j]]
                part = abs(loadings[j * axes + k]) * (np.sqrt(lean) if root else lean)
                if sharing:
                    credits[columns[j]] += part * (gains[k] / max(total, 1e-300))
                else:
                    total += part


@inline
def _read_leaf(values: F64, starts: I32, classes: I32, weights: F64, leaf: int, node: F64, outputs: int) -> None:
    node[0], node[1 + outputs] = weights[leaf], 0
    for k in range(outputs):
        node[1 + k] = 0.0 if len(starts) else values[leaf * outputs + k]
    if len(starts):
        for entry in range(starts[leaf], starts[leaf + 1]):
            node[1 + classes[entry]] = values[entry]


@inline
def _merge(left: F64, right: F64, parent: F64, size: int, entropy: bool) -> float:
    """Write the parent, which may be either child's own slot, and return the gain."""
    left_weight, right_weight, gain = left[0], right[0], 0.0
    parent[0] = left_weight + right_weight
    share = right_weight / parent[0]
    for k in range(1, size):
        low, high = left[k], right[k]
        parent[k] = mean = low + (high - low) * share
        if not entropy:
            gain += (high - low) ** 2
        elif mean > 0:
            gain += left_weight * low * log2(max(low / mean, 1e-300))
            gain += right_weight * high * log2(max(high / mean, 1e-300))
    return max(gain, 0.0) if entropy else gain * left_weight * share
