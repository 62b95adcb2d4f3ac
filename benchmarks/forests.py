"""Our forests beside the others: the parts of `speed.py` that have peers."""

from dataclasses import astuple, dataclass

import numpy as np
import peers
from cases import CASES, Case
from measure import apart, geometric_mean, heading, line, seconds, with_peak

FORESTS = ("forest", "extra-trees", "intelex", "ydf")
TREES = 100


@dataclass
class Result:
    """For 100 trees. If `trees` is fewer, the times and memory are extrapolated."""

    trees: int
    fit: float
    memory: float
    many: float
    one: float
    error: float

    def __str__(self):
        if np.isnan(self.many):
            return f"~{self.fit:.3g} s, over {self.memory / 1e6:.0f} MB"
        if self.trees < TREES:
            return f"~{self.fit:.3g} s, {self.memory / 1e6:.0f} MB"
        return f"{self.fit:.3g} s, {self.memory / 1e6:.0f} MB, {self.error:.4g}"


def run(name, data, classify, trees, threads):
    X, y, X_test, y_test = data
    peers.make(name, classify, threads=threads, trees=2).fit(X[:300], y[:300])
    models = []

    def fit():
        models.clear()
        models.append(peers.make(name, classify, threads=threads, trees=trees).fit(X, y))

    first, memory = with_peak(lambda: seconds(fit, most=1))
    took = min(first, seconds(fit, 0.8, 3)) if first < 1 and trees == TREES else first
    rows, model = np.arange(100_000) % len(y_test), models[0]
    many, one = X_test.iloc[rows] if hasattr(X_test, "iloc") else X_test[rows], X_test[:1]
    error = peers.error(y_test, model.predict(X_test)) if trees == TREES else np.nan
    many = seconds(lambda: model.predict(many), 0.4, 3)
    if hasattr(getattr(model, "model", None), "n_jobs"):
        model.model.n_jobs = 1  # A pool only slows one row down.
    return Result(trees, took, memory, many, seconds(lambda: model.predict(one), 0.05, 200), error)


def whole(name, data, classify, options):
    return apart(lambda: run(name, data, classify, TREES, options.threads))


