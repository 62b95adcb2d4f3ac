import csv

import numpy as np
import pandas as pd
import pytest

from daskrr import read_table
from daskrr.files.writer import write_table


def written_cells(path, frame):
    with write_table(path) as writer:
        writer.write(frame)
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("pattern", ["{}/o.csv", "{}/o.tsv", "{}/o.csv.gz", "{}/o.parquet", "memory://{}/o.parquet"])
def test_batches_read_back_exactly(tmp_path, pattern):
    text = pd.array(["a,b", 'say "hi"', "two\nlines", None, "é"] * 4, pd.StringDtype("pyarrow"))
    frame = pd.DataFrame({"x": [np.nan, *np.random.default_rng(0).normal(size=19)], "text": text, "n": -1})
    with write_table(pattern.format(tmp_path)) as writer:
        for part in (frame[:0], frame[:7], frame[7:]):
            writer.write(part)
    assert writer.n_rows == 20
    pd.testing.assert_frame_equal(read_table(pattern.format(tmp_path)), frame, check_exact=True)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    formulas, harmless = ["=1+1", "@SUM(A1)", "-2+3", "+A1", " =A1"], ["-1.50", "+3", "-1e-5", "007", "<=50K", "-"]
    rows = written_cells(tmp_path / "o.csv", pd.DataFrame({"=name": formulas + harmless, "x": -0.5}))
    assert [row[0] for row in rows] == ["'=name", *(f"'{cell}" for cell in formulas), *harmless]
    assert {row[1] for row in rows[1:]} == {"-0.5"}


def test_lone_gap_is_still_a_row(tmp_path):
    assert written_cells(tmp_path / "o.csv", pd.DataFrame({"x": [np.nan, 2.5]})) == [["x"], [""], ["2.5"]]


@pytest.mark.parametrize("name", ["o.csv", "o.csv.gz", "o.parquet"])
def test_failed_job_leaves_the_old_output(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(RuntimeError), write_table(tmp_path / name) as writer:
        writer.write(pd.DataFrame({"x": [1]}))
        raise RuntimeError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_dash_writes_to_stdout(capsysbinary):
    with write_table("-") as writer:
        writer.write(pd.DataFrame({"x": [1]}))
    assert capsysbinary.readouterr().out == b"x\n1\n"


def test_repeated_name_is_refused(tmp_path):
    with pytest.raises(ValueError, match="more than one column named 'prediction'"):
        written_cells(tmp_path / "o.csv", pd.DataFrame([[1, 2]], columns=["prediction"] * 2))


def test_format_that_is_not_written_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.xlsx"):
        written_cells(tmp_path / "o.xlsx", pd.DataFrame({"x": [1]}))
