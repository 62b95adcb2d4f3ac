"""Start a Dask scheduler on this machine, and workers on this machine or over SSH.

This runs Dask's own scheduler and worker commands. Dask's SSHCluster is not used because it hands the settings to
each host on a command line, where any user of that host could read a TLS key.
"""

import ipaddress
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import click
import dask.config
from distributed import Client
from settings import read_settings, write_settings

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 20
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SSH_OPTIONS = ["-T", "-oBatchMode=yes", "-oConnectTimeout=10", "-oServerAliveInterval=10"]

# Runs "$@" with the settings on the first line of its input, and stops it when the input ends. The input also ends
# when this script is killed or SSH disconnects, so no process or key outlives the cluster.
TETHER = (
    "DASK_CONFIG=$(mktemp) || exit; export DASK_CONFIG; trap 'rm -f \"$DASK_CONFIG\"' EXIT; "
    'read -r settings; printf %s "$settings" >"$DASK_CONFIG"; exec 3<&0; '
    '"$@" & job=$!; { read -r _ <&3; kill $job; } >/dev/null 2>&1 & watcher=$!; '
    "wait $job; status=$?; kill $watcher 2>/dev/null; exit $status"
)

# Dask's worker command, listening only on the address from which its host reaches the scheduler. With no --host it
# would listen on every interface.
WORKER = (
    "import sys; from distributed.cli.dask_worker import main; from distributed.comm import get_address_host; "
    "from distributed.utils import get_ip; main([*sys.argv[1:], '--host', get_ip(get_address_host(sys.argv[1]))])"
)


@dataclass(frozen=True)
class Service:
    """The scheduler, or the workers of one host."""

    name: str
    process: subprocess.Popen

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def describe_end(self) -> str:
        return f"The {self.name} ended with status {self.process.returncode}."


def launch(name: str, command: list[str], settings: dict, ssh: list[str] | None = None) -> Service:
    """Start `command` here, or through the `ssh` command line."""
    tethered = ["sh", "-c", TETHER, "sh", *command]
    argv = [*ssh, shlex.join(tethered)] if ssh else tethered
    try:
        # In a session of its own it doesn't get the terminal's Ctrl-C, so workers can stop before the scheduler.
        process = subprocess.Popen(argv, bufsize=0, stdin=subprocess.PIPE, stdout=sys.stderr, start_new_session=True)
    except OSError as error:
        raise click.ClickException(f"Can't run {argv[0]!r}: {error.strerror}.") from None
    with suppress(BrokenPipeError):  # A command that has already failed is reported by wait_until.
        process.stdin.write(json.dumps(settings).encode() + b"\n")
    return Service(name, process)


def stop(services: list[Service]) -> None:
    """Ask all of `services` to stop, and kill those that take too long."""
    for signum in STOP_SIGNALS:
        signal.signal(signum, signal.SIG_IGN)
    for service in services:
        service.process.stdin.close()
    deadline = time.monotonic() + STOP_SECONDS
    for service in services:
        try:
            service.process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            os.killpg(service.process.pid, signal.SIGKILL)
            service.process.wait()


def wait_until(ready: Callable[[], object], services: list[Service], advice: str) -> None:
    """Wait for a step of the start, and fail as soon as one of `services` ends."""
    deadline = time.monotonic() + START_SECONDS
    while not ready():
        for service in services:
            if not service.running:
                raise click.ClickException(f"{service.describe_end()} See the log above. {advice}")
        if time.monotonic() > deadline:
            raise click.ClickException(f"The cluster did not start in {START_SECONDS} s. {advice}")
        time.sleep(0.1)


def read_address(scheduler_file: Path) -> str | None:
    """Return the scheduler's address, or None until it has written the whole file."""
    try:
        return json.loads(scheduler_file.read_text())["address"]
    except (FileNotFoundError, json.JSONDecodeError):
        return None


def watch(scheduler: Service, workers: list[Service]) -> None:
    """Report lost hosts for as long as the scheduler runs. A fit goes on without them."""
    while scheduler.running:
        for lost in [service for service in workers if not service.running]:
            click.echo(lost.describe_end(), err=True)
            workers.remove(lost)
        time.sleep(0.5)
    if scheduler.process.returncode:
        raise click.ClickException(scheduler.describe_end())


