"""Random rotation ensembles."""

from dataclasses import dataclass

from daskrr.estimators.averaged import AveragedClassifier, AveragedRegressor, Ensemble

__all__ = ["RandomRotationClassifier", "RandomRotationRegressor"]


@dataclass(eq=False, repr=False, kw_only=True)
class RandomRotationRegressor(AveragedRegressor, Ensemble):
    """The mean of trees that are each grown on their own rotation of the columns.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members.
    rotation : {"guided", "haar", "none"}, default="guided"
        "guided" adds to the columns eight mixtures of them that lean toward the directions in which the target changes.
        "haar" is a uniform rotation, the published method. "none" keeps the columns.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The impurity that splits lower. The last two use exact search, which is much slower; "poisson" needs
        `splitter="best"`.
    splitter : {"sampled", "random", "best"}, default="sampled"
        Sampled thresholds, one uniform threshold for each axis, or scikit-learn's exact search.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the rows.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows in a leaf. A float is a share of the rows. "auto" keeps a member under about 100,000 leaves, and
        under "guided" rotations lets a pilot choose larger leaves, and shrink them toward their parents.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all weight in a leaf.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        The axes that a node sees, as a count or a share of the columns. "auto" is all, or on a wide table
        under "guided" rotations about 100.
    max_leaf_nodes : int, optional
        Grow the best split first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least weighted decrease in impurity that a split must bring.
    ccp_alpha : float, default=0.0
        Cost-complexity pruning. It needs `splitter="best"`.
    bootstrap : bool or "auto", default="auto"
        Whether each member draws its rows with replacement. "auto" is off unless `oob_score` is on.
    max_samples : int or float, optional
        The rows that a member draws: a count, or a share of the table.
    oob_score : bool or callable, default=False
        Score each row by the members that did not draw it: by R² or accuracy, or by a function of `(y, prediction)`.
    monotonic_cst : list or dict, optional
        1 if the prediction may only rise with a column, -1 if it may only fall, or 0: for each column, or in a dict
        by name or position. It takes one output, or two classes, where it holds for the second's probability.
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
        The members, each with its `predict` and its `rotation` matrix.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    shrinkage_ : float
        Each step down a tree was multiplied by rows / (rows + `shrinkage_`), for the rows of its node.
    eval_curve_ : ndarray
        With an `eval_set`: its mean squared error after each member.
    oob_score_, oob_prediction_
        With `oob_score`. A row that no member left out is NaN, and is not scored.
    checkpoint_path_ : str
        With `checkpoint`: this fit's own subfolder.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import RandomRotationRegressor
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> RandomRotationRegressor(random_state=0).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.9
    True
    """

    #: A heavy row that was drawn by its weight would never be out of bag.
    _draws_by_weight = False

    rotation: str = "guided"
    min_samples_leaf: float | str = "auto"
    max_features: float | str | None = "auto"
    bootstrap: bool | str = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class RandomRotationClassifier(AveragedClassifier, Ensemble):
    """The mean class probabilities of trees that are each grown on their own rotation of the columns.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members.
    rotation : {"guided", "haar", "none"}, default="guided"
        "guided" adds to the columns eight mixtures of them that lean toward the directions in which the target changes.
        "haar" is a uniform rotation, the published method. "none" keeps the columns.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower.
    splitter : {"sampled", "random", "best"}, default="sampled"
        Sampled thresholds, one uniform threshold for each axis, or scikit-learn's exact search.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the rows.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows in a leaf. A float is a share of the rows. "auto" keeps a member under about 100,000 leaves, and
        under "guided" rotations lets a pilot choose larger leaves, and shrink them toward their parents.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all weight in a leaf.
    max_features : int, float, "auto", "sqrt", "log2" or None, default="auto"
        The axes that a node sees, as a count or a share of the columns. "auto" is all, or on a wide table
        under "guided" rotations about 100; fewer on a small table of many classes.
    max_leaf_nodes : int, optional
        Grow the best split first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least weighted decrease in impurity that a split must bring.
    ccp_alpha : float, default=0.0
        Cost-complexity pruning. It needs `splitter="best"`.
    bootstrap : bool or "auto", default="auto"
        Whether each member draws its rows with replacement. "auto" is off unless `oob_score` is on.
    max_samples : int or float, optional
        The rows that a member draws: a count, or a share of the table.
    oob_score : bool or callable, default=False
        Score each row by the members that did not draw it: by R² or accuracy, or by a function of `(y, prediction)`.
    calibrate : bool, default=True
        Map the members' mean to probabilities that are right on rows which some of the members leave out. They are
        then never 0 or 1. False gives the plain mean, of members that see all rows.
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Multiplies each row's weight by that of its class.
    monotonic_cst : list or dict, optional
        1 if the prediction may only rise with a column, -1 if it may only fall, or 0: for each column, or in a dict
        by name or position. It takes one output, or two classes, where it holds for the second's probability.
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
        The members, each with its `predict` and its `rotation` matrix.
    feature_importances_, feature_importances_std_ : ndarray
        Each column's share of the decrease in impurity, and its spread over members.
    min_samples_leaf_ : int
        The leaf size that was used.
    shrinkage_ : float
        Each step down a tree was multiplied by rows / (rows + `shrinkage_`), for the rows of its node.
    eval_curve_ : ndarray
        With an `eval_set`: its Brier score after each member.
    oob_score_, oob_decision_function_
        With `oob_score`. A row that no member left out is NaN, and is not scored.
    checkpoint_path_ : str
        With `checkpoint`: this fit's own subfolder.
    classes_ : ndarray
        The labels, sorted.
    n_features_in_, feature_names_in_
        The number of columns, and their names if those are text.

    Examples
    --------
    >>> from daskrr import RandomRotationClassifier
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> RandomRotationClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93
    True
    """

    _draws_by_weight = False

    rotation: str = "guided"
    min_samples_leaf: float | str = "auto"
    max_features: float | str | None = "auto"
    bootstrap: bool | str = "auto"
    calibrate: bool = True
