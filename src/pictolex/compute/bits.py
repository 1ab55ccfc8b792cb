"""Picking the few high numbers out of a row, 64 at a time and without a branch for each.

Numba vectorises comparisons, but has no way to collect their results as bits. LLVM does that for any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

GROUP = 64


@intrinsic
def reaching(_: Any, values: Any, start: Any, limit: Any) -> Any:
    """Bit i says whether `values[start + i] >= limit`, or `>= limit[start + i]` if that is an array.

    All are float32. The arrays are contiguous, are read as flat, and must be padded to a whole GROUP.
    """

    def generate(context: Any, build: Any, _signature: Any, arguments: Any) -> Any:
        vector, int32 = ir.VectorType(ir.FloatType(), GROUP), ir.IntType(32)

        def loaded(kind: Any, array: Any) -> Any:
            first = build.gep(context.make_array(kind)(context, build, array).data, [arguments[1]])
            return build.load(build.bitcast(first, vector.as_pointer()), align=4)

        if isinstance(limit, types.Array):
            limits = loaded(limit, arguments[2])
        else:
            limits = build.insert_element(vector(None), arguments[2], int32(0))
            limits = build.shuffle_vector(limits, limits, ir.VectorType(int32, GROUP)(None))
        return build.bitcast(build.fcmp_ordered(">=", loaded(values, arguments[0]), limits), ir.IntType(GROUP))

    return types.int64(values, types.intp, limit if isinstance(limit, types.Array) else types.float32), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. `bits &= bits - 1` then clears it."""

    def generate(_context: Any, build: Any, _signature: Any, arguments: Any) -> Any:
        return build.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """How many of the lowest 32 bits are set."""

    def generate(_context: Any, build: Any, _signature: Any, arguments: Any) -> Any:
        return build.ctpop(arguments[0])

    return types.int32(types.uint32), generate
