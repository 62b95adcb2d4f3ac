"""The models that the benchmarks compare, each at its defaults behind one `fit` and `predict`."""

import numpy as np
import pandas as pd


def text_columns(X):
    if not isinstance(X, pd.DataFrame):
        return []
    return [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]


class Estimator:
    """A scikit-learn style model. `text` is how it takes text: "native", "category", "named" or "one-hot"."""

    def __init__(self, model, text):
        self.model, self.text = model, text

    def fit(self, X, y):
        from sklearn.compose import make_column_transformer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        names = text_columns(X)
        self.types, self.empty = {}, []
        if self.text == "category" and isinstance(X, pd.DataFrame):
            self.empty = list(X.columns[X.isna().all()])  # Histogram boosting fails on these.
        if names and self.text == "category":
            self.types = {name: pd.CategoricalDtype(X[name].value_counts().index[:250]) for name in names}
        if names and self.text == "one-hot":
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=100)
            columns = make_column_transformer((encoder, names), remainder="passthrough")
            self.model = make_pipeline(columns, self.model)
        self.filled = names if self.text in ("named", "one-hot") else []
        self.model.fit(self.typed(X), y, **({"cat_features": names} if names and self.text == "named" else {}))
        return self

    def typed(self, X):
        if self.filled:
            return X.assign(**{name: X[name].astype(object).fillna("").astype(str) for name in self.filled})
        known = {name: X[name].where(X[name].isin(kind.categories)).astype(kind) for name, kind in self.types.items()}
        return X.assign(**known).drop(columns=self.empty) if known or self.empty else X

    def predict(self, X):
        return getattr(self.model, "predict_proba", self.model.predict)(self.typed(X))


class Yggdrasil:
    """YDF's random forest. Labels must be 0, 1, 2 ..."""

    def __init__(self, classify, trees, seed, threads, **options):
        self.classify, self.threads = classify, threads
        self.options = {"num_trees": trees, "random_seed": seed, "num_threads": threads, **options}

    @staticmethod
    def columns(X):
        X = pd.DataFrame(X)
        text = text_columns(X)
        return {
            f"c{i}": X[name].fillna("").to_numpy(str) if name in text else X[name].to_numpy(np.float32)
            for i, name in enumerate(X)
        }

    def fit(self, X, y):
        import ydf

        task = ydf.Task.CLASSIFICATION if self.classify else ydf.Task.REGRESSION
        learner = ydf.RandomForestLearner(label="y", task=task, compute_oob_performances=False, **self.options)
        self.model = learner.train({**self.columns(X), "y": np.asarray(y)}, verbose=0)
        return self

    def predict(self, X):
        guess = self.model.predict(self.columns(X), num_threads=self.threads)
        if not self.classify:
            return guess
        guess = np.column_stack([1 - guess, guess]) if guess.ndim == 1 else guess
        return guess[:, np.argsort([int(label) for label in self.model.label_classes()])]


#: name: (module, class name less "Regressor" or "Classifier", how it takes text, further parameters)
ESTIMATORS = {
    "daskrr": ("daskrr", "RandomRotation", "native", {}),
    "daskrr-haar": ("daskrr", "RandomRotation", "native", {"rotation": "haar"}),
    "daskrr-forest": ("daskrr", "RandomForest", "native", {}),
    "daskrr-extra": ("daskrr", "ExtraTrees", "native", {}),
    "daskrr-boosting": ("daskrr", "RandomRotationBoosting", "native", {}),
    "forest": ("sklearn.ensemble", "RandomForest", "one-hot", {}),
    "extra-trees": ("sklearn.ensemble", "ExtraTrees", "one-hot", {}),
    "hist-boosting": ("sklearn.ensemble", "HistGradientBoosting", "category", {}),
    "intelex": ("sklearnex.ensemble", "RandomForest", "one-hot", {}),
    "lightgbm": ("lightgbm", "LGBM", "category", {"verbose": -1}),
    "catboost": ("catboost", "CatBoost", "named", {"verbose": 0, "allow_writing_files": False, "random_state": 0}),
    "chimeraboost": ("chimeraboost", "ChimeraBoost", "named", {}),
}


def make(name, classify, seed=0, threads=2, trees=100):
    """The model called `name`. `trees` applies to forests; boosting keeps its own default."""
    from importlib import import_module

    if name.startswith("ydf"):
        options = {"split_axis": "SPARSE_OBLIQUE"} if name == "ydf-oblique" else {}
        return Yggdrasil(classify, trees, seed, threads, **options)
    module, stem, text, options = ESTIMATORS[name]
    model = getattr(import_module(module), stem + ("Classifier" if classify else "Regressor"))(**options)
    wanted = {"random_state": seed, "n_jobs": threads}
    if "boost" not in name and name != "lightgbm":
        wanted["n_estimators"] = trees
    return Estimator(model.set_params(**{key: wanted[key] for key in wanted if key in model.get_params()}), text)


def error(y, guess):
    """Mean squared error, or the Brier score when `guess` holds class probabilities."""
    if guess.ndim == 1:
        return float(np.mean((guess - y) ** 2))
    missed = np.asarray(y)[:, None] == np.arange(max(guess.shape[1], y.max() + 1))
    return float(np.mean(((np.pad(guess, ((0, 0), (0, missed.shape[1] - guess.shape[1]))) - missed) ** 2).sum(1)))


def scores(y, guess):
    """`error`, and for class probabilities also log loss, 1 - AUC and the share misclassified."""
    from sklearn.metrics import roc_auc_score

    if guess.ndim == 1:
        return {"error": error(y, guess)}
    guess = np.pad(guess, ((0, 0), (0, max(0, y.max() + 1 - guess.shape[1]))))
    return {
        "error": error(y, guess),
        "log loss": float(-np.log(np.maximum(guess[np.arange(len(y)), y], 1e-15)).mean()),
        "1 - AUC": float(1 - np.mean([roc_auc_score(y == label, guess[:, label]) for label in np.unique(y)])),
        "misclassified": float(np.mean(guess.argmax(1) != y)),
    }
