"""An estimator's parameters and fitted attributes, to and from what a model file can hold."""

from collections.abc import Iterable
from dataclasses import astuple
from itertools import groupby
from typing import Any

import numpy as np

from daskrr.errors import InputTypeError
from daskrr.learn.bags import Bagging
from daskrr.pipeline.fit import Origin
from daskrr.storage.model_file import Saved

#: A checkpoint's URL may hold credentials.
_NEVER_SAVED = ("checkpoint", "checkpoint_path_")


def state_of(estimator: Any) -> Saved:
    model, name, origin = estimator._fitted, type(estimator).__name__, getattr(estimator, "_origin", None)
    if not type(estimator).__module__.startswith(f"{__package__}."):
        raise InputTypeError(f"A model file holds only daskrr's own estimators, not {name}. Use pickle for a subclass.")
    given = estimator.get_params(deep=False)
    parameters = {key: _stand_in(key, value, origin) for key, value in given.items() if key not in _NEVER_SAVED}
    attributes = {key: value for key, value in vars(estimator).items() if is_fitted(key) and key not in _NEVER_SAVED}
    if origin is not None:
        runs = [list(run) for _, run in groupby(origin.baggings, repr)]  # max_samples=1 equals max_samples=1.0.
        attributes["_origin"] = origin.seed, origin.digest, [(len(run), *astuple(run[0])) for run in runs], origin.terms
    return Saved(model, name, parameters, attributes)


def attributes_in(saved: Saved) -> dict[str, Any]:
    """Raises what Python does on content of the wrong form."""
    attributes = {key: value for key, value in saved.attributes.items() if is_fitted(key)}
    size = len(saved.model.members)
    if "_origin" in saved.attributes:
        seed, digest, runs, terms = saved.attributes["_origin"]
        baggings = [own for count, *fields in runs for own in [Bagging(*fields)] * min(count, size)]
        attributes["_origin"] = Origin(int(seed), str(digest), (*baggings, *[Bagging()] * size)[:size], dict(terms))
    return attributes


def is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _stand_in(name: str, value: Any, origin: Origin | None) -> Any:
    """What is saved for a parameter that is code, or a container of another library."""
    if name == "oob_score" and callable(value):
        return True
    if name == "scoring" and callable(value):
        return "loss"
    if name == "monotonic_cst" and value is not None:
        return dict(value.items()) if hasattr(value, "items") else list(value)
    if isinstance(value, np.random.RandomState):
        return origin.seed if origin else None
    if name == "categorical_features" and isinstance(value, Iterable) and not isinstance(value, np.ndarray | tuple):
        return list(value)
    return value
