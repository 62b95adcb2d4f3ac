"""Memory that one tree after another can use."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class Scratch:
    """Arrays by name, for one thread. A Dask worker hands freed memory back at once, and would fault it in again."""

    def __init__(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        self._numbers = np.empty(0, np.int32)

    def __call__(self, name: str, size: int, dtype: Any = np.int32) -> np.ndarray:
        """An array that holds anything, until this name is asked for again. It starts on a cache line."""
        array = self._arrays.get(name)
        if array is None or len(array) < size:
            buffer = np.empty(size + size // 8 + 16, dtype)
            array = self._arrays[name] = buffer[-buffer.ctypes.data % 64 // buffer.itemsize :]
        return array[:size]

    def numbers(self, count: int) -> np.ndarray:
        """From 0 up."""
        if len(self._numbers) < count:
            self._numbers = np.arange(count, dtype=np.int32)
        return self._numbers[:count]


_idle: weakref.WeakKeyDictionary[Any, list[Scratch]] = weakref.WeakKeyDictionary()


@contextmanager
def borrowed(owner: Any) -> Iterator[Scratch]:
    """Scratch that passes from task to task, and is freed with its `owner`."""
    idle = _idle.setdefault(owner, [])
    try:
        scratch = idle.pop()
    except IndexError:
        scratch = Scratch()
    yield scratch
    idle.append(scratch)
