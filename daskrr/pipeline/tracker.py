"""Keep a fit's members as they arrive, and turn what happens into `Progress` for its watcher."""

import threading
import time
import uuid
from collections import Counter
from dataclasses import replace
from typing import Any, Self

import numpy as np

from daskrr.model.member import Member
from daskrr.pipeline.events import Progress, Stage, Watcher
from daskrr.pipeline.held_out import LiveError
from daskrr.storage.checkpoint import Checkpoint
from daskrr.table.schema import Schema

_INTERVAL = 0.2


class Tracker:
    """A `learn.learner.Members`. As a context, it sends the last `Progress` however the fit ends."""

    def __init__(self, watcher: Watcher, estimator: str, total: int, curve_name: str = "") -> None:
        self.done: dict[int, Member] = {}
        self.schema: Schema | None = None
        self.checkpoint: Checkpoint | None = None
        self.live: LiveError | None = None
        self._watcher, self._started, self._sent = watcher, time.monotonic(), 0.0
        self._state = Progress(uuid.uuid4().hex[:12], estimator, "reading", total, curve_name=curve_name)
        self._waiting, self._growing_since, self._by_worker = False, 0.0, Counter[str]()
        self._gains: Any = 0
        self._error: float | None = None
        self._thread, self._under_way, self._scored, self._scoring_since = threading.get_ident(), [0.0], [0.0], 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, failure: Any, traceback: Any) -> None:
        self.stage("failed" if kind else "done", error=f"{kind.__name__}: {failure}" if kind else "")

    @property
    def watched_step(self) -> int:
        return self.live.step if self.live else 0

    def stage(self, stage: Stage, **changes: Any) -> None:
        self._refresh()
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
            self._gains = self._gains + gains / (gains.sum() or 1)

    def _tick(self) -> None:
        if time.monotonic() - self._sent >= _INTERVAL:
            self._refresh()
            self._send()

    def _refresh(self) -> None:
        state, now, more = self._state, time.monotonic(), len(self.done) > self._state.done
        state = replace(state, seconds=now - self._started, done=len(self.done), by_worker=dict(self._by_worker))
        state = replace(state, under_way=max(float(sum(self._under_way)), 0), scored=min(sum(self._scored), 1))
        if state.stage == "scoring":
            state = replace(state, scoring_seconds=now - self._scoring_since)
        if state.stage == "growing":
            state = replace(state, growing_seconds=now - self._growing_since)
        if more and self.schema and self._gains.any():
            shares = np.bincount(self.schema.sources, self._gains) / self._gains.sum()
            leading = [(self.schema.names[j], float(shares[j])) for j in np.argsort(-shares)[:20]]
            state = replace(state, importances=tuple(leading))
        if more and (error := self.live.value() if self.live else self._error) is not None:
            curve = state.curve[::2] if len(state.curve) >= 200 else state.curve
            state = replace(state, curve=(*curve, (state.done, error)))
        self._state = state

    def _send(self) -> None:
        self._sent = time.monotonic()
        self._watcher(replace(self._state, stage="waiting") if self._waiting else self._state)
