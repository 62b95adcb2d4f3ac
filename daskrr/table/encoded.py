"""Rows that have been encoded."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows as features and targets."""

    features: np.ndarray
    #: Float64 rows by outputs, or int32 places in the classes.
    y: np.ndarray
    #: Float64, or None for equal weights.
    weight: np.ndarray | None
    #: Each row's number in the user's table.
    rows: np.ndarray

    @classmethod
    def of(cls, arrays: list[np.ndarray]) -> "Encoded":
        """The reverse of `arrays`."""
        return cls(arrays[0], arrays[1], arrays[2] if len(arrays) == 4 else None, arrays[-1])

    def __len__(self) -> int:
        return len(self.y)

    @property
    def total_weight(self) -> float:
        return len(self) if self.weight is None else float(self.weight.sum())

    def arrays(self) -> list[np.ndarray]:
        return [array for array in (self.features, self.y, self.weight, self.rows) if array is not None]

    def take(self, rows: np.ndarray | slice) -> "Encoded":
        weight = None if self.weight is None else self.weight[rows]
        return Encoded(self.features[rows], self.y[rows], weight, self.rows[rows])

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays())


def join_encoded(parts: list[Encoded]) -> Encoded:
    if len(parts) == 1:
        return parts[0]
    arrays = [np.concatenate(arrays) for arrays in zip(*(part.arrays() for part in parts), strict=True)]
    return Encoded.of(arrays)
