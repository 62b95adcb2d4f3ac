"""Gradient boosting of rotated trees."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from daskrr.ensemble.model import Model
from daskrr.ensemble.recipe import Settings
from daskrr.estimators.base import Classifier, Estimator, Regressor, likeliest, squeezed
from daskrr.estimators.members import FittedMember
from daskrr.estimators.parameters import FLAG, NOT_NEGATIVE, RULES, Rule, between, one_of, seed_of, whole
from daskrr.graph.boosting import BoostingJob, boost
from daskrr.graph.runner import active_client
from daskrr.graph.survey import Reading
from daskrr.monitoring import watch
from daskrr.table.intake import is_lazy

_RULES: dict[str, tuple[Rule, ...]] = {
    "learning_rate": (between(0, math.inf, "()"),),
    "subsample": (between(0, 1, "(]"), one_of("auto")),
    "l2_regularization": (NOT_NEGATIVE,),
    "early_stopping": (FLAG,),
    "validation_fraction": (between(0, 1, "()"),),
    "n_iter_no_change": (whole(1),),
}
_SETTINGS = "rotation", "max_depth", "max_leaf_nodes", "min_samples_leaf", "max_features"


class Boosting(Estimator):
    n_iter_: int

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
        """
        job = self._job(self._checked_parameters(), eval_set)
        source, client = self._source(X, y, sample_weight), active_client()
        if self._task == "regression" and source.y.ndim == 2 and source.y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected. It is read as a single target."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        with watch(int(self.verbose), client) as watcher:
            boosted = boost(job, source, client, watcher)
        curve = {} if boosted.eval_curve is None else {"eval_curve_": boosted.eval_curve}
        self._adopt(boosted.model, n_iter_=boosted.n_rounds, min_samples_leaf_=boosted.leaf_size, **curve)
        return self

    @property
    def estimators_(self) -> list[FittedMember]:
        """The members by round, then chain, then class. Each predicts its step, learning rate included."""
        return [FittedMember(self._fitted, index) for index in range(len(self._fitted.members))]

    def _job(self, given: dict[str, Any], eval_set: Any) -> BoostingJob:
        settings = Settings(**{name: given[name] for name in _SETTINGS})
        reading = Reading(
            self._task, settings.scaling, given["categorical_features"], given.get("class_weight"), given["shard_size"]
        )
        return BoostingJob(
            name=type(self).__name__,
            reading=reading,
            settings=settings,
            size=given["n_estimators"],
            seed=seed_of(given["random_state"]),
            learning_rate=given["learning_rate"],
            subsample=None if given["subsample"] == "auto" else given["subsample"],
            loss=given["loss"],
            level=given.get("alpha", 0.5),
            penalty=given["l2_regularization"],
            patience=given["n_iter_no_change"] if given["early_stopping"] else None,
            held_share=given["validation_fraction"],
            eval_set=self._eval_source(eval_set),
            n_jobs=given["n_jobs"],
        )

    def _staged(self, X: Any, present: Callable[[np.ndarray], np.ndarray], names: Sequence[Any] = ()) -> Iterator[Any]:
        model = self._fitted
        size = len(model.members) // self.n_iter_
        if not is_lazy(X):
            return map(present, model.stages(model.schema.select(X, type(self).__name__), size))
        stages = (replace(model, members=model.members[: size * (done + 1)]) for done in range(self.n_iter_))
        return (self._with(stage)._predict(X, present, names) for stage in stages)

    def _with(self, model: Model) -> Self:
        twin = copy.copy(self)
        twin._model = model
        return twin


