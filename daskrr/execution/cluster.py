"""Run tasks on a distributed cluster, whose workers may come and go."""

import contextlib
import logging
import pickle
import queue
import time
import uuid
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from dask.sizeof import sizeof
from distributed import Client, Future, KilledWorker
from distributed.protocol import dask_deserialize, dask_serialize

from daskrr.execution.checks import pinned, reaches_workers
from daskrr.execution.internals import graph_of, taken_along
from daskrr.execution.memory import wake_paused
from daskrr.execution.runner import Calls, Ended, Handle, Lost, Receive, WorkerLeft

#: What the loss of workers, or a restart, raises in the client.
LOSSES = (CancelledError, KilledWorker)
#: Dask warns of a graph over 10 MB.
PIECE_BYTES = 8_000_000
_POLL_SECONDS, _WAKING_SECONDS = 0.5, 3.0
_GATHERED_AT_ONCE = 32


class Cluster:
    """One attempt's tasks. Closing it releases them all, whether they have ended or not."""

    def __init__(
        self, client: Client, on_idle: Callable[[bool], None] = lambda waiting: None, token: str | None = None
    ) -> None:
        """The same calls with the same `token` make the same keys."""
        self.client, self._on_idle = client, on_idle
        self._token, self._counts = token or uuid.uuid4().hex, dict[str, int]()
        # Weak, so that a result leaves the cluster as soon as the fit drops its handle.
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()
        self._workers: dict[str, int] = {}
        #: Threads when the cluster last had any, since a restart may empty it before the loss is seen.
        self._last_threads = 0
        self._waiting, self._next_waking = False, time.monotonic() + _WAKING_SECONDS

    @property
    def threads(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def key(self, name: str) -> tuple[str, int]:
        number = self._counts[name] = self._counts.get(name, -1) + 1
        return f"daskrr-{name}-{self._token}", number

    def _submit(self, name: str, function: Callable[..., Any], *args: Any, **options: Any) -> Future:
        future = self.client.submit(pinned(function), *args, key=self.key(name), **options)
        self._futures.add(future)
        return future

    def put(self, name: str, value: Any) -> Handle:
        """The value travels in the graph, so the scheduler can hand it out again. Scattered data would be lost."""
        data = pickle.dumps(value, protocol=5)
        if len(data) <= PIECE_BYTES:
            return self._submit(name, pickle.loads, data)
        starts = range(0, len(data), PIECE_BYTES)
        pieces = [self._submit("piece", bytes, data[start : start + PIECE_BYTES]) for start in starts]
        return self._submit(name, _join_pieces, pieces)

    def map(self, name: str, function: Callable[..., Any], calls: Calls, ended: Ended = None) -> list[Handle]:
        return _telling([self._submit(name, function, *call) for call in calls], ended)

    def spread(self, name: str, function: Callable[..., Any], calls: Calls, ended: Ended = None) -> list[Handle]:
        """As `map`, but dealt to all threads in turn. Dask would keep to the workers that hold the arguments."""
        threads = [[address] for address, count in sorted(self.client.nthreads().items()) for _ in range(count)]
        futures = []
        for call in calls:
            place = (
                {"workers": threads[self._counts.get(name, 0) % len(threads)], "allow_other_workers": True}
                if threads
                else {}
            )
            futures.append(self._submit(name, function, *call, **place))
        return _telling(futures, ended)

    def each(self, name: str, function: Callable[..., Any], calls: Calls, receive: Receive, lost: Lost = None) -> None:
        ended: queue.SimpleQueue[int] = queue.SimpleQueue()
        futures = {
            i: self._submit(name, partial(_Result.of, function), *call, priority=len(calls) - i)
            for i, call in enumerate(calls)
        }
        numbers = {future.key: i for i, future in futures.items()}
        for i, future in futures.items():
            future.add_done_callback(lambda _, i=i: ended.put(i))
        next_poll = time.monotonic() + (0 if lost else _POLL_SECONDS)
        try:
            while futures:
                if time.monotonic() >= next_poll:
                    self._poll(numbers, lost)
                    next_poll = time.monotonic() + _POLL_SECONDS
                ready = _take(ended)
                # A result whose worker has left is computed again. Waiting for it here would hide an idle cluster.
                again = [i for i in ready if not futures[i].done()]
                ready = [i for i in ready if i not in again]
                results = self.client.gather([futures[i] for i in ready], direct=self._direct) if ready else []
                for i, result in zip(ready, results, strict=True):
                    futures.pop(i).release()
                    receive(i, result.content)
                for i in again:
                    ended.put(i)
                if again and not ready:
                    time.sleep(_POLL_SECONDS / 10)
        except LOSSES:
            if lost:  # Earlier calls run first, so these are the ones that had started.
                with contextlib.suppress(WorkerLeft):
                    lost(sorted(futures)[: self._last_threads])
            raise
        except WorkerLeft:
            for future in futures.values():
                future.release()
            raise
        if lost:
            self._poll(numbers, lost)

    def _poll(self, numbers: dict[Any, int], lost: Lost) -> None:
        """Tell of the calls that left with a worker, and of a cluster that has no worker."""
        workers = self.client.nthreads()
        self._last_threads = sum(workers.values()) or self._last_threads
        if lost:
            before, self._workers = self._workers, workers
            for address in before.keys() - workers.keys():
                lost(self._taken_along(address, before[address], numbers))
        if time.monotonic() >= self._next_waking:
            wake_paused(self.client)
            self._next_waking = time.monotonic() + _WAKING_SECONDS
        waiting = not workers
        if waiting and not self._waiting:
            logging.getLogger("daskrr").warning(
                "daskrr: waiting for a worker to join %s.", self.client.scheduler.address
            )
        self._waiting = waiting
        self._on_idle(waiting)

    def _taken_along(self, address: str, threads: int, numbers: dict[Any, int]) -> list[int]:
        """The calls that a worker had ended or begun when it left. Its other tasks were only in its queue."""

        def among(keys: Iterable[Any]) -> list[int]:
            return sorted(numbers[key] for key in keys if key in numbers)

        ended, given = taken_along(self.client, address)
        return among(ended) + among(given)[:threads]

    def holds(self, handle: Handle) -> bool:
        return bool(handle.status == "finished")

    def persist(self, *collections: Any) -> list[list[Handle]]:
        handles = self.client.get(*graph_of(collections), sync=False)
        self._futures.update(future for own in handles for future in own)
        return handles

    def get(self, graph: dict[Any, Any], keys: list[Any], ended: Ended = None) -> list[Handle]:
        futures = self.client.get(graph, keys, sync=False)
        self._futures.update(futures)
        return _telling(futures, ended)

    @cached_property
    def _direct(self) -> bool:
        """Whether results can skip the scheduler. Dask would go by way of it too, but only after long timeouts."""
        return self.client.direct_to_workers is not False and reaches_workers(self.client)

    def close(self) -> None:
        """Releasing drops only this attempt's claim on a key. Cancelling would also drop the user's."""
        for future in list(self._futures):
            future.release()


def _telling(futures: list[Future], ended: Ended) -> list[Future]:
    def tell(number: int, future: Future) -> None:
        if ended and future.status == "finished":
            ended(number)

    for number, future in enumerate(futures if ended else ()):
        future.add_done_callback(partial(tell, number))
    return futures


def _take(ended: queue.SimpleQueue[int]) -> list[int]:
    try:
        first = ended.get(timeout=_POLL_SECONDS)
    except queue.Empty:
        return []
    return [first, *(ended.get() for _ in range(min(ended.qsize(), _GATHERED_AT_ONCE - 1)))]


def _join_pieces(pieces: list[bytes]) -> Any:
    return pickle.loads(b"".join(pieces))


@dataclass(frozen=True, eq=False)
class _Result:
    """Reaches the client with one copy. By way of the scheduler, Dask's own pickling copies each array many times."""

    content: Any

    @classmethod
    def of(cls, function: Callable[..., Any], *args: Any) -> "_Result":
        return cls(function(*args))

    def __sizeof__(self) -> int:
        return sizeof(self.content)


@dask_serialize.register(_Result)
def _pack(result: _Result) -> tuple[dict[str, Any], list[Any]]:
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(result.content, protocol=5, buffer_callback=buffers.append)
    return {}, [rest, *(buffer.raw() for buffer in buffers)]


@dask_deserialize.register(_Result)
def _unpack(header: dict[str, Any], frames: list[Any]) -> _Result:
    # The copy aligns each array, and lets the message's buffer go.
    return _Result(pickle.loads(frames[0], buffers=list(map(bytearray, frames[1:]))))
