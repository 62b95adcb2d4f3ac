import doctest
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.metrics import log_loss, mean_pinball_loss, mean_squared_error

import daskrr
from daskrr import RandomRotationBoostingClassifier as Classifier
from daskrr import RandomRotationBoostingRegressor as Regressor
from daskrr.estimators import boosting
from tests.family import small

X, Y = make_friedman1(3000, 8, noise=1, random_state=0)
TRAIN, TEST = slice(1000), slice(1000, None)
LOSSES = ["squared_error", "absolute_error", "huber", "quantile"]
FRIEDMAN = {"rotation": "none", "subsample": 1.0, "max_leaf_nodes": None, "min_samples_leaf": 1, "l2_regularization": 0}


def labels(classes):
    return np.digitize(Y, np.quantile(Y, np.arange(1, classes) / classes))


def test_docstring_examples_run():
    results = doctest.testmod(boosting)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("loss", LOSSES)
def test_without_rotation_regression_agrees_with_scikit_learn(loss):
    shared = {"n_estimators": 60, "learning_rate": 0.2, "max_depth": 3, "loss": loss, "random_state": 0}
    models = Regressor(**shared, **FRIEDMAN), GradientBoostingRegressor(**shared)
    ours, theirs = (model.fit(X[TRAIN], Y[TRAIN]).predict(X[TEST]) for model in models)
    error = partial(mean_pinball_loss, Y[TEST], alpha=0.9 if loss == "quantile" else 0.5)
    assert error(ours) == pytest.approx(error(theirs), rel=0.12)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.95


@pytest.mark.parametrize("classes", [2, 3])
def test_without_rotation_classification_agrees_with_scikit_learn(classes):
    shared, y = {"n_estimators": 40, "max_depth": 3, "random_state": 0}, labels(classes)
    models = Classifier(**shared, **FRIEDMAN), GradientBoostingClassifier(**shared)
    ours, theirs = (model.fit(X[TRAIN], y[TRAIN]).predict_proba(X[TEST]) for model in models)
    assert log_loss(y[TEST], ours) == pytest.approx(log_loss(y[TEST], theirs), rel=0.06)
    assert np.abs(ours - theirs).mean() < 0.06


@pytest.mark.parametrize("rotation", ["guided", "haar"])
def test_rotation_helps_on_an_oblique_target(rotation):
    y = np.sin(4 * (X[:, 0] - X[:, 1] + X[:, 2]))
    models = [small(Regressor, rotation=name).fit(X[TRAIN, :3], y[TRAIN]) for name in (rotation, "none")]
    rotated, plain = (mean_squared_error(y[TEST], model.predict(X[TEST, :3])) for model in models)
    assert rotated < 0.7 * plain


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9])
def test_a_quantile_covers_its_share_of_new_rows(alpha):
    y = 3 * X[:, 0] + (0.5 + X[:, 1]) * np.random.default_rng(0).normal(size=len(X))
    model = Regressor(60, loss="quantile", alpha=alpha, max_depth=2, random_state=0).fit(X[TEST], y[TEST])
    below = y[TRAIN] < model.predict(X[TRAIN])
    assert below.mean() == pytest.approx(alpha, abs=0.04)
    assert below[X[TRAIN, 0] > 0.5].mean() == pytest.approx(alpha, abs=0.06)


def test_a_far_quantile_gets_leaves_with_rows_beyond_it():
    assert small(Regressor, loss="quantile", alpha=0.02, n_estimators=1).fit(X, Y).min_samples_leaf_ > 100


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_shrug_off_wild_targets(loss):
    y = np.where(np.arange(len(Y)) % 50, Y, 1e12)
    assert small(Regressor, loss=loss).fit(X[TRAIN], y[TRAIN]).score(X[TEST], Y[TEST]) > 0.75


def test_huber_learns_a_target_that_is_nearly_always_zero():
    y = 1.0 * (X[:, 0] > 0.95)
    assert small(Regressor, loss="huber").fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > 0.8


