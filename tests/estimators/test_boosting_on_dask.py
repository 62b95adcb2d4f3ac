import contextlib
import os
import signal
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
from daskrr.learn.boosting import sequence, stages
from daskrr.pipeline import tracker
from tests.family import small
from tests.pipeline.tables import alone, assert_left_clean, assert_same, lazy, own_client

X, Y = make_friedman1(1500, 8, noise=1, random_state=0)
LABELS = np.digitize(Y, [12, 17])


@pytest.fixture
def short_tasks(monkeypatch):
    monkeypatch.setattr(sequence, "_REPORT_SECONDS", 0)


@pytest.fixture
def events(monkeypatch):
    seen = []
    monkeypatch.setattr(estimators, "watch", lambda *_: contextlib.nullcontext(seen.append))
    monkeypatch.setattr(tracker, "_INTERVAL", 0)
    return seen


@pytest.mark.parametrize("shard_size", ["32MB", "700kB"])
def test_threads_have_no_say_in_the_model(shard_size):
    rows, y = make_friedman1(20_000, 8, noise=1, random_state=0)
    one, three = (
        Regressor(10, loss="huber", shard_size=shard_size, n_jobs=n, random_state=0).fit(rows, y) for n in (1, 3)
    )
    assert_same(one, three, rows)


@pytest.mark.parametrize("options", [{}, {"n_estimators": 10, "loss": "quantile"}], ids=str)
def test_a_cluster_fits_the_same_model_on_one_shard(client, options):
    model = Regressor(**options, random_state=0)
    assert_same(model.fit(lazy(X, 3), Y, eval_set=(lazy(X, 2), Y)), alone(model, X, Y), X)
    assert_left_clean(client)


def test_a_lost_worker_costs_one_stage_and_the_scores_of_its_shards(events):
    model, tasks = Regressor(80, shard_size="30kB", random_state=0), []

    def kill(rounds, loss):
        if rounds == 60:
            tasks.append(len(client.get_task_stream()))
            os.kill(next(iter(client.cluster.workers.values())).pid, signal.SIGKILL)

    with own_client(2) as client:
        client.get_task_stream()
        model.fit(lazy(X, 3), Y, callback=kill)
        later = [task["key"][0].split("-")[1] for task in client.get_task_stream()[tasks[0] :]]
    assert 0 < events[-1].redone <= 8 and "resume" in later
    assert later.count("fit") <= 20 + 8
    assert_same(model, alone(model, X, Y), X)


def test_scores_of_many_classes_count_in_a_shards_size(events):
    for classes in 2, 50:
        Classifier(1, shard_size="100kB").fit(X, np.arange(len(X)) % classes)
    assert [event.shards for event in events if event.stage == "done"] == [1, 7]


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
    fetch, legs = stages.fetch, []

    def lose_the_third_leg(runner, name, *rest):
        legs.extend([runner] * (name == "sums"))
        if name == "sums" and len(legs) == 3:
            raise CancelledError
        return fetch(runner, name, *rest)

    monkeypatch.setattr(stages, "fetch", lose_the_third_leg)
    remote = small(Classifier, **options).fit(X, LABELS, eval_set=(X, LABELS))
    assert legs[-1] is not legs[0]
    assert events[-1].done == events[-1].total == len(remote.estimators_)
    np.testing.assert_array_equal(remote.predict_proba(X), local.predict_proba(X))
    np.testing.assert_array_equal(remote.eval_curve_, local.eval_curve_)


def test_dask_frames_fit_and_predict_as_pandas_does():
    frame = pd.DataFrame(X).add_prefix("x").assign(town=np.array(list("uvwxyz"))[np.arange(len(X)) % 6])
    rows, options = dd.from_pandas(frame, 3), {"n_estimators": 3}
    eager = small(Classifier, **options).fit(frame, LABELS, eval_set=(frame, LABELS))
    model = small(Classifier, **options).fit(rows, LABELS, eval_set=(rows, LABELS))
    np.testing.assert_allclose(model.eval_curve_, eager.eval_curve_, 1e-13)
    np.testing.assert_array_equal(model.decision_function(rows).compute(), eager.decision_function(frame))
    staged = dask.compute(*model.staged_predict_proba(rows))
    np.testing.assert_array_equal(staged, list(eager.staged_predict_proba(frame)))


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
