"""Grow a forest's member. The result depends on the arguments alone, so any worker can redo it."""

import math
from dataclasses import replace

import numpy as np

from daskrr.kernels.growing.leaves import Chance
from daskrr.kernels.growing.scratch import Scratch
from daskrr.learn.bags import Bag
from daskrr.learn.exact import grow_exact
from daskrr.learn.frames import draw_frame
from daskrr.learn.growing import NO_LIMIT, grow_splits
from daskrr.learn.importances import feature_gains, tree_gains
from daskrr.learn.joining import Bottom, join
from daskrr.learn.leaves import set_leaves, shrunk, with_points
from daskrr.learn.monotonic import constrained
from daskrr.learn.plan import Plan, Style, as_rows
from daskrr.learn.shard import Shard
from daskrr.model.group import Group
from daskrr.model.member import Member, pack
from daskrr.model.tree import Frame, Tree

_ROUTED_CELLS = 1 << 20
#: The best split of a node of noise gains about so many times its variance.
_LUCKY_GAIN = 10.0


def fit_member(shard: Shard, plan: Plan, index: int, scratch: Scratch) -> Member:
    """Member `index`, on the rows of one shard."""
    seed, style, bag = plan.seed_for(index), plan.style_for(index), plan.bag_for(shard, index)
    frame, rare = draw_frame(plan, style, index, seed), plan.pilot.rare
    if plan.trees.exact:
        tree, gains = grow_exact(shard, plan, style, frame, bag, seed if index else plan.seed)
        return _packed(frame, tree, feature_gains(frame, gains, plan.pilot.relevance), plan, classes=0)
    if not len(rare):
        tree = _grow(shard, plan, style, frame, bag, seed, scratch)
    else:
        cells = cell_of_row(router(Frame(), rare, plan.width), shard.data.features)[bag.used]
        plan = with_rows_counted(plan, len(shard))
        bags = (replace(bag, used=bag.used[cells == cell]) for cell in range(len(rare) + 1))
        bottoms = [grow_bottom(shard, plan, index, cell, frame, own, scratch) for cell, own in enumerate(bags)]
        tree = join(rare, bottoms, replace(plan, trees=replace(plan.trees, min_samples_leaf="auto")), shard.classes)
    return finish_member(tree, frame, plan, shard.classes)


def _grow(shard: Shard, plan: Plan, style: Style, frame: Frame, bag: Bag, seed: int, scratch: Scratch) -> Tree:
    tree = set_leaves(shard, bag, grown := grow_splits(shard, plan, style, frame, bag, seed, scratch))
    return with_points(tree, shard, bag, grown, plan.trees.points, seed) if plan.trees.points else tree


def finish_member(tree: Tree, frame: Frame, plan: Plan, classes: int) -> Member:
    noise, unit = plan.pilot.noise, float(tree.weights.sum(dtype=np.float64)) / plan.bag_size
    chance = Chance(0.0 if noise is None else _LUCKY_GAIN, (noise or 0) * (plan.trees.points or 1), unit)
    gains = tree_gains(tree, classes, plan.trees.entropy, plan.width + frame.extra, chance)
    tree = shrunk(tree, plan.pilot.shrinkage * unit) if plan.pilot.shrinkage else tree
    return _packed(frame, tree, feature_gains(frame, gains, plan.pilot.relevance), plan, classes)


def _packed(frame: Frame, tree: Tree, gains: np.ndarray, plan: Plan, classes: int) -> Member:
    if len(plan.signs):
        tree = constrained(pack(frame, tree, gains).tree, plan.signs)
    return pack(frame, tree, gains, compact=("shares" if classes else "values") if plan.compact else None)


def with_rows_counted(plan: Plan, n_rows: int, kept: float = 1.0) -> Plan:
    """With least sizes as counts, for a tree on `n_rows` in all, of which a cell has `kept` this share of its own."""
    leaf, split = plan.leaf_size(n_rows), as_rows(plan.trees.min_samples_split, n_rows)
    leaf, split = math.ceil(leaf * kept), max(2, math.ceil(split * kept))
    return replace(plan, trees=replace(plan.trees, min_samples_leaf=leaf, min_samples_split=split))


def grow_bottom(
    shard: Shard,
    plan: Plan,
    index: int,
    cell: int,
    frame: Frame,
    bag: Bag,
    scratch: Scratch,
    depth: int = 0,
    kept: float = 1.0,
) -> Bottom | None:
    """Member `index`'s tree for a cell at this `depth`, whose rows are in `bag`. Limits count for the whole table."""
    if not len(bag.used):
        return None
    limits, seed, style = plan.trees, plan.seed_for(index, 7, cell), plan.style_for(index)
    if limits.max_depth or limits.min_weight_fraction_leaf or limits.min_impurity_decrease or limits.ccp_alpha:
        own = bag.weight[bag.used].sum(dtype=np.float64) if len(bag.weight) else len(bag.used)
        factor = float(plan.bag_size * kept / own)
        limits = replace(
            limits,
            max_depth=limits.max_depth and max(1, limits.max_depth - depth),
            min_weight_fraction_leaf=min(0.5, limits.min_weight_fraction_leaf * factor),
            min_impurity_decrease=limits.min_impurity_decrease * factor,
            ccp_alpha=limits.ccp_alpha * factor,
        )
        if depth >= (plan.trees.max_depth or NO_LIMIT) or plan.trees.min_weight_fraction_leaf * factor > 0.5:
            limits = replace(limits, min_samples_split=NO_LIMIT)
        plan = replace(plan, trees=limits)
    if limits.exact and (shard.classes or shard.data.y[bag.used].any()):  # Poisson's builder refuses all zeros.
        tree = grow_exact(shard, plan, style, frame, bag, seed)[0]
    else:
        tree = _grow(shard, plan, style, frame, bag, seed, scratch)
    return Bottom(replace(tree, weights=tree.weights / np.float32(kept)) if kept < 1 else tree, len(bag.used) / kept)


def router(frame: Frame, splits: np.ndarray, width: int) -> Member:
    """Splits as a member, whose leaves keep their numbers."""
    empty = np.zeros((len(splits) + 1, 1))
    return pack(frame, Tree(splits, empty, empty), np.zeros(width), renumber=False)


def cell_of_row(routing: Member, features: np.ndarray) -> np.ndarray:
    group, step = Group([routing], features.shape[1]), max(1, _ROUTED_CELLS // features.shape[1])
    runs = (features[start : start + step] for start in range(0, max(len(features), 1), step))
    return np.concatenate([group.leaves(group.widen(run) if group.room > group.width else run)[:, 0] for run in runs])
