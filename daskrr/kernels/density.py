"""Trees that lower differential entropy, with a diagonal Gaussian in each leaf, cut off at the leaf's box.

The vector grower scores sums of squares. Entropy needs the logarithm of every axis's variance on each side of a
split, so these trees have a grower of their own. They share the table of splits, and so `traverse`.
"""

from typing import NamedTuple

import numpy as np

from daskrr.kernels.applying.link import exp, log
from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT, SPLIT_FIELDS, THRESHOLD
from daskrr.kernels.vectors.bits import log2, random_below, recast
from daskrr.kernels.vectors.span import F32, F64, I32, I64, tail

START, SIZE, DEPTH, LINK, OPEN_FIELDS = range(5)
#: Sampled thresholds cut an axis into this many bins.
BINS = 8
#: The table's variance is about 1. A node that holds a wild outlier must not widen all the leaves below it.
_WIDEST_PRIOR = 1e3
_ROOT_TWO_PI = 2.5066282746310002


class ProjectedRows(NamedTuple):
    """The rows that a tree is grown on, `step` apart. The tree numbers their `p` axes from `first_axis`."""

    axes: F32
    step: int
    p: int
    first_axis: int
    #: Empty for equal weights.
    weight: F32


class Limits(NamedTuple):
    min_leaf: int
    max_depth: int
    #: How many axes a node tries, and on about how many of its rows at most.
    tries: int
    sample_rows: int
    #: A node's variances are shrunk as if it had this many more rows with its parent's, and are at least `floor`.
    prior_rows: float
    floor: float


class Scratch(NamedTuple):
    #: A stack of open nodes, and for each its parent's variances.
    waiting: I32
    priors: F64
    #: For each bin: a weight, `p` sums, `p` sums of squares and a count.
    bins: F64
    thresholds: F32
    #: A permutation of the axes.
    choices: I32
    state: I64


@inline
def _area(reach: float) -> float:
    """The integral of exp(-x²/2) from 0 to `reach`."""
    if reach > 8:
        return _ROOT_TWO_PI / 2
    term, total, odd = reach, reach, 1
    while term > 1e-16 * total:
        odd += 2
        term *= reach * reach / odd
        total += term
    return total * exp(-reach * reach / 2)


@Kernel
def log_product(values: F64) -> float:
    total = 0.0
    for i in range(len(values)):
        total += log(values[i])
    return total


@Kernel
def grow_gaussians(
    points: ProjectedRows, limits: Limits, scratch: Scratch, order: I32, splits: I32, leaves: F64
) -> int:
    """Returns the number of splits. A row of `leaves` gets a weight, `p` means and `p` variances."""
    p, n_splits, n_leaves = points.p, 0, 0
    n_open = _push(scratch.waiting, 0, 0, len(order), 0, -1)
    while n_open:
        n_open -= 1
        node, prior = tail(scratch.waiting, n_open * OPEN_FIELDS), tail(scratch.priors, n_open * p)
        start, size, depth, link = node[START], node[SIZE], node[DEPTH], node[LINK]
        rows, own = tail(order, start), tail(leaves, n_leaves * (2 * p + 1))
        _describe(points, limits, rows, size, prior, own)
        axis, threshold = -1, np.float32(0)
        if size >= 2 * limits.min_leaf and depth < limits.max_depth:
            axis, threshold = _search(points, limits, scratch, rows, size, own)
        if link >= 0:
            splits[link] = n_splits if axis >= 0 else ~n_leaves
        if axis < 0:
            n_leaves += 1
            continue
        n_left, threshold = _partition(points, rows, size, axis, threshold)
        at = n_splits * SPLIT_FIELDS
        splits[at + THRESHOLD], splits[at + AXIS], n_splits = recast(threshold), points.first_axis + axis, n_splits + 1
        for j in range(p):
            prior[j] = prior[p + j] = min(own[1 + p + j], _WIDEST_PRIOR)
        n_open = _push(scratch.waiting, n_open, start + n_left, size - n_left, depth + 1, at + RIGHT)
        n_open = _push(scratch.waiting, n_open, start, n_left, depth + 1, at + LEFT)
    return n_splits


@inline
def _push(waiting: I32, count: int, start: int, size: int, depth: int, link: int) -> int:
    node = tail(waiting, count * OPEN_FIELDS)
    node[START], node[SIZE], node[DEPTH], node[LINK] = start, size, depth, link
    return count + 1


@inline
def _weight(points: ProjectedRows, row: int) -> float:
    return np.float64(points.weight[row]) if len(points.weight) else 1.0


@inline
def _describe(points: ProjectedRows, limits: Limits, rows: I32, size: int, prior: F64, own: F64) -> None:
    p, means, variances = points.p, tail(own, 1), tail(own, 1 + points.p)
    own[0] = 0
    for j in range(p):
        means[j] = variances[j] = 0
    for i in range(size):
        own[0] += _weight(points, rows[i])
        for j in range(p):
            means[j] += _weight(points, rows[i]) * points.axes[rows[i] * points.step + j]
    for j in range(p):
        means[j] /= own[0]
    for i in range(size):
        for j in range(p):
            variances[j] += _weight(points, rows[i]) * (points.axes[rows[i] * points.step + j] - means[j]) ** 2
    for j in range(p):
        squares = variances[j] * size / own[0] + limits.prior_rows * prior[j]
        variances[j] = max(squares / (size + limits.prior_rows), limits.floor)


