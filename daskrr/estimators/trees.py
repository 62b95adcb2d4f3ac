"""The single exact tree: a forest of one member, grown by scikit-learn's builder."""

from dataclasses import dataclass
from typing import Any, ClassVar

from daskrr.estimators.averaged import Averaged, AveragedClassifier, AveragedRegressor

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]


class SingleTree(Averaged):
    _fixed: ClassVar[dict[str, Any]] = {
        "n_estimators": 1,
        "rotation": "none",
        "bootstrap": False,
        "max_samples": None,
        "oob_score": False,
        "warm_start": False,
        "checkpoint": None,
        "n_jobs": None,
        "shard_size": 2**62,  # One tree sees every row.
    }

    def apply(self, X: Any) -> Any:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        array of shape (n_rows,), or a lazy collection
            Leaves count from 0.
        """
        leaves = super().apply(X)
        return leaves["0"] if hasattr(leaves, "columns") else leaves[:, 0]

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.estimators_[0].get_depth()

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.estimators_[0].get_n_leaves()


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(SingleTree, AveragedRegressor):
    """One exact tree, in place of `sklearn.tree.DecisionTreeRegressor`. Its table must fit in one worker.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The impurity that splits lower. The last two use exact search, which is much slower; "poisson" needs
        `splitter="best"`.
    splitter : {"sampled", "random", "best"}, default="best"
        Sampled thresholds, one uniform threshold for each axis, or scikit-learn's exact search.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, optional
        The columns that a node sees, as a count or a share.
    max_leaf_nodes : int, optional
        Grow the best split first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least weighted decrease in impurity that a split must bring.
    ccp_alpha : float, default=0.0
        Cost-complexity pruning. It needs `splitter="best"`.
    monotonic_cst : list or dict, optional
        1 if the prediction may only rise with a column, -1 if it may only fall, or 0: for each column, or in a dict
        by name or position. It takes one output, or two classes, where it holds for the second's probability.
    categorical_features : list of names or positions, or a mask, optional
        Columns to read as categories, whatever their cells look like.
    random_state : int or RandomState, optional
        The same seed gives the same model, on any cluster.
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    estimators_ : list
        The members, each with its `predict` and its `rotation` matrix.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    eval_curve_ : ndarray
        With an `eval_set`: its mean squared error after each member.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import DecisionTreeRegressor
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> DecisionTreeRegressor(random_state=0).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.6
    True
    """

    splitter: str = "best"
    max_features: float | str | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(SingleTree, AveragedClassifier):
    """One exact tree, in place of `sklearn.tree.DecisionTreeClassifier`. Its table must fit in one worker.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower.
    splitter : {"sampled", "random", "best"}, default="best"
        Sampled thresholds, one uniform threshold for each axis, or scikit-learn's exact search.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, optional
        The columns that a node sees, as a count or a share.
    max_leaf_nodes : int, optional
        Grow the best split first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least weighted decrease in impurity that a split must bring.
    ccp_alpha : float, default=0.0
        Cost-complexity pruning. It needs `splitter="best"`.
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Multiplies each row's weight by that of its class.
    monotonic_cst : list or dict, optional
        1 if the prediction may only rise with a column, -1 if it may only fall, or 0: for each column, or in a dict
        by name or position. It takes one output, or two classes, where it holds for the second's probability.
    categorical_features : list of names or positions, or a mask, optional
        Columns to read as categories, whatever their cells look like.
    random_state : int or RandomState, optional
        The same seed gives the same model, on any cluster.
    verbose : int, default=0
        1 shows progress.

    Attributes
    ----------
    estimators_ : list
        The members, each with its `predict` and its `rotation` matrix.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    eval_curve_ : ndarray
        With an `eval_set`: its Brier score after each member.
    classes_ : ndarray
        The labels, sorted.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import DecisionTreeClassifier
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> DecisionTreeClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.88
    True
    """

    splitter: str = "best"
    max_features: float | str | None = None
