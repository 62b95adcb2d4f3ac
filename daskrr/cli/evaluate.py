"""`daskrr evaluate`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

import daskrr
from daskrr.cli.cluster import ClusterOptions, cluster_options, connected
from daskrr.cli.options import json_option, reading_options
from daskrr.cli.report import show

if TYPE_CHECKING:
    from daskrr.files.options import ReadOptions


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column of true values. By default, the one that `fit` had.")
@click.option("--weight", metavar="COL", help="The column of row weights.")
@json_option
@cluster_options
@reading_options
def evaluate(
    model_file: str,
    data: str,
    target: str | None,
    weight: str | None,
    as_json: bool,
    place: ClusterOptions,
    reading: "ReadOptions",
) -> None:
    """Score a model on DATA."""
    from daskrr.cli.rows import Roles, fitted_to, held_out_rows
    from daskrr.files.dataset import Dataset

    estimator = daskrr.load(model_file)
    schema, task = estimator._fitted.schema, estimator._fitted.target.task
    target = getattr(estimator, "target_name_", None) if target is None else target
    if target is None and task != "density":
        raise click.UsageError("Pass --target: this model does not know its target's name.")
    files = Dataset(data, reading.after_training(schema))
    schema = fitted_to(schema, files, (target, weight))
    estimator._model = replace(estimator._fitted, schema=schema)
    with connected(place):
        rows = held_out_rows(files, schema.columns, Roles(task, target, weight))
        show({"rows": rows.count, "scores": daskrr.evaluate(estimator, rows.X, rows.y, rows.weight)}, as_json)
