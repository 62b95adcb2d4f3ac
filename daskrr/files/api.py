"""`daskrr.read_table`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from daskrr.errors import InputError
from daskrr.files.dataset import Dataset
from daskrr.files.options import ReadOptions


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    sep: str | None = None,
    quote: str | None = None,
    skip: int | None = None,
    encoding: str = "utf-8",
    decimal: str = ".",
    thousands: str | None = None,
    date_format: str | None = None,
    na: str | Iterable[Any] = (),
    default_na: bool = True,
    categorical: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    storage_options: Mapping[str, Any] | None = None,
    lazy: bool = False,
) -> Any:
    """Read CSV or Parquet as the `daskrr` command does.

    Parameters
    ----------
    path : str or path
        A file, a folder, a glob or an fsspec URL.
    header, sep, quote, skip, encoding, decimal, thousands, date_format, na, default_na, categorical, drop
        The command's options of these names. `na`, `categorical` and `drop` take one value or several.
    storage_options : dict, optional
        For fsspec. With `lazy`, they are sent to the workers.
    lazy : bool, default=False
        Return a Dask DataFrame. Its columns' types still take one pass over the files, which runs on Dask.

    Returns
    -------
    pandas or Dask DataFrame
        Indexed by position. Numbers, booleans and dates have their types. Codes such as 007, and numbers with a
        unit, stay text, which `fit` reads. A `UserWarning` tells of a row of totals or of row numbers left out.
    """
    try:
        marks = decimal, thousands, date_format, _several(na), default_na, _several(categorical), storage_options
        dataset = Dataset(path, ReadOptions(header, sep, quote, skip, encoding, *marks), lazy)
        dropped = dataset.resolve(_several(drop))
        found = dataset.scan([name for name in dataset.names if name not in dropped])
        fields, notes = dataset.features(found)
        table = found.read(fields)
    except InputError as error:
        if "--" in str(error):
            error.add_note("In read_table, --date-format F is date_format=F, --no-header is header=False, and so on.")
        raise
    for note in notes[bool(found.blank_rows) :]:
        warnings.warn(note, stacklevel=2)
    return table


def _several(values: Any) -> tuple[str, ...]:
    return tuple(map(str, values)) if isinstance(values, Iterable) and not isinstance(values, str) else (str(values),)