@inline
def _search(
    points: ProjectedRows, limits: Limits, scratch: Scratch, rows: I32, size: int, own: F64
) -> tuple[int, np.float32]:
    """The axis and threshold that leave the least entropy. More axes are tried until one can be split at all."""
    p, choices, best, best_axis, best_threshold = points.p, scratch.choices, np.inf, -1, np.float32(0)
    count = 2 * p + 1  # Its place in a bin.
    for tried in range(p):
        if tried >= limits.tries and best_axis >= 0:
            break
        other = tried + random_below(scratch.state, p - tried)
        choices[tried], choices[other] = choices[other], choices[tried]
        _fill_bins(points, scratch, rows, size, 1 + size // limits.sample_rows, choices[tried], own)
        whole = tail(scratch.bins, (BINS - 1) * (count + 1))
        for k in range(BINS - 1):
            left = tail(scratch.bins, k * (count + 1))
            if min(left[count], whole[count] - left[count]) >= limits.min_leaf:
                entropy = _entropy(left, whole, own, p, limits.prior_rows)
                if entropy < best:
                    best, best_axis, best_threshold = entropy, choices[tried], scratch.thresholds[k]
    return best_axis, best_threshold


@inline
def _fill_bins(points: ProjectedRows, scratch: Scratch, rows: I32, size: int, stride: int, axis: int, own: F64) -> None:
    """Draw sorted thresholds. Bin `k` gets the moments, about the node's mean, of the rows up to threshold `k`."""
    p, fields, bins, thresholds = points.p, 2 * points.p + 2, scratch.bins, scratch.thresholds
    for k in range(BINS - 1):
        value, at = points.axes[rows[random_below(scratch.state, size)] * points.step + axis], k
        while at and thresholds[at - 1] > value:
            thresholds[at], at = thresholds[at - 1], at - 1
        thresholds[at] = value
    for field in range(BINS * fields):
        bins[field] = 0
    for i in range((size + stride - 1) // stride):
        values, place = tail(points.axes, rows[i * stride] * points.step), 0
        for k in range(BINS - 1):
            place += values[axis] > thresholds[k]
        # The node's weights are scaled to a mean of 1, so that they compare with the prior's rows.
        moments, weight = tail(bins, place * fields), _weight(points, rows[i * stride]) * (size / own[0])
        moments[0] += weight
        moments[fields - 1] += 1
        for j in range(p):
            distance = values[j] - own[1 + j]
            moments[1 + j] += weight * distance
            moments[1 + p + j] += weight * distance * distance
    for field in range(fields, BINS * fields):
        bins[field] += bins[field - fields]


@inline
def _entropy(left: F64, whole: F64, own: F64, p: int, prior_rows: float) -> float:
    """Each side's weight times the entropy of its diagonal Gaussian, summed, up to constants."""
    n_left, n_right, total = left[0], max(whole[0] - left[0], 1e-9), 0.0
    for j in range(1, p + 1):
        prior = prior_rows * min(own[p + j], _WIDEST_PRIOR)
        below = max(left[p + j] - left[j] ** 2 / n_left, 0.0) + prior
        above = max(whole[p + j] - left[p + j] - (whole[j] - left[j]) ** 2 / n_right, 0.0) + prior
        total += n_left * log2(below / (n_left + prior_rows)) + n_right * log2(above / (n_right + prior_rows))
    return total


@inline
def _partition(points: ProjectedRows, rows: I32, size: int, axis: int, threshold: np.float32) -> tuple[int, np.float32]:
    """Move the left rows first. The threshold is a row's value, and moves to the middle of the gap above it."""
    n_left, above = 0, np.float32(np.inf)
    for i in range(size):
        value = points.axes[rows[i] * points.step + axis]
        if value <= threshold:
            rows[i], rows[n_left] = rows[n_left], rows[i]
            n_left += 1
        else:
            above = min(above, value)
    middle = np.float32(0.5) * threshold + np.float32(0.5) * above
    return n_left, middle if threshold <= middle < above else threshold


@Kernel
def fill_boxes(splits: I32, first_axis: int, p: int, boxes: F64) -> None:
    """Each node's `p` lower and `p` upper bounds, from the root's. Leaves come last, from the end, as `~leaf` does."""
    n_nodes = len(boxes) // (2 * p)
    for split in range(len(splits) // SPLIT_FIELDS):
        fields = tail(splits, split * SPLIT_FIELDS)
        for side in range(2):
            child = fields[LEFT + side]
            box = tail(boxes, (child + (child < 0) * n_nodes) * 2 * p)
            for j in range(2 * p):
                box[j] = boxes[split * 2 * p + j]
            box[(1 - side) * p + fields[AXIS] - first_axis] = recast(fields[THRESHOLD])


@Kernel
def normalise(boxes: F64, p: int, shift: float, leaves: F64) -> None:
    """Turn each leaf's probability into its log-density at its mean, which lies in its box, plus `shift`."""
    for leaf in range(len(boxes) // (2 * p)):
        box, own = tail(boxes, leaf * 2 * p), tail(leaves, leaf * (2 * p + 1))
        own[0] = log(own[0]) + shift
        for j in range(p):
            mean, deviation = own[1 + j], own[1 + p + j]
            own[0] -= log(
                deviation * (_area(abs(mean - box[j]) / deviation) + _area(abs(box[p + j] - mean) / deviation))
            )


@Kernel
def add_density(points: ProjectedRows, leaf_of_row: I32, leaves: F64, total: F64) -> None:
    """Add one tree's density to each row's `total`, which is a logarithm."""
    p = points.p
    for row in range(len(total)):
        values, own = (
            tail(points.axes, row * points.step + points.first_axis),
            tail(leaves, leaf_of_row[row] * (2 * p + 1)),
        )
        height = own[0]
        for j in range(p):
            height -= 0.5 * ((values[j] - own[1 + j]) / own[1 + p + j]) ** 2
        if height > -np.inf:  # A row too far out for float32 gives NaN or -inf, and adds nothing.
            total[row] = max(total[row], height) + log(1 + exp(-abs(total[row] - height)))
