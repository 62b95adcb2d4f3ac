"""What the estimators share whose members are grown apart and averaged."""

import os
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from daskrr.errors import InputError
from daskrr.estimators.base import Classifier, Estimator, Regressor, tree_parameters
from daskrr.estimators.members import likeliest, squeezed
from daskrr.estimators.parameters import Rule, one_of
from daskrr.learn.bags import Bagging
from daskrr.learn.forest import ForestLearner
from daskrr.pipeline.fit import Outcome


@dataclass(eq=False, repr=False, kw_only=True)
class Averaged(Estimator):
    """The parameters of a tree, with scikit-learn's defaults."""

    _kind = "forest"
    #: Whether a bootstrap draws rows by their weight, as scikit-learn's forests do.
    _draws_by_weight: ClassVar[bool] = True

    splitter: str = "sampled"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float | str = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = None
    random_state: Any = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, eval_set: Any = None) -> Self:
        """Grow the members: on the active `distributed.Client`'s cluster, or else on local threads.

        Parameters
        ----------
        X : array, DataFrame (pandas, Polars), Arrow table, or Dask array or DataFrame
            Columns may be numbers, booleans, text, categories or dates, and may have gaps.
        y : array-like or Dask collection
            Targets or labels.
        sample_weight : array-like or Dask collection, optional
            Rows of weight 0 are left out unread.
        eval_set : (X, y) or (X, y, sample_weight), optional
            Held-out rows. `eval_curve_` gets their error as members are added.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, eval_set)

    def _learner(self, given: dict[str, Any]) -> ForestLearner:
        bootstrap = given["bootstrap"]
        for name in (name for name in ("oob_score", "max_samples") if bootstrap is False and given[name]):
            raise InputError(f"{name} cannot be set with bootstrap=False. Pass bootstrap=True.")
        if given["splitter"] != "best" and (given["criterion"] == "poisson" or given["ccp_alpha"]):
            name = "ccp_alpha" if given["ccp_alpha"] else "criterion='poisson'"
            raise InputError(f"{name} needs exact search. Pass splitter='best'.")
        bootstrap = bool(given["oob_score"]) if bootstrap == "auto" else bootstrap
        balanced, spared = given.get("class_weight") == "balanced_subsample", 0.15 * bool(given["oob_score"])
        bagging = Bagging(
            bootstrap,
            given["max_samples"],
            self._draws_by_weight,
            balanced,
            spared,
            "classes" * given.get("calibrate", False),
        )
        return ForestLearner(tree_parameters(given, bagging=bagging), given["n_estimators"])

    def _attributes(self, outcome: Outcome) -> dict[str, Any]:
        own = {"_origin": outcome.origin, "min_samples_leaf_": outcome.leaf_size}
        if "rotation" not in self._fixed:
            own["shrinkage_"] = outcome.chosen["shrinkage"]
        if outcome.out_of_bag is None:
            return own
        (prediction, y), classes = outcome.out_of_bag, outcome.model.target.classes
        scored = ~np.isnan(prediction[:, 0])
        if not scored.any():
            warnings.warn("No member left a row out, so oob_score_ is NaN. Add members that do.", stacklevel=6)
        if classes is None:
            found, metric = {"oob_prediction_": squeezed(prediction)}, r2_score
            pair = squeezed(y[scored]), squeezed(prediction[scored])
        else:
            found, metric = {"oob_decision_function_": prediction}, accuracy_score
            classes = classes if callable(self.oob_score) else np.arange(len(classes))
            pair = classes[y[scored]], likeliest(classes, prediction[scored])
        metric = self.oob_score if callable(self.oob_score) else metric
        return own | found | {"oob_score_": float(metric(*pair)) if scored.any() else np.nan}


@dataclass(eq=False, repr=False)
class Ensemble(Averaged):
    """With the parameters of a forest."""

    n_estimators: int = 100
    _: KW_ONLY
    bootstrap: bool | str = True
    max_samples: float | None = None
    oob_score: Any = False
    warm_start: bool = False
    shard_size: int | str = "32MB"
    checkpoint: str | os.PathLike[str] | None = None
    n_jobs: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class AveragedRegressor(Regressor, Averaged):
    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = {
        "criterion": (one_of("squared_error", "absolute_error", "poisson"),)
    }

    criterion: str = "squared_error"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class AveragedClassifier(Classifier, Averaged):
    _rules: ClassVar[dict[str, tuple[Rule, ...]]] = {"criterion": (one_of("gini", "entropy", "log_loss"),)}

    criterion: str = "gini"
    class_weight: Any = None
