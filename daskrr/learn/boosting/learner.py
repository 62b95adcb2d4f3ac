"""Gradient boosting: one model from all rows, and the choices that "auto" stands for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.execution.runner import Runner, fetch, pooled
from daskrr.learn.boosting.curves import Curve, Scoring, Shifts, Stopping
from daskrr.learn.boosting.losses import POWERS, Tweedie, make_loss
from daskrr.learn.boosting.rounds import RoundPlan
from daskrr.learn.boosting.run import Callback, Run
from daskrr.learn.boosting.scores import SERIAL
from daskrr.learn.boosting.sequence import Sequence
from daskrr.learn.boosting.trial import LEAVES, Judging, best_trial
from daskrr.learn.learner import Grown, HeldOut, Learner, Members, TrainingSet
from daskrr.learn.plan import PilotResult, Plan
from daskrr.learn.shard import Shard
from daskrr.model.boosted import BoostedModel
from daskrr.table.aside import Aside
from daskrr.table.encoded import Encoded, join_encoded
from daskrr.table.intake import Table
from daskrr.table.schema import Schema
from daskrr.table.target import Target, Targets

#: Rows that are set aside are scored in this process, so they are at most so many.
MAX_HELD_ROWS = 100_000
#: `n_estimators="auto"` runs at most so many rounds.
MOST_ROUNDS = 4000
#: A table of up to so many rows gets its rounds from a trial fit, and is then fitted afresh on all of them.
_TRIAL_ROWS = 50_000
#: "auto" judges by this share of the rows, and by at most so many.
_AUTO_SHARE, _AUTO_ROWS = 0.2, 20_000
#: A quantile's leaves have this many rows on each side of it, if the table then has room for so many leaves.
_TAIL_ROWS, _LEAST_LEAVES = 4, 16
_LARGEST_LEAF = 8
#: A fit's *length* is the sum of its rounds' rates. On all rows it is this much longer than it was judged to need.
_ALL_ROWS_LENGTH = 1.1
#: A table has no trial if the rows set aside have fewer events than this. It gets this length, and these leaves.
_LEAST_EVENTS, _UNTRIED_LENGTH, _UNTRIED_LEAVES = 3, 2.0, 8
#: A rare event tells about as much as so many rows do.
_EVENT_ROWS = 10
#: After a trial the rate goes with the root of the length, since a long way at a low rate would take too long.
_RATE_BY_ROOT, _USUAL_RATE = 0.01, 0.1
#: For that reason it also rises with the rows, to the usual rate at so many.
_USUAL_RATE_ROWS = 1_000_000
#: With no trial, a fit ends once this length, or this share of its rounds, lowers the error by less than this share.
_LEVEL_LENGTH, _LEVEL_SHARE, _LEVEL_TOLERANCE = 2.0, 0.1, 0.004
#: These go with the root of the table's rows: a tree's leaves, within bounds, and the rows that it draws.
_LEAVES_BY_ROOT, _LEAVES = 1 / 3, (31, 256)
_DRAWN_BY_ROOT, _LARGEST_SUBSAMPLE = 100, 0.7
#: It draws from several shards if one has too few rows, and if their features and terms take at most so many bytes.
_DRAWN_BYTES = 24_000_000


@dataclass(frozen=True, kw_only=True)
class BoostingLearner(Learner):
    """Member `i` is round `i`. A parameter of None is "auto"."""

    averages = False

    #: Whether to choose the rounds, of which `size` is then the most.
    auto: bool
    learning_rate: float | None
    subsample: float | None
    #: Whether to choose `trees.max_leaf_nodes`.
    auto_leaves: bool
    loss: str
    #: The quantile of the "quantile" and "huber" losses, or the power of "tweedie".
    level: float
    penalty: float
    #: Stop after this many rounds with no new lowest held-out loss, and keep those up to the lowest.
    patience: int | None
    #: What to set aside for that. 0 if an `eval_set` serves.
    patience_share: float
    #: What a warm start's earlier fit set aside. Its text codes must stay as they were.
    earlier_share: float = 0.0
    scoring_name: str = ""
    scoring: Scoring | None = None
    callback: Callback | None = field(default=None, repr=False)

    @property
    def terms(self) -> dict[str, str]:
        """Rows can judge only the rounds that did not train on them."""
        own = {"loss": repr((self.loss, self.level if self.loss in ("quantile", "tweedie") else None))}
        own |= {"early_stopping": repr(self.patience_share)} if self.patience and self.patience_share else {}
        return super().terms | own | ({"n_estimators": "auto"} if self.auto and not self.patience else {})

    def error_name(self, classes: bool) -> str:
        counts = self.loss in (*POWERS, "tweedie")
        return self.scoring_name or self.loss.replace("_", " ") + " deviance" * counts

    def held_share(self, n_rows: int) -> float:
        return self.earlier_share or self._own_share(n_rows)

    def _own_share(self, n_rows: int) -> float:
        if self.patience and self.patience_share:
            return min(self.patience_share, MAX_HELD_ROWS / n_rows)
        wanted = self._shifted(n_rows) or (self.auto and not self.patience and n_rows > _TRIAL_ROWS)
        return min(_AUTO_SHARE, _AUTO_ROWS / n_rows, max(_AUTO_SHARE / 2, 2000 / n_rows)) * wanted

    def trial_share(self, n_rows: int) -> float:
        return _AUTO_SHARE * (self.auto and not self.patience and not self.held_share(n_rows))

    def _shifted(self, n_rows: int) -> bool:
        """Whether rows that are set aside can put a quantile's coverage right. The median does not drift."""
        return self.loss == "quantile" and self._tail < 0.5 and n_rows * _AUTO_SHARE * self._tail >= _TAIL_ROWS

    @property
    def _tail(self) -> float:
        return min(self.level, 1 - self.level)

    def state_bytes(self, target: Target) -> int:
        return 8 * (target.width if target.width > 2 else 1)

    @property
    def check_rows(self) -> Callable[[Table, Targets], None] | None:
        if self.loss not in (*POWERS, "tweedie"):
            return None
        return partial(_refuse_negative, self.loss, POWERS.get(self.loss, self.level) >= 2)

    def check(self, schema: Schema, target: Target, n_rows: int, n_shards: int, row_bytes: int) -> None:
        super().check(schema, target, n_rows, n_shards, row_bytes)
        if target.task == "regression" and target.width > 1:
            raise InputError(f"y has {target.width} outputs, but boosting takes one. Fit a model for each.")

    def pilot(self, runner: Runner, table: TrainingSet, seed: int) -> PilotResult:
        """A large table that is mostly noise gets a trial too. It would be overfitted before its loss levelled."""
        found, n_rows = super().pilot(runner, table, seed), sum(table.sizes)
        noisy = found.leaf_size >= _LARGEST_LEAF or _EVENT_ROWS * _events(table, table.sample) * n_rows < _TRIAL_ROWS
        size = min(found.leaf_size, _LARGEST_LEAF)
        if self.loss in ("quantile", "absolute_error"):
            size = max(size, round(_TAIL_ROWS / (self._tail if self.loss == "quantile" else 0.5)))
        found = replace(found, leaf_size=max(1, min(size, table.sizes[0] // _LEAST_LEAVES)))
        if noisy and self.auto and n_rows > _TRIAL_ROWS and not (self.patience or self._shifted(n_rows)):
            return replace(found, **self.settle(runner, table, table.plan(self.trees, seed, found)))
        return found

    def settle(self, runner: Runner, trial: TrainingSet, plan: Plan) -> dict[str, Any]:
        rounds = self._round_plan(runner, trial, plan, trial.aside)
        if (
            not (held := _rows_aside(runner, trial))
            or _events(trial, replace(held, weight=None)) * len(held) < _LEAST_EVENTS
        ):
            return {"length": _UNTRIED_LENGTH, "leaves": _UNTRIED_LEAVES}
        sizes = max(LEAVES[0], rounds.leaves or 0), LEAVES[1]
        candidates = [replace(rounds, leaves=size) for size in sizes] if self.auto_leaves else [rounds]
        best = best_trial(runner, trial.shards, candidates, Judging(_bare_model(trial, rounds), held, self.scoring))
        return {"length": _ALL_ROWS_LENGTH * best.length, "leaves": best.leaves or 0}

    def grow(self, runner: Runner, table: TrainingSet, plan: Plan, members: Members, held_out: HeldOut | None) -> Grown:
        aside = table.aside if self._own_share(plan.table_rows) and not plan.pilot.length else Aside()
        rounds, held = self._round_plan(runner, table, plan, aside), _rows_aside(runner, table) if aside.share else None
        bare, most = _bare_model(table, rounds), min(math.ceil(plan.pilot.length / rounds.rate) or self.size, self.size)
        most = max(most, len(members.done))  # A warm start keeps its rounds, whatever a new trial finds.
        shifts = Shifts(bare, held, self.level) if held and self._shifted(plan.table_rows) else None
        with pooled(runner) as pool, pooled(held_out.runner if held_out else SERIAL) as scoring_pool:
            watched = self._curve(scoring_pool, held_out.parts, rounds) if held_out else None
            run = Run(Sequence(pool, table.shards, members), members, bare, shifts, watched, self.callback)
            kept, judged = None, None
            if self.patience and (shown := watched or (self._curve(SERIAL, [held], rounds) if held else None)):
                run.go(rounds, most, stopping := Stopping(shown, self.patience))
                kept, judged, watched = max(stopping.best, 1), stopping.last, shown
            elif self.auto and held:
                self._go_until_level(run, rounds, most, self._curve(SERIAL, [held], rounds, rounds.width))
            else:
                run.go(rounds, most)
        early = run.called_off or (kept is not None and kept < most)
        chosen = {
            "learning_rate": rounds.rate,
            "max_leaf_nodes": rounds.leaves,
            "validation_fraction": table.aside.share,
        }
        return Grown(run.model.first(kept), watched.shown(slice(judged)) if watched else None, chosen, most * early)

    @staticmethod
    def _go_until_level(run: Run, rounds: RoundPlan, most: int, curve: Curve) -> None:
        """The rows that chose the rounds then join the others for some more, unless they are to set the shifts."""
        run.go(rounds, most, Stopping(curve, math.ceil(_LEVEL_LENGTH / rounds.rate), _LEVEL_SHARE, _LEVEL_TOLERANCE))
        if not run.shifts:
            last = rounds.whole_stages(math.ceil(len(run.sequence.members) * _ALL_ROWS_LENGTH))
            run.go(replace(rounds, aside=Aside()), min(last, most))

    def _curve(self, runner: Runner, parts: list[Any], rounds: RoundPlan, size: int = 1) -> Curve:
        """A scorer needs all rows at once."""
        parts = runner.map("held-out", join_encoded, [(parts,)]) if self.scoring else parts
        return Curve(runner, parts, rounds.loss, self.scoring, size)

    def _round_plan(self, runner: Runner, table: TrainingSet, plan: Plan, aside: Aside) -> RoundPlan:
        sample, root = table.sample, math.sqrt(plan.table_rows)
        loss = make_loss(self.loss, self.level, self.penalty, table.target.n_classes)
        totals = table.totals
        if isinstance(loss, Tweedie):  # A sample may have few of the rows above 0, or none.
            totals = np.sum(fetch(runner, "totals", _totals, [(shard, aside) for shard in table.shards]), axis=0)
        loss, rate = loss.fitted(sample.y.reshape(-1), sample.weight, totals), self.learning_rate or _USUAL_RATE
        if plan.pilot.length and not self.learning_rate:
            least = _USUAL_RATE * min(1, plan.table_rows / _USUAL_RATE_ROWS)
            rate = round(max(_RATE_BY_ROOT * math.sqrt(plan.pilot.length), least), 4)
        suited = plan.pilot.leaves or int(np.clip(_LEAVES_BY_ROOT * root, *_LEAVES))
        leaves = suited if self.auto_leaves else self.trees.max_leaf_nodes
        wanted = self.subsample * plan.table_rows if self.subsample else _DRAWN_BY_ROOT * root
        share, size = self.subsample or _LARGEST_SUBSAMPLE, table.sizes[0]
        most = _DRAWN_BYTES // (size * (4 * plan.width + 8 * len(loss.start)))
        shards = max(1, min(math.ceil(wanted / (share * size)), most, plan.n_shards))
        return RoundPlan(plan, loss, rate, leaves, min(share, wanted / (shards * size)), shards, aside)


def _bare_model(table: TrainingSet, rounds: RoundPlan) -> BoostedModel:
    offset = np.concatenate([np.zeros(rounds.first_output), rounds.loss.start])
    return BoostedModel(table.schema, table.target, (), offset, rounds.loss.link)


def _events(table: TrainingSet, rows: Encoded) -> float:
    """The share of the rows that are not of the commonest class, or whose target is not 0."""
    if table.target.n_classes:
        return float(np.average(rows.y != table.totals.argmax(), weights=rows.weight))
    return float(np.average(rows.y[:, 0] != 0, weights=rows.weight))


def _totals(shard: Shard, aside: Aside) -> np.ndarray:
    """The rows, their weight, their weighted targets, and the weight of those above 0."""
    data = shard.data
    weight = ~aside.mask(data.rows, data.y) * (1.0 if data.weight is None else data.weight)
    return np.array([len(data), weight.sum(), (weight * data.y[:, 0]).sum(), weight[data.y[:, 0] > 0].sum()])


def _rows_aside(runner: Runner, table: TrainingSet) -> Encoded:
    return join_encoded(fetch(runner, "aside", _take_aside, [(shard, table.aside) for shard in table.shards]))


def _take_aside(shard: Shard, aside: Aside) -> Encoded:
    rows = shard.data.take(aside.mask(shard.data.rows, shard.data.y))
    return rows if rows.weight is None else rows.take(rows.weight > 0)


def _refuse_negative(loss: str, zeros_too: bool, _: Table, targets: Targets) -> None:
    values = targets.values.min(1, initial=np.inf)
    for at in np.flatnonzero(values <= 0 if zeros_too else values < 0)[:1]:
        needed = "above 0" if zeros_too else "of 0 or more"
        raise InputError(f"y is {values[at]:g} in row {targets.rows[at]}, but loss={loss!r} needs targets {needed}.")
