"""The parts of `speed.py` that compare daskrr with itself: interfaces, growth and start-up."""

import os
import pickle
import tempfile
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import peers
from cases import Case
from distributed import Client
from measure import heading, line, python_seconds, seconds
from sklearn.ensemble import RandomForestRegressor

import daskrr


def model(members=100, **parameters):
    return daskrr.RandomRotationRegressor(members, random_state=0, **parameters)


def interfaces(options):
    """Fit and predict on 1M×20 through each interface, with `--members` members."""
    X, y, _, _ = Case("friedman", 1_000_000, 20).load()
    frame = pd.DataFrame(X).add_prefix("x")
    lazy = dd.from_pandas(frame.assign(y=y), npartitions=8).persist()
    inputs = {
        "NumPy": (X, y),
        "pandas": (frame, pd.Series(y)),
        "Dask array": (da.from_array(X, (125_000, -1)).persist(), da.from_array(y, 125_000).persist()),
        "Dask DataFrame": (lazy.drop(columns="y"), lazy.y),
    }
    times = {}

    def take(name, X, y):
        fitted = model(options.members)
        fit = seconds(lambda: fitted.fit(X, y), 6, 2)
        predict = (lambda: fitted.predict(X).compute()) if hasattr(X, "compute") else lambda: fitted.predict(X)
        times[name] = fit, seconds(predict, 3, 3)

    for name, data in inputs.items():
        take(name, *data)
    with tempfile.TemporaryDirectory() as folder:
        data, saved, out = (f"{folder}/{name}" for name in ("rows.parquet", "model", "out.parquet"))
        frame.assign(y=y).to_parquet(data, row_group_size=125_000)
        with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
            table = dd.read_parquet(data, split_row_groups=True).persist()
            model(2).fit(X[:1000], y[:1000])
            take("Dask DataFrame, two workers", table.drop(columns="y"), table.y)
        fit = "fit", data, "--target", "y", "--out", saved, "--n-estimators", str(options.members), "--seed", "0"
        predict = "predict", saved, data, "--out", out
        times["Command, whole process"] = [python_seconds("-m", "daskrr", *verb, most=1) for verb in (fit, predict)]
    heading("1M×20", "Fit", "Against NumPy", "Predict", "Against NumPy")
    for name, pair in times.items():
        line(
            name,
            *(cell for t, base in zip(pair, times["NumPy"], strict=True) for cell in (f"{t:.2f} s", f"{t / base:.2f}")),
        )


def extras(options):
    """Importances, out-of-bag scores, saving and loading, beside scikit-learn's forest and its pickle."""
    X, y, _, _ = Case("friedman", 20_000, 8).load()
    heading("20k×8", "Fit", "With out-of-bag", "Importances", "Save", "Load", "Bytes a leaf")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        for name, fitted in ("daskrr", model()), ("forest", RandomForestRegressor(n_jobs=options.threads)):
            ours = name == "daskrr"
            with_bags = seconds(lambda m=fitted: m.set_params(oob_score=True).fit(X, y))
            fit = seconds(lambda m=fitted: m.set_params(oob_score=False).fit(X, y))
            times = [
                seconds(lambda m=fitted: m.feature_importances_, most=1),
                seconds(lambda m=fitted, ours=ours: m.save(path) if ours else path.write_bytes(pickle.dumps(m))),
                seconds(lambda ours=ours: daskrr.load(path) if ours else pickle.loads(path.read_bytes())),
            ]
            leaves = sum(member.get_n_leaves() for member in fitted.estimators_)
            line(name, *(f"{t:.3g} s" for t in (fit, with_bags, *times)), f"{path.stat().st_size / leaves:.1f}")


def growth(options):
    """The time of ten times the rows, and of ten times the members."""
    heading("Change", "From", "To", "Ratio")
    X, y, _, _ = Case("friedman", 1_000_000, 20).load()
    times = {n: seconds(lambda n=n: model().fit(X[:n], y[:n])) for n in (10_000, 100_000, 1_000_000)}
    many = seconds(lambda: model(1000).fit(X[:10_000], y[:10_000]))
    steps = {
        "10k to 100k rows": (times[10_000], times[100_000]),
        "100k to 1M rows": (times[100_000], times[1_000_000]),
        "100 to 1,000 members, 10k rows": (times[10_000], many),
    }
    for name, (before, after) in steps.items():
        line(name, f"{before:.3g} s", f"{after:.3g} s", f"{after / before:.1f}")


def start_up(options):
    """Whole processes, against importing scikit-learn's forests."""
    base = python_seconds("-c", "import sklearn.ensemble", most=5)
    heading("Process", "Time", "Imports of sklearn.ensemble")
    X, y, _, _ = Case("orders", 1000, 8).load()
    with tempfile.TemporaryDirectory() as folder:
        # Numba's cache sits beside the package, so a copy with none has to compile.
        fresh = Path(folder) / "daskrr"
        for source in Path(daskrr.__file__).parent.rglob("*.py"):
            copy = fresh / source.relative_to(Path(daskrr.__file__).parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source.read_bytes())
        first = "import daskrr, numpy; X = numpy.random.rand(1000, 8); daskrr.RandomRotationRegressor().fit(X, X[:, 0])"
        environment = os.environ | {"PYTHONPATH": folder, "PYTHONSAFEPATH": "1", "NUMBA_CACHE_DIR": f"{folder}/cache"}
        times = {
            name: python_seconds("-c", first, environment=environment, most=1) for name in ("First fit", "A later fit")
        }
        model().fit(X, y).save(f"{folder}/model")
        X.to_csv(f"{folder}/rows.csv", index=False)
        predict = "predict", f"{folder}/model", f"{folder}/rows.csv", "--out", f"{folder}/out.csv"
        times["`daskrr predict`, 1,000 rows of CSV"] = python_seconds("-m", "daskrr", *predict)
    for name, took in times.items():
        line(name, f"{took:.2f} s", f"{took / base:.1f}")


def on_dask(options):
    """Time against error on a two-worker cluster, beside `xgboost.dask`."""
    from xgboost.dask import DaskXGBRegressor

    X, y, X_test, y_test = Case("friedman", 200_000, 20).load()
    heading("200k×20 on two workers", "Fit", "Error")
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        X, y = da.from_array(X, (25_000, -1)).persist(), da.from_array(y, 25_000).persist()
        for name, fitted in ("daskrr", model()), ("xgboost.dask", DaskXGBRegressor()):
            took = seconds(lambda m=fitted: m.fit(X, y), 10, 2)
            line(name, f"{took:.2f} s", f"{peers.error(y_test, np.asarray(fitted.predict(da.from_array(X_test)))):.4g}")
