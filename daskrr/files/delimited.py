"""Read a CSV file in blocks of text cells, losing no row."""

import codecs
import collections
import contextlib
import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskrr.errors import InputError
from daskrr.files.blocks import Block, OpenQuoteError, Piece, RowError
from daskrr.files.dialect import find_dialect
from daskrr.files.sources import Source
from daskrr.files.totals import count_totals
from daskrr.table.format import excerpt
from daskrr.table.spelling import mask

BLOCK_CHARACTERS = 2**23
_LONGEST_ROW = 2**26
_SAMPLE_LINES = 100
#: Fills a row put after each block. Arrow doesn't report a quote left open, but it swallows that row.
_END = "\x01"
_QUOTE_HINT = "Close the quote, or pass --quote '' if quotes are ordinary characters in this file."


class CsvReader:
    """A CSV file. Rows are numbered as a spreadsheet does: the title, the header and blank rows count."""

    def __init__(self, source: Source) -> None:
        self.source, skip = source, source.options.skip or 0
        with self._text(Piece(self)) as text:
            top = "".join(itertools.islice(text, skip, skip + _SAMPLE_LINES)).removeprefix("\ufeff")
        self.dialect = find_dialect(top, source.options, source.name)
        self.names = tuple(
            name or f"column{j}" for j, name in enumerate(self.dialect.header or [""] * self.dialect.width)
        )
        self.weight = source.size * (5 if source.compression else 1)

    def cuts(self, piece_bytes: int) -> list[int]:
        # Only in these encodings is a line feed's byte always a line feed, with no state carried past it.
        cuttable = codecs.lookup(self.source.options.encoding).name.startswith(("utf-8", "ascii", "iso8859", "cp125"))
        if self.source.compression or not cuttable or self.source.size <= piece_bytes:
            return []
        with self.source.open() as file:
            line_feeds = file.read(min(piece_bytes, 2**22)).count(b"\n")
        return list(range(piece_bytes, self.source.size, piece_bytes)) if line_feeds > self.dialect.top_lines else []

    def read(self, piece: Piece, columns: Sequence[str]) -> Iterator[Block]:
        with self._text(piece) as text:
            done = piece.rows_before if piece.start else self.dialect.top_rows
            collections.deque(itertools.islice(text, 0 if piece.start else self.dialect.top_lines), maxlen=0)
            chunk = _read_lines(text)
            while True:
                more = _read_lines(text)
                try:
                    block = self._parse(self.dialect.squeeze(chunk), done, last=not more and piece.stop is None)
                except OpenQuoteError as error:
                    if len(chunk) > _LONGEST_ROW:
                        raise RowError(*error.args) from None
                    if not more:
                        raise
                    chunk += more
                    continue
                yield block
                if not more:
                    return
                done, chunk = block.last_row, more

    @contextlib.contextmanager
    def _text(self, piece: Piece) -> Iterator[io.TextIOWrapper]:
        """With every kind of line end turned into a line feed."""
        encoding = self.source.options.encoding
        with self.source.open() as file:
            part = file if (piece.start, piece.stop) == (0, None) else _lines_between(file, piece.start, piece.stop)
            try:
                yield io.TextIOWrapper(part, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
            except UnicodeError as error:
                advice = "Pass --encoding: spreadsheets often save as cp1252 or utf-16."
                raise InputError(f"{self.source.name} isn't {encoding} text ({error}). {advice}") from None

    def _parse(self, chunk: str, done: int, last: bool) -> Block:
        file, width, sep = self.source.name, self.dialect.width, self.dialect.sep
        cells, uneven = self._split(chunk + sep.join(_END * width) + "\n")
        count = cells.num_rows + len(uneven) - 1
        if not cells.num_rows or cells[0][-1].as_py() != _END or cells[width - 1][-1].as_py() != _END:
            raise OpenQuoteError(file, done + count + 1, f"opens a quote that is never closed. {_QUOTE_HINT}")
        for row in (row for row in uneven if row.text.strip(" \t" + sep)):
            problem = f"should have {width} cells, not {row.actual_columns}: {excerpt(row.text)}. Mend or remove it."
            hint = f"If {sep!r} isn't the separator, pass --sep; if the table starts lower, --skip."
            raise RowError(file, done + row.number, f"{problem} {hint}")
        if self.dialect.quote and self.dialect.quote in chunk and count < chunk.count("\n"):
            self._check_quotes(chunk, done)
        cells, rows = cells[:-1], np.delete(np.arange(count), [row.number - 1 for row in uneven]) + done + 1
        # In a table of one column an empty line is a gap. A header comes again where files were joined.
        if width > 1 and (blank := _rows_of(cells, [""] * width) | _rows_of(cells, self.dialect.header)).any():
            cells, rows = cells.filter(~blank), rows[~blank]
        notation, whole = self.source.options.notation(typed=False), done == self.dialect.top_rows
        totals = count_totals(cells.columns, notation, whole) if last else 0
        stored = dict(zip(self.names, cells[: len(rows) - totals].columns, strict=True))
        return Block(self.source, stored, rows[: len(rows) - totals], done + count, count - len(rows), totals)

    def _split(self, text: str) -> tuple[pa.Table, list[Any]]:
        """The rows that have one cell for each column, and the others."""
        uneven: list[Any] = []
        dialect, encoded = self.dialect, text.encode()

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        marks = {"delimiter": dialect.sep, "quote_char": dialect.quote or False, "escape_char": dialect.escape or False}
        return pyarrow.csv.read_csv(
            pa.BufferReader(encoded),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(encoded) + 1, column_names=self.names),
            pyarrow.csv.ParseOptions(
                **marks, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(self.names, pa.string())),
        ), uneven

    def _check_quotes(self, chunk: str, done: int) -> None:
        """Two stray quotes would make one cell of all the rows between them."""
        rows = itertools.count(done + 1)
        try:
            collections.deque(zip(self.dialect.split(chunk, strict=True), rows, strict=False), maxlen=0)
        except csv.Error as error:
            if "field limit" not in str(error):
                raise RowError(self.source.name, next(rows), f"has a stray quote. {_QUOTE_HINT}") from None


def _read_lines(text: io.TextIOWrapper) -> str:
    lines = text.read(BLOCK_CHARACTERS) + text.readline()
    return lines + "\n" if lines and not lines.endswith("\n") else lines


def _lines_between(file: IO[bytes], start: int, stop: int | None) -> IO[bytes]:
    """The lines that begin at or after byte `start` and before byte `stop`."""

    def next_line(position: int) -> int:
        file.seek(max(position - 1, 0))
        return position and position - 1 + len(file.readline())

    last, first = None if stop is None else next_line(stop), next_line(start)
    file.seek(first)
    return io.BytesIO(file.read(-1 if last is None else last - first))


def _rows_of(cells: pa.Table, values: Sequence[str]) -> np.ndarray:
    """Which rows hold just these values."""
    found = np.full(cells.num_rows, bool(values))
    for column, value in zip(cells.columns, values, strict=False):
        if not found.any():
            break
        found &= mask(pc.equal(pc.utf8_trim_whitespace(column), value))
    return found
