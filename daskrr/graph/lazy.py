"""Predictions as a Dask collection that computes nothing until it is asked to."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import partial
from typing import Any

import dask
import numpy as np

from daskrr.ensemble.forest import Forest
from daskrr.ensemble.model import Model, encoded_chunks
from daskrr.graph.groups import groups_of
from daskrr.graph.predict import warn_of
from daskrr.graph.preflight import pinned
from daskrr.graph.runner import active_client
from daskrr.graph.source import by_rows

#: Takes the bare model, a group of its members, a table, and the result of the groups before (None at first).
Step = Callable[[Model, Forest, Any, np.ndarray | None], np.ndarray]
#: Takes the bare model and the last group's result.
Finish = Callable[[Model, np.ndarray], np.ndarray]

_NAME = "daskrr-predict"


def predict_lazily(model: Model, X: Any, present: Callable[[np.ndarray], np.ndarray], names: Sequence[Any]) -> Any:
    """`present` turns a partition's predictions into what the user gets. A DataFrame's columns get `names`."""
    finish = partial(_present, present)
    return _chain(model, X, _add, finish, finish(model, model.start(1)), names)


def leaves_lazily(model: Model, X: Any) -> Any:
    count = len(model.members)
    return _chain(model, X, _append_leaves, _unchanged, np.zeros((1, count), np.int32), range(count))


def _add(model: Model, group: Forest, table: Any, total: np.ndarray | None) -> np.ndarray:
    return model.add(group, table, model.start(len(table)) if total is None else total.copy())


def _present(present: Callable[[np.ndarray], np.ndarray], model: Model, total: np.ndarray) -> np.ndarray:
    return present(model.finish(total))


def _append_leaves(model: Model, group: Forest, table: Any, leaves: np.ndarray | None) -> np.ndarray:
    new = [group.leaves(wide) for _, wide in encoded_chunks(model.schema, group, table, 0)]
    joined = np.concatenate([np.empty((0, len(group.members)), np.int32), *new])
    return joined if leaves is None else np.hstack([leaves, joined])


def _unchanged(model: Model, leaves: np.ndarray) -> np.ndarray:
    return leaves


def _chain(model: Model, X: Any, step: Step, finish: Finish, example: np.ndarray, names: Sequence[Any]) -> Any:
    """Each partition passes through each group of members in turn, so a worker needs one group at a time.

    Every step maps over `X`, which is how Dask knows that the result is aligned with it. Were it built from
    delayed calls, `X.assign(p=result)` would match rows by index. `example` is the result for one row.
    """
    X = by_rows(X, "X")
    is_array = hasattr(X, "numblocks")
    if not is_array or not np.isnan(X.shape[1]):
        model.schema.select(np.empty((0, X.shape[1])) if is_array else X._meta)
    frame = None if is_array else partial(_framed, names, _column_type(example))
    if frame:
        # Dask takes a step's own columns for those that it reads. Without this one, `X.y - result` would read
        # the files twice, in different partitions.
        X = X.map_partitions(_same, meta=X._meta, enforce_metadata=False)
    shipment = _Shipment([model.without_members(), *groups_of(model)])
    state: Any = None
    bare, *groups = shipment.handles
    for group in groups:
        task = _Task(pinned(step), finish if group is groups[-1] else None, frame, shipment, uuid.uuid4().hex)
        if frame:
            meta = frame(example[:0], X._meta.index)
            state = X.map_partitions(task, bare, group, state, meta=meta, enforce_metadata=False, token=_NAME)
            state = state if task.finish else _unfused(state)
        else:
            name, chunks = f"{_NAME}-{task.token}", (X.chunks[0], (example.size,))
            with dask.annotate(daskrr_step=name):  # Layers with different annotations are not fused.
                state = X.map_blocks(task, bare, group, state, chunks=chunks, meta=example[:0].reshape(0, 1), name=name)
    return state[:, 0] if is_array and example.ndim == 1 else state


def _same(part: Any) -> Any:
    return part


def _unfused(state: Any) -> Any:
    """If Dask's classes have moved, the result is still right, but a worker needs all groups at once."""
    try:
        from daskrr.graph.boundary import unfused
    except ImportError:
        return state
    return unfused(state)


@dataclass(frozen=True, eq=False)
class _Task:
    step: Step
    #: None for all groups but the last.
    finish: Finish | None
    frame: Callable[[np.ndarray, Any], Any] | None
    #: Here to be pickled with the graph.
    shipment: Any
    token: str

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(
        self, part: Any, model: Model, group: Forest, state: Any, partition_info: Any = None, block_id: Any = None
    ) -> Any:
        try:
            state = self.step(model, group, table := model.schema.select(part), state)
        except (ValueError, TypeError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            number = partition_info["number"] if partition_info else block_id[0]
            raise kind(f"In partition {number} of X, counting its rows from 0: {error}") from error
        if not self.finish:
            return state
        warn_of(model.schema.doubts(table))
        values = self.finish(model, state)
        if self.frame:
            return self.frame(values, part.index)
        return values if values.ndim > 1 else values[:, None]


def _column_type(example: np.ndarray) -> Any:
    """Dask turns a column of objects into text, so labels that are other objects need a type of their own."""
    import pandas as pd
    import pyarrow as pa

    kind, first = pd.Series(example.ravel()).infer_objects().dtype, example.flat[0]
    if isinstance(first, Decimal):
        return pd.ArrowDtype(pa.decimal128(38, 18))
    return pd.ArrowDtype(pa.scalar(first).type) if isinstance(first, date | time | bytes) and kind.kind != "M" else kind


def _framed(names: Sequence[Any], dtype: Any, values: np.ndarray, index: Any) -> Any:
    """Columns are named by text, as Parquet takes no other names."""
    import pandas as pd

    if values.ndim > 1:
        return pd.DataFrame(values, index, [str(name) for name in names])
    return pd.Series(values, index, dtype, "prediction")


class _Shipment:
    """The parts of a model, as nodes of a graph.

    Dask warns of a graph over 10 MB, so a large model goes to the cluster ahead of the graph, in pieces. A restart
    drops it there. A client pickles a graph each time that it is computed, and that is when it is sent again.
    """

    def __init__(self, values: list[Any]) -> None:
        self._values, self._token, self._client = values, uuid.uuid4().hex, active_client()
        if self._client:
            from daskrr.graph.cluster import PIECE_BYTES

            if sum(group.__sizeof__() for group in values) > PIECE_BYTES:
                self._send()
                return
        self._client = None
        self.handles = [dask.delayed(value, pure=False, traverse=False) for value in values]

    def _send(self) -> None:
        from daskrr.graph.cluster import Cluster

        cluster = Cluster(self._client, token=self._token)
        self.handles = [cluster.put("members", value) for value in self._values]

    def __reduce__(self) -> tuple[Any, ...]:
        if self._client and self._client.status == "running" and any(part.cancelled() for part in self.handles):
            self._send()
        return tuple, ()
