import datetime
import decimal
import subprocess
import sys

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskrr import read_table
from daskrr.files.dataset import Dataset
from daskrr.files.options import ReadOptions
from daskrr.files.sources import public_name
from daskrr.table.format import Format
from daskrr.table.schema import Column


def sample(n_rows=300, note="plain"):
    return pd.DataFrame(
        {
            "x": np.random.default_rng(0).normal(size=n_rows),
            "late": [None] * (n_rows - 1) + ["wörd"],
            "note": [f"{note} {index % 3}" for index in range(n_rows)],
            "day": pd.date_range("2024-01-01", periods=n_rows).as_unit("us"),
        }
    ).astype({"late": pd.StringDtype("pyarrow"), "note": pd.StringDtype("pyarrow")})


def stream(path, name, quantity="number"):
    return (frame for _, frame in Dataset(path, ReadOptions()).stream([Column(name, Format(quantity))], []))


@pytest.mark.parametrize("note", ["plain", 'two\n1,"2",3,4\nlines'])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_eager_lazy_and_streamed_tables_are_equal(tmp_path, tiny_pieces, name, note):
    expected, path = sample(note=note), tmp_path / name
    if name == "t.csv":
        expected.to_csv(path, index=False)
    else:
        expected.to_parquet(path, row_group_size=70)
    lazy = read_table(path, lazy=True)
    assert lazy.npartitions > 1
    assert lazy.dtypes.to_dict() == expected.dtypes.to_dict()
    for frame in read_table(path), lazy.compute():
        pd.testing.assert_frame_equal(frame, expected, check_exact=True)
    assert pd.concat(stream(path, "x"))["x"].tolist() == expected["x"].tolist()


def test_workers_in_other_processes_read_the_partitions(client, tmp_path, tiny_pieces):
    sample().to_csv(tmp_path / "t.csv", index=False)
    frame = read_table(tmp_path / "t.csv", lazy=True)
    pd.testing.assert_frame_equal(frame[["x", "note"]].compute(), sample()[["x", "note"]])


@pytest.mark.parametrize(
    ("row", "message"), [("oops,1", "'oops' in row 1003 "), ("inf,1", "'inf' in row 1003 "), ("1", "Row 1003 ")]
)
def test_row_numbers_count_from_the_top_of_a_file_that_is_cut(read, tmp_path, tiny_pieces, row, message):
    with pytest.raises(ValueError, match=message):
        read("a,b\n\n" + "".join(f"{k}.5,2.5\n" for k in range(1000)) + row + "\n", lazy=True).compute()
    with pytest.raises(ValueError, match=message):
        list(stream(tmp_path / "data.csv", "a"))


def test_blocks_are_bounded_and_come_before_the_end_is_read(tmp_path, tiny_pieces):
    (tmp_path / "t.csv").write_text("a,b\n" + "1.5,2.5\n" * 1000 + "broken\n")
    assert 0 < len(next(stream(tmp_path / "t.csv", "a"))) < 100


