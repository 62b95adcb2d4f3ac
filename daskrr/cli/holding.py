"""Which rows are held out: any at random, the latest ones, or whole groups."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from daskrr.cli.options import gathered
from daskrr.cli.report import note
from daskrr.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from daskrr.cli.rows import LabelledRows


@dataclass(frozen=True)
class Holding:
    time: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        if self.time is not None and self.group is not None:
            raise click.UsageError("Pass --time or --group, not both.")

    @property
    def column(self) -> str | None:
        return self.group if self.time is None else self.time

    def split(self, rows: "LabelledRows", share: float, seed: int) -> tuple["LabelledRows", "LabelledRows"]:
        """Training and test rows. Rows of one time, or of one group, stay together."""
        if self.column is None:
            return rows.split(share, seed)
        keys = self._keys(rows, seed)
        first = _cuts(keys, [1 - share], self._named)[0]
        if abs((found := float((keys >= first).mean())) - share) > share / 2:
            note(f"{self._named} holds out {found:.0%} of the rows, since equal values stay together.")
        return rows.sides(partial(_from_key, rows.key, self.time is not None, seed, first), int((keys >= first).sum()))

    def folds(self, rows: "LabelledRows", count: int, seed: int) -> list[tuple["np.ndarray", "np.ndarray"]]:
        """The places of each fold's training and test rows. By time, a fold trains on all that came before it."""
        import numpy as np

        keys, by_time = self._keys(rows, seed), self.time is not None
        runs = np.searchsorted(_cuts(keys, np.linspace(0, 1, count + by_time + 1)[1:-1], self._named), keys, "right")
        return [
            (np.flatnonzero(runs < fold if by_time else runs != fold), np.flatnonzero(runs == fold))
            for fold in range(by_time, count + by_time)
        ]

    @property
    def _named(self) -> str:
        return f"{'--group' if self.time is None else '--time'} {self.column!r}"

    def _keys(self, rows: "LabelledRows", seed: int) -> "np.ndarray":
        import numpy as np

        from daskrr.table.intake import is_lazy

        column, keys_of = rows.frame[rows.key], partial(_keys_of, self.time is not None, seed)
        if self.time is not None and column.dtype.kind not in "Mmiuf":
            raise InputError(f"{self._named} must hold dates or numbers. For dates, --date-format may help.")
        keys = column.map_partitions(keys_of, meta=(None, float)).compute() if is_lazy(column) else keys_of(column)
        for row in keys.index[keys.isna()][:1]:
            raise InputError(f"{self._named} has a gap in row {row + 1:,} of the table. Fill it in, or remove the row.")
        return np.asarray(keys)


def _keys_of(by_time: bool, seed: int, column: Any) -> Any:
    """Times as numbers, or a share for each group that the seed decides."""
    import pandas as pd

    from daskrr.table.hashing import chances

    if not by_time:
        text = column.astype(str).str.strip().str.casefold().to_numpy(object)
        keys = pd.Series(chances(pd.util.hash_array(text).view("int64"), seed % 2**63), column.index)
        return keys.mask(column.isna())
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    return column.dt.total_seconds() if column.dtype.kind == "m" else column.astype(float)


def _from_key(name: str, by_time: bool, seed: int, first: float, frame: Any) -> Any:
    return _keys_of(by_time, seed, frame[name]) >= first


def _cuts(keys: "np.ndarray", shares: Any, named: str) -> "np.ndarray":
    """For each share of the rows, the first key after about that share. No run between two cuts is empty."""
    import numpy as np

    values, counts = np.unique(keys, return_counts=True)
    if len(values) <= len(shares):
        raise InputError(f"{named} has {len(values)} different values, and this split needs {len(shares) + 1}.")
    before, places = (np.cumsum(counts) - counts) / len(keys), [0]
    for left, share in enumerate(shares, -len(shares)):
        places.append(min(max(int(np.abs(before - share).argmin()), places[-1] + 1), len(values) + left))
    return values[places[1:]]


holding_options = gathered(
    "holding",
    lambda: Holding,
    click.option("--time", metavar="COL", help="Hold out the latest rows, by this column of dates or numbers."),
    click.option("--group", metavar="COL", help="Hold out whole groups of rows, such as customers."),
)
