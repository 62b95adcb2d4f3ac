"""What a column is taken for, and the values that it then gives."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daskrr.table.cells import Cells
from daskrr.table.format import Format, Notation
from daskrr.table.kinds import Tally, count_cells, decide
from daskrr.table.reading import read_quantity

DAY, NAN = 86_400, np.nan
MANY = [f"{k}.25" for k in range(40)]


def cells(values, dtype=object, **notation):
    return Cells(pd.Series(values, dtype=dtype), "x", range(len(values)), Notation(**notation))


def format_of(values, dtype=object, **notation):
    return decide("x", count_cells(cells(values, dtype, **notation)), notation=Notation(**notation))


def seconds(*texts):
    return [pd.Timestamp(text).timestamp() for text in texts]


QUANTITIES = {
    "gap words": (["12", "?", " ", "n/a", "-", "None", "MISSING", "-3"], [12, *[NAN] * 6, -3]),
    "numbers beside text": ([1.5, "2.5", None, "NULL"], [1.5, 2.5, NAN, NAN]),
    "booleans": (["TRUE", "false", None], [1, 0, NAN]),
    "kilograms": (["12 kg", "1.5kg", "-2\u00a0kg", "?"], [12, 1.5, -2, NAN]),
    "plurals": (["1 year", "2 years"], [1, 2]),
    "two words": (["850 sq ft", "1,200.5 sq ft"], [850, 1200.5]),
    "dollars": (["$1,200", "-$3.50", "$-4", "$ 5"], [1200, -3.5, -4, 5]),
    "euros after": (["12.5 €", "3 €"], [12.5, 3]),
    "percent": (["12%", "7.5 %"], [12, 7.5]),
    "degrees": (["21.5°C", "-3°C"], [21.5, -3]),
    "clock": (["08:30", "8:30:15.5", "1:05 PM", "12:00 am", "9pm"], [30_600, 30_615.5, 47_100, 0, 75_600]),
    "time objects": ([datetime.time(8, 30), None], [30_600, NAN]),
    "durations": (["0 days 01:00:00", "-1 days +23:00:00", "1 day, 0:00:01"], [3600, -3600, DAY + 1]),
    "durations around a day": ([datetime.timedelta(hours=2), "1 day, 2:00:00", "?"], [7200, DAY + 7200, NAN]),
    "decimals": ([Decimal("0.10"), None, Decimal(3)], [0.1, NAN, 3]),
    "iso": (["2024-02-01", "2024-02-01T08:30", "NaT"], [*seconds("2024-02-01", "2024-02-01 08:30"), NAN]),
    "offsets": (["2024-02-01T08:30-03:30", "2024-02-01 12:00:00 UTC"], seconds("2024-02-01 12:00") * 2),
    "named months": (["1 Feb 2024", "Feb 1st, 2024", "Thu, 01-FEB-2024", "February 1 2024"], seconds("2024-02-01") * 4),
    "day first": (["01.02.2024", "13.02.2024 1:05 pm"], seconds("2024-02-01", "2024-02-13 13:05")),
    "month first": (["1/2/2024", "1/13/2024"], seconds("2024-01-02", "2024-01-13")),
    "months": (["2024-01", "2024-02"], seconds("2024-01-01", "2024-02-01")),
    "date objects": ([datetime.date(2024, 2, 1), datetime.date(9999, 12, 31)], [1706745600, 253402214400]),
}


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("case", QUANTITIES)
def test_a_quantity_held_as_text_is_read_as_it_is_alone(case, repeats):
    values, expected = QUANTITIES[case]
    form = format_of(values * repeats)
    assert not form.coded
    np.testing.assert_array_equal(read_quantity(cells(values * repeats), form), expected * repeats)
    np.testing.assert_array_equal([read_quantity(cells([value]), form)[0] for value in values], expected)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "30"],
        ["007", "7", "?"],
        ["1.1", "1.10", "1.2"],
        ["1", "2", "3+"],
        ["4th", "5th"],
        [str(2**60), "5"],
        [f"{'QX/' * (k % 4 == 0)}{40_000 + k}" for k in range(120)],
        [f"{40_000 + k}{'A' * (k % 4 == 0)}" for k in range(120)],
        [*map(str, range(50)), "other"],
    ],
)
def test_numbers_that_may_be_codes_have_both_their_order_and_their_identity(values):
    form = format_of(values)
    assert (form.quantity, form.coded) == ("number", True)


@pytest.mark.parametrize(
    "values",
    [
        ["yes", "no"],
        ["None", "missing"],
        ["10-19", "20-29"],
        [f"10.0.{k}.{k * 2}" for k in range(99)],
        [f"{k} {street} Road" for k in range(20) for street in ("Ash", "Elm", "Oak", "Fir", "Yew")],
        [f"+1 555 01{k:02}" for k in range(99)],
    ],
)
@pytest.mark.parametrize("typed", [True, False])
def test_words_are_categories(values, typed):
    form = format_of(values, typed=typed)
    assert (form.quantity, form.coded) == (None, True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*MANY, "oops"], "row 40 has 'oops'.*categorical_features"),
        ([own.replace(".", ",") for own in MANY], "row 0 has '0,25'"),
        ([f"{k},500" for k in range(1, 40)], "row 0 has '1,500'"),
        ([f"{own} kg" for own in MANY] + ["3 lb"], "numbers in kg, but row 40 has '3 lb'"),
        (["01/02/2024", "03/04/2024"], "whether the day or the month comes first"),
        ([*pd.date_range("2024", periods=40).astype(str), "soon"], "row 40 has 'soon'"),
        (["2024-01-01 08:00Z", "2024-01-01 09:00Z", "2024-01-01 08:00"], "with a zone, but row 2"),
    ],
)
def test_a_doubtful_column_is_refused_unless_it_is_marked(values, message):
    with pytest.raises(ValueError, match=f"Column 'x'.*{message}"):
        format_of(values)
    assert decide("x", count_cells(cells(values)), marked=True).coded


@pytest.mark.parametrize(
    ("form", "value"),
    [
        (Format(), "12 kg"),
        (Format(), "1,234"),
        (Format(), "yes"),
        (Format(), pd.Timedelta(hours=1)),
        (Format(), pd.Timestamp("2024")),
        (Format(unit="kg"), "12 lb"),
        (Format(unit="%"), 0.12),
        (Format(unit="hh:mm"), 830),
        (Format("date", zoned=True), "2024-02-01 08:00"),
        (Format("date", zoned=True), pd.Timestamp("2024")),
        (Format("date", zoned=False), pd.Timestamp("2024", tz="Asia/Tokyo")),
        (Format("date"), 45_000),
        (Format("date"), "01/02/2024"),
        (Format("date"), "2024-02-30"),
        (Format("date", day_first=True), "01/13/2024"),
    ],
)
@pytest.mark.parametrize("dtype", [None, object])
def test_a_cell_of_another_kind_than_in_training_is_refused(form, value, dtype):
    with pytest.raises(ValueError, match=r"Column 'x' .* row 0 has"):
        read_quantity(cells([value], dtype), form)


@pytest.mark.parametrize(
    ("form", "value", "expected"),
    [
        (Format(unit="kg"), 12, 12),
        (Format(unit="true/false"), "Yes", 1),
        (Format(unit="s"), "2 days", 2 * DAY),
        (Format(unit="hh:mm"), pd.Timedelta(hours=1), 3600),
        (Format(grouped=True), "1,234", 1234),
        (Format("date", day_first=True), "01/02/2024", *seconds("2024-02-01")),
        (Format("date", day_first=False), "01/02/2024", *seconds("2024-01-02")),
        (Format("date"), "13/02/2024", *seconds("2024-02-13")),
        (Format("date"), "20240201", *seconds("2024-02-01")),
    ],
)
def test_what_training_showed_settles_a_cell(form, value, expected):
    assert read_quantity(cells([value], None), form) == [expected]


@pytest.mark.parametrize("dtype", [object, "str", "category", pd.ArrowDtype(pa.string())])
def test_the_type_that_holds_text_does_not_change_its_values(dtype):
    values = ["2024-02-01", None, " 2024-02-03"] * 10
    found = read_quantity(cells(values, dtype), format_of(values, dtype))
    np.testing.assert_array_equal(found, [*seconds("2024-02-01"), NAN, *seconds("2024-02-03")] * 10)


POOL = [
    *map(str, range(45)),
    *MANY,
    "007",
    "?",
    "",
    None,
    "a",
    "b",
    "c",
    "d",
    "3 kg",
    "1,5",
    "2024-02-01",
    "13/02/2024",
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(POOL), min_size=1, max_size=90), st.integers(0, 90), st.booleans(), st.booleans())
def test_where_a_column_is_cut_does_not_change_its_kind(values, cut, typed, in_arrow):
    def outcome(parts):
        tally, before = Tally(), 0
        for part in parts:
            tally.add(count_cells(cells(part, pd.ArrowDtype(pa.string()) if in_arrow else object, typed=typed)), before)
            before += len(part)
        try:
            return decide("x", tally, notation=Notation(typed=typed))
        except ValueError as error:
            return str(error)

    assert outcome([values[:cut], values[cut:]]) == outcome([values])
