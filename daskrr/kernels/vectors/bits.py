"""Scalar arithmetic that gives the same bits on every CPU: reinterpretation, logarithms and random numbers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from daskrr.kernels.compiler import inline
from daskrr.kernels.vectors.span import I64

_TWINS = {types.float32: types.int32, types.float64: types.int64}
_TWINS |= {integer: real for real, integer in _TWINS.items()}
ONE_BITS = 0x3FF0000000000000
MANTISSA = 1 << 52


@intrinsic
def recast(_: Any, value: Any) -> Any:
    """A float's bits as an integer of the same width, or the reverse."""
    twin = _TWINS[value]
    return twin(value), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(twin))


@intrinsic
def choose(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise` with no branch, for conditions that follow the data."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = types.unliteral(then)
    return kind(types.boolean, kind, kind), emit


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@inline
def log2(value: float) -> float:
    """For positive normal numbers, to about 1e-12."""
    exponent = (recast(value * 2.0**0.5) - ONE_BITS) >> 52
    near_one = recast(recast(value) - exponent * MANTISSA)
    ratio = (near_one - 1) / (near_one + 1)
    series = 0.0
    for power in range(13, 0, -2):
        series = series * ratio * ratio + 1 / power
    return exponent + series * ratio * 2.8853900817779268  # 2 / ln 2


@inline
def random_word(state: I64) -> int:
    """64 bits from a linear congruential generator. Its low half alone would have short periods."""
    state[0] = np.uint64(state[0]) * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state[0] ^ ((state[0] >> 32) & 0xFFFFFFFF)


@inline
def random_bits(state: I64) -> int:
    """31 bits."""
    return (random_word(state) >> 33) & 0x7FFFFFFF


@inline
def random_below(state: I64, limit: int) -> int:
    return (random_bits(state) * limit) >> 31


@inline
def random_unit(state: I64) -> float:
    return (random_bits(state) + 0.5) * 2.0**-31


@inline
def hashed_unit(number: int, seed: int) -> float:
    """In [0, 1), by SplitMix64's hash."""
    mixed = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(mixed >> np.uint64(11))) * 2.0**-53


@inline
def random_normal(state: I64) -> float:
    """By Marsaglia's polar method."""
    while True:
        u, v = 2 * random_unit(state) - 1, 2 * random_unit(state) - 1
        radius = u * u + v * v
        if radius < 1:
            return u * np.sqrt(-1.3862943611198906 * log2(radius) / radius)  # 2 ln 2


@intrinsic
def mask_of(_: Any, condition: Any) -> Any:
    """All ones if `condition`, or else 0. Empty assembly hides where it came from, or LLVM would branch on it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = context.get_value_type(types.int64)
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [builder.sext(args[0], word)], False)

    return types.int64(types.boolean), emit
