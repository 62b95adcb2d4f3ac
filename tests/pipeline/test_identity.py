"""The model depends on the rows, the parameters and the seed, and on nothing else."""

import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import futures_of
from sklearn.base import clone

from daskrr import RandomForestRegressor, RandomRotationClassifier, RandomRotationRegressor
from tests.family import ALL, small
from tests.pipeline.tables import (
    SMALL_SHARDS,
    alone,
    assert_left_clean,
    assert_same,
    lazy,
    mixed,
    numbers,
    numbers_for,
    shuffling,
)

both_shardings = pytest.mark.parametrize("shard_size", ["128MB", SMALL_SHARDS])


@both_shardings
@pytest.mark.parametrize("partitions", [0, 1, 7, 50])
@pytest.mark.parametrize(("cls", "table"), [(RandomRotationRegressor, numbers), (RandomRotationClassifier, mixed)])
def test_partitions_and_cluster_change_nothing(client, cls, table, partitions, shard_size):
    model, data = small(cls, shard_size=shard_size), table()
    given = [lazy(part, partitions) for part in data] if partitions else data
    expected = alone(model, *data)
    assert_same(alone(model, *given), expected, data[0])
    assert_same(model.fit(*given), expected, data[0])
    assert_left_clean(client)


@pytest.mark.parametrize("partitions", [0, 1, 7])
@pytest.mark.parametrize(("cls", "table"), [(RandomRotationRegressor, numbers), (RandomRotationClassifier, mixed)])
def test_shuffled_rows_give_the_model_that_copied_ones_do(client, cls, table, partitions):
    model, data = small(cls, shard_size=SMALL_SHARDS, oob_score=True), table()
    expected = alone(model, *data)
    with shuffling():
        model.fit(*([lazy(part, partitions) for part in data] if partitions else data))
    assert_same(model, expected, data[0])
    assert model.oob_score_ == expected.oob_score_
    assert_left_clean(client)


@pytest.mark.parametrize("cls", ALL)
def test_every_estimator_fits_and_predicts_the_same_on_a_cluster(client, cls):
    model = small(cls)
    X, y = numbers_for(model)
    expected = alone(model, X, y)
    assert_same(model.fit(lazy(X, 3), lazy(y, 2)), expected, X)
    np.testing.assert_array_equal(model.predict(lazy(X, 3)).compute(), expected.predict(X))


@both_shardings
def test_empty_partitions_change_nothing(client, shard_size):
    model, (X, y) = small(RandomRotationRegressor, shard_size=shard_size), numbers()
    rows = (0, 0, 700, 0, 800, 0)
    assert_same(model.fit(da.from_array(X, (rows, 5)), da.from_array(y, (rows,))), alone(model, X, y), X)


@both_shardings
def test_sorted_rows_with_a_class_of_two_keep_every_class(client, shard_size):
    model, (X, y) = small(RandomRotationClassifier, shard_size=shard_size), numbers()
    X, labels = X[np.argsort(y)], np.repeat([0, 1, 2], [749, 749, 2])
    assert_same(model.fit(lazy(X, 7), lazy(labels, 7)), alone(model, X, labels), X)
    assert model.classes_.tolist() == [0, 1, 2]


def test_unknown_chunk_sizes_and_column_chunks_change_nothing(client):
    model, (X, y) = small(RandomRotationRegressor), numbers()
    by_column, kept = da.from_array(X, (400, 2)), X[:, 0] > -1
    lazy_kept = by_column[:, 0] > -1
    assert_same(model.fit(by_column[lazy_kept], lazy(y, 1).rechunk(400)[lazy_kept]), alone(model, X[kept], y[kept]), X)


@pytest.mark.parametrize("partitions", [(3, 5, 8), (4, 0, 0), (0, 3, 2)])
def test_rows_targets_and_weights_may_be_partitioned_differently(client, partitions):
    model, data = small(RandomRotationClassifier, class_weight="balanced", shard_size=SMALL_SHARDS), mixed()
    given = [lazy(part, count) if count else part for part, count in zip(data, partitions, strict=True)]
    assert_same(model.fit(*given), alone(model, *data), data[0])


