"""What the forests' parameters and fitted attributes mean."""

import multiprocessing

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.metrics import mean_absolute_error

import daskrr
from daskrr import RandomRotationClassifier, RandomRotationRegressor
from daskrr.learn import plan
from tests.family import FOREST_CLASSIFIERS, FOREST_REGRESSORS, small

X, y = make_friedman1(1000, 8, noise=0.5, random_state=0)
X_test, y_test = make_friedman1(1000, 8, noise=0.5, random_state=1)
labels = np.digitize(y, [10, 13, 16, 19])
rotations = pytest.mark.parametrize("rotation", ["guided", "haar", "none"])


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"rotation": "pca"},
        {"criterion": "gini"},
        {"criterion": "poisson"},
        {"ccp_alpha": 0.1},
        {"splitter": None},
        {"max_depth": 0},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.0},
        {"min_samples_leaf": True},
        {"max_leaf_nodes": 1},
        {"min_weight_fraction_leaf": 0.6},
        {"min_impurity_decrease": np.nan},
        {"max_features": 1.5},
        {"max_features": [1]},
        {"bootstrap": "yes"},
        {"oob_score": True, "bootstrap": False},
        {"max_samples": 10, "bootstrap": False},
        {"max_samples": 0.0},
        {"categorical_features": "a"},
        {"shard_size": "large"},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        RandomRotationRegressor(**wrong).fit(X, y)


def test_the_default_beats_a_random_forest_on_a_smooth_target():
    peer = ensemble.RandomForestRegressor(30, random_state=0).fit(X, y)
    ours = RandomRotationRegressor(30, random_state=0).fit(X, y)
    assert 1 - ours.score(X_test, y_test) < 0.7 * (1 - peer.score(X_test, y_test))


def test_the_pilot_keeps_to_the_columns_where_the_target_is_made_of_steps():
    steps, steps_test = (3.0 * ((Z[:, 0] > 0.3) & (Z[:, 1] < 0.6)) + 2 * (Z[:, 2] > 0.8) for Z in (X, X_test))
    assert RandomRotationRegressor(30, random_state=0).fit(X, steps).score(X_test, steps_test) > 0.98


@rotations
def test_the_prediction_is_the_mean_of_the_members(rotation):
    model = small(RandomRotationRegressor, rotation=rotation).fit(X, y)
    assert np.array_equal(model.predict(X_test), sum(member.predict(X_test) for member in model.estimators_) / 12)
    model = small(RandomRotationClassifier, rotation=rotation, calibrate=False).fit(X, labels)
    assert np.allclose(model.predict_proba(X), sum(member.predict_proba(X) for member in model.estimators_) / 12, 1e-6)
    assert np.array_equal(model.apply(X), np.transpose([member.apply(X) for member in model.estimators_]))


def test_haar_members_are_rotations_and_the_first_is_the_identity():
    first, *others = small(RandomRotationRegressor, rotation="haar").fit(X, y).estimators_
    assert np.array_equal(first.rotation, np.eye(8))
    assert np.allclose([member.rotation.T @ member.rotation for member in others], np.eye(8), atol=1e-6)


