"""Passes over all rows, for what a schema can't learn from the sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from daskrr.execution.runner import Calls, fetch
from daskrr.pipeline.parts import Parts, kept_rows
from daskrr.table.aside import Aside
from daskrr.table.schema import Schema
from daskrr.table.target import Reducer, Target, Targets

if TYPE_CHECKING:
    from daskrr.table.counting import Counts

_JOINED_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class AllRows:
    """A `table.learning.WholeTable`. Parts' results are joined on the workers, and only the total comes here."""

    parts: Parts
    #: Each part's rows of positive weight, and each column's gaps among all of those.
    sizes: np.ndarray
    gaps: np.ndarray
    target: Target
    reducer: Reducer
    mean_weight: float
    aside: Aside

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    def counts(self, names: dict[int, str]) -> "dict[int, Counts]":
        from daskrr.table import counting

        found = self._total("values", _count, self.parts.calls(names, {}), counting.join_counts)
        if rough := {j: own for j, own in found.items() if not own.exact}:
            calls = self.parts.calls({j: names[j] for j in rough}, self.parts.runner.put("values", rough))
            again = self._total("values", _count, calls, counting.join_counts)
            found |= {j: own.above(self.n_rows / counting.MOST_COUNTED) for j, own in again.items()}
        return found

    def sums(self, schema: Schema) -> dict[int, np.ndarray]:
        from daskrr.table import counting

        draft = schema, self.target, self.reducer, self.mean_weight, self.n_rows, self.aside
        shared = self.parts.runner.put("draft", draft)
        firsts = (np.cumsum(self.sizes) - self.sizes).tolist()
        calls = [(*call, first) for call, first in zip(self.parts.calls(shared), firsts, strict=True)]
        return {
            j: counting.from_digits(own) for j, own in self._total("means", _sum, calls, counting.join_sums).items()
        }

    def _total(self, name: str, function: Callable[..., Any], calls: Calls, join: Callable[..., Any]) -> Any:
        """Each task folds a few parts into one result, so that few of those are held at once."""
        runner, step = self.parts.runner, _JOINED_AT_ONCE
        held = runner.map(name, function, [call for call, size in zip(calls, self.sizes, strict=True) if size])
        while len(held) > step:
            held = runner.map(f"{name}-join", join, [(held[i : i + step],) for i in range(0, len(held), step)])
        return fetch(runner, f"{name}-join", join, [(held,)])[0]


def _count(table: Any, targets: Targets, names: dict[int, str], among: Any) -> Any:
    from daskrr.table.counting import count_values

    return count_values(kept_rows(table, targets), targets.rows, names, among)


def _sum(table: Any, targets: Targets, shared: tuple[Any, ...], first: int) -> Any:
    from daskrr.table.counting import sum_targets

    schema, target, reducer, mean_weight, n_rows, aside = shared
    y, rows = reducer(encoded := target.encode(targets)), targets.rows
    weight = ~aside.mask(rows, encoded) * (1.0 if targets.weight is None else targets.weight / mean_weight)
    terms = np.stack([weight, *(weight * y.T)])
    return sum_targets(schema, kept_rows(table, targets), rows, first + np.arange(len(y)), terms, n_rows)
