"""Vector instructions for Numba: a value of LANES doubles, and its arithmetic.

Wherever an operation takes a vector it also takes a float, which stands for that float in each
lane. Operations on floats alone give a float, so one piece of arithmetic serves both.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gramfit.kernels.constants import LANES

_DOUBLE = ir.DoubleType()
_VECTOR = ir.VectorType(_DOUBLE, LANES)
_HALF = ir.VectorType(_DOUBLE, LANES // 2)
_INT = ir.IntType(32)


class Vector(types.Type):
    """LANES doubles."""


_vector = Vector("vector")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _from_lanes(builder: Any, lanes: list[Any]) -> Any:
    vector = _VECTOR(None)
    for lane, value in enumerate(lanes):
        vector = builder.insert_element(vector, value, _INT(lane))
    return vector


def _broadcast(builder: Any, operands: list[Any]) -> list[Any]:
    if all(x.type == _DOUBLE for x in operands):
        return operands
    return [_from_lanes(builder, [x] * LANES) if x.type == _DOUBLE else x for x in operands]


def _call(builder: Any, name: str, operands: list[Any]) -> Any:
    operands = _broadcast(builder, operands)
    kind = operands[0].type
    name = f"llvm.{name}.{'' if kind == _DOUBLE else f'v{LANES}'}f64"
    signature = ir.FunctionType(kind, [kind] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _define(function: Any, emit: Callable[..., Any], *signatures: tuple[Any, ...]) -> None:
    """Teach Numba a Python operator on vectors."""

    def unary(a: Any) -> Any:
        return _vector if (a,) in signatures else None

    def binary(a: Any, b: Any) -> Any:
        return _vector if (a, b) in signatures else None

    type_callable(function)(lambda _: unary if len(signatures[0]) == 1 else binary)
    for signature in signatures:
        lower_builtin(function, *signature)(lambda c, b, s, args: emit(b, *_broadcast(b, args)))


_PAIRS = (_vector, _vector), (_vector, types.float64), (types.float64, _vector)
_define(operator.add, ir.IRBuilder.fadd, *_PAIRS)
_define(operator.sub, ir.IRBuilder.fsub, *_PAIRS)
_define(operator.mul, ir.IRBuilder.fmul, *_PAIRS)
_define(operator.truediv, ir.IRBuilder.fdiv, *_PAIRS)
_define(operator.neg, ir.IRBuilder.fneg, (_vector,))
_define(abs, lambda builder, x: _call(builder, "fabs", [x]), (_vector,))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    result = _vector if _vector in (a, b, c) else types.float64
    return result(a, b, c), lambda c, builder, s, args: _call(builder, "fma", args)


@intrinsic
def nearest_whole(_: Any, x: Any) -> Any:
    return x(x), lambda c, builder, s, args: _call(builder, "rint", args)


@intrinsic
def square_root(_: Any, x: Any) -> Any:
    return x(x), lambda c, builder, s, args: _call(builder, "sqrt", args)


@intrinsic
def above(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which a > b. NaN is above and below nothing."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        marks = builder.fcmp_ordered(">", *_broadcast(builder, args))
        return builder.zext(builder.bitcast(marks, ir.IntType(LANES)), cgutils.intp_t)

    return (types.intp(a, b), emit) if (a, b) in _PAIRS else None


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `a` where `b` is NaN."""
    return a(a, a), lambda c, builder, s, args: _larger(builder, *args)


