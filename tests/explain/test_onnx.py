import datetime

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import is_classifier

import daskrr
from daskrr.explain.onnx import export
from tests.family import ALL, small
from tests.storage.test_released import FOLDER

rng, N = np.random.default_rng(0), 1500
X = pd.DataFrame(
    {
        "wild": rng.standard_cauchy(N),
        "gappy": np.where(rng.random(N) < 0.2, np.nan, rng.normal(size=N)),
        "town": pd.Series(rng.choice([f"t{i}" for i in range(12)], N)).mask(rng.random(N) < 0.1),
        "padded é": rng.choice(["a ", "b", "Sa\u0303o", "New\xa0York"], N),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=N), "s"),
        "prediction": rng.random(N) < 0.5,
        "code": pd.Categorical(rng.integers(9, size=N)),
        "zip": rng.choice(["007", "012", "345", "678", "9A"], N),
    }
)
Y = (
    np.arctan(X.wild) + X.gappy.fillna(2) + (X.town == "t3") + (X.day.dt.hour > 17) + X.code.astype(int) % 2
).to_numpy()
Y = Y + (X["padded é"] == "b") + (X.zip == "012") + X.prediction
NEW = X[1000:].assign(town=X.town[1000:].replace("t5", "new"), wild=X.wild[1000:] * 3)


def served(model, rows, path):
    daskrr.to_onnx(model, path / "m.onnx")
    onnx.checker.check_model(path / "m.onnx", full_check=True)
    session, feed = onnxruntime.InferenceSession(path / "m.onnx"), {}
    for given in session.get_inputs():
        column = rows if given.name == "X" else rows[[given.name]]
        if given.type == "tensor(string)":
            feed[given.name] = column.astype(object).fillna("").to_numpy(object)
        else:
            feed[given.name] = np.asarray(
                (column - pd.Timestamp(0)) / pd.Timedelta("1s") if given.name == "day" else column, float
            )
    return session.run(None, feed)


def assert_matches(model, rows, path, unit=1.0):
    found = served(model, rows, path)
    expected = model.predict_proba(rows) if is_classifier(model) else model.predict(rows)
    assert found[-1].shape == expected.shape
    assert (np.abs(found[-1] - expected).reshape(len(rows), -1).max(1) < 1e-4 * unit).mean() >= 0.998
    if is_classifier(model):
        assert (found[0] == model.predict(rows)).mean() > 0.97  # Tied classes may go either way.


@pytest.mark.parametrize("cls", ALL)
def test_every_estimator_is_served_as_it_predicts(cls, tmp_path):
    model = small(cls)
    assert_matches(
        model.fit(X[:1000], np.where(Y > 3, "yes", "no")[:1000] if is_classifier(model) else Y[:1000]), NEW, tmp_path
    )


@pytest.mark.parametrize("cls", [daskrr.RandomRotationClassifier, daskrr.RandomRotationBoostingClassifier])
@pytest.mark.parametrize("labels", [np.digitize(Y, [1, 2, 3, 4]), Y > 3, np.zeros(N)], ids=["five", "bool", "one"])
def test_labels_keep_their_type(cls, labels, tmp_path):
    assert_matches(small(cls).fit(X, labels), NEW, tmp_path)


@pytest.mark.parametrize("options", [{"loss": "poisson"}, {"loss": "quantile"}, {"rotation": "haar"}], ids=str)
def test_links_shifts_and_rotations_are_in_the_graph(options, tmp_path):
    assert_matches(small(daskrr.RandomRotationBoostingRegressor, **options).fit(X, np.abs(Y)), NEW, tmp_path)


@pytest.mark.parametrize("options", [{}, {"categorical_features": [2]}, {"shard_size": "20kB"}], ids=str)
def test_an_array_is_one_matrix_and_large_targets_keep_their_digits(options, tmp_path):
    rows = np.column_stack([X.wild, X.gappy if options else X.prediction, X.code.astype(float)])
    model = small(daskrr.RandomRotationRegressor, **options).fit(rows, np.column_stack([1.7e9 + Y, -Y]))
    assert_matches(model, rows * [1.5, 1, 1], tmp_path)


def test_what_cannot_be_exported_is_named_and_leaves_no_file(tmp_path, monkeypatch):
    rows, days = X[["wild"]], [datetime.date(2020, 1, 1 + i % 2) for i in range(N)]
    refused = {
        "quantile model": daskrr.RandomRotationQuantileRegressor(2).fit(rows, Y),
        "density model": daskrr.load(next(FOLDER.glob("density*"))),
        "labels such as datetime.date": daskrr.DecisionTreeClassifier(max_depth=1).fit(rows, days),
        "limit is 2 GB": daskrr.RandomRotationRegressor(20, min_samples_leaf=1).fit(rows, Y),
    }
    monkeypatch.setattr(export, "MAX_BYTES", 100_000)
    for message, model in refused.items():
        with pytest.raises(ValueError, match=message):
            daskrr.to_onnx(model, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
