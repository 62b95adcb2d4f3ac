"""The estimators in scikit-learn's own checks and tools."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_friedman1
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import daskrr
from tests.family import ALL, CLASSIFIERS, REGRESSORS, small

EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    "Thresholds and bags are drawn from rows, so a repeated row is not the same draw as a heavier one. "
    "scikit-learn's forests are excused too.",
)
EXACT_WEIGHTS = (
    daskrr.DecisionTreeRegressor,
    daskrr.DecisionTreeClassifier,
    daskrr.ExtraTreesRegressor,
    daskrr.ExtraTreesClassifier,
)
HAAR = [small(cls, rotation="haar") for cls in (daskrr.RandomRotationRegressor, daskrr.RandomRotationClassifier)]


def expected_failures(estimator):
    return {} if isinstance(estimator, EXACT_WEIGHTS) else EXPECTED_FAILURES


@parametrize_with_checks(
    [*map(small, [*ALL, daskrr.RandomRotationQuantileRegressor]), *HAAR],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cls", REGRESSORS)
def test_pipeline_search_clone_and_pickle(cls):
    X, y = make_friedman1(400, random_state=0)
    step = cls.__name__.lower()
    search = GridSearchCV(make_pipeline(StandardScaler(), small(cls)), {f"{step}__min_samples_leaf": [3, 120]}, cv=3)
    best = search.fit(X, y).best_estimator_
    assert best[-1].min_samples_leaf == 3
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict(X), best.predict(X))
    assert np.array_equal(clone(best).fit(X, y).predict(X), best.predict(X))


@pytest.mark.parametrize("cls", REGRESSORS)
def test_permutation_importance_and_partial_dependence(cls):
    X, y = make_friedman1(1200, 7, random_state=0)
    model = small(cls).fit(X[:800], y[:800])
    drops = permutation_importance(model, X[800:], y[800:], n_repeats=2, random_state=0).importances_mean
    assert drops[:5].min() > drops[5:].max()
    curve = partial_dependence(model, X, [3], grid_resolution=5)["average"][0]
    assert (np.diff(curve) > 0).all()


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_calibration(cls):
    X, y = load_iris(return_X_y=True, as_frame=True)
    assert CalibratedClassifierCV(small(cls), cv=3).fit(X, y).score(X, y) > 0.9