def _pick(builder: Any, a: Any, b: Any, lanes: range) -> Any:
    """These lanes of a and b, laid end to end."""
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _reduce_each(builder: Any, operation: Callable[..., Any], vectors: list[Any]) -> Any:
    """From LANES vectors to one, in whose lane k all the lanes of vectors[k] are combined."""
    while len(vectors) > 1:
        vectors = [
            operation(builder, *(_pick(builder, a, b, range(k, 2 * LANES, 2)) for k in (0, 1)))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


def _over_lanes(operation: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(_reduce_each(builder, operation, [*args] * LANES), _INT(0))

    return intrinsic(lambda _, x: (types.float64(_vector), emit))


total, product, largest = map(_over_lanes, (ir.IRBuilder.fadd, ir.IRBuilder.fmul, _larger))


@intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """The `total` of each of the first LANES vectors of a tuple."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce_each(builder, ir.IRBuilder.fadd, cgutils.unpack_tuple(builder, *args, LANES))

    return _vector(vectors), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One float in every lane."""
    return _vector(types.float64), lambda c, b, s, args: _from_lanes(b, [args[0]] * LANES)


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of array[index], as that of a vector."""
    kind, index = signature.args[:2]
    indices = cgutils.unpack_tuple(builder, args[1]) if kind.ndim > 1 else [args[1]]
    array = context.make_array(kind)(context, builder, args[0])
    element = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(element, _VECTOR.as_pointer())


def _index(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The LANES doubles that start at array[index]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_element(context, builder, signature, args), align=8, typ=_VECTOR)

    return _vector(array, _index(array)), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _element(context, builder, signature, args), align=8)

    return (types.void(array, _index(array), _vector), emit) if array.mutable else None


@intrinsic
def address_of(_: Any, array: Any, index: Any) -> Any:
    """Where array[index] is, or would be: the index isn't checked, and doesn't wrap around."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(_element(context, builder, signature, args), cgutils.intp_t)

    return types.intp(array, _index(array)), emit


@intrinsic
def load_halves(_: Any, array: Any, index: Any, step: Any) -> Any:
    """Half a vector from array[index], and the other half from `step` doubles further on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = _halves(context, builder, signature, args)
        first, second = (builder.load(place, align=8, typ=_HALF) for place in places)
        return _pick(builder, first, second, range(LANES))

    return _vector(array, _index(array), types.intp), emit


@intrinsic
def store_halves(_: Any, array: Any, index: Any, step: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        halves = range(LANES // 2), range(LANES // 2, LANES)
        for lanes, place in zip(halves, _halves(context, builder, signature, args), strict=True):
            builder.store(_pick(builder, args[3], args[3], lanes), place, align=8)

    return (types.void(array, _index(array), types.intp, _vector), emit) if array.mutable else None


def _halves(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    first = builder.bitcast(_element(context, builder, signature, args), _DOUBLE.as_pointer())
    return [
        builder.bitcast(at, _HALF.as_pointer()) for at in (first, builder.gep(first, [args[2]]))
    ]


def _read(builder: Any, address: Any, kind: Any = _DOUBLE) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1, typ=kind)


@intrinsic
def load_float(_: Any, address: Any) -> Any:
    """The double at an address."""
    return types.float64(types.intp), lambda c, builder, s, args: _read(builder, args[0])


@intrinsic
def load_column(_: Any, address: Any, stride: Any, rows: Any) -> Any:
    """LANES rows of one column. If it has fewer `rows` left, zeros follow them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, step, count = args
        whole, result = step.type, cgutils.alloca_once_value(builder, _VECTOR(None))

        def row(at: Any) -> Any:
            return _read(builder, builder.add(start, builder.mul(step, at)))

        with builder.if_else(builder.icmp_signed("<", count, whole(LANES)), False) as (short, full):
            with short, cgutils.for_range(builder, count) as loop:
                longer = builder.insert_element(builder.load(result), row(loop.index), loop.index)
                builder.store(longer, result)
            with full, builder.if_else(builder.icmp_signed("==", step, whole(8))) as (run, apart):
                with run:
                    builder.store(_read(builder, start, _VECTOR), result)
                with apart:
                    builder.store(
                        _from_lanes(builder, [row(whole(i)) for i in range(LANES)]), result
                    )
        return builder.load(result)

    return _vector(types.intp, types.intp, types.intp), emit


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to bring an address into the cache. Any address is allowed."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT(0), _INT(2), _INT(1)])

    return types.void(types.intp), emit
