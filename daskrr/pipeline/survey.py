"""Count a table's rows and classes, draw its sample, and learn its schema.

Rows are picked by their position among the rows of positive weight, and all else is an exact count, so no
result depends on the partitions. None depends on `random_state` either: the encoded rows then identify the
data, for checkpoints and warm starts.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.checks import check_dense_size
from daskrr.execution.runner import fetch
from daskrr.pipeline.all_rows import AllRows
from daskrr.pipeline.parts import Parts, kept_rows
from daskrr.table.aside import Aside
from daskrr.table.encoded import Encoded
from daskrr.table.hashing import chances
from daskrr.table.intake import SparseRows, Table, dense, join_tables, take_rows
from daskrr.table.learning import Sample, Tallies, count_gaps, learn_schema, tally_columns
from daskrr.table.scaling import Scaling
from daskrr.table.schema import Schema
from daskrr.table.target import Target, Targets, Task, join_labels

#: The pilot gets an eighth of the rows, within these bounds. Text needs more, to show whether its values differ.
_PILOT_ROWS = (10_000, 32_768)
_TEXT_ROWS = 262_144
_SAMPLE_CELLS = 8_000_000
#: A short table of at most this many cells is its own sample, which in memory needs no copy.
_WHOLE_CELLS = 20_000_000
_TEXT_OUTPUTS = 4


@dataclass(frozen=True)
class Encoding:
    """The estimator's parameters that decide how a table is read."""

    task: Task
    categorical: Any = None
    class_weight: Any = None
    shard_bytes: int = 128_000_000


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns any part of the training table into encoded rows."""

    schema: Schema
    target: Target
    class_weights: np.ndarray | None

    def encode(
        self, table: Table, y: np.ndarray, weight: np.ndarray | None, rows: np.ndarray, positions: np.ndarray
    ) -> Encoded:
        features = self.schema.encode(self.schema.select(table), rows, positions)
        return self.weighted(features, y, weight, rows)

    def weighted(self, features: np.ndarray, y: np.ndarray, weight: np.ndarray | None, rows: np.ndarray) -> Encoded:
        if self.class_weights is not None:
            weight = self.class_weights[y] * (1 if weight is None else weight)
        return Encoded(features, y, weight, rows)


@dataclass(frozen=True, eq=False)
class Survey:
    encoder: Encoder
    #: Parts by strata: the rows of each class, or in regression all rows.
    counts: np.ndarray
    #: The pilot's rows, weighted to stand for the table.
    sample: Encoded
    #: Whether encoded rows have weights.
    weighted: bool
    aside: Aside

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())


def survey(
    parts: Parts,
    encoding: Encoding,
    scaling: Scaling,
    check_rows: Any = None,
    held_share: Callable[[int], float] | None = None,
) -> Survey:
    """`held_share` takes the number of rows, and gives the share of them to set aside."""
    censuses = fetch(parts.runner, "census", _census, parts.calls(check_rows))
    target, counts = _tally(censuses, encoding.task)
    totals, n = counts.sum(0), int(counts.sum())
    width, tallies, aside = (
        censuses[0].n_columns,
        _joined(censuses),
        Aside.of(held_share(n) if held_share else 0, totals),
    )
    if censuses[0].sparse and not parts.runner.client:
        check_dense_size(n, width)
    most = n if n <= _PILOT_ROWS[0] and n * width <= _WHOLE_CELLS else max(2048, _SAMPLE_CELLS // width)
    pilot_rows = min(int(np.clip(n // 8, *_PILOT_ROWS)), most)
    has_text = encoding.categorical is not None or bool(tallies)
    ranks = _pick(totals, min(_TEXT_ROWS, most) if has_text else pilot_rows)

    before = np.cumsum(counts, axis=0) - counts
    calls = []
    for call, first, count in zip(parts.calls(target), before, counts, strict=True):
        own = [
            rank[slice(*np.searchsorted(rank, [a, a + b]))] - a for rank, a, b in zip(ranks, first, count, strict=True)
        ]
        if sum(map(len, own)):
            calls.append((*call, np.concatenate(own), np.array(list(map(len, own))), int(first.sum())))
    tables, *arrays = zip(*fetch(parts.runner, "sample", _take, calls), strict=True)
    table, (y, weight, rows, positions) = join_tables(list(tables)), map(np.concatenate, arrays)

    strata = _strata(y)
    stands_for = (totals / np.maximum(np.bincount(strata, minlength=len(totals)), 1))[strata]
    standing, uniform = weight * stands_for, chances(~positions, 0) < 1.01 * stands_for / stands_for.max()
    reducer, gaps = target.reducer(y, _TEXT_OUTPUTS), np.sum([census.gaps for census in censuses], axis=0)
    whole = AllRows(parts, counts.sum(1), gaps, target, reducer, standing.sum() / n, aside)
    drawn = Sample(table, rows, positions, reducer(y), standing * ~aside.mask(rows, y), uniform)
    schema = learn_schema(drawn, tallies, encoding.categorical, scaling, whole)
    encoder = Encoder(schema, target, _class_weights(encoding.class_weight, target, np.bincount(strata, standing)))

    if len(y) > pilot_rows:
        taken = np.bincount(strata)
        fewer = _pick(taken, pilot_rows)
        sizes = np.array(list(map(len, fewer)))
        keep = _rows_at(strata, np.concatenate(fewer), sizes)
        table, standing = take_rows(table, keep), (standing * (taken / sizes)[strata])[keep]
        y, rows, positions = y[keep], rows[keep], positions[keep]
    sample = encoder.encode(table, y, standing, rows, positions)
    if sample.weight is not None and sample.weight.max() < 1.05 * sample.weight.min():
        sample = replace(sample, weight=None)
    return Survey(encoder, counts, sample, censuses[0].weighted or encoder.class_weights is not None, aside)


@dataclass(frozen=True, eq=False)
class _Census:
    n_columns: int
    sparse: bool
    tallies: Tallies
    outputs: int
    labels: np.ndarray | None
    counts: np.ndarray
    weighted: bool
    gaps: np.ndarray


def _census(table: Any, targets: Targets, check_rows: Any) -> _Census:
    table, labels, values = kept_rows(table, targets), targets.labels, targets.values
    counts = np.array([len(values)]) if labels is None else np.bincount(values, minlength=len(labels))
    tallies = tally_columns(table, targets.rows)
    if check_rows:
        check_rows(table, targets)
    return _Census(
        table.shape[1],
        isinstance(table, SparseRows),
        tallies,
        values.shape[-1],
        labels,
        counts,
        targets.weight is not None,
        count_gaps(table, tallies),
    )


def _joined(censuses: list[_Census]) -> Tallies:
    tallies: Tallies = {}
    for j, tally in (pair for census in censuses for pair in census.tallies.items()):
        if tallies.setdefault(j, tally) is not tally:
            tallies[j].add(tally)
    return tallies


def _tally(censuses: list[_Census], task: Task) -> tuple[Target, np.ndarray]:
    if not any(census.counts.sum() for census in censuses):
        raise InputError("sample_weight is zero in every row. At least one weight must be non-zero.")
    if task != "classification":
        return Target(task, censuses[0].outputs), np.array([census.counts for census in censuses])
    classes = join_labels([census.labels for census in censuses if census.labels is not None])
    target, counts = Target(task, len(classes), classes), np.zeros((len(censuses), len(classes)), np.int64)
    for own, census in zip(counts, censuses, strict=True):
        own[target.encode(Targets(np.arange(len(census.counts)), census.labels, None, 0, None))] = census.counts
    return target, counts


def _pick(totals: np.ndarray, size: int) -> list[np.ndarray]:
    """Sorted ranks within each stratum, about `size` in all. A rare stratum gets more than its share."""
    if totals.sum() <= size:
        return [np.arange(total) for total in totals]
    rng = np.random.default_rng(0)
    sizes = np.minimum(totals, np.maximum(np.ceil(size * (totals / totals.sum())), max(2, size // (8 * len(totals)))))
    return [
        np.sort(rng.choice(total, int(n), replace=False, shuffle=False)) for total, n in zip(totals, sizes, strict=True)
    ]


def _strata(y: np.ndarray) -> np.ndarray:
    return y if y.ndim == 1 else np.zeros(len(y), np.int32)


def _rows_at(strata: np.ndarray, ranks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The sorted rows that have these ranks in their strata. Stratum `i` has `sizes[i]` of the ranks."""
    if len(sizes) == 1:
        return ranks
    counts = np.bincount(strata, minlength=len(sizes))
    return np.sort(
        np.argsort(strata.astype(np.int16), kind="stable")[ranks + np.repeat(np.cumsum(counts) - counts, sizes)]
    )


