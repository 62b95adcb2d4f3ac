"""`daskrr predict`. It applies the `Model` itself, so that it starts without scikit-learn or a cluster."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from daskrr.cli.cluster import ClusterOptions, cluster_options, connected
from daskrr.cli.exits import public
from daskrr.cli.options import reading_options
from daskrr.cli.report import note
from daskrr.cli.training import check_output

if TYPE_CHECKING:
    from daskrr.cli.scoring import Reasons, Scoring
    from daskrr.files.dataset import Dataset
    from daskrr.files.options import ReadOptions
    from daskrr.files.scan import Scan

#: A larger background is thinned out to about so many rows.
_BACKGROUND_ROWS = 10_000


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option(
    "--out",
    required=True,
    metavar="FILE",
    help="A .csv, .tsv, .csv.gz or .parquet file; - for stdout. On a cluster, or with a final /, a folder of Parquet.",
)
@click.option("--proba", is_flag=True, help="Add a column proba_LABEL for each class.")
@click.option("--quantiles", metavar="A,B", help="For a quantile model: add a column quantile_A for each of these.")
@click.option("--reasons", type=click.IntRange(1), metavar="N", help="Add the N columns that move each row most.")
@click.option("--background", metavar="DATA", help="Typical rows, which --reasons compares with.")
@click.option("--keep", multiple=True, metavar="COL", help="Copy this column of DATA to the output.")
@cluster_options
@reading_options
def predict(
    model_file: str,
    data: str,
    out: str,
    proba: bool,
    quantiles: str | None,
    reasons: int | None,
    background: str | None,
    keep: tuple[str, ...],
    place: ClusterOptions,
    reading: "ReadOptions",
) -> None:
    """Write a prediction for each row of DATA, in order.

    DATA is streamed, so it may be larger than memory.
    """
    from daskrr.cli.rows import fitted_to
    from daskrr.cli.scoring import Scoring
    from daskrr.files.dataset import Dataset
    from daskrr.storage.model_file import read_model

    if (reasons is None) != (background is None):
        raise click.UsageError("--reasons and --background go together.")
    in_parts = place.is_cluster or out.endswith(("/", os.sep))
    if in_parts and (out == "-" or out.lower().endswith((".csv", ".tsv", ".gz"))):
        raise click.UsageError("A cluster writes a folder of Parquet. Give --out a folder's name.")
    if out != "-" and not in_parts:
        check_output(out, data, model_file, background)
    model, levels = _asked(read_model(model_file).model, proba, quantiles)
    reading, keep = reading.after_training(model.schema), tuple(dict.fromkeys(keep))
    files = Dataset(data, reading, lazy=in_parts or None)
    model = replace(model, schema=fitted_to(model.schema, files, keep))
    typical = Dataset(background, reading) if background else None
    for given in (own for own in (files, typical) if own and out != "-" and own.would_read(out)):
        raise click.UsageError(f"--out overlaps the input {given.name}. Choose a name outside it.")
    explained = _reasons(model, reasons, typical) if reasons and typical else None
    scoring = Scoring(model, keep, proba, levels, explained)
    found = _write_parts(files, scoring, out, place) if in_parts else _write_file(files, scoring, out)
    for text in found.notes(files.name):
        note(text)
    note(f"Wrote {found.n_rows:,} rows to {'stdout' if out == '-' else public(out)}.")


def _asked(model: Any, proba: bool, quantiles: str | None) -> tuple[Any, list[str]]:
    if proba and model.target.classes is None:
        raise click.UsageError(f"--proba needs a classifier, and this model is for {model.target.task}.")
    if quantiles is None:
        return model, []
    if model.kind != "quantile":
        raise click.UsageError("--quantiles needs a model from fit --model quantile.")
    levels = [own.strip() for own in quantiles.split(",")]
    return model.asked_for([0.5, *model.asked_for(levels).levels]), levels


def _reasons(model: Any, count: int, data: "Dataset") -> "Reasons":
    from daskrr.cli.rows import Roles, held_out_rows
    from daskrr.cli.scoring import Reasons
    from daskrr.table.intake import is_lazy

    if model.kind not in ("forest", "boosted") or (model.target.classes is None and model.target.width > 1):
        raise click.UsageError("--reasons needs a forest or a boosted model, with one output or with classes.")
    rows = held_out_rows(data, model.schema.columns, Roles(model.target.task, None, None))
    if rows.count > 2 * _BACKGROUND_ROWS:
        rows = rows.split(_BACKGROUND_ROWS / rows.count, 0)[1]
    return Reasons(count, rows.frame.compute() if is_lazy(rows.frame) else rows.frame)


def _write_file(files: "Dataset", scoring: "Scoring", out: str) -> "Scan":
    from daskrr.files.scan import Scan
    from daskrr.files.writer import write_table

    found = Scan({})
    with write_table(out) as writer:
        for block, frame in files.stream(scoring.model.schema.columns, scoring.keep):
            writer.write(scoring(block, frame))
            found.count(block)
    return found


def _write_parts(files: "Dataset", scoring: "Scoring", out: str, place: ClusterOptions) -> "Scan":
    """A first pass finds where the pieces' rows start, and the order of day and month. Then each piece is a task."""
    from daskrr.execution.attempts import attempts
    from daskrr.files.blocks import Piece
    from daskrr.storage.folder import atomic_folder, part_name
    from daskrr.table.fields import known_field

    columns = scoring.model.schema.columns
    with atomic_folder(out) as folder, connected(place) as client:
        found = files.scan(
            names := list(dict.fromkeys([*(column.name for column in columns), *scoring.keep])), may_be_empty=True
        )
        fields = [known_field(column, found.tallies[column.name]) for column in columns]
        pieces = [piece for piece, _ in found.partitions] or [Piece(files.readers[0])]
        waiting = {f"{folder}/{part_name(number)}": piece for number, piece in enumerate(pieces)}
        for attempt in attempts(client, None, progress=waiting.__len__):
            with attempt as runner:
                job, paths = runner.put("model", (scoring, fields, names)), list(waiting)
                calls = [(job, runner.put("piece", waiting[path]), path) for path in paths]
                runner.each("predict", _write_part, calls, lambda _, path: waiting.__delitem__(path))
    return found


def _write_part(job: tuple[Any, ...], piece: Any, path: str) -> str:
    from daskrr.files.writer import write_table
    from daskrr.table.fields import to_frame

    scoring, fields, names = job
    if "://" not in path and not os.path.isdir(os.path.dirname(path)):
        raise OSError("A worker can't see the folder of --out. Choose one that all machines share, or a URL.")
    with write_table(path) as writer:
        for block in piece.read(names):
            writer.write(scoring(block, to_frame(block.cells, fields, len(block.rows))))
    return path
