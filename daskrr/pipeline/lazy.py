"""A fold as a Dask collection that computes nothing until it is asked to."""

import sys
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import partial
from typing import Any

import dask
import numpy as np

from daskrr.errors import InputError
from daskrr.execution.checks import pinned
from daskrr.execution.internals import as_classic, in_task, like, meta_of, unfused
from daskrr.execution.runner import active_client
from daskrr.model.base import Model
from daskrr.model.folds import Fold, Selected, advance
from daskrr.model.group import Group
from daskrr.pipeline.parts import by_rows
from daskrr.table.encoded import Encoded

_NAME = "daskrr-predict"


def apply_lazily(model: Model, fold: Fold, X: Any, names: Sequence[Any]) -> Any:
    """Each partition passes through each group of members in turn, so a worker needs one group at a time.

    Every step maps over `X`, which is how Dask knows that the result is aligned with it. Were it built from
    delayed calls, `X.assign(p=result)` would match rows by index.
    """
    X, row = by_rows(X, "X"), Encoded(np.zeros((1, model.schema.width), np.float32), np.zeros(1), None, np.zeros(1))
    example = fold.finish(model, row, fold.step(model, model.group, row, None))
    if hasattr(X, "numblocks"):
        source, frame = as_classic(X), None
        if not np.isnan(X.shape[1]):
            model.schema.select(np.empty((0, X.shape[1])))
    else:
        model.schema.select(meta_of(X))
        # Dask takes a step's own columns for those that it reads. Without this one, `X.y - result` would read
        # the files twice, in different partitions.
        source = X.map_partitions(_same, meta=meta_of(X), enforce_metadata=False)
        frame = partial(_framed, names, _column_type(example))
    shipment = _Shipment([model.without_members(), *model.groups()])
    bare, *groups = shipment.handles
    state: Any = None
    for group in groups:
        task = _Task(pinned(advance), fold, group is groups[-1], frame, shipment, f"{_NAME}-{uuid.uuid4().hex}")
        if frame:
            meta = frame(example[:0], meta_of(X).index)
            state = source.map_partitions(task, bare, group, state, meta=meta, enforce_metadata=False, token=_NAME)
            state = state if task.last else unfused(state)
        else:
            shape = {"chunks": (X.chunks[0], (example.size,)), "meta": example[:0].reshape(0, 1)}
            with dask.annotate(daskrr_step=task.name):  # Layers with different annotations are not fused.
                state = source.map_blocks(task, bare, group, state, name=task.name, **shape)
    return state if frame else like(state[:, 0] if example.ndim == 1 else state, X)


def _same(part: Any) -> Any:
    return part


@dataclass(frozen=True, eq=False)
class _Task:
    advance: Callable[..., Any]
    fold: Fold
    last: bool
    frame: Callable[[np.ndarray, Any], Any] | None
    #: Here to be pickled with the graph.
    shipment: Any
    name: str

    def __dask_tokenize__(self) -> str:
        return self.name

    def __call__(
        self, part: Any, model: Model, group: Group, state: Any, partition_info: Any = None, block_id: Any = None
    ) -> Any:
        try:
            state = self.advance(model, self.fold, group, rows := Selected(model.schema.select(part)), state)
        except InputError as error:
            number = partition_info["number"] if partition_info else block_id[0]
            raise type(error)(f"In partition {number} of X, counting its rows from 0: {error}") from error
        if not self.last:
            return state
        for message in model.schema.doubts(rows.table):  # A worker's warning is raised in its clients.
            (sys.modules["distributed"].warn if in_task() else warnings.warn)(message, UserWarning)
        values = self.fold.finish(model, rows, state)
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
            from daskrr.execution.cluster import PIECE_BYTES

            if sum(group.__sizeof__() for group in values) > PIECE_BYTES:
                self._send()
                return
        self._client = None
        self.handles = [dask.delayed(value, pure=False, traverse=False) for value in values]

    def _send(self) -> None:
        from daskrr.execution.cluster import Cluster

        cluster = Cluster(self._client, token=self._token)
        self.handles = [cluster.put("members", value) for value in self._values]

    def __reduce__(self) -> tuple[Any, ...]:
        if self._client and self._client.status == "running" and any(part.cancelled() for part in self.handles):
            self._send()
        return tuple, ()
