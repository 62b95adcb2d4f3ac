"""Write a folder of parts so that readers see the old folder or the new, and never some of the parts."""

import contextlib
import errno
import os
import re
import secrets
from collections.abc import Iterator

from daskrr.storage.atomic import filesystem_of

#: Written last. An object store moves a folder file by file, so there only this shows that it is whole.
MARKER = "_SUCCESS"
_PART = re.compile(r"part\.\d{6,}\.parquet")


def part_name(number: int) -> str:
    return f"part.{number:06}.parquet"


@contextlib.contextmanager
def atomic_folder(url: str) -> Iterator[str]:
    """Give a hidden folder for the parts, which takes the place of `url` when the block ends without an error.

    An old folder is replaced only if it holds nothing but parts that were written in this way.
    """
    files, path = filesystem_of(url, None)
    local = "file" in files.protocol
    path = os.path.realpath(path) if local else path.rstrip("/")
    parent, _, name = path.rpartition("/")

    def names(folder: str) -> list[str]:
        files.invalidate_cache()
        return (
            sorted(own.rstrip("/").rpartition("/")[2] for own in files.ls(folder, detail=False))
            if files.isdir(folder)
            else []
        )

    def remove(folder: str, keep: list[str]) -> None:
        for own in set(names(folder)).difference(keep):
            files.rm_file(f"{folder}/{own}")
        with contextlib.suppress(OSError):
            files.rmdir(folder)

    def check_replaceable() -> None:
        found = names(path)
        if (
            files.isfile(path)
            or any(own != MARKER and not _PART.fullmatch(own) for own in found)
            or (local and found and MARKER not in found)
        ):
            raise FileExistsError(
                errno.EEXIST, "The output is there, and is no folder of predictions. Choose another name", name
            )

    check_replaceable()
    if local and not files.isdir(parent or "/"):
        raise FileNotFoundError(errno.ENOENT, "The output's parent folder doesn't exist. Create it first", name)
    if not os.path.isabs(path) and not (parent and files.exists(path.partition("/")[0])):
        raise FileNotFoundError(errno.ENOENT, "The output must be a folder in a bucket that exists", name)
    new, old = (f"{parent}/.daskrr-{secrets.token_hex(8)}.part" for _ in range(2))
    files.makedirs(new, exist_ok=True)
    try:
        yield new if local else f"{url.partition('://')[0]}://{new}"
        parts = list(filter(_PART.fullmatch, names(new)))
        check_replaceable()
        if local:
            remove(new, parts)  # What a killed worker had begun.
            files.makedirs(new, exist_ok=True)
            files.pipe_file(f"{new}/{MARKER}", b"")
            if files.exists(path):
                os.rename(path, old)
            os.rename(new, path)
        else:
            with contextlib.suppress(FileNotFoundError):
                files.rm_file(f"{path}/{MARKER}")
            remove(path, [])
            for own in parts:
                files.cp_file(f"{new}/{own}", f"{path}/{own}")
            files.pipe_file(f"{path}/{MARKER}", b"")
    finally:
        if local and files.exists(old) and not files.exists(path):
            os.rename(old, path)
        for folder in new, old:
            remove(folder, [])
