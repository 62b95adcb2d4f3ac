"""An ended fit's last status is that of the fitted model."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import daskrr
from daskrr.monitoring.sender import open_page
from tests.family import ALL, small
from tests.pipeline.tables import lazy, numbers, wait_until

X, Y = numbers()
SORTED = np.argsort(np.abs(Y))


@pytest.fixture(scope="module")
def last_fit(start_cluster):
    with start_cluster(n_workers=1) as dashboard:
        assert open_page(dashboard.client) == dashboard.url + "/daskrr" and not dashboard.fits()

        def fit(model, *data, state="done", **options):
            before = set(dashboard.fits())
            with dashboard.client.as_current():
                if state == "done":
                    model.fit(*data, **options)
                else:
                    with pytest.raises(ZeroDivisionError):
                        model.fit(*data)
            wait_until(lambda: set(dashboard.fits()) - before)
            return dashboard.wait_for(*set(dashboard.fits()) - before, state=state)

        yield fit


def assert_describes(status, model):
    assert (status["rows"], status["columns"], status["kept"]) == (*X.shape, len(model.estimators_))
    shares = enumerate(getattr(model, "feature_importances_", []))
    assert dict(status["importances"]) == {f"x{j}": share for j, share in shares}


@pytest.mark.parametrize("cls", ALL)
def test_the_last_status_has_the_models_own_curve_and_importances(last_fit, cls):
    model = small(cls)
    y = np.digitize(Y, [-1, 1]) if is_classifier(model) else Y
    status = last_fit(model, X, y, eval_set=(lazy(X[SORTED], 4), y[SORTED]))
    assert_describes(status, model)
    assert status["curve"] == [list(point) for point in enumerate(model.eval_curve_, 1)]
    assert (status["score"], status["estimated"]) == (model.eval_curve_[-1], False)


@pytest.mark.parametrize("cls", [daskrr.RandomRotationQuantileRegressor, daskrr.RandomRotationDensity])
def test_a_model_with_no_curve_claims_no_score(last_fit, cls):
    status = last_fit(model := small(cls), X, Y)
    assert_describes(status, model)
    assert (status["curve"], status["score"], status["parameters"]) == (
        [],
        None,
        {"n_estimators": "12", "random_state": "0"},
    )


def test_a_warm_start_ends_on_the_whole_forests_out_of_bag_error(last_fit, tmp_path):
    model = small(daskrr.RandomRotationRegressor, oob_score=True, warm_start=True, checkpoint=tmp_path).fit(X, Y)
    status = last_fit(model.set_params(n_estimators=14), X, Y)
    assert status["curve"] == [[14, status["score"]]] and "checkpoint" not in status["parameters"]
    assert status["score"] == pytest.approx(np.nanmean((model.oob_prediction_ - Y) ** 2))


def test_an_early_stop_gives_the_rounds_kept_and_their_score(last_fit):
    model = daskrr.RandomRotationBoostingRegressor(900, learning_rate=0.5, early_stopping=True, random_state=0)
    status = last_fit(model, X, Y)
    assert_describes(status, model)
    assert (status["planned"], status["score"]) == (900, model.eval_curve_.min()) and status["done"] > status["kept"]


def test_a_fit_whose_oob_score_raises_has_failed(last_fit):
    model = small(daskrr.RandomRotationRegressor, oob_score=lambda y, prediction: 1 / 0)
    assert "ZeroDivisionError" in last_fit(model, X, Y, state="failed")["error"]
