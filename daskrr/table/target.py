"""Check targets and weights, and number the classes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from daskrr.errors import InputError, InputTypeError
from daskrr.table.intake import unmasked

Task = Literal["regression", "classification", "density"]

MAX_CLASSES = 1000
MAX_TARGET = 1e150


@dataclass(frozen=True, eq=False)
class Target:
    """What a model predicts."""

    task: Task
    #: Classes, or regression outputs.
    width: int = 1
    classes: np.ndarray | None = None

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else self.width

    def places_of(self, labels: np.ndarray) -> np.ndarray:
        """Each label's place in `classes`, or -1. One that is not there may match a class's spelling loosely."""
        classes = [] if self.classes is None else self.classes.tolist()
        known = {label: place for place, label in enumerate(classes)}
        places = np.array([known.get(label, -1) for label in labels.tolist()], np.int32)
        if (places < 0).any():
            from daskrr.table.spelling import Vocabulary, spell

            loose = Vocabulary([spell(label) for label in classes]).find([spell(label) for label in labels.tolist()])
            places = np.where(places < 0, np.maximum(loose, -1), places).astype(np.int32)
        return places

    def encode(self, targets: "Targets") -> np.ndarray:
        """Regression targets as they are; labels as places in `classes`, or -1 for one that is not there."""
        return targets.values if targets.labels is None else self.places_of(targets.labels)[targets.values]

    def squared_errors(self, encoded: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Each row's, as the mean over outputs. For classes it is the Brier score, which for two counts only one."""
        if self.classes is None:
            return np.square(predictions - encoded).mean(1)
        own = np.where(encoded < 0, 0, predictions[np.arange(len(encoded)), encoded])  # An unknown class gets 0.
        return (np.einsum("ij,ij->i", predictions, predictions) - 2 * own + 1) / (2 if self.width == 2 else 1)

    def reducer(self, encoded: np.ndarray, most: int) -> "Reducer":
        """To at most `most` columns, on a scale that is near 1 for these targets."""
        if self.classes is not None and self.width == 2:
            return Reducer(np.array([[0.0], [1.0]]))
        mixing = np.eye(self.width) if self.width <= most else np.random.default_rng(0).normal(size=(self.width, most))
        if self.classes is not None:
            return Reducer(mixing)
        centre = np.median(encoded, axis=0)
        return Reducer(mixing, centre, float(np.abs(encoded - centre).mean()) or 1)

    def reduced(self, encoded: np.ndarray, most: int) -> np.ndarray:
        return self.reducer(encoded, most)(encoded)


@dataclass(frozen=True, eq=False)
class Reducer:
    """Takes encoded targets to a few columns, with their distances roughly kept."""

    mixing: np.ndarray
    #: None for classes.
    centre: np.ndarray | None = None
    scale: float = 1.0

    def __call__(self, encoded: np.ndarray) -> np.ndarray:
        if self.centre is None:
            return self.mixing[encoded]
        centred = (encoded - self.centre) / self.scale
        if len(self.mixing) == self.mixing.shape[1]:
            return centred
        return np.asarray(sum(own[:, None] * row for own, row in zip(centred.T, self.mixing, strict=True)))


@dataclass(frozen=True, eq=False)
class Targets:
    """The checked targets and weights of one part of a table. Rows of weight 0 are left out, unread."""

    #: Regression: rows by outputs. Classification: places in `labels`.
    values: np.ndarray
    labels: np.ndarray | None
    weight: np.ndarray | None
    first_row: int
    #: Which of the part's rows these are; None for all.
    kept: np.ndarray | None

    @property
    def rows(self) -> np.ndarray:
        """Their numbers in the whole table."""
        return self.first_row + (np.arange(len(self.values)) if self.kept is None else self.kept)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in (self.values, self.weight, self.kept) if array is not None)


