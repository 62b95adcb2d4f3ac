"""Score a fitted forest on its out-of-bag rows, and on held-out rows as members are added."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskrr.ensemble.forest import Forest
from daskrr.ensemble.growing import draw_bag
from daskrr.ensemble.model import Model
from daskrr.ensemble.recipe import Recipe
from daskrr.ensemble.shard import Encoded, Shard
from daskrr.graph.groups import groups_of
from daskrr.graph.prepare import Prepared
from daskrr.graph.runner import Handle, Runner, fetch
from daskrr.graph.source import Source, kept_rows, open_parts
from daskrr.table.schema import Schema
from daskrr.table.target import Answers, Target


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """For each of the user's rows, the prediction (NaN if no member left it out) and the encoded target."""

    prediction: np.ndarray
    y: np.ndarray


def out_of_bag(runner: Runner, model: Model, recipe: Recipe, shards: list[Handle], prepared: Prepared) -> OutOfBag:
    """A row is out of bag for the members that did not draw it, those of other shards included."""
    cuts = -(-min(runner.threads, 8) // len(shards))
    spans = [
        (shards[at], at, slice(size * i // cuts, size * (i + 1) // cuts))
        for at, size in enumerate(prepared.shards.sizes)
        for i in range(cuts)
    ]
    held, first = runner.put("recipe", recipe), 0
    sums: list[Handle] = [None] * len(spans)
    for group in groups_of(model):
        shared = runner.put("members", group), first, held, len(shards), model.target.width
        sums = runner.map("oob", _add_unseen, [(*span, own, *shared) for span, own in zip(spans, sums, strict=True)])
        first += len(group.members)

    like = prepared.survey.sample.y
    result = OutOfBag(
        np.full((prepared.n_rows, model.target.width), np.nan), np.zeros((prepared.n_rows, *like.shape[1:]), like.dtype)
    )

    def receive(_: int, found: tuple[np.ndarray, np.ndarray, np.ndarray]) -> None:
        rows, result.prediction[rows], result.y[rows] = found

    runner.each(
        "oob-rows", _means, [(shard, rows, own) for (shard, _, rows), own in zip(spans, sums, strict=True)], receive
    )
    return result


def _add_unseen(
    shard: Shard,
    at: int,
    rows: slice,
    sums: Any,
    group: Forest,
    first: int,
    recipe: Recipe,
    n_shards: int,
    outputs: int,
) -> tuple[np.ndarray, np.ndarray]:
    features = shard.data.features[rows]
    total, count = (
        (sums[0].copy(), sums[1].copy()) if sums else (np.zeros((len(features), outputs)), np.zeros(len(features)))
    )
    wide = group.widen(features)
    for index, member in enumerate(group.members, first):
        unseen = np.ones(len(features), bool)
        if index % n_shards == at:
            unseen = draw_bag(shard, recipe, index).weight[rows] == 0
        Forest([member], group.width).add(wide, total, np.flatnonzero(unseen).astype(np.int32))
        count += unseen
    return total, count


def _means(shard: Shard, rows: slice, sums: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    total, count = sums
    return shard.data.rows[rows], total / np.where(count > 0, count, np.nan)[:, None], shard.data.y[rows]


def encode_held_out(runner: Runner, source: Source, schema: Schema, target: Target) -> list[Handle]:
    """Encoded parts of an `eval_set`. It is checked here, before any member is grown."""
    try:
        parts = open_parts(runner, source, target.task)
        encoded = runner.map("held-out", _encode, parts.calls(runner.put("schema", schema), target))
        fetch(runner, "held-out-size", Encoded.__sizeof__, [(part,) for part in encoded])
    except (ValueError, TypeError) as error:
        raise type(error)(f"In eval_set: {error}") from error
    return encoded


def _encode(table: Any, answers: Answers, schema: Schema, target: Target) -> Encoded:
    y = target.encode(answers)
    if y.ndim > 1 and y.shape[1] != target.width:
        raise ValueError(f"y has {y.shape[1]} outputs, but the training rows have {target.width}.")
    if answers.labels is not None and target.classes is not None and (y < 0).any():
        given, known = answers.labels[answers.values[y.argmin()]], target.classes[0]
        if isinstance(given, str) != isinstance(known, str):
            raise TypeError(f"y has labels such as {given!r}, but the classes are like {known!r}.")
    return Encoded(schema.encode(schema.select(kept_rows(table, answers)), answers.rows), y, None, answers.rows)


def error_curve(runner: Runner, parts: list[Handle], model: Model) -> np.ndarray:
    """The mean squared error or Brier score of the first 1, 2, 3 ... members."""
    states: list[Handle] = [None] * len(parts)
    for group in groups_of(model):
        held = runner.put("members", group)
        states = runner.map(
            "curve", _add_errors, [(*own, held, model.target) for own in zip(parts, states, strict=True)]
        )
    errors, counts = zip(*fetch(runner, "errors", _errors_of, [(state,) for state in states]), strict=True)
    return np.sum(errors, axis=0) / sum(counts) / (1 if model.target.n_classes else model.target.width)


def _add_errors(part: Encoded, state: Any, group: Forest, target: Target) -> tuple[np.ndarray, list[float]]:
    truth, wide = target.dense(part.y), group.widen(part.features)
    total, errors = (state[0].copy(), list(state[1])) if state else (np.zeros(truth.shape), [])
    unknown = int((part.y < 0).sum()) if target.n_classes else 0  # Their own class gets probability 0.
    for member in group.members:
        Forest([member], group.width).add(wide, total)
        errors.append(float(((total / (len(errors) + 1) - truth) ** 2).sum()) + unknown)
    return total, errors


def _errors_of(state: tuple[np.ndarray, list[float]]) -> tuple[list[float], int]:
    return state[1], len(state[0])
