"""Fixed-length SIMD vectors for compiled loops.

They are LLVM's generic vectors, which it splits into the registers of any CPU, so each loop is
written once for all CPUs. Operators take a vector on the left, and a vector or a number on
the right. Loads and stores index a C-contiguous array as if it were flat, and obey Numba's
bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .jit import helper

_INT32 = ir.IntType(32)
_REORDER = ("reassoc", "contract", "nsz")


class Vector(types.Type):
    """Numba's type for `lanes` numbers of one `dtype`."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def call(builder: Any, name: str, result: Any, arguments: list[Any], **flags: Any) -> Any:
    """Emit a call to one of LLVM's intrinsics."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **flags)


def pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit a shuffle: the given lanes of two concatenated vectors."""
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def concatenate(builder: Any, parts: list[Any]) -> Any:
    """Emit the concatenation of 2ⁿ vectors of one type."""
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [pick(builder, a, b, lanes) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    value = context.cast(builder, value, kind, vector.dtype)
    single = builder.insert_element(context.get_value_type(vector)(ir.Undefined), value, _INT32(0))
    return pick(builder, single, single, [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(array.data, [index]), pointer)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """``array.flat[index : index + lanes]``; `lanes` is a constant."""
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, index, lanes), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """``array.flat[index : index + lanes] = vector``."""
    if array.dtype != vector.dtype or array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return types.void(array, index, vector), emit


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, lanes: Any) -> Any:
    """Broadcast a number to every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(value, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[0], value, vector)

    return vector(value, lanes), emit


@intrinsic
def join(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Concatenate four vectors of one type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return concatenate(builder, list(values))

    return Vector(a.dtype, 4 * a.lanes)(a, b, c, d), emit


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Cast every lane: float32 to int32 (truncating), or an integer to any other type."""
    result = Vector(dtype.dtype, vector.lanes)
    if vector.is_float or result.is_float:
        instruction = "fptosi" if vector.is_float else "sitofp" if vector.dtype.signed else "uitofp"
    else:
        widen = "sext" if vector.dtype.signed else "zext"
        instruction = "trunc" if result.dtype.bitwidth < vector.dtype.bitwidth else widen

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


def shuffle(order: Any) -> Any:
    """Make the function that returns ``concatenate([first, second])[order]``."""

    def choose(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return pick(builder, values[0], values[1], [int(lane) for lane in order])

        return Vector(first.dtype, len(order))(first, second), emit

    return intrinsic(choose)


def permutation(order: Any) -> Any:
    """Make the function that returns ``vector[order]``."""
    choose = shuffle(order)
    return helper(lambda vector: choose(vector, vector))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    vector, other = signature.args
    return values[0], _broadcast(context, builder, values[1], other, vector)


def _define_operator(symbol: Any, for_integers: str, for_floats: str = "") -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Callable[..., Any]:
        return lambda left, right: left if isinstance(left, Vector) else None

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature, values)
        if signature.return_type.is_float:
            return getattr(builder, for_floats)(*operands, flags=("contract",))
        return getattr(builder, for_integers)(*operands)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")


def _compare(builder: Any, vector: Vector, relation: str, left: Any, right: Any) -> Any:
    if vector.is_float:
        return builder.fcmp_ordered(relation, left, right)
    compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
    return compare(relation, left, right)


def _chooser(relation: str) -> Any:
    def choose(_: Any, vector: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = _operands(context, builder, signature, values)
            return builder.select(_compare(builder, vector, relation, *operands), *operands)

        return vector(vector, other), emit

    return intrinsic(choose)


def _lanewise(name: str) -> Any:
    def apply(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return call(builder, f"llvm.{name}.{_suffix(vector)}", values[0].type, [values[0]])

        return vector(vector), emit

    return intrinsic(apply)


def _reducer(for_integers: str, for_floats: str) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            name = for_floats if vector.is_float else for_integers
            name = "umin" if name == "smin" and not vector.dtype.signed else name
            element = values[0].type.element
            arguments = [element(-0.0), values[0]] if name == "fadd" else [values[0]]
            flags = (*_REORDER, "nnan") if vector.is_float else ()
            name = f"llvm.vector.reduce.{name}.{_suffix(vector)}"
            return call(builder, name, element, arguments, fastmath=flags)

        return vector.dtype(vector), emit

    return intrinsic(reduce)


minimum, maximum = _chooser("<"), _chooser(">")
absolute, square_root, rint = _lanewise("fabs"), _lanewise("sqrt"), _lanewise("rint")
total, smallest = _reducer("add", "fadd"), _reducer("smin", "fmin")


@intrinsic
def lanes_up_to(_: Any, vector: Any, limit: Any) -> Any:
    """An integer whose bit i is set where ``vector[i] <= limit``; at most 64 lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = _compare(builder, vector, "<=", *_operands(context, builder, signature, values))
        bits = builder.bitcast(flags, ir.IntType(vector.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, limit), emit


@intrinsic
def first_lane(_: Any, bits: Any) -> Any:
    """The index of the lowest set bit, or 64 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return bits(bits), emit


@intrinsic
def count_lanes(_: Any, bits: Any) -> Any:
    """The number of set bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return bits(bits), emit
