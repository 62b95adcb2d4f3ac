"""Write frames to one CSV or Parquet file, which appears only when it is whole."""

import contextlib
import gzip
import os
import sys
from collections.abc import Iterator
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.errors import InputError
from daskrr.storage.atomic import StorageOptions, atomic_write
from daskrr.table.names import listing

_FORMULA = r"^\s*(?:[=@]|[-+]\s*\S)|^[\t\r]"
_SIGNED_NUMBER = r"^ *[-+] ?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?%? *$"


class TableWriter:
    """Appends frames, all with the same columns, to a file. A `sep` of None makes it Parquet."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile, sep: str | None) -> None:
        self.n_rows = 0
        self._file, self._sep = file, sep
        self._names: list[str] | None = None
        self._parquet: Any = None

    def write(self, frame: pd.DataFrame) -> None:
        """Append the rows of `frame`, without its index."""
        names = [str(name) for name in frame.columns]
        if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
            raise InputError(f"The output would have more than one column named {listing(repeated)}. Check --keep.")
        if self._names not in (None, names):
            raise ValueError(f"The columns changed from {self._names} to {names}.")
        table = pa.table([pa.array(column) for _, column in frame.items()], names=names)
        try:
            if self._sep is None:
                self._write_parquet(table)
            else:
                if self._names is None:
                    self._write_lines([pa.array([name]) for name in names], self._sep)
                self._write_lines(table.columns, self._sep)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"A column can't be written in the output's format ({error}). Check --keep.") from error
        self._names = names
        self.n_rows += len(frame)

    def close(self) -> None:
        if self._parquet is not None:
            self._parquet.close()

    def _write_parquet(self, table: pa.Table) -> None:
        if self._parquet is None:
            import pyarrow.parquet as pq

            # A column with only gaps so far has no type yet, and any later value can be written as text.
            fields = [field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in table.schema]
            self._parquet = pq.ParquetWriter(self._file, pa.schema(fields))
        self._parquet.write_table(table.cast(self._parquet.schema))

    def _write_lines(self, columns: list[Any], sep: str) -> None:
        lines = pc.binary_join_element_wise(*map(_csv_cells, columns), sep, null_handling="replace")
        lines = pc.if_else(pc.equal(lines, ""), '""', lines)  # an empty line would be skipped by most readers
        if len(lines):
            self._file.write(("\n".join(lines.to_pylist()) + "\n").encode())


@contextlib.contextmanager
def write_table(path: str | os.PathLike[str], storage_options: StorageOptions = None) -> Iterator[TableWriter]:
    """Give a writer for `path`, which is replaced only if the block ends without an error.

    The name chooses the format: `.parquet`, `.tsv`, or else CSV, with `.gz` to compress. `-` is CSV on stdout.
    """
    name = os.fspath(path).lower()
    if name.endswith((".xlsx", ".xls", ".json", ".jsonl", ".feather", ".zip", ".bz2", ".xz", ".zst")):
        raise InputError(f"Can't write {os.path.splitext(name)[1]} files. End the name in .csv, .csv.gz or .parquet.")
    stem = name.removesuffix(".gz")
    sep = None if stem.endswith((".parquet", ".parq", ".pq")) else "\t" if stem.endswith(".tsv") else ","
    with contextlib.ExitStack() as stack:
        file: IO[bytes] | gzip.GzipFile
        file = sys.stdout.buffer if name == "-" else stack.enter_context(atomic_write(path, storage_options))
        if name.endswith(".gz") and sep is not None:
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0))
        yield stack.enter_context(contextlib.closing(TableWriter(file, sep)))


def _csv_cells(column: Any) -> Any:
    """A column's cells as CSV spells them. An apostrophe goes before text that a spreadsheet would run."""
    text = column.cast(pa.string())
    if pa.types.is_primitive(column.type):
        return text
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
