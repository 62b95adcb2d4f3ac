import doctest
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.utils.estimator_checks import parametrize_with_checks

import daskrr
from daskrr.estimators import density
from daskrr.model import group as groups


def small(n_estimators=12, **parameters):
    return daskrr.RandomRotationDensity(n_estimators, random_state=0, **parameters)


def moons(n=600, seed=0):
    """In units far from 1, with an offset."""
    return make_moons(n, noise=0.1, random_state=seed)[0] * [1000, 0.01] + [1e6, -5]


def grid_masses(model, X, size=300):
    """The edges of a grid that reaches well past the rows, and the mass of each cell."""
    margins = np.ptp(X, axis=0) / 2
    edges = np.linspace(X.min(0) - margins, X.max(0) + margins, size + 1).T
    middles = np.meshgrid(*(edges[:, 1:] + edges[:, :-1]) / 2, indexing="ij")
    heights = np.exp(model.score_samples(np.stack(middles, -1).reshape(-1, X.shape[1])))
    return edges, heights.reshape(middles[0].shape) * np.prod(edges[:, 1] - edges[:, 0])


@parametrize_with_checks([small(4)])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_docstring_example_runs():
    results = doctest.testmod(density)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(("n_columns", "size"), [(1, 20_000), (2, 300), (3, 70)])
@pytest.mark.parametrize("weighted", [False, True])
def test_integrates_to_one_in_the_user_s_units(n_columns, size, weighted):
    rng = np.random.default_rng(0)
    X = np.column_stack([moons(), rng.normal(size=600)])[:, :n_columns]
    model = small(6, min_samples_leaf=5 if n_columns < 3 else 30).fit(
        X, sample_weight=rng.exponential(size=600) if weighted else None
    )
    assert grid_masses(model, X, size)[1].sum() == pytest.approx(1, abs=0.01)


def test_an_unsplit_tree_is_the_gaussian_of_the_rows():
    truth = stats.multivariate_normal([5, -3], [[4, 1.9], [1.9, 1]])
    X = truth.rvs(20_000, random_state=0)
    assert small(1, min_samples_leaf=0.9).fit(X).score_samples(X[:50]) == pytest.approx(truth.logpdf(X[:50]), abs=0.1)


def test_a_split_parts_clusters_that_differ_only_in_spread():
    """Their means agree, so a split that lowers squared error would gain nothing from the first column."""
    rng = np.random.default_rng(0)
    first = rng.uniform(size=3000)
    X = np.column_stack([first, rng.normal(size=(3000, 3)) * np.where(first < 0.5, 0.01, 1)[:, None]])
    unrotated = small(3, max_depth=1).fit(X).estimators_[2]
    assert daskrr.export_text(unrotated).count("x0") == 2
    assert abs(np.corrcoef(unrotated.apply(X), first < 0.5)[0, 1]) > 0.6


def test_samples_follow_the_density():
    X = moons()
    model = small().fit(X)
    edges, masses = grid_masses(model, X)
    counts = np.histogram2d(*model.sample(40_000, random_state=0).T, bins=list(edges[:, ::20]))[0]
    assert np.abs(counts / 40_000 - masses.reshape(15, 20, 15, 20).sum((1, 3))).sum() < 0.04
    assert np.array_equal(model.sample(3, random_state=1), model.sample(3, random_state=1))


def test_beats_a_tuned_kernel_on_skewed_columns():
    rng = np.random.default_rng(0)
    train, test = np.split(np.exp(rng.normal(size=(1000, 3)) / 2).cumsum(1), [700])
    kernel = GridSearchCV(KernelDensity(), {"bandwidth": [0.15, 0.25, 0.4, 0.6]}, cv=3).fit(train)
    assert small(50).fit(train).score(test) > kernel.score(test)


def test_weights_move_the_mass():
    X = np.random.default_rng(0).normal(size=(2000, 2)) + np.repeat([[-5, 0], [5, 0]], 1000, axis=0)
    drawn = small().fit(X, sample_weight=np.where(X[:, 0] > 0, 9, 1)).sample(5000, random_state=0)
    assert (drawn[:, 0] > 0).mean() == pytest.approx(0.9, abs=0.03)


