"""Keep a fit's members as they arrive, and turn what happens into `Progress` for its watcher."""

import threading
import time
import uuid
from collections import Counter
from dataclasses import replace
from typing import Any, Self

import numpy as np

from daskrr.model.base import Model
from daskrr.model.member import Member
from daskrr.pipeline.events import Progress, Stage, Watcher
from daskrr.pipeline.held_out import LiveError
from daskrr.storage.checkpoint import Checkpoint
from daskrr.table.schema import Schema

_INTERVAL, _CURVE_POINTS = 0.2, 200


class Tracker:
    """A `learn.learner.Members`. As a context, it sends the last `Progress` however the fit ends."""

    def __init__(
        self, watcher: Watcher, estimator: str, total: int, curve_name: str, parameters: dict[str, str], averages: bool
    ) -> None:
        """Members count alike in the importances if the model `averages` them, and else by their gains."""
        self.done: dict[int, Member] = {}
        self.schema: Schema | None = None
        self.checkpoint: Checkpoint | None = None
        self.live: LiveError | None = None
        self._watcher, self._started, self._sent = watcher, time.monotonic(), 0.0
        self._state = Progress(
            uuid.uuid4().hex[:12], estimator, "reading", total, curve_name=curve_name, parameters=parameters
        )
        self._waiting, self._growing_since, self._by_worker = False, 0.0, Counter[str]()
        self._gains: Any = 0
        self._averages = averages
        self._error: float | None = None
        self._thread, self._under_way, self._scored, self._scoring_since = threading.get_ident(), [0.0], [0.0], 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, failure: Any, traceback: Any) -> None:
        self.stage("failed" if kind else "done", error=f"{kind.__name__}: {failure}" if kind else "")

    @property
    def watched_step(self) -> int:
        return self.live.step if self.live else 0

    @property
    def resumed(self) -> int:
        return self._state.resumed

    def watch(self, live: LiveError) -> None:
        """Resumed members do not say which rows they left out, so they would spoil an out-of-bag estimate."""
        if not (live.step and self.done):
            self.live, self._state = live, replace(self._state, estimated=True)
            for member in self.done.values():
                live.add(member, None)

    def finish(self, model: Model, curve: np.ndarray | None, out_of_bag: float | None, planned: int) -> None:
        """Put the model's own figures in the place of the estimates."""
        self._refresh()
        state, kept = self._state, len(model.members)
        if curve is not None:
            shown = sorted({*np.linspace(1, len(curve), _CURVE_POINTS - 1).astype(int).tolist(), kept})
            points = tuple((count, float(curve[count - 1])) for count in shown)
            state = replace(state, curve=points, estimated=False, score=float(curve[kept - 1]))
        elif out_of_bag is not None:
            earlier = tuple(point for point in state.curve if point[0] < kept)
            state = replace(state, curve=(*earlier, (kept, out_of_bag)), estimated=bool(earlier), score=out_of_bag)
        else:  # Boosting's own held-out rows have since been trained on.
            state = replace(state, curve_name=state.curve_name * bool(state.curve), estimated=bool(state.curve))
        shares = np.zeros(0) if model.target.task == "density" else model.importances[0]
        self._state = replace(state, importances=self._leading(shares), kept=kept, planned=planned)

    def _leading(self, shares: np.ndarray) -> tuple[tuple[str, float], ...]:
        names = self.schema.names if self.schema and shares.any() else []
        return tuple((names[j], float(shares[j])) for j in np.argsort(-shares, kind="stable")[: min(20, len(names))])

    def stage(self, stage: Stage, **changes: Any) -> None:
        self._refresh(estimate=stage != "failed")  # A signal can stop the fit with a member half counted.
        if stage == "growing" and not self._growing_since:
            self._growing_since = time.monotonic()
        if stage in ("routing", "scoring"):  # Whatever an earlier attempt had begun is lost.
            self._under_way, self._scored, self._scoring_since = [0.0], [0.0], time.monotonic()
        self._state, self._waiting = replace(self._state, stage=stage, **changes), False
        self._send()

    def idle(self, waiting: bool) -> None:
        self._waiting = waiting
        self._tick()

    def expect(self, total: int) -> None:
        self._state = replace(self._state, total=total)

    def lost(self, count: int) -> None:
        self._state = replace(self._state, redone=self._state.redone + count)

    def advance(self, members: float) -> None:
        self._count(self._under_way, members)

    def scored(self, passes: int, share: float) -> None:
        """A further share of one of the passes over held-out rows."""
        self._count(self._scored, share / passes)

    def _count(self, amounts: list[float], amount: float) -> None:
        """Only the fit's own thread tells the watcher. It looks in twice a second while it waits for a cluster."""
        amounts.append(amount)
        if threading.get_ident() == self._thread:
            self._tick()

    def resume(self, members: dict[int, Member]) -> None:
        self._keep(members)
        self._state = replace(self._state, resumed=len(members))

    def add(
        self,
        members: dict[int, Member],
        worker: str,
        unseen: Any = None,
        error: float | None = None,
        counted: float = 0,
    ) -> None:
        self._under_way.append(-counted * len(members))
        if self.checkpoint:
            self.checkpoint.write_members(members)
        self._keep(members)
        self._by_worker[worker] += len(members)
        self._waiting, self._error = False, error
        if self.live:
            for index, member in members.items():
                self.live.add(member, unseen[index] if unseen else None)
        self._tick()

    def _keep(self, members: dict[int, Member]) -> None:
        self.done |= members
        for gains in (member.gains for member in members.values()):
            self._gains = self._gains + gains / ((self._averages and gains.sum()) or 1)

    def _tick(self) -> None:
        if time.monotonic() - self._sent >= _INTERVAL:
            self._refresh()
            self._send()

    def _refresh(self, estimate: bool = True) -> None:
        state, now, more = self._state, time.monotonic(), estimate and len(self.done) > self._state.done
        state = replace(state, seconds=now - self._started, done=len(self.done), by_worker=dict(self._by_worker))
        state = replace(state, under_way=max(float(sum(self._under_way)), 0), scored=min(sum(self._scored), 1))
        if state.stage == "scoring":
            state = replace(state, scoring_seconds=now - self._scoring_since)
        if state.stage == "growing":
            state = replace(state, growing_seconds=now - self._growing_since)
        if more and self.schema and self._gains.any():
            shares = np.bincount(self.schema.sources, self._gains) / self._gains.sum()
            state = replace(state, importances=self._leading(shares))
        if more and (error := self.live.value() if self.live else self._error) is not None:
            curve = state.curve[::2] if len(state.curve) >= _CURVE_POINTS else state.curve
            state = replace(state, curve=(*curve, (state.done, error)))
        self._state = state

    def _send(self) -> None:
        self._sent = time.monotonic()
        self._watcher(replace(self._state, stage="waiting") if self._waiting else self._state)
