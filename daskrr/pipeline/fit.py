"""Fit any kind of model."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskrr.errors import ClusterError, InputError
from daskrr.execution.attempts import attempts
from daskrr.execution.checks import check_memory, check_upload, check_versions
from daskrr.execution.runner import Runner, Threads, local_threads
from daskrr.learn.bags import Bagging
from daskrr.learn.learner import Learner, TrainingSet
from daskrr.learn.plan import PilotResult, Plan
from daskrr.model.base import Model
from daskrr.model.member import Member
from daskrr.pipeline.events import Watcher
from daskrr.pipeline.held_out import encode_held_out, error_curve, out_of_bag, out_of_bag_error, watch_error
from daskrr.pipeline.parts import Data, open_parts
from daskrr.pipeline.shards import count_shards, deal, row_bytes
from daskrr.pipeline.survey import Encoding, survey
from daskrr.pipeline.tracker import Tracker
from daskrr.storage.checkpoint import Checkpoint, check_checkpoint

#: A quicker member spends most of its time in Python, where more threads only fight for the GIL.
_THREADED_SECONDS = 1.8e-4


@dataclass(frozen=True)
class Origin:
    """What a warm start needs to know of the fit that it goes on from."""

    seed: int
    digest: str
    #: How each member's rows were drawn.
    baggings: tuple[Bagging, ...]
    #: The parameters that all its members agree on, each with its value as text. See `Learner.terms`.
    terms: dict[str, str]


@dataclass(frozen=True, eq=False)
class Job:
    """What an estimator asks of a fit."""

    name: str
    learner: Learner
    encoding: Encoding
    #: None to draw one.
    seed: int | None
    n_jobs: int | None = None
    eval_set: Data | None = None
    out_of_bag: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    warm: tuple[Origin, tuple[Member, ...]] | None = None
    #: To show: the parameters that were set.
    parameters: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Outcome:
    model: Model
    origin: Origin
    leaf_size: int
    out_of_bag: tuple[np.ndarray, np.ndarray] | None
    eval_curve: np.ndarray | None
    #: The fit's own subfolder of the checkpoint.
    checkpoint_url: str | None
    #: As in `Grown`.
    chosen: dict[str, Any]
    #: The rows of positive weight, and the members that came from a checkpoint or a warm start.
    n_rows: int
    n_resumed: int


def fit(job: Job, data: Data, client: Any, watcher: Watcher, conclude: Callable[[Outcome], None]) -> None:
    """Read the table into shards, plan, grow the members, score them, and `conclude`, which may fail the fit too.

    If the cluster is lost the steps start over, but the plan and the members that have arrived are kept.
    """
    learner, table, plan = job.learner, None, None
    for name in (name for name, own in learner.terms.items() if job.warm and job.warm[0].terms.get(name) != own):
        raise InputError(
            f"warm_start can't go on with this {name}, which the earlier fit did not have. Set warm_start=False."
        )
    if job.checkpoint is not None:
        check_checkpoint(job.checkpoint)
    with Tracker(watcher, job.name, learner.size, _curve_name(job), job.parameters, learner.averages) as tracker:
        for attempt in attempts(client, job.n_jobs, tracker.idle, lambda: len(tracker.done)):
            with attempt as runner:
                if table is None or data.lazy:
                    table, n_rows = _read(job, data, runner, tracker, learner.held_share, before=table)
                if not client and learner.member_seconds(table) < _THREADED_SECONDS:
                    runner = Threads(1)
                held_out = None
                if job.eval_set:
                    held_out = encode_held_out(job.eval_set, table, runner, job.n_jobs, learner.check_rows)
                placed = _placed(table, data, runner)
                plan = plan or _plan(job, data, placed, runner, tracker)

                if client and learner.averages and not tracker.live and (held_out or job.out_of_bag):
                    tracker.watch(watch_error(held_out, placed, runner))
                tracker.stage("routing" if learner.in_cells(plan) else "growing")
                grown = learner.grow(runner, placed, plan, tracker, held_out)
                model, curve = grown.model, grown.curve

                earlier = job.warm[0].baggings if job.warm else ()
                baggings = (*earlier, *[learner.trees.bagging] * (len(model.members) - len(earlier)))
                model = learner.calibrate(runner, placed, plan, model, baggings)
                if job.out_of_bag or held_out:
                    tracker.stage("scoring")
                scored = partial(tracker.scored, 1 + bool(job.out_of_bag and held_out))
                unseen = out_of_bag(model, plan, baggings, placed, n_rows, runner, scored) if job.out_of_bag else None
                curve = error_curve(model, held_out, scored) if held_out and curve is None else curve
        assert table and plan
        origin = Origin(plan.seed, table.digest, baggings, learner.terms)
        url = tracker.checkpoint.url if tracker.checkpoint else None
        leaf_size = plan.leaf_size(plan.table_rows if learner.in_cells(plan) else table.sizes[0])
        conclude(Outcome(model, origin, leaf_size, unseen, curve, url, grown.chosen, plan.table_rows, tracker.resumed))
        tracker.finish(model, curve, out_of_bag_error(model, *unseen) if unseen else None, grown.planned)


def _read(
    job: Job,
    data: Data,
    runner: Runner,
    tracker: Tracker | None,
    held_share: Callable[[int], float],
    before: TrainingSet | None = None,
) -> tuple[TrainingSet, int]:
    """The shards, and the table's rows, those of weight 0 too.

    An in-memory table is checked and encoded in this process, so that no task is sent for bad input.
    """
    client, learner = runner.client, job.learner
    if client and tracker:
        check_versions(client)
    if tracker:
        tracker.stage("reading")
    parts = open_parts(runner if data.lazy or not client else local_threads(None), data, job.encoding.task)
    found = survey(parts, job.encoding, learner.scaling, learner.check_rows, held_share)
    size = row_bytes(found) + learner.state_bytes(found.encoder.target)
    n_shards = count_shards(found.n_rows, size, job.encoding.shard_bytes)
    learner.check(found.encoder.schema, found.encoder.target, found.n_rows, n_shards, size)
    if client:
        check_upload(found.n_rows * row_bytes(found) * (not data.lazy))
        check_memory(client, found.n_rows * size // n_shards, n_shards)
    if tracker:
        tracker.schema = found.encoder.schema
        tracker.stage("dealing", rows=found.n_rows, columns=len(found.encoder.schema.columns), shards=n_shards)
    table = deal(parts, found, n_shards, learner.clips)
    if before and before.digest != table.digest:
        raise ClusterError("The rows changed when the cluster read them again. Write them to files, and fit on those.")
    return table, parts.n_rows


def _placed(table: TrainingSet, data: Data, runner: Runner) -> TrainingSet:
    return table if data.lazy else replace(table, shards=[runner.put("shard", own) for own in table.shards])


def _pilot(job: Job, data: Data, table: TrainingSet, runner: Runner, seed: int) -> PilotResult:
    """A trial reads the table again, so that its text codes know nothing of the rows that judge it."""
    learner = job.learner
    if not learner.trial_share(sum(table.sizes)):
        return learner.pilot(runner, table, seed)
    trial = _placed(_read(job, data, runner, None, learner.trial_share)[0], data, runner)
    found = learner.pilot(runner, trial, seed)
    settled = learner.settle(runner, trial, trial.plan(learner.trees, seed, found))
    same_features = np.array_equal(trial.schema.sources, table.schema.sources)
    return replace(found if same_features else learner.pilot(runner, table, seed), **settled)


def _plan(job: Job, data: Data, table: TrainingSet, runner: Runner, tracker: Tracker) -> Plan:
    """Settle the seed, run the pilot, and take over the members of a warm start or a checkpoint."""
    seed, stored, found = job.seed, None, dict[int, Member]()
    if job.warm:
        if job.warm[0].digest != table.digest:
            raise InputError("warm_start needs the same rows, read in the same way. Set warm_start=False to refit.")
        seed, found = job.warm[0].seed, dict(enumerate(job.warm[1]))
    if job.checkpoint is not None:
        identity = table.digest, job.encoding.task, replace(job.learner, size=0), seed
        tracker.checkpoint = Checkpoint(job.checkpoint, identity)
        stored = tracker.checkpoint.read_plan()
    if not stored:
        tracker.stage("pilot")
        seed = secrets.randbits(63) if seed is None else seed
        stored = seed, _pilot(job, data, table, runner, seed)
    if tracker.checkpoint:
        found = tracker.checkpoint.begin(*stored, job.learner.size, len(table.low)) | found
    tracker.resume(found)
    return table.plan(job.learner.trees, *stored)


def _curve_name(job: Job) -> str:
    rows = "held-out" if job.eval_set or not job.learner.averages else "out-of-bag" if job.out_of_bag else ""
    return rows and f"{rows} {job.learner.error_name(job.encoding.task == 'classification')}"
