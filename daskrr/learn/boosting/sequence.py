"""The members in order: those that a fit already has, and then new stages."""

import time
from functools import partial
from itertools import takewhile

from daskrr.execution.runner import Handle, Runner, WorkerLeft
from daskrr.learn.boosting.rounds import RoundPlan
from daskrr.learn.boosting.stages import News, Stages
from daskrr.learn.learner import Members
from daskrr.model.member import Member

#: On a cluster, stages that are quicker than this share a task, which runs for about so long.
_QUICK_SECONDS, _TASK_SECONDS = 0.03, 0.3
#: New members are reported, and so checkpointed, this often.
_REPORT_SECONDS = 0.2


class Sequence:
    def __init__(self, runner: Runner, shards: list[Handle], reported: Members | None) -> None:
        self.members: list[Member] = []
        self._runner, self._shards, self._reported = runner, shards, reported
        self._known, self._unreported, self._due = reported.done if reported else {}, News(), 0.0
        self._stages: Stages | None = None
        self._held: tuple[RoundPlan, Handle] | None = None

    def extend(self, rounds: RoundPlan, last: int, single: bool = False) -> list[Member]:
        """Add a stage, or if they are quick and need not be `single`, several. None goes past round `last`."""
        done, width, plan = len(self.members), rounds.width, rounds.plan
        numbers = range(done, min(done + width, last))
        given = [] if self._stages else [self._known[index] for index in takewhile(self._known.__contains__, numbers)]
        if len(given) == len(numbers):
            self.members += given
            return given
        runner = self._runner
        if not self._held or self._held[0] is not rounds:
            self._held = rounds, runner.put("plan", rounds)
        held, lost = self._held[1], partial(self._give_up, len(numbers) - len(given))
        seconds = width * (2e-4 + plan.table_rows * (plan.width + 8 * rounds.outputs + 24) * 1e-9)
        self._stages, news = self._stages or Stages.after(runner, self._shards, held, self.members, plan.width), News()
        while not news:
            try:
                if runner.client and len(self._shards) == 1 and seconds < _QUICK_SECONDS:
                    firsts = range(done, last, width)[: 1 if single else int(_TASK_SECONDS / seconds)]
                    stages = [range(first, min(first + width, last)) for first in firsts]
                    news = self._stages.grow_in_one_task(runner, held, stages, given, lost)
                else:
                    news = self._stages.grow(runner, rounds, held, numbers, given, lost)
            except WorkerLeft:
                self._stages = self._stages.mended(runner, held, self.members, plan.width)
        self._unreported += news
        self.members += [*given, *(member for member, _ in news)]
        return self.members[done:]

    def _give_up(self, count: int, _: list[int]) -> None:
        """Dask would redo every pass so far over the shards of a lost worker. Applying the members is quicker."""
        if self._reported:
            self._reported.lost(count)
        raise WorkerLeft

    def report(self, error: float | None, now: bool = False) -> None:
        if self._reported and self._unreported and (now or time.monotonic() >= self._due):
            news = dict(enumerate(self._unreported, len(self.members) - len(self._unreported)))
            self._unreported, self._due = [], time.monotonic() + _REPORT_SECONDS
            for worker in dict.fromkeys(worker for _, worker in news.values()):
                self._reported.add(
                    {index: own for index, (own, by) in news.items() if by == worker}, worker, error=error
                )
