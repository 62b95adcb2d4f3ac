"""Pack a node's rows for scoring."""

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.records import UNROUNDED, Batch, Node, Rounding, TrainingRows
from daskrr.kernels.vectors.bits import choose, random_below, recast
from daskrr.kernels.vectors.span import F32, I32, prefetch, tail

_PREFETCHED_COLUMNS = 64
#: Past this, a word has few bits left for a mass, and float32 cannot hold the product of two sides.
_ROUNDED_WEIGHT = 2**13 - 1
#: From here on, two classes are quicker to count in two loops than to sum in one.
_COUNTED_ROWS = 24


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
def is_pure(rows: TrainingRows, order: I32, size: int) -> bool:
    if rows.outputs == 0:
        return rows.labels[order[0]] == rows.labels[order[size - 1]]
    for output in range(rows.outputs):
        target = tail(rows.target, output * (len(rows.columns) // rows.width))
        for i in range(1, size):
            if target[order[i]] != target[order[0]]:
                return False
    return True


@inline
def collect(rows: TrainingRows, batch: Batch, order: I32, size: int, count: int) -> Node:
    """Fill the batch with `count` of the node's `size` rows, evenly spread and in order."""
    if count < size:
        start, stride = 0, size / count
        for i in range(count):
            stop = min(int((i + 1) * stride), size)  # Each row comes from a run of its own, so none is taken twice.
            batch.rows[i], start = order[start + random_below(batch.state, stop - start)], stop
            # The rows of a large node are rarely in the cache.
            row = np.int64(batch.rows[i])
            for column in range(0, min(rows.width, _PREFETCHED_COLUMNS), 16):
                prefetch(rows.columns, row * rows.width + column + 15)
            prefetch(rows.projected, row * rows.extra)
        order = batch.rows
    if rows.outputs == 0:
        return _collect_classes(rows, batch, order, count)
    weighted, n, total, impurity = len(rows.weight) > 0, len(rows.target) // rows.outputs, 0.0, 0.0
    for output in range(rows.outputs):
        target, masses = tail(rows.target, output * n), tail(batch.mass, output * len(batch.rows))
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
    return Node(count, count, rows.outputs, total, impurity)


@inline
def _collect_classes(rows: TrainingRows, batch: Batch, order: I32, count: int) -> Node:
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
    return Node(count, count, group + 1, total, total * (1 - squares))


@inline
def round_masses(rows: TrainingRows, batch: Batch, node: Node) -> Rounding:
    """For one output and whole weights. The unit is as fine as lets any rows' words add up within an int32."""
    if rows.outputs != 1 or node.weight > _ROUNDED_WEIGHT or node.impurity < 1e-25:
        return UNROUNDED
    bits = (recast(node.weight) >> 52) - 1022
    if len(rows.labels) and not len(rows.weight) and node.size >= _COUNTED_ROWS:
        first_run = 0
        for i in range(node.size):
            first_run += batch.mass[i] == batch.mass[0]
        return Rounding(bits, first_run / node.size, 1.0, first_run)
    # The masses on one side of their mean add up to at most half of the root, and what is left over covers rounding.
    scale = np.float32(1 << (31 - bits)) / np.sqrt(np.float32(node.weight * node.impurity))
    mean, total = batch.shares[0], 0
    for i in range(node.size):
        rounded = np.int32((batch.mass[i] - mean * batch.weight[i]) * scale)
        batch.words[i], total = (rounded << bits) + np.int32(batch.weight[i]), total + int(rounded)
    return Rounding(bits, total / node.weight, 1 / np.float64(scale) ** 2, 0)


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
    return Node(kept, node.whole, node.groups, node.weight, node.impurity)
