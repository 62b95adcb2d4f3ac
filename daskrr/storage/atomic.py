"""Write a file so that readers see the old contents or the new, and never a part."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

StorageOptions = Mapping[str, Any] | None


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str], storage_options: StorageOptions = None) -> Iterator[IO[bytes]]:
    """Give a seekable binary file that replaces `path` when the block ends without an error.

    `path` is a local path or an fsspec URL. A device or a pipe, which can't be replaced, is written directly.
    """
    local = _local_path(path, storage_options)
    if local is None:
        writer = _replace_remote(os.fspath(path), storage_options)
    elif _is_stream(local):
        writer = _write_through(local)
    else:
        writer = _replace_local(local)
    with writer as file:
        yield file


def check_writable(path: str | os.PathLike[str], storage_options: StorageOptions = None) -> None:
    """Raise `OSError` now if `atomic_write` could not write `path`. An existing file is left as it is."""
    local = _local_path(path, storage_options)
    if local is None:
        filesystem, target = filesystem_of(os.fspath(path), storage_options)
        if filesystem.isdir(target):
            raise IsADirectoryError(errno.EISDIR, "The output is a folder. Name a file in it", target)
        probes = _beside(target), _beside(target)  # A rehearsal, since not every back end can replace a file.
        try:
            for probe in probes:
                filesystem.pipe_file(probe, b"")
            _move(filesystem, *probes)
        finally:
            _discard(filesystem, *probes)
    elif not _is_stream(local):
        with _create_beside(local) as file:
            pass
        os.unlink(file.name)


def _local_path(path: str | os.PathLike[str], storage_options: StorageOptions) -> str | None:
    """The path on this machine, or None for a remote one. A plain path doesn't cost the import of fsspec."""
    text = os.fspath(path)
    if "://" not in text:
        return os.path.expanduser(text)
    return filesystem_of(text, storage_options)[1] if text.startswith(("file://", "local://")) else None


def filesystem_of(url: str, storage_options: StorageOptions) -> tuple[Any, str]:
    import fsspec

    try:
        return fsspec.core.url_to_fs(url, **(storage_options or {}))
    except (ImportError, ValueError) as error:
        raise OSError(f"Can't write to {url.partition('://')[0]}:// paths: {error}") from error


def _is_stream(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _beside(path: str) -> str:
    """A hidden name in the same folder, since a rename is atomic only within one file system."""
    return path.removesuffix(os.path.basename(path)) + f".daskrr-{secrets.token_hex(8)}.part"


def _create_beside(path: str) -> IO[bytes]:
    if os.path.isdir(path) or not os.path.basename(path):
        raise IsADirectoryError(errno.EISDIR, "The output is a folder. Name a file in it", path)
    with contextlib.suppress(FileNotFoundError):
        os.stat(path)  # refuses a name that is too long, or that leads through a file
    try:
        return open(_beside(os.path.realpath(path)), "xb")
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "The output's folder doesn't exist. Create it first", path) from None
    except OSError as error:
        raise OSError(error.errno, f"Can't write in the output's folder ({error.strerror})", path) from None


@contextlib.contextmanager
def _write_through(path: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with open(path, "wb") as stream:
            shutil.copyfileobj(spool, stream)


@contextlib.contextmanager
def _replace_local(path: str) -> Iterator[IO[bytes]]:
    file = _create_beside(path)
    target = os.path.realpath(path)  # a link keeps pointing at the output
    try:
        with file:
            with contextlib.suppress(OSError):  # there is no old file, or the file system has no modes
                os.chmod(file.name, stat.S_IMODE(os.stat(target).st_mode))
            yield file
        with open(file.name, "rb" if os.name == "posix" else "ab") as written:  # the caller may have closed `file`
            os.fsync(written.fileno())
        os.replace(file.name, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(file.name)


@contextlib.contextmanager
def _replace_remote(url: str, storage_options: StorageOptions) -> Iterator[IO[bytes]]:
    # Not every fsspec back end hides a file until it is closed, so upload under another name and move it.
    filesystem, target = filesystem_of(url, storage_options)
    partial = _beside(target)
    with tempfile.TemporaryDirectory(prefix="daskrr-") as folder:
        with open(os.path.join(folder, "output"), "wb") as spool:
            yield spool
        try:
            filesystem.put_file(spool.name, partial)
            _move(filesystem, partial, target)
        except BaseException:
            _discard(filesystem, partial)
            raise


def _move(filesystem: Any, source: str, target: str) -> None:
    """fsspec's own `mv` reads `[1]` as a pattern. That of a back end may leave an existing target, even quietly."""
    from fsspec import AbstractFileSystem

    def moved(one: str, other: str) -> bool:
        with contextlib.suppress(OSError, NotImplementedError):
            if type(filesystem).mv is AbstractFileSystem.mv:
                filesystem.cp_file(one, other)
                filesystem.rm_file(one)
            else:
                filesystem.mv(one, other)
        filesystem.invalidate_cache()
        return not filesystem.exists(one)

    if moved(source, target):
        return
    if filesystem.exists(target) and moved(target, old := _beside(target)):
        if moved(source, target):
            return _discard(filesystem, old)
        moved(old, target)
    raise OSError(f"Can't put {os.path.basename(target)} in place: its file system would not move a file there.")


def _discard(filesystem: Any, *paths: str) -> None:
    for path in paths:
        with contextlib.suppress(Exception):
            filesystem.rm_file(path)
