"""A fit of many rows on many workers, on a machine that has neither.

The client, the scheduler and the graph are real, and so is the size of the members. The table has as many partitions
and shards as the large one, but few rows. A task that would pass over rows also sleeps for the time that it takes
on the large table, by a small fit's measurements, and a bottom tree or a shuffle's piece is never made.

That leaves out the network's limits, the disks, and lost workers. The workers share one process and this machine's
cores with the scheduler and the client, which slows all three.
"""

import argparse
import asyncio
import multiprocessing
import re
import time
from collections import Counter
from functools import partial
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
from distributed import Client, Scheduler, Worker, get_task_stream
from distributed.shuffle._rechunk import ArrayRechunkRun
from scaling import PART_ROWS, cluster, friedman, lazy_table

import daskrr
from daskrr.execution import checks, exchange
from daskrr.execution.cluster import _Result
from daskrr.learn import cells
from daskrr.pipeline import shards

ROW_BYTES, SMALL_ROWS = 120, 200


def measure(n_rows, leaf_size, members=10):
    """Seconds for a row in each kind of task, from a real shuffled fit; and a member."""
    with cluster() as client, patch.object(checks, "COPIED_SHARE", 0):
        daskrr.RandomRotationRegressor(20, shard_size="100kB").fit(*lazy_table(friedman, 2000))
        X, y = lazy_table(friedman, n_rows)
        with get_task_stream(client) as stream:
            daskrr.RandomRotationRegressor(members, min_samples_leaf=leaf_size, random_state=0).fit(X, y)
    spent, counts = Counter(), Counter()
    for task in stream.data:
        name = re.sub(r"daskrr-|-[0-9a-f]{32}.*", "", task["key"] if isinstance(task["key"], str) else task["key"][0])
        name = "transfer" if "transfer" in name else "unpack" if name.startswith("rechunk") else name
        spent[name] += sum(own["stop"] - own["start"] for own in task["startstops"] if own["action"] == "compute")
        counts[name] += 1
    groups = counts["top"]
    passes = {"fit": members, "route": groups, "block": groups + 1, "transfer": groups + 1, "unpack": groups + 1}
    full = daskrr.RandomRotationRegressor(1, random_state=0).fit(*lazy_table(friedman, n_rows))._fitted.members[0]
    return {name: own / n_rows / passes.get(name, 1) for name, own in spent.items()}, spent["top"] / groups, full


