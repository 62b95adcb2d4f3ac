"""`daskrr demo`."""

import time
from typing import Any

import click

import daskrr
from daskrr.cli.cluster import ClusterOptions, connected
from daskrr.cli.report import note, show, top_importances


@click.command()
@click.option("--wait", is_flag=True, help="Keep the dashboard open until Enter is pressed.")
def demo(wait: bool) -> None:
    """Train on a local cluster, beside scikit-learn's random forest.

    The table is scikit-learn's handwritten digits, so nothing is downloaded.
    """
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    X, y = load_digits(return_X_y=True, as_frame=True)
    split = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
    ours = daskrr.RandomRotationClassifier(random_state=0, verbose=1)
    theirs = RandomForestClassifier(random_state=0, n_jobs=-1)
    note("Loading the kernels and starting two workers.")
    _warm_up(X, y)  # Here first, so that the workers find the kernels in the cache.
    with connected(ClusterOptions(workers=2)) as client:
        client.run(_warm_up, X, y)
        contest = {"daskrr, 2 workers": ours, "scikit-learn's random forest, all cores": theirs}
        results = [{"model": name, **_trial(estimator, *split)} for name, estimator in contest.items()]
        about = f"handwritten digits; {len(split[0]):,} rows to train, {len(split[1])} to test, {X.shape[1]} columns"
        show({"table": about, "results": results, "importances": top_importances(ours._fitted)})
        if wait:
            click.prompt("Press Enter to stop the cluster", default="", show_default=False, err=True)


def _warm_up(X: Any, y: Any) -> None:
    """Keeps imports and compilation, which happen once, out of the times."""
    import dask

    with dask.config.set(scheduler="sync"):
        daskrr.RandomRotationClassifier(4, n_jobs=1, random_state=0).fit(X, y).predict(X[:1])


def _trial(estimator: Any, X: Any, X_test: Any, y: Any, y_test: Any) -> dict[str, str]:
    from sklearn.metrics import brier_score_loss

    start = time.perf_counter()
    estimator.fit(X, y)
    seconds = time.perf_counter() - start
    return {
        "test error": f"{1 - estimator.score(X_test, y_test):.2%}",
        "Brier score": f"{brier_score_loss(y_test, estimator.predict_proba(X_test)):.4f}",
        "fit time": f"{seconds:.2f} s",
    }
