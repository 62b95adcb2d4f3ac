"""A user's X, y and weights as aligned parts, wherever they live."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from daskrr.errors import InputError, InputTypeError
from daskrr.execution.runner import Handle, Runner, fetch
from daskrr.table.intake import Table, as_table, is_lazy, take_rows
from daskrr.table.target import Targets, Task, as_array, check_targets

#: An in-memory table is cut into parts of about this many cells, and at least this many rows.
_PART_CELLS, _PART_ROWS = 1 << 20, 10_000


@dataclass(frozen=True, eq=False)
class Data:
    X: Any
    y: Any
    weight: Any = None

    @property
    def lazy(self) -> bool:
        return is_lazy(self.X)


@dataclass(frozen=True, eq=False)
class Parts:
    """Handles to each part's table and targets. Empty parts are left out."""

    runner: Runner
    tables: list[Handle]
    targets: list[Handle]
    n_rows: int

    def calls(self, *shared: Any) -> list[tuple[Any, ...]]:
        return [(*pair, *shared) for pair in zip(self.tables, self.targets, strict=True)]


def open_parts(runner: Runner, data: Data, task: Task) -> Parts:
    """Read each Dask collection once. Their partitions need not line up."""
    given = {"X": data.X, "y": data.y, "sample_weight": data.weight}
    lazy = {name: by_rows(own, name) for name, own in given.items() if is_lazy(own)}
    handles: dict[str, list[Handle]] = {}
    for arrays in True, False:  # Dask shares no work between arrays and DataFrames, and warns if they are mixed.
        alike = {name: own for name, own in lazy.items() if hasattr(own, "numblocks") == arrays}
        handles |= zip(alike, runner.persist(*alike.values()) if alike else [], strict=True)
    lengths = {name: fetch(runner, "length", _length, [(part,) for part in parts]) for name, parts in handles.items()}
    if "X" not in lazy:
        handles["X"] = cut(as_table(data.X))
        lengths["X"] = [len(part) for part in handles["X"]]
    n_rows = sum(lengths["X"])
    if n_rows == 0:
        raise InputError("X has no rows: found 0 sample(s), while a minimum of 1 is required.")
    starts = [0, *accumulate(lengths["X"])]
    spans = [(i, starts[i], starts[i + 1]) for i, length in enumerate(lengths["X"]) if length]

    pieces: dict[str, list[tuple[Any, int]]] = {}
    for name in "y", "sample_weight":
        if given[name] is None:
            pieces[name] = [([], 0)] * len(spans)
            continue
        array = None if name in lazy else as_array(given[name], name)
        count = sum(lengths[name]) if array is None else len(array)
        if count != n_rows:
            raise InputError(f"X has {n_rows:,} rows, but {name} has {count:,}: inconsistent numbers of samples.")
        if array is None:
            pieces[name] = _overlaps(handles[name], lengths[name], spans)
        else:
            pieces[name] = [([runner.put(name, array[start:stop])], 0) for _, start, stop in spans]
    calls = [(task, *span[1:], *y, *weight) for span, y, weight in zip(spans, *pieces.values(), strict=True)]
    return Parts(runner, [handles["X"][i] for i, _, _ in spans], runner.map("targets", _targets, calls), n_rows)


def _length(part: Any) -> int:
    return part.shape[0]  # A sparse matrix has no len.


def by_rows(collection: Any, name: str) -> Any:
    """The collection, with all of a row's columns in one partition."""
    if not (hasattr(type(collection), "numblocks") or hasattr(type(collection), "divisions")):
        raise InputTypeError(
            f"{name} must be a Dask array or DataFrame, not {type(collection).__name__}. Compute it first."
        )
    if name == "X" and collection.ndim != 2:
        raise InputError(f"X must have rows and columns, but it has {collection.ndim} dimensions. Reshape your data.")
    if hasattr(collection, "numblocks") and collection.ndim == 2 and collection.numblocks[1] > 1:
        return collection.rechunk({1: -1})
    return collection


def cut(table: Table) -> list[Table]:
    """Views of runs of rows."""
    step = max(_PART_CELLS // table.shape[1], _PART_ROWS)
    return [table] if len(table) <= step else [take_rows(table, slice(i, i + step)) for i in range(0, len(table), step)]


def _overlaps(parts: list[Handle], lengths: list[int], spans: list[tuple[int, int, int]]) -> list[tuple[Any, int]]:
    """For each span of rows, the parts that hold it, and how far into the first it starts."""
    stops = np.cumsum(lengths)
    found = []
    for _, start, stop in spans:
        first, last = np.searchsorted(stops, [start, stop - 1], side="right")
        found.append(
            ([parts[i] for i in range(first, last + 1) if lengths[i]], int(start - stops[first] + lengths[first]))
        )
    return found


def _targets(
    task: Task, start: int, stop: int, y: list[Any], y_skip: int, weight: list[Any], weight_skip: int
) -> Targets:
    def rows_of(pieces: list[Any], skip: int, name: str) -> np.ndarray | None:
        arrays = [as_array(piece, name) for piece in pieces]
        return (
            (arrays[0] if len(arrays) == 1 else np.concatenate(arrays))[skip : skip + stop - start] if arrays else None
        )

    return check_targets(
        task, stop - start, rows_of(y, y_skip, "y"), rows_of(weight, weight_skip, "sample_weight"), start
    )


def kept_rows(table: Any, targets: Targets) -> Table:
    """A part's table, less its rows of weight 0."""
    table = as_table(table)
    return table if targets.kept is None else take_rows(table, targets.kept)
