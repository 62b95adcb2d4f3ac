"""cluster/start.py, run as a user runs it."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import dask.config
import psutil
import pytest
import yaml
from dask.utils import parse_timedelta
from distributed import Client, Security

from tests.pipeline.tables import wait_until

FOLDER = Path(__file__).parents[2] / "cluster"
START = [sys.executable, str(FOLDER / "start.py"), "--port=0", "--dashboard-port=0"]

# Like sshd, it gives its last argument to a shell.
FAKE_SSH = shlex.join(["sh", "-c", 'for last; do :; done; exec sh -c "$last"', "ssh"])


@dataclass(frozen=True)
class Cluster:
    launcher: subprocess.Popen
    processes: list[psutil.Process]
    folder: Path
    temp: Path

    @property
    def address(self):
        return json.loads((self.folder / "scheduler.json").read_text())["address"]

    def connect(self):
        settings = yaml.safe_load((self.folder / "dask.yaml").read_text())
        with dask.config.set(distributed=dask.config.merge(dask.config.config, settings)["distributed"]):
            security = Security()
        return Client(self.address, security=security)

    def listening_hosts(self):
        sockets = [found for process in filter(is_alive, self.processes) for found in process.net_connections()]
        return {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN}

    def survivors(self):
        """The processes that don't end. An orphan may stay a zombie in a container."""
        for _ in range(600):
            alive = [process for process in self.processes if is_alive(process)]
            if not alive:
                break
            psutil.wait_procs(alive, timeout=0.2)
        return alive

    def temporary_files(self):
        return list(self.temp.glob("tmp*"))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def started(home, *options):
    temp = home / "temp"
    temp.mkdir()
    env = {**os.environ, "TMPDIR": str(temp)}
    with subprocess.Popen([*START, *options], cwd=home, env=env, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            assert launcher.stdout.readline().startswith("Ready.")
            yield Cluster(launcher, psutil.Process(launcher.pid).children(recursive=True), home / "dask-cluster", temp)
        finally:
            launcher.terminate()
            launcher.wait(60)


def fail_to_start(home, *options):
    result = subprocess.run([*START, *options], cwd=home, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode != 0
    return result.stderr.splitlines()[-1]


def test_local_cluster_works_on_loopback_and_leaves_nothing_after_ctrl_c(tmp_path):
    with started(tmp_path, "--workers=2", "--threads=1") as cluster:
        with cluster.connect() as client:
            assert list(client.nthreads().values()) == [1, 1]
            assert client.submit(sum, [1, 2]).result() == 3
            ttl = client.run_on_scheduler(dask.config.get, "distributed.scheduler.worker-ttl")
            timeouts = client.run(dask.config.get, "distributed.comm.timeouts.tcp").values()
        assert max(map(parse_timedelta, [ttl, *timeouts])) <= 20
        assert cluster.listening_hosts() == {"127.0.0.1"}

        cluster.launcher.send_signal(signal.SIGINT)
        assert cluster.launcher.wait(60) == 0
        assert cluster.survivors() == []
        assert cluster.temporary_files() == []
        assert not cluster.folder.exists()


def test_tls_cluster_admits_only_its_own_key_and_ends_with_a_killed_launcher(tmp_path):
    with started(tmp_path, "--tls", "--host=127.0.0.1", "--ssh=node", f"--ssh-command={FAKE_SSH}") as cluster:
        with cluster.connect() as client:
            assert client.submit(sum, [1, 2]).result() == 3
            assert all(address.startswith("tls://") for address in [cluster.address, *client.nthreads()])
            trusted = client.security.tls_ca_file
        assert cluster.listening_hosts() == {"127.0.0.1"}

        stranger = Security.temporary()
        stranger.tls_ca_file = trusted
        with pytest.raises(OSError):
            Client(cluster.address, security=stranger, timeout=1)

        key_files = [cluster.folder / "dask.yaml", *cluster.temporary_files()]
        assert [path.stat().st_mode & 0o777 for path in key_files] == [0o600] * 3
        assert not any("PRIVATE KEY" in " ".join(own.cmdline()) for own in cluster.processes if is_alive(own))

        cluster.launcher.kill()
        assert cluster.survivors() == []
        wait_until(lambda: not cluster.temporary_files())


@pytest.mark.parametrize(
    ("options", "tls"),
    [([], False), (["--host=127.0.0.2"], False), (["--host=10.0.0.5"], True), (["--host=node", "--no-tls"], False)],
)
def test_any_host_but_loopback_gets_tls(tmp_path, options, tls):
    # The start stops at its settings, so nothing listens on that host.
    code = "import sys, start; start.read_settings = lambda tls: sys.exit(f'TLS: {tls}'); start.main()"
    run = subprocess.run([sys.executable, "-c", code, *options], cwd=FOLDER, capture_output=True, text=True)
    assert run.stderr.strip() == f"TLS: {tls}"


def test_slurm_workers_leave_before_their_walltime(tmp_path):
    command = [sys.executable, FOLDER / "slurm.py", "--interface=lo", "--walltime=1-2", "--print-script", "--", "x"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "--lifetime 79560s --lifetime-stagger 6552s" in run.stdout, run.stderr


def test_taken_port_fails_the_start_and_names_the_option(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in fail_to_start(tmp_path, f"--port={taken.getsockname()[1]}")
    assert not (tmp_path / "dask-cluster").exists()


def test_folder_of_another_cluster_is_left_alone(tmp_path):
    scheduler_file = tmp_path / "scheduler.json"
    scheduler_file.write_text("{}")
    assert "--folder" in fail_to_start(tmp_path, f"--folder={tmp_path}")
    assert scheduler_file.read_text() == "{}"
