"""Each row's *terms*: the weighted gradient of the loss for each output, and then the hessian for each."""

from typing import NamedTuple

import numpy as np

from daskrr.kernels.applying.link import exp
from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.vectors.span import F32, F64, I32, tail

SQUARED, PINBALL, HUBER, TWEEDIE, LOGISTIC, SOFTMAX = range(6)
#: No row asks for a larger change in log-odds than this, however sure and wrong its score is.
LONGEST_STEP = 10.0
#: Odds and ratios are held within e to this power, so that float32 holds their terms.
_LARGEST_LOG = 40.0


class Objective(NamedTuple):
    kind: int
    #: The quantile, the clip or the power.
    level: float
    #: Terms are in this unit, so that float32 holds them.
    unit: float
    #: Scores are measured from this constant for each output.
    start: F64


@Kernel
def take_steps(leaves: I32, steps: F64, outputs: int, before: F64, scores: F64) -> None:
    """Add each member's step for its leaf, in order. `leaves` is rows by members."""
    n_rows = len(scores) // outputs
    members = len(leaves) // n_rows
    for row in range(n_rows if outputs == 1 else 0):
        score = before[row]
        for member in range(members):
            score += steps[leaves[row * members + member]]
        scores[row] = score
    for row in range(n_rows if outputs > 1 else 0):
        own = tail(scores, row * outputs)
        for k in range(outputs):
            own[k] = before[row * outputs + k]
        for member in range(members):
            step = tail(steps, leaves[row * members + member] * outputs)
            for k in range(outputs):
                own[k] += step[k]


@Kernel
def set_terms(loss: Objective, y: F64, labels: I32, weight: F32, scores: F64, room: F64, terms: F32) -> None:
    """`room` is scratch of the scores' size. An empty `weight` is 1 throughout."""
    outputs, start, level, factor = len(loss.start), loss.start[0], loss.level, 1 / loss.unit
    n_rows = len(scores) // outputs
    if loss.kind == SOFTMAX:
        _softmax_terms(loss.start, labels, scores, room, terms)
    elif loss.kind == LOGISTIC:
        for row in range(n_rows):
            chance = 1 / (1 + exp(min(max(-start - scores[row], -_LARGEST_LOG), _LARGEST_LOG)))
            terms[2 * row], terms[2 * row + 1] = _class_terms(chance, labels[row] == 1)
    elif loss.kind == TWEEDIE:  # The hessian is its expected value.
        typical = exp(-start)
        for row in range(n_rows):
            score = min(max(scores[row], -_LARGEST_LOG), _LARGEST_LOG)
            hessian = exp(min(max((2 - level) * score, -_LARGEST_LOG), _LARGEST_LOG)) * factor
            terms[2 * row], terms[2 * row + 1] = hessian * (1 - y[row] * typical * exp(-score)), hessian
    elif loss.kind == HUBER:  # The hessian is that of reweighted least squares.
        for row in range(n_rows):
            excess = scores[row] - (y[row] - start)
            share = max(level / abs(excess), 1e-30) if abs(excess) > level else 1.0
            terms[2 * row], terms[2 * row + 1] = min(max(excess, -level), level) * factor, share
    elif loss.kind == PINBALL:
        for row in range(n_rows):
            excess = scores[row] - (y[row] - start)
            terms[2 * row], terms[2 * row + 1] = (excess > 0) * (1 - level) - (excess < 0) * level, 1
    else:
        for row in range(n_rows):
            terms[2 * row], terms[2 * row + 1] = (scores[row] - (y[row] - start)) * factor, 1
    if outputs == 1:
        for row in range(len(weight)):
            terms[2 * row], terms[2 * row + 1] = terms[2 * row] * weight[row], terms[2 * row + 1] * weight[row]
    for row in range(len(weight) if outputs > 1 else 0):
        for k in range(2 * outputs if weight[row] != 1 else 0):
            terms[2 * outputs * row + k] *= weight[row]


@inline
def _class_terms(chance: float, is_own: bool) -> tuple[float, float]:
    gradient = chance - is_own
    return gradient, max(chance * (1 - chance), abs(gradient) * (1 / LONGEST_STEP) + 1e-16)


@inline
def _softmax_terms(start: F64, labels: I32, scores: F64, odds: F64, terms: F32) -> None:
    """The exponentials have a loop of their own, which is vectorised however few the classes are."""
    classes = len(start)
    for row in range(len(labels)):
        own, highest = tail(odds, row * classes), -np.inf
        for k in range(classes):
            own[k] = score = start[k] + scores[row * classes + k]
            highest = max(highest, score)
        for k in range(classes):
            own[k] = max(own[k] - highest, -_LARGEST_LOG)
    for i in range(len(scores)):
        odds[i] = exp(odds[i])
    for row in range(len(labels)):
        own, out, total = tail(odds, row * classes), tail(terms, 2 * row * classes), 0.0
        for k in range(classes):
            total += own[k]
        factor = 1 / total
        for k in range(classes):
            out[k], out[classes + k] = _class_terms(own[k] * factor, k == labels[row])
