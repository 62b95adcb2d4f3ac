"""Read a Parquet file in blocks."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from daskrr.errors import InputError
from daskrr.files.blocks import Block, Piece
from daskrr.files.sources import Source

BLOCK_CELLS = 2**21


class ParquetReader:
    """A Parquet file, which may be cut between row groups. Only its footer is read at first."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._open() as file:
            # pandas and Dask store an index that has no name under these.
            self.names = tuple(
                own for own in file.schema_arrow.names if not own.startswith(("__index_", "__null_dask"))
            )
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self._weights = [max(group.total_byte_size, 8 * group.num_rows * group.num_columns) for group in groups]
        self.weight = sum(self._weights)

    def cuts(self, piece_bytes: int) -> list[int]:
        before = np.cumsum(self._weights) - self._weights
        return (np.flatnonzero(np.diff(before // piece_bytes)) + 1).tolist()

    def read(self, piece: Piece, columns: Sequence[str]) -> Iterator[Block]:
        with self._open() as file:
            stored, done = list(set(self.names) & set(columns)), piece.rows_before
            size = max(BLOCK_CELLS // max(len(columns), 8), 1)
            for group in range(file.num_row_groups)[piece.start : piece.stop]:  # Or Arrow holds all that it has read.
                for batch in file.iter_batches(size, [group], stored, use_threads=False):
                    yield self._block(batch, done)
                    done += batch.num_rows
            if done == piece.rows_before:
                yield self._block(file.schema_arrow.empty_table(), done)

    def _block(self, cells: Any, done: int) -> Block:
        rows = np.arange(done, done + cells.num_rows) + 1
        return Block(self.source, dict(zip(cells.column_names, cells.columns, strict=True)), rows, done + len(rows))

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        with self.source.open() as file:
            try:  # In nanoseconds, which is Arrow's default for INT96, the year 9999 wraps round.
                yield pq.ParquetFile(file, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit="us")
            except (pa.ArrowException, OSError) as error:
                raise InputError(f"{self.source.name} can't be read as Parquet: {error}") from error
