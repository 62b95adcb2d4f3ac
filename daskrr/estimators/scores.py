"""Score a fitted estimator on rows in memory or on Dask collections."""

from typing import Any

import numpy as np
from sklearn import metrics

from daskrr.errors import InputError, InputTypeError
from daskrr.learn.boosting.losses import POWERS
from daskrr.table.intake import is_lazy
from daskrr.table.target import Target, Targets, Task, as_array, check_targets

SCORES: dict[Task, tuple[str, ...]] = {
    "regression": ("r2", "rmse", "mae"),
    "classification": ("accuracy", "log_loss", "brier", "roc_auc", "average_precision"),
    "density": ("log_likelihood",),
}
_QUANTILES = [0.05, 0.5, 0.95]
#: The scores for which less is better.
LOSSES = ("rmse", "mae", "log_loss", "brier", "deviance", "pinball_loss")


def score_names(estimator: Any) -> tuple[str, ...]:
    """Those that `evaluate` gives for this estimator, fitted or not."""
    own = {"quantile": ("pinball_loss", "coverage")} | dict.fromkeys((*POWERS, "tweedie"), ("deviance",))
    return (*SCORES[estimator._task], *own.get(getattr(estimator, "loss", estimator._kind), ()))


def evaluate(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
    """The scores of a fitted estimator. Of a Dask collection, only predictions, targets and weights are fetched.

    Parameters
    ----------
    model : fitted daskrr estimator
    X : table or Dask collection
    y : array-like or Dask collection
        The true targets or labels. A density needs none.
    sample_weight : array-like or Dask collection, optional

    Returns
    -------
    dict
        Regression: `r2`, `rmse` and `mae`, each the mean over outputs. Classification: `accuracy`, `log_loss`,
        `brier`, `roc_auc` and `average_precision`. With two classes the last three are for the second class;
        with more, `brier` is summed over classes, and the last two are means of each class against the rest.
        Boosting adds what suits its loss: `deviance`; or `pinball_loss` and `coverage`, the share of targets at or
        below the quantile. A quantile forest adds the `coverage` of its 90% interval, and the mean `pinball_loss` of
        its ends and its median. Density: the mean `log_likelihood`. A score that the rows leave undefined is NaN.

    Examples
    --------
    >>> from daskrr import DecisionTreeRegressor
    >>> evaluate(DecisionTreeRegressor().fit([[0], [1]], [0, 4]), [[0], [1]], [1, 3])
    {'r2': 0.0, 'rmse': 1.0, 'mae': 1.0}
    """
    if not hasattr(type(model), "_fitted"):
        raise InputTypeError(f"evaluate takes one of daskrr's estimators, not {type(model).__name__}.")
    target = model._fitted.target
    if y is None and target.task != "density":
        raise InputError("evaluate needs y, the true targets or labels.")
    method = {"regression": "predict", "classification": "predict_proba", "density": "score_samples"}[target.task]
    options = {"quantiles": _QUANTILES} if model._kind == "quantile" else {}
    predicted = np.asarray(computed(getattr(model, method)(X, **options)))
    targets = _targets(target.task, len(predicted), y, sample_weight)
    predicted = predicted if targets.kept is None else predicted[targets.kept]
    if target.task == "regression":
        given, predicted = predicted, predicted[:, 1] if model._kind == "quantile" else predicted
        scores = _regression(targets.values, predicted, targets.weight)
        own = _of_interval if model._kind == "quantile" else _of_loss
        scores += own(model, targets.values[:, 0], given, targets.weight)
    elif target.task == "classification":
        scores = _classification(target, _places(targets, target), predicted, targets.weight)
    else:
        scores = (np.average(predicted, weights=targets.weight),)
    return dict(zip(score_names(model), map(float, scores), strict=True))


def accuracy(target: Target, predicted: Any, y: Any, sample_weight: Any) -> float:
    """Of predicted places in the classes. Labels that are all unseen score 0, unless they are of another type."""
    targets = _targets(target.task, len(predicted), y, sample_weight)
    assert targets.labels is not None and target.classes is not None
    alike = isinstance(targets.labels[0], str) == isinstance(target.classes[0], str)
    places, predicted = target.encode(targets) if alike else _places(targets, target), np.asarray(predicted)
    return float(
        np.average(places == (predicted if targets.kept is None else predicted[targets.kept]), weights=targets.weight)
    )


def computed(data: Any) -> Any:
    return data.compute() if is_lazy(data) else data


def _targets(task: Task, n_rows: int, y: Any, weight: Any) -> Targets:
    arrays = []
    for name, data in ("y", y), ("sample_weight", weight):
        arrays.append(None if data is None else as_array(computed(data), name))
        if arrays[-1] is not None and len(arrays[-1]) != n_rows:
            raise InputError(f"X has {n_rows:,} rows, but {name} has {len(arrays[-1]):,}.")
    targets = check_targets(task, n_rows, arrays[0], arrays[1], 0)
    if not len(targets.values):
        raise InputError("There are no rows to score: X is empty, or every weight is 0.")
    return targets


def _regression(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None) -> tuple[Any, ...]:
    return (
        metrics.r2_score(y, predicted, sample_weight=weight) if len(y) > 1 else np.nan,
        metrics.root_mean_squared_error(y, predicted, sample_weight=weight),
        metrics.mean_absolute_error(y, predicted, sample_weight=weight),
    )


def _of_loss(model: Any, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None) -> tuple[Any, ...]:
    if "coverage" in (names := score_names(model)):
        pinball = metrics.mean_pinball_loss(y, predicted, sample_weight=weight, alpha=model.alpha)
        return pinball, np.average(y <= predicted, weights=weight)
    if "deviance" not in names:
        return ()
    power = POWERS.get(model.loss, model.power)
    undefined = y.min() < 0 or (y.min() == 0 and power == 2)
    return (np.nan if undefined else metrics.mean_tweedie_deviance(y, predicted, sample_weight=weight, power=power),)


def _of_interval(model: Any, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None) -> tuple[Any, ...]:
    pairs = zip(predicted.T, _QUANTILES, strict=True)
    pinball = np.mean([metrics.mean_pinball_loss(y, own, sample_weight=weight, alpha=level) for own, level in pairs])
    return pinball, np.average((predicted[:, 0] <= y) & (y <= predicted[:, -1]), weights=weight)


def _places(targets: Targets, target: Target) -> np.ndarray:
    places = target.encode(targets)
    if (places < 0).all() and targets.labels is not None and target.classes is not None:
        labels, known = targets.labels[:3].tolist(), target.classes[:10].tolist()
        raise InputError(f"None of the labels, such as {labels}, is among the model's classes, {known}.")
    return places


def _classification(
    target: Target, places: np.ndarray, shares: np.ndarray, weight: np.ndarray | None
) -> tuple[Any, ...]:
    """A label that the model does not know has a probability of 0."""
    n_classes = shares.shape[1]
    own = np.where(places < 0, 0, shares[np.arange(len(places)), places])
    ranked = [k for k in ([1] if n_classes == 2 else range(n_classes)) if 0 < (places == k).sum() < len(places)]
    return (
        np.average(shares.argmax(1) == places, weights=weight),
        np.average(-np.log(np.maximum(own, np.finfo(float).eps)), weights=weight),
        np.average(target.squared_errors(places, shares), weights=weight),
        *(
            np.mean([metric(places == k, shares[:, k], sample_weight=weight) for k in ranked] or np.nan)
            for metric in (metrics.roc_auc_score, metrics.average_precision_score)
        ),
    )
