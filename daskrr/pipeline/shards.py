"""Encode a table's parts, and deal their rows into shards that are each a uniform sample of it."""

import hashlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from daskrr.execution.internals import classic_arrays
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

_NO_ROW = -1


def row_bytes(survey: Survey) -> int:
    """Features, target, weight and row number. A weight counts even where there is none, to keep the rule simple."""
    return survey.sample.features[0].nbytes + survey.sample.y[:1].nbytes + 16


def count_shards(survey: Survey, shard_bytes: int) -> int:
    return min(math.ceil(survey.n_rows * row_bytes(survey) / shard_bytes), survey.n_rows)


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
        handles = _shuffle(parts, calls, survey, n_shards, classes)
    sizes, lows, highs, digests = zip(*fetch(runner, "summary", _summary, [(h,) for h in handles]), strict=True)
    schema, target = survey.encoder.schema.for_prediction(), survey.encoder.target
    low, high = np.min(lows, axis=0)[: len(schema.sources)], np.max(highs, axis=0)[: len(schema.sources)]
    labels = None if target.classes is None else target.classes.tolist()
    read = hashlib.sha256(b"".join(digests)).hexdigest(), schema.names, schema.constants.tobytes(), labels
    schema = replace(schema, constants=clipped(schema.constants, low, high)) if clips else schema
    digest = hashlib.sha256(repr(read).encode()).hexdigest()
    return TrainingSet(schema, target, survey.sample, handles, list(sizes), low, high, digest)


def _encode(table: Any, targets: Targets, encoder: Encoder, before: np.ndarray) -> Encoded:
    y = encoder.target.encode(targets)
    return encoder.encode(kept_rows(table, targets), y, targets.weight, targets.rows, before.sum() + np.arange(len(y)))


def _join(parts: list[Encoded], classes: int) -> Shard:
    return make_shard(join_encoded(parts), classes)


def _summary(shard: Shard) -> tuple[int, np.ndarray, np.ndarray, bytes]:
    features, digest = shard.data.features, hashlib.sha256()
    low, high = features[0].copy(), features[0].copy()
    widen_range(features, features.shape[1], low, high)
    for array in shard.data.arrays():
        digest.update(array.data)
    return len(shard), low, high, digest.digest()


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
        places = (starts + before)[y] + _ranks_within(y, len(totals))
        steady = -(-totals[totals < 2 * n_shards].sum() // n_shards)
    rounds = places // n_shards
    return (places + (rounds >= steady) * (scramble(rounds) % n_shards)) % n_shards


def _ranks_within(groups: np.ndarray, n_groups: int) -> np.ndarray:
    """For each row, how many earlier rows are in its group."""
    order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")  # Small types get a radix sort.
    counts, ranks = np.bincount(groups), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def _shuffle(parts: Parts, calls: list[tuple[Any, ...]], survey: Survey, n_shards: int, classes: int) -> list[Handle]:
    """Each part becomes a block of bytes with a layer for each shard. Dask's rechunk then joins each layer.

    That routes every row explicitly and keeps the order, which a DataFrame shuffle does not.
    """
    da, runner, totals = classic_arrays(), parts.runner, survey.counts.sum(0)
    asked = [(targets, survey.encoder.target, first, totals, n_shards) for _, targets, _, first in calls]
    depths, weighted = zip(*fetch(runner, "depth", _depth, asked), strict=True)
    record = _record(survey.sample, weighted[0] or survey.encoder.class_weights is not None)
    # Unless they are declared as objects, Dask first merges the blocks to a shard's size, at three shards' memory.
    blocks = [
        da.from_delayed(
            runner.lazy(_lay_out, *call, totals, n_shards, depth, record), (n_shards, depth * record.itemsize), object
        )
        for call, depth in zip(calls, depths, strict=True)
        if depth
    ]
    layers = da.concatenate(blocks, axis=1).rechunk((1, -1), method="p2p" if runner.client else "tasks")
    # The blocks hold shards and not arrays from here on; Dask only has to hand them back.
    return runner.persist(layers.map_blocks(_gather, record, classes, meta=np.empty((0, 0), np.uint8)))[0]


def _record(like: Encoded, weighted: bool) -> np.dtype:
    fields = [("features", np.float32, like.features.shape[1:]), ("y", like.y.dtype, like.y.shape[1:])]
    return np.dtype([*fields, *[("weight", np.float64)] * weighted, ("rows", np.int64)])


def _depth(targets: Targets, target: Target, before: np.ndarray, totals: np.ndarray, n_shards: int) -> tuple[int, bool]:
    """The most rows that this part gives any one shard."""
    shards = shard_of(target.encode(targets), before, totals, n_shards)
    return int(np.bincount(shards, minlength=1).max()), targets.weight is not None


def _lay_out(
    table: Any,
    targets: Targets,
    encoder: Encoder,
    before: np.ndarray,
    totals: np.ndarray,
    n_shards: int,
    depth: int,
    record: np.dtype,
) -> np.ndarray:
    encoded = _encode(table, targets, encoder, before)
    shards = shard_of(encoded.y, before, totals, n_shards)
    slots = shards * depth + _ranks_within(shards, n_shards)
    block = np.zeros(n_shards * depth, record)
    block["rows"] = _NO_ROW
    for name in record.names or ():
        block[name][slots] = getattr(encoded, name)
    return block.view(np.uint8).reshape(n_shards, -1)


def _gather(layer: np.ndarray, record: np.dtype, classes: int) -> Shard:
    block = np.ascontiguousarray(layer).reshape(-1).view(record)
    filled = block["rows"] != _NO_ROW
    fields = {name: block[name][filled] for name in record.names or ()}
    return make_shard(Encoded(fields["features"], fields["y"], fields.get("weight"), fields["rows"]), classes)
