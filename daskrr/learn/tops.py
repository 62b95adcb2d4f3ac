"""A top tree: grown on a sample, it cuts a large table into cells of at most about a shard's rows.

A group of members shares one, and so one exchange of rows. Neighbouring cells make up a *pack*, which is one task's.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from daskrr.kernels.growing.records import AXIS, LEFT
from daskrr.kernels.growing.scratch import Scratch
from daskrr.learn.bags import Bag
from daskrr.learn.frames import draw_frame
from daskrr.learn.growing import grow_splits
from daskrr.learn.joining import depths
from daskrr.learn.members import cell_of_row, router
from daskrr.learn.plan import Plan, TreeParameters
from daskrr.learn.shard import Shard, make_shard
from daskrr.model.member import Member
from daskrr.model.tree import Frame
from daskrr.table.encoded import join_encoded
from daskrr.table.hashing import chances
from daskrr.table.target import Target

#: The first groups are small, so that even a few members have several top trees. All later ones are like the last.
_GROUP_SIZES = (5, 5, 10, 10, 10, 20)
_SMALL_DEPTH = 12
#: A top tree's sample has this many rows, or this many cells if that is less, and this many rows for each shard.
_SAMPLE_ROWS, _SAMPLE_CELLS, _ROWS_A_SHARD = 65_536, 8_000_000, 24
#: No cell is smaller than a shard by more than this factor, unless a large one could not be cut in any other way.
_SMALLEST_CELL = 16
#: By the sample, a cell has this many times the rows of a leaf.
_MARGIN = 1.25
#: Equal rows can't be cut apart. A cell of over two shards and this many features keeps a random part of that size.
THINNED_FEATURES = 16_000_000
_OUTPUTS = 4


def _group_sizes(plan: Plan) -> tuple[int, ...]:
    """A small tree is mostly its top, so members that shared one would be nearly the same."""
    own = plan.trees
    small = (own.max_depth or math.inf) <= _SMALL_DEPTH or (own.max_leaf_nodes or math.inf) <= 2**_SMALL_DEPTH
    return (1,) if small or own.min_impurity_decrease or own.ccp_alpha else _GROUP_SIZES


def group_of(plan: Plan, index: int) -> tuple[int, int]:
    """The number of the group that shares a top tree with this member, and its first member."""
    *early, last = _group_sizes(plan)
    starts = [0, *accumulate(early)]
    number, later = bisect_right(starts, index) - 1, max(index - starts[-1], 0) // last
    return number + later, starts[number] + later * last


def _sample_share(plan: Plan) -> float:
    """At most a third, as these rows are not out of bag."""
    rows = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // plan.width), _ROWS_A_SHARD * plan.n_shards)
    return min(rows / plan.table_rows, 1 / 3)


def _sample_span(plan: Plan, first: int) -> tuple[float, float]:
    """The shards lie end to end in a ring, and each group's sample is the stretch after the last one's."""
    length = _sample_share(plan) * plan.n_shards
    return (plan.seed_for(8) % plan.n_shards + group_of(plan, first)[0] * length) % plan.n_shards, length


def sample_shards(plan: Plan, first: int) -> list[int]:
    """Those that hold the sample of the group that starts with member `first`."""
    start, length = _sample_span(plan, first)
    return sorted({number % plan.n_shards for number in range(int(start), math.ceil(start + length))})


def in_sample(plan: Plan, first: int, number: int, rows: np.ndarray) -> np.ndarray:
    """Which rows of shard `number` are in that sample."""
    start, length = _sample_span(plan, first)
    return (number + chances(rows, plan.seed_for(9)) - start) % plan.n_shards < length


def frame_of(plan: Plan, index: int) -> Frame:
    """That of a member's bottom trees. Under "haar" it is the group's, as a member has one rotation."""
    index = group_of(plan, index)[1] if plan.trees.rotation == "haar" else index
    return draw_frame(plan, plan.style_for(index), index, plan.seed_for(index))


@dataclass(frozen=True, eq=False)
class Top:
    splits: np.ndarray
    router: Member
    #: It decides which rows are thinned out.
    seed: int
    #: For each cell: its depth, its pack, and the share of its rows that is kept.
    depths: np.ndarray
    packs: np.ndarray
    kept: np.ndarray
    #: Each pack's rows, by the sample.
    sizes: np.ndarray

    def beside(self, own: Frame, width: int) -> tuple[np.ndarray, Frame]:
        """Its splits and a joined member's frame, which has the mixtures of its `own` and then those of the top's."""
        theirs, splits = self.router.frame, self.splits.copy()
        mixed = splits[:, AXIS] >= width
        if not mixed.any() or (
            np.array_equal(own.columns, theirs.columns) and np.array_equal(own.loadings, theirs.loadings)
        ):
            return splits, own
        columns = np.union1d(own.columns, theirs.columns)
        loadings = np.zeros((len(columns), own.extra + theirs.extra), np.float32)
        loadings[np.searchsorted(columns, own.columns), : own.extra] = own.loadings
        loadings[np.searchsorted(columns, theirs.columns), own.extra :] = theirs.loadings
        splits[mixed, AXIS] += own.extra
        return splits, Frame(True, columns, loadings, own.extra + theirs.n_axes)


def grow_top(shards: list[Shard], plan: Plan, target: Target, first: int) -> Top:
    numbered = zip(sample_shards(plan, first), shards, strict=True)
    data = join_encoded([own.data.take(in_sample(plan, first, number, own.data.rows)) for number, own in numbered])
    # A faint output of noise leaves no node pure, so that every large one is cut.
    y = np.column_stack([target.reduced(data.y, _OUTPUTS), 1e-11 * chances(data.rows, 0)])
    weight = None if data.weight is None else np.maximum(data.weight, data.weight.mean() * 1e-3 or 1)
    sample, most = make_shard(replace(data, y=y, weight=weight), 0), max(1, len(data) // plan.n_shards)

    frame, seed, shard_rows = frame_of(plan, first), plan.seed_for(first, 10), plan.table_rows / plan.n_shards
    for smallest in most // _SMALLEST_CELL, 1:
        splits = _under(plan.pilot.rare, _cut(sample, plan, first, frame, seed, smallest, most))
        routing = router(frame, splits, plan.width)
        counts = np.bincount(cell_of_row(routing, data.features), minlength=len(splits) + 1)
        rows = counts * plan.table_rows / len(data)
        kept = np.minimum(1, max(2 * shard_rows, THINNED_FEATURES / plan.width) / np.maximum(rows, 1))
        if kept.min() == 1:
            break
    packs = _packs(rows * kept, shard_rows)
    return Top(splits, routing, seed, depths(splits)[::-1][: len(rows)], packs, kept, np.bincount(packs, rows * kept))


def _cut(sample: Shard, plan: Plan, first: int, frame: Frame, seed: int, smallest: int, most: int) -> np.ndarray:
    """Splits that leave from `smallest` to `most` of the sample's rows in a cell, where they can."""
    own = plan.trees
    leaf_share = max(plan.leaf_size(plan.table_rows) / plan.bag_size, own.min_weight_fraction_leaf)
    limits = TreeParameters(
        splitter="random" if own.splitter == "random" else "sampled",
        max_features=own.max_features,
        min_samples_split=most + 1,
        min_samples_leaf=max(smallest, math.ceil(_MARGIN * leaf_share * len(sample))),
    )
    style, bag = replace(plan.style_for(first), threshold_share=1e-12, quick_rows=0), Bag(sample.used, sample.weight)
    return grow_splits(sample, replace(plan, trees=limits), style, frame, bag, seed, Scratch()).splits


