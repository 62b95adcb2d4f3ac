"""All that decides a member, besides its shard and its number."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from daskrr.kernels.vectors.tile import padded
from daskrr.learn.bags import Bag, Bagging, draw_bag, draw_by_row
from daskrr.learn.left_out import Folds
from daskrr.learn.monotonic import Constraints
from daskrr.learn.shard import Shard
from daskrr.model.tree import NO_INTEGERS, NO_SPLITS
from daskrr.table.hashing import hash_rows
from daskrr.table.scaling import Scaling

#: `min_samples_leaf="auto"` keeps a member under about this many leaves.
AUTO_LEAVES = 100_000
EXACT_CRITERIA = ("absolute_error", "poisson")


@dataclass(frozen=True)
class TreeParameters:
    """The estimator's parameters that shape a member, with scikit-learn's meanings."""

    rotation: Literal["guided", "haar", "none"] = "guided"
    splitter: Literal["sampled", "random", "best"] = "sampled"
    criterion: str = "squared_error"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float | str = "auto"
    max_leaf_nodes: int | None = None
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    max_features: float | str | None = "auto"
    ccp_alpha: float = 0.0
    bagging: Bagging = field(default_factory=Bagging)
    monotonic_cst: Constraints = None
    #: How many of its targets a leaf keeps in place of their mean.
    points: int = 0

    @property
    def entropy(self) -> bool:
        return self.criterion in ("entropy", "log_loss")

    @property
    def exact(self) -> bool:
        """Whether scikit-learn's builder grows the trees."""
        return self.splitter == "best" or self.criterion in EXACT_CRITERIA

    @property
    def free(self) -> bool:
        """Whether the pilot chooses the leaf size, and nothing else limits a tree."""
        limited = self.max_depth or self.max_leaf_nodes or self.min_impurity_decrease or self.min_weight_fraction_leaf
        return self.rotation == "guided" and self.min_samples_leaf == "auto" and not (limited or self.exact)

    @property
    def scaling(self) -> Scaling:
        """A uniform threshold and an exact tree's ties both depend on the user's own scale."""
        return "raw" if self.rotation == "none" and (self.exact or self.splitter == "random") else "robust"


def as_rows(size: float, n_rows: int) -> int:
    """A count as it is; a float as that share of the rows."""
    return size if isinstance(size, int) else math.ceil(size * n_rows)


@dataclass(frozen=True)
class Style:
    """How a member searches, where the user has not said."""

    #: The share of the axes that a node sees.
    share: float = 1.0
    #: The factor on a mixture's gain.
    discount: float = 1.0
    #: These four are as in `kernels.growing.records.SplitRules`.
    threshold_share: float = 1e-12
    quick_rows: int = 0
    refine_above: float = 0.0
    jitter: float = 0.0
    #: On a wide table, how many blocks a node draws besides the favoured ones. 0 for all.
    blocks: int = 0
    #: How many of a guided frame's mixtures come from regressions.
    fitted: int = 0


@dataclass(frozen=True, eq=False)
class PilotResult:
    """What the pilot found."""

    #: Each feature's part in the target, which decides its share of a mixture's gain.
    relevance: np.ndarray
    leaf_size: int = 1
    #: In rows. See `learn.leaves.shrunk`.
    shrinkage: float = 0.0
    #: The variance that a forest leaves, summed over outputs or classes; None if no tree was tried.
    noise: float | None = None
    #: Whether rows have copies, which must share a fold.
    has_copies: bool = False
    #: Members take these in turn.
    styles: tuple[Style, ...] = (Style(),)
    #: The features that mixtures are made of, and a matrix that takes a random direction to a mixture of them.
    columns: np.ndarray = field(default_factory=lambda: NO_INTEGERS)
    stretch: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    #: Mixtures that regressions found, one in each row.
    fitted: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    #: The splits that every member starts with. See `learn.rare`.
    rare: np.ndarray = field(default_factory=lambda: NO_SPLITS)
    #: For boosting, if a trial chose them: the sum of all rounds' rates, and the most leaves of a tree.
    length: float = 0.0
    leaves: int = 0


