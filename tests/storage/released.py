"""Save a small model of every estimator, with its predictions, for later versions to be held to.

PYTHONPATH=CHECKOUT_OF_A_RELEASE python tests/storage/released.py tests/storage/formatN
"""

import datetime
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import daskrr

#: Each model's class and parameters. The shard size deals the rows into three shards.
MODELS = {
    "rotation-regressor": ("RandomRotationRegressor", {"oob_score": True}),
    "rotation-classifier": ("RandomRotationClassifier", {"categorical_features": ["floor"]}),
    "haar-regressor": ("RandomRotationRegressor", {"rotation": "haar"}),
    "sharded-classifier": ("RandomRotationClassifier", {"shard_size": "16kB"}),
    "forest-regressor": ("RandomForestRegressor", {}),
    "forest-classifier": ("RandomForestClassifier", {}),
    "extra-regressor": ("ExtraTreesRegressor", {}),
    "extra-classifier": ("ExtraTreesClassifier", {}),
    "tree-regressor": ("DecisionTreeRegressor", {}),
    "tree-classifier": ("DecisionTreeClassifier", {}),
    "boosting-regressor": ("RandomRotationBoostingRegressor", {"loss": "huber"}),
    "boosting-classifier": ("RandomRotationBoostingClassifier", {}),
    "boosting-binary": ("RandomRotationBoostingClassifier", {}),
    "sharded-boosting-regressor": ("RandomRotationBoostingRegressor", {"shard_size": "12kB"}),
    "sharded-boosting-classifier": ("RandomRotationBoostingClassifier", {"shard_size": "16kB"}),
    "density": ("RandomRotationDensity", {}),
}


def rows(n, step):
    """Columns of every kind. They come from arithmetic, as NumPy's random streams may change."""

    def draw(prime, values):
        return np.array(values, object)[(np.arange(n) * step + 1) ** 2 * prime % 10_007 % len(values)]

    table = pd.DataFrame(
        {
            "area": draw(3, np.arange(400) / 4).astype(float),
            "age": draw(5, [*range(20), np.nan, np.nan]).astype(float),
            "floor": draw(7, range(6)).astype(int),
            "lift": draw(11, [True, False]).astype(bool),
            "heating": draw(13, ["gas", " gas", "NA"]),
            "town": draw(17, ["Ash", "Birch", "Cedar", "Zu\u0308rich", "Elm ", "?", None]),
            "shop": draw(19, [f"s{k}" for k in range(45)]),
            "zip": draw(23, ["007", "7", "01001", "1002", "2002", "90210"]),
            "built": draw(29, [f"20{k:02}-03-01" for k in range(8)]),
            "weight": draw(31, [f"{k} kg" for k in range(7)]),
            "opens": draw(37, [datetime.time(k, 30) for k in range(6, 12)]),
            "listed": pd.to_datetime(draw(41, [*range(0, 20_000, 97), np.nan]).astype(float) + 450_000, unit="h"),
            "seen": pd.to_datetime(draw(43, range(900)).astype(int), unit="h", utc=True).tz_convert("Asia/Tokyo"),
            "wait": pd.to_timedelta(draw(47, range(50)).astype(int), "min"),
        }
    )
    signals = [pd.factorize(table[name].astype(str), sort=True)[0] % 3 for name in table.columns[2:]]
    return table, table.area.to_numpy() / 30 + table.age.isna().to_numpy() + np.sum(signals, axis=0)


def new_rows(name):
    """Rows that training did not see, some with unseen values and with gaps where it had none."""
    table = rows(60, 3)[0]
    if name == "density":
        return table[["area", "floor"]]
    table.loc[:4, ["heating", "town", "shop", "zip", "built", "weight"]] = "unseen"
    table.loc[5:9, ["area", "shop", "listed"]] = None
    return table


def output(model, table):
    method = next(name for name in ("predict_proba", "predict", "score_samples") if hasattr(model, name))
    return getattr(model, method)(table)


def fit(name):
    kind, parameters = MODELS[name]
    model = getattr(daskrr, kind)(random_state=0, max_depth=5, **parameters)
    model.set_params(**{"n_estimators": 3} if "n_estimators" in model.get_params() else {})
    table, y = rows(200, 1)
    if name == "density":
        return model.fit(table[["area", "floor"]])
    if kind.endswith("Classifier"):
        cuts = [0.5] if name.endswith("binary") else [0.2, 0.5, 0.8]
        y = np.array(["low", "fair", "good", "high"])[np.digitize(y, np.quantile(y, cuts))]
    return model.fit(table, y)


if __name__ == "__main__":
    expected = {}
    for name in MODELS:
        model = fit(name)
        model.save(Path(sys.argv[1], f"{name}.daskrr"))
        expected[name] = {
            "output": output(model, new_rows(name)).tolist(),
            "importances": getattr(model, "feature_importances_", np.empty(0)).tolist(),
            "leaves": [member.get_n_leaves() for member in getattr(model, "estimators_", [])],
        }
    Path(sys.argv[1], "expected.json").write_text(json.dumps(expected) + "\n")
