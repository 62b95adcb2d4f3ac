"""`daskrr.load`."""

import os
from typing import Any

from daskrr.estimators import boosting, density, forests, quantile, rotation, trees
from daskrr.estimators.state import attributes_in
from daskrr.storage.atomic import StorageOptions
from daskrr.storage.model_file import read_model, unloadable

#: The estimators that a file may name.
_ESTIMATORS = {
    name: getattr(module, name)
    for module in (boosting, density, forests, quantile, rotation, trees)
    for name in module.__all__
}


def load(path: str | os.PathLike[str], storage_options: StorageOptions = None) -> Any:
    """Read the fitted estimator that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A local path or an fsspec URL. Changing the file later does not change the estimator.
    storage_options : dict, optional
        For fsspec.

    Returns
    -------
    estimator

    Raises
    ------
    ModelFileError
        If the file is cut short, altered, of a newer format, or not a model.
    """
    saved = read_model(path, storage_options)
    kind, model = _ESTIMATORS.get(saved.estimator), saved.model
    if kind is None or (kind._task, kind._kind) != (model.target.task, model.kind):
        raise unloadable(path, f"this daskrr has no {saved.estimator} of a {model.kind} model for {model.target.task}")
    estimator = kind()
    if unknown := sorted(set(saved.parameters) - set(estimator.get_params(deep=False))):
        raise unloadable(path, f"this daskrr has no parameter {unknown[0]!r}. Upgrade to daskrr {saved.version}")
    try:
        attributes = attributes_in(saved)
    except (TypeError, ValueError):
        raise unloadable(path, "it holds an invalid origin") from None
    estimator.set_params(**saved.parameters)._adopt(model, **attributes)
    return estimator
