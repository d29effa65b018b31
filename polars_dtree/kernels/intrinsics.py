"""Machine operations that Numba does not offer."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _element(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def load(_: Any, address: Any, index: Any, dtype: Any) -> Any:
    """Element `index` of the buffer of `dtype` that starts at `address`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], context.get_data_type(dtype.dtype).as_pointer())
        return builder.load(builder.gep(pointer, [args[1]]), align=1)

    return dtype.dtype(types.int64, types.int64, dtype), generate


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    """The 64 bits of a float, as an integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(64))

    return types.int64(types.float64), generate


@intrinsic
def float_of(_: Any, bits: Any) -> Any:
    """The float that has these 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), generate


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """The bits needed to write an integer, read as unsigned."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), generate


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """The place of the lowest bit that is 1."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def fetch_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Atomically add to `counters[index]`, and return what it held."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _element(context, builder, counters, args[0], args[1])
        return builder.atomic_rmw("add", pointer, args[2], "monotonic")

    return types.int64(counters, types.int64, types.int64), generate


@intrinsic
def load_shared(_: Any, counters: Any, index: Any) -> Any:
    """Read `counters[index]` afresh: a plain read may be hoisted out of its loop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _element(context, builder, counters, args[0], args[1])
        return builder.load_atomic(pointer, "monotonic", 8)

    return types.int64(counters, types.int64), generate


@intrinsic
def add_four(_: Any, array: Any, index: Any, addends: Any) -> Any:
    """Add four floats to `array[index : index + 4]` in one vector instruction."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = ir.VectorType(ir.DoubleType(), 4)
        vector = vector_type(ir.Undefined)
        for lane, addend in enumerate(cgutils.unpack_tuple(builder, args[2])):
            vector = builder.insert_element(vector, addend, ir.IntType(32)(lane))
        pointer = _element(context, builder, array, args[0], args[1])
        pointer = builder.bitcast(pointer, vector_type.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=8), vector), pointer, align=8)

    return types.void(array, types.int64, types.UniTuple(types.float64, 4)), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start bringing an address into the cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flag, pointer = ir.IntType(32), cgutils.voidptr_t
        function_type = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(args[0], pointer), flag(0), flag(3), flag(1)])

    return types.void(types.int64), generate
