"""Grow one stage after another. Scores stay where their shards are, and only trees and sums travel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskrr.execution.runner import Handle, Lost, Runner, fetch
from daskrr.kernels.applying import packing
from daskrr.learn.boosting.rounds import RoundPlan
from daskrr.learn.boosting.scores import SERIAL, Scores, restore, routed, with_terms
from daskrr.learn.boosting.trees import grow_sprout, with_leaves
from daskrr.learn.shard import Shard
from daskrr.model.group import Group
from daskrr.model.member import Member

#: With fewer shards than this for each local thread, the threads share each shard's blocks.
_SHARDS_A_THREAD = 4
#: New members, each with the worker that grew it.
News = list[tuple[Member, str]]


@dataclass(eq=False)
class Stages:
    """The state between two stages: each shard's `Scores`, and the steps that wait for their leaves."""

    shards: list[Handle]
    scores: list[Handle]
    steps: np.ndarray

    @classmethod
    def after(
        cls, runner: Runner, shards: list[Handle], held: Handle, members: Sequence[Member], width: int
    ) -> "Stages":
        """`held` is the `RoundPlan` on the runner, and `width` that of the features."""
        groups = [runner.put("members", group) for group in (Group(members, width).for_workers() if members else [])]
        return cls(shards, runner.map("resume", restore, [(shard, held, groups) for shard in shards]), np.empty(0))

    def mended(self, runner: Runner, held: Handle, members: Sequence[Member], width: int) -> "Stages":
        """With the scores that the cluster has lost worked out from the members."""
        gone = [at for at, own in enumerate(self.scores) if not runner.holds(own)]
        found = Stages.after(runner, [self.shards[at] for at in gone], held, members, width).scores if gone else []
        return replace(self, scores=list((dict(enumerate(self.scores)) | dict(zip(gone, found, strict=True))).values()))

    def grow(
        self,
        runner: Runner,
        rounds: RoundPlan,
        held: Handle,
        numbers: range,
        given: Sequence[Member],
        lost: Lost = None,
    ) -> News:
        """One stage, whose first members may be `given` by an earlier fit."""
        shards, scores, new = self.shards, list(self.scores), numbers[len(given) :]
        alone = runner.client or len(shards) >= _SHARDS_A_THREAD * runner.threads
        outer, inner = (runner, ()) if alone else (SERIAL, (runner,))
        steps, places = runner.put("steps", self.steps), sorted({at for index in new for at in rounds.shards_of(index)})
        calls = [(shards[at], held, scores[at], steps, *inner) for at in places]
        for at, own in zip(places, outer.map("gradients", with_terms, calls), strict=True):
            scores[at] = own
        sources = {index: rounds.shards_of(index) for index in new}
        calls = [
            ([shards[at] for at in own], held, [scores[at] for at in own], index) for index, own in sources.items()
        ]
        sprouts = fetch(runner, "fit", grow_sprout, calls, lost)

        trees = Group([*given, *(sprout.member for sprout in sprouts)], rounds.plan.width)
        shared = steps, runner.put("trees", trees), *inner
        scores = outer.map(
            "route", routed, [(shard, held, own, *shared) for shard, own in zip(shards, scores, strict=True)]
        )
        first, *others = fetch(outer, "sums", _sums_of, [(own,) for own in scores], lost)
        sums, ends = sum(others, first), np.cumsum([0, *(member.n_leaves for member in trees.members)])[len(given) :]
        news = [(with_leaves(own, rounds, sums[ends[i] : ends[i + 1]]), own.worker) for i, own in enumerate(sprouts)]
        values = [member.array(packing.VALUES) for member in (*given, *(member for member, _ in news))]
        self.scores, self.steps = scores, np.concatenate(values, dtype=np.float64)
        return news

    def grow_in_one_task(
        self, runner: Runner, held: Handle, stages: list[range], given: Sequence[Member], lost: Lost
    ) -> News:
        """For a table of one small shard, whose stage is over sooner than Dask can start a task."""
        done = runner.map("fit", _grow_several, [(self.shards[0], held, self.scores[0], self.steps, stages, given)])
        ((news, steps),) = fetch(runner, "members", _news_of, [(done[0],)], lost)
        self.scores, self.steps = done, steps
        return news


def _sums_of(scores: Scores) -> Any:
    return scores.sums


@dataclass(frozen=True, eq=False)
class _WithNews(Scores):
    news: Any = None


def _grow_several(
    shard: Shard, rounds: RoundPlan, scores: Scores, steps: np.ndarray, stages: list[range], given: Sequence[Member]
) -> _WithNews:
    own, news = Stages([shard], [scores], steps), News()
    for numbers in stages:
        news += own.grow(SERIAL, rounds, rounds, numbers, () if news else given)
    return _WithNews(**vars(own.scores[0]), news=(news, own.steps))


def _news_of(done: _WithNews) -> Any:
    return done.news
