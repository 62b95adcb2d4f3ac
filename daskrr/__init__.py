"""Random rotation ensembles on Dask.

Names are imported on first use: the scheduler and `daskrr --help` import this package and need none of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from daskrr.version import __version__

if TYPE_CHECKING:  # So that editors see them.
    from daskrr import inspection, plot
    from daskrr.estimators.boosting import RandomRotationBoostingClassifier, RandomRotationBoostingRegressor
    from daskrr.estimators.density import RandomRotationDensity
    from daskrr.estimators.forests import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from daskrr.estimators.loading import load
    from daskrr.estimators.quantile import RandomRotationQuantileRegressor
    from daskrr.estimators.rotation import RandomRotationClassifier, RandomRotationRegressor
    from daskrr.estimators.scores import evaluate
    from daskrr.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
    from daskrr.explain.export import export_graphviz, export_text
    from daskrr.explain.onnx.export import to_onnx
    from daskrr.files.api import read_table
    from daskrr.storage.archive import ModelFileError

_HOMES = {
    "RandomRotationClassifier": "estimators.rotation",
    "RandomRotationRegressor": "estimators.rotation",
    "RandomForestClassifier": "estimators.forests",
    "RandomForestRegressor": "estimators.forests",
    "ExtraTreesClassifier": "estimators.forests",
    "ExtraTreesRegressor": "estimators.forests",
    "DecisionTreeClassifier": "estimators.trees",
    "DecisionTreeRegressor": "estimators.trees",
    "RandomRotationBoostingClassifier": "estimators.boosting",
    "RandomRotationBoostingRegressor": "estimators.boosting",
    "RandomRotationQuantileRegressor": "estimators.quantile",
    "RandomRotationDensity": "estimators.density",
    "ModelFileError": "storage.archive",
    "evaluate": "estimators.scores",
    "load": "estimators.loading",
    "read_table": "files.api",
    "export_graphviz": "explain.export",
    "export_text": "explain.export",
    "to_onnx": "explain.onnx.export",
}
_MODULES = ("inspection", "plot")

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"daskrr.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'daskrr' has no attribute {name!r}")
    return getattr(import_module(f"daskrr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
