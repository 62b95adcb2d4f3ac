"""Each loss's kernel and leaf step, against NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn import metrics

from daskrr.kernels.applying.link import exponential, logarithm, logistic, softmax
from daskrr.kernels.boosting.gradients import set_terms
from daskrr.kernels.boosting.routing import SIDE_BINS, add_to_histograms
from daskrr.learn.boosting.losses import make_loss, quantile

N = 301
rng = np.random.default_rng(0)
Y, SCORES, GROUPS = rng.standard_t(2, N).round(1), rng.normal(size=(N, 1)).round(1), rng.permutation(N) % 7
COUNTS, LEAVES = rng.integers(1, 5, N), np.arange(7)[:, None] == GROUPS
AMOUNTS = rng.gamma(2, 3, N)
with_weights = pytest.mark.parametrize("weight", [np.ones(N), COUNTS.astype(float)], ids=["equal", "weighted"])


def steps_of(loss, y, scores, weight):
    """Each group's step from these scores, as a stage would take it."""
    classes = getattr(loss, "classes", 0)
    loss, outputs = (
        loss.fitted(y, weight, np.bincount(y, weight, classes) + 1 if classes else [N, 1, 5, 1]),
        scores.shape[1],
    )
    terms, residuals = np.empty((N, 2 * outputs), np.float32), y - scores[:, 0]
    objective, labels = loss.objective(lambda: (residuals, weight)), y.astype(np.int32)
    set_terms(objective, y * 1.0, labels, weight.astype(np.float32), scores - loss.start, scores.copy(), terms)
    histograms, sums = np.zeros((7, 2 * SIDE_BINS + 1)), LEAVES @ terms.astype(float)
    add_to_histograms(GROUPS.astype(np.int32), residuals / loss.unit, terms, histograms)
    return loss.steps(sums[:, :outputs], sums[:, outputs:], histograms)


def test_exponentials_and_logarithms_match_numpy_s():
    points = np.linspace(-700, 700, 10_001)
    np.testing.assert_allclose(exponential(points), np.exp(points), rtol=1e-12)
    np.testing.assert_allclose(logarithm(np.exp(points)), points, atol=1e-11)


def test_links_match_scipy_s_even_for_huge_scores():
    scores = np.vstack([3 * Y[:200].reshape(50, 4), [1e9, -1e9, 0, 800]])
    np.testing.assert_allclose(softmax(scores, 1), special.softmax(scores, 1), atol=1e-12)
    np.testing.assert_allclose(logistic(scores), special.expit(scores), atol=1e-12)


@pytest.mark.parametrize("level", [0.01, 0.25, 0.5, 0.875, 0.999])
def test_a_weighted_quantile_is_that_of_repeated_rows(level):
    repeated = np.repeat(Y, COUNTS)
    expected = np.quantile(repeated, level, method="inverted_cdf")
    assert quantile(Y, COUNTS, level) == quantile(repeated, None, level) == expected


@with_weights
def test_squared_error_leaves_are_shrunk_means(weight):
    expected = LEAVES @ (weight * (Y - SCORES[:, 0])) / (LEAVES @ weight + 2)
    np.testing.assert_allclose(steps_of(make_loss("squared_error", 0, 2, 0), Y, SCORES, weight)[:, 0], expected, 1e-5)


@with_weights
@pytest.mark.parametrize(("name", "level"), [("absolute_error", 0.5), ("quantile", 0.75)])
def test_quantile_leaves_lie_within_a_bin_of_the_residuals_quantile(name, level, weight):
    expected = [quantile((Y - SCORES[:, 0])[rows], weight[rows], level) for rows in LEAVES]
    np.testing.assert_allclose(steps_of(make_loss(name, 0.75, 0, 0), Y, SCORES, weight)[:, 0], expected, 0.5, 1e-9)


@with_weights
def test_huber_leaves_are_reweighted_means(weight):
    residual = Y - SCORES[:, 0]
    own = weight * np.minimum(1, quantile(np.abs(residual), weight, 0.75) / np.maximum(np.abs(residual), 1e-9))
    found = steps_of(make_loss("huber", 0.75, 0, 0), Y, SCORES, weight)[:, 0]
    np.testing.assert_allclose(found, LEAVES @ (own * residual) / (LEAVES @ own), 1e-4)


@with_weights
@pytest.mark.parametrize("power", [1, 1.4, 2])
def test_tweedie_leaves_minimise_the_deviance(power, weight):
    def best(rows):
        def deviance(step):
            means = np.exp(SCORES[rows, 0] + step)
            return metrics.mean_tweedie_deviance(AMOUNTS[rows], means, sample_weight=weight[rows], power=power)

        return optimize.minimize_scalar(deviance, bounds=(-5, 5)).x

    found = steps_of(make_loss("tweedie", power, 0, 0), AMOUNTS, SCORES, weight)[:, 0]
    np.testing.assert_allclose(found, list(map(best, LEAVES)), atol=1e-4)


@with_weights
@pytest.mark.parametrize("classes", [2, 3])
def test_log_loss_leaves_are_newton_steps(classes, weight):
    labels, scores = np.arange(N) % classes, rng.uniform(-0.2, 0.2, (N, 1 if classes == 2 else classes))
    chances = special.expit(scores) if classes == 2 else special.softmax(scores, 1)
    descents = (labels[:, None] == np.arange(classes)[-scores.shape[1] :]) - chances
    expected = (LEAVES * weight) @ descents / ((LEAVES * weight) @ (chances * (1 - chances)) + 1)
    found = steps_of(make_loss("log_loss", 0, 1, classes), labels, scores, weight)
    np.testing.assert_allclose(found, expected * (1 if classes == 2 else 2 / 3), atol=1e-6)


def test_rows_that_are_sure_and_wrong_take_a_bounded_step():
    steps = steps_of(make_loss("log_loss", 0, 0, 2), np.ones(N, np.int32), np.full((N, 1), -900.0), np.ones(N))
    np.testing.assert_allclose(steps, 10, 1e-6)


@with_weights
def test_mean_losses_match_scikit_learn_s(weight):
    def mean(name, y, scores, level=0.8, classes=0):
        return pytest.approx(make_loss(name, level, 0, classes).mean(y, scores, weight))

    guess, many, labels, given = SCORES[:, 0], rng.normal(size=(N, 7)), GROUPS % 2, {"sample_weight": weight}
    assert mean("squared_error", Y, SCORES) == metrics.mean_squared_error(Y, guess, **given)
    assert mean("absolute_error", Y, SCORES) == metrics.mean_absolute_error(Y, guess, **given)
    assert mean("quantile", Y, SCORES) == metrics.mean_pinball_loss(Y, guess, alpha=0.8, **given)
    assert mean("log_loss", labels, SCORES, classes=2) == metrics.log_loss(labels, special.expit(guess), **given)
    assert mean("log_loss", GROUPS, many, classes=7) == metrics.log_loss(GROUPS, special.softmax(many, 1), **given)
    for power, y in (1, AMOUNTS * labels), (1.3, AMOUNTS * labels), (2, AMOUNTS):
        assert mean("tweedie", y, SCORES, power) == metrics.mean_tweedie_deviance(
            y, np.exp(guess), power=power, **given
        )
