"""Grow one tree with the vector kernel."""

import numpy as np

from daskrr.kernels.growing.grow import GrownTree, grow, make_subsets
from daskrr.kernels.growing.records import AxisSubsets, SplitRules, TrainingRows
from daskrr.kernels.growing.scratch import Scratch
from daskrr.kernels.vectors.tile import BLOCK
from daskrr.learn.bags import Bag
from daskrr.learn.plan import Plan, Style, as_rows
from daskrr.learn.shard import Shard
from daskrr.model.tree import NO_FLOATS, Frame

NO_LIMIT = 2**31 - 1
#: On a wide table, every node sees the blocks of this many leading features, if they stand out.
_FAVOURED_FEATURES = 12
#: The factor on the gain of a feature under `monotonic_cst`. An early split on it would bound many leaves.
_CONSTRAINED = 0.25


def grow_splits(
    shard: Shard, plan: Plan, style: Style, frame: Frame, bag: Bag, seed: int, scratch: Scratch
) -> GrownTree:
    features, rules = shard.data.features, _rules(shard, plan, style, bag)
    target = NO_FLOATS if rules.entropy else shard.target
    room = scratch("projected", len(features) * frame.extra, np.float32)
    projected = frame.project(features, bag.used if len(bag.used) < len(shard) else scratch.numbers(len(shard)), room)
    rows = TrainingRows(
        len(shard), features, features.shape[1], projected, frame.extra, target, len(target), shard.labels, bag.weight
    )
    subsets = axis_subsets(plan, style, frame, features.shape[1])
    return grow(rows, bag.used, shard.classes, rules, subsets, seed, scratch)


def _rules(shard: Shard, plan: Plan, style: Style, bag: Bag) -> SplitRules:
    trees, weighted = plan.trees, len(bag.weight) > 0
    entropy = trees.entropy
    min_leaf = min(plan.leaf_size(len(shard)), NO_LIMIT)
    min_weight, min_gain = trees.min_weight_fraction_leaf, trees.min_impurity_decrease
    if min_weight or min_gain:
        total = bag.weight[bag.used].sum(dtype=np.float64) if weighted else len(bag.used)
        min_weight, min_gain = min_weight * total, min_gain * total / (1 if entropy else shard.impurity_unit or 1e-300)
    # A limited tree has no later split to mend a rough one, and its limits need true gains and weights.
    exact_gain = bool(min_gain or min_weight or trees.max_leaf_nodes)
    limited = exact_gain or bool(trees.max_depth)
    return SplitRules(
        max_depth=min(trees.max_depth or NO_LIMIT, NO_LIMIT),
        min_split=min(max(as_rows(trees.min_samples_split, len(shard)), 2 * min_leaf), NO_LIMIT),
        min_leaf=min_leaf,
        min_weight=min_weight,
        min_gain=min_gain,
        max_leaves=min(trees.max_leaf_nodes or NO_LIMIT, NO_LIMIT),
        best_first=trees.max_leaf_nodes is not None,
        entropy=entropy,
        uniform=trees.splitter == "random",
        # Bootstrap counts alone are whole numbers, so a side with any weight has a row.
        count_rows=weighted and (min_leaf > 1 or not bag.counted),
        sample_rows=2**22 if exact_gain else min(max(shard.sample_rows, 32 * min_leaf * (not style.quick_rows)), 2**22),
        threshold_share=Style.threshold_share if limited else style.threshold_share,
        quick_rows=0 if limited else style.quick_rows,
        refine_above=0.0 if limited else style.refine_above,
        jitter=style.jitter,
    )


def axis_subsets(plan: Plan, style: Style, frame: Frame, width: int) -> AxisSubsets:
    factors = np.zeros(width + frame.extra, np.float32)
    factors[: len(plan.varied)] = plan.varied * frame.originals
    factors[: len(plan.signs)] *= np.where(plan.signs, _CONSTRAINED, 1)
    factors[width : width + frame.n_axes] = style.discount if frame.originals else 1
    favoured, relevance = [True] * (len(factors) // BLOCK), plan.pilot.relevance
    if plan.trees.max_features == "auto" and 0 < style.blocks < width // BLOCK:
        leading = np.argsort(-relevance, kind="stable")[:_FAVOURED_FEATURES]
        blocks = set((leading[relevance[leading] > 4 * relevance.mean()] // BLOCK).tolist())
        favoured[: width // BLOCK] = [block in blocks for block in range(width // BLOCK)]
    return make_subsets(factors, favoured, style.blocks, plan.share(style))
