"""Gradient boosting: one chain for each shard, all advancing together a few rounds at a time."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.runner import Handle, Runner, fetch, worker_name
from daskrr.learn.chains import Chain, RoundPlan, grow_rounds, held_rows, make_chain, relative_weight
from daskrr.learn.learner import HeldOut, Learner, Members, TrainingSet
from daskrr.learn.losses import Loss, Quantile, make_loss
from daskrr.learn.plan import PilotResult, Plan
from daskrr.learn.shard import Shard
from daskrr.model.boosted import BoostedModel
from daskrr.model.folds import ErrorCurve, Predictions, Sums
from daskrr.model.group import Group
from daskrr.model.member import Member
from daskrr.table.encoded import Encoded, join_encoded
from daskrr.table.schema import Schema
from daskrr.table.target import Target

#: The held-out share is scored in this process, so it is at most this many rows, and at most one shard's worth.
MAX_HELD_ROWS = 100_000
#: About how long a task runs. Progress is reported, and Ctrl-C takes effect, between tasks.
_TASK_SECONDS = 0.4
#: `min_samples_leaf="auto"` is this many times the pilot's choice for a forest, up to a limit.
_LEAF_FACTOR, _LARGEST_LEAF = 4, 32
#: It also leaves this many rows on each side of a leaf's quantile, and room for this many leaves.
_TAIL_ROWS, _LEAST_LEAVES = 4, 16


@dataclass(frozen=True, kw_only=True)
class BoostingLearner(Learner):
    """Members are numbered by round, then chain, then output."""

    averages = False

    learning_rate: float
    #: None to go by the size of a shard.
    subsample: float | None
    loss: str
    #: The quantile of the "quantile" and "huber" losses.
    level: float
    penalty: float
    #: Stop after this many rounds with no new lowest held-out loss. None runs all rounds.
    patience: int | None
    #: What to hold out for that, if there is no `eval_set`.
    held_share: float

    def error_name(self, classes: bool) -> str:
        return self.loss.replace("_", " ")

    def check(self, schema: Schema, target: Target, n_rows: int, n_shards: int, row_bytes: int) -> None:
        super().check(schema, target, n_rows, n_shards, row_bytes)
        if target.task == "regression" and target.width > 1:
            raise InputError(f"y has {target.width} outputs, but boosting takes one. Fit a model for each.")

    def pilot(self, runner: Runner, table: TrainingSet, seed: int) -> PilotResult:
        """Boosting fits the same noise again and again, so it needs larger leaves than a forest, given room."""
        found, loss = super().pilot(runner, table, seed), self._loss(table)
        size = min(_LEAF_FACTOR * found.leaf_size, _LARGEST_LEAF)
        if isinstance(loss, Quantile):
            size = max(size, round(_TAIL_ROWS / min(loss.level, 1 - loss.level)))
        return replace(found, leaf_size=max(1, min(size, table.sizes[0] // _LEAST_LEAVES)))

    def grow(
        self, runner: Runner, table: TrainingSet, plan: Plan, members: Members, held_out: HeldOut | None
    ) -> tuple[BoostedModel, np.ndarray | None]:
        """Scores stay where their chain is, and only members come back. After a restart, those restore the scores."""
        rounds = self._round_plan(table, plan, holding=bool(self.patience) and not held_out)
        shared = runner.put("plan", rounds)
        calls = [(shard, shared, number) for number, shard in enumerate(table.shards)]
        chains = runner.map("chain", make_chain, calls)
        starts = np.array(fetch(runner, "start", getattr, [(chain, "start") for chain in chains]))
        bare = BoostedModel(
            table.schema, table.target, (), np.r_[[0.0] * rounds.unboosted, starts.mean(0)], len(chains)
        )
        judged = _held_out_rows(runner, calls if rounds.held_share else [], held_out)
        curve, sums = ErrorCurve(partial(_mean_loss, rounds), starts.size), Sums(bare.start(len(judged or ())))

        def judge(new: list[Member]) -> float | None:
            return curve.step(bare, Group(new, table.schema.width), judged, sums).errors[-1] if judged and new else None

        def in_order(count: int) -> list[Member]:
            return [members.done[index] for index in range(count * starts.size)]

        done = next(index for index in range(len(members.done) + 1) if index not in members.done) // starts.size
        members.expect(self.size * starts.size)
        judge(earlier := in_order(done))
        states = self._resume(runner, chains, bare, np.reshape(np.array(earlier, object), (done, *starts.shape)))
        per_task = _TASK_SECONDS / (3e-4 + table.sizes[0] * (len(table.low) + 24) * 1.5e-9) / starts.shape[1]
        while (last := self._last_round(sums.errors if judged else None)) > done:
            numbers = range(done, min(last, done + max(1, int(per_task))))
            states = runner.map("fit", _advance, [(*own, shared, numbers) for own in zip(chains, states, strict=True)])
            grown, workers = zip(*fetch(runner, "members", _news_of, [(state,) for state in states]), strict=True)
            for done, by_chain in enumerate(zip(*grown, strict=True), numbers.start + 1):
                error, first = judge([member for own in by_chain for member in own]), (done - 1) * starts.size
                for number, (own, worker) in enumerate(zip(by_chain, workers, strict=True)):
                    members.add(dict(enumerate(own, first + number * len(own))), worker, error=error)
        members.expect(done * starts.size)  # It may have stopped early.

        kept = int(np.argmin(sums.errors)) + 1 if judged and self.patience else self.size
        link: Any = "logistic" if rounds.unboosted else "softmax" if table.target.n_classes else "identity"
        return replace(bare, members=tuple(in_order(kept)), link=link), np.array(sums.errors) if judged else None

    def _loss(self, table: TrainingSet) -> Loss:
        return make_loss(self.loss, self.level, self.penalty, table.target.n_classes)

    def _round_plan(self, table: TrainingSet, plan: Plan, holding: bool) -> RoundPlan:
        share = min(self.held_share, MAX_HELD_ROWS / sum(table.sizes), 1 / len(table.sizes)) * holding
        subsample = self.subsample or min(0.7, 100 / math.sqrt(table.sizes[0]))  # Small trees gain little from more.
        return RoundPlan(
            plan, self._loss(table), self.learning_rate, subsample, share, int(table.target.n_classes == 2)
        )

    def _last_round(self, losses: list[float] | None) -> int:
        """The last that is sure to be needed."""
        if losses is None or not self.patience:
            return self.size
        return min(self.size, int(np.argmin(losses or [0])) + 1 + self.patience)

    @staticmethod
    def _resume(runner: Runner, chains: list[Handle], bare: BoostedModel, earlier: np.ndarray) -> list[Handle]:
        """`earlier` is the members by round, chain and output."""
        groups = [Group(earlier[:, number].ravel().tolist(), bare.schema.width) for number in range(len(chains))]
        held = runner.put("model", bare)
        return runner.map(
            "resume",
            _scores_after,
            [(own, held, runner.put("rounds", group)) for own, group in zip(chains, groups, strict=True)],
        )


@dataclass(frozen=True, eq=False)
class _ChainState:
    """A chain's scores after some rounds, as outputs by rows, and the latest of those rounds."""

    scores: np.ndarray
    rounds: list[list[Member]]
    worker: str = "local"

    def __sizeof__(self) -> int:
        return self.scores.nbytes


