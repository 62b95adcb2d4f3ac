"""A shard's scores, and the passes that a stage makes over its rows.

A pass goes block by block. Blocks depend on the shard's size alone, and their sums are added in order, so the threads
that share them out have no say in the result.
"""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from daskrr.execution.runner import Pool, Runner
from daskrr.kernels.applying.traverse import BATCH_ROWS, SCRATCH
from daskrr.kernels.boosting.gradients import Objective, set_terms, take_steps
from daskrr.kernels.boosting.routing import SIDE_BINS, add_to_histograms, route
from daskrr.learn.boosting.rounds import RoundPlan
from daskrr.learn.shard import Shard
from daskrr.model.group import Group
from daskrr.model.tree import NO_FLOATS, NO_INTEGERS
from daskrr.table.aside import Aside

SERIAL = Pool()
_LEAST_BLOCK_ROWS, _MOST_BLOCKS = 1024, 16
#: A block should take at least as long as so many rows of one output do.
_BLOCK_WORK = 16_384
#: Huber's clip comes from about this many rows of each shard.
_CLIP_ROWS = 8192
_NO_NUMBERS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Scores:
    #: Rows by outputs: the sum of the members' steps, less those that wait in `leaves`.
    total: np.ndarray
    #: With a mean of 1 in the table, and 0 for a row that is set `aside`. Empty for equal weights.
    weight: np.ndarray
    aside: Aside
    #: Rows by the last stage's members, and the sums of each of those leaves. Their steps depend on all shards.
    leaves: np.ndarray | None = None
    sums: np.ndarray | None = None
    #: As in `kernels.boosting.gradients`, once all steps are in the total.
    terms: np.ndarray | None = None

    def __sizeof__(self) -> int:
        return sum(own.nbytes for own in (self.total, self.weight, self.leaves, self.terms) if own is not None)


def restore(shard: Shard, rounds: RoundPlan, groups: list[Group]) -> Scores:
    """The very scores that growing these members left."""
    total = np.zeros((len(shard), rounds.first_output + rounds.outputs))
    for group in groups:
        for rows in (slice(start, start + group.chunk_rows) for start in range(0, len(shard), group.chunk_rows)):
            group.add(group.widen(shard.data.features[rows]), total[rows])
    return Scores(np.ascontiguousarray(total[:, rounds.first_output :]), _weights(shard, rounds), rounds.aside)


def _weights(shard: Shard, rounds: RoundPlan) -> np.ndarray:
    data, plan = shard.data, rounds.plan
    if not (plan.uneven or rounds.aside.share):
        return NO_FLOATS
    weight = data.weight * (plan.table_rows / plan.totals.sum()) if plan.uneven and data.weight is not None else 1.0
    return (weight * ~rounds.aside.mask(data.rows, data.y)).astype(np.float32)


def with_terms(shard: Shard, rounds: RoundPlan, before: Scores, steps: np.ndarray, pool: Runner = SERIAL) -> Scores:
    """Take the last stage's `steps`, and find the gradients. Dask may run this again, so `before` stays as it is."""
    if before.terms is not None:
        return before
    weight = before.weight if before.aside == rounds.aside else _weights(shard, rounds)
    total, terms = np.empty_like(before.total), np.empty((len(shard), 2 * rounds.outputs), np.float32)
    after = Scores(total, weight, rounds.aside, terms=terms)

    def residuals() -> tuple[np.ndarray, np.ndarray | None]:
        rows = np.arange(0, len(shard), len(shard) // _CLIP_ROWS + 1)
        _step(before, steps, rows, own := np.empty((len(rows), 1)))
        return shard.data.y[rows, 0] - rounds.loss.start - own[:, 0], weight[rows] if len(weight) else None

    shared = shard, rounds.loss.objective(residuals), before, steps, after
    pool.map("gradients", _block_terms, [(*shared, rows) for rows in _blocks(len(shard), rounds.outputs / 2)])
    return after


def _step(before: Scores, steps: np.ndarray, rows: np.ndarray | slice, out: np.ndarray) -> None:
    take_steps(
        NO_INTEGERS if before.leaves is None else before.leaves[rows], steps, out.shape[1], before.total[rows], out
    )


def _block_terms(shard: Shard, loss: Objective, before: Scores, steps: np.ndarray, after: Scores, rows: slice) -> None:
    assert after.terms is not None
    _step(before, steps, rows, total := after.total[rows])
    y, room = _NO_NUMBERS if shard.classes else shard.data.y[rows], np.empty(total.size * bool(shard.classes))
    set_terms(loss, y, shard.labels[rows], after.weight[rows], total, room, after.terms[rows])


def routed(
    shard: Shard, rounds: RoundPlan, before: Scores, steps: np.ndarray, trees: Group, pool: Runner = SERIAL
) -> Scores:
    """Send all rows down a stage's trees. Each leaf's sums are its terms, and then any histogram."""
    scores = with_terms(shard, rounds, before, steps, pool)
    scores = replace(scores, leaves=np.empty((len(shard), len(trees.members)), np.int32))
    shared = shard, rounds, scores, trees, sum(member.n_leaves for member in trees.members)
    blocks = _blocks(len(shard), rounds.width)
    sums = pool.map("route", _block_sums, [(*shared, rows) for rows in blocks])
    return replace(scores, sums=reduce(np.add, sums), terms=None)


def _block_sums(
    shard: Shard, rounds: RoundPlan, scores: Scores, trees: Group, n_leaves: int, rows: slice
) -> np.ndarray:
    assert scores.terms is not None and scores.leaves is not None
    terms, leaves, sums = scores.terms[rows], scores.leaves[rows], np.zeros((n_leaves, 2 * rounds.outputs))
    wide = np.empty(BATCH_ROWS * trees.room, np.float32)
    scratch = np.empty(SCRATCH + BATCH_ROWS + 4 * n_leaves, np.int32)
    route(trees.directory, shard.data.features[rows], trees.width, terms, wide, scratch, leaves, sums)
    if not rounds.loss.binned:
        return sums
    histograms, loss = np.zeros((n_leaves, 2 * SIDE_BINS + 1)), rounds.loss
    add_to_histograms(leaves, (shard.data.y[rows] - loss.start - scores.total[rows]) / loss.unit, terms, histograms)
    return np.hstack([sums, histograms])


def _blocks(n_rows: int, work: float) -> list[slice]:
    """A power of two of them, for a pass that costs each row so much `work`."""
    count = max(1, min(int(2 * n_rows * work) // _BLOCK_WORK, n_rows // _LEAST_BLOCK_ROWS, _MOST_BLOCKS))
    count = 1 << (count.bit_length() - 1)
    return [slice(*ends) for ends in pairwise(n_rows * i // count for i in range(count + 1))]
