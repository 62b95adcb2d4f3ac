"""`daskrr predict`. It applies the `Model` itself, so that it starts without scikit-learn or a cluster."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from daskrr.cli.exits import public
from daskrr.cli.options import reading_options
from daskrr.cli.report import note
from daskrr.cli.training import check_output

if TYPE_CHECKING:
    from daskrr.files.options import ReadOptions
    from daskrr.table.target import Target


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option("--out", required=True, metavar="FILE", help="A .csv, .tsv, .csv.gz or .parquet file; - for stdout.")
@click.option("--proba", is_flag=True, help="Add a column proba_LABEL for each class.")
@click.option("--quantiles", metavar="A,B", help="For a quantile model: add a column quantile_A for each of these.")
@click.option("--keep", multiple=True, metavar="COL", help="Copy this column of DATA to the output.")
@reading_options
def predict(
    model_file: str,
    data: str,
    out: str,
    proba: bool,
    quantiles: str | None,
    keep: tuple[str, ...],
    reading: "ReadOptions",
) -> None:
    """Write a prediction for each row of DATA, in order.

    DATA is streamed, so it may be larger than memory.
    """
    from daskrr.cli.rows import fitted_to
    from daskrr.files.dataset import Dataset
    from daskrr.files.scan import Scan
    from daskrr.files.writer import write_table
    from daskrr.model.folds import Predictions
    from daskrr.model.quantile import QuantileModel
    from daskrr.pipeline.apply import apply
    from daskrr.storage.model_file import read_model

    if out != "-":
        check_output(out, data, model_file)
    model = read_model(model_file).model
    if proba and model.target.classes is None:
        raise click.UsageError(f"--proba needs a classifier, and this model is for {model.target.task}.")
    if quantiles is not None and not isinstance(model, QuantileModel):
        raise click.UsageError("--quantiles needs a model from fit --model quantile.")
    levels = [own.strip() for own in quantiles.split(",")] if quantiles is not None else []
    model = model.asked_for(["0.5", *levels]) if isinstance(model, QuantileModel) else model
    files, skipped = Dataset(data, reading.after_training(model.schema)), Scan({})
    model, keep = replace(model, schema=fitted_to(model.schema, files, keep)), tuple(dict.fromkeys(keep))
    with write_table(out) as writer:
        for block, frame in files.stream(model.schema.columns, keep):
            values = _columns(model.target, apply(model, Predictions(), frame), proba, levels)
            writer.write(_beside({name: block.cells(name).column for name in keep}, values))
            skipped.count(block)
    for text in skipped.notes(files.name):
        note(text)
    note(f"Wrote {writer.n_rows:,} rows to {'stdout' if out == '-' else public(out)}.")


def _columns(target: "Target", values: Any, proba: bool, levels: list[str]) -> dict[str, Any]:
    if target.classes is not None:
        shares = {f"proba_{label}": values[:, k] for k, label in enumerate(target.classes)} if proba else {}
        return {"prediction": target.classes[values.argmax(1)]} | shares
    if values.shape[1] == 1 + len(levels):
        return {"prediction": values[:, 0]} | {f"quantile_{own}": values[:, k] for k, own in enumerate(levels, 1)}
    return {f"prediction_{k}": column for k, column in enumerate(values.T)}


def _beside(kept: dict[str, Any], columns: dict[str, Any]) -> Any:
    import pandas as pd

    return pd.concat([*(column.rename(name) for name, column in kept.items()), pd.DataFrame(columns)], axis=1)
