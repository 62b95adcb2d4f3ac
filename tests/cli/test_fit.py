import json
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest

import daskrr
from daskrr.files import dataset

FEATURES = ["area", "age", "town", "listed"]


@pytest.mark.parametrize(
    ("family", "target", "name"),
    [
        ("rotation", "price", "RandomRotationRegressor"),
        ("rotation", "sold", "RandomRotationClassifier"),
        ("forest", "price", "RandomForestRegressor"),
        ("extra-trees", "sold", "ExtraTreesClassifier"),
        ("tree", "sold", "DecisionTreeClassifier"),
        ("boosting", "price", "RandomRotationBoostingRegressor"),
        ("boosting", "sold", "RandomRotationBoostingClassifier"),
    ],
)
def test_command_predicts_what_the_python_api_does(run, houses, family, target, name):
    size = {} if family == "tree" else {"n_estimators": 6}
    other = "sold" if target == "price" else "price"
    options = f"--model {family} --target {target} --drop {other} --seed 3 --set max_depth=7"
    run(f"fit houses.csv --out model {options}", *(f"--n-estimators={n}" for n in size.values()))
    run("predict model houses.csv --out out.parquet")

    model = getattr(daskrr, name)(**size, random_state=3, max_depth=7).fit(houses[FEATURES], houses[target])
    assert type(daskrr.load("model")) is type(model)
    assert pd.read_parquet("out.parquet").prediction.tolist() == model.predict(houses[FEATURES]).tolist()


def test_density_needs_no_target_and_predicts_its_logarithm(run, fit, houses):
    X = houses[["area", "price"]]
    X.to_csv("two.csv", index=False)
    assert "importances" not in fit("two.csv --model density")
    assert "no importances" in run("importances model", code=2).stderr
    run("predict model two.csv --out out.parquet")

    expected = daskrr.RandomRotationDensity(n_estimators=6, random_state=3).fit(X).score_samples(X)
    assert pd.read_parquet("out.parquet").prediction.tolist() == expected.tolist()
    scores = json.loads(run("evaluate model two.csv --json").stdout)["scores"]
    assert scores == {"log_likelihood": pytest.approx(expected.mean())}


def test_report_is_on_stdout_and_progress_on_stderr(run):
    Path("houses.csv").write_text(Path("houses.csv").read_text() + "\n,,,,,\n")
    result = run("fit houses.csv --target sold --out model --n-estimators 4 --test-size 0.3")

    for part in "classification", "number, has gaps", "text, 6 known values", "date, weekday", "roc_auc", "Importances":
        assert part in result.stdout
    assert "inferred" in result.stderr and "4/4 members" in result.stderr and "2 blank rows" in result.stderr
    assert "4/4" not in result.stdout


@pytest.mark.parametrize(
    ("values", "option", "task"),
    [
        ([0, 1, 2], "", "classification"),
        ([0, 1, 2], "--task regression", "regression"),
        ([0.5, 1.5], "", "regression"),
        (range(40), "", "regression"),
        (range(40), "--categorical y", "classification"),
    ],
)
def test_task_follows_the_target_unless_it_is_given(fit, houses, values, option, task):
    houses.assign(y=np.resize(list(values), len(houses))).to_csv("y.csv", index=False)
    assert fit(f"y.csv --target y {option}")["task"] == task


def test_weights_and_categories_reach_the_estimator(fit, houses):
    table = houses.assign(w=np.arange(400) % 3, zone=np.arange(400) % 7)
    table.to_parquet("w.parquet")
    fit("w.parquet --target price --drop sold --weight w --categorical zone")

    X = table[[*FEATURES, "zone"]]
    model = daskrr.RandomRotationRegressor(6, random_state=3, categorical_features=["zone"])
    assert np.array_equal(daskrr.load("model").predict(X), model.fit(X, table.price, table.w).predict(X))


def test_large_table_gives_the_split_and_model_of_a_small_one(fit, monkeypatch, houses):
    line = "houses.csv --target sold --test-size 0.25"
    small, expected = fit(line), daskrr.load("model").predict_proba(houses)
    monkeypatch.setattr(dataset, "SMALL_BYTES", 0)
    monkeypatch.setattr(dataset, "PIECE_BYTES", 6000)
    large = fit(line)

    assert small["rows"] + small["held_out_rows"] == 400 and 70 < small["held_out_rows"] < 130
    assert (large["rows"], large["scores"]) == (small["rows"], small["scores"])
    assert np.array_equal(daskrr.load("model").predict_proba(houses), expected)


