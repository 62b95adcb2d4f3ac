"""Gradient boosting of rotated trees."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from daskrr.estimators.base import Classifier, Estimator, Regressor, tree_parameters
from daskrr.estimators.members import likeliest, squeezed
from daskrr.estimators.parameters import FLAG, NOT_NEGATIVE, RULES, Rule, between, one_of, whole
from daskrr.learn.boosting import BoostingLearner
from daskrr.model.folds import Selected, Sums, stages
from daskrr.pipeline.fit import Outcome
from daskrr.table.intake import is_lazy

__all__ = ["RandomRotationBoostingClassifier", "RandomRotationBoostingRegressor"]

_RULES: dict[str, tuple[Rule, ...]] = {
    "learning_rate": (between(0, math.inf, "()"),),
    "subsample": (between(0, 1, "(]"), one_of("auto")),
    "l2_regularization": (NOT_NEGATIVE,),
    "early_stopping": (FLAG,),
    "validation_fraction": (between(0, 1, "()"),),
    "n_iter_no_change": (whole(1),),
}


@dataclass(eq=False, repr=False)
class Boosting(Estimator):
    _kind = "boosted"

    n_estimators: int = 200
    _: KW_ONLY
    learning_rate: float = 0.1
    subsample: float | str = "auto"
    rotation: str = "guided"
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: float | str = "auto"
    max_features: float | str | None = "auto"
    l2_regularization: float = 3.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 20
    categorical_features: Any = None
    shard_size: int | str = "128MB"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, eval_set: Any = None) -> Self:
        """Grow one chain of rounds for each shard: on the active `distributed.Client`'s cluster, or else here.

        Parameters
        ----------
        X : array, DataFrame (pandas, Polars), Arrow table, or Dask array or DataFrame
            Columns may be numbers, booleans, text, categories or dates, and may have gaps.
        y : array-like or Dask collection
            One target or label for each row.
        sample_weight : array-like or Dask collection, optional
            Rows of weight 0 are left out unread.
        eval_set : (X, y), optional
            Held-out rows. `eval_curve_` gets their loss after each round, and `early_stopping` goes by it.

        Returns
        -------
        self
        """
        if self._task == "regression" and getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected. It is read as a single target."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        return self._fit(X, y, sample_weight, eval_set)

    def _learner(self, given: dict[str, Any]) -> BoostingLearner:
        return BoostingLearner(
            tree_parameters(given),
            given["n_estimators"],
            learning_rate=given["learning_rate"],
            subsample=None if given["subsample"] == "auto" else given["subsample"],
            loss=given["loss"],
            level=given.get("alpha", 0.5),
            penalty=given["l2_regularization"],
            patience=given["n_iter_no_change"] if given["early_stopping"] else None,
            held_share=given["validation_fraction"],
        )

    def _attributes(self, outcome: Outcome) -> dict[str, Any]:
        model: Any = outcome.model
        return {"n_iter_": len(model.members) // model.round_size, "min_samples_leaf_": outcome.leaf_size}

    def _staged(
        self, model: Any, X: Any, present: Callable[..., np.ndarray], names: Sequence[Any] = ()
    ) -> Iterator[Any]:
        if is_lazy(X):
            ends = range(model.round_size, len(model.members) + 1, model.round_size)
            return (self._predict(X, present, names, replace(model, members=model.members[:end])) for end in ends)
        rows = Selected(model.schema.select(X, type(self).__name__))
        return map(present, stages(model, model.group, rows, Sums(model.start(len(rows))), model.round_size))


@dataclass(eq=False, repr=False, kw_only=True)
class RandomRotationBoostingRegressor(Regressor, Boosting):
    """Gradient boosting in which each tree may also split on its own few mixtures of the columns.

    Parameters
    ----------
    n_estimators : int, default=200
        The number of rounds; with `early_stopping`, the most.
    loss : {"squared_error", "absolute_error", "huber", "quantile"}, default="squared_error"
        What the rounds lower.
    alpha : float, default=0.9
        The quantile to predict, or the share of residuals that "huber" squares.
    learning_rate : float, default=0.1
        What each tree's step is multiplied by.
    subsample : float or "auto", default="auto"
        Each row's chance to take part in choosing a tree's splits. All rows set its leaf values. "auto" is 0.7, or 100
        / sqrt(rows) on a shard of more than about 20,000 rows.
    rotation : {"guided", "haar", "none"}, default="guided"
        "guided" adds to the columns eight mixtures of them that lean toward the directions in which the target changes.
        "haar" is a uniform rotation, the published method. "none" keeps the columns.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_leaf : int, float or "auto", default="auto"
        Counts the drawn rows. "auto" is from 4 to 32, by how noisy the pilot finds the table; more for a far quantile.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        The axes that a node sees, as a count or a share of the columns. "auto" is 60% to 90% under "guided" rotations,
        and otherwise all.
    max_leaf_nodes : int or None, default=31
        Grow the best split first, up to this many leaves.
    l2_regularization : float, default=3.0
        Added to a leaf's sum of hessians. The absolute, Huber and quantile losses do not use it.
    early_stopping : bool, default=False
        Stop once `n_iter_no_change` rounds bring no new lowest held-out loss, and keep the rounds up to the lowest.
    validation_fraction : float, default=0.1
        The share of the rows that `early_stopping` holds out if there is no `eval_set`; at most 100,000 rows.
    n_iter_no_change : int, default=20
        See `early_stopping`.
    categorical_features : list of names or positions, or a mask, optional
        Columns to read as categories, whatever their cells look like.
    shard_size : int or str, default="128MB"
        A table that encodes to more bytes is dealt into random shards. Each gets its own chain, and those are averaged.
    n_jobs : int, optional
        Local threads, when no client is active. The default is all cores.
    random_state : int or RandomState, optional
        The same seed gives the same model, on any cluster.
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    estimators_ : list
        The members by round, then chain, then class. Each predicts its step.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    eval_curve_ : ndarray
        With an `eval_set` or `early_stopping`: the held-out loss after each round that was run.
    n_iter_ : int
        The number of rounds kept.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import RandomRotationBoostingRegressor
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> RandomRotationBoostingRegressor(random_state=0).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.9
    True
    """

    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = _RULES | {
        "loss": (one_of("squared_error", "absolute_error", "huber", "quantile"),),
        "alpha": (between(0, 1, "()"),),
    }

    loss: str = "squared_error"
    alpha: float = 0.9

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """Give `predict` after each round.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        iterator
            Lazy collections if `X` is one.
        """
        return self._staged(self._fitted, X, squeezed)


@dataclass(eq=False, repr=False, kw_only=True)
class RandomRotationBoostingClassifier(Classifier, Boosting):
    """Gradient boosting of the log loss, in which each tree may also split on its own few mixtures of the columns.

    A round grows one member for two classes, and otherwise one for each class.

    Parameters
    ----------
    n_estimators : int, default=200
        The number of rounds; with `early_stopping`, the most.
    loss : {"log_loss"}, default="log_loss"
        What the rounds lower.
    learning_rate : float, default=0.1
        What each tree's step is multiplied by.
    subsample : float or "auto", default="auto"
        Each row's chance to take part in choosing a tree's splits. All rows set its leaf values. "auto" is 0.7, or 100
        / sqrt(rows) on a shard of more than about 20,000 rows.
    rotation : {"guided", "haar", "none"}, default="guided"
        "guided" adds to the columns eight mixtures of them that lean toward the directions in which the target changes.
        "haar" is a uniform rotation, the published method. "none" keeps the columns.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_leaf : int, float or "auto", default="auto"
        Counts the drawn rows. "auto" is from 4 to 32, by how noisy the pilot finds the table; more for a far quantile.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        The axes that a node sees, as a count or a share of the columns. "auto" is 60% to 90% under "guided" rotations,
        and otherwise all.
    max_leaf_nodes : int or None, default=31
        Grow the best split first, up to this many leaves.
    l2_regularization : float, default=3.0
        Added to a leaf's sum of hessians. The absolute, Huber and quantile losses do not use it.
    early_stopping : bool, default=False
        Stop once `n_iter_no_change` rounds bring no new lowest held-out loss, and keep the rounds up to the lowest.
    validation_fraction : float, default=0.1
        The share of the rows that `early_stopping` holds out if there is no `eval_set`; at most 100,000 rows.
    n_iter_no_change : int, default=20
        See `early_stopping`.
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by that of its class.
    categorical_features : list of names or positions, or a mask, optional
        Columns to read as categories, whatever their cells look like.
    shard_size : int or str, default="128MB"
        A table that encodes to more bytes is dealt into random shards. Each gets its own chain, and those are averaged.
    n_jobs : int, optional
        Local threads, when no client is active. The default is all cores.
    random_state : int or RandomState, optional
        The same seed gives the same model, on any cluster.
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    estimators_ : list
        The members by round, then chain, then class. Each predicts its step.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    eval_curve_ : ndarray
        With an `eval_set` or `early_stopping`: the held-out loss after each round that was run.
    n_iter_ : int
        The number of rounds kept.
    classes_ : ndarray
        The labels, sorted.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import RandomRotationBoostingClassifier
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> RandomRotationBoostingClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93
    True
    """

    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = _RULES | {
        "loss": (one_of("log_loss"),),
        "class_weight": (RULES["class_weight"][0], one_of("balanced", None)),
    }

    loss: str = "log_loss"
    class_weight: Any = None

    def decision_function(self, X: Any) -> Any:
        """Predict the second of two classes' log-odds, or else each class's score before the softmax.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_classes), or a lazy collection
        """
        model = self._fitted.unlinked
        return self._predict(X, _scores, self.classes_, model)

    def staged_decision_function(self, X: Any) -> Iterator[Any]:
        """Give `decision_function` after each round.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        iterator
            Lazy collections if `X` is one.
        """
        return self._staged(self._fitted.unlinked, X, _scores, self.classes_)

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """Give `predict` after each round.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        iterator
            Lazy collections if `X` is one.
        """
        return self._staged(self._fitted, X, partial(likeliest, self.classes_))

    def staged_predict_proba(self, X: Any) -> Iterator[Any]:
        """Give `predict_proba` after each round.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        iterator
            Lazy collections if `X` is one.
        """
        return self._staged(self._fitted, X, np.asarray, self.classes_)


def _scores(scores: np.ndarray) -> np.ndarray:
    return scores[:, 1] if scores.shape[1] == 2 else scores
