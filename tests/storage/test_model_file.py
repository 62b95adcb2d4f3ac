import datetime
import pickle
import struct
from decimal import Decimal
from enum import StrEnum
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error

import daskrr
from daskrr import ModelFileError, RandomRotationClassifier, RandomRotationRegressor
from daskrr.storage import archive
from daskrr.storage.archive import MAGIC, read_archive, write_archive

FORMAT_1 = Path(__file__).with_name("format1.daskrr")
X = np.random.default_rng(0).normal(size=(120, 3))
Y = X[:, 0] + X[:, 1] ** 2
CODES = (X[:, 0] > 0).astype(int)
ESTIMATORS = [name for name in daskrr.__all__ if name.endswith(("Regressor", "Classifier", "Density"))]


def rewrite(path, content):
    with open(path, "wb") as file:
        write_archive(file, content)


@pytest.fixture
def again(tmp_path):
    def again(model):
        model.save(tmp_path / "model")
        return daskrr.load(tmp_path / "model")

    return again


def test_model_of_format_1_keeps_its_predictions():
    rows = pd.read_csv(FORMAT_1.with_suffix(".csv"), parse_dates=["sold"])
    model = daskrr.load(FORMAT_1)
    assert model.classes_.tolist() == ["high", "low", "middle"]
    np.testing.assert_allclose(model.predict_proba(rows), rows.filter(like="expected"), rtol=1e-12)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_comes_back_whole(again, name):
    model = getattr(daskrr, name)(random_state=0)
    model.set_params(**{"n_estimators": 4} if "n_estimators" in model.get_params() else {})
    y = np.digitize(Y, [0, 1]) if name.endswith("Classifier") else Y
    loaded = again(
        model.fit(X)
        if name.endswith("Density")
        else model.fit(X, y, **({} if "Quantile" in name else {"eval_set": (X, y)}))
    )

    assert type(loaded) is type(model) and vars(loaded).keys() == vars(model).keys()
    for key in vars(model).keys() - {"_model"}:
        np.testing.assert_equal(getattr(loaded, key), getattr(model, key))
    method = next(name for name in ("predict_proba", "predict", "score_samples") if hasattr(model, name))
    assert np.array_equal(getattr(pickle.loads(pickle.dumps(loaded)), method)(X), getattr(model, method)(X))
    np.testing.assert_equal(*(getattr(each, "feature_importances_", None) for each in (loaded, model)))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-3, 7], np.int8),
        np.array([0, 2**63 + 1], np.uint64),
        np.array([False, True]),
        np.array([1, 2], np.float32),
        np.array(["007", "é"]),
        np.array([b"a", b"\xff"]),
        np.array(["$array", "no"], object),
        np.array([1, 2**70], object),
        np.array([False, True], object),
        np.array([Decimal("1.10"), Decimal("2")]),
        np.array(["2024-01-01", "2024-02-01"], "datetime64[s]"),
        np.array([datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)]),
        np.array([datetime.datetime(2024, 1, day, tzinfo=datetime.UTC) for day in (1, 2)]),
    ],
    ids=repr,
)
def test_labels_come_back_in_their_own_type(again, labels):
    model = RandomRotationClassifier(2, random_state=0).fit(X, labels[CODES])
    found, expected = again(model).predict(X), model.predict(X)
    assert found.dtype == expected.dtype
    assert [(type(label), label) for label in found] == [(type(label), label) for label in expected]


def test_label_that_only_pickle_could_hold_is_refused_and_the_old_file_stays(tmp_path):
    labels = np.array(list(StrEnum("Colour", "red blue")), object)
    (tmp_path / "model").write_text("old")
    with pytest.raises(TypeError, match="cannot hold the Colour"):
        RandomRotationClassifier(2).fit(X, labels[CODES]).save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


def test_class_weights_keep_their_keys_and_categories_their_names(again):
    frame = pd.DataFrame({"a": X[:, 0], "b": CODES})
    model = RandomRotationClassifier(2, class_weight={0: 1, np.int64(1): 2.5}, categorical_features=frame.columns[1:])
    loaded = again(model.fit(frame, CODES))
    assert loaded.class_weight == {0: 1, 1: 2.5} and loaded.categorical_features == ["b"]


