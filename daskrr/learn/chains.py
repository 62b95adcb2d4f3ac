"""A chain of boosting: rounds on one shard, each member grown on what the earlier ones left."""

from dataclasses import dataclass, replace

import numpy as np

from daskrr.execution.exchange import ranks_within
from daskrr.kernels.growing.scratch import Scratch
from daskrr.learn.bags import Bag
from daskrr.learn.frames import draw_frame
from daskrr.learn.growing import grow_splits
from daskrr.learn.importances import feature_gains, tree_gains
from daskrr.learn.losses import Gradients, LeafSums, Loss, Weight, weighted
from daskrr.learn.members import router
from daskrr.learn.plan import Plan
from daskrr.learn.shard import Shard
from daskrr.model.group import Group
from daskrr.model.member import Member, pack
from daskrr.model.tree import NO_FLOATS, Tree
from daskrr.table.encoded import Encoded

#: The purposes of the random streams that are boosting's own.
_ROUNDS, _HOLDING = 5, 6
#: Thinning out the easy rows of a classification leaves most of a table that is not much larger than this.
_LEAST_DRAWN = 500


@dataclass(frozen=True, eq=False)
class RoundPlan:
    """All that decides a round, besides its chain and the scores so far."""

    plan: Plan
    loss: Loss
    learning_rate: float
    subsample: float
    #: The share of each shard that is held out, to stop early on.
    held_share: float
    #: The model's outputs that are not boosted: the first of two classes keeps a score of 0.
    unboosted: int


@dataclass(frozen=True, eq=False)
class Chain:
    """The rows that one chain trains on, and the score that it starts from for each output."""

    number: int
    shard: Shard
    y: np.ndarray
    weight: Weight
    start: np.ndarray

    def __sizeof__(self) -> int:
        return self.shard.__sizeof__()


def held_rows(shard: Shard, plan: Plan, share: float, number: int) -> np.ndarray:
    """A random share of each class's rows, rounded down, so that every class stays in training."""
    rows = plan.rng_for(number, _HOLDING).permutation(shard.used)
    labels = shard.labels[rows] if shard.classes else np.zeros(len(rows), np.int32)
    counts = np.bincount(labels)
    return np.sort(rows[ranks_within(labels, len(counts)) < (counts * share).astype(np.int64)[labels]])


def make_chain(shard: Shard, rounds: RoundPlan, number: int) -> Chain:
    kept = np.zeros(len(shard), bool)
    kept[shard.used] = True
    if rounds.held_share:
        kept[held_rows(shard, rounds.plan, rounds.held_share, number)] = False
    data = shard.data if kept.all() else shard.data.take(kept)
    y, weight = data.y.reshape(-1), relative_weight(data)
    # Whatever the task, trees are regressions on the loss's gradient, which takes the place of the target.
    rows = Shard(data, 0, np.arange(len(y), dtype=np.int32), NO_FLOATS, NO_FLOATS, 1.0, shard.sample_rows)
    return Chain(number, rows, y, weight, rounds.loss.start(y, weight))


def relative_weight(data: Encoded) -> Weight:
    """With a mean of 1, so that the penalty on leaves counts in rows."""
    if data.weight is None or data.weight.min() == data.weight.max():
        return None
    return np.maximum(data.weight / data.weight.mean(), 1e-30)


def grow_rounds(chain: Chain, rounds: RoundPlan, scores: np.ndarray, numbers: range) -> list[list[Member]]:
    """Each round's members, one for each output. It updates `scores`, and depends on the arguments alone."""
    grown: list[list[Member]] = []
    wide = [chain.shard.data.features]  # One copy with room for mixtures serves all rounds.
    scratch = Scratch()
    for number in numbers:
        rng = np.random.default_rng([rounds.plan.seed, number, _ROUNDS, chain.number])
        grown.append([])
        for output, gradients in enumerate(rounds.loss.gradients(chain.y, scores, chain.weight)):
            member, steps = _fit_step(chain, rounds, gradients, (number, rounds.unboosted + output), rng, wide, scratch)
            scores[output] += steps
            grown[-1].append(member)
    return grown


def _fit_step(
    chain: Chain,
    rounds: RoundPlan,
    gradients: Gradients,
    place: tuple[int, int],
    rng: np.random.Generator,
    wide: list[np.ndarray],
    scratch: Scratch,
) -> tuple[Member, np.ndarray]:
    """The member for a round and an output, and each row's step. Splits come from some rows, values from all."""
    plan, style, width = rounds.plan, rounds.plan.style_for(place[0]), chain.shard.data.features.shape[1]
    mass = chain.weight if gradients.hessian is None else weighted(gradients.hessian, chain.weight)
    seed = int(rng.integers(2**63))
    frame, bag = draw_frame(plan, style, place[0], seed), _draw_bag(chain, rounds.subsample, gradients, mass, rng)
    splits, leaf_of_row = grow_splits(
        replace(chain.shard, target=_target(gradients)), plan, style, frame, bag, seed, scratch
    )
    if len(bag.used) < len(chain.y):
        group = Group([router(frame, splits, width)], width)
        wide[0] = wide[0] if wide[0].shape[1] >= group.room else group.widen(chain.shard.data.features)
        leaf_of_row = group.leaves(wide[0])[:, 0]

    leaf_of_row = leaf_of_row.astype(np.intp)
    sums = LeafSums(
        leaf_of_row, *(np.bincount(leaf_of_row, own) for own in (weighted(gradients.gradient, chain.weight), mass))
    )
    steps = rounds.learning_rate * rounds.loss.steps(gradients, sums, chain.weight)
    gains = tree_gains(
        Tree(splits, (sums.gradient / sums.hessian)[:, None], sums.hessian), 0, False, width + frame.extra
    )
    weights = sums.hessian if gradients.hessian is None else np.bincount(leaf_of_row, chain.weight)
    gains = feature_gains(frame, gains, plan.pilot.relevance)
    return pack(frame, Tree(splits, steps[:, None], weights), gains, place[1]), steps.take(leaf_of_row)


def _target(gradients: Gradients) -> np.ndarray:
    """Each row's own Newton step, on a scale that is far from float32's overflow and underflow."""
    steps = gradients.gradient if gradients.hessian is None else gradients.gradient / gradients.hessian
    largest = max(steps.max(), -steps.min(), 1e-300)
    return np.multiply(steps, -1e4 / largest, out=np.empty((1, len(steps)), np.float32), casting="same_kind")


def _draw_bag(chain: Chain, subsample: float, gradients: Gradients, mass: Weight, rng: np.random.Generator) -> Bag:
    """Rows that are classified surely and rightly weigh almost nothing, so a few stand in for the rest.

    A row below the mean weight is drawn in proportion to its weight, and then gets the mean. Sums stay unbiased.
    """
    n, weight, chance = len(chain.y), NO_FLOATS, np.array(subsample, np.float32)
    if mass is not None:
        relative = (mass / mass.mean()).astype(np.float32)
        weight = np.maximum(relative, 1e-20)
        if gradients.hessian is not None and n > _LEAST_DRAWN:
            weight = np.maximum(relative, 1 - _LEAST_DRAWN / n)
            chance = relative / weight * chance
    if chance.min() == 1:
        return Bag(chain.shard.used, weight)
    used = np.flatnonzero(rng.random(n, np.float32) < chance).astype(np.int32)
    return Bag(used if len(used) else chain.shard.used, weight)
