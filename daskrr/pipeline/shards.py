"""Encode a table's parts, and deal their rows into shards that are each a uniform sample of it."""

import hashlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from daskrr.execution.exchange import Exchange, ranks_within, record_of
from daskrr.execution.runner import Handle, fetch
from daskrr.kernels.applying.scale import widen_range
from daskrr.learn.learner import TrainingSet
from daskrr.learn.shard import Shard, make_shard
from daskrr.pipeline.parts import Parts, kept_rows
from daskrr.pipeline.survey import Encoder, Survey
from daskrr.table.encoded import Encoded, join_encoded
from daskrr.table.hashing import scramble
from daskrr.table.scaling import clipped
from daskrr.table.target import Target, Targets

#: A shard has at least so many, however wide they are.
_LEAST_ROWS = 32


def row_bytes(survey: Survey) -> int:
    """Features, target, weight and row number. A weight counts even where there is none, to keep the rule simple."""
    return survey.sample.features[0].nbytes + survey.sample.y[:1].nbytes + 16


def count_shards(n_rows: int, row_bytes: int, shard_bytes: int) -> int:
    return max(1, min(math.ceil(n_rows * row_bytes / shard_bytes), n_rows // _LEAST_ROWS))


def deal(parts: Parts, survey: Survey, n_shards: int, clips: bool) -> TrainingSet:
    """Its schema is for prediction, and if it `clips`, holds each feature near its range."""
    runner, classes = parts.runner, survey.encoder.target.n_classes
    encoder = runner.put("encoder", survey.encoder)
    before = np.cumsum(survey.counts, axis=0) - survey.counts
    calls = [(*call, first) for call, first in zip(parts.calls(encoder), before, strict=True)]
    if n_shards == len(calls) == 1 and not runner.client and len(survey.sample.y) == survey.n_rows:
        sample = survey.sample  # It is the whole table, so its features serve.
        whole = survey.encoder.weighted(sample.features, sample.y, parts.targets[0].weight, sample.rows)
        handles = [make_shard(whole, classes)]
    elif n_shards == 1:
        handles = runner.map("shard", _join, [(runner.map("encode", _encode, calls), classes)])
    else:
        handles = _exchange(parts, calls, survey, n_shards)
    summaries = fetch(runner, "summary", _summary, [(own,) for own in handles])
    sizes, lows, highs, digests, totals, weights = zip(*summaries, strict=True)
    schema, target = survey.encoder.schema.for_prediction(), survey.encoder.target
    low, high = np.min(lows, axis=0)[: len(schema.sources)], np.max(highs, axis=0)[: len(schema.sources)]
    labels = None if target.classes is None else target.classes.tolist()
    read = hashlib.sha256(b"".join(digests)).hexdigest(), schema.names, schema.constants.tobytes(), labels
    schema = replace(schema, constants=clipped(schema.constants, low, high)) if clips else schema
    digest = hashlib.sha256(repr(read).encode()).hexdigest()
    held = survey.aside.mask(survey.sample.rows, survey.sample.y)
    return TrainingSet(
        schema,
        target,
        survey.sample.take(~held) if held.any() else survey.sample,
        handles,
        list(sizes),
        low,
        high,
        digest,
        np.sum(totals, axis=0),
        survey.weighted,
        len({own for pair in weights for own in pair}) > 1,
        int(survey.counts.sum(0).min()),
        survey.aside,
    )


def _encode(table: Any, targets: Targets, encoder: Encoder, before: np.ndarray) -> Encoded:
    y = encoder.target.encode(targets)
    return encoder.encode(kept_rows(table, targets), y, targets.weight, targets.rows, before.sum() + np.arange(len(y)))


def _join(parts: list[Encoded], classes: int) -> Shard:
    return make_shard(join_encoded(parts), classes)


def _summary(shard: Shard) -> tuple[Any, ...]:
    features, digest = shard.data.features, hashlib.sha256()
    low, high = features[0].copy(), features[0].copy()
    widen_range(features, features.shape[1], low, high)
    for array in shard.data.arrays():
        digest.update(array.data)
    weight = np.ones(len(shard)) if shard.data.weight is None else shard.data.weight
    totals = np.bincount(shard.labels, weight, shard.classes) if shard.classes else weight.sum(keepdims=True)
    return len(shard), low, high, digest.digest(), totals, (weight.min(), weight.max())


def shard_of(y: np.ndarray, before: np.ndarray, totals: np.ndarray, n_shards: int) -> np.ndarray:
    """Line the table's rows up by class, and deal them like cards, each round starting at a random shard.

    So shards are equal in size, and a class of at least two rounds reaches every one. A class that is smaller
    than that is dealt straight round, and so reaches as many as it has rows.
    """
    if y.ndim > 1:
        places, steady = before[0] + np.arange(len(y)), 0
    else:
        line = np.argsort(totals, kind="stable")
        starts = np.empty_like(totals)
        starts[line] = np.cumsum(totals[line]) - totals[line]
        places = (starts + before)[y] + ranks_within(y, len(totals))
        steady = -(-totals[totals < 2 * n_shards].sum() // n_shards)
    rounds = places // n_shards
    return (places + (rounds >= steady) * (scramble(rounds) % n_shards)) % n_shards


def _exchange(parts: Parts, calls: list[tuple[Any, ...]], survey: Survey, n_shards: int) -> list[Handle]:
    runner, target = parts.runner, survey.encoder.target
    exchange = Exchange.of(runner, record_of(survey.sample, survey.weighted), survey.n_rows, max(len(calls), n_shards))
    exchange.check_room(survey.n_rows)
    asked = [(targets, target, first, survey.counts.sum(0), n_shards) for _, targets, _, first in calls]
    routes = exchange.routes(runner.map("deal", _places, asked), [n_shards])
    shards = [(number, target.n_classes) for number in range(n_shards)]
    return exchange.map("shard", _make_shard, shards, exchange.sources("encode", _encode, calls), routes)


def _places(targets: Targets, target: Target, before: np.ndarray, totals: np.ndarray, n_shards: int) -> np.ndarray:
    return shard_of(target.encode(targets), before, totals, n_shards).astype(np.min_scalar_type(n_shards))[None]


def _make_shard(rows: Encoded, number: int, classes: int) -> Shard:
    return make_shard(rows, classes)
