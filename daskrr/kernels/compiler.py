"""Compile a kernel on first use, for the one signature that its annotations give, and keep it on disk."""

import functools
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numba
from numba import types

from daskrr.kernels import cache
from daskrr.kernels.vectors.span import Span

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_compiling = threading.RLock()

KERNELS: list["Kernel"] = []


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel. LLVM inlines it, so a constant argument specialises it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


class Kernel:
    """A compiled function. Its arrays must be C-ordered and of the annotated dtype; it cannot allocate."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        #: Where its compiled code is kept, once it has been needed, if anywhere.
        self.folder: Path | None = None
        self._hints = [hint for name, hint in get_type_hints(function, include_extras=True).items() if name != "return"]
        self._dtypes = _dtypes(self._hints)
        self._entry: Callable[..., Any] | None = None
        KERNELS.append(self)

    def __call__(self, *args: Any) -> Any:
        _check_dtypes(args, self._dtypes)
        return (self._entry or self.compile())(*args)

    def __reduce__(self) -> str:
        return self._function.__name__

    def compile(self) -> Callable[..., Any]:
        with _compiling:
            if self._entry is None:
                name = f"{self._function.__module__.rpartition('.')[2]}.{self._function.__name__}"
                if found := cache.load(name):
                    self._code, self.folder = found  # It owns the machine code.
                    self._entry = self._code.entry_point
                else:
                    _announce()
                    self._code, self._entry = self.compile_afresh()
                    self.folder = cache.save(name, self._code)
        return self._entry

    def compile_afresh(self) -> tuple[Any, Callable[..., Any]]:
        """Numba's dispatcher, and its one compiled function."""
        dispatcher = numba.njit(**_OPTIONS)(self._function)
        return dispatcher, dispatcher.compile(tuple(map(_numba_type, self._hints)))


def _fields(record: type) -> list[Any]:
    return list(get_type_hints(record, include_extras=True).values())


def _numba_type(hint: Any) -> types.Type:
    if get_args(hint):
        return Span(numba.from_dtype(get_args(hint)[1]))
    if hint in _SCALARS:
        return _SCALARS[hint]
    return types.BaseTuple.from_types([_numba_type(field) for field in _fields(hint)], hint)


def _dtypes(hints: list[Any]) -> list[tuple[int, Any]]:
    """The position and dtype of each array; for a record, a list of the same."""
    return [
        (position, get_args(hint)[1] if get_args(hint) else _dtypes(_fields(hint)))
        for position, hint in enumerate(hints)
        if hint not in _SCALARS
    ]


def _check_dtypes(args: tuple[Any, ...], dtypes: list[tuple[int, Any]]) -> None:
    for position, dtype in dtypes:
        if type(dtype) is list:
            _check_dtypes(args[position], dtype)
        elif args[position].dtype != dtype:
            raise TypeError(f"A kernel needs {dtype} at position {position}, not {args[position].dtype}.")


@functools.cache
def _announce() -> None:
    logging.getLogger("daskrr").warning("daskrr: compiling kernels for this machine; later runs reuse them.")
