"""`daskrr fit`."""

import operator
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from daskrr.cli.cluster import ClusterOptions, cluster_options, connected
from daskrr.cli.exits import ScoreTooLow, message_of, public
from daskrr.cli.holding import Holding, holding_options
from daskrr.cli.options import json_option, reading_options
from daskrr.cli.report import note, show, top_importances, understood
from daskrr.cli.training import Request, check_output, training_options

if TYPE_CHECKING:
    from daskrr.cli.rows import LabelledRows
    from daskrr.files.options import ReadOptions

_USUAL_TEST_SIZE = 0.2
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


@dataclass(frozen=True)
class Requirement:
    score: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        match = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text)
        if not match:
            raise click.UsageError(f"--require takes a bound in quotes, such as 'roc_auc>=0.8', not {text!r}.")
        return cls(match[1], match[2], float(match[3]))

    def shortfall(self, scores: Mapping[str, float]) -> str | None:
        """A score of NaN meets no bound."""
        if _COMPARISONS[self.comparison](scores[self.score], self.bound):
            return None
        return f"{self.score} is {scores[self.score]:.6g}, and must be {self.comparison} {self.bound:g}."


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--out", required=True, metavar="MODEL", help="The model file to write: a path or an fsspec URL.")
@training_options
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Hold out about this share of the rows, and score them.",
)
@holding_options
@click.option("--validation", metavar="DATA", help="Score the model on this table.")
@click.option("--require", multiple=True, metavar="BOUND", help="Save only if, say, 'roc_auc>=0.8' when held out.")
@click.option("--checkpoint", metavar="FOLDER", help="Keep finished members here, so that a stopped job can go on.")
@json_option
@cluster_options
@reading_options
def fit(
    data: tuple[str, ...],
    out: str,
    request: Request,
    test_size: float | None,
    holding: Holding,
    validation: str | None,
    require: tuple[str, ...],
    checkpoint: str | None,
    as_json: bool,
    place: ClusterOptions,
    reading: "ReadOptions",
) -> None:
    """Train a model on DATA, and save it.

    DATA is CSV or Parquet: a file, a folder, a glob or an fsspec URL. Several are read as one table.
    """
    from daskrr.cli.rows import held_out_rows
    from daskrr.files.dataset import Dataset
    from daskrr.table.names import find_names

    requirements = [Requirement.parse(text) for text in require]
    test_size = test_size or (None if holding.column is None else _USUAL_TEST_SIZE)
    if test_size and validation:
        raise click.UsageError("Pass --validation or --test-size (with --time or --group), not both.")
    if requirements and not (test_size or validation):
        raise click.UsageError("--require needs held-out rows. Pass --test-size or --validation.")
    check_output(out, *data, validation)
    files, validation_files = Dataset(data, reading), validation and Dataset(validation, reading)
    with connected(place, fitting=True) as client:
        rows, held_out = request.rows(files, holding.column), None
        roles = rows.roles
        note(
            f"Task: {roles.task}"
            + (
                " (inferred; --task sets it)"
                if roles.target and not request.task and request.family != "quantile"
                else ""
            )
        )
        estimator = request.estimator(roles.task, checkpoint)
        for requirement in requirements:
            check_score(requirement.score, estimator)
        if test_size:
            rows, held_out = holding.split(rows, test_size, request.seed or 0)
        elif validation_files:
            weighted = roles.weight is not None and find_names([roles.weight], validation_files.names)
            held_out = held_out_rows(validation_files, rows.columns, roles if weighted else replace(roles, weight=None))
            if validation_files.lazy:  # A bad cell must not wait until training is over.
                held_out.frame.map_partitions(len).compute()
        result = train(estimator, rows, held_out, watched=client is not None)
        shortfalls = [text for each in requirements if (text := each.shortfall(result["scores"]))]
        if not shortfalls:
            result["saved"] = save(estimator, out)
        show(result, as_json)
    if shortfalls:
        raise ScoreTooLow(f"{' '.join(shortfalls)} {public(out)} was not written.")


def check_score(name: str, estimator: Any) -> None:
    from daskrr.estimators.scores import score_names

    if name not in (names := score_names(estimator)):
        model = estimator._task + (f" with loss={estimator.loss}" if hasattr(estimator, "loss") else "")
        raise click.UsageError(f"There is no score {name!r} for {model}. Choose from {', '.join(names)}.")


def train(
    estimator: Any, rows: "LabelledRows", held_out: "LabelledRows | None" = None, watched: bool = False
) -> dict[str, Any]:
    """Fit `estimator`, and say what came of it. If a dashboard has it `watched`, held-out rows give its curve."""
    from daskrr.estimators.scores import evaluate

    # Early stopping would go by an eval_set, which would then no longer be held out.
    curve = {}
    takes_one = estimator._kind in ("forest", "boosted") and not getattr(estimator, "early_stopping", False)
    if watched and held_out and takes_one:
        curve = {"eval_set": (held_out.X, held_out.y, held_out.weight)} if held_out.y.dtype == rows.y.dtype else {}
    start = time.monotonic()
    estimator.fit(rows.X, rows.y, sample_weight=rows.weight, **curve)
    if estimator.n_resumed_:
        note(f"Resumed: {estimator.n_resumed_:,} members came from the checkpoint.")
    # The estimator got the dates as dates, so only the file knows the order of day and month.
    orders = {own.name: {"day_first": own.format.day_first} for own in rows.columns if not own.format.coded}
    schema = estimator._fitted.schema.with_formats(orders)
    schema = replace(schema, na=rows.options.na, grouped_by_points=rows.options.thousands == ".")
    model = estimator._model = replace(estimator._fitted, schema=schema)
    result = {"estimator": type(estimator).__name__, "task": rows.roles.task, "rows": rows.count}
    result |= {"members": len(model.members), "seconds": round(time.monotonic() - start, 2)} | understood(model)
    if estimator.n_resumed_:
        result["resumed"] = estimator.n_resumed_
    if hasattr(estimator, "oob_score_"):
        result["oob_score"] = estimator.oob_score_
    if held_out:
        scores = evaluate(estimator, held_out.X, held_out.y, held_out.weight)
        estimator.held_out_scores_, estimator.n_held_out_ = scores, held_out.count
        result |= {"held_out_rows": held_out.count, "scores": scores}
    return result if rows.roles.task == "density" else result | {"importances": top_importances(model)}


def save(estimator: Any, out: str) -> str:
    """Write the model, and only then clear its checkpoint. Returns the name to show."""
    from daskrr.storage.checkpoint import clear_checkpoint

    estimator.save(out)
    if hasattr(estimator, "checkpoint_path_"):
        try:
            clear_checkpoint(estimator.checkpoint_path_)
        except OSError as error:
            note(f"The model is saved, but its checkpoint could not be cleared: {message_of(error)}")
    return public(out)
