"""Weights of rows and classes, and what is scored out of bag."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.metrics import brier_score_loss

import daskrr
from tests.family import CLASSIFIERS, small

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 4))
RARE = (X[:, 0] + rng.normal(size=3000) > 1.8).astype(int)
LABELS = np.array(["no", "yes"])[RARE]


@pytest.mark.parametrize("cls", [daskrr.RandomForestClassifier, daskrr.RandomRotationClassifier])
def test_a_heavier_class_is_predicted_more_often(cls):
    models = [cls(40, class_weight=own, random_state=0).fit(X[:2000], RARE[:2000]) for own in (None, {1: 100})]
    plain, heavy = (model.predict(X[2000:]).mean() for model in models)
    assert heavy > 1.3 * plain


def test_a_bootstrap_is_drawn_by_weight_as_in_scikit_learn():
    kinds = daskrr.RandomForestClassifier, ensemble.RandomForestClassifier
    models = [cls(60, class_weight={1: 100}, random_state=0).fit(X[:2000], RARE[:2000]) for cls in kinds]
    ours, theirs = (model.predict_proba(X[2000:])[:, 1].mean() for model in models)
    assert ours == pytest.approx(theirs, rel=0.15)


@pytest.mark.parametrize(("labels", "key"), [(LABELS, "Yes"), (LABELS, "yes "), (RARE, "1"), (RARE.astype(str), 1)])
@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_a_class_weight_for_a_misspelled_label_is_refused(cls, labels, key):
    with pytest.raises(ValueError, match="class_weight"):
        small(cls, class_weight={key: 20}).fit(X, labels)


def test_a_class_weight_for_an_absent_class_gives_a_warning():
    with pytest.warns(UserWarning, match="maybe"):
        model = small(daskrr.RandomRotationClassifier, class_weight={"maybe": 20}).fit(X, LABELS)
    assert np.array_equal(model.predict(X), small(daskrr.RandomRotationClassifier).fit(X, LABELS).predict(X))


@pytest.mark.parametrize(
    ("cls", "first", "then"),
    [
        (daskrr.RandomRotationRegressor, {}, {}),
        (daskrr.RandomForestRegressor, {"max_samples": 1.0}, {"max_samples": 0.2}),
        (daskrr.ExtraTreesRegressor, {}, {"bootstrap": True}),
    ],
)
def test_a_warm_start_scores_no_row_with_a_member_that_saw_it(tmp_path, cls, first, then):
    noise = np.random.default_rng(1).normal(size=len(X))
    cls(30, random_state=0, min_samples_leaf=1, **first).fit(X, noise).save(tmp_path / "model")
    model = daskrr.load(tmp_path / "model").set_params(n_estimators=60, warm_start=True, oob_score=True, **then)
    assert model.fit(X, noise).oob_score_ < 0.01


@pytest.mark.parametrize("classes", [2, 3])
def test_the_brier_score_has_one_definition(classes):
    y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.5, 2][: classes - 1])
    model = small(daskrr.RandomRotationClassifier).fit(X[:2000], y[:2000], eval_set=(X[2000:], y[2000:]))
    expected = brier_score_loss(y[2000:], model.predict_proba(X[2000:]))
    assert model.eval_curve_[-1] == pytest.approx(expected)
    assert daskrr.evaluate(model, X[2000:], y[2000:])["brier"] == pytest.approx(expected)


def test_rows_of_a_heavy_class_are_scored_out_of_bag():
    rare = X[:, 0] > 2.2
    model = daskrr.RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0).fit(X, rare)
    assert not np.isnan(model.oob_decision_function_).any()


def test_a_count_and_a_share_of_rows_stay_apart_in_a_saved_warm_start(tmp_path):
    noise = np.random.default_rng(1).normal(size=len(X))
    model = daskrr.RandomForestRegressor(1, max_samples=1, warm_start=True, random_state=0).fit(X, noise)
    model.set_params(n_estimators=30, max_samples=1.0).fit(X, noise).save(tmp_path / "model")
    assert daskrr.load(tmp_path / "model").set_params(n_estimators=31, oob_score=True).fit(X, noise).oob_score_ < 0
