"""Pack a node's rows for scoring."""

from typing import Any

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.records import UNROUNDED, Batch, Node, Rounding, TrainingRows
from daskrr.kernels.vectors.bits import choose, random_word, recast
from daskrr.kernels.vectors.span import F32, I32, prefetch, tail
from daskrr.kernels.vectors.tile import BLOCK, load_row, store

_PREFETCHED_COLUMNS, _CACHED_CELLS = 64, 100_000
#: Its multiples spread evenly over the 64-bit numbers.
_GOLDEN = 0x61C8864680B583EB
#: Past this, a word has few bits left for a mass, and float32 cannot hold the product of two sides.
_ROUNDED_WEIGHT = 2**13 - 1


@inline
def axis_values(rows: TrainingRows, axis: int) -> tuple[F32, int]:
    """`values` and `step` such that `values[row * step]` is a row's place on the axis."""
    own = axis >= rows.width
    values = choose(own, rows.projected, rows.columns)
    return tail(values, axis - own * rows.width), choose(own, rows.extra, rows.width)


@inline
def gather(rows: TrainingRows, batch: Batch, order: I32, size: int, axis: int) -> None:
    """Put the rows' places on the axis in `batch.values`. So short a loop lets many cache misses overlap."""
    values, step = axis_values(rows, axis)
    for i in range(size):
        batch.values[i] = values[order[i] * step]


@inline
def _fetch(rows: TrainingRows, row: int) -> None:
    """Start to bring a row into the cache."""
    start, last = row * rows.width, min(rows.width, _PREFETCHED_COLUMNS) - 1
    for column in 0, min(16, last), min(32, last), last:
        prefetch(rows.columns, start + column)
    prefetch(rows.projected, row * rows.extra)


@inline
def copy_rows(rows: TrainingRows, order: I32, size: int, copy: TrainingRows, origins: I32) -> None:
    """Put a node's rows side by side, in `copy`, whose numbers `order` then holds. `origins` gets what it held."""
    for i in range(size):
        _fetch(rows, order[min(i + 8, size - 1)])
        origins[i] = row = order[i]
        for column in range(0, rows.width, BLOCK):
            store(copy.columns, i * copy.width + column, load_row(rows.columns, row * rows.width + column))
        for axis in range(0, rows.extra, BLOCK):
            store(copy.columns, i * copy.width + rows.width + axis, load_row(rows.projected, row * rows.extra + axis))
        order[i] = i
    for output in range(rows.outputs):
        _take(tail(rows.target, output * rows.n_rows), origins, size, tail(copy.target, output * copy.n_rows))
    _take(rows.labels, origins, min(size, len(rows.labels)), copy.labels)
    _take(rows.weight, origins, min(size, len(rows.weight)), copy.weight)


@inline
def _take(source: Any, places: I32, count: int, target: Any) -> None:
    for i in range(count):
        target[i] = source[places[i]]


@inline
def is_pure(rows: TrainingRows, order: I32, size: int) -> bool:
    if len(rows.labels):
        return rows.labels[order[0]] == rows.labels[order[size - 1]]
    for output in range(rows.outputs):
        target = tail(rows.target, output * rows.n_rows)
        for i in range(1, size):
            if target[order[i]] != target[order[0]]:
                return False
    return True


@inline
def collect(rows: TrainingRows, batch: Batch, order: I32, size: int, count: int, min_leaf: int) -> Node:
    """Fill the batch with `count` of the node's `size` rows, evenly spread and in order."""
    least = float(min_leaf)
    if count < size:
        expected = min_leaf * count / size
        least = min(least, np.ceil(expected + 2 * np.sqrt(expected * (1 - count / size))))
        # Each row comes from a run of its own, so none is taken twice. Places have 24 bits of fraction.
        start, end, stride, chance = 0, 0, (size << 24) // count, random_word(batch.state)
        for i in range(count):
            end, chance = end + stride, chance + _GOLDEN
            batch.rows[i], start = order[start + ((chance >> 40 & 0xFFFFFF) * ((end >> 24) - start) >> 24)], end >> 24
        for i in range(count if rows.n_rows * rows.width > _CACHED_CELLS else 0):
            _fetch(rows, batch.rows[i])
        order = batch.rows
    if rows.outputs == 0:
        return _collect_classes(rows, batch, order, count, least)
    weighted, total, impurity = len(rows.weight) > 0, 0.0, 0.0
    for output in range(rows.outputs):
        target, masses = tail(rows.target, output * rows.n_rows), tail(batch.mass, output * len(batch.rows))
        # Measuring from one of the node's own targets keeps float32 sums exact enough, with no pass for the mean.
        pivot, total, moment, squares = target[order[count >> 1]], 0.0, 0.0, 0.0
        for i in range(count):
            batch.rows[i] = row = order[i]
            batch.weight[i] = weight = rows.weight[row] if weighted else np.float32(1)
            offset = target[row] - pivot
            masses[i] = mass = weight * offset
            total, moment, squares = total + np.float64(weight), moment + mass, squares + mass * offset
        batch.shares[output] = mean = moment / total
        impurity += squares - moment * mean
    return Node(count, count, rows.outputs, total, impurity, least)


