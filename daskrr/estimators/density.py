"""Density estimation with rotated trees."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from daskrr.estimators.base import Estimator, tree_parameters
from daskrr.estimators.members import squeezed
from daskrr.estimators.parameters import RULES, Rule, checked, seed_of, share, whole
from daskrr.estimators.scores import computed
from daskrr.learn.density import DensityLearner

__all__ = ["RandomRotationDensity"]


@dataclass(eq=False, repr=False)
class RandomRotationDensity(Estimator):
    """The mean of trees that split to lower differential entropy, each on its own rotation of the columns.

    A leaf is a regularised Gaussian, cut off at the leaf's box. The density integrates to 1 in the columns' units.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_leaf : int or float, default=5
        Plays the part of a bandwidth: larger leaves give a smoother density. A float is a share of the rows.
    shard_size : int or str, default="128MB"
        A table that encodes to more bytes is dealt into random shards, which the members take in turn.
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
        The members, each with its `predict` and its `rotation` matrix.
    checkpoint_path_ : str
        With `checkpoint`: this fit's own subfolder.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import RandomRotationDensity
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(2000, 2))
    >>> model = RandomRotationDensity(random_state=0).fit(X)
    >>> centre, tail = model.score_samples([[0, 0], [4, 4]])
    >>> bool(centre > tail), model.sample(5).shape
    (True, (5, 2))
    """

    _kind = "density"
    _task = "density"
    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = {"min_samples_leaf": (whole(1), share("()"))}

    n_estimators: int = 100
    _: KW_ONLY
    min_samples_leaf: float = 5
    max_depth: int | None = None
    shard_size: int | str = "128MB"
    checkpoint: str | os.PathLike[str] | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def _learner(self, given: dict[str, Any]) -> DensityLearner:
        return DensityLearner(tree_parameters(given, rotation="haar"), given["n_estimators"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags.allow_nan = "density_estimator", False
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the members: on the active `distributed.Client`'s cluster, or else on local threads.

        Parameters
        ----------
        X : table or Dask collection
            Of numbers with no gaps.
        y : ignored
        sample_weight : array-like or Dask collection, optional

        Returns
        -------
        self
        """
        return self._fit(X, None, sample_weight, None)

    def score_samples(self, X: Any) -> Any:
        """Predict the natural logarithm of the density at each row.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        array of shape (n_rows,), or a lazy collection
        """
        return self._predict(X, squeezed)

    def score(self, X: Any, y: Any = None) -> float:
        """Sum the log-likelihood of the rows, as scikit-learn's `KernelDensity` does.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.
        y : ignored

        Returns
        -------
        float
        """
        return float(np.sum(computed(self.score_samples(X))))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw new rows from the density.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int or RandomState, optional

        Returns
        -------
        DataFrame or array
            A DataFrame if it was fitted on named columns.
        """
        model = self._fitted
        checked("sample", {"n_samples": n_samples, "random_state": random_state}, RULES | {"n_samples": (whole(0),)})
        rows = model.sample(n_samples, np.random.default_rng(seed_of(random_state)))
        if not model.schema.named:
            return rows
        import pandas as pd

        return pd.DataFrame(rows, columns=model.schema.names)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Not available."""
        raise AttributeError("A density has no target, and so no importances.")

    feature_importances_std_ = feature_importances_
