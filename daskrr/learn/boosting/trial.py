"""Trial fits on most of a small table, which choose the size of the trees and how far to go."""

import math
from dataclasses import dataclass, replace

from daskrr.execution.runner import Handle, Runner, fetch
from daskrr.learn.boosting.curves import Curve, Scoring
from daskrr.learn.boosting.rounds import RoundPlan
from daskrr.learn.boosting.scores import SERIAL
from daskrr.learn.boosting.sequence import Sequence
from daskrr.model.boosted import BoostedModel
from daskrr.table.encoded import Encoded

#: The sizes of tree that are tried.
LEAVES = 96, 16
#: One size wins outright if its error is lower by this share. Closer than that, the choice falls between them.
_CLEAR_LEAD = 0.02
#: A trial's rate is its length so far over `_RISE`, within these bounds, so that a long way takes few rounds.
_RATES, _RISE = (0.1, 0.4), 30
_MOST_ROUNDS, _JUDGED_EVERY = 160, 4
#: It ends at this factor on the best length so far, plus this much.
_PAST_BEST = 1.4, 1.5


@dataclass(frozen=True)
class Trial:
    leaves: int | None
    #: The summed rates of the rounds up to the lowest error, and that error.
    length: float
    error: float


@dataclass(frozen=True, eq=False)
class Judging:
    bare: BoostedModel
    rows: Encoded
    scoring: Scoring | None


def best_trial(runner: Runner, shards: list[Handle], candidates: list[RoundPlan], judging: Judging) -> Trial:
    """Of one or two. On one shard each is a task."""
    if len(shards) > 1:
        found = [_try(shards, rounds, judging, runner) for rounds in candidates]
    else:
        found = fetch(runner, "trial", _try, [(shards, rounds, judging) for rounds in candidates])
    one, other = found[0], found[-1]
    lead = (other.error - one.error) / (abs(other.error) or 1)
    if not (one.leaves and other.leaves and abs(lead) < _CLEAR_LEAD):
        return min(found, key=lambda own: own.error)
    share = 0.5 + lead / (2 * _CLEAR_LEAD)
    leaves = round(one.leaves**share * other.leaves ** (1 - share))
    return Trial(leaves, round(one.length**share * other.length ** (1 - share), 6), one.error)


def _try(shards: list[Handle], rounds: RoundPlan, judging: Judging, runner: Runner = SERIAL) -> Trial:
    sequence = Sequence(runner, shards, None)
    curve = Curve(SERIAL, [judging.rows], rounds.loss, judging.scoring, _JUDGED_EVERY)
    best, length = Trial(rounds.leaves, _RATES[0], math.inf), 0.0
    while length < _PAST_BEST[0] * best.length + _PAST_BEST[1] and (done := len(sequence.members)) < _MOST_ROUNDS:
        rounds = replace(rounds, rate=min(max(length / _RISE, _RATES[0]), _RATES[1]))
        while len(sequence.members) < done + _JUDGED_EVERY:
            sequence.extend(rounds, done + _JUDGED_EVERY)
        curve.add(judging.bare, sequence.members[done:])
        length += _JUDGED_EVERY * rounds.rate
        best = Trial(rounds.leaves, length, curve.errors[-1]) if curve.errors[-1] < best.error else best
    return best
