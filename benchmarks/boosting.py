"""Boosting beside its peers, and across threads and shards. Prints Markdown.

    python benchmarks/boosting.py reach threads shards counts workers --data DIR

Times are whole fits, reading and pilot included. `accuracy.py` has the default error and time on real tables.
"""

import argparse
from pathlib import Path

import accuracy
import dask.array as da
import numpy as np
import pandas as pd
import peers
import scaling
from cases import Case
from measure import geometric_mean, heading, line, seconds
from sklearn.metrics import log_loss, mean_tweedie_deviance

from daskrr import RandomRotationBoostingClassifier, RandomRotationBoostingRegressor

HELD_ROWS, MOST_ROUNDS = 50_000, 400


def ours(classify, rounds="auto", **parameters):
    kind = RandomRotationBoostingClassifier if classify else RandomRotationBoostingRegressor
    return kind(rounds, random_state=0, **parameters)


def loss(y, guess):
    return log_loss(y, guess) if guess.ndim > 1 else peers.error(y, guess)


def generated(name, rows, columns, classes=0):
    X, y, _, _ = Case(name, rows + HELD_ROWS, columns, classes).load()
    return f"{name} {rows:,} × {columns}" + f", {classes} classes" * bool(classes), X, y, bool(classes)


def real(options, *names):
    for name, (X, y, classify, _) in accuracy.real_tables(options.data) if options.data else ():
        if name in names:
            order = np.random.default_rng(0).permutation(len(y))
            yield name, X.iloc[order], y[order], classify


