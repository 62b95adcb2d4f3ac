"""How kernels see arrays: as a flat pointer and a length.

Numba's own arrays carry a reference count, a shape and wrap-around for negative indices, which cost more
than the work on a small node. They also have a type for each layout and for read-only data, so a kernel
would compile again for Dask's buffers. A span has none of these. With `NUMBA_BOUNDSCHECK=1` every access
is checked.
"""

import operator
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numba.extending import lower_builtin as lower
from numba.extending import type_callable as typed

from daskrr.kernels.internals import cgutils

# A kernel's annotations are its one signature.
F32 = Annotated[np.ndarray, np.dtype(np.float32)]
F64 = Annotated[np.ndarray, np.dtype(np.float64)]
I32 = Annotated[np.ndarray, np.dtype(np.int32)]
I64 = Annotated[np.ndarray, np.dtype(np.int64)]

_BYTE_POINTER, _SIZE = ir.IntType(8).as_pointer(), cgutils.intp_t
_C_CONTIGUOUS = 0x38  # PyBUF_C_CONTIGUOUS


class Span(types.Type):
    def __init__(self, item: types.Type) -> None:
        self.item = item
        super().__init__(f"Span[{item}]")


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        super().__init__(manager, span, [("data", types.CPointer(span.item)), ("size", types.intp)])


def _make(context: Any, builder: Any, span: Span, data: Any, size: Any) -> Any:
    return context.make_tuple(builder, span, [data, size])


@unbox(Span)
def _unbox(span: Span, array: Any, c: Any) -> NativeValue:
    """Borrow the array's memory. The caller's reference keeps it alive for the call."""
    builder = c.builder
    view_type = ir.LiteralStructType([_BYTE_POINTER, _BYTE_POINTER, _SIZE, ir.ArrayType(_SIZE, 8)])  # Py_buffer
    view = cgutils.alloca_once(builder, view_type, zfill=True)
    int_type = ir.IntType(32)
    get = ir.FunctionType(int_type, [array.type, _BYTE_POINTER, int_type])
    release = ir.FunctionType(ir.VoidType(), [_BYTE_POINTER])
    opaque = builder.bitcast(view, _BYTE_POINTER)
    get = cgutils.get_or_insert_function(builder.module, get, "PyObject_GetBuffer")
    status = builder.call(get, [array, opaque, int_type(_C_CONTIGUOUS)])
    fields = builder.load(view)
    builder.call(cgutils.get_or_insert_function(builder.module, release, "PyBuffer_Release"), [opaque])
    data = builder.bitcast(builder.extract_value(fields, 0), c.context.get_data_type(span.item).as_pointer())
    size = builder.udiv(builder.extract_value(fields, 2), _SIZE(span.item.bitwidth // 8))
    return NativeValue(_make(c.context, builder, span, data, size), is_error=cgutils.is_not_null(builder, status))


def address_of(context: Any, builder: Any, span: Any, index: Any, count: int = 1) -> Any:
    """The address of `count` items from `index` on, for intrinsics."""
    if context.enable_boundscheck:
        beyond = builder.icmp_signed(">", builder.add(index, _SIZE(count)), builder.extract_value(span, 1))
        with cgutils.if_unlikely(builder, builder.or_(beyond, builder.icmp_signed("<", index, _SIZE(0)))):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


@typed(operator.getitem)
def _type_get(_: Any) -> Any:
    return lambda span, index: span.item if isinstance(span, Span) and isinstance(index, types.Integer) else None


@lower(operator.getitem, Span, types.Integer)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.load(address_of(context, builder, args[0], index))


@typed(operator.setitem)
def _type_set(_: Any) -> Any:
    return lambda span, index, value: types.none if isinstance(span, Span) else None


@lower(operator.setitem, Span, types.Integer, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    value = context.cast(builder, args[2], signature.args[2], signature.args[0].item)
    builder.store(value, address_of(context, builder, args[0], index))
    return context.get_dummy_value()


@typed(len)
def _type_len(_: Any) -> Any:
    return lambda span: types.intp if isinstance(span, Span) else None


@lower(len, Span)
def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@intrinsic
def tail(_: Any, span: Any, start: Any) -> Any:
    """`span[start:]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = builder.sub(builder.extract_value(args[0], 1), args[1])
        return _make(context, builder, span, address_of(context, builder, args[0], args[1], 0), size)

    return span(span, types.intp), emit


@intrinsic
def prefetch(_: Any, span: Any, index: Any) -> Any:
    """Start to bring `span[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTE_POINTER, int32, int32, int32])
        place = builder.bitcast(builder.gep(builder.extract_value(args[0], 0), [args[1]]), _BYTE_POINTER)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, int32(0), int32(3), int32(1)])

    return types.void(span, types.intp), emit


@intrinsic
def listed(_: Any, directory: Any, index: Any, item: Any) -> Any:
    """Array `index` of a `directory_of`, whose items are of the type `item`."""
    span = Span(item.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry = address_of(context, builder, args[0], builder.shl(args[1], _SIZE(1)), 2)
        data = builder.inttoptr(builder.load(entry), context.get_data_type(span.item).as_pointer())
        return _make(context, builder, span, data, builder.load(builder.gep(entry, [_SIZE(1)])))

    return span(directory, types.intp, item), emit


@intrinsic
def viewed(_: Any, words: Any, start: Any, size: Any, item: Any) -> Any:
    """`size` items of the type `item`, from `words[start]` on."""
    span = Span(item.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = address_of(context, builder, args[0], args[1], 0)
        return _make(
            context, builder, span, builder.bitcast(data, context.get_data_type(span.item).as_pointer()), args[2]
        )

    return span(words, types.intp, types.intp, item), emit


def directory_of(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Addresses and sizes, so that one call reads many arrays with no copy. The caller keeps the arrays alive."""
    if not all(array.flags.c_contiguous for array in arrays):
        raise ValueError("Kernels read C-ordered arrays only.")
    return np.array([(array.ctypes.data, array.size) for array in arrays], np.int64)
