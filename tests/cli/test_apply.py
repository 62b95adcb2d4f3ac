"""The verbs that take a saved model, and `tune`."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import daskrr
from daskrr.files import delimited


def test_predictions_come_in_order_with_kept_columns_and_probabilities(run, fit, houses, monkeypatch):
    fit("houses.csv --target sold")
    ids = [f"{i:05}" for i in range(400)]
    houses.drop(columns="sold").assign(id=ids).iloc[:, ::-1].to_csv("new.csv", index=False)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 4000)
    printed = run("predict model new.csv --out - --proba --keep id").stdout

    out, model = pd.read_csv(io.StringIO(printed), dtype={"id": str}), daskrr.load("model")
    assert out.columns.tolist() == ["id", "prediction", "proba_no", "proba_yes"]
    assert out.id.tolist() == ids and out.prediction.tolist() == model.predict(houses).tolist()
    np.testing.assert_allclose(out[["proba_no", "proba_yes"]], model.predict_proba(houses), rtol=1e-12)


def test_labels_and_codes_keep_their_spelling(run, fit, houses):
    zone = np.resize(["01", "02", "10"], 400)
    houses.assign(zone=zone, label=np.where(zone == "01", "007", "1.50")).to_csv("codes.csv", index=False)
    fit("codes.csv --target label --categorical zone --task classification")
    assert run("predict model codes.csv --out -").stdout.split()[:4] == ["prediction", "007", "1.50", "1.50"]
    assert json.loads(run("evaluate model codes.csv --json").stdout)["scores"]["accuracy"] == 1


def test_table_with_no_rows_gives_only_a_header(run, fit, houses):
    fit()
    houses[:0].to_csv("empty.csv", index=False)
    assert run("predict model empty.csv --out -").stdout == "prediction\n"


@pytest.mark.parametrize(
    ("change", "option", "message"),
    [
        ({"town": 5}, "", "'town' should hold text"),
        ({"area": "large"}, "", "'area' should hold numbers, but has 'large' in row 2"),
        ({"area": np.inf}, "", "'inf' in row 2"),
        ({}, "--proba", "needs a classifier"),
        ({}, "--keep twon", "Did you mean 'town'"),
        ({"prediction": 1}, "--keep prediction", "more than one column named 'prediction'"),
    ],
)
def test_failed_prediction_leaves_the_old_output(run, fit, houses, change, option, message):
    fit()
    houses.assign(**change).to_csv("new.csv", index=False)
    Path("out.csv").write_text("old")
    assert message in run(f"predict model new.csv --out out.csv {option}", code=2).stderr
    assert Path("out.csv").read_text() == "old" and not list(Path().glob(".daskrr*"))


def test_model_trained_on_an_array_takes_columns_by_position(run, houses):
    X = houses[["area", "age"]].to_numpy()
    model = daskrr.RandomRotationRegressor(3).fit(X, np.c_[houses.price, houses.area])
    model.save("model")
    houses[["area", "town", "age"]].to_csv("new.csv", index=False)
    run("predict model new.csv --keep town --out out.parquet")

    assert np.array_equal(pd.read_parquet("out.parquet")[["prediction_0", "prediction_1"]], model.predict(X))
    assert "2 columns with no names" in run("predict model new.csv --out -", code=2).stderr
    assert "Pass --target" in run("evaluate model new.csv", code=2).stderr


def test_evaluate_gives_the_scores_of_the_python_api(run, fit, houses):
    fit()
    expected = daskrr.evaluate(daskrr.load("model"), houses, houses.price)
    assert json.loads(run("evaluate model houses.csv --json").stdout) == {"rows": 400, "scores": expected}


def test_undefined_score_is_null_in_json(run, fit, houses):
    fit("houses.csv --target sold")
    houses[houses.sold == "yes"].to_csv("yes.csv", index=False)
    assert json.loads(run("evaluate model yes.csv --json").stdout)["scores"]["roc_auc"] is None


def test_importances_come_as_text_as_a_safe_csv_and_as_a_picture(run, fit, houses):
    houses.rename(columns={"area": "=area\x1b[2J"}).to_parquet("named.parquet")
    fit("named.parquet --target price --drop sold")
    lines = run("importances model --top 2").stdout.splitlines()
    assert len(lines) == 3 and lines[1].startswith(r"=area\x1b[2J")

    run("importances model --out shares.csv")
    shares = pd.read_csv("shares.csv")
    assert shares.column[0].startswith("'=area") and shares.importance.sum() == pytest.approx(1)
    pytest.importorskip("matplotlib")
    run("importances model --out shares.png")
    assert Path("shares.png").read_bytes().startswith(b"\x89PNG")


def test_info_describes_a_model_and_refuses_another_file(run, fit):
    fit("houses.csv --target sold")
    info = json.loads(run("info model --json").stdout)
    assert (info["target"], info["classes"], info["members"]) == ("sold", ["no", "yes"], 6)
    assert info["parameters"]["random_state"] == 3
    assert "not a daskrr file" in run("info houses.csv", code=2).stderr


@pytest.mark.parametrize(("target", "score"), [("price", "r2"), ("sold", "brier")])
def test_tune_ranks_candidates_and_saves_the_best(run, target, score):
    line = f"tune houses.csv --target {target} --n-estimators 4 --seed 0 --cv 2 --out model --json"
    report = json.loads(run(line, "--grid", "min_samples_leaf=150,4", "--grid", "rotation=none").stdout)
    assert report["best"] == {"min_samples_leaf": 4, "rotation": "none"}
    assert [set(row) for row in report["candidates"]] == [{"min_samples_leaf", "rotation", score, "std"}] * 2
    assert daskrr.load("model").min_samples_leaf_ == 4


@pytest.mark.parametrize(
    ("grid", "message"),
    [("max_depth=3,0", "'max_depth' parameter"), ("ccp_alpha=0,0.1", "needs exact search"), ("depth=1", "max_depth")],
)
def test_tune_refuses_a_bad_candidate_before_the_search(run, grid, message):
    assert message in run(f"tune houses.csv --target price --grid {grid}", code=2).stderr


def test_kept_columns_are_as_the_file_has_them(run, fit, houses):
    fit()
    houses[:2].assign(id=pd.array([2**60 + 1, None], "Int64")).to_parquet("new.parquet")
    houses[:2].assign(id=["007", "NA"]).to_csv("new.csv", index=False)
    for name, ids in ("new.parquet", [str(2**60 + 1), ""]), ("new.csv", ["007", "NA"]):
        assert [line.split(",")[0] for line in run(f"predict model {name} --keep id --out -").stdout.split()[1:]] == ids


def test_unseen_values_are_warned_of_once_and_numbers_need_categorical(run, fit, houses, monkeypatch):
    fit()
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 4000)
    houses.assign(town=houses.index).to_csv("new.csv", index=False)
    assert "--categorical 'town'" in run("predict model new.csv --out -", code=2).stderr
    assert run("predict model new.csv --categorical town --out -").stderr.count("column 'town' are unseen") == 1


def test_the_model_remembers_its_gap_markers(run, fit, houses):
    houses.fillna(-999).to_csv("marked.csv", index=False)
    fit("marked.csv --target price --drop sold --na -999")
    assert run("predict model marked.csv --out -").stdout == run("predict model houses.csv --out -").stdout


def test_a_point_that_grouped_digits_in_training_is_not_taken_for_a_decimal_one(run, fit, tmp_path):
    (tmp_path / "old.csv").write_text("a;y\n" + "".join(f"{i}.{i % 9}00;{i}\n" for i in range(1, 200)))
    (tmp_path / "new.csv").write_text("a;y\n150.600;150\n")
    fit("old.csv --target y --decimal , --thousands .")
    assert "'150.600' in row 2" in run("predict model new.csv --out -", code=2).stderr
    assert "'150.600' in row 2" in run("evaluate model new.csv", code=2).stderr
    assert float(run("predict model new.csv --decimal , --thousands . --out -").stdout.split()[1]) > 140
    assert float(run("predict model new.csv --decimal . --out -").stdout.split()[1]) < 10


def test_a_folder_above_all_files_is_no_feature(run, fit, houses, tmp_path):
    (tmp_path / "seed=1").mkdir()
    houses.to_csv("seed=1/houses.csv", index=False)
    fit("seed=1/houses.csv --target price --drop sold")
    assert run("predict model houses.csv --out -").stdout.count("\n") == 401


def test_words_in_a_target_of_numbers_are_an_error(fit, houses):
    houses.assign(price=["ask", "tbd", "sold", "free", *houses["price"][4:]]).to_csv("words.csv", index=False)
    assert "'ask' in row 2" in fit("words.csv --target price", code=2)


def test_tune_scores_its_folds_with_the_weights(run, houses):
    spoiled = houses.index % 2 == 0
    houses.assign(price=houses.price.mask(spoiled, 5000), w=1.0 - spoiled).to_csv("weighted.csv", index=False)
    line = "tune weighted.csv --target price --weight w --n-estimators 8 --seed 0 --cv 2 --grid max_depth=8 --json"
    assert json.loads(run(line).stdout)["candidates"][0]["r2"] > 0.5


@pytest.mark.parametrize("fault", ["ValueError", "RuntimeError"])
def test_a_fault_of_ours_ends_with_code_1_and_a_traceback(run, fault):
    code = (
        f"import daskrr.cli, daskrr.learn.forest as own\ndef fail(*_): raise {fault}\nown.ForestLearner.grow = fail\n"
    )
    command = [sys.executable, "-c", f"{code}daskrr.cli.main()", "fit", "houses.csv", "--target=price", "--out=model"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" in done.stderr and "in fail" in done.stderr
