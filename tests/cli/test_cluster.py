import json
import platform
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import LocalCluster, Security

import daskrr
from daskrr.cli import cluster as connecting


@pytest.fixture(scope="module")
def scheduler_file(tmp_path_factory):
    """Of a `dask scheduler` and a `dask worker` that were started apart."""
    path = tmp_path_factory.mktemp("scheduler") / "scheduler.json"
    shared = ["--host=127.0.0.1", f"--scheduler-file={path}", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *verb, *shared], stderr=subprocess.DEVNULL, cwd=path.parent)
        for verb in (["scheduler", "--port=0"], ["worker", "--nthreads=1", "--no-nanny"])
    ]
    yield path
    for process in processes:
        process.kill()
        process.wait()


def test_stopped_job_goes_on_from_its_checkpoint_to_the_undisturbed_model(run, houses, scheduler_file):
    table = houses.sample(8000, replace=True, random_state=0)
    table.assign(area=table.area + np.arange(8000) / 1e4).to_csv("many.csv", index=False)
    line = "fit many.csv --target price --seed 1 --n-estimators 200 --set max_depth=12"
    job = f"{line} --out model --checkpoint points --scheduler-file {scheduler_file} --wait-timeout 120"

    def saved_parts():
        return len(list(Path("points").glob("*/members-*")))

    for stop, code in (signal.SIGTERM, 143), (signal.SIGKILL, -9):
        before = saved_parts()
        with subprocess.Popen([sys.executable, "-m", "daskrr", *job.split()], stderr=subprocess.PIPE) as process:
            while saved_parts() == before and process.poll() is None:
                time.sleep(0.002)
            process.send_signal(stop)
            printed = process.communicate(timeout=60)[1].decode()
        assert process.returncode == code and "Traceback" not in printed, printed
        assert not Path("model").exists()

    assert "growing, 0/200" not in run(job).stderr
    run(f"{line} --out undisturbed")
    resumed, whole = (daskrr.load(name)._fitted.members for name in ("model", "undisturbed"))
    assert [own.block.tobytes() for own in resumed] == [own.block.tobytes() for own in whole]
    assert not list(Path("points").iterdir())


def test_fit_and_tune_on_a_cluster_give_what_threads_give(run, fit, cluster, houses):
    line, there = "houses.csv --target sold --test-size 0.2", f"--scheduler={cluster.scheduler_address}"
    scores, shares = fit(line)["scores"], daskrr.load("model").predict_proba(houses)
    assert fit(line, there)["scores"] == scores
    assert np.array_equal(daskrr.load("model").predict_proba(houses), shares)
    assert len(daskrr.load("model").eval_curve_) == 6

    line = "tune houses.csv --target price --n-estimators 2 --seed 0 --cv 2 --grid max_depth=1,6 --json"
    assert json.loads(run(line, there).stdout) == json.loads(run(line).stdout)


def test_scheduler_that_is_not_there_fails_the_job(fit, monkeypatch):
    monkeypatch.setattr(connecting, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "Can't reach the scheduler" in fit(f"houses.csv --target price --scheduler {address}", code=4)
    for name in "absent.json", "houses.csv":
        assert "No scheduler has written" in fit(f"houses.csv --target price --scheduler-file {name}", code=4)


def test_tls_settings_of_dask_are_used_and_not_saved(fit):
    pytest.importorskip("cryptography")
    keys = Security.temporary()
    Path("cert.pem").write_text(keys.tls_client_cert)
    Path("key.pem").write_text(keys.tls_client_key)
    settings = {"ca-file": "cert.pem", "client.cert": "cert.pem", "client.key": "key.pem"}
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls://", "processes": False}
    with LocalCluster(n_workers=1, security=keys, **place) as secure:
        line = f"houses.csv --target price --scheduler {secure.scheduler_address}"
        assert "TLS" in fit(line, code=4)
        with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in settings.items()}):
            assert fit(line)["members"] == 6
    assert b".pem" not in Path("model").read_bytes()


def test_wait_for_workers_ends(fit):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        line = f"houses.csv --target price --scheduler {empty.scheduler_address} --workers 2 --wait-timeout 0.2"
        assert "Only 0 of 2 workers" in fit(line, code=4)


def test_demo_compares_with_scikit_learn_on_a_loopback_cluster(run):
    result = run("demo --rows 5000")
    errors = [float(word[:-1]) for word in result.stdout.split() if word.endswith("%")]
    assert len(errors) == 4 and max(errors[:2]) < 4 and errors[2] < errors[3]
    assert "random forest" in result.stdout and "Generated table" in result.stdout
    assert re.search(r"Dashboard: http://127.0.0.1:\d+/daskrr\n", result.stderr)


def test_job_starts_an_adaptive_cluster_that_has_no_workers(fit):
    with LocalCluster(n_workers=0, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        empty.adapt(minimum=0, maximum=1, interval="200ms")
        assert fit(f"houses.csv --target price --scheduler {empty.scheduler_address}")["members"] == 6


def test_scheduler_with_another_python_is_named(fit, cluster, monkeypatch):
    monkeypatch.setattr(platform, "python_version_tuple", lambda: ("3", "99", "0"))
    message = fit(f"houses.csv --target price --scheduler {cluster.scheduler_address}", code=4)
    assert "this client runs Python 3.99" in message
