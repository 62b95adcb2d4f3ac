"""`rotation="haar"` against the published recipe: a scaler, then scikit-learn trees on uniform rotations."""

import numpy as np
import peers
from cases import Case
from distributed import Client, get_task_stream
from measure import apart, geometric_mean, heading, line, seconds, with_peak
from scipy.stats import special_ortho_group
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

CASES = (
    Case("friedman", 20_000, 8),
    Case("friedman", 100_000, 20),
    Case("friedman", 20_000, 100),
    Case("clusters", 100_000, 20, 5),
)


class Recipe:
    def __init__(self, classify, rotations):
        self.classify, self.rotations = classify, rotations

    def fit(self, X, y):
        self.scaler, self.members = StandardScaler().fit(X), []
        X = self.scaler.transform(X)
        for seed, rotation in enumerate(self.rotations):
            tree = (DecisionTreeClassifier if self.classify else DecisionTreeRegressor)(random_state=seed)
            self.members.append((rotation, tree.fit(X @ rotation, y)))
        return self

    def predict(self, X):
        X, method = self.scaler.transform(X), "predict_proba" if self.classify else "predict"
        return np.mean([getattr(tree, method)(X @ rotation) for rotation, tree in self.members], axis=0)


def published(options):
    """Both sides grow `--members` trees on one thread, on the same rotations. Two threads grow 100."""
    heading("Case", "haar", "Recipe", "Speed-up", "Error ratio", "Two threads", "Member's memory, bytes a row")
    ratios = []
    for case in CASES:
        X, y, X_test, y_test = case.load()

        def haar(trees, threads, case=case):
            return peers.make("daskrr-haar", case.classes > 0, threads=threads, trees=trees)

        rotations = [member.rotation for member in haar(options.members, 2).fit(X, y).model.estimators_]
        models = haar(options.members, 1), Recipe(case.classes > 0, rotations)
        with threadpool_limits(1):
            ours, theirs = (seconds(lambda m=model, X=X, y=y: m.fit(X, y)) for model in models)
        errors = [peers.error(y_test, model.predict(X_test)) for model in models]
        one, two = (seconds(lambda t=threads, X=X, y=y: haar(100, t).fit(X, y), 2) for threads in (1, 2))
        held = apart(lambda X=X, y=y, case=case: member_memory(X, y, case.classes))
        ratios.append(theirs / ours)
        cells = (
            f"{ours:.3g} s",
            f"{theirs:.3g} s",
            f"{ratios[-1]:.0f}",
            f"{errors[0] / errors[1]:.3f}",
            f"{one / two:.2f}",
        )
        line(case, *cells, f"{held / len(y):.0f} (projection: {4 * -(-case.columns // 8) * 8})")
    print(f"\nGeometric mean: {geometric_mean(ratios):.0f}×")
    if options.data:
        on_a_cluster(*Case("california").load(options.data))


def member_memory(X, y, classes):
    """The rise in memory while one member grows, the finished member included."""
    import ctypes

    from daskrr.learn.forest import fit_member
    from daskrr.learn.plan import PilotResult, Plan, TreeParameters
    from daskrr.learn.shard import make_shard
    from daskrr.table.encoded import Encoded

    (n, p), y = X.shape, y.astype(np.int32) if classes else y[:, None]
    shard = make_shard(Encoded(np.pad(X, ((0, 0), (0, -p % 8))).astype(np.float32), y, None, np.arange(n)), classes)
    plan = Plan(TreeParameters("haar"), PilotResult(np.ones(p)), 0, np.ones(p, bool), p, n)
    fit_member(shard, plan, 1)
    ctypes.CDLL(None).malloc_trim(0)
    return with_peak(lambda: fit_member(shard, plan, 2))[1]


def on_a_cluster(X, y, X_test, y_test):
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"), get_task_stream() as stream:
        ours = peers.make("daskrr-haar", False).fit(X, y)
    recipe = Recipe(False, special_ortho_group.rvs(X.shape[1], 100, random_state=0)).fit(X, y)
    workers = {task["worker"] for task in stream.data if "daskrr-fit" in str(task["key"])}
    scores = [1 - peers.error(y_test, model.predict(X_test)) / y_test.var() for model in (ours, recipe)]
    print(f"california on {len(workers)} workers: R² {scores[0]:.4f}; the recipe has {scores[1]:.4f}")
