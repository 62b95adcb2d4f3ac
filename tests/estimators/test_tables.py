"""Tables that break other forests, over every estimator that they apply to."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score, log_loss

import daskrr
from tests.family import ALL, CLASSIFIERS, FOREST_CLASSIFIERS, FOREST_REGRESSORS, REGRESSORS, small

every = pytest.mark.parametrize("cls", ALL)
regressors = pytest.mark.parametrize("cls", REGRESSORS)
classifiers = pytest.mark.parametrize("cls", CLASSIFIERS)
N = 1500


def table(n=2 * N, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    return X, (X.a + np.sin(2 * X.b) + 0.5 * X.c + rng.normal(0, 0.1, n)).to_numpy(), rng


def held_out(model, X, y):
    return model.fit(X[:N], y[:N]).score(X[N:], y[N:])


def fitted(cls, X, y, weight=None, **parameters):
    model = small(cls, **parameters)
    return model.fit(X, y > np.median(y[:40]) if is_classifier(model) else y, sample_weight=weight)


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def mixed(n=600):
    X, y, rng = table(n)
    X["count"] = rng.integers(9, size=n).astype(float)
    X["town"] = rng.choice(["Oslo", "Lima", "Kyiv", "Pune", "Nice", "Graz", None], n)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D")
    X["flag"] = rng.random(n) < 0.5
    X.loc[::7, "d"] = np.nan
    return X, y + (X.town == "Lima").to_numpy(bool, na_value=False) + X.flag.to_numpy()


@regressors
def test_gaps_in_a_useless_column_do_no_harm(cls):
    X, y, rng = table()
    assert held_out(small(cls), X.assign(e=X.e.mask(rng.random(len(y)) < 0.25)), y) > held_out(small(cls), X, y) - 0.02


@classifiers
def test_whether_a_value_is_missing_is_learned(cls):
    X, _, rng = table()
    y = rng.random(len(X)) < 0.3
    model = small(cls)
    assert held_out(model, X.assign(e=X.e.mask(y)), y) > 0.99
    assert model.feature_importances_.argmax() == 4


@every
def test_a_gap_in_a_column_that_had_none_counts_as_its_median(cls):
    X, y, _ = table(301)
    model = fitted(cls, X, y)
    assert np.array_equal(output(model, X.assign(a=np.nan)), output(model, X.assign(a=X.a.median())))


@every
def test_empty_and_constant_columns_have_no_importance(cls):
    X, y, _ = table(300)
    importances = fitted(cls, X.assign(d=np.nan, e=7, f="same", g=None), y).feature_importances_
    assert not importances[3:].any()
    assert importances.sum() == pytest.approx(1)


@every
def test_one_column_one_row_and_one_target_value_fit(cls):
    X, y, _ = table(300)
    assert fitted(cls, X[["a"]], y).feature_importances_.tolist() == [1]
    for rows in X[:1], X:
        model = small(cls).fit(rows, np.full(len(rows), 3))
        assert np.allclose(model.predict(X), 3)
        assert not model.feature_importances_.any()


@every
@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("X", np.inf, "Column 'c' has inf in row 17"),
        ("y", np.nan, "y contains NaN in row 17"),
        ("y", -np.inf, "y contains infinity in row 17"),
        ("weight", -1, "sample_weight is negative in row 17"),
        ("weight", np.nan, "sample_weight contains NaN in row 17"),
    ],
)
def test_a_bad_value_is_named_and_the_estimator_can_still_be_fitted(cls, part, value, message):
    X, y, _ = table(100)
    y, model = (y > 0) * 1.0, small(cls)
    bad = {"X": X.to_numpy().copy(), "y": y.copy(), "weight": np.ones(100)}
    bad[part][(17, 2) if part == "X" else 17] = value
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame(bad["X"], columns=X.columns), bad["y"], bad["weight"])
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame(bad["X"], columns=X.columns), bad["y"], bad["weight"])
    assert np.array_equal(model.predict(X), before)


def test_inf_outside_the_sample_and_in_prediction_is_named():
    X = np.random.default_rng(0).normal(size=(300_000, 4))
    model = small(daskrr.RandomRotationRegressor).fit(X[:100], X[:100, 0])
    X[299_990, 3] = -np.inf
    with pytest.raises(ValueError, match="Column 'x3' has inf in row 299990"):
        model.predict(X)
    with pytest.raises(ValueError, match="Column 'x3' has inf in row 299990"):
        model.fit(X, X[:, 0])


@every
def test_unusable_tables_are_refused_with_a_way_out(cls):
    X, y, _ = table(50)
    y, model = y > 0, small(cls)
    for error, message, args in [
        (ValueError, "zero in every row", (X, y, np.zeros(50))),
        (ValueError, "no rows", (X[:0], y[:0])),
        (ValueError, "X has 50 rows, but y has 49", (X, y[1:])),
        (TypeError, "Column 'tags' has a list in row 0", (X.assign(tags=[[1, 2]] * 50), y)),
        (ValueError, "more than one column named 'a'", (X.rename(columns={"b": "a"}), y)),
        (ValueError, "limit is 50,000", (np.zeros((50, 50_001), np.int8), y)),
    ]:
        with pytest.raises(error, match=message):
            model.fit(*args)


@classifiers
def test_unusable_labels_are_refused(cls):
    X = np.zeros((1001, 1))
    with pytest.raises(ValueError, match="limit is 1,000"):
        small(cls).fit(X, np.arange(1001))
    with pytest.raises(ValueError, match="continuous"):
        small(cls).fit(X, np.linspace(0, 1, 1001))
    with pytest.raises(TypeError, match="mixes int and str"):
        small(cls).fit(X[:2], np.array([1, "a"], object))
    with pytest.raises(ValueError, match="NaN in row 1"):
        small(cls).fit(X[:2], pd.Series(["a", None]))


@regressors
@pytest.mark.parametrize(
    "change",
    [
        lambda a: a + 1_700_000_000,
        lambda a: pd.to_datetime(a + 1_700_000_000, unit="s"),
        lambda a: a * 1e-9,
        lambda a: a * 1e12,
    ],
    ids=["offset", "dates", "tiny", "huge"],
)
def test_a_column_s_offset_and_scale_do_not_matter(cls, change):
    X, y, rng = table()
    X["f"] = rng.integers(100, size=len(y))
    y = y + X.f.to_numpy() / 15
    assert held_out(small(cls), X.assign(f=change(X.f)), y) == pytest.approx(held_out(small(cls), X, y), abs=0.015)


@regressors
@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_the_target_s_offset_and_scale_do_not_matter(cls, factor, offset):
    X, y, _ = table()
    assert held_out(small(cls), X, y * factor + offset) == pytest.approx(held_out(small(cls), X, y), abs=0.01)


@regressors
@pytest.mark.parametrize("value", [1e9, -1e300])
def test_one_wild_outlier_does_no_harm(cls, value):
    X, y, _ = table()
    clean = held_out(small(cls), X, y)
    X.loc[5, "a"] = value
    assert held_out(small(cls), X, y) > clean - 0.02


@regressors
def test_columns_that_change_after_training_do_no_harm(cls):
    X, y, _ = table()
    X["year"] = 2024
    model, test = small(cls).fit(X[:N], y[:N]), X[N:]
    assert np.array_equal(model.predict(test.assign(year=2031)), model.predict(test))
    assert model.score(test.assign(e=test.e * 1000), y[N:]) > model.score(test, y[N:]) - 0.03


@pytest.mark.parametrize(("share", "n"), [(0.01, 8_000), (0.001, 40_000)])
def test_rare_positives_rank_as_well_as_in_a_random_forest(share, n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3 * n, 6))
    risk = X[:, 0] + X[:, 1] - X[:, 2] + 0.4 * rng.logistic(size=len(X))
    y = risk > np.quantile(risk, 1 - share)
    peer = ensemble.RandomForestClassifier(40, random_state=0, n_jobs=2)
    ours, theirs = (
        model.fit(X[:n], y[:n]).predict_proba(X[n:])[:, 1]
        for model in (daskrr.RandomRotationClassifier(40, random_state=0), peer)
    )
    assert average_precision_score(y[n:], ours) >= average_precision_score(y[n:], theirs)
    assert log_loss(y[n:], ours) <= log_loss(y[n:], theirs)


@every
def test_one_row_from_json_scores_as_in_a_batch(cls):
    X, y = mixed()
    model = fitted(cls, X, y)
    batch = output(model, X)
    for i in range(15):
        row = {name: None if pd.isna(cell) else cell for name, cell in X.iloc[i].items()}
        row = {"id": "x", **row, "day": str(row["day"].date()), "count": int(row["count"])}
        for given in pd.DataFrame([row]), [row], row, X.iloc[[i]]:
            assert np.array_equal(output(model, given)[0], batch[i])


def test_a_cell_that_does_not_fit_the_training_column_is_named():
    X, y = mixed()
    model = fitted(daskrr.RandomRotationRegressor, X, y)
    with pytest.raises(ValueError, match="Column 'a' holds numbers, but row 1 has 'many'"):
        model.predict(X[:2].assign(a=["1.5", "many"]))
    with pytest.raises(ValueError, match="Column 'day' holds dates, but row 0 has '01/02/2024'"):
        model.predict(X[:1].assign(day="01/02/2024"))
    with pytest.raises(ValueError, match="Column 'a' holds numbers, but row 0 has '2024-"):
        model.predict(X.assign(a=X.day))


@regressors
@pytest.mark.parametrize("rare", [0, 1])
def test_a_rare_deciding_flag_is_found(cls, rare):
    X, y, _ = table(30_000)
    X["flag"] = np.where(np.arange(len(y)) % 1000 == 7, rare, 1 - rare)
    model = small(cls).fit(X, y + 30 * (X.flag == rare))
    lift = model.predict(X[:200].assign(flag=rare)) - model.predict(X[:200].assign(flag=1 - rare))
    assert np.median(lift) > 25


@every
def test_categories_count_by_value_and_unseen_ones_are_alike(cls):
    X, y = mixed()
    towns = sorted(X.town.dropna().unique())
    model = fitted(cls, X.assign(town=pd.Categorical(X.town, towns)), y)
    expected = output(fitted(cls, X, y), X)
    assert np.array_equal(output(model, X.assign(town=pd.Categorical(X.town, towns[::-1]))), expected)
    unseen = output(model, X.assign(town="Bern"))
    assert np.isfinite(unseen).all()
    assert np.array_equal(unseen, output(model, X.assign(town="Cork")))


@pytest.mark.parametrize("cls", FOREST_REGRESSORS)
@pytest.mark.parametrize("values", [None, 1000])
def test_a_many_valued_text_column_leaks_nothing(cls, values):
    X, y, rng = table()
    names = np.arange(len(y)) if values is None else rng.integers(values, size=len(y))
    model = small(cls)
    assert held_out(model, X.assign(name=names.astype(str)), y) > held_out(small(cls), X, y) - 0.015
    assert model.feature_importances_[-1] < 0.02


@regressors
def test_integer_codes_can_be_marked_as_categories(cls):
    X, y, rng = table()
    X["shop"] = rng.integers(60, size=len(y))
    y = y + rng.normal(0, 2, 60)[X.shop]
    text = small(cls).fit(X.astype({"shop": str}), y).predict(X)
    for marks in ["shop"], [5], [False] * 5 + [True]:
        assert np.array_equal(small(cls, categorical_features=marks).fit(X, y).predict(X), text)
    array = X.to_numpy()
    assert np.array_equal(small(cls, categorical_features=[5]).fit(array, y).predict(array), text)
    with pytest.raises(ValueError, match="categorical_features has 'shoop'"):
        small(cls, categorical_features=["shoop"]).fit(X, y)


def test_the_weekday_of_a_date_is_learned():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(2 * N), "D")
    assert held_out(small(daskrr.RandomRotationClassifier), pd.DataFrame({"day": days}), days.day_of_week >= 5) > 0.99


@every
def test_columns_are_matched_by_name(cls):
    X, y = mixed()
    model = fitted(cls, X, y)
    assert model.feature_names_in_.tolist() == list(X)
    assert len(model.feature_importances_) == X.shape[1]
    assert np.array_equal(output(model, X[X.columns[::-1]]), output(model, X))
    with pytest.raises(ValueError, match=r"lacks the column 'town'.*'towns'"):
        model.predict(X.rename(columns={"town": "towns"}))
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        model.predict(X.drop(columns="b"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype(object),
        lambda X: X.assign(day=X.day.dt.date, count=X["count"].map(decimal.Decimal)),
        lambda X: pa.Table.from_pandas(X.astype({"town": "category"})).to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
    ids=["nullable", "arrow-types", "objects", "python-cells", "dictionary", "polars", "arrow"],
)
def test_every_kind_of_frame_gives_the_same_model(convert):
    X, y = mixed()
    plain, model = (fitted(daskrr.RandomRotationRegressor, given, y) for given in (X, convert(X)))
    assert np.array_equal(model.predict(X), plain.predict(convert(X)))
    assert np.array_equal(model.feature_importances_, plain.feature_importances_)


def test_times_with_a_zone_count_as_moments_and_may_not_lose_it():
    X, y = mixed()
    utc = X.assign(day=X.day.dt.tz_localize("UTC"))
    tokyo = X.assign(day=utc.day.dt.tz_convert("Asia/Tokyo"))
    model = fitted(daskrr.RandomRotationRegressor, tokyo, y)
    assert np.array_equal(model.predict(utc), fitted(daskrr.RandomRotationRegressor, X, y).predict(X))
    with pytest.raises(ValueError, match="Column 'day' holds times with a zone, but row 0"):
        model.predict(X)


@classifiers
@pytest.mark.parametrize(
    "labels",
    [["1", "2"], [-5, 7], [False, True], [2.0, 3.0], [datetime.date(2024, 1, 1), datetime.date(2025, 1, 1)]],
    ids=repr,
)
def test_labels_come_back_in_their_own_type(cls, labels):
    X, y, _ = table(300)
    y = pd.Series(labels)[(y > 0).astype(int)]
    for given in y, y.astype("category"), y.tolist():
        with warnings.catch_warnings(action="error"):
            guess = small(cls, class_weight={labels[0]: 2, labels[1]: 1}).fit(X, given).predict(X).tolist()
        assert {type(label) for label in guess} == {type(labels[0])}
        assert np.mean([a == b for a, b in zip(guess, y, strict=True)]) > 0.9


@classifiers
def test_class_weight_may_name_an_absent_class_but_not_misspell_one(cls):
    X, y, _ = table(300)
    y = np.where(y > 0, "1", "2")
    assert small(cls, class_weight={"1": 2, "3": 5}).fit(X, y).classes_.tolist() == ["1", "2"]
    with pytest.raises(ValueError, match="class_weight names 1"):
        small(cls, class_weight={1: 2}).fit(X, y)


@every
def test_rows_of_weight_zero_change_nothing(cls):
    X, y = mixed(4000)
    kept = np.arange(4000) % 20 == 3
    y = (y > 0.5) * 1.0
    garbage = X.assign(a=X.a.where(kept, np.inf), b=X.b.where(kept, 1e30), town=X.town.where(kept, "junk"))
    weighted = small(cls).fit(garbage, np.where(kept, y, np.nan), kept * 1.0)
    assert np.array_equal(output(weighted, X), output(small(cls).fit(X[kept], y[kept]), X))


@pytest.mark.parametrize("cls", FOREST_REGRESSORS)
def test_rows_never_left_out_are_nan_and_not_scored(cls):
    X, y, _ = table(2000)
    model = small(cls, n_estimators=3, oob_score=True, bootstrap=True).fit(X, y)
    scored = ~np.isnan(model.oob_prediction_)
    assert 1 - scored.mean() == pytest.approx(0.632**3, abs=0.03)
    assert model.oob_score_ == pytest.approx(1 - np.mean((model.oob_prediction_ - y)[scored] ** 2) / y[scored].var())


@pytest.mark.parametrize("cls", FOREST_CLASSIFIERS)
@pytest.mark.parametrize("values", [30, 300, 2000])
def test_out_of_bag_accuracy_on_coin_flips_is_a_half(cls, values):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"name": rng.integers(values, size=4000).astype(str), "a": rng.normal(size=4000)})
    model = small(cls, n_estimators=40, oob_score=True, bootstrap=True).fit(X, rng.random(4000) < 0.5)
    assert model.oob_score_ == pytest.approx(0.5, abs=0.035)


@every
def test_row_scores_the_same_alone_and_in_a_batch(cls):
    X, y, _ = table(20_000)
    model, X = fitted(cls, X.to_numpy()[:500], y[:500]), X.to_numpy()
    assert np.array_equal(np.concatenate([output(model, row[None]) for row in X[::400]]), output(model, X)[::400])


@pytest.mark.parametrize("rotation", ["guided", "haar"])
def test_two_seeds_share_no_member(rotation):
    X, y, _ = table(300)
    frames = [
        member.rotation.tobytes()
        for seed in (1, 2)
        for member in small(daskrr.RandomRotationRegressor, rotation=rotation, random_state=seed).fit(X, y).estimators_
    ]
    assert len(set(frames)) == len(frames) - (rotation == "haar")


def test_measurements_in_text_are_never_taken_for_categories():
    X, y, _ = table(300)
    model = small(daskrr.RandomRotationRegressor)
    assert np.array_equal(model.fit(X.astype({"a": str}), y).predict(X), model.fit(X, y).predict(X))
    with pytest.raises(ValueError, match="Column 'a' holds numbers, but row 3 has 'oops'"):
        model.fit(X.assign(a=X.a.astype(object).where(X.index != 3, "oops")), y)


def test_a_model_of_an_array_takes_any_frame_by_position():
    X, y, _ = table(300)
    model = small(daskrr.RandomRotationRegressor).fit(X.to_numpy(), y)
    assert np.array_equal(
        model.predict(X.set_axis(["x4", "x3", "x2", "x1", "x0"], axis=1)), model.predict(X.to_numpy())
    )


def test_a_column_that_was_empty_may_hold_anything_later():
    X, y, _ = table(300)
    model = small(daskrr.RandomRotationRegressor).fit(X.assign(note=None), y)
    assert np.array_equal(model.predict(X.assign(note="late")), model.predict(X.assign(note=1.5)))


def test_a_number_in_another_notation_is_refused_where_words_are_allowed():
    cells = [str(100 * i) for i in range(100)] * 2 + ["low", "high", "broken", "late"]
    model = daskrr.RandomRotationRegressor(3).fit(pd.DataFrame({"a": cells}), np.arange(204.0) % 100)
    assert model.predict({"a": "5550"})[0] == pytest.approx(55, abs=10)
    for cell in "5,550", "$5550":
        with pytest.raises(ValueError, match="Column 'a' holds numbers"):
            model.predict({"a": cell})


def test_a_float_cannot_stand_for_either_of_two_versions():
    model = daskrr.RandomRotationRegressor(3).fit(pd.DataFrame({"a": ["3.1", "3.10", "3.9"] * 20}), [0, 1, 2] * 20)
    with pytest.raises(ValueError, match="trailing zeros"):
        model.predict(pd.DataFrame({"a": [3.1]}))


def test_a_dict_is_one_row_whatever_its_other_keys_hold():
    quarters = pd.period_range("2000Q1", periods=40, freq="Q")
    model = daskrr.RandomRotationRegressor(3).fit(X := pd.DataFrame({"a": quarters}), np.arange(40.0))
    assert model.predict({"a": quarters[7], "tags": ["x", "y"]}).tolist() == model.predict(X[7:8]).tolist()


@pytest.mark.parametrize("cls", FOREST_REGRESSORS)
@pytest.mark.parametrize(("low", "high"), [(0, 1000.1), (1.5, 1e9), (0, -1.7e12), (-1e9, 1e9), (1e15, 0)])
def test_targets_far_apart_each_keep_their_digits(cls, low, high):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(600) % 3 == 0, rng.normal(size=600)])
    y = np.where(X[:, 0], low, high + X[:, 1])
    model = small(cls, max_features=None, **{"rotation": "none"} if cls is daskrr.RandomRotationRegressor else {})
    errors = np.abs(model.fit(X, y).predict(X) - y)
    assert errors[::3].max() <= 1e-7 * abs(low)
    assert np.median(errors[1::3]) < 0.05
