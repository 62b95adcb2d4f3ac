"""Check an estimator's parameters. A name means the same, and allows the same, on every estimator that has it."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from daskrr.errors import InputError

#: What is allowed, in words, and a test of it.
Rule = tuple[str, Callable[[Any], bool]]


def whole(least: int) -> Rule:
    return f"an integer of at least {least}", lambda value: _is(value, Integral) and value >= least


def between(low: float, high: float, ends: str = "[]") -> Rule:
    def test(value: Any) -> bool:
        inside = _is(value, Real) and (low < value < high or (value, "[") == (low, ends[0]))
        return inside or (_is(value, Real) and (value, "]") == (high, ends[1]))

    return f"a number in {ends[0]}{low}, {high}{ends[1]}", test


def share(ends: str = "(]") -> Rule:
    return (
        f"a float in {ends[0]}0, 1{ends[1]}",
        lambda value: not _is(value, Integral) and between(0, 1, ends)[1](value),
    )


def one_of(*choices: str | None) -> Rule:
    return ", ".join(map(repr, choices)), lambda value: (value is None or isinstance(value, str)) and value in choices


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def as_bytes(size: int | str) -> int:
    if size in ("32MB", "128MB"):  # The defaults, which should not cost the import of Dask.
        return int(size[:-2]) * 1_000_000
    from dask.utils import parse_bytes

    return parse_bytes(size)


def _is_size(value: Any) -> bool:
    try:
        return (isinstance(value, str) or _is(value, Integral)) and as_bytes(value) >= 1000
    except ValueError:
        return False


def _are_weights(value: Any) -> bool:
    return isinstance(value, Mapping) and all(_is(w, Real) and 0 <= w < math.inf for w in value.values())


def _are_signs(value: Any) -> bool:
    if hasattr(value, "items") and not all(isinstance(key, str) or _is(key, Integral) for key in dict(value)):
        return False
    signs = dict(value).values() if hasattr(value, "items") else value if isinstance(value, Collection) else [None]
    return all(_is(sign, Real) and sign in (-1, 0, 1) for sign in signs)


NONE = one_of(None)
FLAG: Rule = "True, False", lambda value: isinstance(value, bool | np.bool_)
NOT_NEGATIVE = between(0, math.inf, "[)")

RULES: dict[str, tuple[Rule, ...]] = {
    "n_estimators": (whole(1),),
    "rotation": (one_of("guided", "haar", "none"),),
    "splitter": (one_of("sampled", "random", "best"),),
    "max_depth": (whole(1), NONE),
    "min_samples_split": (whole(2), share()),
    "min_samples_leaf": (whole(1), share("()"), one_of("auto")),
    "max_leaf_nodes": (whole(2), NONE),
    "min_weight_fraction_leaf": (between(0, 0.5),),
    "min_impurity_decrease": (NOT_NEGATIVE,),
    "ccp_alpha": (NOT_NEGATIVE,),
    "max_features": (whole(1), share(), one_of("auto", "sqrt", "log2", None)),
    "bootstrap": (FLAG, one_of("auto")),
    "max_samples": (whole(1), share(), NONE),
    "oob_score": (FLAG, ("a function of (y, prediction)", callable)),
    "class_weight": (
        ("a dict of weights that are 0 or more", _are_weights),
        one_of("balanced", "balanced_subsample", None),
    ),
    "categorical_features": (
        (
            "a list of names or positions, a mask",
            lambda value: isinstance(value, Iterable) and not isinstance(value, str),
        ),
        NONE,
    ),
    "monotonic_cst": (("a list of 1, 0 or -1 for each column, a dict of those by name or position", _are_signs), NONE),
    "warm_start": (FLAG,),
    "calibrate": (FLAG,),
    "shard_size": (("a number of bytes or a text such as '128MB', of at least 1 kB", _is_size),),
    "checkpoint": (("a folder or URL", lambda value: isinstance(value, str | os.PathLike) and value != ""), NONE),
    "n_jobs": (("an integer other than 0", lambda value: _is(value, Integral) and value != 0), NONE),
    "random_state": (whole(0), ("a RandomState", lambda value: isinstance(value, np.random.RandomState)), NONE),
    "verbose": (whole(0), FLAG),
}


def checked(owner: str, parameters: Mapping[str, Any], rules: Mapping[str, tuple[Rule, ...]]) -> dict[str, Any]:
    """The parameters, with NumPy's scalars as Python's."""
    for name, value in parameters.items():
        if not any(test(value) for _, test in rules[name]):
            allowed = " or ".join(words for words, _ in rules[name])
            raise InputError(f"The {name!r} parameter of {owner} must be {allowed}. Got {value!r} instead.")
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in parameters.items()}


def seed_of(random_state: Any) -> int | None:
    return int(random_state.randint(2**31)) if isinstance(random_state, np.random.RandomState) else random_state
