"""Keep compiled kernels on disk. A file that is absent, damaged or can't be written only means compiling again.

Numba's own cache misses edits to inlined code in another file, needs a folder that it can write, and trusts its files.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import secrets
import sys
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import numba

from daskrr.kernels import internals


def load(name: str) -> tuple[Any, Path] | None:
    """A compiled kernel, and the folder that had it."""
    for folder in _folders() if internals.target() else ():
        with contextlib.suppress(Exception):
            data = (folder / _file_name(name)).read_bytes()
            if hashlib.sha256(data[32:]).digest() == data[:32]:
                return internals.restore(pickle.loads(data[32:])), folder
    return None


def save(name: str, dispatcher: Any) -> Path | None:
    """Returns the folder that took the kernel, if any did."""
    for folder in _folders() if internals.target() else ():
        with contextlib.suppress(Exception):
            data, partial = pickle.dumps(internals.dump(dispatcher)), folder / f"{secrets.token_hex(8)}.part"
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(data).digest() + data)
            return partial.replace(folder / _file_name(name)).parent
    return None


def _folders() -> list[Path]:
    chosen, home = numba.config.CACHE_DIR, os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [*[Path(chosen, "daskrr")] * bool(chosen), Path(__file__).with_name("__pycache__"), Path(home, "daskrr")]


def _file_name(name: str) -> str:
    return f"{name}.{_build_id()}.kernel"


@functools.cache
def _build_id() -> str:
    """Of all kernels' source, the CPU, and the versions that compiled them."""
    build = list(_sources(resources.files(__package__))), internals.target(), numba.config.BOUNDSCHECK
    return hashlib.sha256(repr((build, numba.__version__, sys.version_info[:2])).encode()).hexdigest()[:16]


def _sources(folder: Any) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)
