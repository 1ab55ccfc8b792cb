"""A vector of float32 lanes as a Numba value, on any processor.

Left to itself, the compiler will not keep a block of sums in registers across a loop of a few hundred numbers.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes()


def _pointer(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
    """The lanes at `matrix[row, column:]`. The last lane's place is the one that a bounds check sees."""
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, build, arguments[0])
    row, column = (context.cast(build, arguments[at], signature.args[at], types.intp) for at in (1, 2))
    last = [row, build.add(column, column.type(LANES - 1))]
    end = cgutils.get_item_pointer(context, build, kind, matrix, last, boundscheck=context.enable_boundscheck)
    return build.bitcast(build.gep(end, [column.type(1 - LANES)]), _VECTOR.as_pointer())


def _call(build: Any, name: str, result: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return build.call(
        cgutils.get_or_insert_function(build.module, kind, f"llvm.{name}.v{LANES}f32"), arguments, fastmath=("fast",)
    )


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        return build.load(_pointer(context, build, signature, arguments), align=4)

    return _lanes(matrix, row, column), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> None:
        build.store(arguments[3], _pointer(context, build, signature, arguments), align=4)

    return types.void(matrix, row, column, value), generate


@intrinsic
def fill(_: Any, number: Any) -> Any:
    def generate(_context: Any, build: Any, _signature: Any, arguments: Any) -> Any:
        first = build.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return build.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""
    return _lanes(a, b, c), lambda _context, build, _signature, arguments: _call(build, "fmuladd", _VECTOR, arguments)


@intrinsic
def add_clipped(_: Any, a: Any, b: Any, low: Any, high: Any) -> Any:
    """a + b, with b held between `low` and `high`."""

    def generate(_context: Any, build: Any, _signature: Any, arguments: Any) -> Any:
        a, b, low, high = arguments
        return build.fadd(a, _call(build, "minnum", _VECTOR, [_call(build, "maxnum", _VECTOR, [b, low]), high]))

    return _lanes(a, b, low, high), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    def generate(_context: Any, build: Any, _signature: Any, arguments: Any) -> Any:
        return _call(build, "vector.reduce.fadd", ir.FloatType(), [ir.FloatType()(-0.0), arguments[0]])

    return types.float32(value), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(_context: Any, build: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(build, instruction)(*arguments, flags=["contract"])

        return _lanes(a, b), generate

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
