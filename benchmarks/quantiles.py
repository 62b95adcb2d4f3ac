"""90% intervals on the regression tables of a folder, beside `quantile-forest` at its defaults. Prints Markdown.

    python benchmarks/quantiles.py --data DIR

At most 10,000 training rows. Pinball loss is the mean over the quantiles 0.05, 0.5 and 0.95. Time is fit and predict.
"""

import argparse
import time
from pathlib import Path

import accuracy
import numpy as np
import peers
from measure import geometric_mean, heading, line

from daskrr import RandomRotationQuantileRegressor

LEVELS = [0.05, 0.5, 0.95]


def ours(X, y, test, seed):
    return RandomRotationQuantileRegressor(random_state=seed).fit(X, y).predict(test, quantiles=LEVELS)


def theirs(X, y, test, seed):
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(default_quantiles=LEVELS, n_jobs=2, random_state=seed)
    return (
        peers.Estimator(model, "one-hot")
        .fit(X.fillna(X.median(numeric_only=True)), y)
        .predict(test.fillna(X.median(numeric_only=True)))
    )


def measure(model, X, y, split):
    """Coverage with and without the interval's ends, pinball loss, and time."""
    (train, test), started = accuracy.split_rows(len(y), split, 10_000), time.perf_counter()
    found = model(X.iloc[train], y[train], X.iloc[test], split)
    took, over = time.perf_counter() - started, y[test, None] - found
    covered, inside = (over[:, 0] >= 0) & (over[:, 2] <= 0), (over[:, 0] > 0) & (over[:, 2] < 0)
    return covered.mean(), inside.mean(), np.maximum(over * LEVELS, over * np.subtract(LEVELS, 1)).mean(), took


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=3, help="for our coverage; the peer has the first only")
    options, ratios = parser.parse_args(), []
    for model in ours, theirs:  # Imports and kernels are loaded before any clock starts.
        X, y, *_ = next(accuracy.generated_tables())[1]
        model(X[:200], y[:200], X[:5], 0)
    heading("Table", "Coverage", "Less ties", "The peer's", "Pinball loss over the peer's", "Time over the peer's")
    for name, (X, y, classify, _) in accuracy.real_tables(options.data):
        if not classify:
            own, peer = (
                np.array([measure(ours, X, y, split) for split in range(options.splits)]),
                measure(theirs, X, y, 0),
            )
            ratios.append(own[0, 2:] / peer[2:])
            line(name, *(f"{share:.1%}" for share in (*own.mean(0)[:2], peer[0])), *(f"{r:.2f}" for r in ratios[-1]))
    line("**Geometric mean**", "", "", "", *(f"**{geometric_mean(own):.2f}**" for own in np.transpose(ratios)))


if __name__ == "__main__":
    main()