@rotations
def test_threads_do_not_change_the_model(rotation):
    one, two = (small(RandomRotationRegressor, rotation=rotation, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    many = np.tile(X_test, (12, 1))
    assert np.array_equal(one.predict(many), two.predict(many))
    assert np.array_equal(one.feature_importances_, two.feature_importances_)


@rotations
def test_several_outputs(rotation):
    Y, Y_test = (np.c_[target, 10 * Z[:, 5], np.ones(1000)] for Z, target in ((X, y), (X_test, y_test)))
    model = small(RandomRotationRegressor, rotation=rotation).fit(X, Y)
    assert model.n_outputs_ == 3
    assert (np.mean((model.predict(X_test) - Y_test) ** 2, axis=0) <= 0.35 * Y_test.var(0) + 1e-20).all()


def test_auto_leaves_are_large_on_noise_and_small_on_signal():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(6000, 3))
    assert small(RandomRotationRegressor).fit(Z, 0.3 * Z[:, 0] + rng.normal(size=6000)).min_samples_leaf_ >= 8
    assert small(RandomRotationRegressor).fit(Z, np.sin(3 * Z).sum(1)).min_samples_leaf_ <= 2
    assert small(RandomRotationRegressor, rotation="haar").fit(Z, rng.normal(size=6000)).min_samples_leaf_ == 1


def test_auto_bounds_the_leaves_of_a_large_table():
    Z = np.random.default_rng(0).normal(size=(400_000, 2))
    model = RandomRotationRegressor(1, rotation="none").fit(Z, Z.sum(1))
    assert 0.5 * plan.AUTO_LEAVES < model.estimators_[0].get_n_leaves() < 1.1 * plan.AUTO_LEAVES


@pytest.mark.parametrize(("max_features", "seen"), [(1, 1), (0.25, 3), ("sqrt", 3), (6, 6), (None, 12)])
def test_a_node_sees_exactly_max_features_columns(max_features, seen):
    Z = np.random.default_rng(0).normal(size=(60, 12))
    model = daskrr.RandomForestRegressor(600, max_depth=1, max_features=max_features, bootstrap=False, random_state=0)
    assert model.fit(Z, Z[:, 9]).feature_importances_[9] == pytest.approx(seen / 12, abs=0.05)


def test_max_samples_sets_how_many_rows_a_member_draws():
    def leaves(**parameters):
        return small(RandomRotationRegressor, rotation="haar", **parameters).fit(X, y).estimators_[1].get_n_leaves()

    assert (leaves(), leaves(max_samples=200), leaves(max_samples=0.3)) == (1000, 200, 300)
    assert leaves(bootstrap=True) == pytest.approx(632, abs=40)


@pytest.mark.parametrize("cls", FOREST_CLASSIFIERS)
def test_class_weights_act_as_sample_weights(cls):
    Z, rare = np.zeros((1000, 1)), np.arange(1000) < 100
    for weights, share in ({True: 3}, 0.25), ("balanced", 0.5), ("balanced_subsample", 0.5), ({True: 0}, 0):
        assert small(cls, class_weight=weights).fit(Z, rare).predict_proba(Z)[0, 1] == pytest.approx(share, abs=0.02)
    by_row = small(cls).fit(Z, rare, 1 + 2 * rare)
    assert np.array_equal(by_row.predict_proba(Z), small(cls, class_weight={True: 3}).fit(Z, rare).predict_proba(Z))


@pytest.mark.parametrize("cls", FOREST_CLASSIFIERS)
def test_out_of_bag_accuracy_estimates_held_out_accuracy(cls):
    Z, digits = load_digits(return_X_y=True)
    model = small(cls, n_estimators=60, oob_score=True, bootstrap=True).fit(Z[::2], digits[::2])
    assert np.allclose(model.oob_decision_function_.sum(1), 1)
    assert model.oob_score_ == pytest.approx(model.score(Z[1::2], digits[1::2]), abs=0.025)
    assert not hasattr(model.set_params(oob_score=False).fit(Z[:50], digits[:50]), "oob_score_")


def test_oob_score_may_be_a_metric():
    model = small(RandomRotationRegressor, n_estimators=40, oob_score=mean_absolute_error).fit(X, y)
    assert model.oob_score_ == pytest.approx(np.abs(model.oob_prediction_ - y).mean())


def test_eval_curve_is_the_error_of_the_first_members():
    model = small(RandomRotationRegressor).fit(X, y, eval_set=(X_test, y_test))
    sums = np.cumsum([member.predict(X_test) for member in model.estimators_], axis=0)
    assert np.allclose(model.eval_curve_, ((sums / np.arange(1, 13)[:, None] - y_test) ** 2).mean(1))
    model = small(RandomRotationClassifier).fit(X[:500], labels[:500], eval_set=(X[500:], labels[500:]))
    brier = ((model.predict_proba(X[500:]) - np.eye(5)[labels[500:]]) ** 2).sum(1).mean()
    assert model.eval_curve_[-1] == pytest.approx(brier)
    with pytest.raises(ValueError, match="In eval_set: X has 7 features"):
        model.fit(X, labels, eval_set=(X[:, 1:], labels))


@pytest.mark.parametrize("cls", FOREST_REGRESSORS)
def test_warm_start_gives_the_model_of_one_longer_fit(cls):
    model = small(cls, n_estimators=5).fit(X, y).set_params(warm_start=True, n_estimators=12)
    assert np.array_equal(model.fit(X, y).predict(X_test), small(cls).fit(X, y).predict(X_test))
    for other in (X[1:], y[1:]), (X, y + 1), (X * 2, y), (X + 1, y):
        with pytest.raises(ValueError, match="warm_start needs the same rows"):
            model.set_params(n_estimators=15).fit(*other)
    with pytest.raises(ValueError, match="n_estimators must be at least"):
        model.set_params(n_estimators=3).fit(X, y)
    assert len(model.estimators_) == 12


@pytest.mark.parametrize(
    "name", [f"{a}{b}" for a in ("RandomForest", "ExtraTrees") for b in ("Regressor", "Classifier")]
)
def test_forests_have_scikit_learn_s_defaults_for_all_its_parameters(name):
    ours, theirs = getattr(daskrr, name)().get_params(), getattr(ensemble, name)().get_params()
    assert set(theirs) - set(ours) == set()
    assert all(ours[key] == theirs[key] for key in set(theirs) & set(ours))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson", "gini", "entropy"])
@pytest.mark.parametrize("limits", [{}, {"max_features": 3, "min_samples_leaf": 4}, {"ccp_alpha": 0.01}], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_exact_tree_is_scikit_learn_s(criterion, limits, weighted):
    kind = "DecisionTreeClassifier" if criterion in ("gini", "entropy") else "DecisionTreeRegressor"
    target, weight = labels if "Class" in kind else y, np.random.default_rng(0).random(400) + 0.1 if weighted else None
    ours, theirs = (
        getattr(home, kind)(criterion=criterion, random_state=7, **limits).fit(X[:400], target[:400], weight)
        for home in (daskrr, tree)
    )
    assert np.array_equal(ours.predict(X_test), theirs.predict(X_test))
    assert np.allclose(ours.feature_importances_, theirs.feature_importances_)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


def test_absolute_error_puts_weighted_medians_in_the_leaves():
    model = RandomRotationRegressor(3, criterion="absolute_error")
    assert model.fit(np.zeros((4, 2)), [1, 2, 3, 100], [1, 1, 5, 2]).predict([[0, 0]]) == 3


@rotations
@pytest.mark.parametrize("splitter", ["sampled", "random", "best"])
def test_every_splitter_learns_under_every_rotation(rotation, splitter):
    Z, kinds = make_classification(900, 6, n_informative=4, n_classes=4, n_clusters_per_class=1, random_state=0)
    model = small(RandomRotationClassifier, rotation=rotation, splitter=splitter).fit(Z[:600], kinds[:600])
    assert model.score(Z[600:], kinds[600:]) > 0.8


def test_a_wide_table_mixes_few_columns_and_finds_the_useful_ones():
    Z = np.random.default_rng(0).normal(size=(1500, 1200))
    target = Z[:, 1100] + Z[:, 3] - Z[:, 640]
    model = small(RandomRotationRegressor).fit(Z[:1000], target[:1000])
    assert model.score(Z[1000:], target[1000:]) > 0.9
    assert np.count_nonzero(model.estimators_[0].rotation[:, 1200:].any(1)) <= 64


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_predict_on_threads():
    model, many = small(RandomRotationRegressor, n_jobs=2).fit(X, y), np.tile(X_test, (12, 1))
    expected = model.predict(many)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(model.predict, [many]).get(60), expected)
