"""On a table of several shards, each member is still one tree on all rows."""

from unittest.mock import patch

import numpy as np
import pytest
from sklearn.base import clone

import daskrr
from daskrr.kernels.growing.whole import draw_counts
from daskrr.learn import tops
from tests.kernels import naive

rng = np.random.default_rng(0)
X = rng.normal(size=(6000, 5))
y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(scale=0.1, size=len(X))
labels, X_test = np.digitize(y, [-1, -0.3, 0.3, 1]), rng.normal(size=(3000, 5))
y_test = np.sin(2 * X_test[:, 0]) + X_test[:, 1] * X_test[:, 2]
#: About 16 shards.
SMALL = {"shard_size": "21kB", "random_state": 0}
FORESTS = daskrr.RandomRotationRegressor, daskrr.RandomForestRegressor, daskrr.ExtraTreesRegressor


def trees(model):
    return [member.tree for member in model._fitted.members]


def rows_in_leaves(model):
    return [np.bincount(leaves) for leaves in model.apply(X).T]


@pytest.mark.parametrize("cls", FORESTS)
@pytest.mark.parametrize("splitter", [{}, {"splitter": "best"}])
def test_even_one_member_has_a_leaf_for_every_row(cls, splitter):
    model = cls(1, bootstrap=False, min_samples_leaf=1, **SMALL, **splitter).fit(X, y)
    assert np.allclose(model.predict(X), y, atol=1e-5)


@pytest.mark.parametrize("cls", FORESTS)
def test_error_and_importances_are_those_of_one_shard(cls):
    whole, cut = cls(random_state=0).fit(X, y), cls(**SMALL).fit(X, y)
    errors = [np.mean((model.predict(X_test) - y_test) ** 2) for model in (whole, cut)]
    assert errors[1] < 1.3 * errors[0]  # Members on one shard each have over twice the error.
    assert np.allclose(cut.feature_importances_, whole.feature_importances_, atol=0.08)


def test_haar_members_are_rotations_on_all_rows():
    model = daskrr.RandomRotationRegressor(12, rotation="haar", min_samples_leaf=1, **SMALL).fit(X, y)
    assert np.allclose([own.rotation.T @ own.rotation for own in model.estimators_], np.eye(5), atol=1e-6)
    assert np.allclose(model.predict(X), y, atol=1e-5)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 2},
        {"max_depth": 7},
        {"max_leaf_nodes": 5},
        {"max_leaf_nodes": 200},
        {"min_samples_leaf": 9},
        {"min_samples_leaf": 0.1},
        {"min_samples_split": 0.3},
        {"min_weight_fraction_leaf": 0.01},
        {"min_impurity_decrease": 0.002},
    ],
    ids=str,
)
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_limits_hold_for_the_joined_tree_and_leaves_are_means_of_their_rows(limit, classes):
    cls = daskrr.RandomForestClassifier if classes else daskrr.RandomForestRegressor
    target = labels % classes if classes else y
    model = cls(6, bootstrap=False, max_features=None, **SMALL, **limit).fit(X, target)
    dense = np.eye(classes)[target] if classes else y[:, None]
    for member, tree, counts in zip(model.estimators_, trees(model), rows_in_leaves(model), strict=True):
        assert tree.depth <= limit.get("max_depth", 99)
        assert tree.n_leaves == limit.get("max_leaf_nodes", tree.n_leaves) > 1
        least = limit.get("min_samples_leaf", limit.get("min_weight_fraction_leaf", 1))
        assert counts.min() >= (least * len(X) if least < 1 else least)
        assert tree.weights.sum() >= 0.9 * len(X)
        if np.array_equal(counts, tree.weights):
            leaves, found = member.apply(X), (member.predict_proba if classes else member.predict)(X)
            means = np.column_stack([np.bincount(leaves, own) / counts for own in dense.T])
            assert np.allclose(found.reshape(dense.shape), means[leaves], atol=1e-5)
    features = model._fitted.schema.encode(X, range(len(X)))
    for _, _, rows, left in naive.nodes(trees(model)[0], features):
        if left is not None:
            assert len(rows) >= limit.get("min_samples_split", 0) * len(X)
            gain = naive.gain(dense[rows], np.ones(len(rows)), left, "gini") / len(X)
            assert gain >= 0.99 * limit.get("min_impurity_decrease", 0) - 1e-12


def test_cost_complexity_pruning_leaves_a_tree_of_the_usual_size():
    given = {"splitter": "best", "bootstrap": False, "ccp_alpha": 0.003, "random_state": 0}
    models = daskrr.RandomForestRegressor(3, **given), daskrr.RandomForestRegressor(3, **given | SMALL)
    whole, cut = (np.mean([tree.n_leaves for tree in trees(model.fit(X, y))]) for model in models)
    assert 0.6 * whole < cut < 1.5 * whole