def split(X, y):
    held = min(HELD_ROWS, len(y) // 4)
    return (X[held:], y[held:]), (X[:held], y[:held])


def rounds_to_reach(goal, classify, train, held):
    """The fewest whose held-out loss is at most the goal, or None."""
    model = ours(classify, MOST_ROUNDS).fit(*train, eval_set=held, callback=lambda _, found: found <= goal)
    return int(np.argmax(model.eval_curve_ <= goal)) + 1 if model.eval_curve_[-1] <= goal else None


def reach(options):
    """The time to the held-out loss of LightGBM at its defaults. Only our number of rounds is set."""
    heading("Table", "LightGBM", "Our rounds", "Our time", "Times as fast")
    sizes, ratios = (100_000, 500_000, 2_000_000), []
    kinds = [(n, name, *rest) for n in sizes for name, *rest in (("friedman", 20), ("clusters", 20, 5))]
    tables = (generated(name, n, *rest) for n, name, *rest in kinds)
    for name, X, y, classify in (*tables, *real(options, "flights", "airline_delay_2001", "rain_australia")):
        (train, held), peer = split(X, y), peers.make("lightgbm", classify)
        theirs = seconds(lambda peer=peer, train=train: peer.fit(*train), 2, 3)
        if rounds := rounds_to_reach(loss(held[1], peer.predict(held[0])), classify, train, held):
            model = ours(classify, rounds)
            took = seconds(lambda model=model, train=train: model.fit(*train), 2, 3)
            ratios.append(theirs / took)
        line(
            name,
            f"{theirs:.2f} s",
            *((rounds, f"{took:.2f} s", f"{ratios[-1]:.1f}") if rounds else ("not reached", "", "")),
        )
    line("**Geometric mean**", "", "", "", f"**{geometric_mean(ratios):.1f}**")


def threads(options):
    """100 rounds on one thread and on two."""
    heading("Table", "One thread", "Two", "Ratio")
    for case in (
        ("friedman", 10_000, 20),
        ("friedman", 200_000, 20),
        ("friedman", 1_000_000, 20),
        ("clusters", 500_000, 20, 5),
    ):
        name, X, y, classify = generated(*case)
        models, train = [ours(classify, 100, n_jobs=n) for n in (1, 2)], (X[HELD_ROWS:], y[HELD_ROWS:])
        one, two = (seconds(lambda model=model, train=train: model.fit(*train), 3, 3) for model in models)
        line(name, f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}")


def shards(options):
    """Error in 16 shards of 20,000 rows or more, over that of one, after 200 rounds."""
    heading("Table", "Error in one shard", "In 16")
    tables = generated("friedman", 320_000, 20), generated("clusters", 320_000, 20, 5)
    for name, X, y, classify in (*tables, *real(options, "airline_delay_2001")):
        (train, held), errors, size = split(X, y), [], 10**12
        for _ in range(2):
            model = ours(classify, 200, shard_size=size).fit(*train)
            errors.append(peers.error(held[1], (model.predict_proba if classify else model.predict)(held[0])))
            size = (
                len(train[1]) * (4 * model._fitted.schema.width + (20 + 8 * model.n_classes_ if classify else 32)) // 16
                + 1
            )
        line(name, f"{errors[0]:.4g}", f"{errors[1] / errors[0]:.3f}")


def claims(n=200_000):
    """Rare claims over uneven exposures: their rate, and their cost."""
    rng = np.random.default_rng(0)
    X, exposure = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x"), rng.uniform(0.02, 1, n)
    counts = rng.poisson(exposure * np.exp(0.5 * X.x0 + 0.3 * X.x1.abs() + 0.6 * (X.x2 > 1) * (X.x3 < 0) - 2.6))
    yield "simulated claims", X, counts / exposure, exposure, "poisson"
    yield "simulated claims", X, rng.gamma(2 * counts, 500 * np.exp(0.3 * X.x4)) / exposure, exposure, "tweedie"


def counts(options):
    """Held-out deviance at the defaults."""
    from lightgbm import LGBMRegressor

    heading("Table", "Loss", "LightGBM", "Ours over that")
    mines = [
        (*own[:3], np.ones(len(own[2])), name)
        for own in real(options, "mine_injuries")
        for name in ("poisson", "tweedie")
    ]
    for name, X, y, weight, objective in (*claims(), *mines):
        X, held, found = X.astype(dict.fromkeys(peers.text_columns(X), "category")), len(y) // 4, []
        for model in LGBMRegressor(objective=objective, verbose=-1), ours(False, loss=objective):
            guess = model.fit(X[held:], y[held:], sample_weight=weight[held:]).predict(X[:held])
            power = 1 if objective == "poisson" else 1.5
            found.append(mean_tweedie_deviance(y[:held], guess, sample_weight=weight[:held], power=power))
        line(name, objective, f"{found[0]:.4g}", f"{found[1] / found[0]:.3f}")


def workers(options):
    """The time to each peer's held-out loss, on two one-thread workers and 5M × 20."""
    from lightgbm.dask import DaskLGBMRegressor
    from xgboost.dask import DaskXGBRegressor

    heading("Peer", "Its time", "Our rounds", "Our time", "Times as fast")
    table = scaling.friedman(HELD_ROWS, 1)
    held = table.drop(columns="y"), table["y"].to_numpy()
    with scaling.cluster():
        ours(False, 8, shard_size="100kB").fit(*scaling.lazy_table(scaling.friedman, 2000))  # Loads the kernels.
        train = scaling.lazy_table(scaling.friedman, 5_000_000)
        for name, peer in ("xgboost.dask", DaskXGBRegressor()), ("lightgbm.dask", DaskLGBMRegressor(verbose=-1)):
            theirs = seconds(lambda peer=peer: peer.fit(*train), most=1)
            guess = np.asarray(peer.predict(da.from_array(held[0].to_numpy()), **scaling.plain(name)))
            model = ours(False, rounds_to_reach(loss(held[1], guess), False, train, held))
            took = seconds(lambda model=model: model.fit(*train), most=1)
            line(name, f"{theirs:.1f} s", model.n_estimators, f"{took:.1f} s", f"{theirs / took:.1f}")


PARTS = {part.__name__: part for part in (reach, threads, shards, counts, workers)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, help="a folder of real tables, as for accuracy.py")
    options = parser.parse_args()
    for classify in False, True:  # Imports and kernels are loaded before any clock starts.
        _, X, y, _ = generated("clusters", 0, 20, 3)
        for model in ours(classify, 4), peers.make("lightgbm", classify):
            model.fit(X[:500], y[:500])
    for name in options.parts:
        print(f"\n## {name}: {PARTS[name].__doc__}", flush=True)
        PARTS[name](options)


if __name__ == "__main__":
    main()
