import contextlib
from concurrent.futures import CancelledError

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

from daskrr import RandomRotationBoostingClassifier as Classifier
from daskrr import RandomRotationBoostingRegressor as Regressor
from daskrr.estimators import base as estimators
from daskrr.learn import boosting
from daskrr.pipeline import tracker
from tests.family import small

X, Y = make_friedman1(1500, 8, noise=1, random_state=0)
LABELS = np.digitize(Y, [12, 17])


@pytest.fixture
def short_tasks(monkeypatch):
    monkeypatch.setattr(boosting, "_TASK_SECONDS", 0.002)


@pytest.fixture
def events(monkeypatch):
    seen = []
    monkeypatch.setattr(estimators, "watch", lambda *_: contextlib.nullcontext(seen.append))
    monkeypatch.setattr(tracker, "_INTERVAL", 0)
    return seen


def test_the_model_does_not_depend_on_how_rounds_are_cut_into_tasks(request):
    whole = small(Regressor, loss="huber").fit(X, Y).predict(X)
    request.getfixturevalue("short_tasks")
    np.testing.assert_array_equal(small(Regressor, loss="huber").fit(X, Y).predict(X), whole)


@pytest.mark.parametrize(("cls", "y"), [(Regressor, Y), (Classifier, LABELS)])
def test_a_cluster_fits_the_same_model_from_a_dask_array(client, events, cls, y):
    options = {"shard_size": "45kB", "early_stopping": True, "n_iter_no_change": 3, "n_estimators": 10}
    weight = 1 + X[:, 7]
    with dask.config.set(scheduler="threads"):
        local = small(cls, **options).fit(X, y, weight)
    remote = small(cls, **options).fit(da.from_array(X, (400, 8)), da.from_array(y, 700), weight)
    assert "local" not in events[-1].by_worker
    np.testing.assert_array_equal(remote.eval_curve_, local.eval_curve_)
    np.testing.assert_array_equal(remote.predict(X), local.predict(X))


def test_a_fit_goes_on_from_its_rounds_when_the_cluster_loses_its_tasks(client, short_tasks, events, monkeypatch):
    options = {"n_estimators": 8, "shard_size": "45kB", "rotation": "haar"}
    with dask.config.set(scheduler="threads"):
        local = small(Classifier, **options).fit(X, LABELS, eval_set=(X, LABELS))
    fetch, legs = boosting.fetch, []

    def lose_the_third_leg(runner, name, *rest):
        legs.extend([runner] * (name == "members"))
        if name == "members" and len(legs) == 3:
            raise CancelledError
        return fetch(runner, name, *rest)

    monkeypatch.setattr(boosting, "fetch", lose_the_third_leg)
    remote = small(Classifier, **options).fit(X, LABELS, eval_set=(X, LABELS))
    assert legs[-1] is not legs[0]
    assert events[-1].done == events[-1].total == len(remote.estimators_)
    np.testing.assert_array_equal(remote.predict_proba(X), local.predict_proba(X))
    np.testing.assert_array_equal(remote.eval_curve_, local.eval_curve_)


def test_dask_frames_fit_and_predict_as_pandas_does():
    frame = pd.DataFrame(X).add_prefix("x").assign(town=np.array(list("uvwxyz"))[np.arange(len(X)) % 6])
    lazy, options = dd.from_pandas(frame, 3), {"n_estimators": 3}
    eager = small(Classifier, **options).fit(frame, LABELS, eval_set=(frame, LABELS))
    model = small(Classifier, **options).fit(lazy, LABELS, eval_set=(lazy, LABELS))
    np.testing.assert_array_equal(model.eval_curve_, eager.eval_curve_)
    np.testing.assert_array_equal(model.decision_function(lazy).compute(), eager.decision_function(frame))
    stages = dask.compute(*model.staged_predict_proba(lazy))
    np.testing.assert_array_equal(stages, list(eager.staged_predict_proba(frame)))


def test_progress_and_held_out_loss_are_reported_while_rounds_run(short_tasks, events):
    model = small(Regressor, n_estimators=500, learning_rate=0.8, early_stopping=True, n_iter_no_change=4).fit(X, Y)
    rounds, last = len(model.eval_curve_), events[-1]
    assert [event.done for event in events if event.stage == "growing"] == list(range(rounds + 1))
    assert (last.stage, last.done, last.total) == ("done", rounds, rounds)
    assert last.curve == tuple(enumerate(model.eval_curve_, 1))
    assert last.curve_name == "held-out squared error"


def test_a_failed_fit_is_reported(events):
    with pytest.raises(ValueError, match="NaN"):
        Regressor().fit(X, np.full(len(X), np.nan))
    assert events[-1].stage == "failed"
