"""One pass over every cell, here or on the workers, that tallies the columns and finds where each piece starts."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from daskrr.errors import InputError
from daskrr.files.blocks import Block, OpenQuoteError, Piece, RowError
from daskrr.table.fields import Field, empty_frame, join_frames, to_frame
from daskrr.table.kinds import Tally, count_cells


@dataclass
class Scan:
    """What a table, or one piece of it, holds."""

    tallies: dict[str, Tally]
    n_rows: int = 0
    last_row: int = 0
    blank_rows: int = 0
    total_rows: int = 0
    #: Pieces that each start where a row does, with their rows' positions in the table.
    partitions: list[tuple[Piece, range]] = field(default_factory=list)
    #: All of the cells, where they were read in this process.
    blocks: list[Block] = field(default_factory=list)

    def count(self, block: Block) -> None:
        self.n_rows, self.last_row = self.n_rows + len(block.rows), block.last_row
        self.blank_rows, self.total_rows = self.blank_rows + block.blank_rows, self.total_rows + block.total_rows

    def notes(self, name: str) -> list[str]:
        blank = f"Skipped {self.blank_rows:,} blank row{'s' * (self.blank_rows > 1)} in {name}."
        totals = f"Left out {self.total_rows} last row{'s' * (self.total_rows > 1)} of totals in {name}."
        return [blank] * bool(self.blank_rows) + [totals] * bool(self.total_rows)

    def read(self, fields: Sequence[Field]) -> Any:
        """A pandas frame if the cells are here. Else a Dask frame, whose workers must be able to open the files."""
        if self.blocks:
            return join_frames([to_frame(block.cells, fields, len(block.rows)) for block in self.blocks], fields)
        import dask.dataframe as dd

        read = functools.partial(_read_partition, fields)  # Dask would take the fields apart.
        divisions = (*(positions.start for _, positions in self.partitions), self.n_rows - 1)
        options = {"divisions": divisions, "label": "daskrr-read", "enforce_metadata": False}
        return dd.from_map(read, *zip(*self.partitions, strict=True), meta=empty_frame(fields), **options)


def scan(pieces: Sequence[Piece], names: Sequence[str], lazy: bool) -> Scan:
    found: dict[Piece, Scan | InputError] = {}
    while new := [piece for piece in pieces if piece not in found]:
        calls = [functools.partial(_inspect, piece, names, not lazy) for piece in new]
        if lazy:
            import dask

            found.update(zip(new, dask.compute(*(dask.delayed(call, pure=False)() for call in calls)), strict=True))
        else:
            found.update(zip(new, (call() for call in calls), strict=True))
        pieces = _join_inside_quotes(pieces, found)
    whole = Scan({name: Tally() for name in names})
    for piece in pieces:
        own, before = found[piece], whole.last_row if piece.start else 0
        if isinstance(own, InputError):
            raise RowError(own.args[0], own.args[1] + before, own.args[2]) if isinstance(own, RowError) else own
        for name, tally in own.tallies.items():
            whole.tallies[name].add(tally, before)
        if own.n_rows:
            whole.partitions.append(
                (replace(piece, rows_before=before), range(whole.n_rows, whole.n_rows + own.n_rows))
            )
        whole.n_rows, whole.last_row = whole.n_rows + own.n_rows, before + own.last_row
        whole.blank_rows, whole.total_rows = whole.blank_rows + own.blank_rows, whole.total_rows + own.total_rows
        whole.blocks += own.blocks
    return whole


def _join_inside_quotes(pieces: Sequence[Piece], found: Mapping[Piece, Scan | InputError]) -> list[Piece]:
    """Undo each cut that fell in a quoted cell. Once no piece ends in one, each starts where a row does."""
    joined = [pieces[0]]
    for before, piece in itertools.pairwise(pieces):
        if before.stop is not None and isinstance(found[before], OpenQuoteError) and joined[-1] is before:
            joined[-1] = replace(before, stop=piece.stop)
        else:
            joined.append(piece)
    return joined


def _inspect(piece: Piece, names: Sequence[str], keep: bool) -> Scan | InputError:
    """An error is returned, not raised: it means nothing if the piece turns out to start inside a quoted cell."""
    found = Scan({name: Tally() for name in names})
    try:
        for block in piece.read(names):
            for name in names:
                found.tallies[name].add(count_cells(block.cells(name)))
            found.count(block)
            found.blocks += [block] * keep
    except InputError as error:
        return error.with_traceback(None)
    return found


def _read_partition(fields: Sequence[Field], piece: Piece, positions: range) -> pd.DataFrame:
    blocks = piece.read([own.column.name for own in fields])
    frame = join_frames([to_frame(block.cells, fields, len(block.rows)) for block in blocks], fields)
    if len(frame) != len(positions):
        raise InputError(f"{piece.reader.source.name} changed while it was being read. Run the job again.")
    return frame.set_axis(pd.RangeIndex(positions.start, positions.stop))
