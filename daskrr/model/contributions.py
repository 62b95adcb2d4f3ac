"""Shapley values as a fold. A model is a sum of members, so each takes its own few draws, and their errors cancel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskrr.errors import InputError
from daskrr.kernels.applying.switching import Layout, Room, add_contributions
from daskrr.kernels.applying.traverse import BATCH_ROWS, SCRATCH
from daskrr.model.folds import Part, Predictions, Selected, Sums, chunks
from daskrr.model.group import Group
from daskrr.table.hashing import scramble
from daskrr.table.intake import take_rows

#: The draws that all members take together, besides one each. A boosted model's first members outweigh the rest.
_DRAWS = {"forest": 2400, "boosted": 7000}
#: Its multiples spread evenly between 0 and 1, however many are taken.
_GOLDEN = 0.6180339887498949


@dataclass(eq=False)
class _Credits:
    #: Rows by columns.
    sums: np.ndarray
    outputs: Sums | None = None

    def __sizeof__(self) -> int:
        return self.sums.nbytes


@dataclass(frozen=True, eq=False)
class Contributions:
    """Rows by columns, and then the base value. The model must be `unlinked`."""

    output: int
    #: -1 for the first of two boosted classes, whose score is minus the second's.
    sign: int
    base: float
    #: Some background rows, and for each draw its place among them. Member `i` has the draws from `starts[i]` on.
    background: np.ndarray
    drawn: np.ndarray
    starts: np.ndarray
    #: They share out the difference from the base value where no draw saw a change.
    importances: np.ndarray

    @classmethod
    def of(cls, model: Any, background: Any, output: int) -> "Contributions":
        """Draws spread evenly over the background in the order of its predictions. `background` is a selected table."""
        if model.kind not in _DRAWS:
            raise InputError(f"Contributions are for forests and boosting, and this is a {model.kind} model.")
        if not len(background):
            raise InputError("It has no rows. Pass some typical ones, such as 100 of the training rows.")
        sign = -1 if (model.kind, model.target.n_classes, output) == ("boosted", 2, 0) else 1
        output, rows, fold = output + (sign < 0), Selected(background), Predictions()
        outputs = fold.finish(model, rows, fold.step(model, model.group, rows, None))[:, output]
        sizes = np.sqrt([member.gains.sum() for member in model.members]) if model.kind == "boosted" else 1.0
        sizes = np.broadcast_to(sizes, len(model.members)) + 1e-300
        starts = np.concatenate([[0], np.cumsum(1 + (_DRAWS[model.kind] * sizes / sizes.sum()).astype(np.int64))])
        ranks = (np.arange(starts[-1]) * _GOLDEN + 0.5) % 1 * len(outputs)
        taken, drawn = np.unique(np.argsort(outputs, kind="stable")[ranks.astype(np.int64)], return_inverse=True)
        features = model.schema.encode(take_rows(background, taken), taken)
        return cls(output, sign, float(outputs.mean()), features, drawn, starts, model.importances[0])

    @property
    def cost(self) -> int:
        """At least so many walks for each of prediction's."""
        return 2 * len(self.drawn) // len(self.starts) * 4

    def step(self, model: Any, group: Group, part: Part, state: _Credits | None) -> _Credits:
        sources = model.schema.sources
        state, starts = (
            state or _Credits(np.zeros((len(part), len(model.schema.columns)))),
            np.cumsum(np.bincount(sources)),
        )
        state.outputs = Predictions().step(model, group, part, state.outputs)
        features = np.argsort(sources, kind="stable").astype(np.int32)
        layout = Layout(group.width, group.room, np.concatenate([[0], starts]).astype(np.int32), features)
        walk = SCRATCH + 4 * max(member.n_leaves for member in group.members)
        integers = (np.empty(size, np.int32) for size in (2 * BATCH_ROWS + 1, walk, *[group.width + 1] * 3))
        room = Room(np.zeros(BATCH_ROWS * group.room, np.float32), np.empty(BATCH_ROWS), *integers)
        for rows, wide in chunks(model, group, part):
            for index, member in enumerate(group.members, group.first):
                background = self.background[self.drawn[self.starts[index] : self.starts[index + 1]]]
                seed = scramble(np.array([index]))
                add_contributions(member.block, self.output, layout, wide, background, seed, room, state.sums[rows])
        return state

    def finish(self, model: Any, part: Part, state: _Credits) -> np.ndarray:
        """The draws' own mean is not quite the background's. The columns share the difference by their sizes."""
        assert state.outputs is not None
        outputs = Predictions().finish(model, part, state.outputs)[:, self.output]
        found = state.sums / (state.outputs.count if model.kind == "forest" else 1)
        sizes, rest = np.abs(found), outputs - self.base - found.sum(1)
        total = sizes.sum(1, keepdims=True)
        found += rest[:, None] * np.where(total > 0, sizes / np.where(total > 0, total, 1), self.importances)
        return self.sign * np.column_stack([found, np.full(len(found), self.base)])
