"""Exponentials and logarithms of arrays, with the same bits on every CPU. NumPy's own differ in the last one."""

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.vectors.bits import MANTISSA, ONE_BITS, log2, recast
from daskrr.kernels.vectors.span import F64

_LN2 = 0.6931471805599453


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
