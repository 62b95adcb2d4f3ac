"""Accept a user's rows: an array of numbers or a sparse matrix stays one, and all else becomes a pandas DataFrame."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from daskrr.errors import InputError, InputTypeError

MAX_COLUMNS = 50_000

#: A 2-D NumPy array of numbers, `SparseRows`, or a pandas DataFrame; for prediction also an array of objects.
Table = Any
#: The numbers of some rows in the user's whole table, for messages.
RowNumbers = range | np.ndarray


class SparseRows:
    """A sparse matrix whose rows can be sliced. It is made dense only a block at a time."""

    ndim = 2

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> "SparseRows":
        return SparseRows(self.matrix[rows])


def is_lazy(data: Any) -> bool:
    if type(data).__module__.startswith("xarray"):  # It has Dask's methods even in memory.
        return bool(data.chunks)
    return hasattr(data, "__dask_graph__")


def is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)


def is_frame(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def as_table(X: Any) -> Table:
    if type(X) not in (np.ndarray, SparseRows) and not is_frame(X):
        X = _convert(X)
    if X.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but its shape is {X.shape}. Reshape your data with X.reshape(-1, 1) "
            "for a single column, or X.reshape(1, -1) for a single row."
        )
    if X.shape[1] == 0:
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if X.shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {X.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. Select or combine columns.")
    if is_frame(X):
        if not X.columns.is_unique:
            repeated = [name for name, count in Counter(X.columns).items() if count > 1]
            raise InputError(f"X has more than one column named {repeated[0]!r}. Rename or drop one.")
        return _without_views(X)
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts of X as columns.")
    if X.dtype.kind in "biuf":
        return X
    import pandas as pd

    return pd.DataFrame(X, dtype=object if X.dtype.kind == "O" else None)


def _convert(X: Any) -> Table:
    if hasattr(X, "tocsr"):
        return SparseRows(X.tocsr()) if X.ndim == 2 else X
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):
        return _from_arrow(X)
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if isinstance(X, np.ma.MaskedArray):
        return unmasked(X)
    if isinstance(X, Mapping) or is_records(X):
        return _from_dicts(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X must all have the same length.") from error
    if array.ndim == 0:
        raise InputTypeError(f"X must be an array or a table in memory, or a Dask collection, not {type(X).__name__}.")
    # NumPy would turn the numbers beside a text cell into text.
    return np.asarray(X, object) if array.dtype.kind in "US" and isinstance(X, list | tuple) else array


def unmasked(array: np.ndarray) -> np.ndarray:
    """A masked cell is a gap."""
    if not np.ma.is_masked(array):
        return np.asarray(array)
    return np.ma.filled(array.astype(float if array.dtype.kind in "biuf" else object), np.nan)


def _from_arrow(X: Any) -> Table:
    """All but floats keep Arrow's types, in which a gap does not turn a column's integers into floats."""
    import pandas as pd
    import pyarrow as pa

    def dtype(kind: pa.DataType) -> Any:
        return None if pa.types.is_floating(kind) else pd.ArrowDtype(kind)

    table = X.to_arrow() if hasattr(X, "to_arrow") else pa.table(X)
    fields = [field.with_type(without_view(field.type)) for field in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata)).to_pandas(types_mapper=dtype)


def without_view(kind: Any) -> Any:
    """Few of Arrow's functions take its `string_view`."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_view(kind.value_type), kind.ordered)
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _without_views(frame: Any) -> Table:
    import pandas as pd

    kinds = frame.dtypes.tolist()
    views = {own for own in kinds if type(own) is pd.ArrowDtype and "string_view" in str(own)}
    for j in (j for j, own in enumerate(kinds) if views and own in views):
        import pyarrow as pa

        frame = frame.copy(deep=False)
        frame.isetitem(
            j, pd.arrays.ArrowExtensionArray(pa.array(frame.iloc[:, j]).cast(without_view(kinds[j].pyarrow_dtype)))
        )
    return frame


def _from_dicts(X: Any) -> Table:
    """Cells stay the objects that they are, so that none changes with the others in its column."""
    import pandas as pd

    if isinstance(X, Mapping) and _has_columns(X.values()):
        return pd.DataFrame(
            {name: pd.array(own, object) if isinstance(own, list) else own for name, own in X.items()}, copy=False
        )
    rows = [X] if isinstance(X, Mapping) else X
    for number in (number for number, row in enumerate(rows) if not isinstance(row, Mapping)):
        raise InputTypeError(f"The rows of X are dicts, but row {number} is a {type(rows[number]).__name__}.")
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = np.fromiter((row.get(name) for row in rows for name in names), object, len(rows) * len(names))
    return pd.DataFrame(cells.reshape(len(rows), len(names)), columns=pd.Index(names, object), dtype=object, copy=False)


def cells_by_name(X: Any, names: list[str]) -> np.ndarray | None:
    """An array of objects, if `X` is one or more dicts that have all these keys. It is quicker than a DataFrame."""
    is_row = isinstance(X, Mapping) and not _has_columns(X.get(name) for name in names)
    rows = X if is_records(X) else [X] * is_row
    cells = [row[name] for row in rows if isinstance(row, Mapping) for name in names if name in row]
    if not rows or len(cells) < len(rows) * len(names):
        return None
    return np.fromiter(cells, object, len(cells)).reshape(len(rows), -1)


def _has_columns(cells: Iterable[Any]) -> bool:
    return any(type(cell) not in (str, float, int) and np.ndim(cell) for cell in cells)


def dense(table: Table) -> Table:
    return table.matrix.toarray() if isinstance(table, SparseRows) else table


def take_rows(table: Table, rows: Any) -> Table:
    return table.iloc[rows] if is_frame(table) else table[rows]


def is_numeric(table: Table) -> bool:
    """Whether NumPy can take the whole table as numbers, with no look at single columns."""
    kinds = table.dtypes.tolist() if is_frame(table) else [table.dtype]
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)


def join_tables(tables: list[Table]) -> Table:
    tables = [table for table in tables if len(table)] or tables[:1]
    if len(tables) == 1:
        return tables[0]
    if not is_frame(tables[0]):
        return np.concatenate(tables)
    import pandas as pd

    # Category lists may differ between partitions. Such a column joins as its values.
    return pd.concat(tables, ignore_index=True)
