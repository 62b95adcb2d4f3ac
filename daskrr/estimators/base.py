"""What every estimator shares: a fitted `Model`, and the ways to apply it."""

import os
import reprlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import r2_score

from daskrr.errors import InputError, InputTypeError
from daskrr.estimators.members import FittedMember, likeliest, squeezed
from daskrr.estimators.parameters import RULES, Rule, as_bytes, checked, seed_of
from daskrr.estimators.scores import accuracy, computed
from daskrr.estimators.state import is_fitted, state_of
from daskrr.execution.runner import active_client
from daskrr.learn.learner import Learner
from daskrr.learn.monotonic import as_constraints
from daskrr.learn.plan import TreeParameters
from daskrr.model.base import Model
from daskrr.model.folds import Leaves, Predictions
from daskrr.monitoring import watch
from daskrr.pipeline.apply import apply
from daskrr.pipeline.fit import Job, Outcome, fit
from daskrr.pipeline.parts import Data
from daskrr.pipeline.survey import Encoding
from daskrr.storage.atomic import StorageOptions
from daskrr.storage.model_file import write_model
from daskrr.table.intake import is_lazy
from daskrr.table.target import Task, as_array


class Estimator(BaseEstimator):
    """A subclass is a dataclass of its parameters, and turns those into a `Learner`."""

    _task: ClassVar[Task]
    #: The `Model.kind` that it fits.
    _kind: ClassVar[str]
    #: Rules for the parameters that differ from `RULES`, or are not there.
    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = {}
    #: The values of the parameters that this estimator does not offer.
    _fixed: ClassVar[dict[str, Any]] = {}

    def _learner(self, given: dict[str, Any]) -> Learner:
        raise NotImplementedError

    def _attributes(self, outcome: Outcome) -> dict[str, Any]:
        """The fitted attributes that are this family's own."""
        return {}

    def _fit(self, X: Any, y: Any, sample_weight: Any, eval_set: Any, **options: Any) -> Any:
        """`_learner` gets the `options` among the parameters."""
        given, warm = self._checked_parameters() | self._fixed | options, None
        if given.get("warm_start") and self.__sklearn_is_fitted__():
            if not hasattr(self, "_origin"):
                raise InputError("This model's file does not say what a warm start needs. Set warm_start=False.")
            warm = self._origin, self._fitted.members
            if given["n_estimators"] != "auto" and given["n_estimators"] < len(warm[1]):
                raise InputError(f"With warm_start, n_estimators must be at least the {len(warm[1])} members fitted.")
        job = Job(
            type(self).__name__,
            self._learner(given),
            Encoding(self._task, given.get("categorical_features"), given.get("class_weight"), given["shard_size"]),
            seed_of(given["random_state"]),
            given["n_jobs"],
            self._eval_data(eval_set),
            bool(given.get("oob_score")),
            given.get("checkpoint"),
            warm,
            self._set_parameters(),
        )
        data, client = self._data(X, y, sample_weight), active_client()

        def conclude(outcome: Outcome) -> None:
            found: dict[str, Any] = {"eval_curve_": outcome.eval_curve, "checkpoint_path_": outcome.checkpoint_url}
            found |= {"target_name_": _name_of(y), "n_samples_": outcome.n_rows, "n_resumed_": outcome.n_resumed}
            found |= {"trained_at_": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
            found = {name: value for name, value in found.items() if value is not None}
            self._adopt(outcome.model, **found, **self._attributes(outcome))

        with watch(int(given["verbose"]), client) as watcher:
            fit(job, data, client, watcher, conclude)
        return self

    def _set_parameters(self) -> dict[str, str]:
        """Those that are not at their defaults, as short text. A checkpoint's URL may hold credentials."""
        usual = type(self).__dataclass_fields__  # type: ignore[attr-defined]
        texts = {
            name: getattr(own, "__name__", None) or reprlib.repr(own)
            for name, own in self.get_params(deep=False).items()
        }
        shown = (name for name in texts if name in usual and name not in ("verbose", "checkpoint"))
        return {name: texts[name] for name in shown if texts[name] != reprlib.repr(usual[name].default)}

    @property
    def _fitted(self) -> Any:
        """The `Model`, of this estimator's kind."""
        if "_model" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _checked_parameters(self) -> dict[str, Any]:
        parameters = checked(type(self).__name__, self.get_params(deep=False), RULES | self._rules)
        if "shard_size" in parameters:
            parameters["shard_size"] = as_bytes(parameters["shard_size"])
        if "monotonic_cst" in parameters:
            parameters["monotonic_cst"] = as_constraints(parameters["monotonic_cst"])
        return parameters

    def _data(self, X: Any, y: Any, sample_weight: Any = None) -> Data:
        """Beside an in-memory X, lazy targets and weights are small enough to compute."""
        if y is None and self._task != "density":
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not is_lazy(X):
            y, sample_weight = computed(y), computed(sample_weight)
        y = y if y is None or is_lazy(y) else as_array(y, "y")
        if y is not None and y.ndim == 2 and y.shape[1] == 1 and not self.__sklearn_tags__().target_tags.multi_output:
            message = "A column-vector y was passed when a 1d array was expected. It is read as one value for each row."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        return Data(X, y, sample_weight)

    def _eval_data(self, eval_set: Any) -> Data | None:
        if isinstance(eval_set, list) and len(eval_set) == 1:
            eval_set = eval_set[0]
        if _are_sets(eval_set) or not (
            eval_set is None or (isinstance(eval_set, tuple | list) and len(eval_set) in (2, 3))
        ):
            raise InputTypeError("eval_set must be one pair (X, y), or (X, y, sample_weight).")
        return None if eval_set is None else self._data(*eval_set)

    def _adopt(self, model: Model, **attributes: Any) -> None:
        """Replace all fitted state in one step, so that a failed fit leaves the last one whole."""
        attributes |= {"_model": model, "n_features_in_": len(model.schema.columns)}
        if model.schema.named:
            attributes["feature_names_in_"] = np.array(model.schema.names, object)
        if model.target.n_classes:
            attributes |= {"classes_": model.target.classes, "n_classes_": model.target.width, "n_outputs_": 1}
        elif self._task == "regression":
            attributes["n_outputs_"] = model.target.width
        for name in [name for name in self.__dict__ if is_fitted(name)]:
            del self.__dict__[name]
        self.__dict__.update(attributes)

    def _predict(self, X: Any, present: Callable[..., np.ndarray], names: Sequence[Any] = (), model: Any = None) -> Any:
        return apply(
            model or self._fitted, Predictions(present), X, getattr(self, "n_jobs", None), type(self).__name__, names
        )

    def apply(self, X: Any) -> Any:
        """Find the leaf that each row reaches in each member.

        Parameters
        ----------
        X : table or Dask collection

        Returns
        -------
        array of shape (n_rows, n_members), or a lazy collection
            Leaves count from 0.
        """
        model, n_jobs = self._fitted, getattr(self, "n_jobs", None)
        return apply(model, Leaves(), X, n_jobs, type(self).__name__, range(len(model.members)))

    def save(self, path: str | os.PathLike[str], storage_options: StorageOptions = None) -> None:
        """Write one file with no pickle in it, which `daskrr.load` reads.

        Parameters
        ----------
        path : str or path
            A local path or an fsspec URL. An old file is replaced only once the new one is whole.
        storage_options : dict, optional
            For fsspec. They are not saved.
        """
        write_model(path, state_of(self), storage_options)

    @property
    def estimators_(self) -> list[FittedMember]:
        """The members in order, each with its `predict` and its `rotation` matrix."""
        return [FittedMember(self._fitted, index) for index in range(len(self._fitted.members))]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Mean decrease in impurity for each input column, summing to 1 (or all 0 if nothing was split)."""
        return self._fitted.importances[0].copy()

    @property
    def feature_importances_std_(self) -> np.ndarray:
        """The standard deviation of the importances over members."""
        return self._fitted.importances[1].copy()


class Regressor(RegressorMixin, Estimator):
    _task = "regression"

    def predict(self, X: Any) -> Any:
        """Predict the target of each row.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_outputs), or a lazy collection
        """
        return self._predict(X, squeezed, range(self._fitted.target.width))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions. Of a Dask collection, only those, the targets and the weights are fetched.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.
        y : array-like or Dask collection
        sample_weight : array-like or Dask collection, optional

        Returns
        -------
        float
            R².
        """
        predicted = computed(self.predict(X))
        weight = None if sample_weight is None else as_array(computed(sample_weight), "sample_weight")
        return float(r2_score(as_array(computed(y), "y"), predicted, sample_weight=weight))


