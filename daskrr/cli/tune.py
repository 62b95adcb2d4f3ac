"""`daskrr tune`."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from daskrr.cli.cluster import ClusterOptions, cluster_options, connected
from daskrr.cli.fit import check_score, save, train
from daskrr.cli.holding import Holding, holding_options
from daskrr.cli.options import json_option, reading_options
from daskrr.cli.report import note, show
from daskrr.cli.training import Request, assignments, check_output, configured, parse_value, training_options
from daskrr.errors import InputError

if TYPE_CHECKING:
    from daskrr.cli.rows import LabelledRows
    from daskrr.files.options import ReadOptions

_TRIAL_ROWS = 2000
_DEFAULT_SCORES = {"regression": "r2", "classification": "brier", "density": "log_likelihood"}


@dataclass(frozen=True, eq=False)
class _Folds:
    """How a candidate is judged."""

    count: int
    seed: int
    score: str
    #: Of all rows, by their index.
    weight: Any
    holding: Holding

    def splitter(self, rows: "LabelledRows") -> Any:
        from sklearn.model_selection import KFold, StratifiedKFold

        if self.count > rows.count:
            raise InputError(f"--cv {self.count} needs as many rows, and the table has {rows.count}.")
        if self.holding.column is not None:
            return self.holding.folds(rows, self.count, self.seed)
        stratify = rows.roles.task == "classification" and rows.y.value_counts().min() >= self.count
        return (StratifiedKFold if stratify else KFold)(self.count, shuffle=True, random_state=self.seed % 2**32)

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        from daskrr.estimators.scores import evaluate

        try:
            return evaluate(estimator, X, y, None if self.weight is None else self.weight.loc[X.index])[self.score]
        except ValueError:  # On a cluster, dask-ml would try a task that raises again for ever.
            return math.nan


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--grid", required=True, multiple=True, metavar="NAME=A,B,C", help="A parameter and its values to try.")
@click.option("--cv", type=click.IntRange(2), default=5, show_default=True, metavar="K", help="The number of folds.")
@click.option("--score", metavar="NAME", help="What to rank by. By default r2, brier or log_likelihood.")
@click.option("--out", metavar="MODEL", help="Train the best candidate on all rows, and save it here.")
@holding_options
@training_options
@json_option
@cluster_options
@reading_options
def tune(
    data: tuple[str, ...],
    grid: tuple[str, ...],
    cv: int,
    score: str | None,
    out: str | None,
    holding: Holding,
    request: Request,
    as_json: bool,
    place: ClusterOptions,
    reading: "ReadOptions",
) -> None:
    """Cross-validate every combination of the --grid values, with dask-ml.

    The table must fit in one worker's memory.
    """
    from daskrr.estimators.scores import computed
    from daskrr.files.dataset import Dataset

    values = {name: list(map(parse_value, text.split(","))) for name, text in assignments(grid, "--grid").items()}
    candidates = [dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*values.values())]
    if out is not None:
        check_output(out, *data)
    files = Dataset(data, reading)
    with connected(place):
        rows = request.rows(files, holding.column)
        roles = rows.roles
        estimators = [configured(request.estimator(roles.task), candidate) for candidate in candidates]
        score = score or _DEFAULT_SCORES[roles.task]
        for estimator in estimators:
            check_score(score, estimator)
        if score == "coverage":
            raise click.UsageError("Coverage can be too high as well as too low. Rank by pinball_loss.")
        rows = replace(rows, frame=computed(rows.frame))
        note(f"Task: {roles.task}. Trying {len(candidates)} candidates on {cv} folds of {rows.count:,} rows.")
        ranking = _search(estimators[0], candidates, rows, _Folds(cv, request.seed or 0, score, rows.weight, holding))
        best = {name: ranking[0][name] for name in values}
        result: dict[str, Any] = {"task": roles.task, "rows": rows.count, "candidates": ranking, "best": best}
        if out is not None:
            train(winner := configured(estimators[0], best), rows)
            winner.held_out_scores_ = {f"best cross-validated {score}": ranking[0][score]}
            result["saved"] = save(winner, out)
        show(result, as_json)


def _search(
    estimator: Any, candidates: list[dict[str, Any]], rows: "LabelledRows", folds: _Folds
) -> list[dict[str, Any]]:
    """Each candidate with its mean score and the spread over folds, the best first."""
    from dask_ml.model_selection import GridSearchCV

    from daskrr.estimators.scores import LOSSES

    estimator = _with_any(estimator, {"verbose": 0, "n_jobs": 1})  # Candidates run side by side.
    _try_out(estimator, candidates, rows)
    grids = [{name: [value] for name, value in candidate.items()} for candidate in candidates]
    search = GridSearchCV(estimator, grids, scoring=folds, cv=folds.splitter(rows), refit=False, error_score=math.nan)
    search.set_params(iid=False).fit(rows.X, rows.y, **({} if rows.weight is None else {"sample_weight": rows.weight}))
    means, spreads = (search.cv_results_[f"{name}_test_score"].tolist() for name in ("mean", "std"))
    if all(map(math.isnan, means)):
        raise InputError(f"No candidate has a {folds.score} on every fold. Lower --cv, or choose another --score.")
    sign = 1 if folds.score in LOSSES else -1
    order = sorted(range(len(means)), key=lambda i: math.inf if math.isnan(means[i]) else sign * means[i])
    return [candidates[i] | {folds.score: means[i], "std": spreads[i]} for i in order]


def _try_out(estimator: Any, candidates: list[dict[str, Any]], rows: "LabelledRows") -> None:
    """A fit of one member raises what the search would hide: a bad cell, or parameters that don't go together."""
    import dask

    small = {"n_estimators": 1, "shard_size": 2**62}
    few = replace(rows, frame=rows.frame[:: 1 + rows.count // _TRIAL_ROWS])
    with dask.config.set(scheduler="sync"):
        _with_any(estimator, small).fit(rows.X, rows.y, sample_weight=rows.weight)
        for candidate in candidates[1:]:
            _with_any(estimator, candidate | small).fit(few.X, few.y, sample_weight=few.weight)


def _with_any(estimator: Any, parameters: dict[str, Any]) -> Any:
    """A copy with those of the parameters that it has."""
    return configured(estimator, {name: value for name, value in parameters.items() if name in estimator.get_params()})
