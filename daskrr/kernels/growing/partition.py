"""Send a node's rows to its two children."""

import numpy as np

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.batch import axis_values, gather
from daskrr.kernels.growing.records import Batch, SplitRules, TrainingRows
from daskrr.kernels.vectors.bits import choose, count_ones, random_unit, recast
from daskrr.kernels.vectors.span import I32
from daskrr.kernels.vectors.tile import BLOCK, as_row, least_signed, least_unsigned, load_row, permuted, signs, store

#: For each way in which 8 rows can go, as bits: the left ones in order, and then the right ones backwards.
DEALS = np.array(
    [sorted(range(BLOCK), key=lambda lane: 99 - lane if ways >> lane & 1 else lane) for ways in range(1 << BLOCK)],
    np.int32,
)


@inline
def partition(
    rows: TrainingRows,
    rules: SplitRules,
    batch: Batch,
    source: I32,
    target: I32,
    size: int,
    axis: int,
    threshold: np.float32,
) -> tuple[int, np.float32]:
    """Left rows fill `target` from its start, right ones from its end. The threshold moves into their gap.

    A row's distance below the threshold is read as an integer: the least unsigned one is then the nearest left row's,
    and the least signed one the nearest right row's.
    """
    threshold += np.float32(0)  # Not -0, whose sign would pass to a distance of 0.
    done, left, down, up = 0, 0, np.uint32(recast(np.float32(np.inf))), recast(np.float32(-np.inf))
    if size >= 5 * BLOCK:
        done = (size // BLOCK - 1) * BLOCK
        gather(rows, batch, source, done, axis)
        left = _deal_rows(batch, source, target, done, size, threshold)
        for lane in range(BLOCK):
            down = min(down, np.uint32(recast(batch.thresholds[lane])))
            up = min(up, recast(batch.thresholds[BLOCK + lane]))
    (values, step), right = axis_values(rows, axis), size - 1 - (done - left)
    for i in range(done, size):
        target[left] = target[right] = row = source[i]
        distance = recast(threshold - values[row * step])
        goes_right = int(distance) >> 63
        left, right = left + 1 + goes_right, right + goes_right
        down, up = min(down, np.uint32(distance)), min(up, distance)
    if rules.uniform:
        return left, threshold
    share, below, above = (
        np.float32(0.5 + rules.jitter * (random_unit(batch.state) - 0.5)),
        recast(np.int32(down)),
        recast(up),
    )
    between = threshold - (below * (np.float32(1) - share) + above * share)
    return left, choose((above < threshold - between) & (threshold - between < below), between, threshold)


@inline
def _deal_rows(batch: Batch, source: I32, target: I32, count: int, size: int, threshold: np.float32) -> int:
    """The same for the first `count` rows, 8 at a time. It leaves the least distances in `batch.thresholds`.

    All 8 are written at both ends, so 16 places must be free.
    """
    rights, downs, ups = 0, as_row(np.inf), as_row(-np.inf)
    for i in range(0, count, BLOCK):
        distances = threshold - load_row(batch.values, i)
        ways = signs(distances)
        dealt = permuted(load_row(source, i), load_row(batch.deals, ways * BLOCK))
        store(target, i - rights, dealt)
        store(target, size - BLOCK - rights, dealt)
        rights, downs, ups = rights + count_ones(ways), least_unsigned(downs, distances), least_signed(ups, distances)
    store(batch.thresholds, 0, downs)
    store(batch.thresholds, BLOCK, ups)
    return count - rights
