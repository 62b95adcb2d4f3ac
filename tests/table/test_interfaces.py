"""A table gives the same predictions through every interface, in fit and in predict, and so does each row alone."""

import datetime
import tempfile
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import daskrr
from daskrr.cli import main

ROWS = 120
START = datetime.datetime(2023, 12, 25)
#: Each gives a cell for a whole number below 60.
KINDS = {
    "float": lambda k: k / 8 - 2,
    "integer": lambda k: k * 1000 - 7,
    "boolean": lambda k: k % 3 == 0,
    "decimal": lambda k: Decimal(k * 25) / 100 + Decimal("0.00"),
    "word": lambda k: ["red", "Red", "a, b", 'say "hi"', "Zürich", "None", "two\nlines"][k % 7],
    "yes or no": lambda k: ["yes", "no"][k % 2],
    "padded word": lambda k: f" s{k % 9}\u00a0",
    "many words": lambda k: f"shop {k}",
    "code": lambda k: ["007", "7", "07", "10", "010"][k % 5],
    "ticket": lambda k: f"{'QX/' * (k % 4 == 0)}{4000 + k}",
    "amount or gap word": lambda k: "?" if k % 9 == 0 else f"{k * 13}",
    "kilograms": lambda k: f"{k / 4} kg",
    "dollars": lambda k: f"${k * 77.5:,.2f}",
    "percent": lambda k: f"{k}%",
    "date": lambda k: (START + datetime.timedelta(k * 11)).date(),
    "time stamp": lambda k: START + datetime.timedelta(hours=k * 31.5),
    "zoned": lambda k: (START + datetime.timedelta(hours=k * 31)).replace(
        tzinfo=datetime.timezone(datetime.timedelta(hours=-5))
    ),
    "iso text": lambda k: (START + datetime.timedelta(k * 5)).isoformat(),
    "time of day": lambda k: datetime.time(k % 24, k),
    "duration": lambda k: datetime.timedelta(hours=k * 7),
    "empty": lambda k: None,
}
#: A CSV file can't say that these are categories, so there they train another model; but any model reads them alike.
TYPED_KINDS = {"digits": lambda k: str(k), "day first": lambda k: f"{START + datetime.timedelta(k * 5):%d/%m/%Y}"}


def command(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def tables(frame, folder):
    """The ways in which Python gets the table."""
    csv, parquet = folder / "t.csv", folder / "t.parquet"
    return {
        "pandas": lambda: frame,
        "dicts": lambda: frame.astype(object).to_dict("records"),
        "arrow": lambda: pq.read_table(parquet),
        "polars": lambda: pl.read_parquet(parquet),
        "dask": lambda: dd.from_pandas(frame, 3),
        "read csv": lambda: daskrr.read_table(csv),
        "read parquet": lambda: daskrr.read_table(parquet),
        "lazy csv": lambda: daskrr.read_table(csv, lazy=True),
        "lazy parquet": lambda: daskrr.read_table(parquet, lazy=True),
    }


def fitted(interface, frame, y, folder):
    if not interface.startswith("t."):
        return daskrr.RandomRotationRegressor(3, random_state=0).fit(tables(frame, folder)[interface](), y)
    command(
        "fit", folder / f"with y {interface}", "--target", "y", "--n-estimators", 3, "--seed", 0, "--out", folder / "m"
    )
    return daskrr.load(folder / "m")


def predicted(interface, model, frame, folder):
    if not interface.startswith("t."):
        return np.asarray(model.predict(tables(frame, folder)[interface]()))
    model.save(folder / "m")
    command("predict", folder / "m", folder / interface, "--out", folder / "out.parquet")
    return pd.read_parquet(folder / "out.parquet").prediction.to_numpy()


def write(frame, folder, prefix=""):
    frame.to_csv(folder / f"{prefix}t.csv", index=False)
    frame.to_parquet(folder / f"{prefix}t.parquet", index=False, row_group_size=50)


INTERFACES = [*tables(None, Path()), "t.csv", "t.parquet"]


@pytest.mark.filterwarnings("ignore:Column .* is not used")
@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.dictionaries(st.sampled_from([*KINDS, *TYPED_KINDS]), st.sampled_from([0, 0.2]), min_size=2, max_size=6),
    st.sampled_from(INTERFACES),
    st.integers(0, 2**32),
)
def test_a_table_is_read_alike_through_every_interface(columns, trainer, seed):
    rng, cell = np.random.default_rng(seed), KINDS | TYPED_KINDS
    draws = {kind: rng.integers(60, size=ROWS).tolist() for kind in columns}
    frame = pd.DataFrame(
        {kind: [None if rng.random() < gaps else cell[kind](k) for k in draws[kind]] for kind, gaps in columns.items()}
    ).assign(row=np.arange(ROWS) / 2)
    y = np.sum([np.sin(own) + np.array(own) / 20 for own in draws.values()], axis=0).round(6)
    if "day first" in columns and trainer.startswith(("read", "lazy")):
        trainer = "pandas"  # The frame has dates, so the model would not know their order: a kind in doubt.

    with tempfile.TemporaryDirectory() as name:
        write(frame, folder := Path(name))
        write(frame.assign(y=y), folder, "with y ")
        model = fitted(trainer, frame, y, folder)
        expected = model.predict(frame)
        if "digits" not in columns:
            np.testing.assert_array_equal(fitted("pandas", frame, y, folder).predict(frame), expected)
        for interface in INTERFACES:
            np.testing.assert_array_equal(predicted(interface, model, frame, folder), expected, interface)
        for at in rng.integers(ROWS, size=2):
            write(row := frame.iloc[[at]], folder)
            for interface in "pandas", "dicts", "polars", "t.csv", "t.parquet":
                assert predicted(interface, model, row, folder) == expected[at], interface
