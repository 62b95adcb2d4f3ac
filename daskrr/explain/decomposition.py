"""Split a regressor's squared error into bias and variance, by refitting it on other training sets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor

from daskrr.errors import InputError, InputTypeError
from daskrr.estimators.averaged import Averaged
from daskrr.estimators.parameters import NONE, RULES, checked, seed_of, whole
from daskrr.execution.attempts import attempts
from daskrr.execution.runner import active_client, fetch
from daskrr.table.intake import Table, as_table, is_frame, is_lazy, take_rows
from daskrr.table.target import as_array, check_targets

_RULES = RULES | {"n_refits": (whole(2),), "train_size": (whole(1), NONE)}


@dataclass(frozen=True, eq=False)
class BiasVariance:
    """`rows` has these columns for each test row, and `mean` has them on average.

    error
        The expected squared error, `bias2 + variance`.
    bias2
        The squared bias, with the noise unless the true function was given. The estimate is unbiased, so for
        one row it can fall below 0.
    variance
        Of the prediction, over training sets and seeds.
    tree_variance, correlation
        σ², one member's variance, and ρ, the correlation of two members of one fit. They are NaN unless the
        model is a daskrr forest. The average ρ weights each row by its σ².
    """

    rows: pd.DataFrame
    mean: pd.Series

    def variance_with(self, n_estimators: float) -> float:
        """ρσ² + (1 − ρ)σ²/M: the average variance that a forest of M members would have."""
        rho = self.mean["correlation"]
        return float(self.mean["tree_variance"] * (rho + (1 - rho) / n_estimators))


def bias_variance(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any = None,
    *,
    truth: Callable[[Any], Any] | None = None,
    n_refits: int = 20,
    train_size: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> BiasVariance:
    """Refit a regressor on training sets drawn from `X` and `y`. Each refit is one Dask task.

    Parameters
    ----------
    estimator : regressor of one output
        It is cloned, and each refit gets its own `random_state`.
    X, y : array or DataFrame, in memory
        The rows to draw from.
    X_test, y_test
        The rows to measure on.
    truth : function of `X_test`, optional
        The target without its noise, in place of `y_test`.
    n_refits : int, default=20
    train_size : int, optional
        Rows in each training set; by default as many as `X` has. The sets share no row if `X` has enough
        for that, and are bootstrap samples otherwise.
    n_jobs : int, optional
        Local threads, when no client is active.
    random_state : int or RandomState, optional

    Returns
    -------
    BiasVariance

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from daskrr import RandomForestRegressor
    >>> X, y = make_friedman1(2200, random_state=0)
    >>> found = bias_variance(RandomForestRegressor(10), X[200:], y[200:], X[:200], y[:200], train_size=100)
    >>> bool(found.mean["variance"] < found.mean["tree_variance"])
    True
    """
    given = {"n_refits": n_refits, "train_size": train_size, "n_jobs": n_jobs, "random_state": random_state}
    checked("bias_variance", given, _RULES)
    if not is_regressor(estimator):
        raise InputTypeError(f"bias_variance splits a squared error, so it needs a regressor, not {estimator!r}.")
    if (y_test is None) == (truth is None):
        raise InputError("Pass either y_test or truth, the function that gives the target without noise.")
    if any(map(is_lazy, (X, y, X_test, y_test))):
        raise InputTypeError("bias_variance takes rows in memory, as each refit is one task. Compute a sample first.")
    table, test = as_table(X), as_table(X_test)
    y, wanted = _column(y, len(table), "y"), _column(truth(X_test) if truth else y_test, len(test), "y_test")

    rng, size = np.random.default_rng(seed_of(random_state)), train_size or len(y)
    sets = rng.choice(len(y), (n_refits, size), replace=n_refits * size > len(y))
    models = [_seeded(estimator, int(seed)) for seed in rng.integers(2**31, size=n_refits)]

    for attempt in attempts(active_client(), n_jobs):
        with attempt as runner:
            data = runner.put("rows", (table, y, test))
            refits = fetch(runner, "refit", _refit, [(data, *own) for own in zip(models, sets, strict=True)])
    predictions, scatters, counts = map(np.array, zip(*refits, strict=True))
    return _decompose(predictions, scatters.mean(0), counts[0], wanted, test.index if is_frame(test) else None)


def _column(values: Any, n_rows: int, name: str) -> np.ndarray:
    array = as_array(values, name)
    if len(array) != n_rows or array.size != n_rows or not n_rows:
        raise InputError(f"{name} must have one number for each of {n_rows:,} rows, but its shape is {array.shape}.")
    return check_targets("regression", n_rows, array, None, 0).values[:, 0]


def _seeded(estimator: Any, seed: int) -> Any:
    """A clone for one refit, which gets one thread."""
    changes = {"random_state": seed, "n_jobs": 1}
    ends = {name: name.rpartition("__")[2] for name in estimator.get_params()}
    return clone(estimator).set_params(**{name: changes[end] for name, end in ends.items() if end in changes})


def _refit(data: tuple[Table, np.ndarray, Table], model: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The predictions, their variance among the members, and the number of members."""
    table, y, test = data
    model = clone(model).fit(take_rows(table, rows), y[rows])
    prediction, members = np.ravel(model.predict(test)), model.estimators_ if isinstance(model, Averaged) else []
    if len(members) < 2:
        return prediction, np.full(len(test), np.nan), 1
    squares = sum((member.predict(test) - prediction) ** 2 for member in members)
    return prediction, np.asarray(squares) / (len(members) - 1), len(members)


def _decompose(
    predictions: np.ndarray, scatter: np.ndarray, count: int, wanted: np.ndarray, index: Any
) -> BiasVariance:
    """Members of one fit scatter by (1 − ρ)σ². What their mean's variance has beyond a `count`th of that is ρσ²."""
    error, variance = ((predictions - wanted) ** 2).mean(0), predictions.var(0, ddof=1)
    shared = variance - scatter / count
    terms = {"error": error, "bias2": error - variance, "variance": variance, "tree_variance": shared + scatter}
    rows = pd.DataFrame(terms | {"correlation": shared}, index)
    mean = rows.mean()
    rows["correlation"] /= rows["tree_variance"]
    mean["correlation"] /= mean["tree_variance"] or np.nan
    return BiasVariance(rows, mean)
