"""What each column adds to each prediction."""

from numbers import Integral
from typing import Any

import numpy as np

from daskrr.errors import InputError, InputTypeError
from daskrr.estimators.base import Estimator
from daskrr.estimators.scores import computed
from daskrr.model.contributions import Contributions
from daskrr.pipeline.apply import apply
from daskrr.table.intake import is_frame
from daskrr.table.target import Target


def contributions(model: Any, X: Any, background: Any, output: Any = None) -> Any:
    """Estimate Shapley values for the model's own columns, against some typical rows.

    Each row of the result sums to the model's output before any link: a regressor's prediction, boosting's raw score,
    or a forest classifier's uncalibrated mean. A row gets the same values in any batch.

    Parameters
    ----------
    model : fitted daskrr forest, tree or boosted model
    X : table or Dask collection
        The rows to explain.
    background : table or Dask collection
        The rows that stand for "unknown", such as 100 to 1,000 of the training rows. They are brought into memory.
    output : label or int, optional
        The class, or the position of a regressor's output. With two classes the default is the second.

    Returns
    -------
    array or DataFrame of shape (n_rows, n_columns + 1), or a lazy collection
        The last column, `base_value`, is the mean output on the background.

    Examples
    --------
    >>> from daskrr import DecisionTreeRegressor
    >>> X = [[0, 5], [1, 5]]
    >>> contributions(DecisionTreeRegressor().fit(X, [10, 20]), [[1, 5]], background=X)
    array([[ 5.,  0., 15.]])
    """
    if not isinstance(model, Estimator):
        raise InputTypeError(f"contributions takes one of daskrr's estimators, not {type(model).__name__}.")
    fitted, owner = getattr(model._fitted, "unlinked", model._fitted), type(model).__name__
    place = _place_of(output, fitted.target)
    try:
        fold = Contributions.of(fitted, fitted.schema.select(computed(background), owner), place)
    except InputError as error:
        raise error if fitted.kind in ("quantile", "density") else type(error)(f"In background: {error}") from None
    names = [*fitted.schema.names, "base_value"]
    while names[-1] in fitted.schema.names:
        names[-1] += "_"
    found = apply(fitted, fold, X, getattr(model, "n_jobs", None), owner, names, cost=fold.cost)
    if not is_frame(X):
        return found
    import pandas as pd

    labels = {str(label): label for label in X.columns}
    if fitted.schema.is_positional and not labels.keys() >= set(fitted.schema.names):
        labels = dict(zip(names, X.columns, strict=False))
    return pd.DataFrame(found, X.index, [labels.get(name, name) for name in names])


def _place_of(output: Any, target: Target) -> int:
    choices = list(range(target.width)) if target.classes is None else target.classes.tolist()
    if output is None and target.width <= (2 if target.n_classes else 1):
        return target.width - 1
    if target.classes is not None and output is not None and np.ndim(output) == 0:
        if (place := int(target.places_of(np.fromiter([output], object))[0])) >= 0:
            return place
        choices = choices if isinstance(choices[0], str) else []  # A number beside numbers would be a doubtful place.
    if isinstance(output, Integral) and 0 <= int(output) < len(choices):
        return int(output)
    known = list(range(target.width)) if target.classes is None else target.classes.tolist()
    raise InputError(f"output must be one of {known[:20]}{' ...' * (len(known) > 20)}. Got {output!r}.")