def test_function_and_generator_are_saved_as_stand_ins_that_give_the_same_model(again):
    model = RandomRotationRegressor(8, oob_score=mean_absolute_error, random_state=np.random.RandomState(0)).fit(X, Y)
    loaded = again(model)
    assert loaded.oob_score is True and loaded.oob_score_ == model.oob_score_
    np.testing.assert_array_equal(loaded.oob_prediction_, model.oob_prediction_)
    assert np.array_equal(loaded.fit(X, Y).predict(X), model.predict(X))


def test_loaded_model_goes_on_with_a_warm_start(again):
    loaded = again(RandomRotationRegressor(3, random_state=1).fit(X, Y)).set_params(n_estimators=5, warm_start=True)
    assert np.array_equal(loaded.fit(X, Y).predict(X), RandomRotationRegressor(5, random_state=1).fit(X, Y).predict(X))


def test_checkpoint_is_never_saved(again, tmp_path):
    loaded = again(RandomRotationRegressor(2, checkpoint=tmp_path / "secret").fit(X, Y))
    assert loaded.checkpoint is None and not hasattr(loaded, "checkpoint_path_")
    assert b"secret" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("rows", [1, 40_000])
def test_trees_of_one_leaf_and_of_more_than_16_bits_of_leaves_come_back(again, rows):
    X = np.arange(rows, dtype=float)[:, None]
    model = RandomRotationRegressor(1, rotation="none", min_samples_leaf=1).fit(X, X[:, 0])
    assert model.estimators_[0].get_n_leaves() == rows
    assert np.array_equal(again(model).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("kind", "estimator", "own_fields"),
    [
        ("boosted", "RandomRotationBoostingClassifier", {"offset": np.zeros(3), "link": "logistic"}),
        ("boosted", "RandomRotationClassifier", {"offset": np.zeros(3), "link": "softmax"}),
        ("density", "RandomRotationClassifier", {}),
        ("forest", "RandomRotationBoostingClassifier", {}),
        ("quantile", "RandomRotationQuantileRegressor", {"bounds": np.zeros(2)}),
        ("ranking", "RandomRotationClassifier", {}),
    ],
)
def test_file_whose_kind_and_leaves_disagree_is_refused(tmp_path, kind, estimator, own_fields):
    RandomRotationClassifier(2).fit(X, np.digitize(Y, [0, 1])).save(tmp_path / "model")
    changes = {"kind": kind, "estimator": estimator, "fields": own_fields, "parameters": {}}
    rewrite(tmp_path / "model", read_archive((tmp_path / "model").read_bytes()) | changes)
    with pytest.raises(ModelFileError, match=kind):
        daskrr.load(tmp_path / "model")


def test_forest_of_format_1_with_an_offset_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "FORMAT", 1)
    rewrite(tmp_path / "model", read_archive(FORMAT_1.read_bytes()) | {"offset": np.zeros(3)})
    with pytest.raises(ModelFileError, match="boosted"):
        daskrr.load(tmp_path / "model")


def test_default_regression_forest_takes_at_most_16_bytes_a_leaf(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 8))
    for weight in None, rng.random(5000):
        model = RandomRotationRegressor(10, random_state=0).fit(X, np.sin(X).sum(1), weight)
        model.save(tmp_path / "model")
        leaves = sum(member.get_n_leaves() for member in model.estimators_)
        assert max((tmp_path / "model").stat().st_size, len(pickle.dumps(model))) <= 16 * leaves


def test_loaded_members_view_one_buffer_that_the_file_cannot_change(tmp_path):
    model = RandomRotationRegressor(3).fit(X, Y)
    model.save(tmp_path / "model")
    loaded = daskrr.load(tmp_path / "model")
    blocks = [member.block for member in loaded._fitted.members]
    assert not any(block.flags.owndata for block in blocks)
    assert blocks[1].ctypes.data - blocks[0].ctypes.data - blocks[0].nbytes in (0, 8)
    with open(tmp_path / "model", "r+b") as file:
        file.write(bytes((tmp_path / "model").stat().st_size))
    assert np.array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimator_that_has_predicted_goes_through_skops(name):
    table = pd.DataFrame(X).assign(**{} if name.endswith("Density") else {"word": np.resize(list("abcdef"), 120)})
    model = getattr(daskrr, name)(max_depth=2).fit(table.rename(columns=str), CODES)
    method = "score_samples" if name.endswith("Density") else "predict"
    expected, _ = getattr(model, method)(table), getattr(model, "feature_importances_", None)
    data = skops.io.dumps(model)
    loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert np.array_equal(getattr(loaded, method)(table), expected)


