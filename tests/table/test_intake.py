"""The containers that rows come in, and the names of their columns."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import daskrr
from daskrr.table import schema

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)) * (RNG.random((300, 3)) < 0.4)
Y = X[:, 0] + X[:, 1] ** 2
WORDS = pd.DataFrame({"x": X[:, 0], "town": RNG.choice(["Ash", "Birch", "Cedar", "Elm", "Fir", None], 300)})


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        lambda X: da.from_array(X, (70, 3)).map_blocks(sparse.csr_matrix),
        xr.DataArray,
        lambda X: xr.Dataset({name: ("row", X[:, j]) for j, name in enumerate("abc")}),
        np.ma.masked_invalid,
    ],
)
def test_every_container_of_numbers_gives_the_model_of_the_array(fit, monkeypatch, convert):
    monkeypatch.setattr(schema, "_DENSE_CELLS", 500)
    found = fit(convert(X), xr.DataArray(Y)).predict(convert(X))
    np.testing.assert_array_equal(found, fit(X, Y).predict(X))


def test_a_default_one_hot_encoder_works_in_front():
    y = WORDS.town == "Elm"
    model = make_pipeline(OneHotEncoder(), daskrr.RandomRotationClassifier(5)).fit(WORDS[["town"]], y)
    assert model.score(WORDS[["town"]], y) == 1


def test_a_sparse_matrix_too_large_to_hold_dense_is_refused(fit):
    with pytest.raises(ValueError, match=r"X is sparse.* 4,000\.0 GB"):
        fit(sparse.csr_array((10_000_000, 50_000)), np.zeros(10_000_000))


def viewed(frame):
    table = pa.Table.from_pandas(frame)
    return table.set_column(1, "town", table["town"].cast(pa.string_view()))


@pytest.mark.parametrize(
    "convert",
    [
        viewed,
        lambda frame: viewed(frame).to_pandas(types_mapper=pd.ArrowDtype),
        lambda frame: viewed(frame).combine_chunks().to_batches()[0],
        lambda frame: pl.from_pandas(frame).cast({"town": pl.Categorical}),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
    ],
)
def test_every_container_of_text_gives_the_model_of_the_frame(convert):
    model, weight = daskrr.RandomRotationRegressor(5, random_state=0), np.arange(300) % 7
    expected = model.fit(WORDS, Y, weight).predict(WORDS)
    np.testing.assert_array_equal(model.fit(convert(WORDS), Y, weight).predict(convert(WORDS)), expected)


@pytest.mark.parametrize("convert", [list, pl.DataFrame, pa.Table.from_pylist])
def test_a_gap_elsewhere_does_not_round_a_long_code(fit, convert):
    codes = [2**60, 2**60 + 1]
    model = fit(pd.DataFrame({"id": codes * 20}), [1.0, 2.0] * 20, categorical_features=["id"])
    assert model.predict(convert([{"id": code} for code in [*codes, None]]))[:2].tolist() == [1, 2]


def test_a_dict_that_lacks_a_key_is_refused_alone_and_among_others(fit):
    model = fit(WORDS, Y)
    for rows in {"x": 1.0}, [{"x": 1.0}], [{"x": 0.0, "town": "Ash"}, {"x": 1.0}]:
        with pytest.raises(ValueError, match="lacks the column 'town'"):
            model.predict(rows)


def test_names_match_whatever_their_case_and_spaces_unless_that_is_in_doubt(fit):
    model = fit(WORDS, Y)
    np.testing.assert_array_equal(model.predict(WORDS.set_axis(["X", " Town"], axis=1)), model.predict(WORDS))
    with pytest.raises(ValueError, match="lacks the column 'town'"):
        model.predict(WORDS.set_axis(["x", "Town"], axis=1).assign(TOWN="Ash"))


@pytest.mark.parametrize("names", [[2021, 2022, 2023], [(2021, "a"), 1.5, "c"], pd.date_range("2021", periods=3)])
def test_names_that_are_not_text_are_matched_too(fit, names):
    frame = pd.DataFrame(X).set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    model = fit(frame, Y)
    for same in frame.iloc[:, ::-1], X, pd.DataFrame(X):
        np.testing.assert_array_equal(model.predict(same), model.predict(frame))
    with pytest.raises(ValueError, match=r"lacks the column .*2021"):
        model.predict(frame.iloc[:, 1:].assign(late=0.0))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("name", "values"), [("y", Y), ("y", np.where(Y > 0, "a", "b")), ("sample_weight", Y**2)])
def test_a_masked_target_or_weight_is_a_gap(name, values, lazy):
    masked = np.ma.masked_array(values, np.arange(300) == 17)
    model = (daskrr.RandomRotationRegressor if values.dtype == float else daskrr.RandomRotationClassifier)(2)
    with pytest.raises(ValueError, match=f"{name} contains NaN in row 17"):
        model.fit(da.from_array(X) if lazy else X, **{"y": Y, name: da.from_array(masked) if lazy else masked})


def test_dates_and_decimals_that_dask_turned_into_text_give_the_same_model(fit):
    from decimal import Decimal

    days = (pd.Timestamp("2024") + pd.to_timedelta(RNG.integers(500, size=300), "D")).date
    frame = pd.DataFrame({"day": days, "price": [Decimal(f"{x:.2f}") for x in X[:, 0]]})
    lazy = dd.from_pandas(frame, 3)
    assert lazy.dtypes.tolist() == ["string", "string"]
    np.testing.assert_array_equal(fit(lazy, Y).predict(lazy).compute(), fit(frame, Y).predict(frame))


@pytest.mark.parametrize(
    "cls", [daskrr.RandomRotationRegressor, daskrr.RandomForestRegressor, daskrr.ExtraTreesRegressor]
)
@pytest.mark.parametrize(
    ("share", "sentinels"), [(0.3, [-9e8]), (0.6, [999_999_999]), (0.7, [1e12, -1e12]), (0.95, [9e8])]
)
def test_a_sentinel_in_many_rows_leaves_the_others_their_accuracy(cls, share, sentinels):
    rng = np.random.default_rng(0)
    X, unknown = rng.uniform(0, 100, (8000, 3)), rng.random(8000) < share
    y, test = np.where(unknown, 0, np.sin(X[:, 0] / 10) + X[:, 1] / 100), rng.uniform(0, 100, (500, 3))
    X[unknown, 0] = rng.choice(sentinels, unknown.sum())
    assert cls(10, random_state=0).fit(X, y).score(test, np.sin(test[:, 0] / 10) + test[:, 1] / 100) > 0.95
