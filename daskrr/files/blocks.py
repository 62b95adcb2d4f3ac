"""What the CSV and Parquet readers have in common: a file is cut into pieces, and a piece is read in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from daskrr.errors import InputError
from daskrr.files.sources import Source
from daskrr.table.cells import Cells
from daskrr.table.intake import without_view
from daskrr.table.names import find_names


class RowError(InputError):
    """A malformed row. The number is kept apart, since a piece of a file learns only later where it starts."""

    def __str__(self) -> str:
        return "Row {1} of {0} {2}".format(*self.args)


class OpenQuoteError(RowError):
    """The text ends inside a quoted cell."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows as the file has them. Every column of a CSV file is still text."""

    source: Source
    stored: dict[str, pa.ChunkedArray]
    #: Each row's number in the file, and that of the last one passed, which may have been skipped.
    rows: np.ndarray
    last_row: int
    blank_rows: int = 0
    total_rows: int = 0
    #: The file's own spelling of each name that was asked for.
    spelled: dict[str, str] = field(default_factory=dict)
    _cells: dict[str, Cells] = field(default_factory=dict)

    def cells(self, name: str) -> Cells:
        """A column of the file, or else one that its folders give."""
        name = self.spelled[name]
        if name not in self._cells:
            if name in self.stored:
                values = self.stored[name].cast(without_view(self.stored[name].type))
            else:
                values = pa.repeat(pa.scalar(dict(self.source.folder_columns)[name], pa.string()), len(self.rows))
            notation = self.source.options.notation(typed=self.source.is_parquet and name in self.stored)
            column = pd.Series(pd.arrays.ArrowExtensionArray(values))
            self._cells[name] = Cells(column, name, self.rows, notation, self.source.name)
        return self._cells[name]


class Reader(Protocol):
    """A file whose layout is known. Positions are bytes of a CSV file, and row groups of a Parquet file."""

    source: Source
    names: tuple[str, ...]
    #: Roughly the bytes that the file takes in memory.
    weight: int

    def cuts(self, piece_bytes: int) -> list[int]:
        """Positions, after the first, at which a piece may start."""

    def read(self, piece: "Piece", columns: Sequence[str]) -> Iterator[Block]:
        """At least one block, each of bounded size."""


def names_in(reader: Reader) -> list[str]:
    return list(dict.fromkeys([*reader.names, *dict(reader.source.folder_columns)]))


@dataclass(frozen=True)
class Piece:
    """The part of a file that one task reads. A `stop` of None is the end of the file."""

    reader: Reader
    start: int = 0
    stop: int | None = None
    rows_before: int = 0

    def read(self, columns: Sequence[str]) -> Iterator[Block]:
        own = find_names(columns, names_in(self.reader))
        for block in self.reader.read(self, list(own.values())):
            yield replace(block, spelled=own)