@pytest.mark.parametrize("loss", LOSSES)
def test_a_constant_target_is_predicted_exactly(loss):
    model = small(Regressor, loss=loss).fit(X[:50], np.full(50, 0.1))
    assert set(model.predict(X)) == {0.1}
    assert not model.feature_importances_.any()


@pytest.mark.parametrize("shard_size", ["128MB", "25kB"])
def test_each_stage_is_the_model_of_that_many_rounds(shard_size):
    long, short = (small(Regressor, n_estimators=n, shard_size=shard_size).fit(X[TRAIN], Y[TRAIN]) for n in (9, 4))
    stages = list(long.staged_predict(X[TEST]))
    assert len(stages) == long.n_iter_ == 9
    np.testing.assert_array_equal(stages[3], short.predict(X[TEST]))
    np.testing.assert_array_equal(stages[-1], long.predict(X[TEST]))


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_probabilities_labels_and_stages_agree(classes):
    names = np.array(list("abcd"))[labels(classes)]
    model = small(Classifier, n_estimators=5).fit(X[TRAIN], names[TRAIN])
    scores, chances = model.decision_function(X), model.predict_proba(X)
    expected = np.column_stack([expit(-scores), expit(scores)]) if classes == 2 else softmax(scores, 1)
    np.testing.assert_allclose(chances, expected, atol=1e-12)
    np.testing.assert_array_equal(list(model.staged_decision_function(X))[-1], scores)
    np.testing.assert_array_equal(list(model.staged_predict_proba(X))[-1], chances)
    np.testing.assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))
    assert len(model.estimators_) == 5


def test_members_steps_add_up_to_the_scores():
    model = small(Classifier, n_estimators=4).fit(X[TRAIN], labels(3)[TRAIN])
    steps = sum(member.predict(X) for member in model.estimators_)
    priors = np.log(np.bincount(labels(3)[TRAIN]) / 1000)
    np.testing.assert_allclose(steps + priors, model.decision_function(X), atol=1e-10)


@pytest.mark.parametrize("shard_size", ["128MB", "25kB"])
def test_eval_curve_is_the_loss_of_each_stage(shard_size):
    y = labels(3)
    model = small(Classifier, n_estimators=6, shard_size=shard_size)
    model.fit(X[TRAIN], y[TRAIN], eval_set=(X[TEST], y[TEST]))
    expected = [log_loss(y[TEST], chances) for chances in model.staged_predict_proba(X[TEST])]
    np.testing.assert_allclose(model.eval_curve_, expected)


@pytest.mark.parametrize("eval_set", [None, (X[TEST], Y[TEST])], ids=["share", "eval_set"])
def test_early_stopping_keeps_the_rounds_up_to_the_lowest_loss(eval_set):
    model = small(Regressor, n_estimators=5000, learning_rate=0.6, early_stopping=True, n_iter_no_change=5)
    model.fit(X[TRAIN], Y[TRAIN], eval_set=eval_set)
    assert len(model.estimators_) == model.n_iter_ == model.eval_curve_.argmin() + 1 < 200
    assert len(model.eval_curve_) == model.n_iter_ + 5


def test_held_out_rows_are_not_trained_on():
    coins = np.random.default_rng(0).integers(2, size=1000)
    model = small(Classifier, early_stopping=True, validation_fraction=0.3, rotation="none").fit(X[TRAIN], coins)
    assert model.eval_curve_.min() > 0.67


def test_early_stopping_leaves_a_class_of_one_row_in_training():
    y = np.r_[2, labels(2)[1:200]]
    model = small(Classifier, early_stopping=True, validation_fraction=0.9, n_estimators=1).fit(X[:200], y)
    assert model.predict_proba(X[:1])[0, 2] > 0.004