def estimated(name, data, classify, options):
    """From a line through two smaller forests, so that fixed costs are not multiplied up.

    Where even one tree for each thread is over the budget, they are negligible in fit, and predict is not estimated.
    """
    few = apart(lambda: run(name, data, classify, options.threads, options.threads))
    rounds = min(int(options.budget / few.fit), TREES // few.trees)
    if few.fit > options.budget:
        return Result(few.trees, few.fit * TREES / few.trees, few.memory, np.nan, np.nan, np.nan)
    more = apart(lambda: run(name, data, classify, max(rounds, 4) * few.trees, options.threads))
    reach = (TREES - more.trees) / (more.trees - few.trees)
    pairs = zip(astuple(few)[1:5], astuple(more)[1:5], strict=True)
    return Result(more.trees, *(large + max(large - small, 0) * reach for small, large in pairs), more.error)


def affordable(name, data, classify, options):
    """The whole forest, unless it would take over ten times the budget."""
    guess = estimated(name, data, classify, options)
    return whole(name, data, classify, options) if guess.trees < TREES and guess.fit < 10 * options.budget else guess


def chosen_cases(options):
    usable = [case for case in CASES if case.rows or options.data]
    return [case for case in usable if not options.only or any(part in str(case) for part in options.only)]


def fit_and_predict(options):
    """Default fit and predict against the four forests."""
    heading("Case", "daskrr", *FORESTS, "Fit speed-up")
    table = {}
    for case in chosen_cases(options):
        data = case.load(options.data)
        setting = data, case.classes > 0, options
        theirs = [estimated(name, *setting) for name in FORESTS]
        for best in set(np.nan_to_num([(peer.fit, peer.many) for peer in theirs], nan=np.inf).argmin(0)):
            if theirs[best].trees < TREES and theirs[best].fit < 10 * options.budget:
                theirs[best] = whole(FORESTS[best], *setting)
        ours = whole("daskrr", *setting)
        table[case] = len(data[1]), ours, theirs
        line(case, ours, *theirs, f"{min(peer.fit for peer in theirs) / ours.fit:.1f}")

    heading("Case", "Predict 100k rows", "Fastest peer", "Speed-up")
    fits, errors, predictions = [], [], []
    for case, (rows, ours, theirs) in table.items():
        if not np.isnan([peer.many for peer in theirs]).all():
            best = int(np.nanargmin([peer.many for peer in theirs]))
            predictions += [theirs[best].many / ours.many] * (theirs[best].trees == TREES)
            peer = f"{FORESTS[best]} {'~' * (theirs[best].trees < TREES)}{theirs[best].many * 1e3:.0f} ms"
            line(case, f"{ours.many * 1e3:.0f} ms", peer, f"{theirs[best].many / ours.many:.1f}")
        fastest = min(theirs, key=lambda peer: peer.fit)
        if rows >= 20_000 and fastest.trees == TREES:  # No headline rests on an extrapolation.
            fits.append(fastest.fit / ours.fit)
            errors.append(ours.error / fastest.error)
    print(
        f"\nFit, 20k rows and up: {geometric_mean(fits):.1f}× the fastest peer, least {min(fits, default=np.nan):.1f}×"
    )
    print(f"Error against that peer, on the {len(errors)} cases where it grew all trees: {geometric_mean(errors):.2f}")
    print(
        f"Predict: {geometric_mean(predictions):.1f}× the fastest peer, least {min(predictions, default=np.nan):.1f}×"
    )


def one_row(options):
    """One row against scikit-learn's whole forest, from NumPy and from a DataFrame with text."""
    heading("One row", "daskrr", "forest", "Speed-up")
    for case in Case("friedman", 5000, 20), Case("clusters", 5000, 20, 5), Case("orders", 5000, 15):
        data = case.load()
        ours, theirs = (run(name, data, case.classes > 0, TREES, 1).one for name in ("daskrr", "forest"))
        line(case, f"{ours * 1e6:.0f} µs", f"{theirs * 1e6:.0f} µs", f"{theirs / ours:.1f}")
    if options.data:
        from catboost import CatBoostClassifier

        X, y, X_test, _ = Case("adult", classes=2).load(options.data)
        row, model = X_test.iloc[0].to_dict(), peers.make("daskrr", True).fit(X, y).model
        peer = CatBoostClassifier(verbose=0, allow_writing_files=False, cat_features=peers.text_columns(X))
        peer.fit(X[:5000], y[:5000])  # Its thousand trees have the same depth on any number of rows.
        ours = seconds(lambda: model.predict_proba(row), 1, 500)
        theirs = seconds(lambda: peer.predict_proba(list(row.values()), thread_count=1), 1, 500)
        line(
            "adult from a dict, against CatBoost",
            f"{ours * 1e6:.0f} µs",
            f"{theirs * 1e6:.0f} µs",
            f"{theirs / ours:.1f}",
        )


def others(options):
    """Time against error beside an oblique forest and boosting."""
    names = "daskrr", "ydf-oblique", "lightgbm"
    heading("Case", *names)
    for case in Case("friedman", 20_000, 8), Case("clusters", 20_000, 20, 2), Case("orders", 20_000, 15):
        data = case.load()
        line(case, *(whole(name, data, case.classes > 0, options) for name in names))


def same_method(options):
    """Our random forest and extra-trees against scikit-learn's, on the real tables of 10,000 rows or more."""
    import accuracy

    heading("Table", "Forest speed-up", "Extra-trees speed-up")
    ratios = []
    for name, (X, y, classify, _) in accuracy.real_tables(options.data) if options.data else ():
        if len(y) >= 10_000 and name in (options.only or [name]):
            rows = np.random.default_rng(0).permutation(len(y))[:50_000]
            data = X.iloc[rows], y[rows], X[:100], y[:100]
            pairs = ("forest", "daskrr-forest"), ("extra-trees", "daskrr-extra")
            setting = data, classify, options
            ratios.append([affordable(theirs, *setting).fit / whole(ours, *setting).fit for theirs, ours in pairs])
            line(name, *(f"{ratio:.1f}" for ratio in ratios[-1]))
    line("**Geometric mean**", *(f"**{geometric_mean(column):.1f}**" for column in np.transpose(ratios)))
