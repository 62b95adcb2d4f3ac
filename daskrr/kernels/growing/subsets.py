"""Choose the axes that a node sees."""

from daskrr.kernels.compiler import inline
from daskrr.kernels.growing.records import AxisSubsets
from daskrr.kernels.vectors.bits import random_below, random_bits
from daskrr.kernels.vectors.span import I64
from daskrr.kernels.vectors.tile import BLOCK, TILE_ROWS, load_row, store

SUBSETS = 64
#: A node of fewer rows reuses one of the recent subsets, as drawing would cost more than its search.
FRESH_SUBSET_ROWS = 512


@inline
def pick_subset(subsets: AxisSubsets, state: I64, size: int) -> tuple[int, int]:
    """Where a subset's blocks start and stop in `drawn_blocks`."""
    slot = random_below(state, SUBSETS)
    first = slot * (subsets.always + subsets.drawn + TILE_ROWS)
    if size >= FRESH_SUBSET_ROWS or subsets.drawn_sizes[slot] == 0:
        subsets.drawn_sizes[slot] = _draw(subsets, state, first)
    return first, first + subsets.drawn_sizes[slot]


@inline
def _draw(subsets: AxisSubsets, state: I64, first: int) -> int:
    usable = 0
    for i in range(subsets.always + subsets.drawn):
        if i >= subsets.always:
            other = i + random_below(state, len(subsets.blocks) - i)
            subsets.blocks[i], subsets.blocks[other] = subsets.blocks[other], subsets.blocks[i]
        for lane in range(BLOCK):
            usable += subsets.factors[subsets.blocks[i] + lane] > 0
    wanted, kept = max(1, int(subsets.share * usable + 0.5)), first
    for i in range(subsets.always + subsets.drawn):
        wanted_before = wanted
        for lane in range(BLOCK):
            factors, chance = subsets.factors[subsets.blocks[i] + lane], random_bits(state)
            taken = (factors > 0) & ((chance * usable) >> 31 < wanted)
            usable, wanted = usable - (factors > 0), wanted - taken
            # The slight jitter breaks ties, so that low columns are not favoured.
            subsets.drawn_factors[kept * BLOCK + lane] = taken * factors * (1 + (chance & 511) * 2.0**-23)
        subsets.drawn_blocks[kept] = subsets.blocks[i]
        kept += wanted < wanted_before
    for again in range(TILE_ROWS - 1):
        subsets.drawn_blocks[kept + again] = subsets.drawn_blocks[first + again]
        store(subsets.drawn_factors, (kept + again) * BLOCK, load_row(subsets.drawn_factors, (first + again) * BLOCK))
    return kept - first