def test_a_table_too_small_to_hold_rows_out_runs_all_rounds():
    model = small(Regressor, early_stopping=True, n_estimators=25).fit(X[:5], Y[:5])
    assert model.n_iter_ == 25
    assert not hasattr(model, "eval_curve_")


def test_importances_follow_the_gain_and_not_the_late_rounds():
    y = 2 * X[:, 0] + X[:, 1] + np.random.default_rng(0).normal(0, 0.1, len(X))
    importances = Regressor(random_state=0).fit(X[TRAIN], y[TRAIN]).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[0] > 2 * importances[1] > 4 * importances[2:].sum()


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_heavier_rows_decide(loss):
    rows, y = np.vstack([X[:300]] * 2), np.r_[Y[:300], -Y[:300]]
    model = small(Regressor, loss=loss).fit(rows, y, np.repeat([1e6, 1e3], 300))
    assert model.score(X[:300], Y[:300]) > 0.85


def test_class_weights_are_sample_weights_by_class():
    y = labels(2)[TRAIN]
    by_class = small(Classifier, class_weight={1: 8}, rotation="none").fit(X[TRAIN], y).predict_proba(X)
    by_row = small(Classifier, rotation="none").fit(X[TRAIN], y, 1 + 7 * y).predict_proba(X)
    np.testing.assert_array_equal(by_class, by_row)
    assert by_row[:, 1].mean() > 0.53


def test_a_class_of_weight_zero_is_not_predicted():
    model = small(Classifier, class_weight={0: 0}).fit(X[TRAIN], labels(3)[TRAIN])
    assert model.predict_proba(X)[:, 0].max() < 1e-3


def test_a_rare_class_is_learned():
    rows, y = make_classification(12_000, 8, weights=[0.99], flip_y=0, class_sep=1.5, random_state=0)
    chances = Classifier(60, random_state=0).fit(rows[:6000], y[:6000]).predict_proba(rows[6000:])
    assert log_loss(y[6000:], chances) < 0.6 * log_loss(y[6000:], np.full(6000, 0.01))


def test_shards_of_sorted_rows_make_one_model():
    order = np.argsort(Y[TEST])
    model = small(Regressor, shard_size="40kB").fit(X[TEST][order], Y[TEST][order])
    assert len(model.estimators_) == 30
    assert model.score(X[TRAIN], Y[TRAIN]) > 0.88


def test_text_codes_and_gaps_are_learned_and_saved(tmp_path):
    code = np.arange(1000) % 12
    frame = pd.DataFrame({"code": code, "town": np.array(list("uvwxyz"))[(X[TRAIN, 0] * 6).astype(int)]})
    frame["size"] = np.where(X[TRAIN, 1] > 0.7, np.nan, X[TRAIN, 2])
    y = (code % 3 == 0) + (frame.town == "w").astype(int) + frame["size"].isna()
    model = small(Classifier, categorical_features=["code"], early_stopping=True).fit(frame, y)
    assert model.score(frame, y) > 0.97
    model.save(tmp_path / "model")
    loaded = daskrr.load(tmp_path / "model")
    np.testing.assert_array_equal(list(loaded.staged_predict_proba(frame))[-1], model.predict_proba(frame))
    np.testing.assert_array_equal(loaded.eval_curve_, model.eval_curve_)


def test_several_outputs_are_refused():
    with pytest.raises(ValueError, match="y has 2 outputs"):
        Regressor().fit(X, X[:, :2])


@pytest.mark.parametrize(
    ("cls", "name", "value"),
    [
        (Regressor, "loss", "log_loss"),
        (Regressor, "alpha", 1),
        (Regressor, "subsample", 0),
        (Regressor, "learning_rate", 0),
        (Classifier, "validation_fraction", 1.0),
        (Classifier, "class_weight", "balanced_subsample"),
    ],
)
def test_a_bad_parameter_is_named(cls, name, value):
    with pytest.raises(ValueError, match=name):
        cls(**{name: value}).fit(X, labels(2))
