"""Connect a job to its cluster, or start one on this machine."""

import contextlib
import json
import logging
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from daskrr.cli.exits import message_of
from daskrr.cli.options import gathered
from daskrr.cli.report import note
from daskrr.errors import ClusterError

_CONNECT_SECONDS = 5
_WAIT_SECONDS = 600


@dataclass(frozen=True)
class ClusterOptions:
    """Where tasks run. With nothing set, that is on local threads."""

    scheduler: str | None = None
    scheduler_file: str | None = None
    workers: int | None = None
    wait_timeout: float | None = None

    def __post_init__(self) -> None:
        if self.scheduler is not None and self.scheduler_file is not None:
            raise click.UsageError("Pass --scheduler or --scheduler-file, not both.")
        if "" in (self.scheduler, self.scheduler_file):
            raise click.UsageError("--scheduler or --scheduler-file is empty. Leave it out to use local threads.")

    @property
    def is_cluster(self) -> bool:
        return bool(self.scheduler or self.scheduler_file or self.workers)


cluster_options = gathered(
    "place",
    lambda: ClusterOptions,
    click.option("--scheduler", metavar="ADDRESS", help="A running Dask scheduler, such as tcp://host:8786."),
    click.option("--scheduler-file", metavar="FILE", help="The file that a scheduler wrote its address to."),
    click.option(
        "--workers",
        type=click.IntRange(1),
        metavar="N",
        help="Start N local worker processes; with a scheduler, wait until it has N.",
    ),
    click.option(
        "--wait-timeout",
        type=click.FloatRange(0, 1e9, min_open=True),
        metavar="SECONDS",
        help=f"How long to wait for workers ({_WAIT_SECONDS}), and for a scheduler file ({_CONNECT_SECONDS}).",
    ),
)


@contextlib.contextmanager
def connected(place: ClusterOptions, fitting: bool = False) -> Iterator[Any]:
    """Yields the active client once it has workers, or None for local threads. For `fitting`, it names our own page."""
    if not place.is_cluster:
        yield None
        return
    from daskrr.execution.checks import check_versions
    from daskrr.monitoring.sender import open_page

    with contextlib.ExitStack() as stack:
        joining = place.scheduler or place.scheduler_file
        client = stack.enter_context(_join(place) if joining else _start(place.workers or 1))
        try:
            check_versions(client)
            _wait_for_workers(client, place.workers or 1, place.wait_timeout or _WAIT_SECONDS)
            if client.scheduler_info()["services"].get("dashboard"):
                note(f"Dashboard: {(fitting and open_page(client)) or client.dashboard_link}")
            yield client
        except (click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if isinstance(error, ConnectionError) or client.status != "running":
                raise ClusterError(f"The cluster failed the job: {message_of(error)}") from error
            raise


@contextlib.contextmanager
def _start(workers: int) -> Iterator[Any]:
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    port = 0  # Dask's usual port if it is free, and else any.
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", 8787)):
        port = 8787
    size = {"n_workers": workers, "threads_per_worker": max(1, CPU_COUNT // workers)}
    with contextlib.ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        cluster = stack.enter_context(LocalCluster(**size, host="127.0.0.1", dashboard_address=f"127.0.0.1:{port}"))
        client = stack.enter_context(Client(cluster))
        stack.callback(logging.disable)  # A scheduler that closes with tasks in hand logs tracebacks about them.
        yield client


def _join(place: ClusterOptions) -> Any:
    import dask
    from distributed import Client

    address = place.scheduler or _address_in(Path(place.scheduler_file or ""), place.wait_timeout or _CONNECT_SECONDS)
    # Dask's default of 30 s is long for a mistyped address, but a user's own setting stands.
    own = dask.config.get("distributed.comm.timeouts.connect")
    try:
        return Client(address, timeout=_CONNECT_SECONDS if own == "30s" else own)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Can't reach the scheduler: {message_of(error)}. Check its address, that it runs, and Dask's TLS settings."
        ) from error


def _address_in(scheduler_file: Path, seconds: float) -> str:
    """Dask's client would wait for the file for ever. One that doesn't parse may be half written."""
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            return str(json.loads(scheduler_file.read_text())["address"])
        if time.monotonic() > deadline:
            raise ClusterError(f"No scheduler has written its address to {scheduler_file}. See --wait-timeout.")
        time.sleep(0.1)


def _wait_for_workers(client: Any, count: int, seconds: float) -> None:
    if len(client.nthreads()) < count:
        note(f"Waiting up to {seconds:g} s for {count} worker{'s' * (count > 1)}.")
        try:
            # An adaptive cluster starts workers only for tasks. These stay until the wait is over.
            demand = client.map(time.sleep, [0.1] * count, pure=False)
            client.wait_for_workers(count, timeout=seconds)
            del demand
        except TimeoutError:
            found = len(client.nthreads())
            raise ClusterError(
                f"Only {found} of {count} workers joined in {seconds:g} s. Start more, or raise --wait-timeout."
            ) from None
