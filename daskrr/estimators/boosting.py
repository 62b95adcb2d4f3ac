"""Gradient boosting of rotated trees."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskrr.estimators.base import Classifier, Estimator, Regressor, tree_parameters
from daskrr.estimators.members import likeliest, squeezed
from daskrr.estimators.parameters import FLAG, NONE, NOT_NEGATIVE, RULES, Rule, between, checked, one_of, whole
from daskrr.estimators.scorers import Scorer, is_scorer
from daskrr.learn.boosting.learner import MOST_ROUNDS, BoostingLearner
from daskrr.model.folds import Selected, Sums, stages
from daskrr.pipeline.fit import Outcome
from daskrr.table.intake import is_lazy

__all__ = ["RandomRotationBoostingClassifier", "RandomRotationBoostingRegressor"]

_MAY_BE_AUTO = "n_estimators", "learning_rate", "max_leaf_nodes", "subsample"
_RULES: dict[str, tuple[Rule, ...]] = {
    "n_estimators": (whole(1), one_of("auto")),
    "learning_rate": (between(0, math.inf, "()"), one_of("auto")),
    "max_leaf_nodes": (whole(2), one_of("auto", None)),
    "subsample": (between(0, 1, "(]"), one_of("auto")),
    "l2_regularization": (NOT_NEGATIVE,),
    "early_stopping": (FLAG,),
    "scoring": (("the name of a scikit-learn scorer, a scorer", is_scorer), one_of("loss", None)),
    "validation_fraction": (between(0, 1, "()"),),
    "n_iter_no_change": (whole(1),),
}


@dataclass(eq=False, repr=False)
class Boosting(Estimator):
    _kind = "boosted"

    n_estimators: int | str = "auto"
    _: KW_ONLY
    learning_rate: float | str = "auto"
    subsample: float | str = "auto"
    rotation: str = "guided"
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: float | str = "auto"
    max_features: float | str | None = "auto"
    l2_regularization: float = 3.0
    early_stopping: bool = False
    scoring: Any = "loss"
    validation_fraction: float = 0.1
    n_iter_no_change: int = 20
    monotonic_cst: Any = None
    categorical_features: Any = None
    warm_start: bool = False
    shard_size: int | str = "32MB"
    checkpoint: str | os.PathLike[str] | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, eval_set: Any = None, callback: Any = None) -> Self:
        """Grow the rounds in stages: on the active `distributed.Client`'s cluster, or else on local threads.

        Parameters
        ----------
        X : array, DataFrame (pandas, Polars), Arrow table, or Dask array or DataFrame
            Columns may be numbers, booleans, text, categories or dates, and may have gaps.
        y : array-like or Dask collection
            One target or label for each row.
        sample_weight : array-like or Dask collection, optional
            Rows of weight 0 are left out unread.
        eval_set : (X, y) or (X, y, sample_weight), optional
            Held-out rows. `eval_curve_` gets their loss after each round. Only `early_stopping` goes by it.
        callback : callable, optional
            Called after each stage as `callback(rounds, loss)`, with the rounds so far and the held-out loss (or
            `scoring`), which is None if no rows are held out. If it returns True, the fit ends with those rounds.

        Returns
        -------
        self
        """
        checked("fit", {"callback": callback}, {"callback": (("a function of (rounds, loss)", callable), NONE)})
        return self._fit(X, y, sample_weight, eval_set, callback=callback, has_eval_set=eval_set is not None)

    def _learner(self, given: dict[str, Any]) -> BoostingLearner:
        earlier = vars(self) if given["warm_start"] else {}
        for name in (name for name in ("learning_rate", "max_leaf_nodes") if given[name] == "auto"):
            given = given | {name: earlier.get(f"{name}_", "auto")}
        numbers = {name: None if given[name] == "auto" else given[name] for name in _MAY_BE_AUTO}
        scoring = None if given["scoring"] in ("loss", None) else Scorer(given["scoring"], self._task)
        return BoostingLearner(
            tree_parameters(given, max_leaf_nodes=numbers["max_leaf_nodes"]),
            numbers["n_estimators"] or MOST_ROUNDS,
            auto=given["n_estimators"] == "auto",
            learning_rate=numbers["learning_rate"],
            subsample=numbers["subsample"],
            auto_leaves=given["max_leaf_nodes"] == "auto",
            loss=given["loss"],
            level=given["power"] if given["loss"] == "tweedie" else given.get("alpha", 0.5),
            penalty=given["l2_regularization"],
            patience=given["n_iter_no_change"] if given["early_stopping"] else None,
            patience_share=0.0 if given["has_eval_set"] else given["validation_fraction"],
            earlier_share=earlier.get("validation_fraction_", 0.0),
            scoring_name=scoring.name if scoring else "",
            scoring=scoring,
            callback=given["callback"],
        )

    def _attributes(self, outcome: Outcome) -> dict[str, Any]:
        own = {"n_iter_": len(outcome.model.members), "min_samples_leaf_": outcome.leaf_size, "_origin": outcome.origin}
        return own | {f"{name}_": value for name, value in outcome.chosen.items()}

    def _staged(
        self, model: Any, X: Any, present: Callable[..., np.ndarray], names: Sequence[Any] = ()
    ) -> Iterator[Any]:
        if is_lazy(X):
            ends = range(model.round_size, len(model.members) + 1, model.round_size)
            return (self._predict(X, present, names, model.first(end)) for end in ends)
        rows = Selected(model.schema.select(X, type(self).__name__))
        return map(present, stages(model, model.group, rows, Sums(model.start(len(rows))), model.round_size))


@dataclass(eq=False, repr=False, kw_only=True)
class RandomRotationBoostingRegressor(Regressor, Boosting):
    """Gradient boosting in which each tree may also split on its own few mixtures of the columns.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The number of rounds, each of one tree; with `early_stopping`, the most. "auto" chooses up to 4,000 by rows that
        it sets aside, and then trains on those too.
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"}
        What the rounds lower; by default "squared_error". The last three predict a mean above 0. For counts over an
        exposure, pass the rate as `y` and the exposure as `sample_weight`.
    power : float, default=1.5
        That of "tweedie", from 1 (Poisson) to 2 (gamma).
    alpha : float, default=0.9
        The quantile to predict, or the share of residuals that "huber" squares.
    learning_rate : float or "auto", default="auto"
        What each tree's step is multiplied by. "auto" is 0.1, or lower where a trial fit chooses the rounds.
    subsample : float or "auto", default="auto"
        Each row's chance to take part in choosing a tree's splits. All rows set its leaf values. "auto" is 0.7, or on a
        large table draws 100 × √rows. It draws from one shard, or from a few small ones.
    rotation : {"guided", "haar", "none"}, default="guided"
        "guided" adds to the columns eight mixtures of them that lean toward the directions in which the target changes.
        "haar" is a uniform rotation, the published method. "none" keeps the columns.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_leaf : int, float or "auto", default="auto"
        Counts the drawn rows. "auto" is from 1 to 8, by how noisy the pilot finds the table; more for a far quantile.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        The axes that a node sees, as a count or a share of the columns. "auto" is all, or on a wide table
        under "guided" rotations about 100.
    max_leaf_nodes : int, "auto" or None, default="auto"
        Grow the best split first, up to this many leaves. "auto" is from 16 to 256, by a trial or by the rows.
    l2_regularization : float, default=3.0
        Added to a leaf's sum of hessians. The absolute, Huber and quantile losses do not use it.
    early_stopping : bool, default=False
        Stop once `n_iter_no_change` rounds bring no new lowest held-out loss, and keep the rounds up to the lowest.
    scoring : str or callable, default="loss"
        What held-out rows are judged by: the loss, or a scikit-learn scorer. A callable's `X` only stands for the rows.
    validation_fraction : float, default=0.1
        The share of the rows that `early_stopping` holds out if there is no `eval_set`; at most 100,000 rows.
    n_iter_no_change : int, default=20
        See `early_stopping`.
    monotonic_cst : list or dict, optional
        1 if the prediction may only rise with a column, -1 if it may only fall, or 0: for each column, or in a dict
        by name or position. It takes one output, or two classes, where it holds for the second's probability.
    categorical_features : list of names or positions, or a mask, optional
        Columns to read as categories, whatever their cells look like.
    warm_start : bool, default=False
        Keep the fitted rounds, and grow more on the same rows.
    shard_size : int or str, default="32MB"
        A table whose encoded rows and scores take more bytes is dealt into random shards.
    checkpoint : path or fsspec URL, optional
        A folder for finished rounds. The same call after a crash grows only the rest.
    n_jobs : int, optional
        Local threads, when no client is active. The default is all cores.
    random_state : int or RandomState, optional
        The same seed gives the same model, on any cluster.
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    estimators_ : list
        Each round's member, which predicts its step.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    eval_curve_ : ndarray
        With an `eval_set` or `early_stopping`: the held-out loss (or `scoring`) after each round that was run.
    n_iter_ : int
        The number of rounds kept.
    learning_rate_, max_leaf_nodes_, validation_fraction_
        The rate, the most leaves, and the share of rows that the pilot and the text codes did not see.
    checkpoint_path_ : str
        With `checkpoint`: this fit's own subfolder.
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
        "loss": (one_of("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"),),
        "power": (between(1, 2),),
        "alpha": (between(0, 1, "()"),),
    }

    loss: str = "squared_error"
    alpha: float = 0.9
    power: float = 1.5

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

    A round grows one tree, however many classes there are. With more than two, each leaf has a step for each.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The number of rounds, each of one tree; with `early_stopping`, the most. "auto" chooses up to 4,000 by rows that
        it sets aside, and then trains on those too.
    loss : {"log_loss"}, default="log_loss"
        What the rounds lower.
    learning_rate : float or "auto", default="auto"
        What each tree's step is multiplied by. "auto" is 0.1, or lower where a trial fit chooses the rounds.
    subsample : float or "auto", default="auto"
        Each row's chance to take part in choosing a tree's splits. All rows set its leaf values. "auto" is 0.7, or on a
        large table draws 100 × √rows. It draws from one shard, or from a few small ones.
    rotation : {"guided", "haar", "none"}, default="guided"
        "guided" adds to the columns eight mixtures of them that lean toward the directions in which the target changes.
        "haar" is a uniform rotation, the published method. "none" keeps the columns.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_leaf : int, float or "auto", default="auto"
        Counts the drawn rows. "auto" is from 1 to 8, by how noisy the pilot finds the table; more for a far quantile.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        The axes that a node sees, as a count or a share of the columns. "auto" is all, or on a wide table
        under "guided" rotations about 100.
    max_leaf_nodes : int, "auto" or None, default="auto"
        Grow the best split first, up to this many leaves. "auto" is from 16 to 256, by a trial or by the rows.
    l2_regularization : float, default=1.0
        Added to a leaf's sum of hessians.
    early_stopping : bool, default=False
        Stop once `n_iter_no_change` rounds bring no new lowest held-out loss, and keep the rounds up to the lowest.
    scoring : str or callable, default="loss"
        What held-out rows are judged by: the loss, or a scikit-learn scorer. A callable's `X` only stands for the rows.
    validation_fraction : float, default=0.1
        The share of the rows that `early_stopping` holds out if there is no `eval_set`; at most 100,000 rows.
    n_iter_no_change : int, default=20
        See `early_stopping`.
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by that of its class.
    monotonic_cst : list or dict, optional
        1 if the prediction may only rise with a column, -1 if it may only fall, or 0: for each column, or in a dict
        by name or position. It takes one output, or two classes, where it holds for the second's probability.
    categorical_features : list of names or positions, or a mask, optional
        Columns to read as categories, whatever their cells look like.
    warm_start : bool, default=False
        Keep the fitted rounds, and grow more on the same rows.
    shard_size : int or str, default="32MB"
        A table whose encoded rows and scores take more bytes is dealt into random shards.
    checkpoint : path or fsspec URL, optional
        A folder for finished rounds. The same call after a crash grows only the rest.
    n_jobs : int, optional
        Local threads, when no client is active. The default is all cores.
    random_state : int or RandomState, optional
        The same seed gives the same model, on any cluster.
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    estimators_ : list
        Each round's member, which predicts its step.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    eval_curve_ : ndarray
        With an `eval_set` or `early_stopping`: the held-out loss (or `scoring`) after each round that was run.
    n_iter_ : int
        The number of rounds kept.
    learning_rate_, max_leaf_nodes_, validation_fraction_
        The rate, the most leaves, and the share of rows that the pilot and the text codes did not see.
    checkpoint_path_ : str
        With `checkpoint`: this fit's own subfolder.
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
    l2_regularization: float = 1.0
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
