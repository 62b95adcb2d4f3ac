"""Add stages until the rounds are done, the held-out loss stops falling, or a callback says so."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from daskrr.learn.boosting.curves import Curve, Shifts, Stopping
from daskrr.learn.boosting.rounds import RoundPlan
from daskrr.learn.boosting.sequence import Sequence
from daskrr.learn.learner import Members
from daskrr.model.boosted import BoostedModel

#: It gets the rounds so far and any held-out loss or score after each stage, and returns whether to stop.
Callback = Callable[[int, float | None], Any]


@dataclass(eq=False)
class Run:
    sequence: Sequence
    members: Members
    #: The model so far, less its members.
    bare: BoostedModel
    shifts: Shifts | None
    #: The curve of the `eval_set`.
    watched: Curve | None
    callback: Callback | None
    called_off: bool = False

    def go(self, rounds: RoundPlan, most: int, stopping: Stopping | None = None) -> None:
        """On to round `most`, unless something stops it sooner."""
        judge, shown = stopping.curve if stopping else None, None
        curves = list(dict.fromkeys(own for own in (self.watched, judge) if own))
        try:
            while not self.called_off and len(self.sequence.members) < (last := self._last(rounds, most, stopping)):
                self.members.expect(last)
                new = self.sequence.extend(rounds, last, single=self.callback is not None)
                if self.shifts:
                    self.bare = replace(self.bare, shifts=self.shifts.add(new))
                for curve in curves:
                    curve.add(self.bare, new)
                if stopping:
                    stopping.follow()
                self.sequence.report(shown := float(curves[0].shown(-1)) if curves else None)
                self.called_off = bool(self.callback and self.callback(len(self.sequence.members), shown))
        finally:
            self.sequence.report(shown, now=True)
        self.members.expect(len(self.sequence.members))

    @staticmethod
    def _last(rounds: RoundPlan, most: int, stopping: Stopping | None) -> int:
        return min(rounds.whole_stages(stopping.last), most) if stopping else most

    @property
    def model(self) -> BoostedModel:
        return replace(self.bare, members=tuple(self.sequence.members))
