import os
import pickle
import subprocess
import sys
import tracemalloc
import warnings
from datetime import date
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from dask.dataframe.utils import assert_eq

from daskrr import ExtraTreesRegressor, RandomRotationClassifier, RandomRotationRegressor
from daskrr.model import group as groups
from daskrr.model.group import Group
from tests.family import small
from tests.pipeline.tables import alone, lazy, mixed, numbers, own_client

METHODS = ["predict", "predict_proba", "apply"]


@pytest.fixture(scope="module")
def large_model():
    model = alone(small(ExtraTreesRegressor, n_estimators=55, min_samples_leaf=1), *numbers(30_000))
    assert len(pickle.dumps(model)) > 20e6
    return model


@pytest.mark.parametrize("method", METHODS)
def test_lazy_prediction_computes_nothing(client, method):
    X, y, _ = mixed()
    unreadable = dd.from_map(lambda _: 1 / 0, range(3), meta=X[:0])
    result = getattr(alone(small(RandomRotationClassifier), X, y), method)(unreadable)
    assert not client.futures
    with pytest.raises(ZeroDivisionError):
        result.compute()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [False, True], np.array([3, 7], object)], ids=repr)
def test_empty_and_full_blocks_have_the_declared_type_and_keep_the_index(client, method, labels):
    X, y = numbers()
    predict = getattr(alone(small(RandomRotationClassifier), X, np.asarray(labels)[(y > 0) * 1]), method)
    expected = predict(X)

    array = predict(da.from_array(X, ((0, 700, 0, 800), 2)))
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
    for block in client.gather(client.compute(array.to_delayed().ravel().tolist())):
        assert (block.dtype, block.shape[1:]) == (expected.dtype, expected.shape[1:])
    np.testing.assert_array_equal(array.compute(), expected)

    rows = lazy(pd.DataFrame(X, index=np.arange(len(X)) * 3), 4)
    rows = rows.map_partitions(lambda part: part[part.index >= 1500])
    frame = predict(rows)
    found = frame.compute()
    assert frame.divisions == rows.divisions
    assert_eq(frame._meta, found[:0], check_index=False)
    assert found.index.tolist() == list(range(1500, 4500, 3))
    assert found.to_numpy().tolist() == expected[500:].tolist()


def test_error_says_that_its_row_counts_within_the_partition(client):
    X, y = numbers()
    model = alone(small(RandomRotationRegressor), X, y)
    X[1003, 0] = np.inf
    with pytest.raises(ValueError, match=r"In partition 2 of X, counting its rows from 0: .* row 3\."):
        model.predict(lazy(X, 3)).compute()


def test_graph_holds_a_large_model_once(large_model):
    graph = large_model.predict(lazy(numbers()[0], 200)).__dask_graph__()
    assert len(pickle.dumps(dict(graph))) < 1.2 * len(pickle.dumps(large_model))


def test_large_model_predicts_with_no_warning_before_and_after_a_restart(large_model):
    X, _ = numbers()
    with own_client(1) as client, warnings.catch_warnings():
        warnings.filterwarnings("error", "Sending large graph")
        array, frame = large_model.predict(lazy(X, 200)), large_model.predict(lazy(pd.DataFrame(X), 3))
        np.testing.assert_array_equal(array.compute(), large_model.predict(X))
        client.restart()
        np.testing.assert_array_equal(array.compute(), large_model.predict(X))
        np.testing.assert_array_equal(frame.compute(), large_model.predict(X))


@pytest.mark.parametrize("method", METHODS)
def test_groups_of_members_give_the_same_result_as_the_whole_model(client, monkeypatch, method):
    X, y, _ = mixed()
    predict = getattr(alone(small(RandomRotationClassifier), X, y), method)
    monkeypatch.setattr(groups, "GROUP_BYTES", 10_000)
    assert len(predict.__self__._fitted.group.for_workers()) > 2
    np.testing.assert_array_equal(predict(lazy(X, 3)).compute(), predict(X))


def test_memory_beyond_the_model_does_not_grow_with_members():
    def peak(n_members):
        model = alone(small(ExtraTreesRegressor, n_estimators=n_members, max_depth=3), *numbers())
        prediction = model.predict(lazy(numbers(100_000)[0], 4))
        prediction.compute(scheduler="sync")
        tracemalloc.start()
        try:
            prediction.compute(scheduler="sync")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(200) < 1.2 * peak(20)


