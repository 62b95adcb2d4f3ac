"""Run a fold over a model's members: at once on rows in memory, on parts that a runner holds, or lazily."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from daskrr.execution.runner import Handle, Runner, fetch, local_threads
from daskrr.model.base import Model
from daskrr.model.folds import Fold, Selected, advance
from daskrr.table.intake import is_lazy, take_rows

#: Fewer walks than this (rows × members) end sooner than a thread pool starts.
_THREADED_WALKS = 100_000
_TASK_ROWS = 65_536
#: It is told each further share of the work that is done.
Scored = Callable[[float], None]


def apply(
    model: Model,
    fold: Fold,
    X: Any,
    n_jobs: int | None = None,
    owner: str = "the model",
    names: Sequence[Any] = (),
    cost: int = 1,
) -> Any:
    """A fold that gives an array by rows, on a user's table. A lazy DataFrame's columns get `names`.

    The fold takes about `cost` walks for each row and member.
    """
    if is_lazy(X):
        from daskrr.pipeline.lazy import apply_lazily

        return apply_lazily(model, fold, X, names)
    table = model.schema.select(X, owner)
    if (n := len(table)) * len(model.members) * cost < _THREADED_WALKS:
        result = _whole(model, fold, Selected(table))
    else:
        runner = local_threads(n_jobs)
        n_tasks = runner.threads * -(-n // (runner.threads * _TASK_ROWS))
        bounds = pairwise(sorted({n * i // n_tasks for i in range(n_tasks + 1)}))
        calls = [(model, fold, Selected(take_rows(table, slice(start, stop)), start)) for start, stop in bounds]
        result = np.concatenate(fetch(runner, "predict", _whole, calls))
    for message in model.schema.doubts(table):
        warnings.warn(message, stacklevel=4)
    return result


def apply_on(runner: Runner, model: Model, fold: Fold, parts: Sequence[Handle], scored: Scored) -> list[Any]:
    """Each part's result, in order. A worker needs one group of members at a time."""
    bare, held = runner.put("model", model.without_members()), runner.put("fold", fold)
    states: list[Handle] = [None] * len(parts)
    for group in model.groups():
        shared = bare, held, runner.put("members", group)
        calls, share = [(*shared, *own) for own in zip(parts, states, strict=True)], len(group.members) / len(parts)
        states = runner.map("score", advance, calls, partial(_tell, scored, share / len(model.members)))
    return fetch(runner, "scores", _finish, [(bare, held, *own) for own in zip(parts, states, strict=True)])


def _tell(scored: Scored, share: float, _: int) -> None:
    scored(share)


def _finish(model: Model, fold: Fold, part: Any, state: Any) -> Any:
    return fold.finish(model, part, state)


def _whole(model: Model, fold: Fold, part: Selected) -> Any:
    return fold.finish(model, part, fold.step(model, model.group, part, None))
