"""Where tasks run: on Dask's local threads, or on the active client's cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from daskrr.execution.internals import graph_of, in_task

#: A value that a runner holds: the value itself on threads, a future on a cluster.
Handle = Any
Calls = Sequence[tuple[Any, ...]]
Receive = Callable[[int, Any], None]
#: It gets each call's number as the call ends, in any thread.
Ended = Callable[[int], None] | None
Lost = Callable[[list[int]], None] | None


class WorkerLeft(Exception):
    """A `Lost` may raise this to give up the calls. If the whole cluster was lost, that is raised in its place."""


class Runner(Protocol):
    """The arguments of a call may be handles, or lists of them. Tasks get their values."""

    client: Any

    @property
    def threads(self) -> int:
        """How many tasks can run at once."""

    def put(self, name: str, value: Any) -> Handle:
        """Hold a value from this process."""

    def map(self, name: str, function: Callable[..., Any], calls: Calls, ended: Ended = None) -> list[Handle]:
        """Run the calls, and hold their results."""

    def each(self, name: str, function: Callable[..., Any], calls: Calls, receive: Receive, lost: Lost = None) -> None:
        """Run the calls, earlier ones first. This thread receives each call's number and result as it ends.

        `lost` gets the numbers of calls that had started when their worker, or the cluster, was lost.
        """

    def holds(self, handle: Handle) -> bool:
        """Whether a result that was complete is still there."""

    def persist(self, *collections: Any) -> list[list[Handle]]:
        """Compute Dask collections together, and hold the partitions of each."""


def fetch(runner: Runner, name: str, function: Callable[..., Any], calls: Calls, lost: Lost = None) -> list[Any]:
    """Run the calls, and bring their results here, in order."""
    results = [None] * len(calls)
    runner.each(name, function, calls, results.__setitem__, lost)
    return results


class Threads:
    """Dask's threaded scheduler, or for one thread its synchronous one."""

    client: Any = None

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def put(self, name: str, value: Any) -> Handle:
        return value

    def map(self, name: str, function: Callable[..., Any], calls: Calls, ended: Ended = None) -> list[Handle]:
        results = [None] * len(calls)

        def receive(number: int, result: Any) -> None:
            results[number] = result
            if ended:
                ended(number)

        self.each(name, function, calls, receive)
        return results

    def each(self, name: str, function: Callable[..., Any], calls: Calls, receive: Receive, lost: Lost = None) -> None:
        if len(calls) == 1:
            receive(0, function(*calls[0]))
            return
        from dask import local, threaded

        # Arguments are bound, or Dask would search the user's data for keys.
        graph = {(f"daskrr-{name}", i): (partial(function, *call),) for i, call in enumerate(calls)}
        callbacks = [(None, None, None, lambda key, result, *_: receive(key[1], result), None)]
        if self.threads == 1:
            local.get_sync(graph, list(graph), callbacks=callbacks)
        else:
            # Dask's shared pool would hang in a forked process, and let tasks run on after an error.
            with ThreadPoolExecutor(self.threads) as pool:
                threaded.get(graph, list(graph), pool=pool, callbacks=callbacks)

    def holds(self, handle: Handle) -> bool:
        return True

    def persist(self, *collections: Any) -> list[list[Handle]]:
        from dask import local, threaded

        graph, keys = graph_of(collections)
        with ThreadPoolExecutor(self.threads) as pool:
            return list(
                map(list, local.get_sync(graph, keys) if self.threads == 1 else threaded.get(graph, keys, pool=pool))
            )


class Pool(Threads):
    """Threads that are kept, for thousands of small batches of calls. Dask's scheduler would outlast each batch."""

    def __init__(self, threads: int = 1, helpers: Any = None) -> None:
        self.threads, self._helpers = threads, helpers

    def each(self, name: str, function: Callable[..., Any], calls: Calls, receive: Receive, lost: Lost = None) -> None:
        waiting, results = enumerate(calls), [None] * len(calls)

        def work() -> None:
            for number, call in waiting:
                results[number] = function(*call)

        helpers = [self._helpers.submit(work) for _ in range(min(self.threads, len(calls)) - 1)]
        work()
        for helper in helpers:
            helper.result()
        for number, result in enumerate(results):
            receive(number, result)


@contextmanager
def pooled(runner: Runner) -> Iterator[Runner]:
    """A cluster as it is, or else a `Pool` of as many threads."""
    with ThreadPoolExecutor(1 if runner.client else runner.threads) as helpers:
        yield runner if runner.client else Pool(runner.threads, helpers)


def worker_name() -> str:
    return str(sys.modules["distributed"].get_worker().name) if in_task() else "local"


def active_client() -> Any:
    """The client that Dask would use here, if any. A program that never imported distributed has none."""
    if "distributed" not in sys.modules or in_task():
        return None
    import dask
    import distributed

    if dask.config.get("scheduler", None) in ("threads", "threading", "sync", "synchronous", "single-threaded"):
        return None
    try:
        client = distributed.get_client()
    except ValueError:
        return None
    return None if client.asynchronous else client


def local_threads(n_jobs: int | None) -> Threads:
    """All cores by default, or one inside a worker's task. -1 is all, and -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return Threads(n_jobs)
    if in_task():
        return Threads(1)
    from dask.system import CPU_COUNT

    return Threads(max(1, CPU_COUNT + 1 + (n_jobs or -1)))