@pytest.fixture(params=[1, 3], ids=["one group", "several groups"])
def files_and_model(request, tmp_path, monkeypatch):
    """A table in files whose indexes each start at 0."""
    X, y, _ = mixed()
    for number in range(5):
        X[300 * number : 300 * (number + 1)].to_parquet(tmp_path / f"{number}.parquet", index=False)
    model = alone(small(RandomRotationClassifier), X, y)
    monkeypatch.setattr(groups, "GROUP_BYTES", model._fitted.group.__sizeof__() // request.param)
    return dd.read_parquet(tmp_path), model, X


def test_assigned_predictions_stay_on_their_rows_with_no_shuffle(client, files_and_model):
    table, model, X = files_and_model
    joined = table.assign(p=model.predict(table), high=model.predict_proba(table[list(X)[::-1]])["high"])
    assert not any("shuffle" in str(key) for key in joined.optimize().__dask_graph__())
    for found in joined.compute(), joined[["a", "p", "high"]].compute(scheduler="threads"):
        np.testing.assert_array_equal(found["a"], X["a"])
        assert found["p"].tolist() == model.predict(X).tolist()
        np.testing.assert_array_equal(found["high"], model.predict_proba(X)[:, 0])


def test_predictions_can_filter_and_join_their_rows(client, files_and_model):
    table, model, X = files_and_model
    np.testing.assert_array_equal(
        table[model.predict(table) == "low"]["a"].compute(), X["a"][model.predict(X) == "low"]
    )
    found = dd.concat([table[["a"]], model.predict_proba(table)], axis=1).compute()
    np.testing.assert_array_equal(found, np.column_stack([X["a"], model.predict_proba(X)]))
    residuals = table["a"] - model.predict_proba(table)["low"]
    np.testing.assert_array_equal(residuals.compute(), X["a"] - model.predict_proba(X)[:, 1])
    assert model.predict(table).head(5).tolist() == model.predict(X[:5]).tolist()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_no_task_needs_more_than_one_group_of_members(monkeypatch, form):
    X, y = numbers()
    model = alone(small(RandomRotationRegressor), X, y)
    monkeypatch.setattr(groups, "GROUP_BYTES", 10_000)
    needed = []

    def count(key, graph, state):
        needed.append(sum(isinstance(state["cache"][name], Group) for name in state["dependencies"][key]))

    with Callback(pretask=count):
        model.predict(lazy(form(X), 3)).compute(scheduler="sync")
    assert max(needed) == 1 and sum(needed) >= 3 * len(model._fitted.group.for_workers()) > 6


@pytest.mark.parametrize(
    "labels",
    [
        [3, 7],
        [False, True],
        [0.0, 1.0],
        ["no", "yes"],
        [date(2024, 1, 1), date(2025, 1, 1)],
        [Decimal("1.5"), Decimal(2)],
    ],
)
def test_lazy_results_go_to_parquet_whatever_the_labels(tmp_path, labels):
    X, y = numbers()
    model = alone(small(RandomRotationClassifier), X, np.array(labels)[(y > 0) * 1])
    for method in METHODS:
        result = getattr(model, method)(lazy(pd.DataFrame(X), 3))
        (result.to_frame() if method == "predict" else result).to_parquet(tmp_path / method)
        found, expected = pd.read_parquet(tmp_path / method).to_numpy(), getattr(model, method)(X)
        assert found.reshape(expected.shape).tolist() == expected.tolist()
    assert pd.read_parquet(tmp_path / "predict_proba").columns.tolist() == list(map(str, labels))


PLANNED_ARRAYS = """
import dask.array as da, numpy as np, daskrr
X = np.random.default_rng(0).normal(size=(300, 4))
lazy = da.from_array(X, (70, 4))
model = daskrr.RandomRotationClassifier(4, random_state=0)
expected = model.fit(X, X[:, 0] > 0).predict_proba(X)
assert np.array_equal(model.fit(lazy, lazy[:, 0] > 0).predict_proba(lazy).compute(), expected)
print((model.predict(lazy) == (lazy[:, 0] > 0)).mean().compute() == model.score(X, X[:, 0] > 0))
"""


def test_arrays_work_under_query_planning():
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    done = subprocess.run([sys.executable, "-c", PLANNED_ARRAYS], env=environment, capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
