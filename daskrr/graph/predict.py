"""Apply a model: at once to rows in memory, and lazily to a Dask collection."""

import sys
import warnings
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from daskrr.ensemble.model import Model
from daskrr.graph.runner import fetch, in_task, local_threads
from daskrr.table.intake import Table, take_rows

#: Fewer walks than this (rows × members) end sooner than a thread pool starts.
_THREADED_WALKS = 100_000
_TASK_ROWS = 65_536


def apply_now(model: Model, method: Callable[[Table, int], Any], table: Table, n_jobs: int | None) -> np.ndarray:
    """`model.predict` or `model.leaves` on a selected table, on local threads."""
    result = _apply(method, table, len(model.members), n_jobs)
    warn_of(model.schema.doubts(table))
    return result


def warn_of(doubts: Iterable[str]) -> None:
    """A worker's warnings are raised in its clients."""
    for message in doubts:
        (sys.modules["distributed"].warn if in_task() else warnings.warn)(message, UserWarning)


def _apply(method: Callable[[Table, int], Any], table: Table, n_members: int, n_jobs: int | None) -> np.ndarray:
    n = len(table)
    if n * n_members < _THREADED_WALKS:
        return method(table, 0)
    runner = local_threads(n_jobs)
    n_tasks = runner.threads * -(-n // (runner.threads * _TASK_ROWS))
    bounds = sorted({n * i // n_tasks for i in range(n_tasks + 1)})
    calls = [(take_rows(table, slice(start, stop)), start) for start, stop in pairwise(bounds)]
    results = fetch(runner, "predict", method, calls)
    return results[0] if len(results) == 1 else np.concatenate(results)
