import joblib
import numpy as np
import pytest
from dask_ml import model_selection as dask_ml
from sklearn import model_selection as sklearn

from daskrr import RandomRotationClassifier, RandomRotationRegressor
from tests.family import small
from tests.pipeline.tables import alone, assert_same, lazy, numbers, numbers_for

GRID = {"max_depth": [1, 6]}


def test_train_test_split_feeds_fit_and_predict(client):
    model, (X, y) = small(RandomRotationRegressor), numbers()
    X_train, X_test, y_train, _ = dask_ml.train_test_split(lazy(X, 3), lazy(y, 3), random_state=0)
    expected = alone(model, X_train.compute(), y_train.compute()).predict(X_test.compute())
    np.testing.assert_array_equal(model.fit(X_train, y_train).predict(X_test).compute(), expected)


@pytest.mark.parametrize("cls", [RandomRotationRegressor, RandomRotationClassifier])
@pytest.mark.parametrize(
    ("search", "options"), [(dask_ml.GridSearchCV, {}), (dask_ml.RandomizedSearchCV, {"n_iter": 2})]
)
def test_dask_ml_searches_find_and_refit_the_best_candidate(client, cls, search, options):
    X, y = numbers_for(small(cls))
    found = search(small(cls), GRID, cv=2, **options).fit(lazy(X, 2), lazy(y, 2))
    assert_same(found.best_estimator_, alone(small(cls, max_depth=6), X, y), X)


def test_nested_cross_validation_on_joblibs_dask_backend_scores_the_same(client):
    X, y = numbers(400)
    search = sklearn.GridSearchCV(small(RandomRotationRegressor, n_estimators=4), GRID, cv=2)
    expected = [alone(search, X[fit], y[fit]).score(X[held], y[held]) for fit, held in sklearn.KFold(3).split(X)]
    with joblib.parallel_config("dask"):
        found = sklearn.cross_val_score(search.set_params(n_jobs=2), X, y, cv=3, n_jobs=2, error_score="raise")
    assert found.tolist() == expected