@inline
def _collect_classes(rows: TrainingRows, batch: Batch, order: I32, count: int, least: float) -> Node:
    """Each class is one run of rows: they start sorted, and partitioning keeps neighbours together."""
    weighted, group, previous, total = len(rows.weight) > 0, 0, rows.labels[order[0]], 0.0
    for i in range(count):
        batch.rows[i] = row = order[i]
        batch.weight[i] = weight = rows.weight[row] if weighted else np.float32(1)
        group += rows.labels[row] != previous
        previous = rows.labels[row]
        total += np.float64(weight)
        batch.ends[group], batch.base[group] = i + 1, total
    before, squares = 0.0, 0.0
    for g in range(group + 1):
        batch.shares[g] = share = (batch.base[g] - before) / total
        before, squares = batch.base[g], squares + share * share
    return Node(count, count, group + 1, total, total * (1 - squares), least)


@inline
def round_masses(rows: TrainingRows, batch: Batch, node: Node) -> Rounding:
    """For one output or two classes, and whole weights. The unit is as fine as lets any rows' words add up."""
    if node.groups != 2 - (rows.outputs > 0) or node.weight > _ROUNDED_WEIGHT or node.impurity < 1e-25:
        return UNROUNDED
    bits = (recast(node.weight) >> 52) - 1022
    if rows.outputs == 0:
        for i in range(node.size):
            weight = np.int32(batch.weight[i])
            batch.words[batch.rows[i]] = (weight * (i < batch.ends[0]) << bits) + weight
        return Rounding(bits, 2.0)
    # The masses on one side of their mean add up to at most half of the root, and what is left over covers rounding.
    scale, mean = np.float32(1 << (31 - bits)) / np.sqrt(np.float32(node.weight * node.impurity)), batch.shares[0]
    for i in range(node.size):
        rounded = np.int32((batch.mass[i] - mean * batch.weight[i]) * scale)
        batch.words[batch.rows[i]] = (rounded << bits) + np.int32(batch.weight[i])
    return Rounding(bits, 1 / np.float64(scale) ** 2)


@inline
def narrow(rows: TrainingRows, batch: Batch, node: Node, low: float, high: float) -> Node:
    """Keep the rows whose values lie between `low` and `high`. Those at or below `low` join the base."""
    for output in range(rows.outputs):
        masses, kept, below = tail(batch.mass, output * len(batch.rows)), 0, 0.0
        for i in range(node.size):
            masses[kept] = mass = masses[i]
            below += mass * np.float32(batch.values[i] <= low)
            kept += (batch.values[i] > low) & (batch.values[i] < high)
        batch.base[output] += below
    start, kept = 0, 0
    for run in range(1 if rows.outputs else node.groups):
        stop, below, count = node.size if rows.outputs else batch.ends[run], 0.0, 0
        for i in range(start, stop):
            batch.values[kept] = value = batch.values[i]
            batch.weight[kept] = weight = batch.weight[i]
            below, count = below + weight * np.float32(value <= low), count + (value <= low)
            kept += (value > low) & (value < high)
        batch.base[node.groups if rows.outputs else run] += below
        batch.base[node.groups + 1] += count
        start, batch.ends[run] = stop, kept
    return Node(kept, node.whole, node.groups, node.weight, node.impurity, node.least)