@contextmanager
def client_files(folder: Path, settings: dict) -> Iterator[Path]:
    """Keep what a client needs in `folder` while the cluster runs, and yield the scheduler file's path."""
    try:
        folder.mkdir(mode=0o700, parents=True)
    except FileExistsError:
        raise click.ClickException(
            f"{folder} exists, so a cluster may be running. Stop it, delete the folder, or name another with --folder."
        ) from None
    except OSError as error:
        raise click.ClickException(f"Can't make {folder}: {error.strerror}. Name another with --folder.") from None
    settings_file, scheduler_file = folder / "dask.yaml", folder / "scheduler.json"
    try:
        write_settings(settings, settings_file)
        yield scheduler_file
    finally:
        settings_file.unlink(missing_ok=True)
        scheduler_file.unlink(missing_ok=True)
        with suppress(OSError):  # Files that the user put there stay.
            folder.rmdir()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def scheduler_command(host: str, port: int, dashboard_port: int, scheduler_file: Path) -> list[str]:
    return [
        *[sys.executable, "-m", "distributed.cli.dask_scheduler", f"--host={host}", f"--port={port}"],
        *[f"--dashboard-address={LOOPBACK}:{dashboard_port}", f"--scheduler-file={scheduler_file}"],
    ]


def worker_command(python: str, address: str, count: int, threads: int, memory_limit: str) -> list[str]:
    # A worker's HTTP port opens even with --no-dashboard, and on every interface unless it is given an address.
    return [
        *[python, "-c", WORKER, address, f"--nworkers={count}", f"--nthreads={threads}"],
        *[f"--memory-limit={memory_limit}", "--no-dashboard", f"--dashboard-address={LOOPBACK}:0"],
    ]


@click.command(context_settings={"show_default": True})
@click.option("--workers", type=click.IntRange(1), default=1, help="Worker processes on each host.")
@click.option("--threads", type=click.IntRange(0), default=0, help="Threads in each worker; 0 shares out the cores.")
@click.option("--memory-limit", default="auto", help="Memory for each worker, such as 8GiB.")
@click.option("--ssh", "ssh_hosts", metavar="[USER@]HOST", multiple=True, help="Run workers there. Repeat for more.")
@click.option("--ssh-command", default="ssh", help="The SSH client and its options, such as 'ssh -F config'.")
@click.option("--python", default=sys.executable, show_default="this one's path", help="Python on the workers' hosts.")
@click.option("--host", show_default=LOOPBACK, help="This machine's address, for the scheduler. Required with --ssh.")
@click.option("--port", type=click.IntRange(0, 65535), default=8786, help="The scheduler's port; 0 takes a free one.")
@click.option("--dashboard-port", type=click.IntRange(0, 65535), default=8787, help="The dashboard's port on loopback.")
@click.option(
    "--tls/--no-tls",
    default=None,
    show_default="TLS, unless --host is loopback",
    help="Encrypt connections, and refuse any that lacks this cluster's key.",
)
@click.option("--folder", type=click.Path(path_type=Path), default="dask-cluster", help="New folder for client files.")
def main(workers, threads, memory_limit, ssh_hosts, ssh_command, python, host, port, dashboard_port, tls, folder):
    """Run a Dask cluster until Ctrl-C or SIGTERM."""
    if ssh_hosts and not host:
        raise click.UsageError("--ssh needs --host: this machine's address on the network that the workers share.")
    settings = read_settings(tls=not is_loopback(host or LOOPBACK) if tls is None else tls)
    for signum in STOP_SIGNALS:
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:  # nohup ignores it on purpose.
            signal.signal(signum, lambda *_: sys.exit(0))

    with client_files(folder, settings) as scheduler_file, ExitStack() as stack:
        command = scheduler_command(host or LOOPBACK, port, dashboard_port, scheduler_file)
        scheduler = launch("scheduler", command, settings)
        stack.callback(stop, [scheduler])
        wait_until(lambda: read_address(scheduler_file), [scheduler], "Check --host, and that --port is free.")
        address = read_address(scheduler_file)

        hosts: list[Service] = []
        stack.callback(stop, hosts)
        command = worker_command(python, address, workers, threads, memory_limit)
        for name in ssh_hosts or [None]:
            ssh = [*shlex.split(ssh_command), *SSH_OPTIONS, "--", name] if name else None
            hosts.append(launch(f"workers on {name or 'this machine'}", command, settings, ssh))

        expected = workers * len(hosts)
        dask.config.update(dask.config.config, settings)
        with Client(address) as client:
            advice = f"Each host must be able to run {python} and to reach {address}."
            wait_until(lambda: len(client.nthreads()) >= expected, [scheduler, *hosts], advice)
            dashboard = f"http://{LOOPBACK}:{client.scheduler_info()['services']['dashboard']}"
        click.echo(f"Ready. Scheduler: {address}  Workers: {expected}  Dashboard: {dashboard}")
        click.echo(f"  export DASK_CONFIG={shlex.quote(str(folder.resolve() / 'dask.yaml'))}")
        click.echo(f"  daskrr fit ... --scheduler-file {shlex.quote(str(scheduler_file.resolve()))}")
        watch(scheduler, hosts)


if __name__ == "__main__":
    main()
