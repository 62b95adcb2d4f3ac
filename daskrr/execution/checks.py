"""Check a cluster before any work is sent to it."""

import contextlib
import platform
from collections.abc import Callable
from functools import partial
from typing import Any

import daskrr.version as version
from daskrr.errors import ClusterError, InputError
from daskrr.execution.internals import pythons

#: What a worker uses when idle, and how many shards' worth it needs at once to build one and grow on it.
_IDLE_BYTES = 350_000_000
_SHARDS_HELD = 3
#: A worker that spills stays at 70% of its limit and is killed at 95%, so those shards must fit in between.
_SPILLS_AT, _HEADROOM = 0.7, 0.25
_ANSWER_SECONDS = 3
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
    for place, found in pythons(client, _ANSWER_SECONDS).items():  # First, since they could not run our code.
        if not found.startswith(f"{own}."):
            theirs = ".".join(found.split(".")[:2])
            raise ClusterError(
                f"{place} runs Python {theirs}, and this client runs Python {own}. Use one version for both."
            )
    _require("The scheduler", client.run_on_scheduler(installed), version.__version__)
    with contextlib.suppress(TimeoutError):
        for address, found in client.run(installed, on_error="ignore", callback_timeout=_ANSWER_SECONDS).items():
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
        room = limit - _IDLE_BYTES
        if n_shards > 1 and _IDLE_BYTES + shard_bytes * n_shards / len(workers) > _SPILLS_AT * limit:
            room = min(room, _HEADROOM * limit)
        if limit and shard_bytes > max(room / _SHARDS_HELD, 1_000_000):
            fitting = int(room / _SHARDS_HELD / 1e6)
            way_out = f"Raise the limit, or pass shard_size='{fitting}MB'." if fitting > 0 else "Raise the limit."
            raise InputError(
                f"Shards of {shard_bytes / 1e6:.0f} MB are too large for worker {address}, which has a memory limit "
                f"of {limit / 1e6:.0f} MB. {way_out}"
            )
