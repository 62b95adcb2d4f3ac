"""Workers come, go, differ and fail."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from unittest.mock import patch

import dask
import numpy as np
import pytest

from daskrr import RandomForestRegressor, RandomRotationClassifier, RandomRotationRegressor
from daskrr.execution import cluster
from daskrr.execution.attempts import attempts
from daskrr.execution.checks import check_versions
from daskrr.execution.runner import fetch
from daskrr.pipeline import tracker
from tests.family import small
from tests.pipeline.tables import (
    SMALL_SHARDS,
    alone,
    assert_left_clean,
    assert_same,
    fit_watched,
    lazy,
    mixed,
    numbers,
    own_client,
    shuffling,
    wait_until,
)

#: So many that an event falls in the middle of the fit.
MEMBERS = 200


def run_attempts(client, work):
    for attempt in attempts(client, None):
        with attempt as runner:
            work(runner)


@pytest.fixture(scope="module")
def fit_through():
    """Fit a sharded table, do something once members arrive, check the model, and return the last progress."""
    X, y, weight = mixed(20_000)
    model = RandomRotationClassifier(MEMBERS, shard_size="500kB", random_state=0)
    expected = alone(model, X, y, weight)

    def fit(client, event=lambda: None, partitions=5):
        last = fit_watched(model, lazy(X, partitions) if partitions else X, y, client, event, weight)[-1]
        assert_same(model, expected, X[:500])
        assert_left_clean(client)
        return last

    return fit


@pytest.mark.parametrize("shuffled", [False, True])
def test_model_is_the_same_after_a_worker_is_killed_and_after_all_restart(fit_through, shuffled):
    with own_client(2) as client, shuffling(shuffled):
        fit_through(client)
        pids = client.run(os.getpid)

        def kill_the_busiest():
            tasks = client.processing()
            os.kill(pids[max(tasks, key=lambda address: len(tasks[address]))], signal.SIGKILL)

        def restart():
            # Dask's nannies sometimes fail to bring busy workers back, so one is added that is sure to come.
            client.restart(wait_for_workers=False)
            client.cluster.scale(len(client.cluster.worker_spec) + 1)

        assert fit_through(client, kill_the_busiest).redone > 0
        for partitions in 5, 0:
            last = fit_through(client, restart, partitions)
            assert last.redone > 0
            assert sum(last.by_worker.values()) == last.done == MEMBERS


def test_model_is_the_same_on_one_and_four_workers_and_as_they_are_scaled_away(fit_through):
    def assert_same_on(n_workers):
        client.cluster.scale(n_workers)
        client.wait_for_workers(n_workers)
        for cls, data in (RandomRotationRegressor, numbers()), (RandomRotationClassifier, mixed()):
            for shard_size in "128MB", SMALL_SHARDS:
                model = small(cls, shard_size=shard_size)
                assert_same(model.fit(*(lazy(part, 7) for part in data)), alone(model, *data), data[0])

    with own_client(1) as client:
        assert_same_on(1)
        assert_same_on(4)
        assert len(fit_through(client, partitions=1).by_worker) == 4
        fit_through(client, lambda: client.cluster.scale(1))
        wait_until(lambda: len(client.nthreads()) == 1)


def test_fit_says_that_it_waits_for_a_worker_and_ends_once_the_cluster_adapts(fit_through, caplog):
    with own_client(0) as client, ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(fit_through, client)
        wait_until(lambda: "waiting for a worker" in caplog.text)
        client.cluster.adapt(minimum=0, maximum=2, interval="200ms")
        assert fitting.result().done == MEMBERS


def test_worker_with_another_cpu_grows_the_same_model(fit_through):
    with own_client(1, env={"NUMBA_CPU_NAME": "generic", "OPENBLAS_CORETYPE": "Nehalem"}) as client:
        assert fit_through(client).done == MEMBERS


def test_progress_moves_before_members_end_and_while_they_are_scored(client):
    X, y = numbers(100_000)
    model = RandomRotationRegressor(60, shard_size="500kB", oob_score=True, random_state=0)
    with patch.object(tracker, "_INTERVAL", 0), patch.object(cluster, "_POLL_SECONDS", 0.01):
        seen = fit_watched(model, lazy(X, 3), y, client)
    stages = list(dict.fromkeys(own.stage for own in seen))
    assert stages[-4:] == ["routing", "growing", "scoring", "done"]
    assert any(own.grown > own.done and own.seconds_left for own in seen)
    assert all(before.grown <= after.grown for before, after in pairwise(seen))
    assert any(own.stage == "scoring" and 0 < own.scored < 1 for own in seen)


def test_a_disk_that_fills_during_a_shuffle_is_named():
    def fill_disk():
        import errno

        from distributed.shuffle._disk import DiskShardsBuffer

        def refuse(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        DiskShardsBuffer._write_frames = refuse

    X, y = numbers()
    with own_client(1) as client, shuffling():
        client.run(fill_disk)
        with pytest.raises(RuntimeError, match="disk is full"):
            small(RandomRotationRegressor, shard_size=SMALL_SHARDS).fit(lazy(X, 3), y)
        assert_left_clean(client)


def test_a_paused_worker_is_asked_to_release_its_memory():
    def pause(dask_worker):
        import pyarrow
        from distributed.core import Status

        class Pool:
            def release_unused(self):
                dask_worker.loop.add_callback(setattr, dask_worker, "status", Status.running)

        pyarrow.default_memory_pool, dask_worker.status = Pool, Status.paused

    with dask.config.set({"distributed.worker.memory.pause": False}), own_client(1) as client:
        client.run(pause)
        wait_until(lambda: not client.cluster.scheduler.running)
        run_attempts(client, lambda runner: fetch(runner, "fit", np.abs, [(1,)]))
        assert client.cluster.scheduler.running


def test_ctrl_c_leaves_no_task_even_while_the_traceback_is_held(client):
    X, y = numbers()
    model = small(RandomRotationRegressor, n_estimators=500, shard_size=SMALL_SHARDS)
    with pytest.raises(KeyboardInterrupt) as caught:
        fit_watched(model, lazy(X, 3), lazy(y, 2), client, lambda: signal.default_int_handler(signal.SIGINT, None))
    assert_left_clean(client)
    assert caught.traceback


def test_error_in_a_member_ends_the_fit_with_its_cause_and_leaves_no_task(client):
    X, y = numbers()
    with pytest.raises(ValueError, match=r"(?i)poisson") as caught:
        small(RandomForestRegressor, criterion="poisson", splitter="best").fit(lazy(X, 3), y)
    assert_left_clean(client)
    assert caught.traceback


def test_error_in_one_task_does_not_wait_for_the_others(client):
    def work(runner):
        return fetch(runner, "fit", lambda i: threading.Event().wait(0.2) or 1 / i, [(i,) for i in range(2000)])

    with pytest.raises(ZeroDivisionError):
        run_attempts(client, work)
    assert_left_clean(client)


def test_unfit_workers_are_refused_with_the_way_out():
    def set_version(number):
        import daskrr.version

        daskrr.version.__version__ = number

    X, y = numbers(400_000)
    model = small(RandomForestRegressor)
    with own_client(1) as client:
        (address,) = client.nthreads()
        client.cluster.scheduler.workers[address].memory_limit = 380_000_000
        with pytest.raises(ValueError, match=r"memory limit of 380 MB.*shard_size='10MB'"):
            model.fit(X, y)
        client.cluster.scheduler.workers[address].nthreads = 3
        with pytest.raises(ValueError, match=r"3 threads.*shard_size='3MB'"):
            small(RandomForestRegressor, shard_size="10MB").fit(X, y)
        client.cluster.scheduler.workers[address].nthreads = 1

        pid = client.cluster.workers[0].pid
        os.kill(pid, signal.SIGSTOP)
        try:
            assert check_versions(client) is None  # A silent worker does not hold up the others.
        finally:
            os.kill(pid, signal.SIGCONT)

        client.run(set_version, "0.0.1")
        with pytest.raises(RuntimeError, match=r"Worker tcp://.* has daskrr 0\.0\.1.*Install"):
            model.fit(X[:100], y[:100])
        # A worker that joins after that check is refused by its first task.
        with pytest.raises(RuntimeError, match=r"A worker on .* has daskrr 0\.0\.1.*Install"):
            run_attempts(client, lambda runner: fetch(runner, "fit", np.abs, [(1,)]))

        client.run(lambda: sys.modules.update({"daskrr.version": None}))
        with pytest.raises(RuntimeError, match=r"Worker tcp://.* cannot import daskrr"):
            model.fit(X[:100], y[:100])


def test_scheduler_that_lacks_daskrr_is_refused(client, monkeypatch):
    X, y = numbers()
    model = small(RandomForestRegressor)
    monkeypatch.setitem(sys.modules, "daskrr.version", None)  # The scheduler runs in this process.
    with pytest.raises(RuntimeError, match="The scheduler cannot import daskrr"):
        model.fit(X, y)
