"""Text columns keep their identity, and leak nothing."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import daskrr
from daskrr.pipeline import survey


def named(codes):
    """Names whose alphabetical order is not that of the codes."""
    return [f"s{code * 7919 % 10_007}" for code in codes]


def classifier(**parameters):
    return daskrr.RandomRotationClassifier(30, random_state=0, **parameters)


@pytest.mark.parametrize(("values", "n", "main"), [(33, 3000, 0), (200, 6000, 1), (1000, 20_000, 0)])
def test_values_that_set_a_slope_do_as_well_as_integer_codes(fit, values, n, main):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(values, size=n + 3000), rng.normal(size=n + 3000)
    y = rng.normal(size=values)[shop] * x + main * rng.normal(size=values)[shop] + rng.normal(0, 0.1, len(x))
    text, codes = pd.DataFrame({"shop": named(shop), "x": x}), pd.DataFrame({"shop": shop, "x": x})
    model = fit(text[:n], y[:n], 40, oob_score=True)
    held_out = model.score(text[n:], y[n:])
    assert held_out > fit(codes[:n], y[:n], 40, oob_score=True).score(codes[n:], y[n:])
    assert model.oob_score_ == pytest.approx(held_out, abs=0.05)


@pytest.mark.parametrize("form", ["digits", "padded", "ordered", "ordered words"])
def test_an_order_is_as_good_as_its_codes(fit, form):
    rng = np.random.default_rng(0)
    k = rng.integers(300, size=900)
    y, words = k + rng.normal(0, 20, 900), named(range(300))
    column = {
        "digits": k.astype(str),
        "padded": [f"{own:05}" for own in k],
        "ordered": pd.Categorical(k, range(300), ordered=True),
        "ordered words": pd.Categorical.from_codes(k, words, ordered=True),
    }[form]
    found, wanted = (
        fit(X[:600], y[:600]).score(X[600:], y[600:]) for X in map(pd.DataFrame, ({"c": column}, {"c": k}))
    )
    assert found > wanted - 0.015


@pytest.mark.parametrize("values", [20, 400])
def test_rare_random_labels_leak_into_no_out_of_bag_score(values):
    def auc(seed):
        rng = np.random.default_rng(seed)
        X, y = pd.DataFrame({"c": named(rng.integers(values, size=2000))}), rng.random(2000) < 0.05
        return roc_auc_score(y, classifier(oob_score=True).fit(X, y).oob_decision_function_[:, 1])

    assert 0.45 < np.mean([auc(seed) for seed in range(8)]) < 0.53


def test_being_in_the_sample_does_not_give_a_rare_label_away(monkeypatch):
    monkeypatch.setattr(survey, "_TEXT_ROWS", 10_000)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": rng.integers(15_000, size=60_000), "x": rng.normal(size=60_000)})
    y = rng.random(60_000) < 0.01
    model = classifier(oob_score=True).fit(X.assign(id="u" + X.id.astype(str)), y)
    assert roc_auc_score(y, model.oob_decision_function_[:, 1]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.filterwarnings("ignore:Column 'id' is not used")
@pytest.mark.parametrize(
    ("copies", "rows_per_id", "coarse"), [(2, 1, False), (25, 1, False), (4, 3, False), (4, 1, True)]
)
def test_oversampled_rows_do_not_learn_their_label_from_their_id(copies, rows_per_id, coarse):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 3)), columns=list("abc"))
    y = (X.a + X.b + rng.normal(size=4000) > 2).to_numpy()
    X, rows = X.round() if coarse else X, np.r_[:2000, np.tile(np.flatnonzero(y[:2000]), copies)]
    found, wanted = (
        classifier().fit(table.iloc[rows], y[rows]).predict(table[2000:])[y[2000:]].mean()
        for table in (X.assign(id=named(np.arange(4000) // rows_per_id)), X)
    )
    assert found > wanted - (0.3 if coarse else 0.1)


def test_equal_rows_of_a_lookup_table_are_no_copies(fit):
    rng = np.random.default_rng(0)
    product = rng.zipf(1.3, 3000) % 500
    X, y = pd.DataFrame({"product": named(product)}), rng.normal(size=500)[product]
    assert fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("ids", [named(range(300)), [str(1000 + k) for k in range(300)]], ids=["words", "row numbers"])
def test_an_id_is_not_used_and_a_warning_says_so(fit, ids):
    X = pd.DataFrame({"id": ids, "x": np.random.default_rng(0).normal(size=300)})
    with pytest.warns(UserWarning, match="Column 'id' is not used"):
        model = fit(X, np.arange(300.0))
    assert model.feature_importances_[0] == 0
    np.testing.assert_array_equal(model.predict(X.assign(id=5)), model.predict(X))


def test_mostly_unseen_values_give_a_warning_unless_training_expected_them(fit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": named(rng.integers(9, size=500)), "user": named(rng.integers(1000, size=500))})
    model = fit(X, rng.normal(size=500))
    with pytest.warns(UserWarning, match="Most values of column 'town' are unseen, such as 'xs"):
        model.predict(X.assign(town="x" + X.town))
    with warnings.catch_warnings(action="error"):
        model.predict(X.assign(user="x" + X.user, town=X.town.where(X.index % 3 > 0, "new")))
        model.predict(X[:1].assign(town="new"))


@pytest.mark.parametrize("codes", [[0, 1], [0.0, np.nan], ["0", "red"], pd.Categorical([0, 1])])
def test_codes_in_place_of_words_are_refused(fit, codes):
    model = fit(pd.DataFrame({"c": ["red", "green", "blue"] * 9}), np.arange(27.0) % 3)
    with pytest.raises(ValueError, match="Column 'c' holds text, but row 0 has '0"):
        model.predict(pd.DataFrame({"c": codes}))


def test_a_number_that_training_had_outside_its_sample_is_no_change_of_kind(fit, monkeypatch):
    monkeypatch.setattr(survey, "_TEXT_ROWS", 100)
    X = pd.DataFrame({"c": ["red", "green"] * 6000 + ["0"]})
    assert np.isfinite(fit(X, np.arange(12_001.0) % 2, 2).predict(X)).all()
