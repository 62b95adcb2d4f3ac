import gzip
import re

import pandas as pd
import pytest

from daskrr.files.options import ReadOptions

BODY = "".join(f"{i}.5,{'' if i == 3 else i * 7},{['Zürich', 'Oslo'][i % 2]}\n" for i in range(12))
CLEAN = "size,count,city\n" + BODY

CELLS = re.compile(",").split

SAME_TABLE = {
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "spaces after commas": (CLEAN.replace(",", ", "), {}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "windows line ends": (CLEAN.replace("\n", "\r\n"), {}),
    "old mac line ends": (CLEAN.replace("\n", "\r"), {}),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 3), {}),
    "no last line end": (CLEAN.rstrip(), {}),
    "blank rows": ("\n\n" + CLEAN.replace("Oslo\n", "Oslo\n\n  \n,,\n"), {}),
    "title": ("Sales report\n\n" + CLEAN, {}),
    "padded title": ("Sales report,,\n,,\n" + CLEAN, {}),
    "skipped title": ("Sales,2024\n" + CLEAN, {"skip": 1}),
    "a separator ends the header": (CLEAN.replace("city", "city,"), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "lined up with spaces": ("".join(f"  {a:>6} {b or '?':>6}  {c}\n" for a, b, c in map(CELLS, CLEAN.split())), {}),
    "spaces and tabs": ("".join(f'{a:6}  {b or "NA":6}\t"{c}"\n' for a, b, c in map(CELLS, CLEAN.split())), {}),
    "header again": (CLEAN.replace("\n5.5", "\nsize,count,city\n5.5"), {}),
    "one name decomposed": (CLEAN.replace("ü", "u\u0308", 1), {}),
    "no-break spaces": (CLEAN.replace(",O", ",\u00a0O"), {}),
    "separators end every line": (CLEAN.replace("\n", ",\n"), {}),
    "separators end the rows": ("size,count,city\n" + BODY.replace("\n", ",\n"), {}),
    "NA": (CLEAN.replace(",,", ",NA,"), {}),
    "question mark": (CLEAN.replace(",,", ", ?,"), {}),
    "own gap": (CLEAN.replace(",,", ",-999.0,"), {"na": ("-999",)}),
    "quotes": (CLEAN.replace("Oslo", '"Oslo"').replace("size", '"size"'), {}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "own separator": (CLEAN.replace(",", "~"), {"sep": "~"}),
}

REFUSED = {
    "title of two cells": ("Sales,2024\n" + CLEAN, "--skip 1"),
    "title of full width": ("Sales, north, final\n" + CLEAN, "--skip 1"),
    "no header": (BODY, "--no-header"),
    "no header and a gap": ("?,?,Rome\n" + "1,2,Oslo\n3,4,Rome\n".replace("Oslo", "Rome") * 4, "--no-header"),
    "short row": (CLEAN + "1,2\n" + BODY, "Row 14 .* 3 cells, not 2"),
    "short first row": ("size,count,city\n1,2\n" + BODY, "Row 2 .* 3 cells, not 2"),
    "long last row": (CLEAN + "1,2,3,4\n", "Row 14 .* 3 cells, not 4"),
    "short row past the sample": (CLEAN + BODY * 20 + "1\n", "Row 254 "),
    "open quote": (CLEAN + '1,2,"Oslo\n' + BODY, "Row 14 .* never closed"),
    "two stray quotes": (CLEAN + '1,2,"Oslo\n' + BODY + '1,2,"Oslo\n', "Row 14 .* stray quote"),
    "cp1252": (CLEAN.encode("cp1252"), "--encoding"),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "repeated name": ("a,a,b\n" + BODY, "more than one column named 'a'"),
    "empty": ("", "empty"),
    "only a header": ("a,b\n", "no rows"),
    "workbook": (b"PK\x03\x04....", "workbook"),
}


@pytest.mark.parametrize("case", SAME_TABLE)
def test_file_as_people_save_it_gives_the_clean_table(read, case):
    contents, options = SAME_TABLE[case]
    expected = pd.DataFrame(
        {
            "size": [i + 0.5 for i in range(12)],
            "count": [None if i == 3 else i * 7.0 for i in range(12)],
            "city": pd.array(["Zürich", "Oslo"] * 6, pd.StringDtype("pyarrow")),
        }
    )
    pd.testing.assert_frame_equal(read(contents, **options), expected, check_exact=True)


@pytest.mark.parametrize("case", REFUSED)
def test_doubtful_file_is_refused_with_the_way_out(read, case):
    contents, message = REFUSED[case]
    with pytest.raises(ValueError, match=message):
        read(contents)


def test_rows_that_start_with_a_hash_are_rows(read):
    assert read("a,b\n1,x\n#N/A,y\n3,z\n")["b"].tolist() == ["x", "y", "z"]


def test_title_above_rows_with_no_header_needs_skip(read):
    with pytest.raises(ValueError, match="--skip 1"):
        read("|1x3 Cross validator\n" + BODY, header=False)
    table = read("|1x3 Cross validator\n" + BODY, header=False, skip=1)
    assert (list(table), len(table)) == (["column0", "column1", "column2"], 12)


def test_decimal_commas_are_not_taken_for_separators(read):
    assert read("1,5;2,5\n3,5;4,5\n", header=False, decimal=",").to_numpy().tolist() == [[1.5, 2.5], [3.5, 4.5]]


@pytest.mark.parametrize("cells", [["New York", "Los Angeles"], ["12 kg", "15 kg"], ["2024-01-01 08:00"], ["a;b", "c"]])
@pytest.mark.parametrize("name", ["x", "unit price"])
def test_a_single_column_is_not_split_at_its_spaces(read, name, cells):
    assert read("\n".join([name, *cells * 4])).shape == (4 * len(cells), 1)


@pytest.mark.parametrize(
    "text",
    [
        '"","x","y"\n"1",0.5,"a"\n"2",1.5,"b"\n"4",2.5,"a"\n',
        ",x,y\n7,0.5,a\n0,1.5,b\n0,2.5,a\n",
        "Unnamed: 0,x,y\n0,0.5,a\n1,1.5,b\n2,2.5,a\n",
        '"x" "y"\n"1" 0.5 "a"\n"2" 1.5 "b"\n"3" 2.5 "a"\n',
    ],
)
def test_nameless_row_numbers_are_left_out_with_a_warning(read, text):
    with pytest.warns(UserWarning, match="row numbers"):
        assert read(text).to_dict("list") == {"x": [0.5, 1.5, 2.5], "y": ["a", "b", "a"]}


def test_a_nameless_first_column_of_other_values_stays(read):
    assert read(",x\n2024-01-01,1\n2024-01-02,2\n").columns.tolist() == ["column0", "x"]


@pytest.mark.parametrize("last", ["72,441,Total", "72.0,441,", "Total,441,", ",441,TOTAL:", "Grand total,,", ",,Summe"])
def test_a_last_row_of_totals_is_left_out_with_a_warning(read, last):
    with pytest.warns(UserWarning, match="totals"):
        pd.testing.assert_frame_equal(read(f"{CLEAN}{last}\n\n"), read(CLEAN))


@pytest.mark.parametrize("rows", ["3.5,9,Total\n", "72,9,Oslo\n", "72,441,Oslo\n", "1.5,,Total\n2.5,,Total\n"])
def test_a_last_row_that_only_resembles_totals_stays(read, rows):
    assert len(read(CLEAN + rows)) == 12 + rows.count("\n")


def test_years_may_name_columns(read):
    assert read("id,2019,2020\n1,2,3\n4,5,6\n").columns.tolist() == ["id", "2019", "2020"]


def test_name_may_hold_a_line_break(read):
    assert read('"net\nprice",b\n1,2\n').to_dict("list") == {"net\nprice": [1], "b": [2]}


@pytest.mark.parametrize("cell", ['"say ""hi"", Al"', r'"say \"hi\", Al"'])
def test_quotes_may_be_doubled_or_escaped(read, cell):
    assert read(f"a,b\n1,{cell}\n2,x\n")["b"].tolist() == ['say "hi", Al', "x"]


def test_quotes_can_be_ordinary_characters(read):
    assert read('a,b\n1,"x\n2,y\n', quote="")["b"].tolist() == ['"x', "y"]


def test_empty_line_is_a_gap_when_there_is_one_column(read):
    assert read("a\n1\n\n3\n")["a"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    "options", [{"sep": "::"}, {"skip": -1}, {"decimal": "x"}, {"thousands": "."}, {"encoding": "klingon"}]
)
def test_impossible_option_is_named(options):
    with pytest.raises(ValueError, match=f"--{next(iter(options))}"):
        ReadOptions(**options)


@pytest.mark.parametrize("last", ["72,441,All\n", "72,441,Total 2024\n", "72,441,Total (12 rows)\n6,36.75,Average\n"])
def test_sums_with_any_label_and_statistics_below_them_are_left_out(read, last):
    with pytest.warns(UserWarning, match="totals"):
        pd.testing.assert_frame_equal(read(CLEAN + last), read(CLEAN))


@pytest.mark.parametrize(
    "text",
    [
        "brand,litres,remark\nEsso,3,\nShell,5,\nAral,4,\nAvia,6,\nTotal,2,\n",
        "brand,litres,price\nEsso,3,1.5\nShell,5,1.6\nAral,4,1.4\nAvia,6,1.7\nTotal Energies,2,\n",
        "a,b\n1,2\n1,1\n2,1\n4,4\n",
    ],
)
def test_an_ordinary_last_row_is_not_taken_for_totals(read, text):
    assert len(read(text)) == text.count("\n") - 1


def test_a_nameless_first_column_of_years_stays(read):
    assert read(",x\n2019,1\n2019,2\n2020,3\n")["column0"].tolist() == [2019, 2019, 2020]
