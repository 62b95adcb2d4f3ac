"""The density's kernels against SciPy."""

import numpy as np
import pytest
from scipy import stats

from daskrr.kernels import density
from daskrr.model.density import leaf_boxes
from daskrr.model.tree import NO_FLOATS, Tree
from tests.kernels import naive

P = 3


@pytest.fixture(params=range(4))
def grown(request):
    """Points in two clumps, their weights, and a tree whose leaves have a weight, means and variances."""
    rng, n = np.random.default_rng(request.param), 300
    points = (rng.normal(size=(n, P)) + 12 * (np.arange(n) % 2)[:, None] * np.eye(P)[1]).astype(np.float32)
    weight = rng.integers(1, 5, n).astype(np.float32) if request.param % 2 else NO_FLOATS
    scratch = density.Scratch(
        np.empty(n * density.OPEN_FIELDS, np.int32),
        np.ones(n * P),
        np.empty(density.BINS * (2 * P + 2)),
        np.empty(density.BINS, np.float32),
        np.arange(P, dtype=np.int32),
        np.array([request.param + 1]),
    )
    splits, leaves = np.empty((n, 4), np.int32), np.empty((n, 2 * P + 1))
    rows, limits = density.ProjectedRows(points, P, P, 0, weight), density.Limits(10, 99, P, 1000, 1e-9, 1e-12)
    count = density.grow_gaussians(rows, limits, scratch, np.arange(n, dtype=np.int32), splits, leaves)
    tree = Tree(splits[:count], leaves[: count + 1], leaves[: count + 1, 0].copy())
    return points, weight if len(weight) else np.ones(n), tree


def test_leaves_hold_their_rows_moments_and_boxes(grown):
    points, weight, tree = grown
    leaf_of_row, boxes = naive.leaves(tree, points), leaf_boxes(tree.splits, 0, P)
    assert tree.splits[0, density.AXIS] == 1
    for leaf, (own, (low, high)) in enumerate(zip(tree.values, boxes, strict=True)):
        rows = leaf_of_row == leaf
        mean = np.average(points[rows].astype(float), 0, weight[rows])
        variance = np.average((points[rows] - mean) ** 2, 0, weight[rows])
        assert rows.sum() >= 10
        np.testing.assert_allclose(own, [weight[rows].sum(), *mean, *variance], rtol=1e-6, atol=1e-7)
        assert np.array_equal(((low < points) & (points <= high)).all(1), rows)


def test_a_leafs_density_is_a_truncated_gaussian(grown):
    points, _, tree = grown
    leaf, boxes, leaves = naive.leaves(tree, points), leaf_boxes(tree.splits, 0, P), tree.values.copy()
    leaves[:, 0], leaves[:, 1 + P :] = tree.weights / tree.weights.sum(), np.sqrt(leaves[:, 1 + P :])
    share, mean, deviation = leaves[leaf, 0], leaves[leaf, 1 : 1 + P], leaves[leaf, 1 + P :]
    low, high = (boxes[leaf].swapaxes(0, 1) - mean) / deviation
    expected = np.log(share) + stats.truncnorm.logpdf(points, low, high, mean, deviation).sum(1)

    total = np.full(len(points), -3.0)
    density.normalise(boxes, P, 0.0, leaves)
    density.add_density(density.ProjectedRows(points, P, P, 0, NO_FLOATS), leaf.astype(np.int32), leaves, total)
    np.testing.assert_allclose(total, np.logaddexp(-3, expected), rtol=1e-8)
