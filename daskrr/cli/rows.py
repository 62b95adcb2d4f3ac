"""A file's rows as the X, y and weights of the Python API."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from daskrr.cli.report import note
from daskrr.errors import InputError
from daskrr.execution.internals import meta_of
from daskrr.files.dataset import Dataset
from daskrr.files.options import ReadOptions
from daskrr.files.scan import Scan
from daskrr.table.fields import Field, feature_field, known_field, label_field, target_field
from daskrr.table.intake import is_lazy
from daskrr.table.names import find_names
from daskrr.table.schema import Column, Schema
from daskrr.table.target import Task

#: A target of whole numbers with at most this many values is taken for labels.
_MOST_CODED_CLASSES = 10


@dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    task: Task
    target: str | None
    weight: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.target, self.weight) if name is not None]

    def fields(self, found: Scan, data: Dataset) -> list[Field]:
        return [
            label_field(name, found.tallies[name], found.n_rows)
            if (name, self.task) == (self.target, "classification")
            else target_field(name, found.tallies[name], data.notation)
            for name in self.names
        ]


@dataclass(frozen=True)
class LabelledRows:
    """A pandas or Dask frame, indexed by position in the file."""

    frame: Any
    count: int
    roles: Roles
    #: How the features were read.
    columns: list[Column]
    options: ReadOptions
    #: The column of --time or --group, which need not be a feature.
    key: str = ""

    @property
    def X(self) -> Any:
        return self.frame[[column.name for column in self.columns]]

    @property
    def y(self) -> Any:
        return None if self.roles.target is None else self.frame[self.roles.target]

    @property
    def weight(self) -> Any:
        return None if self.roles.weight is None else self.frame[self.roles.weight]

    def split(self, share: float, seed: int) -> tuple["LabelledRows", "LabelledRows"]:
        """Training and test rows. A row's side is a hash of the seed and its position, however the file was cut."""
        positions = (np.arange(start, min(start + 2**20, self.count)) for start in range(0, self.count, 2**20))
        n_test = sum(int(_is_test(run, share, seed).sum()) for run in positions)
        if not 0 < n_test < self.count:
            raise InputError(f"--test-size {share} holds out {n_test} of {self.count} rows. Both sides need some.")
        return self.sides(partial(_is_test_row, share, seed), n_test)

    def sides(self, is_test: Callable[[pd.DataFrame], Any], n_test: int) -> tuple["LabelledRows", "LabelledRows"]:
        def side(test: bool, count: int) -> LabelledRows:
            if is_lazy(self.frame):
                frame = self.frame.map_partitions(partial(_side, is_test), test, meta=meta_of(self.frame))
            else:
                frame = _side(is_test, self.frame, test)
            return replace(self, frame=frame, count=count)

        return side(False, self.count - n_test), side(True, n_test)


def _is_test(positions: np.ndarray, share: float, seed: int) -> np.ndarray:
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return pd.util.hash_array(positions.astype(np.uint64) + salt) < share * 2.0**64


def _is_test_row(share: float, seed: int, frame: pd.DataFrame) -> np.ndarray:
    return _is_test(frame.index.to_numpy(), share, seed)


def _side(is_test: Callable[[pd.DataFrame], Any], frame: pd.DataFrame, test: bool) -> pd.DataFrame:
    return frame[is_test(frame) == test]


def training_rows(
    data: Dataset,
    target: str | None,
    weight: str | None,
    drop: Sequence[str],
    task: Task | None,
    key: str | None = None,
) -> LabelledRows:
    """With no `task`, the target's cells decide it."""
    target, weight, key = (None if name is None else data.resolve([name])[0] for name in (target, weight, key))
    dropped = data.resolve(drop)
    for name in (name for name in (target, weight) if name is not None and [target, weight, *dropped].count(name) > 1):
        raise InputError(f"Column {name!r} can be only one of --target, --weight and --drop.")
    found = data.scan([name for name in data.names if name not in dropped or name == key])
    roles = Roles(task or _infer_task(data, found, str(target)), target, weight)
    features, notes = data.features(found, [*roles.names, *data.constant_folders, *dropped])
    if not features:
        raise InputError(f"{data.name} has no column left to train on. Check --drop, or pass --sep.")
    if key is None or key in (*roles.names, *(own.column.name for own in features)):
        return replace(_rows(data, found, features, roles, notes), key=key or "")
    extra = feature_field(key, found.tallies[key], found.n_rows, False, data.notation)
    rows = _rows(data, found, [*features, extra], roles, notes)
    return replace(rows, columns=rows.columns[:-1], key=key)


def held_out_rows(data: Dataset, columns: Sequence[Column], roles: Roles) -> LabelledRows:
    """Rows whose features must be read as training's `columns` were."""
    names = [column.name for column in columns]
    for name in find_names(roles.names, names):
        raise InputError(f"Column {name!r} is one of the model's inputs, so it can't be the target or weight.")
    found = data.scan([*names, *roles.names])
    features = [known_field(column, found.tallies[column.name]) for column in columns]
    return _rows(data, found, features, roles, found.notes(data.name))


def _rows(data: Dataset, found: Scan, features: list[Field], roles: Roles, notes: list[str]) -> LabelledRows:
    for text in notes:
        note(text)
    frame = found.read([*features, *roles.fields(found, data)])
    return LabelledRows(frame, found.n_rows, roles, [field.column for field in features], data.options)


def _infer_task(data: Dataset, found: Scan, target: str) -> Task:
    marked = target in data.resolve(data.options.categorical)
    tally = found.tallies[target]
    form = feature_field(target, tally, found.n_rows, marked, data.notation).column.format
    if form.coded:  # Many numbers with some words among them are no labels; reading them names the first word.
        spoiled = form.quantity == "number" and tally.has_many_numbers and "not number" in tally.first
        return "regression" if spoiled and not marked and not tally.counts["category"] else "classification"
    if form.quantity == "date":
        raise InputError(f"The target {target!r} holds dates. Make it a number, or pass --task classification.")
    if tally.has_many_numbers:
        return "regression"
    column = found.read([target_field(target, tally, data.notation)])[target]
    if is_lazy(column):
        column = column.map_partitions(lambda part: part.drop_duplicates()[: _MOST_CODED_CLASSES + 1]).compute()
    return "classification" if column.nunique() <= _MOST_CODED_CLASSES and (column % 1 == 0).all() else "regression"


def fitted_to(schema: Schema, data: Dataset, others: Collection[str | None]) -> Schema:
    """The schema under the file's names, in which --categorical lets a column of words take any value.

    A model that was trained with no names takes all columns but `others`, in turn.
    """
    marked = find_names(data.options.categorical, schema.names).values()
    schema = schema.with_formats({name: {"words": False} for name in marked})
    if not schema.is_positional or len(find_names(schema.names, data.names)) == len(schema.names):
        return schema
    others = find_names(filter(None, others), data.names).values()
    names = [name for name in data.names if name not in others]
    names = names if len(names) == len(schema.columns) else [name for name in names if name not in data.nameless]
    if len(names) != len(schema.columns):
        raise InputError(
            f"The model was trained on {len(schema.columns)} columns with no names, but {data.name} has "
            f"{len(names)}. Give it just those, in the same order."
        )
    columns = (replace(column, name=name) for column, name in zip(schema.columns, names, strict=True))
    return replace(schema, columns=tuple(columns), named=True)
