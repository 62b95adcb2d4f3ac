"""`RandomRotationQuantileRegressor`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone

import daskrr
from daskrr import RandomRotationQuantileRegressor as Quantiles
from tests.pipeline.tables import alone, assert_same, lazy

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (9000, 3))
SPREAD = 0.3 + np.abs(X[:, 0])
Y = 2 * X[:, 0] + X[:, 1] + SPREAD * rng.normal(size=len(X))
LEVELS = [0.05, 0.25, 0.5, 0.95]


@pytest.fixture(scope="module")
def model():
    return Quantiles(random_state=0).fit(X[:4000], Y[:4000])


def test_quantiles_cover_their_share_of_new_rows_and_follow_the_spread(model):
    found = model.predict(X[4000:], quantiles=LEVELS)
    assert (Y[4000:, None] <= found).mean(0) == pytest.approx(LEVELS, abs=0.02)
    true = (2 * X[4000:, 0] + X[4000:, 1])[:, None] + np.outer(SPREAD[4000:], stats.norm.ppf(LEVELS))
    assert np.abs(found - true).mean() < 0.35
    assert np.corrcoef(found[:, 3] - found[:, 0], SPREAD[4000:])[0, 1] > 0.8


def test_quantiles_never_cross_and_keep_the_order_that_they_were_asked_in(model):
    levels = np.linspace(1e-6, 1 - 1e-6, 500)
    found = model.predict(X[:200], quantiles=levels)
    assert (np.diff(found) >= 0).all() and Y[:4000].min() <= found.min() < found.max() <= Y[:4000].max()
    np.testing.assert_array_equal(model.predict(X[:200], quantiles=levels[::-1]), found[:, ::-1])


def test_the_default_is_the_median_and_a_list_gives_columns(model):
    median = model.predict(X[:5], quantiles=[0.5])
    assert median.shape == (5, 1)
    np.testing.assert_array_equal([model.predict(X[:5]), model.predict(X[:5], 0.5)], [median[:, 0]] * 2)


@pytest.mark.parametrize("quantiles", [[0, 0.5], [1], [50], [], [np.nan], "low", [[0.5]]], ids=str)
def test_quantiles_outside_0_and_1_are_refused(model, quantiles):
    with pytest.raises(ValueError, match="quantiles must be numbers between 0 and 1"):
        model.predict(X[:5], quantiles=quantiles)


def test_weights_move_the_quantiles():
    rows, y = np.zeros((2000, 1)), np.linspace(0, 1, 2000)
    found = Quantiles(random_state=0).fit(rows, y, y + 1e-9).predict(rows[:1], quantiles=[0.25, 0.64])
    assert found[0] == pytest.approx([0.5, 0.8], abs=0.04)


def test_tied_targets_are_predicted_exactly():
    y = np.where(X[:2000, 0] > 0, 0.1, 1e9 + 0.7)
    found = Quantiles(20, random_state=0).fit(X[:2000], y).predict([[1, 0, 0], [-1, 0, 0]], quantiles=[0.1, 0.9])
    assert found.tolist() == [[0.1, 0.1], [1e9 + 0.7] * 2]


@pytest.mark.parametrize("rows", [1, 12, 60])
def test_a_tiny_table_gives_sensible_intervals(rows):
    low, high = Quantiles(random_state=0).fit(X[:rows], Y[:rows]).predict(X[4000:], quantiles=[0.05, 0.95]).T
    assert (low <= high).all() and ((low <= Y[4000:]) & (Y[4000:] <= high)).mean() >= 0.6 * (rows > 1)


def test_it_is_saved_and_goes_on_from_its_members(tmp_path):
    Quantiles(5, warm_start=True, random_state=0).fit(X[:900], Y[:900]).save(tmp_path / "model")
    warm = daskrr.load(tmp_path / "model").set_params(n_estimators=9).fit(X[:900], Y[:900])
    np.testing.assert_array_equal(warm.predict(X, LEVELS), clone(warm).fit(X[:900], Y[:900]).predict(X, LEVELS))
    assert "value:" in daskrr.export_text(warm.estimators_[0], max_depth=30)


def test_a_cluster_fits_the_same_model_in_cells_and_predicts_lazily(client):
    frame = pd.DataFrame(X).add_prefix("x").assign(town=np.array(list("uvwxyz"))[np.arange(len(X)) % 6])
    model = Quantiles(9, shard_size="200kB", random_state=0)
    assert_same(model.fit(lazy(frame, 3), Y), alone(model, frame, Y), frame)
    found = model.predict(lazy(frame, 4), quantiles=[0.05, 0.95])
    assert list(found.columns) == ["0.05", "0.95"]
    np.testing.assert_array_equal(found.compute(), model.predict(frame, quantiles=[0.05, 0.95]))


def test_evaluate_scores_the_median_and_the_interval(model):
    scores = daskrr.evaluate(model, X[4000:], Y[4000:])
    assert scores["r2"] == model.score(X[4000:], Y[4000:]) and scores["coverage"] == pytest.approx(0.9, abs=0.02)


def coverage(model, rows, y):
    low, high = model.fit(rows, y).predict(X[4000:], quantiles=[0.05, 0.95]).T
    return ((low <= Y[4000:]) & (Y[4000:] <= high)).mean()


@pytest.mark.parametrize("members", [6, 10, 20])
def test_a_few_members_are_calibrated_too(members):
    assert coverage(Quantiles(members, random_state=0), X[:4000], Y[:4000]) == pytest.approx(0.9, abs=0.03)


def test_copies_of_rows_do_not_narrow_the_intervals():
    assert coverage(Quantiles(random_state=0), X[:1500].repeat(3, 0), Y[:1500].repeat(3)) == pytest.approx(
        0.9, abs=0.03
    )


def test_one_wild_target_leaves_the_leaves_small():
    y = X[:3000, 0] * X[:3000, 1] + 1e4 * (np.arange(3000) == 0)
    assert Quantiles(3, random_state=0).fit(X[:3000], y).min_samples_leaf_ == 2