def _under(rare: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """The `rare` splits, with these in place of their last leaf."""
    if not len(rare) or not len(splits):
        return rare if len(rare) else splits
    both = np.concatenate([rare, splits])
    above, below = both[: len(rare), LEFT:], both[len(rare) :, LEFT:]
    below += np.where(below >= 0, len(rare), -len(rare))
    above[above == ~len(rare)] = len(rare)
    return both


def _packs(rows: np.ndarray, most: float) -> np.ndarray:
    packs, number, filled = np.empty(len(rows), np.int64), 0, 0.0
    for cell, own in enumerate(rows.tolist()):
        if filled and filled + own > most:
            number, filled = number + 1, 0.0
        packs[cell], filled = number, filled + own
    return packs


def route(shard: Shard, tops: list[Top]) -> np.ndarray:
    """Tops by rows: each row's pack, or a higher number if it is thinned out."""
    places = np.empty((len(tops), len(shard)), np.min_scalar_type(max(len(top.sizes) for top in tops)))
    for top, own in zip(tops, places, strict=True):
        cells = cell_of_row(top.router, shard.data.features)
        own[:] = top.packs.astype(own.dtype)[cells]
        if top.kept.min() < 1:
            own[chances(shard.data.rows, top.seed) >= top.kept[cells]] = len(top.sizes)
    return places