def as_array(values: Any, name: str) -> np.ndarray:
    """A target or weight column from any library as a NumPy array."""
    if hasattr(values, "nnz"):
        raise InputTypeError(f"{name} is sparse, and sparse input is not supported. Pass {name}.toarray().")
    array = values.to_pandas() if hasattr(values, "to_pandas") else values
    array = unmasked(array) if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
    if array.ndim == 0:
        raise InputError(f"{name} must have one value for each row of X, not the single value {values!r}.")
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported in {name}.")
    return array


def check_targets(task: Task, n_rows: int, y: np.ndarray | None, weight: np.ndarray | None, first_row: int) -> Targets:
    rows, kept = np.arange(first_row, first_row + n_rows), None
    y = np.zeros(n_rows) if y is None else y
    if weight is not None:
        if weight.ndim != 1:
            raise InputError(f"sample_weight must have one number for each row, but its shape is {weight.shape}.")
        weight = _numbers(weight, "sample_weight", rows)
        for row in np.flatnonzero(weight < 0)[:1]:
            raise InputError(f"sample_weight is negative in row {rows[row]}. Weights must be 0 or more.")
        if not weight.all():
            kept = np.flatnonzero(weight)
            y, weight, rows = y[kept], weight[kept], rows[kept]
    if y.ndim > 2 or (y.ndim == 2 and (y.shape[1] == 0 or (task == "classification" and y.shape[1] > 1))):
        wanted = "one label" if task == "classification" else "one or more numbers"
        raise InputError(f"y must have {wanted} for each row, but each has the shape {y.shape[1:]}.")
    if task == "classification":
        return Targets(*_labels(y.reshape(len(y)), rows), weight, first_row, kept)
    return Targets(_numbers(y[:, None] if y.ndim == 1 else y, "y", rows), None, weight, first_row, kept)


def _numbers(values: np.ndarray, name: str, rows: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "Mm":
        raise InputError(f"{name} must hold numbers, not {values.dtype}. Convert it, to seconds for example.")
    if values.dtype.kind == "O":
        import pandas as pd

        values = np.where(pd.isna(values), np.nan, values)
    try:
        numbers = np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError) as error:
        hint = " For labels, use a classifier." if name == "y" else ""
        raise InputError(f"{name} must hold numbers ({error}).{hint}") from None
    for at in np.argwhere(~(np.abs(numbers) <= MAX_TARGET))[:1]:
        value = numbers[tuple(at)]
        cause = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"a number past {MAX_TARGET:g}"
        raise InputError(f"Input {name} contains {cause} in row {rows[at[0]]}. Drop the row or give it a value.")
    return numbers


def _labels(y: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if y.dtype.kind == "f":
        for row in np.flatnonzero(_numbers(y, "y", rows) % 1)[:1]:
            raise InputError(f"Unknown label type: continuous. y is {y[row]} in row {rows[row]}; use a regressor.")
    if y.dtype.kind in "biufUS":
        labels, codes = np.unique(y, return_inverse=True)
    else:
        import pandas as pd

        try:
            codes, labels = pd.factorize(y)
        except TypeError as error:
            raise InputTypeError(f"Unknown label type: each label in y must be a single value ({error}).") from None
        for row in np.flatnonzero(codes < 0)[:1]:
            raise InputError(f"Input y contains NaN in row {rows[row]}. Drop the row or give it a label.")
        if labels.dtype.kind == "O" and all(isinstance(label, float) for label in labels):
            return _labels(y.astype(np.float64), rows)
    _check_class_count(len(labels))
    return codes.astype(np.int32), labels


def join_labels(parts: list[np.ndarray]) -> np.ndarray:
    """The sorted classes of the whole table."""
    try:
        classes = np.unique(np.concatenate([labels for labels in parts if len(labels)]))
    except TypeError:
        kinds = sorted({type(label).__name__ for labels in parts for label in labels})
        raise InputTypeError(f"Unknown label type: y mixes {' and '.join(kinds)}. Convert it to one type.") from None
    _check_class_count(len(classes))
    return classes


def _check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"y has at least {count:,} classes, and the limit is {MAX_CLASSES:,}. Merge rare classes, or use a "
            "regressor if y is a quantity."
        )