def test_stream_takes_the_order_of_dates_from_a_late_row(tmp_path, tiny_pieces):
    (tmp_path / "t.csv").write_text("a,day\n" + "1,01/02/2024\n" * 200 + "1,13/02/2024\n")
    assert next(stream(tmp_path / "t.csv", "day", "date"))["day"][0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize("lazy", [False, True])
def test_categories_keep_their_type_and_their_order(tmp_path, tiny_pieces, lazy):
    grades = pd.Categorical(np.resize(["fair", "poor"], 300), ["poor", "fair", "good"], ordered=True)
    pd.DataFrame({"grade": grades, "zone": np.arange(300) // 100}).to_parquet(tmp_path / "t", row_group_size=70)
    table = read_table(tmp_path / "t", categorical="zone", lazy=lazy)
    table = table.compute() if lazy else table
    assert table.grade.cat.categories.tolist() == ["poor", "fair", "good"] and table.grade.cat.ordered
    assert table.grade.tolist() == grades.tolist() and set(table.zone.cat.categories) == {"0", "1", "2"}


@pytest.mark.parametrize("pattern", ["{}", "{}/*.csv", "memory://{}"])
def test_files_are_read_in_natural_order_and_matched_by_name(tmp_path, pattern):
    files = {"p.10.csv": "B;A\n0;10\n", "p.2.csv": "a,b\n2,0\n", "p.3.csv": "a,b\n", "_SUCCESS": "ok", ".x.csv": "?"}
    for name, text in files.items():
        with fsspec.open(f"{pattern.format(tmp_path).removesuffix('/*.csv')}/{name}", "w") as file:
            file.write(text)
    assert read_table(pattern.format(tmp_path))["a"].tolist() == [2, 10]


def test_file_that_lacks_a_column_is_named(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("a,b,c\n1,2,3\n")
    with pytest.raises(ValueError, match=r"1\.csv has no column 'c'"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("part", "months"), [("", [5, 12]), ("/month=5", [5]), ("/month=12/*", [12]), ("/*/*", [5, 12])]
)
def test_any_part_of_a_hive_table_has_its_folders_columns(tmp_path, part, months):
    pd.DataFrame({"x": [1.0, 2.0], "month": [5, 12]}).to_parquet(tmp_path / "t", partition_cols=["month"])
    for path in [f"{tmp_path}/t{part}", *(tmp_path.glob(f"t{part}") if len(months) == 1 else [])]:
        table = read_table(path)
        assert (table.month.tolist(), table.month.dtype, list(table)) == (months, np.int64, ["x", "month"])


def test_folders_may_give_codes_gaps_and_escaped_text(tmp_path):
    table = pd.DataFrame({"x": [1.0, 2.0], "zip": ["007", "7"], "town": ["a b/c", None]})
    table.to_parquet(tmp_path / "t", partition_cols=["zip", "town"])
    assert read_table(tmp_path / "t").sort_values("x").fillna("gap").to_dict("list") == table.fillna("gap").to_dict(
        "list"
    )


def test_int96_timestamps_reach_the_year_9999(tmp_path):
    ends = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1, 8, 30)]
    pq.write_table(pa.table({"end": ends}), tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert read_table(tmp_path / "t.parquet").end.tolist() == ends


def test_parquet_types_become_numbers_text_and_dates(tmp_path):
    columns = {
        "money": [decimal.Decimal("0.30"), None],
        "flag": [True, None],
        "day": [datetime.date(2024, 2, 1), None],
        "code": pa.array(["007", "NA"]).dictionary_encode(),
        "label": [True, False],
        "list": [[1], [2]],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    with pytest.raises(TypeError, match=r"'list' .* --drop"):
        read_table(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet", drop="list")
    assert frame.iloc[0].tolist() == [0.3, 1.0, pd.Timestamp("2024-02-01"), "007", True]
    assert frame.iloc[1].isna().tolist() == [True, True, True, False, False]


def test_damaged_parquet_is_refused(read):
    with pytest.raises(ValueError, match="can't be read as Parquet"):
        read(sample().to_parquet()[:-20], name="t.parquet")


@pytest.mark.parametrize("pattern", ["{}/absent.csv", "{}/*.csv", "{}", "nope://{}"])
def test_path_with_no_data_is_an_os_error(tmp_path, pattern):
    with pytest.raises(OSError, match=tmp_path.name):
        read_table(pattern.format(tmp_path))


def test_secrets_are_not_shown():
    assert "hunter2" not in repr(ReadOptions(storage_options={"key": "hunter2"}))
    assert public_name("https://me:hunter2@host/t.csv?signature=hunter2") == "https://host/t.csv"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_small_files_need_no_heavy_import(tmp_path, name):
    sample().to_csv(tmp_path / "t.csv", index=False)
    sample().to_parquet(tmp_path / "t.parquet")
    script = f"import sys, daskrr; daskrr.read_table({name!r}); print({{'dask', 'sklearn'}} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stderr
