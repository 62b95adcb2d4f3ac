"""What every kind of fitted model has: a schema, members, and the steps that combine them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from daskrr.model.group import Group
from daskrr.model.member import Member
from daskrr.table.intake import Table
from daskrr.table.schema import Schema
from daskrr.table.target import Target


@dataclass(frozen=True, eq=False)
class Model:
    """A prediction starts as `start`, takes in each member in order by `add`, and ends with `finish`.

    A kind's further fields go in the model file as they are, so they must be JSON's values or arrays.
    """

    #: Its name in the model file.
    kind: ClassVar[str]
    schema: Schema
    target: Target
    members: tuple[Member, ...]

    def __getstate__(self) -> dict[str, Any]:
        """Less what was cached, which holds addresses."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def check_rows(self, table: Table) -> None:
        """Refuse rows that this kind of model has no prediction for."""

    def start(self, n_rows: int) -> np.ndarray:
        return np.zeros((n_rows, self.target.width))

    def add(self, group: Group, wide: np.ndarray, total: np.ndarray) -> None:
        group.add(wide, total)

    def finish(self, total: np.ndarray, count: Any) -> np.ndarray:
        """A new array, from the total of `count` members: one number, or a column with one for each row."""
        raise NotImplementedError

    def is_sound(self) -> bool:
        """Whether its members, each sound in itself, suit its kind and its target. A model may come from a file."""
        raise NotImplementedError

    def of_member(self, index: int) -> "Model":
        return replace(self, members=(self.members[index],))

    def without_members(self) -> Self:
        return replace(self, members=())

    @cached_property
    def group(self) -> Group:
        return Group(self.members, self.schema.width)

    def groups(self) -> list[Group]:
        """Those that a worker applies, one at a time."""
        return self.group.for_workers()

    def member_weights(self, gains: np.ndarray) -> np.ndarray | None:
        """How much each member counts in the importances, given its total gain. None for equally."""
        return None

    @cached_property
    def importances(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean share of a member's gain, and its spread over members. All 0 if nothing was split."""
        gains = np.array([np.bincount(self.schema.sources, member.gains) for member in self.members])
        shares = gains[gains.sum(1) > 0]
        if not len(shares):
            return gains[0], gains[0]
        weights = self.member_weights(totals := shares.sum(1))
        shares /= totals[:, None]
        mean = np.average(shares, 0, weights)
        return mean, np.sqrt(np.average(np.square(shares - mean), 0, weights))
