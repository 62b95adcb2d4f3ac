"""The steps that a kind of model supplies to `pipeline.fit`, and what each step is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.runner import Handle, Runner, fetch
from daskrr.learn.bags import Bagging
from daskrr.learn.frames import MAX_HAAR_FEATURES
from daskrr.learn.monotonic import cycles_of, feature_signs
from daskrr.learn.pilot import run_pilot
from daskrr.learn.plan import PilotResult, Plan, TreeParameters
from daskrr.learn.shard import make_shard
from daskrr.learn.trials import SHRINKING, SIZES_ALONE, PilotSample
from daskrr.model.base import Model
from daskrr.model.member import Member
from daskrr.table.aside import Aside
from daskrr.table.encoded import Encoded
from daskrr.table.intake import Table
from daskrr.table.scaling import Scaling
from daskrr.table.schema import Schema
from daskrr.table.target import Target, Targets

_PILOT_OUTPUTS = 8


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A table in shards."""

    schema: Schema
    target: Target
    #: The pilot's rows, weighted to stand for the table.
    sample: Encoded
    shards: list[Handle]
    sizes: list[int]
    #: The range of each feature over all rows.
    low: np.ndarray
    high: np.ndarray
    #: Identifies the rows, and how they were read.
    digest: str
    #: The weight of each class's rows, or of all rows; whether rows have weights; and whether those differ.
    totals: np.ndarray
    weighted: bool
    uneven: bool
    #: The rows of the smallest class, or all rows.
    rarest_rows: int
    #: Rows that are in the shards, but not in the sample.
    aside: Aside

    def plan(self, trees: TreeParameters, seed: int, pilot: PilotResult | None = None) -> Plan:
        varied, signs = self.low < self.high, feature_signs(trees.monotonic_cst, self.schema, self.target)
        varied[cycles_of(signs, self.schema)] = False
        pilot = pilot or PilotResult(varied.astype(np.float64))
        return Plan(
            trees,
            pilot,
            seed,
            varied,
            len(self.schema.columns),
            sum(self.sizes),
            len(self.sizes),
            self.totals,
            self.uneven,
            self.rarest_rows,
            signs,
        )


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The parts of an `eval_set`, each an `Encoded`, and the runner that holds them."""

    runner: Runner
    parts: list[Handle]


@dataclass(frozen=True, eq=False)
class Grown:
    model: Model
    #: The error on held-out rows after each step, if growing needed that.
    curve: np.ndarray | None = None
    #: What the learner chose for its "auto" parameters, by their names.
    chosen: dict[str, Any] = field(default_factory=dict)
    #: If it stopped early, the members that it might have grown.
    planned: int = 0


class Members(Protocol):
    """A fit's members so far, by their numbers. They outlive a lost cluster, and are checkpointed and reported."""

    done: dict[int, Member]

    @property
    def watched_step(self) -> int:
        """A live out-of-bag error is shown for every so many rows of the first shard. 0 for none."""

    def expect(self, total: int) -> None:
        """Say how many there will be, as far as that is known."""

    def stage(self, stage: Any) -> None:
        """Say what the fit is doing."""

    def advance(self, members: float) -> None:
        """Say that so many members' worth of work was done, on members that have not ended. Any thread may."""

    def add(
        self,
        members: dict[int, Member],
        worker: str,
        unseen: Any = None,
        error: float | None = None,
        counted: float = 0,
    ) -> None:
        """`unseen` has each one's mask of the watched rows. `error` is the model's so far, if the learner knows it.

        `advance` has `counted` this share of each one's work.
        """

    def lost(self, count: int) -> None:
        """Say that so many had to be started again."""


@dataclass(frozen=True)
class Learner(ABC):
    """One algorithm, with its parameters. Its steps come in the order in which a fit takes them."""

    #: Whether its members are grown apart and averaged, so that any of them make a model.
    averages: ClassVar[bool] = True
    #: Whether the model holds a feature near its training range.
    clips: ClassVar[bool] = True

    trees: TreeParameters
    #: Members, or rounds of boosting.
    size: int

    @property
    def scaling(self) -> Scaling:
        return self.trees.scaling

    @property
    def terms(self) -> dict[str, str]:
        """The parameters that hold only if a warm start's earlier members were grown under them too."""
        given = self.trees.monotonic_cst or ()
        pairs = sorted(
            repr(own) for own in (given if given and type(given[0]) is tuple else enumerate(given)) if own[1]
        )
        return {"monotonic_cst": ", ".join(pairs)} if pairs else {}

    def error_name(self, classes: bool) -> str:
        """What its curves show."""
        return "Brier score" if classes else "mean squared error"

    def held_share(self, n_rows: int) -> float:
        """The share of the rows to set aside, for `grow` to judge by."""
        return 0.0

    def trial_share(self, n_rows: int) -> float:
        """The share to set aside in a further reading of the table, which `settle` gets. 0 for no such reading."""
        return 0.0

    def state_bytes(self, target: Target) -> int:
        """What growing keeps for each row, beside the row."""
        return 0

    @property
    def check_rows(self) -> Callable[[Table, Targets], None] | None:
        """It may refuse a part of the table as it is read, on a worker."""
        return None

    def check(self, schema: Schema, target: Target, n_rows: int, n_shards: int, row_bytes: int) -> None:
        """Refuse a table before any of its rows is dealt."""
        feature_signs(self.trees.monotonic_cst, schema, target)
        if self.trees.rotation == "haar" and len(schema.sources) > MAX_HAAR_FEATURES:
            raise InputError(
                f"rotation='haar' takes at most {MAX_HAAR_FEATURES} features, not {len(schema.sources)}. Use 'guided'."
            )

    def in_cells(self, plan: Plan) -> bool:
        """Whether each member is one tree on the rows of all shards."""
        return False

    def shrinks(self, target: Target) -> bool:
        """Whether the pilot may choose to shrink the leaves."""
        return False

    def member_seconds(self, table: TrainingSet) -> float:
        """A rough guess, which decides only how members are shared out among tasks."""
        return table.sizes[0] * (len(table.low) + 24) * 3e-9 * (20 if self.trees.exact else 1)

    def pilot(self, runner: Runner, table: TrainingSet, seed: int) -> PilotResult:
        """Whatever all members share that is learned from the sample. A checkpoint keeps it."""
        plan, rows = table.plan(self.trees, seed), table.sample
        if self.trees.rotation == "none":
            return plan.pilot
        sample = PilotSample(
            make_shard(rows, table.target.n_classes),
            table.target.reduced(rows.y, _PILOT_OUTPUTS),
            SHRINKING if self.shrinks(table.target) else SIZES_ALONE,
        )
        held = runner.put("sample", sample)
        return run_pilot(
            sample, plan, lambda function, calls: fetch(runner, "pilot", function, [(held, *call) for call in calls])
        )

    def settle(self, runner: Runner, trial: TrainingSet, plan: Plan) -> dict[str, Any]:
        """Further fields of the `PilotResult`, from a trial fit that is judged on the rows set aside."""
        return {}

    @abstractmethod
    def grow(self, runner: Runner, table: TrainingSet, plan: Plan, members: Members, held_out: HeldOut | None) -> Grown:
        """Grow the members that are not done, and assemble the model. It is called again if the cluster is lost."""

    def calibrate(
        self, runner: Runner, table: TrainingSet, plan: Plan, model: Model, baggings: tuple[Bagging, ...]
    ) -> Model:
        """`baggings` has each member's, which a warm start may have changed."""
        return model
