"""What more rows and more workers give. Prints Markdown.

python benchmarks/scaling.py cells --data DIR
python benchmarks/scaling.py processes rows
"""

import argparse
import time
from pathlib import Path

import accuracy
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import peers
import psutil
from distributed import Client, wait
from measure import geometric_mean, heading, line, seconds

import daskrr

PART_ROWS, TEST_ROWS, IDS = 250_000, 50_000, 100_000


def cluster(workers=2, **options):
    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)


def friedman(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((20, n))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + rng.normal(size=n)
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y)


def fine_detail(n, seed):
    """Ripples on three of eight columns. The noise's variance is 0.25."""
    rng = np.random.default_rng(seed)
    x = rng.random((8, n))
    y = sum(np.sin(3**k * 4 * x[0]) * np.cos(3**k * 3 * x[1] + 5 * x[2]) / 1.3**k for k in range(4))
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y + rng.normal(0, 0.5, n))


def ids(n, seed):
    """100,000 ids with effects of their own. The noise's variance is 0.25."""
    rng = np.random.default_rng(seed)
    codes, x = rng.integers(IDS, size=n), rng.normal(size=n)
    y = np.random.default_rng(0).normal(size=IDS)[codes] + x + rng.normal(0, 0.5, n)
    return pd.DataFrame({"x": x, "id": pd.Categorical.from_codes(codes, [f"u{i}" for i in range(IDS)]), "y": y})


def lazy_table(make, n):
    """Computed and held before any clock starts."""
    sizes = np.diff([*range(0, n, PART_ROWS), n]).tolist()
    table = dd.from_map(make, sizes, range(2, len(sizes) + 2), meta=make(0, 0)).persist()
    X, y = dask.persist(table.drop(columns="y"), table["y"])
    len(X), len(y)
    return X, y


def cells(options):
    """Error in 16 and in 128 shards, over that of one, on the tables of 30,000 rows or more."""
    heading("Table", "Error in one shard", "16", "128")
    ratios = []
    for name, (X, y, classify, _) in accuracy.real_tables(options.data):
        if len(y) >= 30_000:
            order = np.random.default_rng(0).permutation(len(y))
            test, train = np.split(order, [min(len(y) // 4, 50_000)])
            errors, model = [], peers.make("daskrr", classify, trees=options.members)
            for shards in 1, 16, 128:
                row_bytes = 4 * model.model._fitted.schema.width + (20 if classify else 24) if errors else 10**6
                model.model.set_params(shard_size=len(train) * row_bytes // shards + 1)
                errors.append(peers.error(y[test], model.fit(X.iloc[train], y[train]).predict(X.iloc[test])))
            ratios.append(np.divide(errors[1:], errors[0]))
            line(name, f"{errors[0]:.4g}", *(f"{ratio:.3f}" for ratio in ratios[-1]))
    line("**Geometric mean**", "", *(f"**{geometric_mean(own):.3f}**" for own in np.transpose(ratios)))
    line("**Worst**", "", *(f"**{ratio:.3f}**" for ratio in np.max(ratios, axis=0)))


def processes(options):
    """Two one-thread workers against two threads, and the CPU time of the client and scheduler over the workers'."""
    heading("Rows × 20", "Two threads", "Two workers", "Ratio", "Client and scheduler")
    model = daskrr.RandomRotationRegressor(options.members, n_jobs=2, random_state=0)
    for n in options.rows or [3_000_000]:
        X, y = lazy_table(friedman, n)
        threads = seconds(lambda X=X, y=y: model.fit(X, y), most=1)
        with cluster() as client:
            daskrr.RandomRotationRegressor(20, shard_size="100kB").fit(*lazy_table(friedman, 2000))  # Loads kernels.
            X, y = lazy_table(friedman, n)
            workers = [psutil.Process(nanny.pid) for nanny in client.cluster.workers.values()]

            def cpu(workers=workers):
                return np.array([time.process_time(), sum(sum(own.cpu_times()[:2]) for own in workers)])

            before = cpu()
            took = seconds(lambda X=X, y=y: model.fit(X, y), most=1)
            here, there = cpu() - before
        line(f"{n:,}", f"{threads:.1f} s", f"{took:.1f} s", f"{took / threads:.2f}", f"{here / there:.1%}")


def rows(options):
    """Time and test error on two workers as rows grow, beside boosting at its defaults."""
    from lightgbm.dask import DaskLGBMRegressor
    from xgboost.dask import DaskXGBRegressor

    models = {
        "daskrr": daskrr.RandomRotationRegressor(options.members, random_state=0),
        "xgboost.dask": DaskXGBRegressor(enable_categorical=True),
        "lightgbm.dask": DaskLGBMRegressor(verbose=-1),
    }
    heading("Table", "Rows", *models)
    with cluster():
        daskrr.RandomRotationRegressor(20, shard_size="100kB").fit(*lazy_table(friedman, 2000))
        for make, n in ((make, n) for make in (fine_detail, ids) for n in options.rows or [10**5, 10**6, 10**7]):
            (X, y), test, found = lazy_table(make, n), make(TEST_ROWS, 1), []
            for name, model in models.items():
                own, given, target = X, test.drop(columns="y"), y
                if name != "daskrr" and make is ids:
                    own, target, given = with_means(X, y, given)
                took = seconds(lambda m=model, own=own, target=target: m.fit(own, target), most=1)
                guess = model.predict(given if name == "daskrr" else da.from_array(given.to_numpy()), **plain(name))
                found.append(f"{took:.1f} s, {peers.error(test['y'].to_numpy(), np.asarray(guess)):.3f}")
            line(make.__name__, f"{n:,}", *found)


def plain(name):
    return {"validate_features": False} if name == "xgboost.dask" else {}


def with_means(X, y, test):
    """The peers get each id's mean target from scikit-learn's encoder, whose time is not counted."""
    from sklearn.preprocessing import TargetEncoder

    X, y, encoder = X.compute().reset_index(drop=True), y.compute().to_numpy(), TargetEncoder(target_type="continuous")
    X = X.assign(id=encoder.fit_transform(X["id"].cat.codes.to_numpy()[:, None], y)[:, 0])
    test = test.assign(id=encoder.transform(test["id"].cat.codes.to_numpy()[:, None])[:, 0])
    held = dask.persist(*(da.from_array(own, {0: min(PART_ROWS, len(y) // 2)}) for own in (X.to_numpy(), y)))
    wait(held)
    return *held, test


PARTS = {part.__name__: part for part in (cells, processes, rows)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, help="a folder of real tables, as for accuracy.py")
    parser.add_argument("--rows", type=int, action="append")
    parser.add_argument("--members", type=int, default=100)
    options = parser.parse_args()
    for name in options.parts:
        print(f"\n## {name}: {PARTS[name].__doc__}", flush=True)
        PARTS[name](options)


if __name__ == "__main__":
    main()
