"""The parts of `speed.py` that compare daskrr with itself: interfaces, growth and start-up."""

import os
import pickle
import tempfile
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from cases import Case
from distributed import Client
from measure import heading, line, python_seconds, seconds
from sklearn.ensemble import RandomForestRegressor

import daskrr
from daskrr.kernels.compiler import Kernel
from daskrr.kernels.vectors import tile
from daskrr.kernels.vectors.bits import recast
from daskrr.kernels.vectors.span import F32, I32
from daskrr.learn.joining import depths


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
        whole = [python_seconds("-m", "daskrr", *verb, most=1) for verb in (fit, predict)]
        frame.assign(y=y)[:200].to_parquet(data)
        start_up = [python_seconds("-m", "daskrr", *verb, most=2) for verb in (fit, predict)]
        times["Command, whole process"], times["Command, less that on 200 rows"] = whole, np.subtract(whole, start_up)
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


def inner_loop(values: F32, words: I32, times: int, out: F32) -> None:
    for _ in range(times):
        sums, thresholds = tile.as_tile(0), tile.load_tile(out, 0)
        for i in range(len(words)):
            sums = tile.add_word_where_gt(sums, tile.load_tile(values, i * tile.LANES), thresholds, recast(words[i]))
        tile.store(out, tile.LANES, sums + tile.load_tile(out, tile.LANES))


def floor(options):
    """A member on one thread, against one threshold on each axis in one pass for each level, with rows in the cache."""
    loop, words = Kernel(inner_loop).compile_afresh()[1], np.ones(128, np.int32)
    values, out = np.zeros(128 * tile.LANES, np.float32), np.zeros(2 * tile.LANES, np.float32)
    step = seconds(lambda: loop(values, words, 100_000, out)) / 128 / 100_000
    print(f"The inner loop takes {step * 1e9:.1f} ns for a row on {tile.LANES} axes.")
    heading("Case", "Levels", "Floor", "A member", "Ratio")
    for case in Case("friedman", 20_000, 8), Case("friedman", 100_000, 20), Case("clusters", 100_000, 20, 2):
        (X, y, _, _), kind = (
            case.load(),
            daskrr.RandomRotationClassifier if case.classes else daskrr.RandomRotationRegressor,
        )
        models = [kind(members, random_state=0, n_jobs=1) for members in (5, 45)]
        few, many = (seconds(lambda m=own, X=X, y=y: m.fit(X, y), 2, 2) for own in models)
        trees, axes = [member.tree for member in models[0]._fitted.members], models[0]._fitted.group.room
        levels = np.mean([np.average(depths(own.splits)[::-1][: own.n_leaves], weights=own.weights) for own in trees])
        least, took = len(y) * levels * step * axes / tile.LANES, (many - few) / 40
        line(case, f"{levels:.1f}", f"{least * 1e3:.1f} ms", f"{took * 1e3:.1f} ms", f"{took / least:.1f}")