def test_model_goes_to_a_url_and_back():
    model = RandomRotationRegressor(2).fit(X, Y)
    model.save("memory://models/one")
    assert np.array_equal(daskrr.load("memory://models/one").predict(X), model.predict(X))
    fsspec.filesystem("memory").rm("/models", recursive=True)


def test_unfitted_estimator_and_subclass_are_not_saved(tmp_path):
    class Own(RandomRotationRegressor):
        pass

    with pytest.raises(NotFittedError):
        RandomRotationRegressor().save(tmp_path / "model")
    with pytest.raises(TypeError, match="Use pickle"):
        Own(2).fit(X, Y).save(tmp_path / "model")


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_file_is_at_most_a_quarter_of_a_pickled_forest_of_as_many_nodes(tmp_path, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8))
    y = X[:, 0] + rng.normal(size=3000)
    y = np.digitize(y, np.linspace(-1, 1, classes - 1)) if classes else y
    kinds = (RandomRotationClassifier, RandomForestClassifier), (RandomRotationRegressor, RandomForestRegressor)
    ours, theirs = (kind(5, min_samples_leaf=1, random_state=0).fit(X, y) for kind in kinds[not classes])
    ours.save(tmp_path / "model")
    our_node = (tmp_path / "model").stat().st_size / sum(2 * tree.get_n_leaves() - 1 for tree in ours.estimators_)
    their_node = len(pickle.dumps(theirs)) / sum(tree.tree_.node_count for tree in theirs.estimators_)
    assert our_node <= their_node / 4


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:3000] + bytes([data[3000] ^ 1]) + data[3001:], "altered"),
        (lambda data: MAGIC + struct.pack("<I", 3) + data[12:], "Upgrade daskrr"),
        (lambda data: pickle.dumps(X), "not a daskrr file"),
    ],
)
def test_damaged_or_newer_file_is_refused(tmp_path, spoil, message):
    (tmp_path / "model").write_bytes(spoil(FORMAT_1.read_bytes()))
    with pytest.raises(ModelFileError, match=message):
        daskrr.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("estimator", lambda _: "load"),
        ("estimator", lambda _: "RandomRotationRegressor"),
        ("parameters", lambda old: old | {"novelty": 1}),
        ("attributes _origin", lambda _: 3),
        ("schema", lambda _: []),
        ("schema constants", lambda old: old[:, :-1]),
        ("schema constants", lambda old: old[:-1]),
        ("schema columns", lambda old: old[:-1]),
        ("schema columns 0 parts", lambda _: ["minute"]),
        ("schema columns 0 kind", lambda _: "text"),
        ("schema columns 2 parts", lambda _: ["missing"]),
        ("schema columns 2 table", lambda old: old[:-1]),
        ("schema columns 2 levels", lambda old: [1, *old[1:]]),
        ("target width", lambda _: 2),
        ("target classes", lambda _: None),
        ("target classes", lambda old: {"array": ["O", [3], np.ones(24, np.uint8)]}),
        ("divisor", lambda _: 0),
        ("offset", lambda _: np.zeros(5)),
        ("link", lambda _: "logistic"),
        ("members", lambda _: []),
        ("members 0 splits", lambda old: old * 0),
        ("members 0 splits", lambda old: old + 1000),
        ("members 0 thresholds", lambda old: old[:-1]),
        ("members 0 columns", lambda old: old + 1000),
        ("members 0 loadings", lambda old: old[:-1]),
        ("members 0 values", lambda old: old[:-1]),
    ],
)
def test_inconsistent_content_under_a_right_checksum_is_refused(tmp_path, monkeypatch, place, change):
    monkeypatch.setattr(archive, "FORMAT", 1)
    holder = content = read_archive(FORMAT_1.read_bytes())
    *steps, last = (int(step) if step.isdigit() else step for step in place.split())
    for step in steps:
        holder = holder[step]
    holder[last] = change(holder[last])
    rewrite(tmp_path / "model", content)
    with pytest.raises(ModelFileError):
        daskrr.load(tmp_path / "model")
