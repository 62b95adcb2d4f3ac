"""scikit-learn's scorers, on predictions that have already been made."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from daskrr.errors import InputError
from daskrr.estimators.members import likeliest
from daskrr.model.boosted import BoostedModel
from daskrr.table.encoded import Encoded
from daskrr.table.target import Task


def is_scorer(value: Any) -> bool:
    return callable(value) or (isinstance(value, str) and value in get_scorer_names())


@dataclass(frozen=True, repr=False)
class Scorer:
    """A `learn.boosting.curves.Scoring`. The scorer's `X` is each row's place, which its estimator understands."""

    scoring: Any
    task: Task

    def __repr__(self) -> str:
        """It tells a checkpoint's fits apart, so it goes by a function's code."""
        from dask.tokenize import tokenize

        return str(tokenize(self.scoring))

    @property
    def name(self) -> str:
        return self.scoring if isinstance(self.scoring, str) else getattr(self.scoring, "__name__", "score")

    def __call__(self, model: BoostedModel, rows: Encoded, scores: np.ndarray) -> float:
        classes, known = model.target.classes, np.flatnonzero((rows.y >= 0) | (self.task == "regression"))
        estimator = (_Regressor if classes is None else _Classifier)(model, scores)
        y = rows.y[:, 0] if classes is None else classes[rows.y[known]]
        scorer = get_scorer(self.scoring)
        takes_weight = "sample_weight" in inspect.signature(scorer).parameters
        weight = {"sample_weight": rows.weight[known]} if takes_weight and rows.weight is not None else {}
        try:
            if np.isnan(score := float(scorer(estimator, known[:, None], y, **weight))):
                raise ValueError("it is NaN")
        except (ValueError, AttributeError, TypeError) as error:
            absent = [] if classes is None else np.setdiff1d(classes, y).tolist()
            hint = (
                f" They lack the class {absent[0]!r}: pass an eval_set that has it, or scoring='loss'."
                if absent
                else ""
            )
            raise InputError(f"scoring={self.name!r} fails on the held-out rows ({error}).{hint}") from error
        return score


class _Made(BaseEstimator):
    def __init__(self, model: BoostedModel, scores: np.ndarray) -> None:
        self.model, self.scores = model, scores


class _Regressor(RegressorMixin, _Made):
    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.linked(self.scores[X[:, 0]])[:, 0]


class _Classifier(ClassifierMixin, _Made):
    @property
    def classes_(self) -> Any:
        return self.model.target.classes

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.linked(self.scores[X[:, 0]])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return likeliest(self.classes_, self.predict_proba(X))
