"""The pilot's trees: each is grown deep on half of the sample, and judged on the other half."""

from dataclasses import dataclass

import numpy as np

from daskrr.kernels.growing.grow import GrownTree
from daskrr.kernels.growing.leaves import leaf_means, node_means
from daskrr.kernels.growing.probe import add_residuals
from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT
from daskrr.kernels.growing.scratch import Scratch
from daskrr.kernels.vectors.tile import BLOCK
from daskrr.learn.bags import Bag
from daskrr.learn.frames import draw_frame
from daskrr.learn.growing import grow_splits
from daskrr.learn.plan import Plan
from daskrr.learn.shard import Shard
from daskrr.model.tree import NO_INTEGERS, Frame

#: Leaf sizes 1, 2, 4 ... 32 are judged.
LEAF_SIZES = 6
_JUDGED_ROWS, _JUDGED_CELLS = 4096, 1_500_000
#: A split of fewer rows is mostly noise, and says nothing of its feature's relevance.
_TELLING_ROWS = 32


@dataclass(frozen=True, eq=False)
class PilotSample:
    shard: Shard
    #: The targets in a few columns.
    reduced: np.ndarray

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


@dataclass(frozen=True, eq=False)
class Residuals:
    """For each judged row and leaf size, the residual of the tree of a pair that did not see the row."""

    sums: np.ndarray
    squares: np.ndarray


def grow_on_half(sample: PilotSample, plan: Plan, index: int, scratch: Scratch) -> tuple[Frame, GrownTree]:
    """Trees 2k and 2k + 1 take opposite halves, so every row is judged equally often."""
    shard, seed = sample.shard, plan.seed_for(index, 2)
    inside = (plan.rng_for(index // 2, 3).random(len(shard.used), np.float32) < 0.5) ^ bool(index % 2)
    if not inside.any():
        inside[:] = True
    style = plan.style_for(index)
    frame = draw_frame(plan, style, index, seed)
    return frame, grow_splits(shard, plan, style, frame, Bag(shard.used.compress(inside), shard.weight), seed, scratch)


def try_pair(sample: PilotSample, plan: Plan, pair: int) -> tuple[list[PilotTree], Residuals]:
    judged, width = sample.judged, sample.shard.data.features.shape[1]
    reduced, weight, trees = np.ascontiguousarray(sample.reduced[judged]), sample.shard.weight, []
    (n, outputs), wide = reduced.shape, np.empty((len(reduced), width + BLOCK), np.float32)
    wide[:, :width] = sample.shard.data.features[judged]
    found = Residuals(np.zeros((n, LEAF_SIZES, outputs)), np.zeros((n, LEAF_SIZES)))
    scratch = Scratch()
    for index in 2 * pair, 2 * pair + 1:
        frame, (splits, leaf_of_row) = grow_on_half(sample, plan, index, scratch)
        values, weights = np.zeros((len(splits) + 1, outputs)), np.zeros(len(splits) + 1)
        leaf_means(leaf_of_row, sample.reduced, NO_INTEGERS, weight, values, weights)
        means, totals = _all_nodes(splits, values, weights)
        counts = _all_nodes(splits, values[:, :0], np.bincount(leaf_of_row + 1)[1:])[1] if len(weight) else totals
        unseen = np.flatnonzero(leaf_of_row[judged] < 0).astype(np.int32)
        wide[:, width : width + frame.extra] = frame.project(wide, unseen)
        add_residuals(splits, means, counts, wide, wide.shape[1], unseen, reduced, found.sums, found.squares)
        if plan.trees.rotation == "none":
            telling = splits[counts[: len(splits)] >= min(_TELLING_ROWS, counts[0] / 4)]
            left, right = telling[:, LEFT], telling[:, RIGHT]
            gains = ((means[left] - means[right]) ** 2).sum(1) / (1 / totals[left] + 1 / totals[right])
            trees.append(PilotTree(splits, means, np.bincount(telling[:, AXIS], gains, width)))
    return trees, found


def _all_nodes(splits: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = np.concatenate([np.empty((len(splits), values.shape[1])), values[::-1]])
    totals = np.concatenate([np.empty(len(splits)), weights[::-1]])
    node_means(splits, means, totals)
    return means, totals


def loss_terms(sample: PilotSample, styles: list[list[Residuals]]) -> np.ndarray:
    """Styles by styles by leaf sizes by judged rows: `w @ terms @ w` is the loss of a large forest with shares `w`.

    Two different trees' residuals have the expected product that two endless forests' have, so a few trees
    of each style are enough.
    """
    means = np.array([sum(part.sums for part in parts) / len(parts) for parts in styles])
    terms = np.einsum("arsk,brsk->absr", means, means)
    for style, parts in enumerate(styles):
        trees = len(parts)
        single = np.mean([part.squares for part in parts], axis=0).T
        endless = (terms[style, style] * trees - single) / (trees - 1)
        # Members that see all rows are more alike than these trees, so some of a single tree's loss stays.
        terms[style, style] = endless + 0.03 * (single - endless)
    return terms * sample.shard.weight[sample.judged] if len(sample.shard.weight) else terms
