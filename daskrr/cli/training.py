"""What `fit` and `tune` share: which estimator is wanted, with which parameters, on which columns."""

import ast
import difflib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

import daskrr
from daskrr.cli.options import gathered
from daskrr.errors import InputError

if TYPE_CHECKING:
    from daskrr.cli.rows import LabelledRows
    from daskrr.files.dataset import Dataset
    from daskrr.table.target import Task

#: The start of each family's class names.
FAMILIES = {
    "rotation": "RandomRotation",
    "forest": "RandomForest",
    "extra-trees": "ExtraTrees",
    "tree": "DecisionTree",
    "boosting": "RandomRotationBoosting",
    "quantile": "RandomRotationQuantile",
    "density": "RandomRotation",
}
_ENDINGS = {"regression": "Regressor", "classification": "Classifier", "density": "Density"}


@dataclass(frozen=True)
class Request:
    target: str | None
    family: str
    task: "Task | None"
    drop: tuple[str, ...]
    weight: str | None
    n_estimators: int | None
    seed: int | None
    settings: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.family == "density" and (self.target is not None or self.task):
            raise click.UsageError("--model density takes no --target or --task. Leave a column out with --drop.")
        if self.family == "quantile" and self.task == "classification":
            raise click.UsageError("--model quantile is for regression.")
        if self.family != "density" and self.target is None:
            raise click.UsageError("Missing option '--target'.")

    def rows(self, data: "Dataset", key: str | None) -> "LabelledRows":
        from daskrr.cli.rows import training_rows

        task = "density" if self.target is None else "regression" if self.family == "quantile" else self.task
        if task:
            self.estimator(task)  # A wrong parameter need not wait for a pass over the table.
        return training_rows(data, self.target, self.weight, self.drop, task, key)

    def estimator(self, task: "Task", checkpoint: str | None = None) -> Any:
        """An unfitted estimator, whose parameters have been checked."""
        given = {"n_estimators": self.n_estimators, "random_state": self.seed, "checkpoint": checkpoint}
        parameters = {name: value for name, value in given.items() if value is not None}
        for name, text in assignments(self.settings, "--set").items():
            if name in parameters:
                raise click.UsageError(f"{name} is given twice: by --set, and by an option of its own.")
            parameters[name] = parse_value(text)
        estimator = getattr(daskrr, FAMILIES[self.family] + _ENDINGS[task])()
        verbose = {"verbose": 1} if "verbose" in estimator.get_params() else {}
        return configured(estimator, verbose | parameters)


training_options = gathered(
    "request",
    lambda: Request,
    click.option("--target", metavar="COL", help="The column to predict."),
    click.option("--model", "family", type=click.Choice(list(FAMILIES)), default="rotation", show_default=True),
    click.option("--task", type=click.Choice(["regression", "classification"]), help="Inferred if not given."),
    click.option("--drop", multiple=True, metavar="COL", help="A column to leave out."),
    click.option("--weight", metavar="COL", help="The column of row weights."),
    click.option("--n-estimators", type=click.IntRange(1), metavar="N", help="The number of members."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="The same seed gives the same model."),
    click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="Any parameter of the estimator."),
)


def configured(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    """A checked copy of `estimator` with these parameters."""
    known = estimator.get_params()
    for name in parameters:
        if name not in known:
            near = difflib.get_close_matches(name, known)
            hint = f"Did you mean {' or '.join(near)}?" if near else f"It has {', '.join(known)}."
            raise InputError(f"{type(estimator).__name__} has no parameter {name!r}. {hint}")
    copy = type(estimator)(**{**known, **parameters})
    copy._checked_parameters()
    return copy


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.UsageError(f"{option} takes NAME=VALUE, not {text!r}.")
        found[name.strip().replace("-", "_")] = value
    return found


def parse_value(text: str) -> Any:
    """A Python literal, `true` or `false`, or else the text itself."""
    text = text.strip()
    try:
        return ast.literal_eval({"true": "True", "false": "False", "null": "None"}.get(text, text))
    except (ValueError, SyntaxError, TypeError):
        return text


def check_output(out: str, *inputs: str | None) -> None:
    from daskrr.storage.atomic import check_writable

    for name in filter(None, inputs):
        if os.path.isfile(out) and os.path.isfile(name) and os.path.samefile(out, name):
            raise InputError(f"--out would overwrite the input {name}. Choose another name.")
    check_writable(out)
