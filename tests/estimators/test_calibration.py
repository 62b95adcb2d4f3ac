"""`RandomRotationClassifier`'s probabilities."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import daskrr
from daskrr import RandomRotationClassifier
from tests.pipeline.tables import alone, assert_same, lazy

X, Y = load_digits(return_X_y=True)
TRAIN, TEST = slice(None, None, 2), slice(1, None, 2)


def test_timid_means_become_probabilities_that_match_the_hits():
    plain, model = (
        RandomRotationClassifier(calibrate=own, random_state=0).fit(X[TRAIN], Y[TRAIN]) for own in (False, True)
    )
    found = model.predict_proba(X[TEST])
    assert log_loss(Y[TEST], found) < 0.6 * log_loss(Y[TEST], plain.predict_proba(X[TEST]))
    assert found.max(1).mean() == pytest.approx(model.score(X[TEST], Y[TEST]), abs=0.02)
    assert 0 < found.min() < found.max() < 1
    np.testing.assert_allclose(found.sum(1), 1)
    np.testing.assert_array_equal(model.predict(X[TEST]), found.argmax(1))


def test_without_calibration_it_is_the_mean_of_members_that_saw_all_rows():
    model = RandomRotationClassifier(6, calibrate=False, random_state=0).fit(X, Y)
    mean = np.mean([member.predict_proba(X) for member in model.estimators_], axis=0)
    np.testing.assert_allclose(model.predict_proba(X), mean, atol=1e-6)
    assert {member.tree.weights.sum() for member in model._fitted.members} == {len(X)}


@pytest.mark.parametrize("rows", [2, 30, 250])
def test_a_small_table_that_splits_cleanly_gets_no_0_or_1(rows):
    x = np.arange(rows)[:, None]
    found = RandomRotationClassifier(10, random_state=0).fit(x, x[:, 0] >= rows / 2).predict_proba([[-5], [500]])[:, 1]
    assert 0 < found[0] < 0.1 and 0.9 < found[1] < 1


def test_a_lone_class_has_probability_1():
    assert (RandomRotationClassifier(3).fit(X, np.zeros(len(X), int)).predict_proba(X) == 1).all()


def test_rare_positives_beat_a_constant_and_keep_their_total():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(60_000, 6))
    chance = 0.0012 * np.exp(rows[:, 0])
    y = rng.random(30_000) < chance[:30_000]
    found = RandomRotationClassifier(40, random_state=0).fit(rows[:30_000], y).predict_proba(rows[30_000:])[:, 1]
    losses = [
        -(chance[30_000:] * np.log(own) + (1 - chance[30_000:]) * np.log(1 - own)).mean() for own in (found, y.mean())
    ]
    assert losses[0] < losses[1] and found.mean() == pytest.approx(y.mean(), rel=0.2)


def test_curves_and_out_of_bag_rows_use_the_same_mapping():
    model = RandomRotationClassifier(30, oob_score=True, random_state=0).fit(
        X[TRAIN], Y[TRAIN], eval_set=(X[TEST], Y[TEST])
    )
    assert model.eval_curve_[-1] == pytest.approx(daskrr.evaluate(model, X[TEST], Y[TEST])["brier"])
    assert model.oob_decision_function_.min() > 0 and model.oob_decision_function_.max(1).mean() > 0.85


def test_a_warm_start_equals_one_longer_fit_and_trusts_no_member_that_saw_all_rows(tmp_path):
    RandomRotationClassifier(4, warm_start=True, random_state=0).fit(X, Y).save(tmp_path / "model")
    model = daskrr.load(tmp_path / "model").set_params(n_estimators=14).fit(X, Y)
    assert_same(model, clone(model).fit(X, Y), X)
    coins = np.random.default_rng(0).integers(2, size=len(X))
    model = RandomRotationClassifier(24, min_samples_leaf=1, calibrate=False, warm_start=True).fit(
        X[TRAIN], coins[TRAIN]
    )
    model.set_params(n_estimators=36, calibrate=True).fit(X[TRAIN], coins[TRAIN])
    assert log_loss(coins[TEST], model.predict_proba(X[TEST])) < 0.72


def test_a_cluster_calibrates_a_table_of_several_shards_alike(client):
    model = RandomRotationClassifier(8, shard_size="200kB", random_state=0)
    assert_same(model.fit(lazy(X, 3), Y), alone(model, X, Y), X)


def test_a_released_model_loads_uncalibrated():
    model = daskrr.load(Path(__file__).parents[1] / "storage/format1.daskrr")
    assert model.calibrate is False and not len(model._fitted.calibration)
