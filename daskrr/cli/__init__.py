"""The `daskrr` command: parse, call the Python API, print.

Each verb imports what it needs when it runs, since `--help` and Dask's own command import this package.
"""

import click

from daskrr.cli.compile import compile_kernels
from daskrr.cli.demo import demo
from daskrr.cli.describe import importances, info
from daskrr.cli.evaluate import evaluate
from daskrr.cli.exits import Verbs
from daskrr.cli.export import export
from daskrr.cli.fit import fit
from daskrr.cli.predict import predict
from daskrr.cli.tune import tune
from daskrr.version import __version__


@click.group(
    "rr",  # Dask's command takes this as the verb, and `daskrr` shows the name of its script.
    cls=Verbs,
    commands=[demo, fit, predict, evaluate, importances, info, export, tune, compile_kernels],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="daskrr")
def main() -> None:
    """Train and apply random rotation ensembles, on local threads or a Dask cluster."""
