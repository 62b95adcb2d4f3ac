"""Run a piece of work on the right runner, and again if the cluster loses it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from daskrr.errors import ClusterError
from daskrr.execution.internals import is_full_disk
from daskrr.execution.runner import Runner, local_threads

ATTEMPTS = 5


def attempts(
    client: Any,
    n_jobs: int | None,
    on_idle: Callable[[bool], None] = lambda waiting: None,
    progress: Callable[[], Any] = lambda: None,
) -> Iterator[AbstractContextManager[Runner]]:
    """Use as `for attempt in attempts(...): with attempt as runner: ...`. It ends once a block is not cut short.

    Dask redoes the tasks of a lost worker, but a restart cancels them all, and it gives a task up after three deaths.
    The block then starts over, with what it had kept. It gives up after a few losses with no change in `progress()`.
    """
    if client is None:
        yield nullcontext(local_threads(n_jobs))
        return
    from daskrr.execution.cluster import LOSSES, Cluster

    losses: list[tuple[Any, BaseException]] = []

    @contextmanager
    def attempt() -> Iterator[Runner]:
        cluster = Cluster(client, on_idle)
        try:
            yield cluster
            losses.clear()
        except LOSSES as error:
            if client.status != "running":
                raise ConnectionError("The client lost its scheduler, or was closed.") from error
            losses.append((progress(), error))
        except Exception as error:
            if is_full_disk(error):
                advice = "Free some of it, or give the workers another --local-directory."
                raise ClusterError(f"A worker's disk is full. {advice}") from error
            raise
        finally:
            cluster.close()

    yield attempt()
    while losses:
        if len(losses) >= ATTEMPTS and losses[-ATTEMPTS][0] == losses[-1][0]:
            raise ClusterError(
                f"The cluster lost this work {ATTEMPTS} times ({losses[-1][1]}). If workers run out of memory, lower "
                "shard_size. If the input was persisted or scattered before a restart, it is gone: load it again."
            ) from losses[-1][1]
        yield attempt()