def test_density_keeps_falling_far_from_the_rows():
    scores = small().fit(moons()).score_samples([[1e6, -5], [2e6, -5], [1e9, -5], [1e300, 1e300]])
    assert (np.diff(scores) < 0).all()


@pytest.mark.parametrize("extra", [lambda X: 7 + 0 * X[:, 0], lambda X: X[:, 0], lambda X: X[:, 0] - 2 * X[:, 1]])
def test_constant_repeated_and_collinear_columns_keep_their_relation(extra):
    X = np.random.default_rng(0).normal(size=(500, 2))
    X = np.column_stack([X, extra(X)])
    model = small().fit(X[:400])
    scores, drawn = model.score_samples(X[400:]), model.sample(500, random_state=0)
    assert np.isfinite(scores).all()
    assert (model.score_samples(X[400:] + np.array([0, 0, 0.5])) < scores).all()
    assert np.quantile(np.abs(drawn[:, 2] - extra(drawn)), 0.6) < 0.01


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.ones((50, 2)), np.eye(4, 30)])
def test_one_row_equal_rows_and_more_columns_than_rows_fit(X):
    model = small().fit(X)
    assert np.isfinite(model.score_samples(np.vstack([X, model.sample(5)]))).all()


def test_one_wild_outlier_leaves_the_other_rows_alone():
    X, test = moons(), moons(seed=1)
    clean = small().fit(X).score_samples(test).mean()
    X[0, 0] = 1e12
    assert small().fit(X).score_samples(test).mean() > clean - 0.25


@pytest.mark.parametrize("wrap", [lambda X: X, lambda X: dd.from_pandas(X, 3)], ids=["memory", "dask"])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (list("ab") * 10, "holds text"),
        (pd.Categorical([1, 2] * 10), "holds text"),
        (pd.date_range("2024", periods=20), "holds dates"),
        ([*range(19), np.nan], "has gaps"),
        ([*range(19), np.inf], "has inf"),
    ],
)
def test_text_dates_gaps_and_inf_are_refused_by_name(values, message, wrap):
    with pytest.raises(ValueError, match=f"'odd' {message}"):
        small().fit(wrap(pd.DataFrame({"fine": range(20), "odd": values})))


def test_a_gap_is_refused_in_scoring():
    model = small().fit(pd.DataFrame(moons(), columns=["a", "b"]))
    with pytest.raises(ValueError, match="'b' has gaps"):
        model.score_samples({"b": None, "a": 1})


def test_named_columns_are_matched_and_sampled_by_name():
    X = pd.DataFrame(moons(), columns=["a", "b"])
    model = small().fit(X)
    assert np.array_equal(model.score_samples(X[["b", "a"]]), model.score_samples(X))
    assert list(model.sample(2)) == ["a", "b"]


def test_row_scores_the_same_alone_in_a_batch_and_lazily_in_groups(monkeypatch):
    X = moons()
    model = small().fit(X)
    scores = model.score_samples(X)
    monkeypatch.setattr(groups, "GROUP_BYTES", 10_000)
    lazy = da.from_array(X, chunks=((0, 250, 350), (1, 1)))
    assert model.score_samples(X[7:8]) == scores[7]
    assert np.array_equal(model.score_samples(lazy).compute(), scores)
    assert model.score(lazy) == scores.sum()


def test_saved_pickled_and_resumed_models_score_the_same(tmp_path):
    X = moons()
    model = small().fit(X)
    model.save(tmp_path / "model")
    small(5, checkpoint=tmp_path / "kept").fit(X)
    resumed = small(checkpoint=tmp_path / "kept").fit(X)
    for twin in daskrr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), resumed:
        assert np.array_equal(twin.score_samples(X), model.score_samples(X))


@pytest.mark.parametrize("shard_size", ["128MB", "12kB"])
def test_a_cluster_fits_the_same_model(client, shard_size):
    X = pd.DataFrame(moons(), columns=["a", "b"])
    with dask.config.set(scheduler="threads"):
        expected = small(shard_size=shard_size).fit(X).score_samples(X)
    lazy = dd.from_pandas(X, 3)
    assert np.array_equal(small(shard_size=shard_size).fit(lazy).score_samples(lazy).compute(), expected)