class Classifier(ClassifierMixin, Estimator):
    _task = "classification"

    def predict(self, X: Any) -> Any:
        """Predict the likeliest class of each row.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        array of shape (n_rows,), or a lazy collection
        """
        return self._predict(X, partial(likeliest, self._fitted.target.classes))

    def predict_proba(self, X: Any) -> Any:
        """Predict each row's probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        array of shape (n_rows, n_classes), or a lazy collection
        """
        return self._predict(X, np.asarray, self.classes_ if self._fitted else ())

    def predict_log_proba(self, X: Any) -> Any:
        """Take the logarithm of `predict_proba`.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.

        Returns
        -------
        array of shape (n_rows, n_classes), or a lazy collection
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions. Of a Dask collection, only those, the labels and the weights are fetched.

        Parameters
        ----------
        X : table or Dask collection
            With the columns that `fit` had.
        y : array-like or Dask collection
        sample_weight : array-like or Dask collection, optional

        Returns
        -------
        float
            Accuracy.
        """
        target = self._fitted.target
        return accuracy(
            target, computed(self._predict(X, partial(likeliest, np.arange(target.width)))), y, sample_weight
        )


def _name_of(y: Any) -> str | None:
    """A Series's. A Dask array's `name` is that of its tasks."""
    name = None if hasattr(y, "numblocks") else getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def _are_sets(given: Any) -> bool:
    """As in LightGBM's `eval_set=[(X, y), (X_other, y_other)]`."""
    return isinstance(given, list | tuple) and all(
        isinstance(own, tuple) and own and getattr(own[0], "ndim", 0) == 2 for own in given
    )


def tree_parameters(given: dict[str, Any], **others: Any) -> TreeParameters:
    return TreeParameters(**{own.name: given[own.name] for own in fields(TreeParameters) if own.name in given} | others)
