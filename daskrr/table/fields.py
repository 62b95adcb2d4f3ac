"""A file's cells as the typed columns of a DataFrame, which a model then reads as it would have read the cells."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.errors import InputError
from daskrr.table.cells import Cells
from daskrr.table.dates import has_year_last
from daskrr.table.format import BOOLEAN, SECONDS, Format, Notation
from daskrr.table.kinds import Tally, decide
from daskrr.table.numbers import thousands_pattern
from daskrr.table.reading import NEVER_PLAIN, check_values, read_dates, read_quantity
from daskrr.table.schema import Column
from daskrr.table.spelling import as_text, mask

#: What Dask turns text into, so that lazy and eager frames agree.
TEXT = pd.StringDtype("pyarrow")


@dataclass(frozen=True, eq=False)
class Field:
    """How a column of a file is read, and the type that it gets."""

    column: Column
    dtype: Any
    #: A "target" (or a weight) and a "label" may have no gap.
    role: Literal["feature", "target", "label"] = "feature"


def feature_field(name: str, tally: Tally, n_rows: int, marked: bool, notation: Notation) -> Field:
    """Units and codes stay text, or the model could not tell later on that they had changed."""
    form, counts = decide(name, tally, marked, notation), tally.counts
    complete, dtype = counts["filled"] == n_rows, TEXT
    if marked or counts["category"]:
        dtype = pd.CategoricalDtype(pd.Index(filter(None, tally.order), TEXT), True) if tally.order else "category"
    elif not form.coded and form.quantity == "date":
        dtype = _date_type(form)
    elif not form.coded:
        whole = complete and not (counts["fraction"] or counts["float"])
        types = {"": "int64" if whole else "float64", BOOLEAN: "bool" if complete else "boolean"}
        dtype = (types | {SECONDS: "timedelta64[ns]"}).get(form.unit or "", TEXT)
        if dtype == "float64" and (counts["long i"] or counts["long u"]):
            dtype = pd.ArrowDtype(pa.uint64() if counts["long u"] else pa.int64())
    return Field(Column(name, form), dtype)


def known_field(column: Column, tally: Tally | None = None) -> Field:
    """For a model's column. The file's `tally` may show an order of day and month that training did not."""
    form = column.format
    if form.coded or form.unit in NEVER_PLAIN:
        return Field(column, TEXT)
    if form.quantity == "date" and form.day_first is None and tally:
        column = replace(column, format=replace(form, day_first=tally.day_first))
    return Field(column, _date_type(form) if form.quantity == "date" else "float64")


def lacks_order(field: Field, cells_of: Callable[[str], Cells]) -> bool:
    """Whether the cells have dates like 01/02/2024, and nothing says how to read them."""
    form, cells = field.column.format, cells_of(field.column.name)
    if form.quantity != "date" or form.day_first is not None or cells.notation.date_format or cells.plain_dates:
        return False
    return not form.coded and bool(np.isnat(cells.dates(None).times[has_year_last(cells.filled)]).any())


def target_field(name: str, tally: Tally, notation: Notation) -> Field:
    form = decide(name, tally, True, notation)
    return Field(Column(name, Format(unit=form.unit, grouped=form.grouped)), "float64", "target")


def label_field(name: str, tally: Tally, n_rows: int) -> Field:
    """Labels keep their spelling, so they are integers only if they are spelled as Python would."""
    counts, spellings = tally.counts, tally.spellings["numbers"]
    whole = counts["unit "] == n_rows and not counts["fraction"]
    dtype = "int64" if whole and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", own) for own in spellings) else TEXT
    return Field(Column(name), "bool" if counts[f"unit {BOOLEAN}"] == n_rows and not spellings else dtype, "label")


def to_frame(cells_of: Callable[[str], Cells], fields: Sequence[Field], n_rows: int) -> pd.DataFrame:
    columns = {field.column.name: _values(cells_of(field.column.name), field) for field in fields}
    return pd.DataFrame(columns, pd.RangeIndex(n_rows), copy=False)


def join_frames(frames: list[pd.DataFrame], fields: Sequence[Field]) -> pd.DataFrame:
    frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    categories = {field.column.name: field.dtype for field in fields if field.dtype == "category"}
    return frame.astype(categories) if categories else frame


def empty_frame(fields: Sequence[Field]) -> pd.DataFrame:
    """As Dask's `meta`."""
    from dask.dataframe.utils import clear_known_categories

    frame = pd.DataFrame(
        {own.column.name: pd.Series(dtype=TEXT if own.dtype == "category" else own.dtype) for own in fields}
    )
    unknown = [own.column.name for own in fields if isinstance(own.dtype, str) and own.dtype == "category"]
    return clear_known_categories(join_frames([frame], fields), unknown, index=False)


def _date_type(form: Format) -> str:
    return "datetime64[us, UTC]" if form.zoned else "datetime64[us]"


def _values(cells: Cells, field: Field) -> Any:
    form, dtype = field.column.format, str(field.dtype)
    if field.role == "label":
        if cell := cells.first_spelled(mask(cells.text.is_null())):
            advice = " If that is a label, pass --no-default-na." * bool(cell.text)
            raise InputError(
                f"Column {cells.name!r} has a gap for a label: {cell}. Fill it in, or remove the row.{advice}"
            )
        text = cells.text if field.dtype == TEXT else cells.text.cast(dtype)
        return _rows(text, cells) if field.dtype == TEXT else text.to_numpy(zero_copy_only=False)[cells.codes]
    if dtype in ("string", "category"):
        return _rows(_text(cells, field.column, dtype == "category"), cells)
    if dtype.startswith("datetime"):
        times = pd.DatetimeIndex(read_dates(cells, form).times)
        return times.tz_localize("UTC") if form.zoned else times
    if isinstance(field.dtype, pd.ArrowDtype):
        return cells.column.astype(field.dtype).array
    if dtype == "int64" and cells.column.dtype.kind == "i":
        return cells.column.to_numpy(np.int64)
    values = read_quantity(cells, form)
    if field.role == "target" and (cell := cells.first(np.isnan(values))):
        raise InputError(f"Column {cells.name!r} may have no gap, but has {cell}. Fill it in, or remove the row.")
    if dtype.startswith("timedelta"):
        return pd.to_timedelta(values, "s").as_unit("ns")
    return pd.array(values, dtype) if dtype == "boolean" else values.astype(dtype, copy=False)


def _text(cells: Cells, column: Column, marked: bool) -> pa.Array:
    """The spellings for the frame. A cell that the model would refuse is refused here, where its row is known."""
    text, notation, form = cells.text, cells.notation, column.format
    if not form.coded:
        read_quantity(cells, form)
    if not form.coded or (not marked and (notation.thousands or notation.decimal != ".")):
        plain = text  # A frame has no notation of its own.
        if notation.thousands or form.grouped:
            plain = pc.replace_substring_regex(plain, rf"(\d){thousands_pattern(notation)}(\d)", r"\1\2")
        text = pc.if_else(np.isnan(cells.numbers.values), text, pc.replace_substring(plain, notation.decimal, "."))
    if column.code:  # To the model, "NA" may be a word, and spaces may be part of one.
        own = as_text(cells.distinct)
        for spelled in (pc.utf8_trim_whitespace(own), own) if not own.equals(text) else ():
            text = pc.if_else(column.code.vocabulary.exact(spelled) >= 0, spelled, text)
        check_values(cells, form, column.code)
    return text


def _rows(text: pa.Array, cells: Cells) -> Any:
    return TEXT.__from_arrow__(text.take(cells.codes))
