"""Random rotation ensembles on Dask.

Names are imported on first use: the scheduler and `daskrr --help` import this package and need none of them.
"""

from importlib import import_module
from typing import Any

from daskrr.version import __version__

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
    "RandomRotationDensity": "estimators.density",
    "ModelFileError": "storage.archive",
    "evaluate": "estimators.scores",
    "load": "estimators.saving",
    "read_table": "files.api",
    "export_graphviz": "explain.export",
    "export_text": "explain.export",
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
