"""Score a forest on rows that its members did not see: an `eval_set`, or out-of-bag rows."""

from functools import partial
from typing import Any

import numpy as np

from daskrr.errors import InputError, InputTypeError
from daskrr.execution.runner import Runner, fetch, local_threads
from daskrr.learn.bags import Bagging
from daskrr.learn.forest import OutOfBag
from daskrr.learn.learner import HeldOut, TrainingSet
from daskrr.learn.plan import Plan
from daskrr.learn.shard import Shard
from daskrr.model.base import Model
from daskrr.model.folds import ErrorCurve, Sums, add_unseen, finish_unseen
from daskrr.model.forest import ForestModel
from daskrr.model.group import Group
from daskrr.model.member import Member
from daskrr.pipeline.apply import Scored, apply_on
from daskrr.pipeline.parts import Data, kept_rows, open_parts
from daskrr.table.encoded import Encoded, join_encoded
from daskrr.table.schema import Schema
from daskrr.table.target import Target, Targets

#: The live error is that of about this many rows.
LIVE_ROWS = 1000


def encode_held_out(data: Data, table: TrainingSet, runner: Runner, n_jobs: int | None, check_rows: Any) -> HeldOut:
    """An `eval_set` is checked here, before any member is grown. One in memory stays in this process."""
    runner = runner if data.lazy else local_threads(n_jobs)
    try:
        parts = open_parts(runner, data, table.target.task)
        encoded = runner.map(
            "held-out", _encode, parts.calls(runner.put("schema", table.schema), table.target, check_rows)
        )
        sizes = fetch(runner, "held-out-size", len, [(part,) for part in encoded])
        if not any(sizes):
            raise InputError("sample_weight is zero in every row. At least one weight must be non-zero.")
    except InputError as error:
        raise type(error)(f"In eval_set: {error}") from error
    return HeldOut(runner, [part for part, size in zip(encoded, sizes, strict=True) if size])


def _encode(table: Any, targets: Targets, schema: Schema, target: Target, check_rows: Any) -> Encoded:
    if check_rows:
        check_rows(table, targets)
    y = target.encode(targets)
    if y.ndim > 1 and y.shape[1] != target.width:
        raise InputError(f"y has {y.shape[1]} outputs, but the training rows have {target.width}.")
    if targets.labels is not None and target.classes is not None and (y < 0).any():
        given, known = targets.labels[targets.values[y.argmin()]], target.classes[0]
        if isinstance(given, str) != isinstance(known, str):
            raise InputTypeError(f"y has labels such as {given!r}, but the classes are like {known!r}.")
    return Encoded(
        schema.encode(schema.select(kept_rows(table, targets)), targets.rows), y, targets.weight, targets.rows
    )


def error_curve(model: Model, held_out: HeldOut, scored: Scored) -> np.ndarray:
    """The mean squared error or Brier score of the first 1, 2, 3 ... members."""
    fold = ErrorCurve(partial(_mean_error, model.target))
    errors, counts = zip(*apply_on(held_out.runner, model, fold, held_out.parts, scored), strict=True)
    return np.average(errors, axis=0, weights=counts)


def _mean_error(target: Target, rows: Encoded, predictions: np.ndarray) -> float:
    return float(np.average(target.squared_errors(rows.y, predictions), weights=rows.weight))


def out_of_bag(
    model: Model,
    plan: Plan,
    baggings: tuple[Bagging, ...],
    table: TrainingSet,
    n_rows: int,
    runner: Runner,
    scored: Scored,
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the user's rows, the prediction (NaN if no member left it out) and the encoded target."""
    cuts, like = -(-min(runner.threads, 8) // len(table.shards)), table.sample.y
    parts = [
        [table.shards[at], at, slice(size * i // cuts, size * (i + 1) // cuts)]
        for at, size in enumerate(table.sizes)
        for i in range(cuts)
    ]
    predictions, ys = np.full((n_rows, model.target.width), np.nan), np.zeros((n_rows, *like.shape[1:]), like.dtype)
    for rows, prediction, y in apply_on(runner, model, OutOfBag(plan, baggings), parts, scored):
        predictions[rows], ys[rows] = prediction, y
    return predictions, ys


def out_of_bag_error(model: Model, predictions: np.ndarray, y: np.ndarray) -> float:
    scored = ~np.isnan(predictions[:, 0])
    return float(model.target.squared_errors(y[scored], predictions[scored]).mean()) if scored.any() else np.nan


class LiveError:
    """An estimate of the error, from a few rows and the members that have arrived. Out of bag, every `step`th row."""

    def __init__(self, model: Model, rows: Encoded, step: int) -> None:
        self._model, self._rows, self.step = model, rows, step
        self._sums: Sums | None = None

    def add(self, member: Member, unseen: np.ndarray | None) -> None:
        mask = np.ones(len(self._rows), bool) if unseen is None else unseen
        self._sums = add_unseen(
            self._model, Group([member], self._model.schema.width), self._rows, self._sums, lambda _: mask
        )

    def value(self) -> float | None:
        if self._sums is None or not (scored := self._sums.count[:, 0] > 0).any():
            return None
        return _mean_error(self._model.target, self._rows.take(scored), finish_unseen(self._model, self._sums)[scored])


def watch_error(held_out: HeldOut | None, table: TrainingSet, runner: Runner) -> LiveError:
    """On rows from all over the `eval_set`, which may be sorted; or else out of bag on the first shard."""
    holder, parts = (held_out.runner, held_out.parts) if held_out else (runner, table.shards[:1])
    step = sum(fetch(holder, "watched-size", len, [(part,) for part in parts])) // LIVE_ROWS + 1
    rows = join_encoded(fetch(holder, "watched", _spread_rows, [(part, step) for part in parts]))
    return LiveError(ForestModel(table.schema, table.target, ()), rows, 0 if held_out else step)


def _spread_rows(part: Shard | Encoded, step: int) -> Encoded:
    return (part.data if isinstance(part, Shard) else part).take(np.arange(0, len(part), step))
