"""What every estimator shares: a fitted `Model`, and the ways to apply it."""

import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import r2_score

from daskrr.ensemble.model import Model
from daskrr.estimators.parameters import RULES, Rule, as_bytes, checked
from daskrr.estimators.saving import save
from daskrr.estimators.scores import accuracy, computed
from daskrr.graph.predict import apply_now
from daskrr.graph.source import Source
from daskrr.storage.atomic import StorageOptions
from daskrr.table.intake import is_lazy
from daskrr.table.target import Task, as_array


class Estimator(BaseEstimator):
    _task: ClassVar[Task]
    #: Rules for the parameters that differ from `RULES`, or are not there.
    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = {}

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of `__init__` unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @property
    def _fitted(self) -> Model:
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
        return parameters

    def _source(self, X: Any, y: Any, sample_weight: Any = None) -> Source:
        """Beside an in-memory X, lazy targets and weights are small enough to compute."""
        if y is None and self._task != "density":
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not is_lazy(X):
            y, sample_weight = computed(y), computed(sample_weight)
        y = y if y is None or is_lazy(y) else as_array(y, "y")
        if self._task == "classification" and y.ndim == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected. It is read as one label for each row."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return Source(X, y, sample_weight)

    def _eval_source(self, eval_set: Any) -> Source | None:
        if isinstance(eval_set, list) and len(eval_set) == 1:
            eval_set = eval_set[0]
        if eval_set is not None and not (isinstance(eval_set, tuple | list) and len(eval_set) == 2):
            raise TypeError("eval_set must be one pair (X, y).")
        return None if eval_set is None else self._source(*eval_set)

    def _adopt(self, model: Model, **attributes: Any) -> None:
        """Replace all fitted state in one step, so that a failed fit leaves the last one whole."""
        attributes |= {"_model": model, "n_features_in_": len(model.schema.columns)}
        if model.schema.named:
            attributes["feature_names_in_"] = np.array(model.schema.names, object)
        if model.target.n_classes:
            attributes |= {"classes_": model.target.classes, "n_classes_": model.target.width, "n_outputs_": 1}
        elif self._task == "regression":
            attributes["n_outputs_"] = model.target.width
        for name in [name for name in self.__dict__ if name.endswith("_") and not name.startswith("_")]:
            del self.__dict__[name]
        self.__dict__.update(attributes)

    def _predict(self, X: Any, present: Callable[[np.ndarray], np.ndarray], names: Sequence[Any] = ()) -> Any:
        model = self._fitted
        if is_lazy(X):
            from daskrr.graph.lazy import predict_lazily

            return predict_lazily(model, X, present, names)
        table = model.schema.select(X, type(self).__name__)
        return present(apply_now(model, model.predict, table, getattr(self, "n_jobs", None)))

    def apply(self, X: Any) -> Any:
        """The leaf of each row (a row of the result) in each member (a column). Leaves count from 0."""
        model = self._fitted
        if is_lazy(X):
            from daskrr.graph.lazy import leaves_lazily

            return leaves_lazily(model, X)
        table = model.schema.select(X, type(self).__name__)
        return apply_now(model, model.leaves, table, getattr(self, "n_jobs", None))

    def save(self, path: str | os.PathLike[str], storage_options: StorageOptions = None) -> None:
        """Write one file with no pickle in it, to a local path or an fsspec URL. `daskrr.load` reads it."""
        save(self, path, storage_options)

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
        """One number for each row, or one for each row and output. Lazy if `X` is a Dask collection."""
        return self._predict(X, squeezed, range(self._fitted.target.width))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². Of a Dask collection, only the predictions, targets and weights are fetched."""
        predicted = computed(self.predict(X))
        weight = None if sample_weight is None else as_array(computed(sample_weight), "sample_weight")
        return float(r2_score(as_array(computed(y), "y"), predicted, sample_weight=weight))


class Classifier(ClassifierMixin, Estimator):
    _task = "classification"

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row. Lazy if `X` is a Dask collection."""
        return self._predict(X, partial(likeliest, self._fitted.target.classes))

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of each class, in the order of `classes_`. Lazy if `X` is a Dask collection."""
        return self._predict(X, np.asarray, self.classes_ if self._fitted else ())

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. Of a Dask collection, only the predictions, labels and weights are fetched."""
        target = self._fitted.target
        return accuracy(
            target, computed(self._predict(X, partial(likeliest, np.arange(target.width)))), y, sample_weight
        )


def squeezed(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values


def likeliest(classes: Any, probabilities: np.ndarray) -> np.ndarray:
    return classes[probabilities.argmax(1)]
