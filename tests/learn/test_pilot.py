"""The pilot's choices, from losses whose best choice is known."""

import numpy as np
import pytest

from daskrr.learn.pilot import _choose_leaf_size, _choose_shares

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
    ("means", "sample_rows", "table_rows", "expected"),
    [
        ([1, 0.9, 0.8, 0.9, 1], ROWS, ROWS, 4),
        ([1, 1.01, 1.02, 1.1, 1.2], ROWS, ROWS, 1),
        ([1, 1.01, 1.02, 1.1, 1.2], ROWS, 2 * ROWS, 4),  # A larger table may pay a little for quicker trees.
        ([1, 2, 3, 4, 5], ROWS, 4 * ROWS, 2),
        ([5, 4, 3, 2, 1], ROWS, 4 * ROWS, 8),  # A sample vouches for no more.
        ([5, 4, 3, 2, 1], 40, 40, 2),  # Sixteen leaves must fit.
    ],
)
def test_leaf_size(means, sample_rows, table_rows, expected):
    losses = np.array(means)[:, None] + np.random.default_rng(0).normal(size=sample_rows) * 0.01
    assert _choose_leaf_size(losses, sample_rows, table_rows) == expected
