"""Kernels against `naive`, on generated tables. `test_builds.py` runs this file again under other builds."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daskrr.kernels.applying.packing import HEADER
from daskrr.kernels.applying.scale import FACTOR
from daskrr.kernels.growing.leaves import leaf_means, node_means
from daskrr.kernels.growing.probe import add_moments, add_slopes, set_residuals
from daskrr.kernels.growing.scratch import Scratch
from daskrr.kernels.vectors.tile import padded
from daskrr.learn.bags import Bag
from daskrr.learn.frames import guided_frame, haar_frame
from daskrr.learn.growing import grow_splits
from daskrr.learn.importances import tree_gains
from daskrr.learn.leaves import set_leaves, shrunk
from daskrr.learn.plan import PilotResult, Plan, Style, TreeParameters
from daskrr.learn.shard import make_shard
from daskrr.learn.trials import SHRINKING
from daskrr.model import member
from daskrr.model.group import Group
from daskrr.model.member import Member, pack
from daskrr.model.tree import Frame, Tree
from daskrr.table.encoded import Encoded
from daskrr.table.scaling import apply_scaling, learn_scaling, unscaled
from tests.kernels import naive

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
QUICK = Style(threshold_share=0.3, quick_rows=128, refine_above=0.15, jitter=1)


@dataclass
class Case:
    features: np.ndarray
    p: int
    y: np.ndarray
    classes: int
    weight: np.ndarray | None
    criterion: str
    frame: Frame
    seed: int

    @property
    def dense(self):
        return np.eye(self.classes)[self.y] if self.classes else self.y

    @property
    def weights(self):
        return np.ones(len(self.y)) if self.weight is None else self.weight

    @property
    def Z(self):
        return np.hstack([self.features, naive.project(self.features, self.frame)])

    @property
    def axes(self):
        own = list(range(self.p)) if self.frame.originals else []
        return own + [self.features.shape[1] + k for k in range(self.frame.n_axes)]

    def grow(self, style=Style(), counted=False, **parameters):  # noqa: B008
        shard = make_shard(Encoded(self.features, self.y, self.weight, np.arange(len(self.y))), self.classes)
        chosen = TreeParameters(**{"criterion": self.criterion, "min_samples_leaf": 1, **parameters})
        plan = Plan(chosen, PilotResult(np.ones(self.p)), 0, np.ones(self.p, bool), self.p, len(shard))
        bag = Bag(shard.used, shard.weight, counted)
        grown = grow_splits(shard, plan, style, self.frame, bag, self.seed, Scratch())
        return set_leaves(shard, bag, grown), grown.leaf_of_row

    def gains(self, rows, axis, **limits):
        return naive.allowed_gains(self.Z[rows, axis], self.dense[rows], self.weights[rows], self.criterion, **limits)


@st.composite
def cases(draw, rows=(1, 150), columns=(1, 12)):
    seed, n, p = draw(st.integers(0, 2**32)), draw(st.integers(*rows)), draw(st.integers(*columns))
    rng, features = np.random.default_rng(seed), np.zeros((n, padded(p)), np.float32)
    for j in range(p):
        kinds = rng.normal(size=n), rng.integers(4, size=n), rng.random(n) < 0.05, np.ones(n), np.arange(n)
        features[:, j] = kinds[rng.integers(len(kinds))]
    classes = draw(st.sampled_from([0, 0, 2, 3, 7]))
    y = rng.integers(classes, size=n).astype(np.int32) if classes else rng.normal(size=(n, draw(st.integers(1, 3))))
    criterion = draw(st.sampled_from(["gini", "entropy"])) if classes else "squared_error"
    weight = rng.integers(1, 40, size=n) / 8 if draw(st.booleans()) else None
    weight = None if weight is not None and np.ptp(weight) == 0 else weight
    frame = draw(st.sampled_from([Frame(), haar_frame(p, seed), Frame.of(True, np.arange(p), rng.normal(size=(3, p)))]))
    return Case(features, p, y, classes, weight, criterion, frame, seed)


@quick
@given(cases(), st.integers(1, 9), st.sampled_from(["sampled", "random"]), st.sampled_from([None, 1]), st.booleans())
def test_a_node_is_split_if_and_only_if_it_has_an_allowed_split(case, min_leaf, splitter, max_features, by_weight):
    share = 0.0713 * by_weight
    limits = {"min_leaf": min_leaf, "min_weight": share * case.weights.sum()}
    tree, leaf_of_row = case.grow(
        min_samples_leaf=min_leaf, splitter=splitter, max_features=max_features, min_weight_fraction_leaf=share
    )
    assert np.array_equal(leaf_of_row, naive.leaves(tree, case.Z))
    for _, _, rows, left in naive.nodes(tree, case.Z):
        pure = not np.ptp(case.dense[rows], axis=0).any()
        if left is None:
            assert pure or not any(case.gains(rows, axis, **limits) for axis in case.axes)
        else:
            assert not pure
            assert min(left.sum(), (~left).sum()) >= min_leaf
            assert min(case.weights[rows][side].sum() for side in (left, ~left)) >= limits["min_weight"]


@quick
@given(cases(rows=(1, 900)), st.sampled_from([1, 1, 3, 10]), st.booleans())
def test_quick_nodes_keep_the_limits_and_with_leaves_of_one_row_miss_no_split(case, min_leaf, counted):
    if counted and case.weight is not None:
        case.weight *= 8
    tree, leaf_of_row = case.grow(QUICK, counted, min_samples_leaf=min_leaf)
    assert np.array_equal(leaf_of_row, naive.leaves(tree, case.Z))
    assert np.bincount(leaf_of_row).min() >= min(min_leaf, len(case.y))
    for leaf in range(tree.n_leaves * (min_leaf == 1)):
        rows = leaf_of_row == leaf
        assert not np.ptp(case.dense[rows], axis=0).any() or not np.ptp(case.Z[rows][:, case.axes], axis=0).any()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_quick_nodes_split_on_the_flags_that_decide_the_target(classes):
    rng = np.random.default_rng(classes)
    features = rng.integers(2, size=(3000, 24)).astype(np.float32)
    y = features[:, [3, 12, 21]] @ [1, 2, 4]
    y = (y % classes * (y > 3)).astype(np.int32) if classes else y[:, None].astype(float)
    case = Case(features, 24, y, classes, None, "gini" if classes else "squared_error", Frame(), 0)
    tree, _ = case.grow(Style(threshold_share=2, quick_rows=4000))
    assert tree.n_leaves < 40  # With random splits it would be hundreds.


@quick
@given(cases(rows=(1, 700), columns=(1, 20)), st.sampled_from([Style(), QUICK]), st.sampled_from([0, 2000, 10_000]))
def test_copying_a_node_s_rows_together_changes_nothing(case, style, size):
    tree, leaf_of_row = case.grow(style)
    with patch("daskrr.kernels.growing.grow._COPIED_BYTES", size):
        other, other_leaves = case.grow(style)
    assert np.array_equal(tree.splits, other.splits)
    assert np.array_equal(leaf_of_row, other_leaves)


@quick
@given(st.integers(0, 2**32), st.integers(2, 64), st.sampled_from([0, 6]))
def test_a_guided_frame_has_unit_axes_on_the_features_that_the_stretch_favours(seed, size, fitted):
    stretch, columns = np.diag([1.0, 1.0] + [1e-4] * (size - 2)), np.arange(size, dtype=np.int32) * 2
    frame = guided_frame(
        PilotResult(np.ones(2 * size), columns=columns, stretch=stretch, fitted=stretch[:2]), Style(fitted=fitted), seed
    )
    assert np.allclose((frame.loadings**2).sum(0), 1, atol=1e-6)
    pairs = (np.count_nonzero(frame.loadings, axis=0) <= 2).all()
    assert set(frame.columns) <= (set(columns) if pairs else {0, 2})


@pytest.mark.parametrize("rows", [30, 500, 8000])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_integer_sums_find_a_sharp_step_among_wild_values(rows, classes):
    rng = np.random.default_rng(rows)
    features = rng.standard_cauchy((rows, 8)).astype(np.float32)
    features[:, 5] = step = np.arange(rows) % 3 == 0
    y = (step * (1 + (classes == 3))).astype(np.int32) if classes else (1e6 * step + rng.normal(size=rows))[:, None]
    tree, _ = Case(features, 8, y, classes, None, "gini" if classes else "squared_error", Frame(), 0).grow()
    assert tree.splits[0, 1] == 5


@settings(quick, max_examples=25)
@given(cases(rows=(600, 2500), columns=(1, 4)), st.sampled_from([2, 5, 40, 300]), st.sampled_from([Style(), QUICK]))
def test_nodes_that_are_sampled_keep_their_least_rows(case, min_leaf, style):
    case.y[: len(case.y) // 400] = case.classes - 1 if case.classes else 1e4  # Rows that a split would cut off alone.
    tree, leaf_of_row = case.grow(style, min_samples_leaf=min_leaf)
    assert np.array_equal(leaf_of_row, naive.leaves(tree, case.Z))
    assert np.bincount(leaf_of_row).min() >= min_leaf


@quick
@given(cases(), st.sampled_from([32, 0]), st.booleans())
def test_a_packed_tree_sends_rows_to_the_same_leaves(case, word_bits, renumber):
    tree, leaf_of_row = case.grow()
    with patch.object(member, "WORD_BITS", word_bits):
        packed = pack(case.frame, tree, np.zeros(case.p), renumber=renumber)
    group = Group([packed], case.features.shape[1])
    leaves = group.leaves(group.widen(case.features))[:, 0]
    assert packed.is_sound(case.p)
    assert [group.leaves(group.widen(row[None]))[0, 0] for row in case.features[:20]] == leaves[:20].tolist()
    assert np.array_equal(packed.tree.weights[naive.leaves(packed.tree, case.Z)], tree.weights[leaf_of_row])
    assert np.array_equal(leaves, naive.leaves(packed.tree, case.Z) if renumber else leaf_of_row)


@settings(quick, max_examples=300)
@given(cases(rows=(2, 12), columns=(1, 2)), st.data())
def test_a_block_with_a_wrong_number_is_refused_or_safe_to_follow(case, data):
    """Under bounds checks, a stray index raises."""
    block = pack(case.frame, case.grow()[0], np.zeros(case.p)).block
    at = data.draw(st.integers(0, min(len(block), HEADER + 8) - 1))
    block[at] ^= 1 << data.draw(st.sampled_from([0, 1, 2, 3, 5, 6, 7, 8, 20]))
    spoiled, outputs = Member(block), case.dense.shape[1]
    if spoiled.is_sound(case.p) and spoiled.adds_within(outputs):
        group = Group([spoiled], case.features.shape[1])
        group.add(group.widen(case.features), np.zeros((len(case.y), outputs)))
        assert 0 <= group.leaves(group.widen(case.features)).max() < spoiled.n_leaves


@quick
@given(cases(rows=(2, 31)), st.booleans())
def test_a_small_node_gets_the_best_split_of_its_axis(case, counted):
    if counted and case.weight is not None:
        case.weight *= 8
    tree, _ = case.grow(counted=counted)
    for node, _, rows, left in naive.nodes(tree, case.Z):
        if left is not None:
            best = max(case.gains(rows, tree.splits[node, 1]))
            found = naive.gain(case.dense[rows], case.weights[rows], left, case.criterion)
            assert found >= best * (1 - 1e-3) - 1e-4


@quick
@given(cases(), st.integers(1, 5), st.integers(2, 20), st.integers(2, 12), st.sampled_from([0, 0.003, 0.03]))
def test_limits_hold(case, max_depth, max_leaves, min_split, min_decrease):
    tree, _ = case.grow(
        max_depth=max_depth, max_leaf_nodes=max_leaves, min_samples_split=min_split, min_impurity_decrease=min_decrease
    )
    assert tree.n_leaves <= max_leaves
    assert tree.depth <= max_depth
    outputs = 1 if case.classes else case.y.shape[1]
    for _, _, rows, left in naive.nodes(tree, case.Z):
        if left is not None:
            gain = naive.gain(case.dense[rows], case.weights[rows], left, case.criterion)
            assert len(rows) >= min_split
            assert gain / outputs / case.weights.sum() >= min_decrease * 0.999 - 1e-9


@quick
@given(cases(rows=(2, 8)), st.integers(2, 6))
def test_best_first_growth_takes_the_largest_gain_next(case, max_leaves):
    tree, _ = case.grow(max_leaf_nodes=max_leaves)
    found = list(naive.nodes(tree, case.Z))
    last = [(rows, left) for node, _, rows, left in found if node == len(tree.splits) - 1 and left is not None]
    for rows, left in last:
        taken = naive.gain(case.dense[rows], case.weights[rows], left, case.criterion)
        waiting = [own for _, _, own, side in found if side is None and own[0] not in rows]
        assert all(gain <= taken * 1.001 + 1e-4 for own in waiting for a in case.axes for gain in case.gains(own, a))


@quick
@given(cases(rows=(1, 400)), st.integers(1, 6))
def test_leaves_predictions_and_gains_match(case, min_leaf):
    tree, leaf_of_row = case.grow(Style(refine_above=2, jitter=1), min_samples_leaf=min_leaf)
    forest = Group([pack(case.frame, tree, np.zeros(case.p), renumber=False)] * 2, case.features.shape[1])
    wide, total = forest.widen(case.features), np.zeros(case.dense.shape)
    forest.add(wide, total)
    assert np.array_equal(wide[:, case.features.shape[1] :], naive.project(case.features, case.frame))
    assert np.array_equal(forest.leaves(wide).T, [naive.leaves(tree, case.Z)] * 2)
    for leaf in range(tree.n_leaves):
        rows = leaf_of_row == leaf
        assert np.allclose(total[rows] / 2, np.average(case.dense[rows], axis=0, weights=case.weights[rows]))
    gains = tree_gains(tree, case.classes, case.criterion == "entropy", case.Z.shape[1])
    assert np.allclose(gains, naive.axis_gains(tree, case.Z, case.dense, case.weights, case.criterion), atol=1e-8)


@pytest.mark.parametrize(("classes", "criterion"), [(0, "squared_error"), (2, "gini"), (4, "gini"), (4, "entropy")])
@pytest.mark.parametrize("place", [0.003, 0.37, 0.9])
def test_a_sharp_step_is_found_exactly_among_many_rows(classes, criterion, place):
    features = np.zeros((60_000, 8), np.float32)
    features[:, 0] = np.random.default_rng(0).random(len(features))
    step = features[:, 0] > place
    y = step.astype(np.int32) if classes else step[:, None] * 1.0
    tree, leaf_of_row = Case(features, 1, y, classes, None, criterion, Frame(), 0).grow()
    assert tree.n_leaves == 2
    assert np.array_equal(leaf_of_row, step)


@pytest.mark.parametrize("rows", [40, 100, 1000])
def test_a_sharp_step_is_found_exactly_whatever_the_seed(rows):
    features = np.zeros((rows, 8), np.float32)
    features[:, 0] = np.arange(rows)
    y = (features[:, :1] > rows // 3) * 1.0
    assert {
        Case(features, 1, y, 0, None, "squared_error", Frame(), seed).grow()[0].n_leaves for seed in range(200)
    } == {2}


def test_values_that_no_table_can_give_still_end_in_a_valid_tree():
    rng = np.random.default_rng(0)
    features = rng.choice(np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1e-45, 3e38, 1], np.float32), (3000, 8))
    case = Case(features, 8, rng.normal(size=(3000, 1)), 0, None, "squared_error", Frame(), 0)
    for parameters in {}, {"splitter": "random"}, {"min_samples_leaf": 7}, {"max_leaf_nodes": 50}:
        tree, leaf_of_row = case.grow(**parameters)
        assert set(leaf_of_row) == set(range(tree.n_leaves))


@quick
@given(st.integers(1, 20), st.integers(0, 2**32))
def test_a_haar_frame_is_a_rotation(size, seed):
    matrix = haar_frame(size, seed).matrix(size)
    assert np.allclose(matrix.T @ matrix, np.eye(size), atol=1e-6)
    assert np.linalg.det(matrix) == pytest.approx(1, abs=1e-5)


def test_haar_frames_are_uniform():
    from scipy import stats

    seeds = np.random.default_rng(0).integers(2**63, size=1500).tolist()
    matrices = np.array([haar_frame(3, seed).matrix(3) for seed in seeds])
    # In three dimensions, each coordinate of a uniform direction is itself uniform.
    assert min(stats.kstest(entry, "uniform", (-1, 2)).pvalue for entry in matrices.reshape(-1, 9).T) > 0.001


@quick
@given(st.integers(0, 2**32), st.sampled_from(["robust", "linear", "raw"]), st.sampled_from("CF"))
def test_scaling_keeps_order_and_can_be_undone(seed, scaling, order):
    numbers = np.asarray(np.sort(np.random.default_rng(seed).standard_cauchy((200, 3)), axis=0) * 5 + 7, order=order)
    constants = learn_scaling(numbers, scaling)
    features, finite = apply_scaling(numbers, constants)
    assert finite
    assert (np.diff(features, axis=0) >= 0).all()
    assert not features[:, 3:].any()
    assert np.allclose([unscaled(constants, 1, value) for value in features[:, 1]], numbers[:, 1], 1e-4, 1e-4)
    if scaling == "linear":
        assert np.allclose(features[:, :3].std(0), 1, atol=1e-4) or (constants[FACTOR] == 5).any()


@quick
@given(cases(rows=(2, 120)))
def test_the_pilot_s_probes_match(case):
    case.frame, case.weight = Frame(), None
    tree, leaf_of_row = case.grow()
    Z, y, n_splits = case.features, np.ascontiguousarray(case.dense), len(tree.splits)
    (n, width), outputs = Z.shape, y.shape[1]
    values, sizes = np.zeros((n_splits + 1, outputs)), np.zeros(n_splits + 1)
    leaf_means(leaf_of_row, y, np.empty(0, np.int32), np.empty(0, np.float32), values, sizes)
    means, counts = np.vstack([np.empty((n_splits, outputs)), values[::-1]]), np.r_[np.empty(n_splits), sizes[::-1]]
    node_means(tree.splits, means, counts)

    expected, (least, shrinkage) = np.repeat((y.mean(0) - y)[:, :, None], 8, axis=2), SHRINKING
    parents = {child: split for split, pair in enumerate(tree.splits[:, 2:].tolist()) for child in pair}
    for node, _, rows, _ in naive.nodes(tree, Z):
        assert np.allclose(means[node], y[rows].mean(0))
        if (above := parents.get(node)) is not None:
            shares = (len(rows) >= least) * counts[above] / (counts[above] + shrinkage)
            expected[rows] += np.outer(means[node] - means[above], shares)
    found, path = np.zeros((n, outputs, 8), np.float32), np.empty(len(counts), np.int32)
    set_residuals(tree.splits, means, counts, counts, SHRINKING, Z, np.arange(n, dtype=np.int32), y, path, found)
    assert np.allclose(found, expected, atol=1e-4 * np.abs(y).max())
    assert np.allclose(shrunk(Tree(tree.splits, values, sizes), 8.0).values[leaf_of_row] - y, expected[:, :, 2])

    slopes, seen, step = np.zeros((n, outputs, width)), np.zeros(2 * width, np.int32), 0.4375
    add_slopes(tree.splits, means, outputs, Z.copy(), width, np.arange(width, dtype=np.int32), step, seen, slopes)
    for j, shift in enumerate(np.eye(width, dtype=np.float32)[: case.p] * np.float32(step)):
        up, down = (values[naive.leaves(Tree(tree.splits, values, sizes), Z + way * shift)] for way in (1, -1))
        assert np.allclose(slopes[:, :, j], up - down)

    moments, groups = np.zeros((2, outputs, outputs)), np.arange(n, dtype=np.int32) % 3 - 1
    add_moments(y, outputs, groups, np.empty(0, np.float32), moments)
    assert np.allclose(moments, [np.tril(y[groups == k].T @ y[groups == k]) for k in (0, 1)])
