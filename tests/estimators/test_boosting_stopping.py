"""How boosting chooses its rounds, is stopped, and goes on."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score

import daskrr
from daskrr import RandomRotationBoostingClassifier as Classifier
from daskrr import RandomRotationBoostingRegressor as Regressor
from daskrr.learn.boosting import learner, stages
from daskrr.table.aside import Aside

X, Y = make_friedman1(3000, 8, noise=1, random_state=0)
TRAIN, HELD = (X[:1500], Y[:1500]), (X[1500:], Y[1500:])
TOWNS = pd.DataFrame(X[:1500]).add_prefix("x").assign(town=[f"t{int(40 * x)}" for x in X[:1500, 3]])


@pytest.fixture(params=["trial", "one fit"])
def either_size(request, monkeypatch):
    if request.param == "one fit":
        monkeypatch.setattr(learner, "_TRIAL_ROWS", 100)


def test_noise_gets_a_short_fit_and_a_clean_target_a_long_one(either_size):
    noise = Regressor(random_state=0).fit(TRAIN[0], np.random.default_rng(0).normal(size=1500))
    clean = Regressor(random_state=0).fit(*TRAIN)
    assert noise.n_iter_ * noise.learning_rate_ < 0.7 * clean.n_iter_ * clean.learning_rate_
    assert noise.predict(HELD[0]).std() < 0.35 and clean.score(*HELD) > 0.9


def test_the_rows_that_choose_the_rounds_serve_the_final_model(either_size):
    model = Regressor(random_state=0).fit(*TRAIN)
    assert model.estimators_[-1].model.members[0].tree.weights.sum() == 1500


def test_an_eval_set_is_only_watched(either_size):
    plain, watched = Regressor(random_state=0).fit(*TRAIN), Regressor(random_state=0).fit(*TRAIN, eval_set=HELD)
    np.testing.assert_array_equal(plain.predict(X), watched.predict(X))
    assert len(watched.eval_curve_) == watched.n_iter_


@pytest.mark.parametrize("sampled", [False, True])
def test_the_targets_of_rows_set_aside_reach_no_tree_or_text_code(sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr("daskrr.pipeline.survey._TEXT_ROWS", 1000)
    held = Aside(0.3).mask(np.arange(1500), Y[:1500])
    other = Y[:1500].copy()
    other[held] = np.random.default_rng(0).permutation(other[held])
    model = Regressor(6, early_stopping=True, validation_fraction=0.3, random_state=0)
    first, second = (next(clone(model).fit(TOWNS, y).staged_predict(TOWNS)) for y in (Y[:1500], other))
    np.testing.assert_allclose(first, second, rtol=1e-6)


def test_an_eval_sets_weights_count():
    weight, y = np.arange(1500) % 3, Y > 14
    model = Classifier(5, random_state=0).fit(X[:1500], y[:1500], eval_set=(X[1500:], y[1500:], weight))
    assert model.eval_curve_[-1] == pytest.approx(
        log_loss(y[1500:], model.predict_proba(X[1500:]), sample_weight=weight)
    )


def test_early_stopping_goes_by_a_scorer():
    y = np.where(Y > 14, "high", "low")
    model = Classifier(
        500, learning_rate=0.5, early_stopping=True, n_iter_no_change=5, scoring="roc_auc", random_state=0
    )
    model.fit(X[:1500], y[:1500], eval_set=(X[1500:], y[1500:]))
    assert model.n_iter_ == model.eval_curve_.argmax() + 1 < 500
    assert model.eval_curve_.max() == pytest.approx(roc_auc_score(y[1500:], model.predict_proba(X[1500:])[:, 1]))


def test_a_scorer_may_be_a_function_and_sees_linked_predictions(tmp_path):
    def closeness(estimator, rows, y):
        return -mean_absolute_error(y, estimator.predict(rows))

    model = Regressor(8, loss="poisson", scoring=closeness).fit(TRAIN[0], np.abs(TRAIN[1]), eval_set=(X, np.abs(Y)))
    assert model.eval_curve_[-1] == pytest.approx(closeness(model, X, np.abs(Y)))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(daskrr.load(tmp_path / "model").predict(X), model.predict(X))


def test_a_scorer_for_the_other_task_is_named():
    with pytest.raises(ValueError, match="scoring='neg_log_loss'"):
        Regressor(scoring="neg_log_loss").fit(*TRAIN)


def test_a_callback_sees_each_stage_and_can_stop_the_fit():
    seen = []
    model = Regressor(100, random_state=0)
    model.fit(*TRAIN, eval_set=HELD, callback=lambda rounds, loss: seen.append((rounds, loss)) or rounds >= 10)
    assert seen == [(rounds, model.eval_curve_[rounds - 1]) for rounds in (4, 8, 12)] and model.n_iter_ == 12


def test_a_callback_that_raises_leaves_no_fitted_state():
    model = Regressor(100)
    with pytest.raises(ZeroDivisionError):
        model.fit(*TRAIN, callback=lambda rounds, loss: 1 / 0)
    assert not hasattr(model, "n_iter_")


@pytest.mark.parametrize("loss", ["squared_error", "huber", "quantile"])
@pytest.mark.parametrize("shard_size", ["32MB", "40kB"])
def test_a_warm_start_within_a_stage_equals_one_longer_fit(loss, shard_size, tmp_path):
    model = Regressor(10, loss=loss, shard_size=shard_size, warm_start=True, random_state=0)
    model.fit(TOWNS, Y[:1500]).save(tmp_path / "model")
    warm = daskrr.load(tmp_path / "model").set_params(n_estimators=21).fit(TOWNS, Y[:1500])
    np.testing.assert_array_equal(warm.predict(TOWNS), clone(warm).fit(TOWNS, Y[:1500]).predict(TOWNS))


def test_a_warm_start_goes_on_from_an_automatic_fit(either_size):
    model = Regressor(warm_start=True, random_state=0).fit(TOWNS, Y[:1500])
    before, rounds, rate = model.predict(TOWNS), model.n_iter_, model.learning_rate_
    model.set_params(n_estimators=rounds + 5).fit(TOWNS, Y[:1500])
    np.testing.assert_array_equal(list(model.staged_predict(TOWNS))[rounds - 1], before)
    assert (model.n_iter_, model.learning_rate_) == (rounds + 5, rate)


def test_a_checkpoint_keeps_the_rounds_of_a_stopped_fit(either_size, tmp_path):
    def crash(rounds, loss):
        if rounds >= 16:
            raise KeyboardInterrupt

    labels, model = np.digitize(Y[:1500], [12, 17]), Classifier(checkpoint=tmp_path, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(TOWNS, labels, callback=crash)
    with patch.object(stages, "grow_sprout", wraps=stages.grow_sprout) as grown:
        model.fit(TOWNS, labels)
    assert grown.call_count == model.n_iter_ - 16
    expected = Classifier(random_state=0).fit(TOWNS, labels).predict_proba(TOWNS)
    np.testing.assert_array_equal(model.predict_proba(TOWNS), expected)


@pytest.mark.parametrize(
    "change",
    [{"loss": "poisson"}, {"monotonic_cst": {0: 1}}, {"early_stopping": True}, {"n_estimators": "auto"}],
    ids=str,
)
def test_a_warm_start_refuses_what_its_earlier_rounds_would_break(change, tmp_path):
    Regressor(4, warm_start=True).fit(X, np.abs(Y)).save(tmp_path / "model")
    with pytest.raises(ValueError, match=f"warm_start can't go on with this {next(iter(change))}"):
        daskrr.load(tmp_path / "model").set_params(**{"n_estimators": 8} | change).fit(X, np.abs(Y))


@pytest.mark.parametrize("poisson", [True, False])
def test_rare_events_in_a_large_table_are_not_overfitted(poisson):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100_000, 3))
    rate = 0.002 * np.exp(0.5 * rows[:, 0])
    y = rng.random(70_000) < rate[:70_000]
    model = (Regressor(loss="poisson") if poisson else Classifier()).set_params(random_state=0).fit(rows[:70_000], y)
    found = model.predict(rows[70_000:]) if poisson else model.predict_proba(rows[70_000:])[:, 1]
    assert found.mean() == pytest.approx(y.mean(), rel=0.2)
    assert (found - rate[70_000:] * np.log(found)).mean() < 1.005 * (y.mean() - rate * np.log(y.mean())).mean()


def test_a_class_too_small_to_judge_by_gets_a_short_fit():
    y = np.arange(3000) % 170 == 0
    assert log_loss(y[1500:], Classifier(random_state=0).fit(X[:1500], y[:1500]).predict_proba(X[1500:])) < 0.045
    assert Classifier(30, early_stopping=True, scoring="roc_auc").fit(X[:1000], y[:1000]).n_iter_ == 30


def test_a_scorer_need_not_take_weights_and_has_a_checkpoint_of_its_own(tmp_path):
    scorers = (lambda own, rows, y: own.score(rows, y)), (lambda own, rows, y: -own.score(rows, y))
    models = [Regressor(scoring=own, checkpoint=tmp_path, random_state=0).fit(*TRAIN, X[:1500, 7]) for own in scorers]
    assert models[0].n_iter_ > 2 * models[1].n_iter_


def test_a_rate_that_diverges_is_named():
    with pytest.raises(ValueError, match="diverges at learning_rate=5"):
        Regressor(300, learning_rate=5).fit(*TRAIN)


def test_the_same_warm_call_again_loses_no_round():
    model = Regressor(warm_start=True, random_state=1).fit(*TRAIN)
    before = model.n_iter_
    assert model.set_params(max_leaf_nodes=200).fit(*TRAIN).n_iter_ >= before