@pytest.mark.filterwarnings("error:Computing mixed collections")
def test_data_frame_may_come_with_an_array_of_targets(client):
    model, (X, y) = small(RandomRotationRegressor), numbers()
    assert_same(model.fit(lazy(pd.DataFrame(X), 3), lazy(y, 2)), alone(model, X, y), X)


def test_categories_may_differ_between_partitions(client):
    model, (X, y, _) = small(RandomRotationClassifier), mixed()
    X = X.sort_values("town", ignore_index=True)
    local_categories = lazy(X, 5).astype({"town": "category"})
    assert_same(model.fit(local_categories, y), alone(model, X, y), X)


def test_out_of_bag_and_eval_curve_are_the_same_with_many_shards(client):
    model, (X, y, weight) = small(RandomRotationClassifier, oob_score=True, shard_size=SMALL_SHARDS), mixed()
    expected = alone(model, X, y, weight, eval_set=(X, y))
    model.fit(lazy(X, 7), lazy(y, 3), weight, eval_set=(lazy(X, 2), y))
    np.testing.assert_array_equal(model.oob_decision_function_, expected.oob_decision_function_)
    unscored = np.isnan(model.oob_decision_function_[:, 0])
    assert unscored[weight == 0].all()
    assert unscored[weight > 0].mean() < 0.1
    np.testing.assert_allclose(model.eval_curve_, expected.eval_curve_)
    assert 0.5 < model.oob_score_ < 0.95


def test_four_fits_at_once_from_threads_all_end_the_same(client):
    model, (X, y) = small(RandomRotationRegressor, shard_size=SMALL_SHARDS), numbers()
    expected, given = alone(model, X, y), (lazy(X, 3), lazy(y, 3))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: clone(model).fit(*given), range(4)):
            assert_same(found, expected, X)


def test_four_fits_as_tasks_on_two_threads_all_end_the_same(client):
    model, (X, y) = small(RandomRotationRegressor, shard_size=SMALL_SHARDS), numbers()
    for found in client.gather([client.submit(clone(model).fit, X, y, pure=False) for _ in range(4)]):
        assert_same(found, alone(model, X, y), X)


def test_model_pickled_after_a_cluster_fit_predicts_with_no_cluster(client):
    X, y = numbers()
    model = small(RandomRotationRegressor).fit(lazy(X, 3), y)
    script = "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); pickle.dump(m.predict(X), sys.stdout.buffer)"
    ran = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps((model, X)), capture_output=True, check=True
    )
    np.testing.assert_array_equal(pickle.loads(ran.stdout), model.predict(X))


@pytest.mark.parametrize("scheduler", [None, "threads"])
@pytest.mark.parametrize("form", ["frame", "array"])
def test_source_is_read_once(client, tmp_path, form, scheduler):
    log, table = tmp_path / "reads", pd.DataFrame(np.column_stack(numbers()), columns=list("abcdey"))

    def read(number):
        with log.open("a") as file:
            file.write(f"{number}\n")
        part = table[500 * number : 500 * (number + 1)]
        return part.to_numpy() if form == "array" else part

    if form == "array":
        rows = da.concatenate([da.from_delayed(dask.delayed(read)(i), (500, 6), float) for i in range(3)])
        X, y = rows[:, :5], rows[:, 5]
    else:
        rows = dd.from_map(read, range(3), meta=table[:0])
        X, y = rows.drop(columns="y"), rows["y"]
    with dask.config.set({"scheduler": scheduler} if scheduler else {}):
        small(RandomForestRegressor, shard_size=SMALL_SHARDS, oob_score=True).fit(X, y)
    assert sorted(log.read_text().split()) == ["0", "1", "2"]


@pytest.mark.parametrize("table", [numbers, mixed])
def test_collections_that_the_user_persisted_outlive_the_fit(client, table):
    X, y = table()[:2]
    held = lazy(X, 3).persist()
    small(RandomRotationRegressor if table is numbers else RandomRotationClassifier).fit(held, y)
    assert_left_clean(client, [future.key for future in futures_of(held)])
    assert len(held.compute()) == len(X)


def test_table_over_ten_megabytes_gives_no_large_graph_warning(client):
    X, y = numbers(300_000)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = small(RandomForestRegressor, n_estimators=2, max_depth=2).fit(X, y)
    assert_same(model, alone(model, X, y), X[:100])
