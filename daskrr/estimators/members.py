"""A fitted member as users see it in `estimators_`."""

from typing import Any

import numpy as np

from daskrr.model.base import Model
from daskrr.model.folds import Leaves, Predictions
from daskrr.pipeline.apply import apply


class FittedMember:
    """One tree and its axes. It takes the same rows as the estimator that it belongs to."""

    def __init__(self, model: Model, index: int) -> None:
        self.model = model.of_member(index)

    def __repr__(self) -> str:
        return f"FittedMember({self.get_n_leaves()} leaves)"

    @property
    def rotation(self) -> np.ndarray:
        """Scaled features by axes: the tree splits on the columns of `features @ rotation`."""
        return self.model.members[0].frame.matrix(len(self.model.schema.sources))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of this tree's decrease in impurity."""
        return self.model.importances[0]

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.model.members[0].n_leaves

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.model.members[0].tree.depth

    def apply(self, X: Any) -> np.ndarray:
        """The leaf of each row of `X`, counting from 0."""
        return np.asarray(apply(self.model, Leaves(), X, 1))[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """Each row's value or class. For boosting it is this tree's step, and for a density its log-density."""
        values, classes = self._values(X), self.model.target.classes
        return squeezed(values) if classes is None else likeliest(classes, values)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The shares of the classes in each row's leaf."""
        if self.model.target.classes is None:
            raise AttributeError("Only a classifier's members have predict_proba.")
        return self._values(X)

    def _values(self, X: Any) -> np.ndarray:
        return np.asarray(apply(self.model, Predictions(), X, 1))


def squeezed(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values


def likeliest(classes: Any, probabilities: np.ndarray) -> np.ndarray:
    return classes[probabilities.argmax(1)]