def _scores_after(chain: Chain, bare: BoostedModel, group: Group) -> _ChainState:
    """With the very bits that growing these members left."""
    sums, boosted = Sums(bare.start(len(chain.y))), slice(-len(chain.start), None)
    sums.total[:, boosted] = chain.start
    if group.members:
        Predictions().step(bare, group, chain.shard.data, sums)
    return _ChainState(sums.total[:, boosted].T.copy(), [])


def _advance(chain: Chain, before: _ChainState, rounds: RoundPlan, numbers: range) -> _ChainState:
    scores = before.scores.copy()  # Dask may run this task again.
    return _ChainState(scores, grow_rounds(chain, rounds, scores, numbers), worker_name())


def _news_of(state: _ChainState) -> tuple[list[list[Member]], str]:
    return state.rounds, state.worker


def _held_out_rows(runner: Runner, calls: list[Any], held_out: HeldOut | None) -> Encoded | None:
    """The `eval_set`, or else the held-out share of each shard in `calls`."""
    if held_out:
        parts = fetch(held_out.runner, "held-out-rows", join_encoded, [([part],) for part in held_out.parts])
    else:
        parts = fetch(runner, "held-out-rows", _held_part, calls) if calls else []
    return join_encoded(parts) if any(map(len, parts)) else None


def _held_part(shard: Shard, rounds: RoundPlan, number: int) -> Encoded:
    return shard.data.take(held_rows(shard, rounds.plan, rounds.held_share, number))


def _mean_loss(rounds: RoundPlan, rows: Encoded, scores: np.ndarray) -> float:
    return rounds.loss.mean(rows.y.reshape(-1), scores[:, rounds.unboosted :].T, relative_weight(rows))
