"""All that decides a round of boosting, besides the shards and the earlier rounds."""

from dataclasses import dataclass

from daskrr.learn.boosting.losses import Loss
from daskrr.learn.plan import Plan
from daskrr.table.aside import Aside

#: A stage's members are grown on the same gradients, so their steps add up. Together they take at most this much.
_STAGE_RATE = 0.5
_WIDEST_STAGE = 8


@dataclass(frozen=True, eq=False)
class RoundPlan:
    plan: Plan
    loss: Loss
    rate: float
    #: The most leaves of a tree; None for no limit.
    leaves: int | None
    #: A tree draws this share of the rows of so many shards.
    subsample: float
    drawn_shards: int
    #: The rows that take no part.
    aside: Aside

    @property
    def width(self) -> int:
        """The members in a stage: a power of two, which shares out evenly among threads."""
        return min(1 << (max(int(_STAGE_RATE / self.rate), 1).bit_length() - 1), _WIDEST_STAGE)

    def shards_of(self, index: int) -> list[int]:
        """Those that this round's tree draws from."""
        return [(index * self.drawn_shards + own) % self.plan.n_shards for own in range(self.drawn_shards)]

    def whole_stages(self, count: int) -> int:
        """So many rounds, and the rest of their last stage."""
        return -(-count // self.width) * self.width

    @property
    def outputs(self) -> int:
        return len(self.loss.start)

    @property
    def first_output(self) -> int:
        """The first of two classes keeps a score of 0."""
        return int(self.loss.link == "logistic")
