"""Send each row of some sources to one of several targets, and run tasks on the targets' rows.

A target has its rows in the order of their sources, and within a source in its order, whichever way they travel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskrr.execution.checks import check_disk, has_large_workers, holds_everything, pinned
from daskrr.execution.internals import classic_arrays
from daskrr.execution.memory import release_memory
from daskrr.execution.runner import Calls, Ended, Handle, Runner
from daskrr.table.encoded import Encoded

_NO_ROW = -1


def record_of(like: Encoded, weighted: bool) -> np.dtype:
    """An encoded row, as it is shuffled."""
    fields = [("features", np.float32, like.features.shape[1:]), ("y", like.y.dtype, like.y.shape[1:])]
    return np.dtype([*fields, *[("weight", np.float64)] * weighted, ("rows", np.int64)])


def ranks_within(groups: np.ndarray, n_groups: int) -> np.ndarray:
    """For each row, how many earlier rows are in its group."""
    order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")  # Small types get a radix sort.
    counts, ranks = np.bincount(groups), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


@dataclass(frozen=True)
class Routes:
    """For each source, an array of ways by rows. On each way, a row has its target, or a higher number for none."""

    places: list[Handle]
    n_targets: list[int]
    #: For a shuffle, and each way: the most rows that each source gives a target, and that each target gets from one.
    depths: list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Exchange:
    """Where every worker can hold all the rows, a task takes its own from the sources. Or else they are shuffled."""

    runner: Runner
    record: np.dtype
    shuffles: bool

    @classmethod
    def of(cls, runner: Runner, record: np.dtype, n_rows: int, n_sources: int) -> "Exchange":
        shuffles = bool(runner.client) and not holds_everything(runner.client, n_rows * record.itemsize, n_sources)
        return cls(runner, record, shuffles)

    @property
    def at_once(self) -> int:
        """How many may be under way. A second keeps workers busy as the first ends, but a shuffle has large buffers."""
        return 1 + bool(self.runner.client and (not self.shuffles or has_large_workers(self.runner.client)))

    def check_room(self, n_rows: int) -> None:
        if self.shuffles:
            check_disk(self.runner.client, n_rows * self.record.itemsize)

    def sources(self, name: str, function: Callable[..., Encoded], calls: Calls) -> list[Any]:
        """For one use. A shuffle makes each in the task that sends it, so that it is never stored."""
        if self.shuffles:
            return [(pinned(function), *call) for call in calls]
        return self.runner.map(name, function, calls)

    def routes(self, places: list[Handle], n_targets: list[int]) -> Routes:
        depths = [(np.zeros(len(places), np.int64), np.zeros(count, np.int64)) for count in n_targets]

        def receive(source: int, counts: list[np.ndarray]) -> None:
            for (by_source, by_target), own in zip(depths, counts, strict=True):
                by_source[source], by_target[:] = own.max(), np.maximum(by_target, own)

        if self.shuffles:
            self.runner.each("count", _count, [(own, n_targets) for own in places], receive)
        return Routes(places, n_targets, depths)

    def map(
        self,
        name: str,
        function: Callable[..., Any],
        calls: Calls,
        sources: Sequence[Any],
        routes: Routes,
        way: int = 0,
        ended: Ended = None,
    ) -> list[Handle]:
        """A call starts with a target's number, and `function` gets that target's rows before it.

        A source is an `Encoded`, or has one as its `data`.
        """
        cluster: Any = self.runner
        if not self.shuffles:
            calls = [(function, list(sources), routes.places, way, *call) for call in calls]
            return (cluster.spread if cluster.client else cluster.map)(name, _on_taken, calls, ended)
        layers, keys = self._shuffle(cluster, sources, routes, way), [cluster.key(name) for _ in calls]
        graph, run = dict(layers.__dask_graph__()), pinned(partial(_on_layer, function, self.record))
        received = [key for row in layers.__dask_keys__() for key in row]
        graph |= {key: (run, received[call[0]], *call) for key, call in zip(keys, calls, strict=True)}
        return cluster.get(graph, keys, ended)

    def _shuffle(self, cluster: Any, sources: Sequence[Any], routes: Routes, way: int) -> Any:
        """Each source becomes a block of bytes with a run for each target. Dask's rechunk then joins those runs.

        That routes every row explicitly and keeps the order, which a DataFrame shuffle does not. Runs are padded to
        one length for each source, or else for each target, whichever takes less.
        """
        by_source, by_target = (np.maximum(own, 1) for own in routes.depths[way])
        n, m, size, name = (
            len(by_source),
            len(by_target),
            self.record.itemsize,
            "-".join(map(str, cluster.key("block"))),
        )
        lay_out = pinned(partial(_lay_out, self.record, way, m))
        pairs = list(enumerate(zip(sources, routes.places, strict=True)))
        chunks: tuple[Any, Any]
        wanted: tuple[Any, Any]
        if by_source.sum() * m <= by_target.sum() * n:
            graph = {(name, 0, i): (lay_out, *pair, int(by_source[i])) for i, pair in pairs}
            chunks, wanted = ((m,), tuple((by_source * size).tolist())), ((1,) * m, -1)
        else:
            depths = cluster.put("depths", by_target)
            graph = {(name, i, 0): (lay_out, *pair, depths) for i, pair in pairs}
            chunks, wanted = ((1,) * n, (int(by_target.sum()) * size,)), (-1, tuple((by_target * size).tolist()))
        # Unless they are declared as objects, Dask first merges the blocks to a shard's size, at three shards' memory.
        return classic_arrays().Array(graph, name, chunks, object).rechunk(wanted, method="p2p")


def _rows_of(source: Any) -> Encoded:
    return getattr(source, "data", source)


def _count(places: np.ndarray, n_targets: list[int]) -> list[np.ndarray]:
    return [np.bincount(own, minlength=n)[:n].astype(np.int32) for own, n in zip(places, n_targets, strict=True)]


def _on_taken(
    function: Callable[..., Any], sources: list[Any], places: list[np.ndarray], way: int, target: int, *args: Any
) -> Any:
    picks = [np.flatnonzero(own[way] == target) for own in places]
    ends, like = np.cumsum(list(map(len, picks))), _rows_of(sources[0])
    taken = [np.empty((ends[-1], *array.shape[1:]), array.dtype) for array in like.arrays()]
    for source, rows, end in zip(sources, picks, ends, strict=True):
        for array, out in zip(_rows_of(source).arrays(), taken, strict=True):
            array.take(rows, 0, out[end - len(rows) : end], "clip")  # The default mode copies twice.
    return function(Encoded.of(taken), target, *args)


def _lay_out(record: np.dtype, way: int, n_targets: int, source: Any, places: np.ndarray, depths: Any) -> np.ndarray:
    """`depths` is the length of each target's run, or one for all."""
    release_memory()
    rows, lengths = _rows_of(source), np.broadcast_to(depths, n_targets)
    sent = np.flatnonzero(places[way] < n_targets)
    targets, block = places[way][sent], np.zeros(lengths.sum(), record)
    slots = (np.cumsum(lengths) - lengths)[targets] + ranks_within(targets, n_targets)
    block["rows"] = _NO_ROW
    for name in record.names or ():
        _whole_rows(block[name])[slots] = _whole_rows(getattr(rows, name))[sent if len(sent) < len(rows) else ...]
    return block.view(np.uint8).reshape(1 if np.ndim(depths) else n_targets, -1)


def _on_layer(function: Callable[..., Any], record: np.dtype, layer: np.ndarray, *args: Any) -> Any:
    block = np.ascontiguousarray(layer).reshape(-1).view(record)
    filled = block["rows"] != _NO_ROW
    fields = [block[name] for name in record.names or ()]
    return function(
        Encoded.of([_whole_rows(own)[filled].view(own.dtype).reshape(-1, *own.shape[1:]) for own in fields]), *args
    )


def _whole_rows(array: np.ndarray) -> np.ndarray:
    """A view with each row as one item, which NumPy copies several times as fast."""
    return array if array.ndim == 1 else array.view(f"V{array.shape[1] * array.itemsize}")[:, 0]
