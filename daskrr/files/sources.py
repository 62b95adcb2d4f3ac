"""Find the files that DATA names, and open them."""

import contextlib
import errno
import itertools
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import unquote

import fsspec
import fsspec.compression
import pyarrow as pa
import pyarrow.dataset as ds

from daskrr.errors import InputError
from daskrr.files.options import ReadOptions


@dataclass(frozen=True)
class Source:
    """One file. A worker opens it with its own storage settings, and any that `options` has."""

    location: str = field(repr=False)
    path: str = field(repr=False)
    options: ReadOptions
    #: For messages: it holds no password or signature.
    name: str
    size: int
    #: Gives the tasks of a rewritten file new keys.
    modified: str
    is_parquet: bool
    compression: str | None
    #: From folders named like `year=2024`.
    folder_columns: tuple[tuple[str, str | None], ...]

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, decompressed."""
        with _filesystem(self.location, self.options)[0].open(self.path, "rb") as file:
            try:
                yield fsspec.compression.compr[self.compression](file, mode="rb")
            except (EOFError, OSError, zlib.error) as error:
                raise InputError(f"{self.name} is cut short or damaged ({error}). Copy it again.") from error


def find_sources(locations: list[str], options: ReadOptions) -> list[Source]:
    sources = [source for location in locations for source in _sources_of(location, options)]
    if len({source.is_parquet for source in sources}) > 1:
        other = next(source for source in sources if not source.is_parquet)
        raise InputError(f"{other.name} isn't Parquet, as other files are. Choose with a glob, such as '*.parquet'.")
    for name in (name for (_, name), count in Counter((own.path, own.name) for own in sources).items() if count > 1):
        raise InputError(f"{name} is given twice, so its rows would count twice. Give it once.")
    return sources


def _sources_of(location: str, options: ReadOptions) -> list[Source]:
    """The files of a path, folder, glob or URL, with `part.2` before `part.10`."""
    filesystem, root = _filesystem(location, options)
    if filesystem.isfile(root):
        paths = [root]
    elif os.path.exists(location) and not os.path.isdir(location):
        raise OSError(f"{location} is a pipe or a device, which can't be read twice. Save it to a file first.")
    else:
        matches = [root] if filesystem.isdir(root) else [own for own in filesystem.glob(root) if _is_visible(own)]
        paths = [path for own in matches for path in ds.dataset(own, pa.schema([]), "csv", filesystem=filesystem).files]
        paths = sorted(set(paths), key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(30), path), path))
    sources = [_describe(filesystem, location, path, root, options) for path in paths]
    if not (sources := [source for source in sources if source.size or source.path == root]):
        raise FileNotFoundError(errno.ENOENT, "No data file found", public_name(location))
    return sources


def public_name(location: str) -> str:
    """`location` without the user, password and query of a URL."""
    return re.sub(r"(?<=://)[^/]*@|\?[^/]*=.*", "", location) if "://" in location else location


def real_place(location: str, path: str | None = None) -> str:
    """One spelling of a location, or of a `path` on its file system, that ends with a slash."""
    filesystem, root = _filesystem(location, ReadOptions())
    own = root if path is None else path
    return (os.path.realpath(own) if "file" in filesystem.protocol else filesystem.unstrip_protocol(own)).rstrip(
        "/"
    ) + "/"


def _filesystem(location: str, options: ReadOptions) -> tuple[Any, str]:
    try:
        return fsspec.core.url_to_fs(location, **(options.storage_options or {}))
    except (ImportError, ValueError) as error:
        raise OSError(f"Can't read {public_name(location)}: {error}") from error


def _is_visible(path: str) -> bool:
    return not os.path.basename(path).startswith((".", "_"))


def _describe(filesystem: Any, location: str, path: str, root: str, options: ReadOptions) -> Source:
    name, info = public_name(path).removeprefix(os.getcwd() + "/"), filesystem.info(path)
    start = filesystem.cat_file(path, start=0, end=5) if info["size"] != 0 else b""
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook or an archive. Save the table as CSV or Parquet.")
    compression = "gzip" if start.startswith(b"\x1f\x8b") else fsspec.utils.infer_compression(name.removesuffix(".gz"))
    is_parquet = start.startswith(b"PAR1\x15") or name.lower().endswith((".parquet", ".parq", ".pq"))
    modified = str(info.get("mtime") or info.get("LastModified") or info.get("created"))
    columns = _folder_columns(public_name(path), root)
    return Source(location, path, options, name, info["size"] or 0, modified, is_parquet, compression, columns)


def _folder_columns(path: str, root: str) -> tuple[tuple[str, str | None], ...]:
    """Those below `root`, and those straight above it, since DATA may be one part of a Hive table. All are text."""
    folders, depth = path.split("/")[:-1], re.split(r"[*?\[]", root)[0].count("/")
    above = list(itertools.takewhile(lambda folder: "=" in folder, reversed(folders[:depth])))
    keyed = [folder for folder in [*reversed(above), *folders[depth:]] if "=" in folder]
    keys = dict.fromkeys(unquote(folder.partition("=")[0]) for folder in keyed)
    partitioning = ds.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
    found = ds.get_partition_keys(partitioning.parse("/".join([*keyed, ""])))
    return tuple((key, found.get(key)) for key in keys)
