"""Applying members, once for all purposes.

A `Fold` passes some rows through a model's members in order, a group at a time, and keeps a state between groups. It
does not know where the rows are: `pipeline.apply` runs any fold at once, on a runner, or lazily.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from daskrr.model.base import Model
from daskrr.model.group import Group
from daskrr.table.encoded import Encoded
from daskrr.table.intake import Table, is_frame, take_rows

#: pandas has a cost for each call on each column, so a DataFrame is encoded in runs of at least this many rows.
_FRAME_ROWS = 32_768


@dataclass(frozen=True, eq=False)
class Selected:
    """Some of a user's rows, with the model's columns in its order. They are encoded a run at a time."""

    table: Table
    first_row: int = 0

    def __len__(self) -> int:
        return len(self.table)


#: The rows that a fold takes.
Part = Selected | Encoded


def chunks(model: Model, group: Group, part: Part) -> Iterator[tuple[slice, np.ndarray]]:
    """Slices of the rows, each with its features and room for the group's mixtures."""
    size, run, n = group.chunk_rows, group.chunk_rows, len(part)
    if isinstance(part, Selected):
        model.check_rows(part.table)
        run = max(_FRAME_ROWS // max(1, group.width // 256), size) if n > size and is_frame(part.table) else size
    for start in range(0, n, run):
        stop = min(start + run, n)
        if isinstance(part, Encoded):
            wide = group.widen(part.features[start:stop])
        else:
            table = part.table if n <= run else take_rows(part.table, slice(start, stop))
            wide = np.empty((stop - start, group.room), np.float32)
            model.schema.encode(table, range(part.first_row + start, part.first_row + stop), out=wide)
        for at in range(0, stop - start, size):
            yield slice(start + at, min(start + at + size, stop)), wide[at : at + size]


class Fold(Protocol):
    def step(self, model: Model, group: Group, part: Any, state: Any) -> Any:
        """The state after one more group; None before the first. It may change `state` in place."""

    def finish(self, model: Model, part: Any, state: Any) -> Any:
        """The result so far. It leaves `state` as it is."""


def advance(model: Model, fold: Fold, group: Group, part: Any, state: Any) -> Any:
    """One step as a task. Dask may run it again, so it leaves `state` as it is."""
    return fold.step(model, group, part, copy.deepcopy(state))


@dataclass(eq=False)
class Sums:
    total: np.ndarray
    #: The members that are in it: one number, or a column with one for each row.
    count: Any = 0
    #: For `ErrorCurve`.
    errors: list[float] = field(default_factory=list)

    def __sizeof__(self) -> int:
        return self.total.nbytes


@dataclass(frozen=True)
class Predictions:
    """Rows by outputs or classes, or what `present` makes of those."""

    present: Callable[[np.ndarray], np.ndarray] = np.asarray

    def step(self, model: Model, group: Group, part: Part, state: Sums | None) -> Sums:
        state = state or Sums(model.start(len(part)))
        for rows, wide in chunks(model, group, part):
            model.add(group, wide, state.total[rows])
        state.count += len(group.members)
        return state

    def finish(self, model: Model, part: Part, state: Sums) -> np.ndarray:
        return self.present(model.finish(state.total, state.count))


class Leaves:
    """Rows by members."""

    def step(self, model: Model, group: Group, part: Part, state: np.ndarray | None) -> np.ndarray:
        leaves = np.empty((len(part), len(group.members)), np.int32)
        for rows, wide in chunks(model, group, part):
            leaves[rows] = group.leaves(wide)
        return leaves if state is None else np.hstack([state, leaves])

    def finish(self, model: Model, part: Part, state: np.ndarray) -> np.ndarray:
        return state


def add_unseen(model: Model, group: Group, part: Encoded, state: Sums | None, unseen: Callable[[int], Any]) -> Sums:
    """A step for a forest in which member `i` predicts only the rows that the mask `unseen(i)` has."""
    state, wide = state or Sums(model.start(len(part)), np.zeros((len(part), 1))), group.widen(part.features)
    for single in group.runs(1):
        own = unseen(single.first)
        single.add(wide, state.total, np.flatnonzero(own).astype(np.int32))
        state.count[:, 0] += own
    return state


def finish_unseen(model: Model, state: Sums) -> np.ndarray:
    """NaN for a row that no member predicted."""
    with np.errstate(invalid="ignore"):
        return np.where(state.count > 0, model.finish(state.total, state.count), np.nan)


def stages(model: Model, group: Group, part: Part, state: Sums, size: int) -> Iterator[np.ndarray]:
    """The predictions after each further `size` members."""
    encoded = list(chunks(model, group, part))
    for run in group.runs(size):
        for rows, wide in encoded:
            model.add(run, wide, state.total[rows])
        state.count += len(run.members)
        yield model.finish(state.total, state.count)


@dataclass(frozen=True)
class ErrorCurve:
    """The error after each `size` members, which is `error(rows, predictions)`; and the rows' weight."""

    error: Callable[[Encoded, np.ndarray], float]
    size: int = 1

    def step(self, model: Model, group: Group, part: Encoded, state: Sums | None) -> Sums:
        state = state or Sums(model.start(len(part)))
        state.errors += [self.error(part, own) for own in stages(model, group, part, state, self.size)]
        return state

    def finish(self, model: Model, part: Encoded, state: Sums) -> tuple[list[float], float]:
        return state.errors, part.total_weight
