"""Train on a Parquet table, sorted by target, that is several times all workers' memory together.

The table is Friedman's first function with useless columns. It is written to a temporary folder (see TMPDIR), which
needs about 4 times the table's size for the files, the workers' spill and the shuffle.
"""

import contextlib
import multiprocessing
import pickle
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from dask.utils import format_bytes, parse_bytes
from distributed import Client, LocalCluster

import daskrr

COLUMNS = [f"x{j}" for j in range(63)]
ROW_BYTES = 8 * (len(COLUMNS) + 1)
FILE_ROWS = 65_536
TEST_ROWS = 20_000


def draw_signal(n_rows, rng):
    """The five useful columns, and the target. Its noise puts a floor of 1 under the test error."""
    x = rng.random((5, n_rows))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + rng.normal(size=n_rows)
    return x, y


def as_frame(signal, y, rng):
    useless = rng.random((len(COLUMNS) - len(signal), len(y)))
    return pd.DataFrame(np.vstack([signal, useless, y]).T, columns=[*COLUMNS, "y"], copy=False)


def draw_rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = as_frame(*draw_signal(n_rows, rng), rng)
    return frame[COLUMNS], frame["y"]


def write_sorted_table(folder, n_rows):
    rng = np.random.default_rng(0)
    signal, y = draw_signal(n_rows, rng)
    order = np.argsort(y)
    folder.mkdir()
    for number, start in enumerate(range(0, n_rows, FILE_ROWS)):
        rows = order[start : start + FILE_ROWS]
        frame = as_frame(signal[:, rows], y[rows], rng)
        frame.to_parquet(folder / f"{number:06}.parquet", compression=None, use_dictionary=False, index=False)


def read_table(folder):
    table = dd.read_parquet(folder)
    return table[COLUMNS], table["y"]


def error_of(predict):
    X, y = draw_rows(TEST_ROWS, seed=1)
    return float(np.mean((np.asarray(predict(X)) - y.to_numpy()) ** 2))


def unsharded_error(parameters, folder):
    return error_of(
        daskrr.RandomRotationRegressor(**parameters | {"shard_size": "1TB"}).fit(*read_table(folder)).predict
    )


def apart(function, *args):
    """Run in another process, so that its memory does not count as the client's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def folder_bytes(folders):
    total = 0
    for folder in folders:
        with contextlib.suppress(OSError):  # Files come and go.
            for path in folder.rglob("*"):
                with contextlib.suppress(OSError):
                    total += path.stat().st_size
    return total


@contextlib.contextmanager
def peaks_of(cluster, scratch):
    """The most memory and disk that are seen in use during the block."""
    peaks, ended, here = Counter(), threading.Event(), psutil.Process()
    at_rest = here.memory_info().rss

    def measure():
        while not ended.wait(0.25):
            now = Counter(client=here.memory_info().rss - at_rest)
            now["shuffle"] = folder_bytes(scratch.glob("*/worker-*/shuffle-*"))
            now["spill"] = folder_bytes(scratch.glob("*/worker-*/storage"))
            with contextlib.suppress(psutil.Error):
                now["worker"] = max(psutil.Process(nanny.pid).memory_info().rss for nanny in cluster.workers.values())
            peaks.__ior__(now)

    thread = threading.Thread(target=measure)
    thread.start()
    try:
        yield peaks
    finally:
        ended.set()
        thread.join()


def fit_and_report(client, folder, parameters):
    """Print one cluster fit's figures, and return its seconds."""
    workers = set(client.nthreads())
    with peaks_of(client.cluster, folder.parent / "scratch") as peaks:
        started = time.perf_counter()
        model = daskrr.RandomRotationRegressor(**parameters).fit(*read_table(folder))
        seconds = time.perf_counter() - started
    print(f"  daskrr: {seconds:.1f} s, test error {error_of(model.predict):.4f}")
    print(f"  workers killed: {len(workers - set(client.nthreads()))}; largest worker: {format_bytes(peaks['worker'])}")
    print(
        f"  model: {format_bytes(len(pickle.dumps(model)))}; client and scheduler grew {format_bytes(peaks['client'])}"
    )
    print(f"  shuffle's disk: {format_bytes(peaks['shuffle'])}; spill: {format_bytes(peaks['spill'])}", flush=True)
    return seconds


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--workers", default=2, help="Worker processes of one thread.")
@click.option("--memory-limit", default="1GiB", help="For each worker.")
@click.option("--table-size", default="8GiB", help="The table's size in memory.")
@click.option("--n-estimators", default=10)
@click.option("--unsharded/--no-unsharded", default=True, help="Also fit a tenth of the table as one shard.")
def main(workers, memory_limit, table_size, unsharded, **parameters):
    parameters["random_state"] = 0
    n_rows, memory = -(-parse_bytes(table_size) // ROW_BYTES), workers * parse_bytes(memory_limit)
    print(f"{workers} workers of {memory_limit}; {parameters}")
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        apart(write_sorted_table, root / "tenth", n_rows // 10)
        apart(write_sorted_table, root / "whole", n_rows)
        with (
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=memory_limit,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                local_directory=str(root / "scratch"),
            ) as cluster,
            Client(cluster) as client,
        ):
            daskrr.RandomRotationRegressor(8 * workers).fit(*draw_rows(2000, seed=3))  # Loads the kernels.
            print(f"{n_rows:,} rows, {format_bytes(n_rows * ROW_BYTES)}: {n_rows * ROW_BYTES / memory:.1f}× the limits")
            whole = fit_and_report(client, root / "whole", parameters)
            print(f"{n_rows // 10:,} rows")
            tenth = fit_and_report(client, root / "tenth", parameters)
            print(f"Ten times the rows took {whole / tenth:.1f}× the time.")
        if unsharded:
            print(
                f"A tenth of the rows, unsharded: test error {apart(unsharded_error, parameters, root / 'tenth'):.4f}"
            )


if __name__ == "__main__":
    main()
