"""`daskrr export`."""

import click

from daskrr.cli.exits import BadInput, public
from daskrr.cli.report import note
from daskrr.cli.training import check_output


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.option("--out", required=True, metavar="FILE", help="The .onnx file to write: a path or an fsspec URL.")
def export(model_file: str, out: str) -> None:
    """Write a forest or boosted model as ONNX, to serve it with no daskrr."""
    from daskrr.explain.onnx.export import write_onnx
    from daskrr.storage.model_file import read_model

    check_output(out, model_file)
    try:
        write_onnx(read_model(model_file).model, out)
    except ImportError as error:
        raise BadInput(str(error)) from None
    note(f"Wrote {public(out)}.")