class RandomRotationBoostingRegressor(Regressor, Boosting):
    """Gradient boosting in which each tree may also split on its own few mixtures of the columns.

    Parameters
    ----------
    n_estimators : int, default=200
        The number of rounds; with `early_stopping`, the most.
    loss : {"squared_error", "absolute_error", "huber", "quantile"}, default="squared_error"
    alpha : float, default=0.9
        The quantile to predict, or the share of residuals that "huber" squares.
    learning_rate : float, default=0.1
    subsample : float or "auto", default="auto"
        Each row's chance to take part in choosing a tree's splits. All rows set its leaf values.
        "auto" is 0.7, or 100 / sqrt(rows) on a shard of more than about 20,000 rows.
    rotation : {"guided", "haar", "none"}, default="guided"
        As in `RandomRotationRegressor`. "none" is Friedman's own method.
    max_leaf_nodes : int or None, default=31
    max_depth : int, optional
    min_samples_leaf : int, float or "auto", default="auto"
        Counts the drawn rows. "auto" is from 4 to 32, by how noisy the pilot finds the table; more for a far quantile.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        As in `RandomRotationRegressor`.
    l2_regularization : float, default=3.0
        Under "squared_error", a leaf counts this many more rows whose residual is 0.
    early_stopping : bool, default=False
        Stop once `n_iter_no_change` rounds bring no new lowest held-out loss, and keep the rounds up to the lowest.
    validation_fraction : float, default=0.1
        The share of the rows that `early_stopping` holds out if there is no `eval_set`; at most 100,000 rows.
    n_iter_no_change : int, default=20
    shard_size : int or str, default="128MB"
        A table that encodes to more is dealt into random shards. Each gets its own chain, and those are averaged.
    categorical_features, n_jobs, random_state, verbose
        As in `RandomRotationRegressor`.

    Attributes
    ----------
    n_iter_ : int
        The number of rounds kept.
    eval_curve_ : ndarray
        With an `eval_set` or `early_stopping`: the held-out loss after each round that was run.
    estimators_ : list
        The members, each with its `predict` and its `rotation` matrix.
    feature_importances_, feature_importances_std_ : ndarray
        Each input column's share of all the members' gain, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> model = RandomRotationBoostingRegressor(random_state=0).fit(X[:1500], y[:1500])
    >>> model.score(X[1500:], y[1500:]) > 0.95
    True
    """

    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = _RULES | {
        "loss": (one_of("squared_error", "absolute_error", "huber", "quantile"),),
        "alpha": (between(0, 1, "()"),),
    }

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        loss: str = "squared_error",
        alpha: float = 0.9,
        learning_rate: float = 0.1,
        subsample: float | str = "auto",
        rotation: str = "guided",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        max_features: float | str | None = "auto",
        l2_regularization: float = 3.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        categorical_features: Any = None,
        shard_size: int | str = "128MB",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each round."""
        return self._staged(X, squeezed)


class RandomRotationBoostingClassifier(Classifier, Boosting):
    """Gradient boosting of the log loss, in which each tree may also split on its own few mixtures of the columns.

    A round grows one member for two classes, and otherwise one for each class.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
    l2_regularization : float, default=3.0
        Added to a leaf's sum of second derivatives.
    class_weight : dict or "balanced", optional
        Multiplies each row's weight.

    The other parameters and attributes are those of `RandomRotationBoostingRegressor`, with `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = RandomRotationBoostingClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.93
    True
    """

    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = _RULES | {
        "loss": (one_of("log_loss"),),
        "class_weight": (RULES["class_weight"][0], one_of("balanced", None)),
    }

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        subsample: float | str = "auto",
        rotation: str = "guided",
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        max_features: float | str | None = "auto",
        l2_regularization: float = 3.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        class_weight: Any = None,
        categorical_features: Any = None,
        shard_size: int | str = "128MB",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> Any:
        """The second of two classes' log-odds; otherwise each class's score before the softmax."""
        return self._with(self._fitted.unlinked)._predict(X, _scores, self.classes_)

    def staged_decision_function(self, X: Any) -> Iterator[Any]:
        """`decision_function` after each round."""
        return self._with(self._fitted.unlinked)._staged(X, _scores, self.classes_)

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each round."""
        return self._staged(X, partial(likeliest, self._fitted.target.classes))

    def staged_predict_proba(self, X: Any) -> Iterator[Any]:
        """`predict_proba` after each round."""
        return self._staged(X, np.asarray, self.classes_ if self._fitted else ())


def _scores(scores: np.ndarray) -> np.ndarray:
    return scores[:, 1] if scores.shape[1] == 2 else scores
