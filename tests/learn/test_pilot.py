"""The pilot's choices, from losses whose best choice is known."""

import numpy as np
import pytest

from daskrr import RandomRotationRegressor
from daskrr.learn.pilot import _choose_rung, _choose_shares
from daskrr.learn.trials import SHRINKING

ROWS = 4000


def terms_of(residuals):
    """The loss of a blend is a quadratic form in these products of the styles' residuals."""
    return np.einsum("ar,br->abr", residuals, residuals)


@pytest.mark.parametrize("best", range(3))
def test_a_style_that_clearly_wins_gets_all_members(best):
    shared = np.random.default_rng(0).normal(size=ROWS)
    assert _choose_shares(terms_of(np.outer(np.where(np.arange(3) == best, 1, 2), shared)))[best] == 10


def test_styles_whose_errors_cancel_are_blended():
    noise, other = np.random.default_rng(0).normal(size=(2, ROWS))
    assert _choose_shares(terms_of(np.array([noise, -noise, 3 * other]))).tolist() == [5, 5, 0]


def test_without_evidence_the_usual_shares_stay():
    rng = np.random.default_rng(0)
    chosen = [_choose_shares(terms_of(rng.normal(size=12) + 0.1 * rng.normal(size=(3, 12)))) for _ in range(50)]
    assert np.mean([own.tolist() == [2, 4, 4] for own in chosen]) > 0.5


@pytest.mark.parametrize(
    ("means", "sample_rows", "expected"),
    [
        ([1, 0.9, 0.8, 0.7, 0.6, 0.7, 0.8, 0.9], ROWS, 4),
        ([1, 2, 3, 4, 5, 6, 7, 8], ROWS, 0),
        ([8, 7, 6, 5, 4, 3, 2, 1], ROWS, 7),
        ([8, 7, 6, 5, 4, 3, 2, 1], 40, 3),  # Sixteen leaves must fit.
    ],
)
def test_the_rung_of_least_loss_is_chosen(means, sample_rows, expected):
    losses = np.array(means)[:, None] + np.random.default_rng(0).normal(size=sample_rows) * 0.01
    assert _choose_rung(losses, SHRINKING, sample_rows) == expected


def test_weak_signals_under_uneven_weights_get_large_shrunk_leaves():
    rng = np.random.default_rng(1)
    X, exposure = rng.normal(size=(30_000, 6)), rng.uniform(0.02, 1, 30_000)
    rate = np.exp(0.5 * X[:, 0] + 0.3 * np.abs(X[:, 1]) - 2.6)
    model = RandomRotationRegressor(30, random_state=0).fit(X, rng.poisson(rate * exposure) / exposure, exposure)
    assert model.shrinkage_ >= 150 and (model.predict(X) - rate).std() < 0.6 * rate.std()
    assert model.predict(X).min() >= 0


def test_a_clean_target_and_a_given_leaf_size_are_not_shrunk():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    assert RandomRotationRegressor(5, random_state=0).fit(X, X[:, 0] * X[:, 1]).shrinkage_ == 0
    assert RandomRotationRegressor(5, min_samples_leaf=2).fit(X, rng.normal(size=3000)).shrinkage_ == 0


def test_a_small_bag_is_shrunk_less():
    X, noise = np.split(np.random.default_rng(0).normal(size=(8000, 6)), [5], axis=1)
    y = 2 * X[:, 0] + noise[:, 0]
    assert RandomRotationRegressor(max_samples=100, random_state=0).fit(X, y).score(X, y) > 0.77