@dataclass(frozen=True, eq=False)
class Plan:
    trees: TreeParameters
    pilot: PilotResult
    seed: int
    #: Which features vary in training, and may be used.
    varied: np.ndarray
    n_columns: int
    table_rows: int
    n_shards: int = 1
    #: The weight of each class's rows, or of all rows, and whether rows differ in weight.
    totals: np.ndarray = field(default_factory=lambda: np.ones(1))
    uneven: bool = False
    #: The rows of the smallest class, or all rows.
    rarest_rows: int = 1
    #: As `learn.monotonic.feature_signs` gives them.
    signs: np.ndarray = field(default_factory=lambda: NO_INTEGERS)

    @property
    def width(self) -> int:
        return padded(len(self.varied))

    @property
    def compact(self) -> bool:
        """Whether a forest's leaves are float32. Scaling such shares to sum to 1 could break a constraint by a bit."""
        return not (self.trees.exact or len(self.signs) or self.trees.points)

    def in_cells(self, bagging: Bagging) -> bool:
        """Whether a member with such a bag needs more rows than a shard has."""
        return self.n_shards > 1 and bagging.size(self.table_rows) > self.table_rows // self.n_shards

    @property
    def bag_size(self) -> int:
        """The rows that a member draws in all its cells, and so about their weight."""
        return min(self.trees.bagging.size(self.table_rows), self.table_rows)

    def bag_in_cell(self, shard: Shard, index: int, bagging: Bagging) -> Bag:
        seed = self.seed_for(index, 1)
        bag = draw_by_row(shard, bagging, self.table_rows, self.totals, self.uneven, seed)
        return self._less_fold(bag, shard, index, bagging)

    def rng_for(self, index: int, purpose: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, index, purpose])

    def seed_for(self, *key: int) -> int:
        """63 bits, for a kernel's own generator. NumPy's take longer to start than a small tree takes to grow."""
        return (
            int.from_bytes(hashlib.blake2b(" ".join(map(str, (self.seed, *key))).encode(), digest_size=8).digest()) >> 1
        )

    def bag_for(self, shard: Shard, index: int, bagging: Bagging | None = None) -> Bag:
        """From a stream of its own, so that out-of-bag scoring can draw it again."""
        bagging = bagging or self.trees.bagging
        bag = self._less_fold(
            whole := draw_bag(shard, bagging, self.table_rows, lambda: self.rng_for(index, 1)), shard, index, bagging
        )
        return bag if len(bag.used) else whole

    def folds(self, bagging: Bagging) -> Folds:
        return Folds.of(bagging.calibrates, self.table_rows, self.rarest_rows, self.seed_for(11))

    def row_numbers(self, shard: Shard) -> np.ndarray:
        """For hashing. A lone shard's rows go by their places, so rows of weight 0 have no say."""
        if self.pilot.has_copies:
            return hash_rows((own.astype(np.float64) for own in shard.data.features.T), len(shard))
        return np.arange(len(shard)) if self.n_shards == 1 else shard.data.rows

    def _less_fold(self, bag: Bag, shard: Shard, index: int, bagging: Bagging) -> Bag:
        if not bagging.calibrates or not (left_out := (folds := self.folds(bagging)).left_out_by(index)):
            return bag
        kept = np.ones(folds.count + 1, bool)
        kept[left_out] = False
        if folds not in shard.folds:
            shard.folds[folds] = folds.of_rows(self.row_numbers(shard))
        return replace(bag, used=bag.used.compress(kept.take(shard.folds[folds].take(bag.used))))

    def style_for(self, index: int) -> Style:
        return self.pilot.styles[index * 7 % len(self.pilot.styles)]  # The stride mixes them from the start.

    def leaf_size(self, n_rows: int) -> int:
        """`min_samples_leaf` for a tree on `n_rows`. Leaves hold about 1.4 times that many on average."""
        size = self.trees.min_samples_leaf
        if not isinstance(size, str):
            return as_rows(size, n_rows)
        drawn = min(n_rows, self.trees.bagging.size(self.table_rows))
        return max(self.pilot.leaf_size, math.ceil(drawn / AUTO_LEAVES / 1.25))

    def share(self, style: Style) -> float:
        """The share of its axes that a node sees. `max_features` counts in the user's columns."""
        wanted, p = self.trees.max_features, self.n_columns
        if wanted == "auto":
            return style.share
        if isinstance(wanted, str):
            return max(1, int(math.sqrt(p) if wanted == "sqrt" else math.log2(p))) / p
        if isinstance(wanted, int):
            return min(1.0, wanted / p)
        return 1.0 if wanted is None else max(1, int(wanted * p)) / p
