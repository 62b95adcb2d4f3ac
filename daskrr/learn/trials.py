"""The pilot's trees: each is grown deep on half of the sample, and judged on the other half."""

from dataclasses import dataclass

import numpy as np

from daskrr.kernels.growing.grow import GrownTree
from daskrr.kernels.growing.leaves import leaf_means
from daskrr.kernels.growing.probe import set_residuals
from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT
from daskrr.kernels.growing.scratch import Scratch
from daskrr.kernels.vectors.tile import BLOCK
from daskrr.learn.bags import Bag
from daskrr.learn.frames import draw_frame
from daskrr.learn.growing import grow_splits
from daskrr.learn.leaves import all_nodes
from daskrr.learn.plan import Plan
from daskrr.learn.shard import Shard
from daskrr.model.tree import NO_INTEGERS, Frame

#: A *ladder* has the leaf sizes that are judged, and the shrinkage of each, in rows.
SHRINKING = np.array([[1, 1, 1, 2, 4, 8, 20, 64], [0, 2.5, 8, 20, 50, 150, 500, 2000]], np.float32)
SIZES_ALONE = np.array([2 ** np.arange(BLOCK), np.zeros(BLOCK)], np.float32)
_JUDGED_ROWS, _JUDGED_CELLS = 4096, 1_500_000
#: A split of fewer rows is mostly noise, and says nothing of its feature's relevance.
_TELLING_ROWS = 32


@dataclass(frozen=True, eq=False)
class PilotSample:
    shard: Shard
    #: The targets in a few columns.
    reduced: np.ndarray
    ladder: np.ndarray

    @property
    def judged(self) -> slice:
        return self.spread(min(_JUDGED_ROWS, max(512, _JUDGED_CELLS // self.shard.data.features.shape[1])))

    def spread(self, most: int) -> slice:
        """At most `most` rows, from all over the table."""
        return slice(None, None, -(-len(self.shard) // most))


@dataclass(frozen=True, eq=False)
class PilotTree:
    """A pilot tree, with the mean reduced target of every node as `kernels.growing.leaves.node_means` lays them out."""

    splits: np.ndarray
    means: np.ndarray
    gains: np.ndarray


def grow_on_half(sample: PilotSample, plan: Plan, index: int, scratch: Scratch) -> tuple[Frame, GrownTree]:
    """Trees 2k and 2k + 1 take opposite halves, so every row is judged equally often."""
    shard, seed = sample.shard, plan.seed_for(index, 2)
    inside = (plan.rng_for(index // 2, 3).random(len(shard.used), np.float32) < 0.5) ^ bool(index % 2)
    if not inside.any():
        inside[:] = True
    style = plan.style_for(index)
    frame = draw_frame(plan, style, index, seed)
    return frame, grow_splits(shard, plan, style, frame, Bag(shard.used.compress(inside), shard.weight), seed, scratch)


def try_pair(sample: PilotSample, plan: Plan, pair: int) -> tuple[list[PilotTree], np.ndarray]:
    """Also gives the residuals of the tree that did not see each judged row, by outputs by rungs of the ladder."""
    judged, width = sample.judged, sample.shard.data.features.shape[1]
    reduced, weight, trees = np.ascontiguousarray(sample.reduced[judged]), sample.shard.weight, []
    (n, outputs), wide = reduced.shape, np.empty((len(reduced), width + BLOCK), np.float32)
    wide[:, :width] = sample.shard.data.features[judged]
    found, scratch = np.zeros((n, outputs, BLOCK), np.float32), Scratch()
    for index in 2 * pair, 2 * pair + 1:
        frame, (splits, leaf_of_row) = grow_on_half(sample, plan, index, scratch)
        values, weights = np.zeros((len(splits) + 1, outputs)), np.zeros(len(splits) + 1)
        leaf_means(leaf_of_row, sample.reduced, NO_INTEGERS, weight, values, weights)
        means, totals = all_nodes(splits, values, weights)
        counts = all_nodes(splits, values[:, :0], np.bincount(leaf_of_row + 1)[1:])[1] if len(weight) else totals
        unseen = np.flatnonzero(leaf_of_row[judged] < 0).astype(np.int32)
        wide[:, width : width + frame.extra] = frame.project(wide, unseen)
        set_residuals(
            splits, means, counts, totals, sample.ladder, wide, unseen, reduced, scratch("path", len(counts)), found
        )
        if plan.trees.rotation == "none":
            telling = splits[counts[: len(splits)] >= min(_TELLING_ROWS, counts[0] / 4)]
            left, right = telling[:, LEFT], telling[:, RIGHT]
            gains = ((means[left] - means[right]) ** 2).sum(1) / (1 / totals[left] + 1 / totals[right])
            trees.append(PilotTree(splits, means, np.bincount(telling[:, AXIS], gains, width)))
    return trees, found


def loss_terms(sample: PilotSample, styles: list[list[np.ndarray]]) -> np.ndarray:
    """Styles by styles by rungs by judged rows: `w @ terms @ w` is the loss of a large forest with shares `w`.

    Two different trees' residuals have the expected product that two endless forests' have, so a few trees
    of each style are enough.
    """
    means = np.array([np.mean(parts, axis=0, dtype=np.float64) for parts in styles])
    terms = np.einsum("arks,brks->absr", means, means)
    for style, parts in enumerate(styles):
        trees = len(parts)
        single = np.einsum("trks,trks->sr", parts, parts, dtype=np.float64) / trees
        endless = (terms[style, style] * trees - single) / (trees - 1)
        # Members that see all rows are more alike than these trees, so some of a single tree's loss stays.
        terms[style, style] = endless + 0.1 * (single - endless)
    return terms * sample.shard.weight[sample.judged] if len(sample.shard.weight) else terms
