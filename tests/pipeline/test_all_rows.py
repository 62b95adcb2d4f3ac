"""What a sample would miss is learned from all rows, however they are cut."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from daskrr import RandomRotationClassifier, RandomRotationRegressor
from daskrr.pipeline import survey
from daskrr.table import counting
from tests.pipeline.tables import alone, assert_same, lazy

ROWS = 60_000


@pytest.fixture(autouse=True)
def small_samples():
    with patch.object(survey, "_TEXT_ROWS", 6000), patch.object(survey, "_PILOT_ROWS", (1500, 1500)):
        yield


def with_ids(n_rows, seed):
    rng = np.random.default_rng(seed)
    codes, x = rng.integers(3000, size=n_rows), rng.normal(size=n_rows)
    effect = np.random.default_rng(99).normal(size=3000)[codes]
    return pd.DataFrame({"x": x, "id": np.char.add("u", codes.astype(str))}), effect + x + rng.normal(0, 0.5, n_rows)


def test_ids_keep_learning_past_the_sample():
    X_test, y_test = with_ids(5000, 1)
    models = (RandomRotationRegressor(10, random_state=0).fit(*with_ids(n, 0)) for n in (6000, 20_000, ROWS))
    few, more, most = (np.mean((model.predict(X_test) - y_test) ** 2) for model in models)
    assert few > more > most
    assert most < 0.35  # The noise is 0.25.


def test_means_from_all_rows_do_not_hand_a_row_its_own_target():
    X, y = with_ids(ROWS, 0)
    model = RandomRotationRegressor(30, oob_score=True, random_state=0).fit(X, y)
    assert model.oob_score_ == pytest.approx(model.score(*with_ids(20_000, 1)), abs=0.025)


def test_light_rows_count_beside_very_heavy_ones():
    X, y = with_ids(ROWS, 0)
    models = (RandomRotationRegressor(1).fit(X, y, np.where(X["id"].str.len() < 4, own, 1)) for own in (1, 1e6))
    plain, uneven = (model._fitted.schema.columns[1].code for model in models)
    light = np.array([len(level) >= 4 for level in plain.levels] + [False])
    assert np.corrcoef(plain.table[light, 0], uneven.table[light, 0])[0, 1] > 0.9


def test_partitions_change_nothing(client):
    X, y = with_ids(ROWS, 0)
    model, weight = RandomRotationRegressor(3, random_state=0), np.arange(ROWS) % 7 / 3
    assert_same(model.fit(lazy(X, 11), lazy(y, 2), weight), alone(model, X, y, weight), X[:500])


def test_partitions_change_nothing_where_not_every_value_can_be_counted():
    X, y = with_ids(ROWS, 0)
    X.loc[::2, "id"] = X["id"].str[:3]
    with patch.object(counting, "MOST_COUNTED", 500):
        models = [alone(RandomRotationRegressor(2, random_state=0), own, y) for own in (X, lazy(X, 3), lazy(X, 17))]
    counts = X["id"].value_counts()
    assert set(models[0]._fitted.schema.columns[1].code.levels) == set(counts.index[counts > ROWS / 500])
    for model in models[1:]:
        assert_same(model, models[0], X[:500])


@pytest.mark.parametrize("shard_size", ["32MB", "500kB"])
@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        ([0.0], 1.0),
        ([1.0], 0.0),
        (np.arange(99.0), np.nan),
        ([np.nan], 3.0),
        (list("ab"), "z"),
        (list("abcdefgh"), "z"),
    ],
    ids=["one", "zero", "gap", "value", "flag", "word"],
)
def test_a_rare_value_that_decides_the_target_is_learned(usual, rare, shard_size):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=ROWS), "sign": rng.choice(usual, ROWS)})
    rows = rng.choice(ROWS, 7, replace=False)
    X.loc[rows, "sign"] = rare
    y = X["x"] + rng.normal(size=ROWS) + 50 * X.index.isin(rows)
    model, new = RandomRotationRegressor(6, shard_size=shard_size, random_state=0).fit(X, y), X[:200]
    assert (model.predict(new.assign(sign=rare)) - new["x"]).mean() == pytest.approx(50, abs=5)
    assert np.abs(model.predict(new) - new["x"]).mean() < 0.5


def test_a_rare_flag_that_decides_the_class_is_learned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 3))
    X[:, 1] = np.arange(ROWS) % 3000 == 1
    labels = np.where(X[:, 1], True, X[:, 0] + rng.logistic(size=ROWS) > 4)
    model = RandomRotationClassifier(6, random_state=0).fit(X, labels)
    assert model.predict_proba([[-1, 1, 0]])[0, 1] > 0.9
