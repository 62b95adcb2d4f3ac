import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from daskrr import RandomRotationClassifier, RandomRotationRegressor
from daskrr.storage.archive import MAGIC
from daskrr.storage.checkpoint import clear_checkpoint
from tests.family import small
from tests.pipeline.tables import SMALL_SHARDS, alone, assert_left_clean, assert_same, fit_watched, lazy, mixed, numbers

KILLED_CLIENT = """
import os, signal, sys
from distributed import Client
from daskrr import RandomRotationClassifier
from tests.pipeline.tables import SMALL_SHARDS, fit_watched, lazy, mixed

X, y, weight = mixed()
model = RandomRotationClassifier(40, random_state=0, shard_size=SMALL_SHARDS, checkpoint=sys.argv[2])
fit_watched(model, lazy(X, 3), y, Client(sys.argv[1]), lambda: os.kill(os.getpid(), signal.SIGKILL), weight)
"""


def test_killed_client_resumes_to_the_same_model_from_other_partitions(client, tmp_path):
    command = [sys.executable, "-c", KILLED_CLIENT, client.scheduler.address, tmp_path]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    assert_left_clean(client)
    X, y, weight = mixed()
    model = RandomRotationClassifier(40, random_state=0, shard_size=SMALL_SHARDS)
    expected = alone(model, X, y, weight)
    last = fit_watched(model.set_params(checkpoint=tmp_path), lazy(X, 7), y, client, weight=weight)[-1]
    assert 0 < last.resumed < 40
    assert sum(last.by_worker.values()) == 40 - last.resumed
    assert_same(model, expected, X)


@pytest.mark.parametrize("random_state", [0, None])
def test_half_written_file_is_grown_again(client, tmp_path, random_state):
    X, y = numbers()
    model = small(RandomRotationRegressor, checkpoint=tmp_path, random_state=random_state)
    expected = alone(model, X, y)
    assert all(path.read_bytes().startswith(MAGIC) for path in tmp_path.glob("*/*"))
    damaged = next(tmp_path.glob("*/members-*"))
    damaged.write_bytes(damaged.read_bytes()[: damaged.stat().st_size // 2])
    seen = fit_watched(model, X, y, client)
    assert 0 < seen[-1].resumed < 12
    assert "pilot" not in [progress.stage for progress in seen]
    assert_same(model, expected, X)


def test_url_that_only_the_client_can_reach_resumes(client):
    X, y = numbers()
    model = small(RandomRotationRegressor, checkpoint=f"memory://{uuid.uuid4().hex}", random_state=None)
    assert [fit_watched(model, lazy(X, count), y, client)[-1].resumed for count in (2, 3)] == [0, 12]


def test_other_rows_and_parameters_share_a_path_safely(tmp_path):
    X, y = numbers()
    for target, parameters in (y, {}), (y + (X[:, 3] > 0), {}), (y, {"max_depth": 3}), (y, {"random_state": 1}):
        model = small(RandomRotationRegressor, **parameters)
        expected = alone(model, X, target)
        assert_same(model.set_params(checkpoint=tmp_path).fit(X, target), expected, X)
    assert len(list(tmp_path.iterdir())) == 4


def test_unwritable_checkpoint_fails_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="checkpoint is not a folder that can be written"):
        small(RandomRotationRegressor, checkpoint=tmp_path / "file").fit(*numbers())


def test_fit_goes_on_when_another_job_clears_their_shared_checkpoint(client, tmp_path):
    X, y = numbers()
    model = small(RandomRotationRegressor, n_estimators=200, checkpoint=tmp_path)
    fit_watched(model, X, y, client, lambda: clear_checkpoint(str(next(tmp_path.iterdir()))))
    assert_same(model, alone(small(RandomRotationRegressor, n_estimators=200), X, y), X)
