"""A round's member: its splits from rows that are drawn from a shard or a few, and then its leaves from all rows."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.runner import worker_name
from daskrr.kernels.applying import packing
from daskrr.kernels.boosting import gradients
from daskrr.kernels.boosting.drawing import copy_drawn, draw_rows, set_sizes
from daskrr.kernels.growing.grow import grow
from daskrr.kernels.growing.records import SplitRules, TrainingRows
from daskrr.kernels.growing.scratch import Scratch, borrowed
from daskrr.learn.boosting.rounds import RoundPlan
from daskrr.learn.boosting.scores import Scores
from daskrr.learn.frames import draw_frame
from daskrr.learn.growing import NO_LIMIT, axis_subsets
from daskrr.learn.importances import feature_gains, tree_gains
from daskrr.learn.monotonic import constrained
from daskrr.learn.plan import Style
from daskrr.learn.shard import Shard
from daskrr.model.member import Member, pack
from daskrr.model.tree import NO_FLOATS, NO_INTEGERS, NO_SPLITS, Frame, Tree

#: A node is scored on at most so many of its rows, which is about as many as integer lanes can count.
_SCORED_ROWS = 8000
#: As in `SplitRules`. Every threshold is refined.
_THRESHOLD_SHARE = 0.01
#: A further factor on a mixture's gain. Its stray loadings leave errors that later rounds must undo.
_DISCOUNT = 0.8
_ONE = np.ones(1, np.float32)


@dataclass(frozen=True, eq=False)
class Sprout:
    """A member whose leaves are still empty, with its frame and its splits unpacked."""

    member: Member
    frame: Frame
    splits: np.ndarray
    worker: str


def grow_sprout(shards: list[Shard], rounds: RoundPlan, scores: list[Scores], index: int) -> Sprout:
    plan, seed = rounds.plan, rounds.plan.seed_for(index)
    style = plan.style_for(index)
    style, frame = replace(style, discount=style.discount * _DISCOUNT), draw_frame(plan, style, index, seed)
    with borrowed(plan) as scratch:
        rows, unit = _draw(shards, rounds, scores, frame, index, scratch)
        rules, subsets = _rules(rounds, style, rows, unit), axis_subsets(plan, style, frame, rows.width)
        used = scratch.numbers(rows.n_rows)
        splits = grow(rows, used, 0, rules, subsets, seed, scratch).splits if len(used) else NO_SPLITS
    values = np.zeros((len(splits) + 1, rounds.outputs), np.float32 if rounds.outputs > 1 else np.float64)
    member = pack(frame, Tree(splits, values, values[:, 0]), np.zeros(len(plan.varied)), rounds.first_output)
    return Sprout(member, frame, member.splits, worker_name())


def _draw(
    shards: list[Shard], rounds: RoundPlan, scores: list[Scores], frame: Frame, index: int, scratch: Scratch
) -> tuple[TrainingRows, float]:
    """Rows are drawn by their hessians, so a few stand in for those that are classified surely and rightly.

    Also returns the hessian that a weight of 1 stands for.
    """
    f32, width, ends = np.float32, rounds.plan.width, list(accumulate(map(len, shards), initial=0))
    sizes = [scratch("sizes", ends[-1], f32)[start:stop] for start, stop in pairwise(ends)]
    total = sum(_set_sizes(rounds, *own) for own in zip(scores, sizes, strict=True))
    unit = max(total / (rounds.subsample * ends[-1] * (1 - rounds.aside.share)), 1e-30)
    state, drawn, starts = np.array([rounds.plan.seed_for(index, 5)]), scratch("drawn", ends[-1] + 1), [0]
    for own in sizes:
        starts.append(starts[-1] + draw_rows(state, own, unit, drawn[starts[-1] :]))

    n, mixing, uneven = starts[-1], _mixing(rounds, index), False
    copy, weight = scratch("features", n * width, f32).reshape(n, width), scratch("counts", n, f32)
    target = scratch("target", n, f32)
    for shard, held, size, at in zip(shards, scores, sizes, starmap(slice, pairwise(starts)), strict=True):
        source = shard.data.features, size, unit, held.terms, mixing
        uneven |= copy_drawn(drawn[at], *source, copy[at], weight[at], target[at])
    projected = frame.project(copy, scratch.numbers(n), scratch("projected", n * frame.extra, f32))
    weight = weight if uneven else NO_FLOATS
    return TrainingRows(n, copy, width, projected, frame.extra, target, 1, NO_INTEGERS, weight), unit


def _set_sizes(rounds: RoundPlan, scores: Scores, sizes: np.ndarray) -> float:
    if rounds.loss.kind != gradients.HUBER:
        return float(set_sizes(scores.terms, rounds.loss.reach, sizes))
    sizes[:] = scores.weight if len(scores.weight) else 1  # Its hessians would hide the rows that are furthest off.
    return float(sizes.sum(dtype=np.float64))


def _mixing(rounds: RoundPlan, index: int) -> np.ndarray:
    """Several classes share a tree, whose splits are scored on one random mixture of their gradients."""
    if rounds.outputs == 1:
        return _ONE
    return rounds.plan.rng_for(index, 6).random(rounds.outputs, np.float32) * 2 - 1


def _rules(rounds: RoundPlan, style: Style, rows: TrainingRows, unit: float) -> SplitRules:
    plan, trees = rounds.plan, rounds.plan.trees
    size, auto = plan.leaf_size(plan.table_rows // plan.n_shards), trees.min_samples_leaf == "auto"
    least = 1 if auto else min(size, NO_LIMIT // 2)
    return SplitRules(
        max_depth=min(trees.max_depth or NO_LIMIT, NO_LIMIT),
        min_split=2 * least,
        min_leaf=least,
        min_weight=float(size) * auto,
        min_gain=0.0,
        max_leaves=min(rounds.leaves or NO_LIMIT, NO_LIMIT),
        best_first=rounds.leaves is not None,
        entropy=False,
        uniform=False,
        count_rows=least > 1 and len(rows.weight) > 0,
        sample_rows=min(max(_SCORED_ROWS, 32 * size), 2**22),
        threshold_share=_THRESHOLD_SHARE,
        quick_rows=0,
        refine_above=0.0,
        jitter=style.jitter,
        rough=True,
        penalty=rounds.loss.penalty / unit,
    )


def with_leaves(sprout: Sprout, rounds: RoundPlan, sums: np.ndarray) -> Member:
    """`sums` has a row for each leaf, as `scores.routed` gives them."""
    plan, k = rounds.plan, rounds.outputs
    if not np.isfinite(sums).all():
        raise InputError(f"The fit diverges at learning_rate={rounds.rate:g}. Lower it to 1 or less.")
    gradient, hessian = sums[:, :k], sums[:, k : 2 * k]
    weights = np.maximum(hessian.sum(1), 1e-30)
    tree = Tree(sprout.splits, rounds.rate * rounds.loss.steps(gradient, hessian, sums[:, 2 * k :]), weights)
    gains = tree_gains(
        Tree(tree.splits, gradient / weights[:, None], weights), 0, False, plan.width + sprout.frame.extra
    )
    member = Member(sprout.member.block.copy())
    member.array(packing.VALUES)[:] = (constrained(tree, plan.signs) if len(plan.signs) else tree).values.ravel()
    member.array(packing.WEIGHTS)[:] = weights
    member.gains[:] = feature_gains(sprout.frame, gains, plan.pilot.relevance)
    return member
