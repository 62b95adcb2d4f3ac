"""The tables that the graph's tests fit, and what "the same model" means."""

import threading
import time
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from sklearn.base import clone, is_classifier

from daskrr.estimators import base
from daskrr.execution import checks

ROWS = 1500
#: Deals either table below into several shards.
SMALL_SHARDS = "25kB"


def numbers(n_rows=ROWS):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(scale=0.3, size=n_rows)


def numbers_for(model):
    X, y = numbers()
    return X, np.digitize(y, [-0.5, 0.5]) if is_classifier(model) else y


def mixed(n_rows=ROWS):
    """Text, dates, gaps, text labels and weights. The first rows all have weight 0."""
    rng = np.random.default_rng(1)
    values, y = numbers(n_rows)
    X = pd.DataFrame(values[:, :3], columns=list("abc")).mask(rng.random((n_rows, 3)) < 0.1)
    X["town"] = pd.Series(rng.choice(list("pqrstuvw"), n_rows)).mask(rng.random(n_rows) < 0.05)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")
    labels = pd.Series(np.array(["low", "middle", "high"])[np.digitize(y + (X["town"] == "p"), [-0.5, 0.5])])
    weight = pd.Series(rng.choice([0, 0.5, 1, 3], n_rows))
    weight[:70] = 0
    return X, labels, weight


def lazy(data, n_partitions):
    if isinstance(data, np.ndarray):
        return da.from_array(data, (-(-len(data) // n_partitions), *data.shape[1:]))
    return dd.from_pandas(data, npartitions=n_partitions)


def alone(model, *data, **options):
    """A copy of the model, fitted with no client."""
    with dask.config.set(scheduler="threads"):
        return clone(model).fit(*data, **options)


def assert_same(found, expected, X):
    method = "predict_proba" if is_classifier(expected) else "predict"
    np.testing.assert_array_equal(getattr(found, method)(X), getattr(expected, method)(X))
    np.testing.assert_array_equal(found.feature_importances_, expected.feature_importances_)


@contextmanager
def own_client(n_workers, **options):
    """A cluster that a test may damage."""
    options = {"threads_per_worker": 1, "memory_limit": 0, "host": "127.0.0.1"} | options
    with (
        LocalCluster(n_workers=n_workers, dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def shuffling(wanted=True):
    """A table this small is otherwise copied to every worker."""
    return patch.object(checks, "COPIED_SHARE", 0) if wanted else nullcontext()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)


def assert_left_clean(client, kept=()):
    wait_until(lambda: set(client.cluster.scheduler.tasks.copy()) == set(kept))
    assert set(client.futures) == set(kept)


def fit_watched(model, X, y, client, on_growing=lambda: None, weight=None):
    """Fit, and call `on_growing` once, when some members have arrived. Returns all progress."""
    seen, called = [], threading.Event()

    def watcher(progress):
        seen.append(progress)
        if progress.stage == "growing" and progress.done and not called.is_set():
            called.set()
            on_growing()
        elif progress.stage == "growing" and not called.is_set():
            time.sleep(0.25)  # Progress is sent five times a second, so the first member is then reported.

    with patch.object(base, "watch", lambda *_: nullcontext(watcher)), client.as_current():
        model.fit(X, y, weight)
    return seen
