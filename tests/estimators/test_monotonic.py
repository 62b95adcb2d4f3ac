"""`monotonic_cst` holds exactly, for every estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

import daskrr
from tests.family import ALL, small

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(1500, 4)), columns=["up", "down", "a", "b"]).assign(
    town=rng.choice(list("pqrstuvw"), 1500),
    day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.random(1500) * 900, "D"),
)
Y = X.up + np.sin(3 * X.up) - X.down + X.a * X.b + 2 * (X.day.dt.weekday > 4) + rng.normal(size=1500)
SIGNS = {"up": 1, "down": -1, "day": 1}


def assert_monotonic(model, signs=SIGNS):
    model.fit(X, Y > 0.5 if is_classifier(model) else Y)
    for name, sign in signs.items():
        rows = X.loc[np.repeat(range(40), 50)].assign(**{name: np.tile(np.sort(X[name][:50]), 40)})
        found = model.predict_proba(rows)[:, 1] if is_classifier(model) else model.predict(rows)
        rises = sign * np.diff(found.reshape(40, 50))
        assert rises.min() >= 0 and (name == "day" or rises.max() > 0)


@pytest.mark.parametrize("cls", ALL)
def test_constraints_hold_exactly(cls):
    assert_monotonic(small(cls, monotonic_cst=SIGNS))


@pytest.mark.parametrize("options", [{"rotation": "haar"}, {"shard_size": "30kB"}], ids=str)
@pytest.mark.parametrize("cls", [daskrr.RandomRotationClassifier, daskrr.RandomRotationBoostingRegressor])
def test_constraints_hold_under_full_rotations_and_across_shards(cls, options):
    assert_monotonic(small(cls, monotonic_cst=SIGNS, **options))


@pytest.mark.parametrize("loss", ["quantile", "huber"])
def test_constraints_hold_under_robust_losses(loss):
    assert_monotonic(small(daskrr.RandomRotationBoostingRegressor, monotonic_cst=SIGNS, loss=loss))


@pytest.mark.parametrize(
    "pair",
    [
        (daskrr.RandomRotationRegressor, RandomForestRegressor),
        (daskrr.RandomRotationBoostingRegressor, HistGradientBoostingRegressor),
    ],
)
def test_a_constrained_model_is_as_accurate_as_scikit_learn_s(pair):
    rows, y = X.iloc[:, :4], X.up - X.down + X.a * X.b + np.random.default_rng(1).normal(size=1500)
    models = (cls(monotonic_cst=[1, -1, 0, 0], random_state=0).fit(rows[:1000], y[:1000]) for cls in pair)
    ours, theirs = (model.score(rows[1000:], y[1000:]) for model in models)
    assert ours > theirs - 0.02


@pytest.mark.parametrize(
    "signs",
    [np.array([1, -1, 0, 0, 0, 1]), {0: 1, 1: -1, 5: 1}, pd.Series(SIGNS)[::-1]],
    ids=["array", "positions", "Series"],
)
def test_positions_and_names_mean_the_same_and_are_saved(signs, tmp_path):
    named, placed = (small(daskrr.RandomRotationRegressor, monotonic_cst=own).fit(X, Y) for own in (SIGNS, signs))
    placed.save(tmp_path / "model")
    np.testing.assert_array_equal(daskrr.load(tmp_path / "model").fit(X, Y).predict(X), named.predict(X))


@pytest.mark.parametrize(
    ("signs", "message"),
    [
        ({"town": 1}, "'town', which is read as text"),
        ({"price": 1}, "'price', which is not the name"),
        ({"up": 1, 0: -1}, "two different signs"),
        ([1, 0], "2 entries, but X has 6 columns"),
        ({"up": 2}, "'monotonic_cst' parameter"),
        ("up", "'monotonic_cst' parameter"),
    ],
)
def test_a_bad_constraint_is_named(signs, message):
    with pytest.raises(ValueError, match=message):
        daskrr.RandomRotationBoostingRegressor(monotonic_cst=signs).fit(X, Y)


def test_more_than_two_classes_are_refused():
    with pytest.raises(ValueError, match="y has 3 classes"):
        daskrr.RandomForestClassifier(monotonic_cst={"up": 1}).fit(X, np.digitize(Y, [0, 1]))
