"""Quantiles and intervals from one forest."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from daskrr.estimators.base import Regressor, tree_parameters
from daskrr.estimators.members import squeezed
from daskrr.learn.bags import Bagging
from daskrr.learn.quantile import QuantileLearner
from daskrr.model.quantile import POINTS
from daskrr.pipeline.fit import Outcome

__all__ = ["RandomRotationQuantileRegressor"]


@dataclass(eq=False, repr=False)
class RandomRotationQuantileRegressor(Regressor):
    """A rotation forest that predicts any quantiles of the target, calibrated on rows that its members left out.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members.
    rotation : {"guided", "haar", "none"}, default="guided"
        As in `RandomRotationRegressor`.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows in a leaf. A float is a share of the rows. "auto" lets a pilot choose.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        The axes that a node sees, as a count or a share of the columns.
    max_samples : int or float, optional
        The rows that a member draws: a count, or a share of the table.
    categorical_features : list of names or positions, or a mask, optional
        Columns to read as categories, whatever their cells look like.
    warm_start : bool, default=False
        Keep the fitted members, and grow more on the same rows.
    shard_size : int or str, default="32MB"
        The most encoded rows that a task holds. On a larger table, each member is grown in cells of this size.
    checkpoint : path or fsspec URL, optional
        A folder for finished members. The same call after a crash grows only the rest.
    n_jobs : int, optional
        Local threads, when no client is active. The default is all cores.
    random_state : int or RandomState, optional
        The same seed gives the same model, on any cluster.
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    estimators_ : list
        The members.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    checkpoint_path_ : str
        With `checkpoint`: this fit's own subfolder.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import RandomRotationQuantileRegressor
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(4000, noise=1, random_state=0)
    >>> model = RandomRotationQuantileRegressor(random_state=0).fit(X[:2000], y[:2000])
    >>> low, high = model.predict(X[2000:], quantiles=[0.05, 0.95]).T
    >>> bool(0.87 < ((low <= y[2000:]) & (y[2000:] <= high)).mean() < 0.93)
    True
    """

    _kind = "quantile"

    n_estimators: int = 100
    _: KW_ONLY
    rotation: str = "guided"
    max_depth: int | None = None
    min_samples_leaf: float | str = "auto"
    max_features: float | str | None = "auto"
    max_samples: float | None = None
    categorical_features: Any = None
    warm_start: bool = False
    shard_size: int | str = "32MB"
    checkpoint: str | os.PathLike[str] | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the members: on the active `distributed.Client`'s cluster, or else on local threads.

        Parameters
        ----------
        X : array, DataFrame (pandas, Polars), Arrow table, or Dask array or DataFrame
            Columns may be numbers, booleans, text, categories or dates, and may have gaps.
        y : array-like or Dask collection
            One target for each row.
        sample_weight : array-like or Dask collection, optional
            Rows of weight 0 are left out unread.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, None)

    def predict(self, X: Any, quantiles: Any = None) -> Any:
        """Predict each row's median, or other quantiles. They never cross, or leave the range of the training targets.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.
        quantiles : float or list of floats, optional
            Each between 0 and 1.

        Returns
        -------
        array of shape (n_rows, n_quantiles) for a list, or else (n_rows,); or a lazy collection
        """
        model = self._fitted.asked_for(0.5 if quantiles is None else quantiles)
        return self._predict(X, np.asarray if np.ndim(quantiles) else squeezed, model.levels.tolist(), model)

    def _learner(self, given: dict[str, Any]) -> QuantileLearner:
        bagging = Bagging(max_samples=given["max_samples"], calibrates="quantiles")
        return QuantileLearner(tree_parameters(given, bagging=bagging, points=POINTS), given["n_estimators"])

    def _attributes(self, outcome: Outcome) -> dict[str, Any]:
        return {"_origin": outcome.origin, "min_samples_leaf_": outcome.leaf_size}
