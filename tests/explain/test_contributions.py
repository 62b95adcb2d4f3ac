import doctest
import itertools
import math

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import daskrr
from daskrr.explain import contributions as module
from daskrr.inspection import contributions
from daskrr.model import group
from tests.family import ALL, small

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(900, 3)), columns=list("abc"), index=np.arange(900)[::-1])
X["c"], X["town"], X["same"] = X.c.mask(rng.random(900) < 0.2), rng.choice(list("pqrstu"), 900), 1.0
Y = 2 * X.a + X.a * X.b + X.c.isna() + 2 * (X.town == "p") + 0.2 * rng.normal(size=900)
LABELS = np.array(["low", "mid", "high", "top"])[np.digitize(Y, [-1, 0.5, 2])]
ROWS, BACKGROUND = X[:6], X[-30:]


def raw(model, rows, place=-1):
    return model._predict(rows, np.asarray, model=model._fitted.unlinked)[:, place]


def exact(model, place):
    """By every subset of the columns."""
    p, found = X.shape[1], np.zeros(ROWS.shape)
    own, other = ROWS.iloc[np.repeat(range(6), 30)], pd.concat([BACKGROUND] * 6)
    for subset in itertools.product([False, True], repeat=p):
        mixed = pd.DataFrame(
            {name: (own if kept else other)[name].to_numpy() for name, kept in zip(X, subset, strict=True)}
        )
        worth, size = raw(model, mixed, place).reshape(6, 30).mean(1), sum(subset)
        found += np.outer(worth, [(1 if kept else -1) / (p * math.comb(p - 1, size - kept)) for kept in subset])
    return found


def assert_near_exact(model, place=-1, **options):
    found, expected = contributions(model, ROWS, BACKGROUND, **options).to_numpy(), exact(model, place)
    assert np.linalg.norm(found[:, :-1] - expected) < 0.05 * np.linalg.norm(expected)
    np.testing.assert_allclose(found.sum(1), raw(model, ROWS, place), atol=1e-12)
    np.testing.assert_allclose(found[:, -1], raw(model, BACKGROUND, place).mean())
    assert not found[:, -2].any()


def test_the_example_runs():
    assert doctest.testmod(module) == (0, 3)


@pytest.mark.parametrize("cls", ALL)
def test_values_are_near_the_exact_ones_and_sum_to_the_output(cls):
    assert_near_exact((model := small(cls)).fit(X, Y > 0.5 if is_classifier(model) else Y))


@pytest.mark.parametrize(
    "options", [{"rotation": "haar"}, {"shard_size": "20kB"}, {"min_samples_split": 10**6}], ids=str
)
def test_any_frame_or_tree_is_explained(options):
    model = small(daskrr.RandomRotationRegressor, **options).fit(X, Y)
    found = contributions(model, ROWS, BACKGROUND).to_numpy()
    assert np.linalg.norm(found[:, :-1] - (expected := exact(model, 0))) <= 0.05 * np.linalg.norm(expected) + 1e-9


@pytest.mark.parametrize("cls", [daskrr.RandomRotationClassifier, daskrr.RandomRotationBoostingClassifier])
def test_output_picks_the_class(cls):
    assert_near_exact(model := small(cls).fit(X, LABELS), 2, output="mid")
    for wrong in None, "middle", 4:
        with pytest.raises(ValueError, match=r"output must be one of \['high', 'low', 'mid', 'top'\]"):
            contributions(model, ROWS, BACKGROUND, wrong)
    model.fit(X, Y > 0.5)
    first, second = (contributions(model, ROWS, BACKGROUND, label).to_numpy() for label in (False, True))
    np.testing.assert_allclose(first[:, :-1], -second[:, :-1], atol=0.02)


def test_output_picks_one_of_several_targets():
    assert_near_exact(small(daskrr.RandomRotationRegressor).fit(X, np.column_stack([Y, X.b])), 1, output=1)


@pytest.mark.parametrize("cls", [daskrr.RandomRotationRegressor, daskrr.RandomRotationBoostingRegressor])
def test_a_row_gets_the_same_in_any_batch_and_lazily(cls, monkeypatch):
    model = small(cls).fit(X, Y)
    found = contributions(model, X[:300].iloc[:, ::-1], BACKGROUND)
    assert list(found.columns) == [*X, "base_value"] and found.index.equals(X.index[:300])
    np.testing.assert_array_equal(contributions(model, X[200:201], BACKGROUND), found[200:201])
    monkeypatch.setattr(group, "GROUP_BYTES", 20_000)
    lazy = contributions(model, dd.from_pandas(X[:300], 3, sort=False), dd.from_pandas(BACKGROUND, 2, sort=False))
    pd.testing.assert_frame_equal(lazy.compute(), found, check_exact=True)


def test_arrays_give_arrays():
    rows = X.iloc[:, :3].to_numpy()
    found = contributions(model := small(daskrr.RandomRotationRegressor).fit(rows, Y), rows[:9], rows)
    np.testing.assert_array_equal(contributions(model, da.from_array(rows[:9], (4, 3)), rows).compute(), found)


def test_what_cannot_be_explained_is_named():
    rows = X[["a", "b"]]
    for model in daskrr.RandomRotationDensity(2).fit(rows), daskrr.RandomRotationQuantileRegressor(2).fit(rows, Y):
        with pytest.raises(ValueError, match=f"this is a {model._kind} model"):
            contributions(model, rows, rows)
    model = small(daskrr.RandomRotationRegressor).fit(X, Y)
    for background, message in (X[:0], "has no rows"), (rows, "In background: X lacks the column 'c'"):
        with pytest.raises(ValueError, match=message):
            contributions(model, X, background)


def test_a_rare_background_value_that_no_draw_finds_credits_no_unused_column():
    rows = np.column_stack([np.arange(20_000) == 0, np.ones(20_000)])
    model = daskrr.DecisionTreeRegressor().fit(rows, 1e6 * rows[:, 0])
    np.testing.assert_allclose(contributions(model, rows[1:2], rows), [[-50, 0, 50]])