def test_validation_labels_match_by_spelling(fit, houses):
    table = houses.assign(grade=np.where(houses.area < 70, "none", np.where(houses.area < 100, "1", "2")))
    table.to_csv("train.csv", index=False)
    table[table.grade != "none"].to_csv("valid.csv", index=False)
    report = fit("train.csv --target grade --task classification --validation valid.csv")
    assert report["rows"] == 400 and report["scores"]["accuracy"] > 0.95


def test_unmet_requirement_keeps_the_old_model(fit):
    line = "houses.csv --target sold --test-size 0.3 --require"
    assert fit(line, "roc_auc>=0.8")["saved"] == "model"
    old = Path("model").read_bytes()
    assert "must be < 1e-06" in fit(line, "brier < 1e-6", "--set", "max_depth=2", code=3)
    assert Path("model").read_bytes() == old


def test_checkpoint_is_cleared_once_the_model_is_saved_and_spares_other_files(fit):
    Path("points").mkdir()
    Path("points/other").touch()
    fit("houses.csv --target price --checkpoint points")
    assert [path.name for path in Path("points").iterdir()] == ["other"]


def test_data_and_model_may_be_urls(run):
    files = fsspec.filesystem("memory")
    files.put_file("houses.csv", "/cli/houses.csv")
    run("fit memory://cli/houses.csv --target price --n-estimators 2 --out memory://cli/model")
    assert json.loads(run("info memory://cli/model --json").stdout)["members"] == 2
    files.rm("/cli", recursive=True)


def test_message_shows_no_password(run):
    message = run("info memory://ann:secret@store/absent?signature=secret", code=2).stderr
    assert "absent" in message and "secret" not in message


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("houses.csv", "--target"),
        ("houses.csv --target Prise", "Did you mean 'price'"),
        ("absent.csv --target price", "No data file found: absent.csv"),
        ("houses.csv --target price --drop twon", "Did you mean 'town'"),
        ("houses.csv --target price --drop price", "only one of"),
        ("houses.csv --target age", "'age' may have no gap, but has '' in row"),
        ("houses.csv --target listed", "holds dates"),
        ("houses.csv --target sold --task regression", "'sold' should hold numbers"),
        ("houses.csv --target price --out absent/model", "folder doesn't exist"),
        ("houses.csv --target price --out houses.csv", "overwrite the input"),
        ("houses.csv --target price --set max_dept=3", "Did you mean max_depth"),
        ("houses.csv --target price --set max_depth=deep", "'max_depth' parameter"),
        ("houses.csv --target price --set max_depth", "NAME=VALUE"),
        ("houses.csv --target price --set n_estimators=3", "given twice"),
        ("houses.csv --target price --require r2>0.5", "needs held-out rows"),
        ("houses.csv --target price --test-size 0.2 --require r2", "in quotes"),
        ("houses.csv --target price --test-size 0.2 --require roc_auc>0.5", "r2, rmse, mae"),
        ("houses.csv --target price --test-size 0.2 --validation houses.csv", "not both"),
        ("houses.csv --target price --test-size 0.000001", "holds out 0 of 400"),
        ("houses.csv --target price --model density", "takes no --target"),
        ("houses.csv --target price --checkpoint houses.csv", "checkpoint is not a folder"),
    ],
)
def test_mistake_is_named_before_training_and_leaves_the_old_model(fit, line, message):
    Path("model").write_text("old")
    printed = fit(line, code=2)
    assert message in printed and "members" not in printed
    assert Path("model").read_text() == "old"


@pytest.mark.parametrize("cell", ["unknown", "inf"])
def test_stray_cell_among_numbers_is_named_with_the_option_that_settles_it(fit, houses, cell):
    table = houses.astype({"area": object})
    table.loc[40, "area"] = cell
    table.to_csv("stray.csv", index=False)
    message = fit("stray.csv --target price", code=2)
    assert "'area'" in message and "row 42" in message and f"--na '{cell}'" in message
    assert fit(f"stray.csv --target price --na {cell}")["columns"]["area"] == "number, has gaps"


