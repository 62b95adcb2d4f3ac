"""Exponentials and logarithms of arrays, with the same bits on every CPU. NumPy's own differ in the last one."""

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.vectors.bits import MANTISSA, ONE_BITS, log2, recast
from daskrr.kernels.vectors.span import F64, tail

_LN2 = 0.6931471805599453
#: In logarithms, for calibrated probabilities.
LONGEST_ODDS = 20.0


@inline
def exp(value: float) -> float:
    """To about 1e-13. The value is first clipped to ±700, so the result is a normal number."""
    value = min(max(value, -700.0), 700.0)
    doublings = np.floor(value * (1 / _LN2) + 0.5)
    rest, series = value - doublings * _LN2, 1.0
    for power in range(11, 0, -1):
        series = 1 + series * (rest * (1 / power))
    return series * recast(ONE_BITS + np.int64(doublings) * MANTISSA)


@inline
def log(value: float) -> float:
    """For positive normal numbers."""
    return log2(value) * _LN2


@Kernel
def exponentiate(values: F64) -> None:
    for i in range(len(values)):
        values[i] = exp(values[i])


@Kernel
def take_logarithms(values: F64) -> None:
    for i in range(len(values)):
        values[i] = log(values[i])


def exponential(values: np.ndarray) -> np.ndarray:
    exponentiate(found := np.array(values, np.float64, order="C"))
    return found


def logarithm(values: np.ndarray) -> np.ndarray:
    take_logarithms(found := np.array(values, np.float64, order="C"))
    return found


def logistic(scores: np.ndarray) -> np.ndarray:
    return 1 / (1 + exponential(-scores))


def softmax(scores: np.ndarray, axis: int) -> np.ndarray:
    shares = np.subtract(scores, scores.max(axis, keepdims=True), order="C")
    exponentiate(shares)
    shares /= shares.sum(axis, keepdims=True)
    return shares


@Kernel
def calibrate(constants: F64, shares: F64) -> None:
    """Take each row's shares `p` to probabilities that go with `(p + floor) ** power * exp(bias)`.

    `constants` has the power, each class's floor, and each one's bias. No probability is 0, or 1 beside another.
    """
    classes, power = len(constants) // 2, constants[0]
    for row in range(len(shares) // classes):
        own = tail(shares, row * classes)
        for k in range(classes):  # On this grid, the rounding of what follows can't turn a rise into a fall.
            own[k] = np.floor(own[k] * 2.0**30 + 0.5) * 2.0**-30 + constants[1 + k]
    for i in range(len(shares)):
        shares[i] = power * log(shares[i])
    for row in range(len(shares) // classes):
        own, highest = tail(shares, row * classes), -np.inf
        for k in range(classes):
            own[k] += constants[1 + classes + k]
            highest = max(highest, own[k])
        for k in range(classes):
            own[k] = max(own[k] - highest, -LONGEST_ODDS)
    for i in range(len(shares)):
        shares[i] = exp(shares[i])
    for row in range(len(shares) // classes):
        own, total = tail(shares, row * classes), 0.0
        for k in range(classes):
            total += own[k]
        for k in range(classes):
            own[k] /= total