def test_weights_count_alike_in_all_cells():
    weight = np.where(X[:, 0] > 0, 1e7, 1e9) * rng.integers(3, size=len(X))
    model = daskrr.RandomForestRegressor(2, bootstrap=False, max_depth=2, **SMALL).fit(X, y, weight)
    assert np.average(model.predict(X), weights=weight) == pytest.approx(np.average(y, weights=weight), abs=1e-4)


def test_a_class_of_no_weight_is_never_predicted_though_it_fills_cells():
    model = daskrr.RandomRotationClassifier(6, class_weight={0: 0}, **SMALL).fit(X, labels)
    assert model.predict_proba(X)[:, 0].max() < 1e-6


@pytest.mark.parametrize("cls", [daskrr.RandomRotationRegressor, daskrr.RandomForestRegressor])
@pytest.mark.parametrize("weighted", [False, True])
def test_out_of_bag_rows_had_no_part_in_their_members(cls, weighted):
    noise, weight = rng.normal(size=len(X)), rng.integers(1, 9, size=len(X)) if weighted else None
    model = cls(40, oob_score=True, min_samples_leaf=1, **SMALL).fit(X, noise, weight)
    assert not np.isnan(model.oob_prediction_).any()
    assert abs(np.corrcoef(model.oob_prediction_, noise)[0, 1]) < 0.05
    assert np.corrcoef(model.predict(X), noise)[0, 1] > 0.8


def test_a_warm_start_equals_one_longer_fit_wherever_it_falls_in_a_group():
    model = daskrr.RandomRotationClassifier(13, oob_score=True, warm_start=True, **SMALL)
    expected = clone(model).fit(X, labels)
    for size in 3, 7, 13:
        model.set_params(n_estimators=size).fit(X, labels)
    assert np.array_equal(model.predict_proba(X_test), expected.predict_proba(X_test))
    assert np.array_equal(model.oob_decision_function_, expected.oob_decision_function_, equal_nan=True)


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_max_samples_is_a_share_of_the_whole_table(share):
    model = daskrr.RandomRotationRegressor(4, max_samples=share, **SMALL).fit(X, y)
    assert [tree.weights.sum() for tree in trees(model)] == pytest.approx([share * len(X)] * 4, rel=0.06)


@pytest.mark.parametrize("target", [np.zeros(len(X)), 1.0 * (X[:, 0] > 3)], ids=["constant", "rare"])
def test_a_table_is_cut_even_where_its_sample_is_pure(target):
    model = daskrr.RandomForestRegressor(1, bootstrap=False, **SMALL).fit(X, target)
    assert rows_in_leaves(model)[0].max() < len(X) / 10
    assert np.array_equal(model.predict(X), target)


def test_equal_rows_stay_in_one_cell_which_is_thinned_only_if_it_is_huge():
    flags = 1.0 * (X[:, :2] > 0.8)
    means = [y[(flags == row).all(1)].mean() for row in flags[:50]]
    model = daskrr.RandomForestRegressor(2, bootstrap=False, **SMALL)
    assert np.allclose(model.fit(flags, y).predict(flags[:50]), means, atol=1e-6)
    with patch.object(tops, "THINNED_FEATURES", 0):
        model.fit(flags, y)
    assert 1e-6 < np.abs(model.predict(flags[:50]) - means).max() < 0.15
    assert trees(model)[0].weights.sum() == pytest.approx(len(X), rel=0.1)


def test_sparse_rows_that_no_even_split_parts_are_not_taken_for_equal_ones():
    columns = np.arange(len(X)) % 300
    with patch.object(tops, "THINNED_FEATURES", 0):
        model = daskrr.RandomForestRegressor(1, bootstrap=False, shard_size="500kB").fit(np.eye(300)[columns], y)
    assert np.allclose(model.predict(np.eye(300)), np.bincount(columns, y) / 20, atol=1e-5)


@pytest.mark.parametrize("limit", [{"max_depth": 3}, {"max_leaf_nodes": 20}, {"min_impurity_decrease": 0.001}], ids=str)
def test_small_trees_differ_from_each_other_as_in_one_shard(limit):
    models = (daskrr.RandomForestClassifier(60, **limit, **own) for own in ({"random_state": 0}, SMALL))
    whole, cut = (model.fit(X, y > 0).score(X_test, y_test > 0) for model in models)
    assert cut > whole - 0.03


def test_a_huge_step_does_not_hide_the_rest_from_the_top_tree():
    target = X[:, 0] + 1e9 * (X[:, 1] > 1)
    top = trees(daskrr.RandomForestRegressor(1, **SMALL).fit(X, target))[0].splits[:4]
    assert set(top[:, 1]) <= {0, 1}


@pytest.mark.parametrize("rate", [0.05, 1, 7, 500])
def test_counts_by_hash_have_the_mean_of_their_rate(rate):
    counts = np.empty(100_000, np.float32)
    draw_counts(np.arange(len(counts)), 1, rate, np.empty(0), 0.0, True, counts)
    assert counts.mean() == pytest.approx(rate, rel=0.03)
    assert (counts == 0).mean() == pytest.approx(np.exp(-rate), abs=0.005)
