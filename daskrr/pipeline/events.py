"""What a running fit tells those who watch it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Stage = Literal["waiting", "reading", "dealing", "pilot", "routing", "growing", "scoring", "done", "failed"]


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
    #: How many members' worth of work has gone into those that are not done. On a large table they end in groups.
    under_way: float = 0.0
    #: The share of the scoring that is done, and the time that it has taken.
    scored: float = 0.0
    scoring_seconds: float = 0.0
    #: How many of `done` came from a checkpoint or a warm start.
    resumed: int = 0
    #: Members that were started again because their worker or the cluster was lost.
    redone: int = 0
    rows: int = 0
    columns: int = 0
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
    #: Whether the curve's points are estimates, from a few rows or from uncalibrated members.
    estimated: bool = False
    #: Once it is done: the model's own error, by the curve's measure; and the members that it kept.
    score: float | None = None
    kept: int | None = None
    #: If it stopped early, the members that it might have grown.
    planned: int = 0
    #: Those that the user set, as text.
    parameters: dict[str, str] = field(default_factory=dict)

    @property
    def grown(self) -> float:
        return min(self.done + self.under_way, self.total)

    @property
    def members_per_second(self) -> float:
        return (self.grown - self.resumed) / self.growing_seconds if self.growing_seconds else 0.0

    @property
    def seconds_left(self) -> float | None:
        """Of the growing, or of the scoring."""
        if self.stage == "scoring" and self.scored:
            return self.scoring_seconds * max(1 - self.scored, 0) / self.scored
        if self.stage == "growing" and self.members_per_second:
            return (self.total - self.grown) / self.members_per_second
        return None


Watcher = Callable[[Progress], None]
