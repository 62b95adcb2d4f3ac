"""Questions that the pilot asks of its trees. Arrays of nodes are as `node_means` lays them out."""

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.growing.records import AXIS, LEFT, SPLIT_FIELDS, THRESHOLD
from daskrr.kernels.vectors.bits import recast
from daskrr.kernels.vectors.span import F32, F64, I32, tail
from daskrr.kernels.vectors.tile import BLOCK, as_row, load_row, store, where_le


@inline
def child_of(splits: I32, split: int, features: F32, row_start: int) -> int:
    at = split * SPLIT_FIELDS
    return splits[at + LEFT + (features[row_start + splits[at + AXIS]] > recast(splits[at + THRESHOLD]))]


@inline
def _leaf_from(splits: I32, node: int, row: F32) -> int:
    while node >= 0:
        node = child_of(splits, node, row, 0)
    return node


@Kernel
def add_slopes(
    splits: I32, means: F64, outputs: int, probes: F32, width: int, places: I32, step: float, seen: I32, slopes: F64
) -> None:
    """Central differences along each axis that has a place, into `slopes[probe, output, place]`.

    A step changes the prediction only if it crosses a threshold on the probe's own path, so only those are tried.
    """
    n_probes, n_nodes = len(probes) // width, len(means) // outputs
    n_places = len(slopes) // (n_probes * outputs)
    for probe in range(n_probes if len(splits) else 0):
        row, node = tail(probes, probe * width), 0
        home = _leaf_from(splits, 0, row) + n_nodes
        while node >= 0:
            axis, threshold = splits[node * SPLIT_FIELDS + AXIS], recast(splits[node * SPLIT_FIELDS + THRESHOLD])
            value = row[axis]
            upward = value <= threshold
            if places[axis] >= 0 and abs(value - threshold) < step and seen[2 * axis + upward] != probe + 1:
                seen[2 * axis + upward], sign = probe + 1, 1 if upward else -1
                row[axis] = value + sign * step
                away = _leaf_from(splits, node, row) + n_nodes
                row[axis] = value
                for k in range(outputs):
                    rise = means[away * outputs + k] - means[home * outputs + k]
                    slopes[(probe * outputs + k) * n_places + places[axis]] += sign * rise
            node = child_of(splits, node, row, 0)


@Kernel
def set_residuals(
    splits: I32,
    means: F64,
    counts: F64,
    weights: F64,
    ladder: F32,
    features: F32,
    rows: I32,
    target: F64,
    path: I32,
    residuals: F32,
) -> None:
    """For each of a block of leaf sizes, with a shrinkage each, write `residuals[row, output, lane]`.

    `ladder` has the sizes and then the shrinkages. A deep tree stands in for a shallower one: a step counts only if it
    leads to enough rows. `path` is scratch, one for each node.
    """
    n_nodes, sizes, shrinkages = len(counts), load_row(ladder, 0), load_row(ladder, BLOCK)
    outputs, unit = len(means) // n_nodes, counts[0] / weights[0]
    width = len(features) // (len(target) // outputs)
    for i in range(len(rows)):
        row, node, depth = rows[i], 0 if len(splits) else -1, 0
        while node >= 0:
            path[depth], depth, node = node, depth + 1, child_of(splits, node, features, row * width)
        path[depth] = node + n_nodes
        for k in range(outputs):
            found = as_row(means[k] - target[row * outputs + k])
            for level in range(depth):
                node, child = path[level], path[level + 1]
                step, weight = means[child * outputs + k] - means[node * outputs + k], weights[node] * unit
                found = found + where_le(sizes, counts[child], step * weight / (shrinkages + weight), 0)
            store(residuals, (row * outputs + k) * BLOCK, found)


@Kernel
def add_moments(values: F64, size: int, groups: I32, weight: F32, moments: F64) -> None:
    """Add each row's weighted outer product to the lower triangle of its group's matrix. Group -1 is skipped."""
    for row in range(len(groups)):
        if groups[row] >= 0:
            own, matrix = tail(values, row * size), tail(moments, groups[row] * size * size)
            for i in range(size):
                factor, line = own[i] * (weight[row] if len(weight) else 1), tail(matrix, i * size)
                if factor != 0:
                    for j in range(i + 1):
                        line[j] += factor * own[j]
