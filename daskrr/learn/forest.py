"""Forests: members that are grown apart, each as a task, and averaged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.runner import Runner, worker_name
from daskrr.learn.bags import Bagging
from daskrr.learn.exact import grow_exact
from daskrr.learn.frames import draw_frame
from daskrr.learn.growing import grow_splits, set_leaves
from daskrr.learn.importances import feature_gains, tree_gains
from daskrr.learn.learner import HeldOut, Learner, Members, TrainingSet
from daskrr.learn.plan import Plan
from daskrr.learn.shard import Shard
from daskrr.model.base import Model
from daskrr.model.folds import Sums, add_unseen, finish_unseen
from daskrr.model.forest import ForestModel
from daskrr.model.group import Group
from daskrr.model.member import Member, pack
from daskrr.table.schema import Schema
from daskrr.table.target import Target


def fit_member(shard: Shard, plan: Plan, index: int) -> Member:
    """Grow member `index`. The result depends on the arguments alone, so any worker can redo it."""
    seed, style, trees = plan.seed_for(index), plan.style_for(index), plan.trees
    frame, bag = draw_frame(plan, style, index, seed), plan.bag_for(shard, index)
    if trees.exact:
        tree, gains = grow_exact(shard, plan, style, frame, bag, seed if index else plan.seed)
        return pack(frame, tree, feature_gains(frame, gains, plan.pilot.relevance))
    tree = set_leaves(shard, bag, grow_splits(shard, plan, style, frame, bag, seed))
    gains = tree_gains(tree, shard.classes, trees.entropy, shard.data.features.shape[1] + frame.extra)
    gains = feature_gains(frame, gains, plan.pilot.relevance)
    return pack(frame, tree, gains, compact="shares" if shard.classes else "values")


@dataclass(frozen=True)
class ForestLearner(Learner):
    #: Runs on the workers.
    fit_member = staticmethod(fit_member)

    def check(self, schema: Schema, target: Target, n_rows: int, n_shards: int, row_bytes: int) -> None:
        super().check(schema, target, n_rows, n_shards, row_bytes)
        if self.size < n_shards and self.trees.bagging.size(n_rows) > n_rows // n_shards:
            raise InputError(
                f"The table makes {n_shards} shards, so {self.size} members would leave rows unused. Pass "
                f"n_estimators={n_shards} or more, or shard_size='{-(-n_rows * row_bytes // self.size // 1000) + 1}kB' "
                f"or more; or max_samples={n_rows // n_shards} to train on a part of the table."
            )

    def grow(
        self, runner: Runner, table: TrainingSet, plan: Plan, members: Members, held_out: HeldOut | None
    ) -> tuple[Model, None]:
        """Members take the shards in turn. Tasks are ordered by shard, so a worker needs few at once."""
        missing, shards = [index for index in range(self.size) if index not in members.done], table.shards
        # Quick members share a task, which costs a few milliseconds on a cluster and a tenth of that on threads.
        most = int((0.1 if runner.client else 0.005) / self.member_seconds(table))
        share, by_shard = max(1, min(most, len(missing) // (4 * runner.threads))), dict[int, list[int]]()
        for index in missing:
            by_shard.setdefault(index % len(shards), []).append(index)
        batches = [own[i : i + share] for own in by_shard.values() for i in range(0, len(own), share)]
        held, places = runner.put("plan", plan), [batch[0] % len(shards) for batch in batches]
        step = members.watched_step
        runner.each(
            "fit",
            _grow_batch,
            [
                (self.fit_member, shards[at], held, own, step * (at == 0))
                for at, own in zip(places, batches, strict=True)
            ],
            receive=lambda _, result: members.add(*result),
            lost=lambda numbers: members.lost(sum(len(batches[number]) for number in numbers)),
        )
        return self.assemble(table, tuple(members.done[index] for index in range(self.size))), None

    def assemble(self, table: TrainingSet, members: tuple[Member, ...]) -> Model:
        return ForestModel(table.schema, table.target, members, table.target.n_classes > 0 and not self.trees.exact)


def _grow_batch(fit: Callable[..., Member], shard: Shard, plan: Plan, batch: list[int], step: int) -> tuple[Any, ...]:
    """The arguments of `Members.add`."""
    bags = ((index, plan.bag_for(shard, index)) for index in batch if step)
    unseen = {index: bag.unseen(len(shard))[::step].copy() for index, bag in bags}
    return {index: fit(shard, plan, index) for index in batch}, worker_name(), unseen


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """A fold over some `rows` of a shard, given as (the shard, its number, those rows).

    A row is out of bag for the members that did not draw it, those of other shards included. The result is the rows'
    numbers in the table, their predictions, and their targets.
    """

    plan: Plan
    #: Each member's. A warm start may have changed it.
    baggings: tuple[Bagging, ...]
    n_shards: int

    def step(self, model: Model, group: Group, part: list[Any], state: Sums | None) -> Sums:
        shard, number, rows = part
        own = shard.data.take(rows)

        def unseen(index: int) -> Any:
            if index % self.n_shards != number:
                return np.ones(len(own), bool)
            return self.plan.bag_for(shard, index, self.baggings[index]).unseen(len(shard))[rows]

        return add_unseen(model, group, own, state, unseen)

    def finish(self, model: Model, part: list[Any], state: Sums) -> tuple[np.ndarray, ...]:
        own = part[0].data.take(part[2])
        return own.rows, finish_unseen(model, state), own.y
