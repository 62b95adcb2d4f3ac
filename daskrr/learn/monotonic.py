"""`monotonic_cst`. A constrained feature stays out of all mixtures, so only its own splits can break the order."""

from dataclasses import replace
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.kernels.growing.monotone import make_monotonic
from daskrr.model.tree import NO_INTEGERS, Tree
from daskrr.table.names import find_names
from daskrr.table.schema import Schema
from daskrr.table.target import Target

#: A sign for each column; or pairs of a name or a position, and a sign.
Constraints = tuple[Any, ...] | None


def as_constraints(given: Any) -> Constraints:
    """The user's list, dict or Series, in a form whose `repr` is all that it says."""
    if hasattr(given, "items"):
        return tuple((key if isinstance(key, str) else int(key), int(sign)) for key, sign in given.items()) or None
    return None if given is None else tuple(map(int, given))


def feature_signs(constraints: Constraints, schema: Schema, target: Target) -> np.ndarray:
    """1, -1 or 0 for each feature. It is empty if all are free."""
    if constraints is None:
        return NO_INTEGERS
    signs = np.zeros(len(schema.sources), np.int32)
    signs[: len(schema.columns)] = _column_signs(constraints, schema.names)
    for column in (schema.columns[j] for j in np.flatnonzero(signs)):
        if column.code or (column.format.coded and column.format.quantity):
            raise InputError(f"monotonic_cst constrains {column.name!r}, which is read as text and so has no order.")
    if signs.any() and target.width > (2 if target.n_classes else 1):
        has = f"{target.width} {'classes' if target.n_classes else 'outputs'}"
        raise InputError(f"monotonic_cst takes one output or two classes, but y has {has}.")
    return signs if signs.any() else NO_INTEGERS


def _column_signs(constraints: tuple[Any, ...], names: list[str]) -> list[int]:
    if not constraints or not isinstance(constraints[0], tuple):
        if len(constraints) != len(names):
            raise InputError(f"monotonic_cst has {len(constraints)} entries, but X has {len(names)} columns.")
        return list(constraints)
    signs, found = [0] * len(names), find_names([key for key, _ in constraints if isinstance(key, str)], names)
    for key, sign in constraints:
        if key not in found and key not in range(len(names)):
            raise InputError(f"monotonic_cst has {key!r}, which is not the name or position of a column of X.")
        if signs[place := names.index(found[key]) if key in found else key] not in (0, sign):
            raise InputError(f"monotonic_cst gives {names[place]!r} two different signs.")
        signs[place] = sign
    return signs


def cycles_of(signs: np.ndarray, schema: Schema) -> list[int]:
    """The features that a constrained date must do without: its hour, weekday and day of the year."""
    found = []
    for j in np.flatnonzero(signs).tolist():
        parts = zip(np.flatnonzero(schema.sources == j)[1:].tolist(), schema.columns[j].parts, strict=True)
        found += [feature for feature, part in parts if part != "missing"]
    return found


def constrained(tree: Tree, signs: np.ndarray) -> Tree:
    """Its leaves must count from left to right. With two values in each, they are the shares of two classes."""
    values, ends = tree.values[:, -1].copy(), np.empty(2 * len(tree.splits), np.int32)
    make_monotonic(tree.splits, signs, tree.weights.astype(np.float64), ends, values)
    return replace(tree, values=np.column_stack([1 - values, values][-tree.values.shape[1] :]))
