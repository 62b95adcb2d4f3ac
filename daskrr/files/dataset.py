"""The files of one table: check them and read them whole, or stream them for prediction."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from daskrr.errors import InputError
from daskrr.files.blocks import Block, Piece, Reader, names_in
from daskrr.files.options import ReadOptions
from daskrr.files.scan import Scan, scan
from daskrr.files.sources import find_sources, public_name, real_place
from daskrr.table.fields import Field, feature_field, known_field, lacks_order, to_frame
from daskrr.table.kinds import Tally
from daskrr.table.names import find_names, listing, near_names
from daskrr.table.schema import Column

SMALL_BYTES = 2**27
PIECE_BYTES = 2**26


class Dataset:
    """A CSV or Parquet file, folder, glob or fsspec URL; or several. At first only first lines or footers are read."""

    def __init__(
        self, location: str | os.PathLike[str] | tuple[str, ...], options: ReadOptions, lazy: bool | None = None
    ) -> None:
        locations = [os.fspath(own) for own in (location if isinstance(location, tuple) else [location])]
        self.name, self.options, sources = (
            " + ".join(map(public_name, locations)),
            options,
            find_sources(locations, options),
        )
        if sources[0].is_parquet:
            from daskrr.files.parquet import ParquetReader

            self.readers: list[Reader] = [ParquetReader(source) for source in sources]
        else:
            from daskrr.files.delimited import CsvReader

            self.readers = [CsvReader(source) for source in sources]
        self.names, self.notation = names_in(self.readers[0]), options.notation(typed=sources[0].is_parquet)
        for reader in self.readers:
            if repeated := [name for name, count in Counter(reader.names).items() if count > 1]:
                raise InputError(
                    f"{reader.source.name} has more than one column named {listing(repeated)}. Rename them."
                )
            shared = set(find_names(self.names, names_in(reader)).values())
            self.names += [name for name in names_in(reader) if name not in shared]
        self.lazy = sum(reader.weight for reader in self.readers) > SMALL_BYTES if lazy is None else lazy
        #: Columns whose cell in the header is empty, or is what pandas calls such a one.
        header = getattr(getattr(self.readers[0], "dialect", None), "header", ())
        self.nameless = [own for own, cell in zip(self.names, header, strict=False) if cell in ("", "Unnamed: 0")]

    @property
    def constant_folders(self) -> list[str]:
        """Columns from folders such as `run=1` that hold all the files. A model must not come to need them."""
        shared = set.intersection(*(set(reader.source.folder_columns) for reader in self.readers))
        return [name for name, _ in shared if name not in self.readers[0].names]

    def would_read(self, url: str) -> bool:
        """Whether a file or folder there would replace some of these files, or be read with them the next time."""
        place = real_place(url)
        roots = {real_place(reader.source.location) for reader in self.readers}
        files = (real_place(reader.source.location, reader.source.path) for reader in self.readers)
        return any(own.startswith(place) for own in files) or any(map(place.startswith, roots))

    def resolve(self, wanted: Iterable[str]) -> list[str]:
        """The table's own spelling of each name. Raises for one that it lacks."""
        found = _require(wanted := list(wanted), self.names, self.name)
        return [found[name] for name in wanted]

    def scan(self, names: Sequence[str], may_be_empty: bool = False) -> Scan:
        """Go through every cell of these columns, on Dask if the table is lazy."""
        pieces = []
        for reader in self.readers:
            _require(names, names_in(reader), reader.source.name)
            cuts: list = reader.cuts(PIECE_BYTES) if self.lazy else []
            pieces += [Piece(reader, *ends) for ends in zip([0, *cuts], [*cuts, None], strict=True)]
        found = scan(pieces, names, self.lazy)
        if not (found.n_rows or may_be_empty):
            raise InputError(f"{self.name} has no rows.")
        return found

    def features(self, found: Scan, others: Collection[str] = ()) -> tuple[list[Field], list[str]]:
        """How each surveyed column but `others` is read, and notes on what was left out."""
        marked, notation = self.resolve(self.options.categorical), self.notation
        fields, notes, folders = [], found.notes(self.name), set(self.names) - set(self.readers[0].names)
        for name, tally in found.tallies.items():
            counts, spare = tally.counts, name in self.nameless and name not in marked
            if name in others or (spare and not counts["filled"]):  # Separators at the ends of the lines.
                continue
            if spare and name == self.names[0] and _are_row_numbers(tally, found.n_rows):
                notes.append(f"Left out the first column of {self.name}, which has no name and holds row numbers.")
                continue
            own = replace(notation, typed=False) if name in folders else notation
            fields.append(feature_field(name, tally, found.n_rows, name in marked, own))
        return fields, notes

    def stream(self, columns: Sequence[Column], keep: Sequence[str]) -> Iterator[tuple[Block, pd.DataFrame]]:
        """Each block, which has the columns to `keep` too, with a frame of a model's columns."""
        fields, names = [known_field(column) for column in columns], [*(column.name for column in columns), *keep]
        for reader in self.readers:
            _require(names, names_in(reader), reader.source.name)
        for block in (block for reader in self.readers for block in Piece(reader).read(names)):
            # Any row may be the one that shows the order of day and month, so that takes a pass of its own.
            if unordered := [own.column.name for own in fields if lacks_order(own, block.cells)]:
                tallies = scan([Piece(reader) for reader in self.readers], unordered, lazy=True).tallies
                fields = [known_field(own.column, tallies.get(own.column.name)) for own in fields]
            yield block, to_frame(block.cells, fields, len(block.rows))


def _are_row_numbers(tally: Tally, n_rows: int) -> bool:
    """Whole numbers that don't repeat, or that start again from 0 or 1 as where tables were joined. Not years."""
    numbers = tally.spellings["numbers"]
    if tally.counts["digits"] < n_rows or tally.counts["code"] or any(own.startswith("-") for own in numbers):
        return False
    return len(numbers) >= min(n_rows, 1000) or not numbers.isdisjoint("01")


def _require(wanted: Sequence[str], names: Sequence[str], file: str) -> dict[str, str]:
    found = find_names(wanted, names)
    if missing := [name for name in wanted if name not in found]:
        near = near_names(missing[0], names)
        message = f"{file} has no column {missing[0]!r}. "
        message += f"Did you mean {' or '.join(map(repr, near))}?" if near else f"Its columns are {listing(names)}."
        message += f" Also missing: {listing(missing[1:])}." * (len(missing) > 1)
        raise InputError(
            message + " If it has several, pass --sep, or --skip for lines above them." * (len(names) == 1)
        )
    return found
