from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

from daskrr import RandomRotationClassifier, RandomRotationRegressor
from tests.kernels import naive

rng = np.random.default_rng(0)
X, noise = rng.normal(size=(2000, 20)), rng.normal(size=2000)
#: The table, its target, and how many of its first columns count.
PROBLEMS = {
    "friedman-10": (*make_friedman1(2000, 10, noise=1, random_state=0), 5),
    "friedman-50": (*make_friedman1(2000, 50, noise=1, random_state=0), 5),
    "linear": (X, X[:, :4] @ [3, 2, 1, 0.5] + 0.5 * noise, 4),
    "even": (X, X[:, 0] ** 2 + 2 * np.abs(X[:, 1]) + 0.3 * noise, 2),
    "product": (X, X[:, 0] * X[:, 1] + 0.1 * noise, 2),
}
rotations = pytest.mark.parametrize("rotation", ["guided", "haar", "none"])


def importances(*data, cls=RandomRotationRegressor, **parameters):
    return cls(50, random_state=0, **parameters).fit(*data).feature_importances_


@rotations
@pytest.mark.parametrize("name", PROBLEMS)
def test_true_columns_outrank_useless_ones(name, rotation):
    table, y, true = PROBLEMS[name]
    found = importances(table, y, rotation=rotation)
    assert found.sum() == pytest.approx(1)
    assert found[:true].min() > found[true:].max()


@pytest.mark.parametrize("name", PROBLEMS)
def test_useless_columns_get_about_what_a_random_forest_gives_them(name):
    table, y, true = PROBLEMS[name]
    peer = RandomForestRegressor(30, random_state=0, n_jobs=2).fit(table, y).feature_importances_
    assert importances(table, y)[true:].sum() <= peer[true:].sum() + 0.02


def test_graded_and_copied_columns_get_their_true_shares():
    graded = importances(X[:, :8], X[:, :3] @ [1, 0.5, 0.25])
    assert graded[:3] == pytest.approx(np.array([16, 4, 1]) / 21, abs=0.05)
    assert importances(X[:, [0, 0, 0, 1, 2, 3]], X[:, 0] + X[:, 1])[:3].sum() == pytest.approx(0.5, abs=0.05)


@rotations
def test_a_useless_text_column_ranks_below_the_true_ones(rotation):
    table, y, _ = PROBLEMS["friedman-10"]
    names = np.random.default_rng(1).integers(1000, size=2000).astype(str)
    found = importances(pd.DataFrame(table).add_prefix("x").assign(name=names), y, rotation=rotation)
    assert found[-1] < found[:5].min()


@rotations
def test_weights_gaps_classes_and_outputs_decide_what_counts(rotation):
    table, first = X[:, :6], np.arange(2000) < 1000
    weighted = importances(table, np.where(first, X[:, 0], X[:, 1]), np.where(first, 100, 1), rotation=rotation)
    assert weighted[0] > 0.9
    gappy = np.where(np.random.default_rng(1).random(table.shape) < 0.15, np.nan, table)
    labels = 2 * (X[:, 2] > 0) + (X[:, 4] > 0)
    for found in (
        importances(gappy, X[:, 2] + X[:, 4], rotation=rotation),
        importances(table, labels, cls=RandomRotationClassifier, rotation=rotation),
        importances(table, X[:, [2, 4]], rotation=rotation),
    ):
        assert min(found[2], found[4]) > 0.35


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
def test_identity_frames_give_plain_mdi(criterion):
    table, y, _ = PROBLEMS["friedman-10"]
    labels, weight = np.digitize(y, [10, 13, 16, 19]), 1 + np.arange(2000) % 3
    regress = criterion == "squared_error"
    model = (RandomRotationRegressor if regress else partial(RandomRotationClassifier, calibrate=False))(
        3, rotation="none", criterion=criterion, min_samples_leaf=5, max_features=0.5, random_state=0
    ).fit(table, y if regress else labels, weight)
    features, dense = model._model.schema.encode(table, range(2000)), y[:, None] if regress else np.eye(5)[labels]
    gains = np.array([naive.axis_gains(m.tree, features, dense, weight, criterion)[:10] for m in model._model.members])
    shares = gains / gains.sum(1, keepdims=True)
    assert np.allclose(model.feature_importances_, shares.mean(0), atol=1e-9)
    assert np.allclose(model.feature_importances_std_, shares.std(0), atol=1e-9)


@pytest.mark.parametrize("cls", [RandomRotationRegressor, RandomRotationClassifier])
def test_noise_gets_far_less_than_a_weak_flag(cls):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=8000), rng.random(8000) < 0.5, rng.normal(size=8000)])
    y = table[:, 0] + 0.8 * table[:, 1] + rng.logistic(size=8000) > 0
    _, flag, noise = cls(30, random_state=0).fit(table, y).feature_importances_
    assert noise < 0.05 and flag > 2 * noise