def _take(
    table: Any, targets: Targets, target: Target, ranks: np.ndarray, sizes: np.ndarray, first: int
) -> tuple[Any, ...]:
    y, table = target.encode(targets), kept_rows(table, targets)
    at = _rows_at(_strata(y), ranks, sizes)
    weight = np.ones(len(at)) if targets.weight is None else targets.weight[at]
    return dense(table if len(at) == len(table) else take_rows(table, at)), y[at], weight, targets.rows[at], first + at


def _class_weights(wanted: Any, target: Target, totals: np.ndarray) -> np.ndarray | None:
    """A class that the dict names but the rows lack is allowed, as a fold may lack it."""
    if wanted is None or target.classes is None or wanted == "balanced_subsample":
        return None
    if wanted == "balanced":
        return totals.sum() / len(totals) / totals
    labels = target.classes.tolist()
    for key in (unknown := [key for key in wanted if key not in labels]):
        alike = target.places_of(np.fromiter([key], object))[0] >= 0 or _folded(key) in map(_folded, labels)
        if alike or len(unknown) == len(wanted) > 1:
            raise InputError(f"class_weight names {key!r}, but the classes are {labels[:20]}.")
    if unknown:
        warnings.warn(f"class_weight names {unknown[0]!r}, which is not among the classes {labels[:20]}.", stacklevel=2)
    weights = np.array([wanted.get(label, 1) for label in labels], np.float64)
    if not weights.any():
        raise InputError("class_weight is zero for every class in y. At least one weight must be non-zero.")
    return weights


def _folded(label: Any) -> str:
    return str(label).strip().casefold()
