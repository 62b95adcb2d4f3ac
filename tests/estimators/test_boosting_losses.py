"""Counts, amounts and quantiles, and long steps under every loss."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, mean_pinball_loss, mean_tweedie_deviance

import daskrr
from daskrr import RandomRotationBoostingClassifier as Classifier
from daskrr import RandomRotationBoostingRegressor as Regressor

rng = np.random.default_rng(0)
X = rng.normal(size=(12_000, 4))
RATE, EXPOSURE = np.exp(0.7 * X[:, 0] - 1), rng.uniform(0.05, 1, len(X))
COUNTS = rng.poisson(RATE * EXPOSURE)
TARGETS = {
    "poisson": COUNTS / EXPOSURE,
    "gamma": rng.gamma(2, RATE / 2),
    "tweedie": rng.gamma(COUNTS, 1) / EXPOSURE,
}
NOISY = 3 * X[:, 0] + (1 + np.abs(X[:, 1])) * rng.normal(size=len(X))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("loss", TARGETS)
def test_a_rate_is_found_from_uneven_exposures_on_any_scale(loss, scale):
    model = Regressor(loss=loss, random_state=0).fit(X, TARGETS[loss] * scale, EXPOSURE)
    assert np.abs(np.log(model.predict(X) / scale / RATE)).mean() < 0.17


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1), ("tweedie", -0.5), ("gamma", 0)])
def test_a_target_that_the_loss_cannot_have_is_named(loss, value):
    y = np.where(np.arange(100) == 17, value, 1.0)
    with pytest.raises(ValueError, match=f"y is {value} in row 17, but loss='{loss}'"):
        Regressor(loss=loss).fit(X[:100], y)
    with pytest.raises(ValueError, match=f"In eval_set: y is {value} in row 17"):
        Regressor(loss=loss).fit(X[:100], np.ones(100), eval_set=(X[:100], y))


def test_counts_that_are_all_zero_are_predicted_as_nearly_zero():
    assert Regressor(loss="poisson").fit(X[:100], np.zeros(100)).predict(X).max() < 1e-100


@pytest.mark.parametrize("rate", [0.3, 1])
@pytest.mark.parametrize("shard_size", ["32MB", "100kB"])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "quantile", *TARGETS])
def test_long_steps_converge(loss, shard_size, rate):
    y = TARGETS.get(loss, NOISY)[:4000]
    model = Regressor(40, loss=loss, learning_rate=rate, max_leaf_nodes=6, shard_size=shard_size, random_state=0)
    curve = model.fit(X[:4000], y, eval_set=(X[:4000], y)).eval_curve_
    assert curve[-1] < curve[10] < curve[0] >= curve.max()


@pytest.mark.parametrize("rate", [0.3, 1])
@pytest.mark.parametrize("classes", [2, 3, 12])
def test_long_steps_converge_for_classes(classes, rate):
    rows, y = make_classification(3000, 12, n_informative=8, n_classes=classes, random_state=0)
    curve = Classifier(60, learning_rate=rate, random_state=0).fit(rows, y, eval_set=(rows, y)).eval_curve_
    assert curve[-1] < 0.3 * curve[0] and curve.max() == curve[0]


@pytest.mark.parametrize("shard_size", ["32MB", "100kB"])
def test_a_quantiles_coverage_does_not_drift_with_the_rounds(shard_size, tmp_path):
    model = Regressor(400, loss="quantile", alpha=0.9, shard_size=shard_size, random_state=0)
    model.fit(X[:4000], NOISY[:4000], eval_set=(X[4000:], NOISY[4000:])).save(tmp_path / "model")
    stages = list(daskrr.load(tmp_path / "model").staged_predict(X[4000:]))
    assert [(NOISY[4000:] <= stages[k]).mean() for k in (20, 100, 399)] == pytest.approx([0.9] * 3, abs=0.025)
    assert model.eval_curve_[100] == pytest.approx(mean_pinball_loss(NOISY[4000:], stages[100], alpha=0.9))


def test_rare_positives_keep_their_share_across_shards():
    chance = 1 / (1 + np.exp(5.5 - 2 * X[:, 0]))
    y = np.random.default_rng(1).random(len(X)) < chance
    found = Classifier(shard_size="80kB", random_state=0).fit(X, y).predict_proba(X)[:, 1]
    assert found.mean() == pytest.approx(y.mean(), rel=0.1)
    assert log_loss(y, found) < 1.1 * log_loss(y, chance)


def test_evaluate_gives_the_scores_that_suit_the_loss():
    y = TARGETS["tweedie"]
    model = Regressor(10, loss="tweedie", power=1.2).fit(X, y, EXPOSURE)
    expected = mean_tweedie_deviance(y, model.predict(X), sample_weight=EXPOSURE, power=1.2)
    assert daskrr.evaluate(model, X, y, EXPOSURE)["deviance"] == pytest.approx(expected)
    scores = daskrr.evaluate(model.set_params(loss="quantile", alpha=0.8).fit(X, NOISY), X, NOISY)
    assert scores["coverage"] == pytest.approx(0.8, abs=0.03) and scores["pinball_loss"] > 0
