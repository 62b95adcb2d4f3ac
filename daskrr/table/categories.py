"""Learn a text column's features: flags for a few values, and otherwise each value's effects and ranks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.table.cells import Cells
from daskrr.table.counting import Counts
from daskrr.table.effects import Groups, Outcomes
from daskrr.table.spelling import as_text, loosened, mask
from daskrr.table.text import FOLDS, TextCode

#: An ordered category's values, from low to high.
Order = tuple[str | None, ...] | None

MAX_LEVELS = 200_000
#: A column with at most this many values gets one 0/1 feature for each.
FLAG_LEVELS = 4
#: A column is an id if fewer than this share of its rows have a value that repeats, and no value is common.
_ID_SHARE = 0.1
#: Beside its effects, only a common value has a rank: a tree could tell a rarer one's targets from its folds' effects.
_COMMON_ROWS = 20
#: With more values than this, one needs a few rows for a rank, and a second order gives trees more ways to group them.
_FEW_LEVELS, _RANKED_ROWS = 32, 4


@dataclass(frozen=True, eq=False)
class Values:
    """A column's different values in alphabetical order, a gap last, and each row's place among them."""

    spellings: pa.Array
    places: np.ndarray

    @classmethod
    def of(cls, cells: Cells, order: Order) -> "Values":
        """An ordered category has all values of its `order`, whether or not a row does."""
        spellings = pa.concat_arrays([cells.text, as_text(order or ())]).unique()
        spellings = spellings.take(pc.sort_indices(spellings))
        return cls(spellings, pc.index_in(cells.text, spellings).to_numpy()[cells.codes])

    def counted(self, whole: Counts) -> tuple["Values", np.ndarray]:
        """With the whole table's values too, and each one's rows there."""
        spellings = pa.concat_arrays([self.spellings, whole.spellings]).unique()
        spellings = spellings.take(pc.sort_indices(spellings))
        counts = np.zeros(len(spellings), np.int64)
        counts[pc.index_in(whole.spellings, spellings).to_numpy()] = whole.rows
        return Values(spellings, pc.index_in(self.spellings, spellings).to_numpy()[self.places]), counts


@dataclass(frozen=True, eq=False)
class Levels:
    """The values that get features of their own, commonest first."""

    values: Values
    #: Their places among the values, and the rows that each has.
    chosen: np.ndarray
    counts: np.ndarray
    unseen_share: float
    #: Rare values that differ from a chosen one in only their spelling. Unlisted, they would be taken for it.
    twins: np.ndarray

    @cached_property
    def spellings(self) -> tuple[str | None, ...]:
        """Of the chosen values, and then of their twins."""
        return tuple(self.values.spellings.take(np.concatenate([self.chosen, self.twins])).to_pylist())

    @cached_property
    def places(self) -> np.ndarray:
        """Each row's place among the chosen values and then their twins, or -1."""
        levels, listed = np.full(len(self.values.spellings), -1), np.concatenate([self.chosen, self.twins])
        levels[listed] = np.arange(len(listed))
        return levels[self.values.places]


def choose_levels(values: Values, counts: np.ndarray, total: int, ordered: bool) -> Levels | None:
    """The values that at least two of `total` rows have. None for an id."""
    few = ordered or len(counts) <= FLAG_LEVELS + 1
    chosen = np.argsort(-counts, kind="stable")[: min(len(counts) if few else (counts > 1).sum(), MAX_LEVELS)]
    repeated = counts[chosen].sum()
    if not len(chosen) or (repeated < _ID_SHARE * total and counts.max() < _COMMON_ROWS):
        return None
    unseen_share = float(1 - counts[chosen][counts[chosen] > 1].sum() / total)
    return Levels(values, chosen, counts[chosen], unseen_share, _twins(values.spellings, chosen))


def _twins(spellings: pa.Array, chosen: np.ndarray) -> np.ndarray:
    if len(spellings) == len(chosen):
        return chosen[:0]
    keys = loosened(spellings)
    return np.setdiff1d(np.flatnonzero(mask(pc.is_in(keys, keys.take(chosen)))), chosen)


def learn_code(
    levels: Levels, order: Order, quantity: np.ndarray, outcomes: Outcomes, sums: np.ndarray | None
) -> TextCode:
    """`quantity` is each row's number or date, where its value is also one. `sums` are as `sum_targets` gives them."""
    n, places = len(levels.chosen), levels.places
    places = np.where((places < 0) | (places > n), n, places)
    spellings = levels.spellings
    own = np.full(n + 1, np.nan)
    own[places] = quantity
    if order:
        ranks = {value: rank for rank, value in enumerate(order)}
        own[:n] = [ranks.get(value, np.nan) for value in spellings[:n]]
    own[n] = np.nan

    if n <= FLAG_LEVELS:
        flags, complete = np.eye(n + 1, n), not (places == n).any()
        flags[n] = np.bincount(places, outcomes.weight, n + 1)[:n] / outcomes.weight.sum() * complete
        features = list(flags.T[: 1 if n == 2 and complete else n])
    else:
        sums = None if sums is None else np.concatenate([sums[..., :n], sums[..., n:].sum(-1, keepdims=True)], -1)
        features = _effects_and_ranks(levels, Groups(places, n, outcomes, sums), own[:n])
    n_flags = len(features) * (n <= FLAG_LEVELS)
    features += [own] * bool(order and n > 2)
    tables = np.stack([np.broadcast_to(one, (FOLDS + 1, n + 1)) for one in features or [np.zeros(1)]], axis=-1)
    tables = tables[:, np.minimum(np.arange(len(spellings) + 1), n)]
    return TextCode(
        spellings,
        tables[0].copy(),
        n_flags,
        levels.unseen_share,
        fold_tables=tables[1:].transpose(2, 0, 1).copy(),
    )


def _effects_and_ranks(levels: Levels, groups: Groups, quantity: np.ndarray) -> list[np.ndarray]:
    """Effects differ a little between folds, so only a rank keeps a value apart from one that is like it."""
    told_apart = len(np.unique(quantity[~np.isnan(quantity)])) >= groups.n_seen - 1 > 0
    effects = groups.means(quantity if told_apart else None) + groups.slope()
    if told_apart and not effects:
        return []
    ranked = int((levels.counts >= (_COMMON_ROWS if effects else _RANKED_ROWS * (groups.n > _FEW_LEVELS))).sum())
    by_count, by_name = np.minimum(np.arange(groups.n + 1.0), ranked), np.full(groups.n + 1, np.nan)
    by_name[:ranked] = np.argsort(np.argsort(levels.chosen[:ranked]))
    return [*effects, by_count, *[by_name] * (ranked > _FEW_LEVELS and not told_apart)]
