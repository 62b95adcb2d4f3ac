"""The rows that a forest is calibrated on: a few folds, each of which some of its members leave out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskrr.table.encoded import Encoded
from daskrr.table.hashing import chances, hash_rows


class _Scheme(NamedTuple):
    #: Every `period` members deal the folds out among themselves at random, `taken` to each while they last.
    n_folds: int
    period: int
    taken: int
    #: The folds together are at most this share of the table, and need not have more rows than this.
    share: float
    rows: int
    #: A smaller table leaves nothing out.
    least_rows: int
    #: So many first members take turns with no rest, or a small forest would have too few for each fold.
    first: int = 0


#: Intervals need many rows. The members that leave one out must have seen all others between them, as the whole forest
#: has: a poorer forest would make the intervals too wide.
SCHEMES = {"classes": _Scheme(2, 6, 1, 0.25, 4000, 200, first=12), "quantiles": _Scheme(12, 3, 4, 1.0, 9000, 8)}
#: The folds should have so many rows of the smallest class.
_RARE_ROWS = 400


@dataclass(frozen=True)
class Folds:
    scheme: _Scheme
    count: int
    #: Of the table, in each.
    share: float
    seed: int

    @classmethod
    def of(cls, name: str, n_rows: int, rarest_rows: int, seed: int) -> "Folds":
        """Every class loses the same share, or those members would underrate the rare ones."""
        own = SCHEMES[name]
        share = min(own.share, max(own.rows / n_rows, _RARE_ROWS / rarest_rows))
        return cls(own, own.n_folds * (n_rows >= own.least_rows), share / own.n_folds, seed)

    def left_out_by(self, index: int) -> list[int]:
        period = self.scheme.n_folds if index < self.scheme.first else self.scheme.period
        (turn, place), taken = divmod(index, period), self.scheme.taken
        if place * taken >= self.count:
            return []
        dealt = np.argsort(chances(np.arange(self.count) + turn * self.count, self.seed + 1), kind="stable")
        return dealt[place * taken : (place + 1) * taken].tolist()

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """By their numbers. Those that are in no fold get `count`."""
        return np.minimum(chances(rows, self.seed) / self.share, self.count).astype(np.int8)


def has_copies(sample: Encoded) -> bool:
    """Rows of a few categories are often equal by chance. Copies also share their target, and most rows differ."""
    some = sample.features[:, :: max(1, sample.features.shape[1] // 64)]
    hashes, n = hash_rows((own.astype(np.float64) for own in some.T), len(sample)), len(sample)
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    copies, other_targets = n - len(firsts), (sample.y != sample.y[firsts[places]]).sum()
    return bool(0.002 * n < copies < 0.9 * n and other_targets <= 0.1 * copies)
