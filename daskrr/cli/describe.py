"""`daskrr info` and `daskrr importances`."""

import os

import click

import daskrr
from daskrr.cli.exits import BadInput
from daskrr.cli.options import json_option
from daskrr.cli.report import ranked_importances, show, table, understood
from daskrr.cli.training import check_output

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg")
_PICTURED_COLUMNS = 20
#: What a model may record of its training, each with its attribute.
_RECORD = {
    "target": "target_name_",
    "rows": "n_samples_",
    "trained": "trained_at_",
    "held_out_rows": "n_held_out_",
    "scores": "held_out_scores_",
}


@click.command()
@click.argument("model_file", metavar="MODEL")
@json_option
def info(model_file: str, as_json: bool) -> None:
    """Check a model file, and say what it holds."""
    from daskrr.storage.model_file import read_model

    saved = read_model(model_file)
    model, recorded = (
        saved.model,
        {key: saved.attributes[name] for key, name in _RECORD.items() if name in saved.attributes},
    )
    result = {"estimator": saved.estimator, "task": model.target.task} | recorded
    size = {"members": len(model.members), "leaves": sum(member.n_leaves for member in model.members)}
    show({**result, "version": saved.version, **size, **understood(model), "parameters": saved.parameters}, as_json)


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.option("--out", metavar="FILE", help="A table (.csv, .parquet, - for stdout) or a picture (.png, .svg, .pdf).")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Only the N most important columns.")
def importances(model_file: str, out: str | None, top: int | None) -> None:
    """Show each column's importance, and its spread over members."""
    from daskrr.storage.model_file import read_model

    if out is not None and out != "-":
        check_output(out, model_file)
    model = read_model(model_file).model
    if model.target.task == "density":
        raise BadInput("A density has no target, and so no importances.")
    if out and (ending := os.path.splitext(out)[1][1:].lower()) in _PICTURES:
        _draw(model_file, out, ending, top or _PICTURED_COLUMNS)
        return
    header, rows = ["column", "importance", "std"], ranked_importances(model, top)
    if out is None:
        click.echo(table([header, *((name, f"{mean:.4f}", f"{spread:.4f}") for name, mean, spread in rows)]))
        return
    import pandas as pd

    from daskrr.files.writer import write_table

    with write_table(out) as writer:
        writer.write(pd.DataFrame(rows, columns=header))


def _draw(model_file: str, out: str, ending: str, top: int) -> None:
    from daskrr.storage.atomic import atomic_write

    try:
        from matplotlib import pyplot
    except ImportError:
        raise BadInput("A picture needs Matplotlib. Install it with: pip install matplotlib") from None
    pyplot.switch_backend("agg")
    figure = daskrr.plot.importances(daskrr.load(model_file), top=top).figure
    with atomic_write(out) as file:
        figure.savefig(file, format=ending, bbox_inches="tight", dpi=150)
    pyplot.close(figure)
