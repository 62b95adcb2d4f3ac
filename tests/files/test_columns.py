import numpy as np
import pandas as pd
import pytest

import daskrr


@pytest.fixture
def column(read):
    """Read the given cells as column `x` of a file."""

    def read_column(cells, **options):
        text = "id;x\n" + "".join(f"{index};{cell}\n" for index, cell in enumerate(cells))
        return read(text, **options)["x"]

    return read_column


@pytest.mark.parametrize("decimal", ".,")
def test_floats_are_correctly_rounded(column, decimal):
    rng = np.random.default_rng(0)
    cells = [f"{value:.19e}" for value in rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)]
    cells += ["9007199254740993", "9007199254740993.0000000001", "2.2250738585072011e-308"]
    read = column([cell.replace(".", decimal) for cell in cells], decimal=decimal)
    assert read.tolist() == [float(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["+1", "−2", " .5 ", "1E3"], {}, [1, -2, 0.5, 1000]),
        (["TRUE", "false"], {}, [True, False]),
        (["１２", "１５"], {}, [12, 15]),
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1.234,5 kg", "2 kg"], {"thousands": ".", "decimal": ","}, ["1234.5 kg", "2 kg"]),
        (["1,234.5", "12"], {"thousands": ","}, [1234.5, 12]),
        (["1.234,5", "1.000"], {"thousands": ".", "decimal": ","}, [1234.5, 1000]),
        (["1\u00a0234", "2 000"], {"thousands": " "}, [1234, 2000]),
    ],
)
def test_spellings_of_numbers(column, cells, options, expected):
    assert column(cells, **options).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1", "2", "oops", *range(20)], {}, r"'x' .* 'oops' in row 4 .* --na 'oops'.* --categorical 'x'"),
        (["unknown"] * 300 + list(range(20)), {}, "--na 'unknown'"),
        (["1,5", "2,5"], {}, "--decimal ','"),
        (["1,234", "2,500"], {}, "--decimal ',' or --decimal '.' --thousands"),
        (["1,5", "1.234"], {"decimal": ","}, "'1.234' in row 3"),
        (["1,5", "2"], {"thousands": ","}, "'1,5' in row 2"),
        ([f"{k} kg" for k in range(40)] + ["3 lb"], {}, "numbers in kg, but has '3 lb' in row 42.* one unit"),
        ([f"{k}%" for k in range(40)] + ["0.5"], {}, "'0.5' in row 42"),
        (["(3.0)", "2.5"], {}, "'.3.0.' in row 2"),
    ],
)
def test_numbers_never_become_categories_unasked(column, cells, options, message):
    with pytest.raises(ValueError, match=message):
        column(cells, **options)
    assert column(cells, categorical=("x",), **options).tolist() == [str(cell) for cell in cells]


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no"],
        ["10-19", "20-29"],
        ["9th", "10th"],
        ["a", "b", "3"],
        ["None", "x"],
        ["007", "7"],
        ["1", "2", "3+"],
        ["$1.50", "$2"],
    ],
)
def test_words_codes_and_units_stay_text(column, cells):
    assert column(cells).tolist() == cells


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["2024-02-01", ""], {}, "2024-02-01"),
        (["2024/2/1 9:30"], {}, "2024-02-01 09:30"),
        (["2024-02-01T12:00:00.5+02:00", "2024-02-01T12:00:00Z"], {}, "2024-02-01 10:00:00.5Z"),
        (["01/02/2024", "13/02/2024"], {}, "2024-02-01"),
        (["01/02/2024 1:05 PM", "01/13/2024"], {}, "2024-01-02 13:05"),
        (["1 Feb 2024", "March 3, 2024", "04-Apr-2024"], {}, "2024-02-01"),
        (["01/02/24"], {"date_format": "%d/%m/%y"}, "2024-02-01"),
    ],
)
def test_spellings_of_dates(column, cells, options, first):
    dates = column(cells, **options)
    assert (dates[0], dates.count()) == (pd.Timestamp(first), sum(map(bool, cells)))


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024"],
        ["13/02/2024", "02/13/2024"],
        ["01/02/24"],
        ["2024-02-01", "2024-02-30"],
        ["2024-02-01", "2024-02-02", "soon"],
    ],
)
def test_doubtful_dates_are_not_guessed(column, cells):
    with pytest.raises(ValueError, match=r"'x' .* in row \d .* --date-format"):
        column(cells)


def test_dropped_column_is_not_checked(read):
    assert read("a;b\n1;1,5\n2;2,5\n", drop="b").columns.tolist() == ["a"]


def test_wrong_name_lists_the_near_ones(read):
    with pytest.raises(ValueError, match=r"no column 'prise'\. Did you mean 'Price'"):
        read("Price,b\n1,2\n", drop="prise")


def test_gap_words_are_gaps_unless_that_is_turned_off(column):
    assert column(["EU", "NA", "None"]).isna().tolist() == [False, True, False]
    assert column(["EU", "NA"], default_na=False).tolist() == ["EU", "NA"]
    assert column(["1", "NA", "None", "-", "n.a."]).count() == 1


def test_large_numbers_are_not_codes(read):
    assert read("a,b\n1,1\n1e+20,2\n")["a"].tolist() == [1, 1e20]
    with pytest.raises(ValueError, match="'inf' in row 3"):
        read("a,b\n1,1\ninf,2\n")


def test_numbers_among_many_words_follow_the_files_notation(read):
    cells = [f"{i},5" for i in range(40)] + ["low", "high", "broken", "late"]
    table = read("a;b\n" + "".join(f"{cell};1\n" for cell in cells), decimal=",")
    assert table["a"].tolist() == [cell.replace(",", ".") for cell in cells]


def test_parquet_keeps_long_integers_periods_and_intervals(tmp_path):
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None, 5], "Int64"), "span": pd.interval_range(0, 3)})
    frame.assign(quarter=pd.period_range("2024Q1", periods=3, freq="Q")).to_parquet(tmp_path / "a.parquet")
    table = daskrr.read_table(tmp_path / "a.parquet")
    assert table["id"][0] == 2**60 + 1
    assert table["span"].tolist() == ["(0, 1]", "(1, 2]", "(2, 3]"]
    assert table["quarter"][1] == pd.Timestamp("2024-04-01")
