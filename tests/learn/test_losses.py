import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from daskrr.kernels.applying.link import exponentiate, logistic, softmax, take_logarithms
from daskrr.learn.losses import LeafSums, make_loss, quantiles, weighted

N = 301
rng = np.random.default_rng(0)
Y, SCORES, GROUPS = rng.standard_t(2, N).round(1), rng.normal(size=(1, N)).round(1), rng.permutation(N) % 7
COUNTS, LEAVES = rng.integers(1, 5, N), np.arange(7)[:, None] == GROUPS
with_weights = pytest.mark.parametrize("weight", [None, COUNTS.astype(float)], ids=["equal", "weighted"])


def naive_quantile(values, level, weight, rows=slice(None)):
    repeated = values[rows] if weight is None else np.repeat(values[rows], COUNTS[rows])
    return np.quantile(repeated, level, method="averaged_inverted_cdf")


def steps_of(loss, y, scores, weight):
    found = []
    for gradients in loss.gradients(y, scores, weight):
        hessian = np.ones(N) if gradients.hessian is None else gradients.hessian
        sums = [np.bincount(GROUPS, weighted(values, weight)) for values in (gradients.gradient, hessian)]
        found.append(loss.steps(gradients, LeafSums(GROUPS, *sums), weight))
    return np.array(found)


def test_exponentials_and_logarithms_match_numpy_s():
    points = np.linspace(-700, 700, 10_001)
    values = points.copy()
    exponentiate(values)
    np.testing.assert_allclose(values, np.exp(points), rtol=1e-12)
    take_logarithms(values)
    np.testing.assert_allclose(values, points, atol=1e-11)


def test_links_match_scipy_s_even_for_huge_scores():
    scores = np.vstack([3 * Y[:200].reshape(50, 4), [1e9, -1e9, 0, 800]])
    np.testing.assert_allclose(softmax(scores, 1), special.softmax(scores, 1), atol=1e-12)
    np.testing.assert_allclose(logistic(scores), special.expit(scores), atol=1e-12)


@with_weights
@pytest.mark.parametrize("level", [0.01, 0.25, 0.5, 0.875, 0.999])
def test_a_weighted_quantile_is_that_of_repeated_rows(level, weight):
    expected = [naive_quantile(Y, level, weight, rows) for rows in LEAVES]
    np.testing.assert_allclose(quantiles(Y, weight, level, GROUPS), expected)


def test_a_group_of_negligible_weight_keeps_to_its_own_values():
    found = quantiles(np.array([1.0, 5, 9]), np.array([1, 1e-30, 1]), 0.5, np.arange(3))
    assert found.tolist() == [1, 5, 9]


def test_quantiles_of_more_groups_than_a_byte_holds():
    assert quantiles(Y, None, 0.3, np.arange(N)).tolist() == Y.tolist()


@with_weights
def test_squared_error_leaves_are_shrunk_means(weight):
    own, residual = np.ones(N) if weight is None else weight, Y - SCORES[0]
    expected = [(own * residual)[rows].sum() / (own[rows].sum() + 2) for rows in LEAVES]
    np.testing.assert_allclose(steps_of(make_loss("squared_error", 0.5, 2, 0), Y, SCORES, weight)[0], expected)


@with_weights
@pytest.mark.parametrize(("name", "level"), [("absolute_error", 0.5), ("quantile", 0.75)])
def test_quantile_leaves_are_quantiles_of_the_residuals(name, level, weight):
    expected = [naive_quantile(Y - SCORES[0], level, weight, rows) for rows in LEAVES]
    np.testing.assert_allclose(steps_of(make_loss(name, 0.75, 0, 0), Y, SCORES, weight)[0], expected)


@with_weights
def test_huber_leaves_step_from_the_median_by_the_clipped_mean(weight):
    residual, expected = Y - SCORES[0], []
    clip = naive_quantile(np.abs(residual), 0.75, weight)
    for rows in LEAVES:
        median = naive_quantile(residual, 0.5, weight, rows)
        rest = np.clip(residual[rows] - median, -clip, clip)
        expected.append(median + np.average(rest, weights=None if weight is None else weight[rows]))
    np.testing.assert_allclose(steps_of(make_loss("huber", 0.75, 0, 0), Y, SCORES, weight)[0], expected)


@with_weights
@pytest.mark.parametrize("classes", [2, 3])
def test_log_loss_leaves_are_newton_steps(classes, weight):
    labels, own = np.arange(N) % classes, np.ones(N) if weight is None else weight
    scores = np.random.default_rng(1).uniform(-0.2, 0.2, (1 if classes == 2 else classes, N))
    chances = special.expit(scores) if classes == 2 else special.softmax(scores, 0)
    forces = (labels == np.arange(classes)[-len(scores) :, None]) - chances
    expected = [
        [(own * descent)[rows].sum() / ((own * chance * (1 - chance))[rows].sum() + 1) for rows in LEAVES]
        for descent, chance in zip(forces, chances, strict=True)
    ]
    found = steps_of(make_loss("log_loss", 0.5, 1, classes), labels, scores, weight)
    np.testing.assert_allclose(found, np.array(expected) * (1 if classes == 2 else 2 / 3), atol=1e-10)


def test_rows_that_are_sure_and_wrong_take_a_bounded_step():
    steps = steps_of(make_loss("log_loss", 0.5, 0, 2), np.ones(N, np.int32), np.full((1, N), -900.0), None)
    np.testing.assert_allclose(steps, 10)


@with_weights
def test_mean_losses_match_scikit_learn_s(weight):
    def mean(name, y, scores, classes=0):
        return pytest.approx(make_loss(name, 0.8, 0, classes).mean(y, scores, weight))

    guess, many, labels = SCORES[0], np.random.default_rng(1).normal(size=(7, N)), GROUPS % 2
    assert mean("squared_error", Y, SCORES) == metrics.mean_squared_error(Y, guess, sample_weight=weight)
    assert mean("absolute_error", Y, SCORES) == metrics.mean_absolute_error(Y, guess, sample_weight=weight)
    assert mean("quantile", Y, SCORES) == metrics.mean_pinball_loss(Y, guess, alpha=0.8, sample_weight=weight)
    assert mean("log_loss", labels, SCORES, 2) == metrics.log_loss(labels, special.expit(guess), sample_weight=weight)
    chances = special.softmax(many, 0).T
    assert mean("log_loss", GROUPS, many, 7) == metrics.log_loss(GROUPS, chances, sample_weight=weight)
