"""What a running fit tells those who watch it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Stage = Literal["waiting", "reading", "dealing", "pilot", "growing", "scoring", "done", "failed"]


@dataclass(frozen=True)
class Progress:
    """A fit's whole state at one moment, so that a watcher may skip any but the last.

    One is sent at each change of stage, and at most five a second while members grow. The last has the
    stage "done" or "failed". "waiting" means that the cluster has no worker.
    """

    fit_id: str
    estimator: str
    stage: Stage
    total: int
    done: int = 0
    #: How many of `done` came from a checkpoint or a warm start.
    resumed: int = 0
    #: Members that were started again because their worker or the cluster was lost.
    redone: int = 0
    rows: int = 0
    shards: int = 0
    seconds: float = 0.0
    growing_seconds: float = 0.0
    by_worker: dict[str, int] = field(default_factory=dict)
    #: Pairs of (members so far, error), at most 200. Empty without out-of-bag rows or an `eval_set`.
    curve: tuple[tuple[int, float], ...] = ()
    #: What the curve shows, such as "out-of-bag Brier score".
    curve_name: str = ""
    #: The leading columns so far, at most 20, as (name, share).
    importances: tuple[tuple[str, float], ...] = ()
    error: str = ""

    @property
    def members_per_second(self) -> float:
        return (self.done - self.resumed) / self.growing_seconds if self.growing_seconds else 0.0

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.members_per_second if self.members_per_second else None


Watcher = Callable[[Progress], None]
