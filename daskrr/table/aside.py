"""Rows that are set aside to judge a fit by. Neither the text codes nor the pilot see their targets."""

import math
from dataclasses import dataclass

import numpy as np

from daskrr.table.hashing import chances

_SEED = 0x5E7A51DE
#: A class keeps all its rows if it would otherwise lose all of them more often than this.
_LOSING_CHANCE = 1e-7


@dataclass(frozen=True)
class Aside:
    """Each row is drawn by a hash of its number, so no partition or seed has a say."""

    share: float = 0.0
    #: The classes that are too small to spare a row.
    spared: tuple[int, ...] = ()

    @classmethod
    def of(cls, share: float, totals: np.ndarray) -> "Aside":
        """`totals` has the rows of each class, or all rows. One class alone could judge nothing."""
        small = totals * math.log(max(share, 1e-300)) > math.log(_LOSING_CHANCE)
        return (
            cls(share, tuple(np.flatnonzero(small).tolist()))
            if share and (~small).sum() >= min(2, len(totals))
            else cls()
        )

    def mask(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of the rows with these numbers in the table, and these encoded targets."""
        if not self.share:
            return np.zeros(len(rows), bool)
        drawn = chances(rows, _SEED) < self.share
        return drawn & ~np.isin(y, self.spared) if self.spared else drawn
