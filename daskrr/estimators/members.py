"""A fitted member as users see it in `estimators_`."""

from typing import Any

import numpy as np

from daskrr.ensemble.model import Model
from daskrr.estimators.base import likeliest, squeezed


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
        return self.model.importances[0]

    def get_n_leaves(self) -> int:
        return self.model.members[0].tree.n_leaves

    def get_depth(self) -> int:
        return self.model.members[0].tree.depth

    def apply(self, X: Any) -> np.ndarray:
        return self.model.leaves(self.model.schema.select(X))[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        values, classes = self._values(X), self.model.target.classes
        return squeezed(values) if classes is None else likeliest(classes, values)

    def predict_proba(self, X: Any) -> np.ndarray:
        if self.model.target.classes is None:
            raise AttributeError("Only a classifier's members have predict_proba.")
        return self._values(X)

    def _values(self, X: Any) -> np.ndarray:
        return self.model.predict(self.model.schema.select(X))
