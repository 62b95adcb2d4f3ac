"""Every name of Numba's that is not public. If a release moves one, kernels are not cached, or the error says why."""

import functools
from typing import Any

import numba

try:
    from numba.core import cgutils
except ImportError as error:
    raise ImportError(f"daskrr's kernels do not work with Numba {numba.__version__}. Upgrade daskrr.") from error

__all__ = ["cgutils", "dump", "restore", "target"]


@functools.cache
def target() -> tuple[str, ...]:
    """The triple, the CPU and the features that code is compiled for. Empty if that can't be told."""
    try:
        return _context().codegen().magic_tuple()
    except (ImportError, AttributeError):
        return ()


def dump(dispatcher: Any) -> Any:
    """A dispatcher's one compiled function, in a form that pickles."""
    return next(iter(dispatcher.overloads.values()))._reduce()


def restore(dumped: Any) -> Any:
    """The function that `dump` gave, as a record with its `entry_point`."""
    from numba.core.compiler import CompileResult
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:
        return CompileResult._rebuild(_context(), *dumped)


def _context() -> Any:
    from numba.core.registry import cpu_target

    return cpu_target.target_context
