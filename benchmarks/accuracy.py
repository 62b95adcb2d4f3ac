"""Test error of each model on a folder of tables, relative to the first model's.

    python benchmarks/accuracy.py --data DIR

Each Parquet file's last column is the target. An `index.csv` with the columns `name` and `task` settles the
task; without one, a target that is not a number means classification. If it has the columns `set` and `half`, each
of those gets its own means. With no `--data`, the tables of `generated.py` are used.
"""

import argparse
import json
import time
from pathlib import Path

import generated
import numpy as np
import pandas as pd
import peers
from measure import geometric_mean, heading, line

MODELS = "forest,daskrr,daskrr-haar,extra-trees,hist-boosting,lightgbm,ydf-oblique"
#: These take minutes on a wide table, so they are compared on the first split only.
SLOW = ("ydf-oblique", "catboost", "chimeraboost")


def real_tables(folder):
    index = folder / "index.csv"
    tasks = pd.read_csv(index, index_col="name")["task"] if index.exists() else {}
    for path in sorted(folder.glob("*.parquet")):
        table = pd.read_parquet(path)
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        X.columns = [f"x{i}" for i in range(X.shape[1])]  # LightGBM refuses some names.
        classify = tasks.get(path.stem) == "classification" or not pd.api.types.is_numeric_dtype(y)
        yield path.stem, (X, pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float), classify, None)


def generated_tables():
    for make in generated.TABLES:
        X, *rest = make(np.random.default_rng(0))
        yield make.__name__, (pd.DataFrame(X).add_prefix("x"), *rest)


def split_rows(n_rows, split, max_rows):
    order, cut = np.random.default_rng(split).permutation(n_rows), n_rows * 3 // 4
    return order[:cut][: max_rows or None], order[cut:][:20_000]


def split_scores(model, table, split, max_rows):
    X, y, classify, change = table
    (train, test), started = split_rows(len(y), split, max_rows), time.perf_counter()
    fitted = peers.make(model, classify, seed=split).fit(X.iloc[train], y[train])
    took, guess = time.perf_counter() - started, fitted.predict(change(X.iloc[test]) if change else X.iloc[test])
    if classify:  # Training may lack a rare class.
        known, guess = guess, np.zeros((len(test), y.max() + 1))
        guess[:, np.unique(y[train])] = known
    return peers.scores(y[test], guess) | {"seconds": took}


def groups_of(folder, names):
    """The names of the tables that each mean is over."""
    groups, index = {"All": names}, folder and folder / "index.csv"
    if index and index.exists() and "half" in (listed := pd.read_csv(index)):
        for keys in ["set"], ["set", "half"]:
            groups |= {", ".join(key): list(own["name"]) for key, own in listed.groupby(keys)}
    return groups


def summarise(ratios, models, groups):
    """`ratios` has, for each table and score, each model's over the first's."""
    heading("Geometric mean (worst)", *models[1:])
    for score in "error", "log loss", "1 - AUC", "misclassified", "seconds":
        for title, names in groups.items():
            if rows := [ratios[name][score] for name in names if score in ratios.get(name, ())]:
                cells = (f"{geometric_mean(own):.3f} ({max(own):.2f})" for own in np.transpose(rows))
                line(f"{score}: {title}, {len(rows)} tables", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--tables", help="only these, separated by commas")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--max-rows", type=int, help="training rows; 0 for all (default: 10000 with --data, else 0)")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' scores between runs")
    options = parser.parse_args()
    max_rows = options.max_rows if options.max_rows is not None else 10_000 if options.data else 0
    models, ratios = options.models.split(","), {}
    known = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}

    heading("Table", f"{models[0]} (error)", *models[1:])
    for name, table in real_tables(options.data) if options.data else generated_tables():
        if options.tables and name not in options.tables.split(","):
            continue
        found = []
        for model in models:
            keys = [f"{model}/{name}/{split}/{max_rows}" for split in range(1 if model in SLOW else options.splits)]
            for split, key in enumerate(keys):
                if key not in known or model.startswith("daskrr"):
                    known[key] = split_scores(model, table, split, max_rows)
            found.append(pd.DataFrame([known[key] for key in keys]) + 1e-12)
        if options.cache:
            options.cache.write_text(json.dumps(known))
        first, *others = found
        ratios[name] = pd.DataFrame([own[: len(first)].sum() / first[: len(own)].sum() for own in others])
        line(name, f"{first['error'].mean():.4g}", *(f"{ratio:.2f}" for ratio in ratios[name].get("error", ())))
    summarise(ratios, models, groups_of(options.data, list(ratios)))


if __name__ == "__main__":
    main()
