"""`daskrr demo`."""

import time
from typing import Any

import click

import daskrr
from daskrr.cli.cluster import ClusterOptions, connected
from daskrr.cli.report import note, show, top_importances

_COLUMNS, _TEST_ROWS = 20, 20_000
_THEIRS = "scikit-learn's random forest"


@click.command()
@click.option("--rows", type=click.IntRange(1000, 5_000_000), default=200_000, show_default=True, help="To generate.")
@click.option("--wait", is_flag=True, help="Keep the dashboard open until Enter is pressed.")
def demo(rows: int, wait: bool) -> None:
    """Train on a local cluster, beside scikit-learn's random forest.

    One table is generated, and the other is scikit-learn's handwritten digits, so nothing is downloaded.
    """
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier

    theirs = RandomForestClassifier(random_state=0, n_jobs=-1)
    note("Loading the kernels, and cross-validating on a small real table.")
    _warm_up()  # Here first, so that the workers find the kernels in the cache.
    show({"real table": "handwritten digits; 1,797 rows, 64 columns, 5 folds", "results": _on_digits(theirs)})

    X, y = make_classification(rows + _TEST_ROWS, _COLUMNS, n_informative=10, n_clusters_per_class=4, random_state=0)
    train, test = (X[:rows], y[:rows]), (X[rows:], y[rows:])
    ours = daskrr.RandomRotationClassifier(random_state=0, verbose=1)
    with connected(ClusterOptions(workers=2), fitting=True) as client:
        client.run(_warm_up)
        results = [_trial("daskrr, 2 workers", ours, [(train, test)], eval_set=test)]
        note(f"Now {_THEIRS}, on all cores.")
        results.append(_trial(f"{_THEIRS}, all cores", theirs, [(train, test)]))
        about = f"{rows:,} rows to train, {_TEST_ROWS:,} to test, {_COLUMNS} columns, 2 classes"
        show({"generated table": about, "results": results, "importances": top_importances(ours._fitted)})
        if wait:
            click.prompt("Press Enter to stop the cluster", default="", show_default=False, err=True)


def _warm_up() -> None:
    """Keeps imports and compilation, which happen once, out of the times."""
    import dask
    from sklearn.datasets import make_classification

    with dask.config.set(scheduler="sync"):
        for classes in 2, 4:
            X, y = make_classification(600, n_informative=4, n_classes=classes, flip_y=0.5, random_state=0)
            daskrr.RandomRotationClassifier(4, n_jobs=1, random_state=0).fit(X, y).predict(X[:1])


def _on_digits(theirs: Any) -> list[dict[str, str]]:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import StratifiedKFold

    X, y = load_digits(return_X_y=True)
    folds = [[(X[own], y[own]) for own in pair] for pair in StratifiedKFold(shuffle=True, random_state=0).split(X, y)]
    contest = {"daskrr": daskrr.RandomRotationClassifier(random_state=0), _THEIRS: theirs}
    return [_trial(f"{name}, all cores", estimator, folds) for name, estimator in contest.items()]


def _trial(name: str, estimator: Any, folds: list[Any], **options: Any) -> dict[str, str]:
    """Both scores go by the order of the probabilities alone, so neither favours the model that is calibrated."""
    import numpy as np
    from sklearn.metrics import roc_auc_score

    seconds, found = 0.0, []
    for train, (X, _) in folds:
        start = time.perf_counter()
        estimator.fit(*train, **options)
        seconds += time.perf_counter() - start
        found.append(estimator.predict_proba(X))
    y, shares = np.concatenate([test[1] for _, test in folds]), np.concatenate(found)
    area = roc_auc_score(np.eye(shares.shape[1])[y], shares)
    wrong = np.mean(shares.argmax(1) != y)
    return {"model": name, "misclassified": f"{wrong:.2%}", "AUC": f"{area:.4f}", "fit time": f"{seconds:.2f} s"}
