"""Float32 vectors for Numba: a row of 8 lanes (a block of axes), and a tile of 4 rows.

LLVM splits a vector into whatever registers the CPU has (AVX-512, AVX2, NEON), so each kernel is written
once. Every operation is a plain IEEE one, lane by lane, so the result does not depend on that choice.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from daskrr.kernels.internals import cgutils
from daskrr.kernels.vectors.span import address_of

BLOCK = 8
#: A tile's sums and its thresholds then take 8 of AVX2's 16 registers.
TILE_ROWS = 4
LANES = BLOCK * TILE_ROWS

_F32, _I32 = ir.FloatType(), ir.IntType(32)
_INTEGERS, _ROW_OF_INTEGERS = ir.VectorType(_I32, LANES), ir.VectorType(_I32, BLOCK)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


TILE, ROW = Vector(LANES), Vector(BLOCK)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_F32, vector.lanes))


def padded(count: int) -> int:
    """`count`, rounded up to whole blocks."""
    return -(-count // BLOCK) * BLOCK


def _pointer(context: Any, builder: Any, span: Any, index: Any, lanes: int) -> Any:
    return builder.bitcast(address_of(context, builder, span, index, lanes), ir.VectorType(_F32, lanes).as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _spread(context: Any, builder: Any, kind: Any, value: Any, lanes: int) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, Vector):
        return _shuffle(builder, value, value, [lane % kind.lanes for lane in range(lanes)])
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(ir.VectorType(_F32, 1), ir.Undefined), number, _I32(0))
    return _shuffle(builder, first, first, [0] * lanes)


def _widest(*kinds: Any) -> Any:
    return max((kind for kind in kinds if isinstance(kind, Vector)), key=lambda kind: kind.lanes, default=None)


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Numbers and rows repeat to fill the result, as in NumPy."""
    lanes = signature.return_type.lanes
    return [_spread(context, builder, kind, value, lanes) for kind, value in zip(signature.args, args, strict=True)]


def _loader(vector: Vector) -> Any:
    def load(_: Any, span: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_pointer(context, builder, args[0], args[1], vector.lanes), align=4)

        return vector(span, types.intp), emit

    return intrinsic(load)


def _filler(vector: Vector) -> Any:
    def fill(_: Any, value: Any) -> Any:
        return vector(value), lambda *call: _operands(*call)[0]

    return intrinsic(fill)


load_tile, load_row = _loader(TILE), _loader(ROW)
as_tile, as_row = _filler(TILE), _filler(ROW)


@intrinsic
def store(_: Any, span: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, args[0], args[1], vector.lanes), align=4)

    return types.void(span, types.intp, vector), emit


@intrinsic
def stacked(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """A tile of four rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = [_shuffle(builder, args[i], args[i + 1], list(range(2 * BLOCK))) for i in (0, 2)]
        return _shuffle(builder, halves[0], halves[1], list(range(LANES)))

    return TILE(ROW, ROW, ROW, ROW), emit


@intrinsic
def where_le(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` where `left <= right`; `otherwise` elsewhere, and where either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _operands(context, builder, signature, args)
        return builder.select(builder.fcmp_ordered("<=", *operands[:2]), *operands[2:])

    return _widest(left, right, then, otherwise)(left, right, then, otherwise), emit


@intrinsic
def add_word_where_gt(_: Any, total: Any, left: Any, right: Any, word: Any) -> Any:
    """Add `word` where `left > right`. It and the lanes of `total` hold int32 bits, which `split_words` reads.

    This way round, x86 compares `left` straight from memory.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, left, right, word = _operands(context, builder, signature, args)
        total, word = builder.bitcast(total, _INTEGERS), builder.bitcast(word, _INTEGERS)
        added = builder.select(builder.fcmp_ordered(">", left, right), word, _INTEGERS(None))
        return builder.bitcast(builder.add(total, added), left.type)

    return TILE(TILE, left, right, types.float32), emit


@intrinsic
def split_words(_: Any, words: Any, bits: Any) -> Any:
    """The numbers in each int32 lane: above its lowest `bits`, and in those."""
    result = types.UniTuple(TILE, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shift = _spread(context, builder, types.float32, builder.bitcast(args[1], _F32), LANES)
        words, shift = (builder.bitcast(own, _INTEGERS) for own in (args[0], shift))
        low = builder.and_(words, builder.not_(builder.shl(_INTEGERS([-1] * LANES), shift)))
        return context.make_tuple(
            builder, result, [builder.sitofp(own, args[0].type) for own in (builder.ashr(words, shift), low)]
        )

    return result(TILE, types.int32), emit


@intrinsic
def signs(_: Any, row: Any) -> Any:
    """Each lane's sign, as a bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], _ROW_OF_INTEGERS)
        return builder.zext(
            builder.bitcast(builder.icmp_signed("<", bits, bits.type(None)), ir.IntType(BLOCK)), ir.IntType(64)
        )

    return types.int64(ROW), emit


@intrinsic
def permuted(_: Any, row: Any, order: Any) -> Any:
    """The row's lanes in an `order`, whose own lanes hold int32 bits. AVX2 does it in one instruction."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, order = args[0], builder.bitcast(args[1], _ROW_OF_INTEGERS)
        for lane in map(_I32, range(BLOCK)):
            value = builder.extract_element(args[0], builder.extract_element(order, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return ROW(ROW, ROW), emit


def _least_bits(compare: str) -> Any:
    def least(_: Any, one: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            bits = [builder.bitcast(own, _ROW_OF_INTEGERS) for own in args]
            return builder.bitcast(builder.select(getattr(builder, compare)("<", *bits), *bits), args[0].type)

        return ROW(ROW, ROW), emit

    return intrinsic(least)


#: The lesser of two rows' lanes, whose bits are read as integers.
least_signed, least_unsigned = _least_bits("icmp_signed"), _least_bits("icmp_unsigned")


@intrinsic
def peak(_: Any, vector: Any) -> Any:
    """The largest value and its first lane. No lane may be negative: the bits are compared as integers."""
    result = types.Tuple([types.float32, types.int64])

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.VectorType(_I32, vector.lanes))
        name = f"llvm.vector.reduce.smax.v{vector.lanes}i32"
        reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, [bits.type]), name)
        top = builder.bitcast(builder.call(reduce, [bits]), _F32)
        tops = builder.bitcast(_spread(context, builder, types.float32, top, vector.lanes), bits.type)
        mask = builder.bitcast(builder.icmp_signed("==", bits, tops), ir.IntType(vector.lanes))
        lane = builder.cttz(builder.zext(mask, ir.IntType(64)), ir.IntType(1)(1))
        return context.make_tuple(builder, result, [top, lane])

    return result(vector), emit


@intrinsic
def split_exponent(_: Any, tile: Any) -> Any:
    """`m` and `e` such that the tile is `m * 2**e`, with `m` between √½ and √2. For positive normal numbers."""
    result = types.UniTuple(TILE, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, shift = builder.bitcast(args[0], _INTEGERS), _INTEGERS([23] * LANES)
        exponent = builder.ashr(builder.sub(bits, _INTEGERS([0x3F3504F3] * LANES)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), args[0].type)
        return context.make_tuple(builder, result, [mantissa, builder.sitofp(exponent, args[0].type)])

    return result(TILE), emit


def _define(python_operator: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*_operands(context, builder, signature, args))

    type_callable(python_operator)(lambda _: lambda left, right: _widest(left, right))
    for pair in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(python_operator, *pair)(emit)


for _pair in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"), (operator.truediv, "fdiv"):
    _define(*_pair)
