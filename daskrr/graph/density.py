"""Fit a density: a forest's fit, with a whitening for its pilot and another kind of member."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from daskrr.ensemble.density import MAX_COLUMNS, DensityModel, fit_density_member, refuse_gaps, whitening
from daskrr.ensemble.growing import Bag
from daskrr.ensemble.member import Member
from daskrr.ensemble.recipe import Guide, Recipe, Settings
from daskrr.ensemble.shard import Shard
from daskrr.graph.events import Watcher
from daskrr.graph.fit import ForestFit, Job, Outcome
from daskrr.graph.prepare import Prepared
from daskrr.graph.runner import Runner
from daskrr.graph.source import Source, by_rows
from daskrr.graph.survey import Survey
from daskrr.graph.tracker import Tracker
from daskrr.table.intake import as_table, is_lazy
from daskrr.table.learning import names_of
from daskrr.table.schema import Schema
from daskrr.table.target import Target


def fit_density(job: Job, source: Source, client: Any, watcher: Watcher) -> Outcome:
    guarded = replace(source, X=_guarded(source.X))
    return _DensityFit(job, guarded, Tracker(watcher, job.name, job.size)).run(client)


def _guarded(X: Any) -> Any:
    """Every partition is checked as it is read, since the sample may miss a gap."""
    if not is_lazy(X):
        return _without_gaps(as_table(X))
    X = by_rows(X, "X")
    each = X.map_blocks if hasattr(X, "numblocks") else X.map_partitions
    return each(_without_gaps, meta=X._meta)


def _without_gaps(part: Any) -> Any:
    table = as_table(part)
    refuse_gaps(table, names_of(table))
    return part


class _Unclipped(Prepared):
    @property
    def target(self) -> Target:
        """As wide as a leaf's values."""
        return Target("density", 2 * len(self.varied) + 1)

    @cached_property
    def schema(self) -> Schema:
        """A clipped feature would give every far row the density of the edge."""
        return self.survey.coder.schema

    def pilot(self, runner: Runner, settings: Settings, seed: int) -> Guide:
        return Guide(np.ones(len(self.varied)), stretch=whitening(self.survey.sample, self.schema.constants))


def _fit_member(shard: Shard, recipe: Recipe, index: int, bag: Bag) -> Member:
    return fit_density_member(shard, recipe, index)  # It draws its own rows.


class _DensityFit(ForestFit):
    fit_member = staticmethod(_fit_member)

    def train(self, runner: Runner, prepared: Prepared) -> Outcome:
        outcome = super().train(runner, _Unclipped(prepared.survey, prepared.shards, prepared.local, prepared.n_rows))
        model = outcome.model
        return replace(outcome, model=DensityModel(model.schema, model.target, model.members, model.divisor))

    def check(self, survey: Survey, n_shards: int) -> None:
        for column in survey.coder.schema.columns:
            if column.kind != "number" or column.format.coded:
                holds = "dates" if column.kind == "date" else "text"
                raise ValueError(
                    f"Column {column.name!r} holds {holds}, and a density needs numbers. Drop or convert it."
                )
        n_columns = len(survey.coder.schema.columns)
        if n_columns > MAX_COLUMNS:
            raise ValueError(
                f"X has {n_columns:,} columns, and a density takes {MAX_COLUMNS:,}. Select or combine some."
            )
        super().check(survey, n_shards)
