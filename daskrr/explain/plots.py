"""Plots of a fitted model. Matplotlib is optional, so it is imported only to draw."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from daskrr.errors import InputError, InputTypeError
from daskrr.explain.wording import printable
from daskrr.table.intake import as_table, is_frame, is_lazy
from daskrr.table.target import as_array

#: Matplotlib would read a name such as "$ in, $ out" as a formula.
_AS_TEXT = {"parse_math": False, "usetex": False}
_LONGEST_NAME = 40
_MOST_POINTS = 2000


def importances(model: Any, top: int | None = 20, *, ax: Any = None) -> Any:
    """Draw bars for the most important columns, with their spread over members.

    Parameters
    ----------
    model : fitted estimator
    top : int or None, default=20
        How many columns; None for all.
    ax : Matplotlib axes, optional

    Returns
    -------
    Matplotlib axes
    """
    if top is not None and not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"top must be an integer of at least 1, or None. Got {top!r} instead.")
    shares, spread = model.feature_importances_, getattr(model, "feature_importances_std_", None)
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(len(shares))])
    shown = np.argsort(-shares, kind="stable")[:top]
    ax = ax or _new_axes(1.2 + 0.26 * len(shown))
    whiskers = None if spread is None else [np.minimum(spread, shares)[shown], spread[shown]]
    ax.barh(range(len(shown)), shares[shown], xerr=whiskers, error_kw={"ecolor": "0.25", "elinewidth": 1})
    ax.set_yticks(range(len(shown)), [_label(names[j]) for j in shown], **_AS_TEXT)
    ax.set(xlabel="Share of the decrease in impurity", xlim=(0, None), ylim=(len(shown) - 0.4, -0.6))
    return ax


def error_curve(model: Any, *, ax: Any = None, label: str | None = None) -> Any:
    """Draw the held-out error against the number of members or rounds.

    Parameters
    ----------
    model : estimator that was fitted with an `eval_set`
    ax : Matplotlib axes, optional
    label : str, optional
        For the legend.

    Returns
    -------
    Matplotlib axes
    """
    check_is_fitted(model)
    if not hasattr(model, "eval_curve_"):
        raise InputError("The model has no eval_curve_. Fit it with eval_set=(X_test, y_test).")
    ax, curve = ax or _new_axes(3.6), model.eval_curve_
    ax.plot(np.arange(1, len(curve) + 1), curve, label=label, marker="o" if len(curve) == 1 else None)
    ax.locator_params(axis="x", integer=True)
    if hasattr(model, "learning_rate"):
        ax.set(xlabel="Rounds", ylabel="Held-out loss")
    else:
        ax.set(xlabel="Members", ylabel=f"Held-out {'Brier score' if is_classifier(model) else 'mean squared error'}")
    return ax


def surface(
    model: Any, X: Any, y: Any = None, *, columns: Any = None, resolution: int = 200, ax: Any = None, **style: Any
) -> Any:
    """The model's predictions over two columns of `X`, with the rows of `X` as points.

    Parameters
    ----------
    model : fitted estimator or pipeline
        A regressor shows its prediction, a classifier of two classes its probability of the second, one of
        more classes its likeliest, and a density its logarithm.
    X : array or DataFrame
        Sets the ranges. Each other column is held at its median, or for text its commonest value.
    y : array-like, optional
        Colours the points, on the surface's scale.
    columns : two names or positions, optional
        Needed if `X` has more than two columns.
    resolution : int, default=200
        Grid points along each side.
    ax : Matplotlib axes, optional
    **style
        Passed to `Axes.pcolormesh`: `cmap`, `vmin`, `vmax` and so on. The mesh is `ax.collections[0]`.

    Returns
    -------
    Matplotlib axes
    """
    import pandas as pd

    if is_lazy(X) or is_lazy(y):
        raise InputTypeError("surface takes rows in memory. Pass a sample, such as X.head(2000).")
    table = as_table(X)
    frame = table if is_frame(table) else pd.DataFrame(table)
    pair = _pair(frame, columns)
    points = frame.iloc[:, pair].to_numpy(np.float64, na_value=np.nan)
    across, up = (_span(values, resolution) for values in points.T)
    grid = _typical_row(frame).iloc[np.zeros(resolution**2, int)].reset_index(drop=True)
    for j, values in zip(pair, np.meshgrid(across, up), strict=True):
        grid.isetitem(j, values.ravel())
    heights = _heights(model, grid if is_frame(table) else grid.to_numpy())

    ax, some = ax or _new_axes(5), slice(None, None, -(-len(points) // _MOST_POINTS))
    mesh = ax.pcolormesh(across, up, heights.reshape(resolution, resolution), rasterized=True, **style)
    colours = "black" if y is None else mesh.to_rgba(_shades(model, y, len(points))[some])
    ax.scatter(*points[some].T, s=4 if y is None else 12, color=colours, edgecolors="white", linewidths=0.3)
    for set_label, j in zip((ax.set_xlabel, ax.set_ylabel), pair, strict=True):
        set_label(_label(frame.columns[j] if is_frame(table) else f"x{j}"), **_AS_TEXT)
    return ax


def _new_axes(height: float) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need Matplotlib. Install it with: pip install matplotlib") from error
    return pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]


def _label(name: Any) -> str:
    text = printable(str(name))
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME // 2]}…{text[1 - _LONGEST_NAME // 2 :]}"


def _pair(frame: Any, columns: Any) -> list[int]:
    """The positions of the two columns to draw."""
    names = frame.columns.tolist()
    columns = names if columns is None else columns
    if isinstance(columns, str) or len(columns) != 2:
        raise InputError("A surface needs two columns of X. Name them with columns=(across, up).")
    pair = [names.index(column) if column in names else column for column in columns]
    for j in pair:
        if not (isinstance(j, Integral) and 0 <= int(j) < len(names)):
            raise InputError(f"columns has {j!r}, which is not the name or position of a column of X.")
        if frame.dtypes.iloc[j].kind not in "biuf" or frame.iloc[:, j].isna().all():
            raise InputError(f"Column {names[j]!r} does not hold numbers, so it cannot be a side of a surface.")
    if pair[0] == pair[1]:
        raise InputError(f"columns names {names[pair[0]]!r} twice. Name two different columns.")
    return pair


def _span(values: np.ndarray, resolution: int) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.02 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, resolution)


def _typical_row(frame: Any) -> Any:
    """Each cell is one that the column holds, so the row keeps the columns' types."""
    row = frame.iloc[:1].copy()
    for j in range(frame.shape[1]):
        known = frame.iloc[:, j].dropna()
        if len(known):
            ordered = known.dtype.kind in "iufMm"
            row.isetitem(j, (known.sort_values().iloc[[len(known) // 2]] if ordered else known.mode()[:1]).array)
    return row


def _heights(model: Any, grid: Any) -> np.ndarray:
    if is_classifier(model):
        chances = model.predict_proba(grid)
        return chances[:, 1] if chances.shape[1] == 2 else chances.argmax(1)
    heights = np.asarray(model.predict(grid) if hasattr(model, "predict") else model.score_samples(grid))
    if heights.size != len(grid):
        raise InputError(f"A surface shows one output, but the model has {heights.shape[1]}.")
    return heights


def _shades(model: Any, y: Any, n_rows: int) -> np.ndarray:
    y = as_array(y, "y").ravel()
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but y has {len(y):,}.")
    return (np.searchsorted(model.classes_, y) if is_classifier(model) else y).astype(np.float64)
