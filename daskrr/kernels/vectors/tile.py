"""Float32 vectors for Numba: a tile of 64 lanes (8 thresholds by 8 axes), and a row of 8.

LLVM splits a vector into whatever registers the CPU has (AVX-512, AVX2, NEON), so each kernel is written
once. Every operation is a plain IEEE one, lane by lane, so the result does not depend on that choice.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from daskrr.kernels.internals import cgutils
from daskrr.kernels.internals import target as compiled_for
from daskrr.kernels.vectors.span import address_of

BLOCK = 8
THRESHOLDS = 8
LANES = BLOCK * THRESHOLDS

_F32, _I32 = ir.FloatType(), ir.IntType(32)
_INTEGERS = ir.VectorType(_I32, LANES)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


#: How many rows are partitioned at once.
RUN = 16
TILE, ROW, RUN_OF_ROWS = Vector(LANES), Vector(BLOCK), Vector(RUN)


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


load_tile, load_row, load_run = _loader(TILE), _loader(ROW), _loader(RUN_OF_ROWS)
as_tile, as_row, as_run = _filler(TILE), _filler(ROW), _filler(RUN_OF_ROWS)


@intrinsic
def store(_: Any, span: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, args[0], args[1], vector.lanes), align=4)

    return types.void(span, types.intp, vector), emit


@intrinsic
def load_picked(_: Any, span: Any, width: Any, picked: Any, nudge: Any) -> Any:
    """A tile of the 8 rows at `span[picked[k] * width]`, every other one less `nudge` times its size."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = []
        for k in range(THRESHOLDS):
            row = builder.sext(builder.load(address_of(context, builder, args[2], args[1].type(k))), args[1].type)
            parts.append(builder.load(_pointer(context, builder, args[0], builder.mul(row, args[1]), BLOCK), align=4))
        nudge, kind = _spread(context, builder, types.float32, args[3], BLOCK), parts[0].type
        size = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), f"llvm.fabs.v{BLOCK}f32")
        for k in range(1, THRESHOLDS, 2):  # A zero must move too.
            step = builder.fmul(builder.fadd(builder.call(size, [parts[k]]), kind([1e-23] * BLOCK)), nudge)
            parts[k] = builder.fsub(parts[k], step)
        while len(parts) > 1:
            order = list(range(2 * parts[0].type.count))
            parts = [_shuffle(builder, parts[i], parts[i + 1], order) for i in range(0, len(parts), 2)]
        return parts[0]

    return TILE(span, types.intp, picked, types.float32), emit


@intrinsic
def where_le(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` where `left <= right`; `otherwise` elsewhere, and where either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _operands(context, builder, signature, args)
        return builder.select(builder.fcmp_ordered("<=", *operands[:2]), *operands[2:])

    return _widest(left, right, then, otherwise)(left, right, then, otherwise), emit


@intrinsic
def add_word_where_le(_: Any, total: Any, left: Any, right: Any, word: Any) -> Any:
    """Add `word` where `left <= right`. It and the lanes of `total` hold int32 bits, which `split_words` reads."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, left, right, word = _operands(context, builder, signature, args)
        total, word = builder.bitcast(total, _INTEGERS), builder.bitcast(word, _INTEGERS)
        added = builder.select(builder.fcmp_ordered("<=", left, right), word, _INTEGERS(None))
        return builder.bitcast(builder.add(total, added), left.type)

    return TILE(TILE, left, right, types.float32), emit


@intrinsic
def lift_words(_: Any, words: Any, bits: Any) -> Any:
    """Each int32 lane plus itself shifted up by `bits`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, shift = _words_and_shift(context, builder, *args)
        return builder.bitcast(builder.add(words, builder.shl(words, shift)), args[0].type)

    return TILE(TILE, types.int32), emit


def _words_and_shift(context: Any, builder: Any, words: Any, bits: Any) -> list[Any]:
    shift = _spread(context, builder, types.float32, builder.bitcast(bits, _F32), LANES)
    return [builder.bitcast(own, _INTEGERS) for own in (words, shift)]


@intrinsic
def split_words(_: Any, words: Any, bits: Any) -> Any:
    """The numbers in each int32 lane: above its lowest `bits`, and in those."""
    result = types.UniTuple(TILE, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, shift = _words_and_shift(context, builder, *args)
        low = builder.and_(words, builder.not_(builder.shl(_INTEGERS([-1] * LANES), shift)))
        return context.make_tuple(
            builder, result, [builder.sitofp(own, args[0].type) for own in (builder.ashr(words, shift), low)]
        )

    return result(TILE, types.int32), emit


@intrinsic
def deal_run(_: Any, values: Any, threshold: Any, rows: Any, target: Any, left: Any, right: Any) -> Any:
    """Write the first 16 `rows` up from `target[left]` or down from `target[right]`, and count the left ones.

    It writes 16 places at each end, whatever the counts, so at least 32 must be free.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.fcmp_ordered("<=", args[0], _spread(context, builder, types.float32, args[1], RUN))
        # Only AVX-512 has the instruction at this width, and LLVM's stand-in for it is wrong on ARM with SVE.
        has_compress = "+avx512f" in "".join(compiled_for())
        return (_deal_packed if has_compress else _deal_singly)(context, builder, mask, *args[2:])

    return types.int64(RUN_OF_ROWS, types.float32, rows, target, types.intp, types.intp), emit


def _deal_packed(context: Any, builder: Any, mask: Any, rows: Any, target: Any, left: Any, right: Any) -> Any:
    kind = ir.VectorType(_I32, RUN)

    def place(span: Any, index: Any) -> Any:
        return builder.bitcast(address_of(context, builder, span, index, RUN), kind.as_pointer())

    function = ir.FunctionType(kind, [kind, mask.type, kind])
    pack = cgutils.get_or_insert_function(builder.module, function, f"llvm.experimental.vector.compress.v{RUN}i32")
    run = builder.load(place(rows, left.type(0)), align=4)
    lefts, rights = (builder.call(pack, [run, side, kind(ir.Undefined)]) for side in (mask, builder.not_(mask)))
    builder.store(lefts, place(target, left), align=4)
    rights = _shuffle(builder, rights, rights, list(range(RUN))[::-1])
    builder.store(rights, place(target, builder.sub(right, right.type(RUN - 1))), align=4)
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(RUN)), left.type))


def _deal_singly(context: Any, builder: Any, mask: Any, rows: Any, target: Any, left: Any, right: Any) -> Any:
    """Each row is written at both ends, and only the end that it belongs to moves on."""
    bits, count = builder.zext(builder.bitcast(mask, ir.IntType(RUN)), left.type), left.type(0)
    for lane in map(left.type, range(RUN)):
        row = builder.load(address_of(context, builder, rows, lane))
        builder.store(row, address_of(context, builder, target, builder.add(left, count)))
        builder.store(row, address_of(context, builder, target, builder.add(builder.sub(right, lane), count)))
        count = builder.add(count, builder.and_(builder.lshr(bits, lane), left.type(1)))
    return count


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
