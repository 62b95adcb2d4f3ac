"""Float64 numbers to the float32 features that trees read."""

import numpy as np

from daskrr.kernels.compiler import Kernel
from daskrr.kernels.vectors.bits import MANTISSA, ONE_BITS, recast
from daskrr.kernels.vectors.span import F32, F64, tail

#: The rows of a table of constants, which has a column for each feature.
FILL, CENTRE, SPREAD, BEND, FACTOR, LOW, HIGH, CONSTANTS = range(8)


@Kernel
def scale(numbers: F64, row_step: int, column_step: int, constants: F64, out: F32, width: int) -> bool:
    """Fill gaps, centre, divide, squash and clip. Returns whether all numbers were finite or NaN.

    Past `BEND`, the slope halves each time the value doubles. That is a logarithm read off the float's own
    bits: exact, increasing and invertible on any CPU.
    """
    n, finite = len(constants) // CONSTANTS, True
    for row in range(len(out) // width):
        source, target = tail(numbers, row * row_step), tail(out, row * width)
        for j in range(n):
            value = source[j * column_step]
            finite &= abs(value) != np.inf
            value = value if value == value else constants[FILL * n + j]
            value = (value - constants[CENTRE * n + j]) / constants[SPREAD * n + j]
            bend = constants[BEND * n + j]
            if abs(value) > bend:
                value = np.copysign(bend * (recast(1 + abs(value) / bend) - ONE_BITS) / MANTISSA, value)
            target[j] = min(max(value * constants[FACTOR * n + j], constants[LOW * n + j]), constants[HIGH * n + j])
        for j in range(n, width):
            target[j] = 0
    return finite


@Kernel
def widen_range(features: F32, width: int, low: F32, high: F32) -> None:
    for row in range(len(features) // width):
        values = tail(features, row * width)
        for j in range(width):
            low[j], high[j] = min(low[j], values[j]), max(high[j], values[j])
