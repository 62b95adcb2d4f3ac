"""A text column's known values, and the features of each."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

FOLDS = 5
#: Fewer rows with unseen values are no sign that a column has changed.
LEAST_UNSEEN = 3


@dataclass(frozen=True, eq=False)
class TextCode:
    levels: tuple[str | None, ...]
    #: A row of features for each level, and a last one for every other value.
    table: np.ndarray
    #: How many of the features are 0/1 flags, each for the level at its place.
    flags: int = 0
    #: The share of new rows that, by the look of training, will have a value that is not among the levels.
    unseen_share: float = 0.0
    #: Whether only a level's very spelling matches it, as in a model of format 1.
    exact: bool = False
    #: During training, features by folds by levels, each fold's learned without its own targets.
    fold_tables: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def vocabulary(self) -> Any:
        from daskrr.table.spelling import Vocabulary

        return Vocabulary(self.levels)

    @cached_property
    def padded(self) -> frozenset[str]:
        """The numbers that stand for more than one level, since some have leading or trailing zeros."""
        numerals = [own for own in self.levels if own and own.replace(".", "", 1).isdecimal() and not self.exact]
        bare = [str(float(own)).removesuffix(".0") if "." in own else own.lstrip("0") or "0" for own in numerals]
        numbers, counts = np.unique(bare, return_counts=True)
        return frozenset(numbers[counts > 1].tolist())

    def find(self, spellings: Any) -> np.ndarray:
        return self.vocabulary.exact(spellings) if self.exact else self.vocabulary.find(spellings)

    def features(self, places: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
        """Features by rows."""
        if folds is None or self.fold_tables is None:
            return self.table.T.take(places, axis=1) if len(places) > len(self.table) else self.table.take(places, 0).T
        cells = folds * len(self.table) + np.where(places < 0, len(self.levels), places)
        return self.fold_tables.reshape(len(self.fold_tables), -1).take(cells, axis=1)

    def for_prediction(self) -> "TextCode":
        return replace(self, fold_tables=None)
