"""What a scheduled job needs: several inputs, honest splits, a record, reasons, and scoring on a cluster."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import daskrr
from daskrr.cli.holding import Holding
from daskrr.cli.rows import training_rows
from daskrr.files import dataset
from daskrr.files.options import ReadOptions

PRICE = "--target price --drop sold"


def test_several_inputs_are_one_table(fit, houses):
    houses[:150].to_csv("a.csv", index=False)
    houses[150:].iloc[:, ::-1].to_csv("b.csv", index=False, sep=";")
    assert fit(f"a.csv b.csv {PRICE}")["importances"] == fit()["importances"]
    assert "a.csv is given twice" in fit(f"a.csv ?.csv {PRICE}", code=2)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("drop", [[], ["listed", "town"]])
def test_held_out_rows_are_the_latest_or_whole_groups(run, lazy, drop):
    def sides(holding):
        rows = training_rows(
            dataset.Dataset("houses.csv", ReadOptions(), lazy), "price", None, drop, None, holding.column
        )
        train, test = holding.split(rows, 0.3, 0)
        assert set(drop).isdisjoint(train.X.columns) and (len(train.frame), len(test.frame)) == (
            train.count,
            test.count,
        )
        return (pd.Series(list(own.frame[holding.column])) for own in (train, test))

    train, test = sides(Holding(time="listed"))
    assert train.max() < test.min() and len(test) == pytest.approx(120, abs=3)
    train, test = sides(Holding(group="town"))
    assert set(train).isdisjoint(test) and 0.15 < len(test) / 400 < 0.45


def test_a_group_that_gives_the_target_away_no_longer_flatters(fit, run):
    rng = np.random.default_rng(0)
    person = np.arange(600) // 10
    pd.DataFrame({"person": person, "x": rng.normal(size=60)[person], "y": rng.normal(size=60)[person]}).to_csv(
        "p.csv", index=False
    )
    line = "p.csv --target y --drop person"
    assert fit(f"{line} --test-size 0.2")["scores"]["r2"] > 0.9 > 0.3 > fit(f"{line} --group person")["scores"]["r2"]
    for option in "--group", "--time":
        found = run(f"tune {line} --n-estimators 4 --grid max_depth=2,30 --cv 3 --json {option} person")
        assert max(own["r2"] for own in json.loads(found.stdout)["candidates"]) < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--time town", "--time 'town' must hold dates or numbers"),
        ("--time age", "--time 'age' has a gap in row"),
        ("--group nowhere", "no column 'nowhere'"),
        ("--time listed --group town", "not both"),
        ("--time listed --validation houses.csv", "not both"),
    ],
)
def test_a_split_that_cannot_be_made_is_named(fit, options, message):
    assert message in fit(f"houses.csv {PRICE} {options}", code=2)


def test_info_shows_what_the_model_recorded(fit, run, houses):
    report = fit(f"houses.csv {PRICE} --time listed")
    info = json.loads(run("info model --json").stdout)
    assert [info[key] for key in ("rows", "held_out_rows", "scores")] == [
        report[key] for key in ("rows", "held_out_rows", "scores")
    ]
    assert info["target"] == "price" and (datetime.now(UTC) - datetime.fromisoformat(info["trained"])).seconds < 600
    daskrr.RandomRotationRegressor(2).fit(houses[["area"]], houses.price).save("model")
    assert {"target": "price", "rows": 400}.items() <= json.loads(run("info model --json").stdout).items()


def test_a_resumed_job_says_so(fit, run):
    line = f"houses.csv {PRICE} --checkpoint kept --test-size 0.2"
    assert "Resumed" not in fit(f"{line} --require r2>=2", code=3)
    assert fit(line)["resumed"] == 6


def test_reasons_are_the_leading_contributions(fit, run, houses):
    fit("houses.csv --target sold --drop price")
    run("predict model houses.csv --out out.csv --reasons 2 --background houses.csv")
    rows = houses.drop(columns=["sold", "price"])
    found, expected = (
        pd.read_csv("out.csv"),
        daskrr.inspection.contributions(daskrr.load("model"), rows, rows).iloc[:, :-1],
    )
    assert list(found) == ["prediction", "reason_1", "contribution_1", "reason_2", "contribution_2"]
    assert found.reason_1.tolist() == expected.abs().idxmax(axis=1).tolist()
    np.testing.assert_allclose(found.contribution_2.abs(), np.sort(expected.abs())[:, -2])
    assert "go together" in run("predict model houses.csv --out out.csv --reasons 2", code=2).stderr


def test_reasons_of_several_classes_are_for_the_predicted_one(fit, run):
    fit("houses.csv --target town --drop sold")
    run("predict model houses.csv --out out.csv --reasons 9 --background houses.csv")
    assert (pd.read_csv("out.csv").filter(like="contribution").sum(axis=1) > 0).mean() > 0.95


def test_quantiles_and_the_scores_of_a_loss(fit, run):
    assert (
        fit(f"houses.csv {PRICE} --model quantile --test-size 0.3 --require coverage>0.5")["scores"]["coverage"] > 0.8
    )
    run("predict model houses.csv --out out.csv --quantiles 0.05,0.95")
    found = pd.read_csv("out.csv")
    assert found.prediction.between(found["quantile_0.05"], found["quantile_0.95"]).all()
    assert "Got ['5', '95']" in run("predict model houses.csv --out out.csv --quantiles 5,95", code=2).stderr
    line = f"houses.csv {PRICE} --model boosting --test-size 0.3 --require deviance<0"
    assert "deviance is" in fit(f"{line} --set loss=gamma", code=3) and "no score 'deviance'" in fit(line, code=2)


def test_export_writes_a_graph_with_the_columns_as_inputs(fit, run):
    fit()
    run("export model --out m.onnx")
    assert [own.name for own in onnxruntime.InferenceSession("m.onnx").get_inputs()] == [
        "area",
        "age",
        "town",
        "listed",
    ]


def test_a_cluster_writes_a_folder_that_appears_only_when_whole(fit, run, cluster, houses, monkeypatch):
    monkeypatch.setattr(dataset, "PIECE_BYTES", 4000)
    fit("houses.csv --target sold --drop price")
    line, remote = (
        "predict model {} --proba --keep price --reasons 1 --background houses.csv --out",
        f"--scheduler={cluster.scheduler_address}",
    )
    run(line.format("houses.csv"), "whole.parquet")
    for _ in range(2):
        run(line.format("houses.csv"), "scores", remote)
    assert len(parts := sorted(os.listdir("scores"))) > 3 and parts[0] == "_SUCCESS"
    pd.testing.assert_frame_equal(pd.read_parquet("scores"), pd.read_parquet("whole.parquet"))

    houses.assign(area=houses.area.astype(object).mask(houses.index == 390, "big")).to_csv("bad.csv", index=False)
    before = sorted(os.listdir())
    for out in "scores", "other":
        assert "'big' in row 392" in run(line.format("bad.csv"), out, remote, code=2).stderr
    assert sorted(os.listdir()) == before and sorted(os.listdir("scores")) == parts


def test_a_folder_of_anything_else_is_never_replaced(fit, run):
    fit()
    for name in "notes.txt", "part.0.parquet":
        Path(name[:4]).mkdir()
        Path(name[:4], name).write_text("mine")
        assert "is no folder of predictions" in run(f"predict model houses.csv --out {name[:4]}/", code=2).stderr
        assert Path(name[:4], name).read_text() == "mine"
    assert "folder of Parquet" in run("predict model houses.csv --out out.csv --workers 2", code=2).stderr


def test_a_folder_at_a_url_is_marked_once_it_is_whole(fit, run):
    fit()
    run("predict model houses.csv --out memory://nightly/scores/")
    assert len(pd.read_parquet("memory://nightly/scores")) == 400


def test_an_output_never_replaces_an_input_or_joins_it(fit, run):
    fit()
    run("predict model houses.csv --out kept/ --keep area --keep age --keep town --keep listed")
    overlaps = f"file://{Path('kept').resolve()} --out kept/", "kept --out kept/more/", "kept --out kept/more.parquet"
    for line in *overlaps, "houses.csv --out kept/ --reasons 1 --background kept":
        assert "overlaps the input" in run(f"predict model {line}", code=2).stderr
    assert pd.read_parquet("kept").shape == (400, 5)


def test_a_day_with_no_rows_gives_an_empty_folder(fit, run, houses):
    fit()
    houses[:0].to_csv("none.csv", index=False)
    run("predict model none.csv --out scores/")
    assert pd.read_parquet("scores").shape == (0, 1)
