"""Memory that one tree after another can use."""

from typing import Any

import numpy as np


class Scratch:
    """Arrays by name, for one thread. A Dask worker hands freed memory back at once, and would fault it in again."""

    def __init__(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}

    def __call__(self, name: str, size: int, dtype: Any = np.int32) -> np.ndarray:
        """An array that holds anything, until this name is asked for again. It starts on a cache line."""
        array = self._arrays.get(name)
        if array is None or len(array) < size:
            buffer = np.empty(size + size // 8 + 16, dtype)
            array = self._arrays[name] = buffer[-buffer.ctypes.data % 64 // buffer.itemsize :]
        return array[:size]
