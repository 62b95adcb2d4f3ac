"""The records that the grower's parts share."""

from typing import NamedTuple

from daskrr.kernels.vectors.span import F32, F64, I32, I64

# A tree is a table of splits. A child is the number of another split, or ~leaf. Children follow their parents.
THRESHOLD, AXIS, LEFT, RIGHT, SPLIT_FIELDS = range(5)


class TrainingRows(NamedTuple):
    """What a tree is grown on. Axes are numbered through `columns`, then on through `projected`."""

    n_rows: int
    columns: F32
    width: int
    projected: F32
    extra: int
    #: One run of all rows for each output. Empty where `labels` are used.
    target: F32
    outputs: int
    labels: I32
    #: Empty for equal weights.
    weight: F32


class SplitRules(NamedTuple):
    """Which splits are allowed, and how hard to look for them."""

    max_depth: int
    min_split: int
    min_leaf: int
    min_weight: float
    min_gain: float
    max_leaves: int
    best_first: bool
    entropy: bool
    #: One uniform threshold for each axis, as in extra-trees.
    uniform: bool
    #: Whether rows must be counted apart from their weight.
    count_rows: bool
    #: A larger node is scored on this many of its rows. If a side then proves too small, it is searched again.
    sample_rows: int
    #: A node tries two thresholds on each axis that it sees, and another for each such share of the root's impurity
    #: that it holds, up to eight.
    threshold_share: float
    #: A node with less than that share, and at most this many rows, is *quick*. It and all below it try one threshold
    #: on each axis of a few blocks, and refine none. It may miss the only splits that leave `min_leaf` > 1 rows.
    quick_rows: int
    #: Refine a threshold whose split removes at least this share of the node's impurity.
    refine_above: float
    #: How far a threshold may lie from the middle of its gap, from 0 (not at all) to 1 (anywhere).
    jitter: float
    #: For boosting, whose later trees mend a rough split: best-first growth may go by sampled and rounded gains,
    #: `min_weight` holds only for the rows that are scored, and this weight is added to each side in a gain.
    rough: bool = False
    penalty: float = 0.0


class AxisSubsets(NamedTuple):
    """Which axes a node sees: `share` of those in the first `always` blocks and in `drawn` of the others."""

    #: A factor on each axis's gain; 0 for an axis that is never used.
    factors: F32
    #: The first axis of each block.
    blocks: I32
    always: int
    drawn: int
    share: float
    #: Subsets are drawn ahead and shared among small nodes: each one's blocks, their count, and their lanes' factors.
    #: Each one's first blocks come again after its last, so that a tile may start at any of them.
    drawn_blocks: I32
    drawn_sizes: I32
    drawn_factors: F32


class Batch(NamedTuple):
    """The rows of one node that are being scored, packed. A group is an output, or a class that is present."""

    rows: I32
    weight: F32
    #: For each output, one run of weight × (target - a value of the node's own).
    mass: F32
    #: For each row of the table, its rounded mass above its weight.
    words: I32
    #: The rows' values on the one axis that is being refined.
    values: F32
    #: Where each class's rows end.
    ends: I32
    #: Each group's mass over the node's weight.
    shares: F32
    #: The mass of each group, then the weight and count, of rows that lie left of all in the batch.
    base: F64
    #: A tile for each group and one for the weight; then the scratch of a search.
    sums: F32
    thresholds: F32
    #: Random factors and terms that place a threshold between two values. See `split._between_rows`.
    blends: F32
    #: `partition.DEALS`.
    deals: I32
    state: I64
    #: One number, which is 0 until the root has been collected.
    root_impurity: F64


class Rounding(NamedTuple):
    """How a batch's masses were rounded to `words`."""

    #: The low bits of a word, which hold the weight. 0 if the masses were not rounded.
    bits: int
    #: The square of a mass's unit.
    square: float


UNROUNDED = Rounding(0, 0.0)


class Node(NamedTuple):
    """The totals of a batch."""

    #: The rows that it holds, and those that it held before it was narrowed.
    size: int
    whole: int
    groups: int
    weight: float
    impurity: float
    #: The fewest of its rows that a side may have.
    least: float
