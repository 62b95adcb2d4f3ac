"""Check a cluster before any work is sent to it."""

import contextlib
import os
import platform
import shutil
import socket
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import daskrr.version as version
from daskrr.errors import ClusterError, InputError
from daskrr.execution.internals import pythons

#: What a worker uses when idle, and how many shards' worth it needs at once to build one and grow on it.
_IDLE_BYTES = 350_000_000
_SHARDS_HELD = 3
#: A worker that spills stays at 70% of its limit and is killed at 95%, so those shards must fit in between.
_SPILLS_AT, _HEADROOM = 0.7, 0.25
ANSWER_SECONDS = 3
#: Each worker gets a copy of a table that takes at most this share of its memory, or these bytes if it has no limit.
COPIED_SHARE, _COPIED_BYTES = 0.15, 4_000_000_000
#: Unless the copies together take over so many tables and so many bytes, or each task would wait for so many others.
_COPIES, _ALL_COPIES_BYTES, _COPIED_SOURCES = 8, 8_000_000_000, 160
_LARGE_BYTES = 3_000_000_000
#: Beside the input, workers' disks may hold the shards and two shuffles, with their padding.
DISK_TABLES = 4
MAX_UPLOAD_BYTES = 4_000_000_000


def check_versions(client: Any) -> None:
    """A worker that is silent now, or joins later, is checked by its first task: see `pinned`."""

    def installed() -> str | None:  # Nested, so that it is sent by value to a process that lacks daskrr.
        try:
            from daskrr.version import __version__
        except ImportError:
            return None
        return __version__

    own = ".".join(platform.python_version_tuple()[:2])
    for place, found in pythons(client, ANSWER_SECONDS).items():  # First, since they could not run our code.
        if not found.startswith(f"{own}."):
            theirs = ".".join(found.split(".")[:2])
            raise ClusterError(
                f"{place} runs Python {theirs}, and this client runs Python {own}. Use one version for both."
            )
    _require("The scheduler", client.run_on_scheduler(installed), version.__version__)
    with contextlib.suppress(TimeoutError):
        for address, found in client.run(installed, on_error="ignore", callback_timeout=ANSWER_SECONDS).items():
            _require(f"Worker {address}", found, version.__version__)


def pinned(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as a task that refuses to run under another version of daskrr than this process has."""
    return partial(_run_pinned, version.__version__, function)


def _run_pinned(wanted: str, function: Callable[..., Any], *args: Any) -> Any:
    if version.__version__ != wanted:
        _require(f"A worker on {platform.node()}", version.__version__, wanted)
    return function(*args)


def _require(place: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = "cannot import daskrr" if found is None else f"has daskrr {found}"
        raise ClusterError(f"{place} {has}, and this client has {wanted}. Install that version there.")


def check_dense_size(n_rows: int, n_columns: int) -> None:
    """Refuse a sparse matrix whose features this process could not hold. Dealing them into shards takes a copy."""
    needed = 2 * 4 * n_rows * n_columns
    if needed > _IDLE_BYTES:
        from distributed.system import MEMORY_LIMIT

        if needed > _SPILLS_AT * MEMORY_LIMIT:
            raise InputError(
                f"X is sparse, but trees need it dense: its {n_rows:,} rows and {n_columns:,} columns would take "
                f"{needed / 1e9:,.1f} GB, and this machine has {MEMORY_LIMIT / 1e9:.1f} GB. Pass text columns as "
                "they are, with no one-hot encoding, or select fewer columns."
            )


def check_upload(n_bytes: int) -> None:
    """Of an in-memory table's encoded rows, which the scheduler keeps a copy of."""
    if n_bytes > MAX_UPLOAD_BYTES:
        raise InputError(
            f"X encodes to {n_bytes / 1e9:.1f} GB, and the limit for sending an in-memory table to a cluster is "
            f"{MAX_UPLOAD_BYTES / 1e9:.0f} GB. Pass a Dask collection, such as dask.dataframe.read_parquet(...)."
        )


def check_memory(client: Any, shard_bytes: int, n_shards: int) -> None:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    for address, worker in workers.items():
        limit = worker["memory_limit"]
        # Threads share a table's only shard, but each builds its own of several, and takes its own cells.
        room, threads = limit - _IDLE_BYTES, worker["nthreads"]
        held = _SHARDS_HELD * threads if n_shards > 1 else _SHARDS_HELD + threads - 1
        if n_shards > 1 and _IDLE_BYTES + shard_bytes * n_shards / len(workers) > _SPILLS_AT * limit:
            room = min(room, _HEADROOM * limit)
        if limit and shard_bytes > max(room / held, 1_000_000):
            fitting = int(room / held / 1e6)
            way_out = f"Raise the limit, or pass shard_size='{fitting}MB'." if fitting > 0 else "Raise the limit."
            raise InputError(
                f"Shards of {shard_bytes / 1e6:.0f} MB are too large for worker {address}, which has {threads} "
                f"thread{'s' * (threads > 1)} and a memory limit of {limit / 1e6:.0f} MB. {way_out}"
            )


def holds_everything(client: Any, n_bytes: int, n_sources: int) -> bool:
    """Whether it is better to copy a table to every worker once than to shuffle it for each group of members."""
    limits = [worker["memory_limit"] for worker in client.scheduler_info(n_workers=-1)["workers"].values()]
    fitting = all(n_bytes <= COPIED_SHARE * (limit or _COPIED_BYTES / 0.15) for limit in limits)
    few = len(limits) <= _COPIES or n_bytes * len(limits) <= _ALL_COPIES_BYTES
    return bool(limits) and fitting and few and n_sources <= _COPIED_SOURCES


def has_large_workers(client: Any) -> bool:
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return not any(0 < worker["memory_limit"] < _LARGE_BYTES for worker in workers)


def check_disk(client: Any, n_bytes: int) -> None:
    """Before a table of this many encoded bytes is shuffled. A worker that can't spill would only pause."""
    with contextlib.suppress(TimeoutError):
        answers = client.run(_disk_of, on_error="ignore", callback_timeout=ANSWER_SECONDS).values()
        if answers and (free := sum(dict(answers).values())) < DISK_TABLES * n_bytes:
            raise ClusterError(
                f"The workers' disks have {free / 1e9:.1f} GB free, and this table may need "
                f"{DISK_TABLES * n_bytes / 1e9:.1f} GB. Free some, or give the workers another --local-directory."
            )


def _disk_of(dask_worker: Any) -> tuple[tuple[str, int], int]:
    """Which disk a worker has, as several may share one, and its free bytes."""
    folder = dask_worker.local_directory
    return (platform.node(), os.stat(folder).st_dev), shutil.disk_usage(folder).free


def reaches_workers(client: Any) -> bool:
    """Whether this process can connect to a worker, as it often can't from outside a cluster's own network."""
    for address in list(client.nthreads())[:1]:
        with contextlib.suppress(OSError, ValueError):
            place = urlsplit(address)
            socket.create_connection((place.hostname, place.port), ANSWER_SECONDS).close()
            return True
    return False
