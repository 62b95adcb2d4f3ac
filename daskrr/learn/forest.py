"""Forests: members that are grown apart, each as a task, and averaged."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from daskrr.execution.runner import Runner, worker_name
from daskrr.kernels.growing.scratch import borrowed
from daskrr.kernels.vectors.tile import BLOCK
from daskrr.learn.bags import Bagging
from daskrr.learn.calibration import calibrated, left_out_rows
from daskrr.learn.cells import grow_in_cells, unseen_in_cells
from daskrr.learn.learner import Grown, HeldOut, Learner, Members, TrainingSet
from daskrr.learn.leaves import DENSE_CLASSES
from daskrr.learn.left_out import has_copies
from daskrr.learn.members import fit_member
from daskrr.learn.plan import PilotResult, Plan
from daskrr.learn.rare import find_rare
from daskrr.learn.shard import Shard
from daskrr.model.base import Model
from daskrr.model.folds import Sums, add_unseen, finish_unseen
from daskrr.model.forest import ForestModel
from daskrr.model.group import Group
from daskrr.model.member import Member
from daskrr.table.target import Target

#: Among many classes, members that see all axes are too much alike. A node sees this share, and at least so many.
#: A table that outgrows the pilot's sample repays a closer search.
_LEAST_SHARE, _LEAST_AXES = 0.25, 10


@dataclass(frozen=True)
class ForestLearner(Learner):
    #: Runs on the workers.
    fit_member = staticmethod(fit_member)
    #: Whether a member that wants more rows than a shard has is grown in cells. Or else it makes do with one shard.
    has_cells: ClassVar[bool] = True

    def pilot(self, runner: Runner, table: TrainingSet, seed: int) -> PilotResult:
        """Rare values are looked for where a sample chose the leaf size, and nothing else limits a tree."""
        found = super().pilot(runner, table, seed)
        if self.trees.rotation == "guided" and table.target.n_classes > DENSE_CLASSES:
            share = float(np.clip(_LEAST_AXES / (found.relevance.astype(bool).sum() + BLOCK), _LEAST_SHARE, 1))
            share = min(1.0, share * math.sqrt(sum(table.sizes) / len(table.sample)))
            found = replace(found, styles=tuple(replace(own, share=own.share * share) for own in found.styles))
        if self.trees.bagging.calibrates:
            found = replace(found, has_copies=has_copies(table.sample))
        if not self.trees.free or len(table.sample) == sum(table.sizes):
            return found
        return replace(found, rare=find_rare(runner, table.shards, table.sample, table.target))

    def grow(self, runner: Runner, table: TrainingSet, plan: Plan, members: Members, held_out: HeldOut | None) -> Grown:
        missing = [index for index in range(self.size) if index not in members.done]
        if self.in_cells(plan):
            grow_in_cells(runner, table, plan, members, missing)
        else:
            self._grow_on_shards(runner, table, plan, members, missing)
        return Grown(
            self.assemble(table, plan, tuple(members.done[index] for index in range(self.size))),
            chosen={"shrinkage": plan.pilot.shrinkage},
        )

    def calibrate(
        self, runner: Runner, table: TrainingSet, plan: Plan, model: Model, baggings: tuple[Bagging, ...]
    ) -> Model:
        if not self.trees.bagging.calibrates:
            return model
        prior = 1.0 * (table.totals > 0) if self.trees.bagging.balanced else table.totals
        return calibrated(model, prior, left_out_rows(runner, table, plan, model, baggings))

    def shrinks(self, target: Target) -> bool:
        """A leaf that lists its classes would have to list all."""
        return self.trees.free and target.n_classes <= DENSE_CLASSES and not self.trees.points

    def in_cells(self, plan: Plan) -> bool:
        return self.has_cells and plan.in_cells(self.trees.bagging)

    def _grow_on_shards(
        self, runner: Runner, table: TrainingSet, plan: Plan, members: Members, missing: list[int]
    ) -> None:
        """Members take the shards in turn. Tasks are ordered by shard, so a worker needs few at once."""
        # Quick members share a task, which costs a few milliseconds on a cluster and a tenth of that on threads.
        most, shards = int((0.3 if runner.client else 0.03) / self.member_seconds(table)), table.shards
        share, by_shard = max(1, min(most, len(missing) // (8 * runner.threads))), dict[int, list[int]]()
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

    def assemble(self, table: TrainingSet, plan: Plan, members: tuple[Member, ...]) -> Model:
        return ForestModel(table.schema, table.target, members, table.target.n_classes > 0 and plan.compact)


def _grow_batch(fit: Callable[..., Member], shard: Shard, plan: Plan, batch: list[int], step: int) -> tuple[Any, ...]:
    """The arguments of `Members.add`."""
    bags = ((index, plan.bag_for(shard, index)) for index in batch if step)
    unseen = {index: bag.unseen(len(shard))[::step].copy() for index, bag in bags}
    with borrowed(plan) as scratch:
        return {index: fit(shard, plan, index, scratch) for index in batch}, worker_name(), unseen


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """A fold over some `rows` of a shard, given as (the shard, its number, those rows).

    A row is out of bag for the members that had no part of it. The result is the rows'
    numbers in the table, their predictions, and their targets.
    """

    plan: Plan
    #: Each member's. A warm start may have changed it.
    baggings: tuple[Bagging, ...]

    def step(self, model: Model, group: Group, part: list[Any], state: Sums | None) -> Sums:
        shard, number, rows = part
        own = shard.data.take(rows)

        def unseen(index: int) -> Any:
            if self.plan.in_cells(self.baggings[index]):
                return unseen_in_cells(self.plan, shard, number, index, self.baggings[index])[rows]
            if index % self.plan.n_shards != number:
                return np.ones(len(own), bool)
            return self.plan.bag_for(shard, index, self.baggings[index]).unseen(len(shard))[rows]

        return add_unseen(model, group, own, state, unseen)

    def finish(self, model: Model, part: list[Any], state: Sums) -> tuple[np.ndarray, ...]:
        own = part[0].data.take(part[2])
        return own.rows, finish_unseen(model, state), own.y