def test_file_from_a_spreadsheet_gives_the_model_of_the_clean_file(fit, houses):
    fit()
    clean = Path("model").read_bytes()
    text = houses.to_csv(index=False, sep=";", decimal=",", na_rep="#N/A", lineterminator="\r\n")
    Path("saved.csv").write_bytes(f"Houses\r\n{text}\r\n".encode("utf-8-sig"))
    fit("saved.csv --target price --drop sold --decimal ,")
    assert Path("model").read_bytes() == clean


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [(["007", "7"], None), (["1.50", "2"], None), (["TRUE", "FALSE"], None), (["+1", "-1"], None), (["10", "-3"], int)],
)
def test_labels_keep_their_spelling(fit, houses, labels, dtype):
    houses.assign(y=np.resize(labels, 400)).to_csv("y.csv", index=False)
    assert fit("y.csv --target y --task classification")["classes"] == sorted(map(dtype or str, labels))


@pytest.mark.parametrize("name", ["y.csv", "y.parquet"])
@pytest.mark.parametrize("task", ["", "--task regression", "--task classification"])
def test_gap_in_the_target_is_named_by_its_row_in_the_file(fit, houses, name, task):
    table = houses.assign(y=np.where(houses.index == 40, np.nan, houses.index % 2))
    table.to_csv(name, index=False) if name == "y.csv" else table.to_parquet(name)
    message = fit(f"{name} --target y {task}", code=2)
    assert "Column 'y'" in message and f"row {42 if name == 'y.csv' else 41} of {name}" in message


def test_missing_label_is_refused_unless_it_is_a_word(fit, houses):
    houses.assign(y=np.resize(["EU", "NA"], 400)).to_csv("y.csv", index=False)
    assert "'NA' in row 3 of y.csv" in fit("y.csv --target y", code=2)
    assert fit("y.csv --target y --no-default-na")["classes"] == ["EU", "NA"]


def test_options_find_their_columns_in_any_letter_case(run, fit, houses):
    houses.rename(columns=str.upper).assign(W=1).to_csv("upper.csv", index=False)
    report = fit("upper.csv --target price --drop sold --weight w --categorical age --validation houses.csv")
    assert list(report["columns"]) == ["AREA", "AGE", "TOWN", "LISTED"] and report["columns"]["AGE"].startswith("text")
    assert run("predict model houses.csv --out -").stdout == run("predict model upper.csv --out -").stdout


def test_row_numbers_totals_and_ids_are_left_out_and_the_command_says_so(run, fit, houses):
    fit()
    clean = daskrr.load("model").predict(houses)
    Path("r.csv").write_text(f"{houses.to_csv()}Total,,,,,{houses.price.sum()},\n")
    printed = run("fit r.csv --target price --drop sold --out model --n-estimators 6 --seed 3").stderr
    assert "row numbers" in printed and "row of totals" in printed
    assert np.array_equal(daskrr.load("model").predict(houses), clean)
    houses.assign(id=[f"h{k}" for k in range(400)]).to_csv("ids.csv", index=False)
    assert "Warning: Column 'id' is not used" in run("fit ids.csv --target price --out model --n-estimators 2").stderr


@pytest.mark.parametrize(
    ("pattern", "option"), [("%d/%m/%Y", ""), ("%m/%d/%Y", ""), ("%d.%m.%Y", "--date-format %d.%m.%Y")]
)
def test_order_of_day_and_month_in_training_serves_one_doubtful_row(run, fit, houses, pattern, option):
    houses.to_csv("dates.csv", index=False, date_format=pattern)
    fit(f"dates.csv --target price --drop sold {option}")
    row = houses[:1].assign(listed=pd.Timestamp("2023-02-11"))
    row.to_csv("row.csv", index=False, date_format=pattern)
    model = daskrr.load("model")
    assert model._fitted.schema.columns[3].format.day_first == pattern.startswith("%d")
    assert float(run("predict model row.csv --out -").stdout.split()[1]) == model.predict(row)[0]
