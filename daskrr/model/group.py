"""A run of a model's members, listed so that one kernel call applies them all, in order."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from daskrr.kernels.applying.traverse import BATCH_ROWS, SCRATCH, traverse
from daskrr.kernels.vectors.span import directory_of
from daskrr.kernels.vectors.tile import padded
from daskrr.model.member import Member
from daskrr.model.tree import NO_INTEGERS

#: A worker needs only so many bytes of members at once.
GROUP_BYTES = 64_000_000
#: Rows go through all members in chunks. The bounds on their bytes: a chunk should stay in the cache, but be large
#: enough to repay fetching each tree.
_CHUNK_BYTES = (1 << 20, 8 << 20)
#: A tree is spread out for walking if it has at most so many leaves for each row.
_LEAVES_A_ROW = 4
_NO_TOTAL = np.empty(0)


class Group:
    """The members from number `first` on. Their features are `width` wide."""

    def __init__(self, members: Sequence[Member], width: int, first: int = 0) -> None:
        self.members, self.width, self.first = tuple(members), width, first
        #: The features' width with room for any member's mixtures.
        self.room = width + padded(max((member.n_axes for member in members), default=0))
        self._leaves = max((member.n_leaves for member in members), default=0)
        wanted = 1024 * self._leaves
        self.chunk_rows = max(BATCH_ROWS, min(max(wanted, _CHUNK_BYTES[0]), _CHUNK_BYTES[1]) // (4 * self.room))

    def __reduce__(self) -> tuple[Any, ...]:
        return Group, (self.members, self.width, self.first)  # Addresses mean nothing in another process.

    def __sizeof__(self) -> int:
        return sum(member.block.nbytes for member in self.members)

    def runs(self, size: int) -> Iterator["Group"]:
        """Its members, `size` at a time."""
        starts = range(0, len(self.members), size)
        return (Group(self.members[start : start + size], self.width, self.first + start) for start in starts)

    def for_workers(self) -> list["Group"]:
        """Each goes on from the sums of the one before, so no result depends on where the cuts fall."""
        largest = max(member.block.nbytes for member in self.members)
        return list(self.runs(max(1, GROUP_BYTES // largest)))

    def widen(self, features: np.ndarray) -> np.ndarray:
        """A copy with room for the mixtures, which the methods below write into."""
        wide = np.empty((len(features), self.room), np.float32)
        wide[:, : self.width] = features
        return wide

    def add(self, wide: np.ndarray, total: np.ndarray, rows: np.ndarray | None = None) -> None:
        """Add each member's values to `total`, for all rows or for those in `rows`."""
        self._traverse(wide, rows, total, NO_INTEGERS)

    def leaves(self, wide: np.ndarray) -> np.ndarray:
        """Rows by members."""
        leaves = np.empty((len(wide), len(self.members)), np.int32)
        self._traverse(wide, None, _NO_TOTAL, leaves)
        return leaves

    @cached_property
    def directory(self) -> np.ndarray:
        """The members' blocks, as kernels take them."""
        return directory_of([member.block for member in self.members])

    def _traverse(self, wide: np.ndarray, rows: np.ndarray | None, total: np.ndarray, leaves: np.ndarray) -> None:
        if wide.shape[1] < self.room or wide.size >= 2**31:
            raise ValueError(f"Features of shape {wide.shape} do not suit members that need {self.room} columns.")
        if len(wide):
            rows = np.arange(len(wide), dtype=np.int32) if rows is None else rows
            scratch = np.empty(SCRATCH + 4 * min(self._leaves, _LEAVES_A_ROW * (len(rows) - 1)), np.int32)
            traverse(self.directory, wide, wide.shape[1], self.width, rows, scratch, total, leaves)