def stand_in(rates, top_seconds, member, n_rows, n_shards, slept):
    """Change this process's tasks, so that they take the time of the large table's."""
    run_pinned, shard_rows = checks._run_pinned, n_rows / n_shards

    def sleep(seconds):
        with slept.get_lock():
            slept.value += seconds
        time.sleep(seconds)

    def by_rows(name, rows):
        return rates.get(name, 0) * rows

    def run(version, function, *args):
        inner = function.args[0] if getattr(function, "func", None) and callable(function.args[0]) else function
        name = getattr(getattr(inner, "func", inner), "__name__", "")
        sleep(
            {
                "_targets": by_rows("targets", PART_ROWS),
                "_census": by_rows("census", PART_ROWS),
                "_take": by_rows("sample", PART_ROWS),
                "_places": by_rows("deal", PART_ROWS),
                "_count": by_rows("count", shard_rows),
                "_lay_out": by_rows("block", shard_rows),
                "_make_shard": by_rows("shard", shard_rows),
                "_summary": by_rows("summary", shard_rows),
                "_sum_far_rows": by_rows("rare", shard_rows),
                "grow_top": top_seconds,
                "route": by_rows("route", shard_rows) * (len(args[1]) if name == "route" else 0),
            }.get(name, 0)
        )
        if name == "_grow_pack":
            _, pack, plan, top, batch = args
            sleep(by_rows("fit", top.sizes[pack] / plan.table_rows * n_rows) * len(batch))
            return {0: [np.zeros(2 * member.block.size // len(top.sizes), np.int32) for _ in batch]}, "simulated"
        if name == "_join_batch":
            sleep(0.015 * len(args[5]))
            joined = {index: type(member)(member.block.copy()) for index in args[5]}
            return _Result((joined, "simulated", None, None, 0.97))
        if name == "_make_shard":
            return shards._make_shard(small_shard(args[1]), args[1], 0)
        if name == "route":
            return np.zeros((len(args[1]), SMALL_ROWS), np.uint16)
        return np.empty((1, 1), np.uint8) if name == "_lay_out" else run_pinned(version, function, *args)

    def small_shard(number):
        rows = friedman(SMALL_ROWS, number).to_numpy()
        features = np.pad(rows[:, :20], ((0, 0), (0, 4))).astype(np.float32, order="C")
        return exchange.Encoded(features, rows[:, 20:].copy(), None, number + n_shards * np.arange(SMALL_ROWS))

    checks._run_pinned = run
    ArrayRechunkRun._shard_partition = lambda *_, **__: sleep(by_rows("transfer", shard_rows)) or {}
    ArrayRechunkRun._get_output_partition = lambda *_, **__: sleep(by_rows("unpack", shard_rows * 0.75))


def serve(address, n_workers, prepare):
    async def run():
        options = {"nthreads": 1, "memory_limit": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        workers = await asyncio.gather(*(Worker(address, **options) for _ in range(n_workers)))
        await asyncio.gather(*(worker.finished() for worker in workers))

    prepare()
    quiet = {"worker.profile.enabled": False, "admin.system-monitor.interval": "1h", "admin.tick.interval": "1h"}
    dask.config.set(
        {f"distributed.{name}": value for name, value in quiet.items()} | {"distributed.admin.tick.limit": "2h"}
    )
    asyncio.run(run())


def schedule(addresses):
    async def run():
        async with Scheduler(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0") as scheduler:
            addresses.put(scheduler.address)
            await scheduler.finished()

    asyncio.run(run())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--members", type=int, default=100)
    parser.add_argument("--shard-mb", type=int, default=32)
    options = parser.parse_args()
    n_shards, n_parts = -(-options.rows * ROW_BYTES // (options.shard_mb * 10**6)), options.rows // PART_ROWS
    measured, context = measure(2_000_000, options.rows // 125_000), multiprocessing.get_context("spawn")

    print("Nanoseconds a row:", {name: round(rate * 1e9) for name, rate in measured[0].items()}, flush=True)
    addresses, slept = context.Queue(), context.Value("d")
    scheduler = context.Process(target=schedule, args=(addresses,), daemon=True)
    scheduler.start()
    address, prepare = addresses.get(), partial(stand_in, *measured, options.rows, n_shards, slept)
    workers = context.Process(target=serve, args=(address, options.workers, prepare), daemon=True)
    workers.start()
    with Client(address) as client, patch.object(checks, "COPIED_SHARE", 0):
        client.wait_for_workers(options.workers)
        sizes = [n_shards * SMALL_ROWS // n_parts] * n_parts
        table = dd.from_map(friedman, sizes, range(n_parts), meta=friedman(0, 0))
        X, y = client.persist([table.drop(columns="y"), table["y"]])
        len(X), len(y)
        size = -(-sum(sizes) * ROW_BYTES // n_shards)
        model = daskrr.RandomRotationRegressor(options.members, shard_size=size, random_state=0)

        def state(dask_scheduler):
            return np.array([time.process_time(), dask_scheduler.n_tasks])

        before, here, started = client.run_on_scheduler(state), time.process_time(), time.perf_counter()
        with patch.object(cells, "_JOINED_LEAVES", 10**9):  # As for the large table, a group is one batch.
            model.fit(X, y)
        wall, (there, tasks) = time.perf_counter() - started, client.run_on_scheduler(state) - before
        print(
            f"{options.rows:,} rows in {n_shards} shards, {options.workers} workers, {tasks:,.0f} tasks: {wall:.1f} s"
        )
        print(f"Work: {slept.value:.0f} s, so the efficiency is {slept.value / options.workers / wall:.0%}.")
        print(f"CPU time: scheduler {there:.1f} s, client {time.process_time() - here:.1f} s.")
    workers.kill()
    scheduler.kill()


if __name__ == "__main__":
    main()
