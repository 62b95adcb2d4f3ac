import re
from contextlib import closing
from unittest.mock import patch

import numpy as np
import pytest

from daskrr import RandomRotationDensity, RandomRotationRegressor
from daskrr.errors import ClusterError
from daskrr.execution import checks
from daskrr.execution.cluster import Cluster
from daskrr.execution.runner import fetch
from daskrr.pipeline.parts import Data, open_parts
from daskrr.pipeline.shards import count_shards, deal, row_bytes
from daskrr.pipeline.survey import Encoding, survey
from tests.family import small
from tests.pipeline.tables import SMALL_SHARDS, assert_left_clean, lazy, numbers, shuffling


@pytest.fixture(params=[False, True], ids=["copied", "shuffled"])
def client(client, request):
    with shuffling(request.param):
        yield client


def dealt(client, X, y, task):
    with closing(Cluster(client)) as runner:
        parts = open_parts(runner, Data(lazy(X, 7), y), task)
        found = survey(parts, Encoding(task), "robust")
        shards = deal(parts, found, count_shards(found.n_rows, row_bytes(found), 10_000), clips=True).shards
        return fetch(runner, "rows", lambda shard: shard.data, [(shard,) for shard in shards])


def test_sorted_rows_are_dealt_once_each_into_shards_that_resemble_the_table(client):
    X, y = numbers()
    shards = dealt(client, X, np.sort(y), "regression")
    assert len(shards) > 5
    np.testing.assert_array_equal(np.sort(np.concatenate([shard.rows for shard in shards])), np.arange(len(y)))
    for shard in shards:
        assert (np.diff(shard.rows) > 0).all()
        assert abs(shard.y.mean() - y.mean()) < 0.1 * y.std()


def test_rare_class_reaches_every_shard_that_it_can(client):
    sizes = [2, 5, 8, 9, 11, 17, 30, 1418]
    shards = dealt(client, numbers()[0], np.repeat(np.arange(8), sizes), "classification")
    reached = [sum(label in shard.y for shard in shards) for label in range(8)]
    assert reached == [min(size, len(shards)) for size in sizes]


def test_too_few_members_of_a_density_for_the_shards_names_two_ways_out_that_work(client):
    X, y = numbers()
    given = {"n_estimators": 2, "shard_size": SMALL_SHARDS}
    with pytest.raises(ValueError, match="would leave rows unused") as caught:
        small(RandomRotationDensity, **given).fit(lazy(X, 3), y)
    assert_left_clean(client)
    ways = re.findall(r"(\w+)='?(\w+)", str(caught.value))
    assert [name for name, _ in ways] == ["n_estimators", "shard_size"]
    for name, value in ways:
        model = small(RandomRotationDensity, **given | {name: int(value) if value.isdigit() else value})
        assert np.isfinite(model.fit(X).score(X))


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_unequal_lengths_are_an_error(client, name):
    X, y = numbers()
    given = {"y": y, "sample_weight": np.ones(len(y))} | {name: lazy(np.abs(y[1:]), 2)}
    with pytest.raises(ValueError, match=f"X has 1,500 rows, but {name} has 1,499"):
        small(RandomRotationRegressor).fit(lazy(X, 3), **given)


def test_bad_cell_is_named_by_its_row_in_the_whole_table(client):
    X, y = numbers()
    X[1234, 2] = np.inf
    with pytest.raises(ValueError, match="'x2' has inf in row 1234"):
        small(RandomRotationRegressor).fit(lazy(X, 7), y)


def test_too_little_disk_is_refused_before_the_shuffle(client):
    X, y = numbers()
    with shuffling(), patch.object(checks, "DISK_TABLES", 1e12), pytest.raises(ClusterError, match="--local-directory"):
        small(RandomRotationRegressor, shard_size=SMALL_SHARDS).fit(lazy(X, 3), y)
    assert_left_clean(client)
