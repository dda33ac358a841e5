"""Gives numba a vector of members as a type of its own, so that SIMD does not depend on an optimiser's luck.

Arithmetic and comparisons work lane by lane, with a plain number standing for all lanes. No lane ever reads
another, so a member's result does not depend on its neighbours.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from simulators.twin.solver.job import LANES, Job, WorkerSlot

# These exist only in compiled code.
Lanes: TypeAlias = Any
Mask: TypeAlias = Any
Rows: TypeAlias = Any  # a pointer to consecutive Lanes
Numbers: TypeAlias = Any  # a pointer to consecutive floats
Record: TypeAlias = Any  # a Job
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without numba's runtime and exceptions, the machine code stands alone and can be cached as it is.
OPTIONS = {"error_model": "numpy", "_nrt": False}

_DOUBLE, _INT = ir.DoubleType(), ir.IntType(64)
_REALS, _FLAGS, _BITS = (ir.VectorType(kind, LANES) for kind in (_DOUBLE, ir.IntType(1), _INT))


def compiled(function: _Function) -> _Function:
    decorator = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)
    return cast(_Function, decorator(function))


def inlined(function: _Function) -> _Function:
    """For the innermost loop, where passing lanes and masks through memory would cost more than the work."""
    decorator = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **OPTIONS)
    return cast(_Function, decorator(function))


def _vector_type(name: str, layout: Any) -> Any:
    kind = type(name, (types.Type,), {})
    register_model(kind)(lambda manager, instance: models.PrimitiveModel(manager, instance, layout))
    return kind(name)


_lanes, _mask = _vector_type("Lanes", _REALS), _vector_type("Mask", _FLAGS)
_rows = types.CPointer(_lanes)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind in (_lanes, _mask):
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_REALS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return build(
            builder, *(_widen(context, builder, *pair) for pair in zip(args, signature.args, strict=True))
        )

    return generate


def _operator(function: Any, operand: Any, result: Any, build: Callable[..., Any]) -> None:
    def typer(*args: Any) -> Any:
        return result if operand in args else None

    vector, generate = type(operand), _lanewise(build)
    if function in (operator.neg, operator.invert, abs):
        type_callable(function)(lambda _: lambda a: typer(a))
        lower_builtin(function, vector)(generate)
        return
    type_callable(function)(lambda _: lambda a, b: typer(a, b))
    for pair in ((vector, vector), (vector, types.Number), (types.Number, vector)):
        lower_builtin(function, *pair)(generate)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _call_llvm(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), args)


for _name, _code in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _prefix in ("", "i"):
        _operator(getattr(operator, _prefix + _name), _lanes, _lanes, _arithmetic(_code))
for _name, _code in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
    _operator(getattr(operator, _name), _lanes, _mask, _comparison(_code))
_operator(operator.and_, _mask, _mask, lambda builder, a, b: builder.and_(a, b))
_operator(operator.or_, _mask, _mask, lambda builder, a, b: builder.or_(a, b))
_operator(operator.invert, _mask, _mask, lambda builder, a: builder.xor(a, _FLAGS([1] * LANES)))
_operator(operator.neg, _lanes, _lanes, lambda builder, a: builder.fneg(a))
_operator(abs, _lanes, _lanes, lambda builder, a: _call_llvm(builder, f"fabs.v{LANES}f64", _REALS, [a]))


def _primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


@_primitive
def every(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _lanes(number), _lanewise(lambda builder, a: a)


@_primitive
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    return _lanes(mask, then, otherwise), _lanewise(lambda builder, *args: builder.select(*args))


@_primitive
def larger(_: Any, a: Any, b: Any) -> Any:
    """If either is NaN, this gives the second."""
    return _lanes(a, b), _lanewise(
        lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y)
    )


@_primitive
def smaller(_: Any, a: Any, b: Any) -> Any:
    """If either is NaN, this gives the second."""
    return _lanes(a, b), _lanewise(
        lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y)
    )


@_primitive
def some(_: Any, mask: Any) -> Any:
    def build(builder: Any, flags: Any) -> Any:
        packed = builder.bitcast(flags, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", packed, packed.type(0))

    return types.boolean(mask), _lanewise(build)


@_primitive
def rough_power(_: Any, base: Any, power: Any) -> Any:
    """Within about 6 %, for a positive base: a float's bits are nearly its logarithm."""

    def build(builder: Any, x: Any, p: Any) -> Any:
        one = _REALS([float(1023 << 52)] * LANES)
        logarithm = builder.fsub(builder.sitofp(builder.bitcast(x, _BITS), _REALS), one)
        return builder.bitcast(builder.fptosi(builder.fadd(builder.fmul(logarithm, p), one), _BITS), _REALS)

    return _lanes(base, power), _lanewise(build)


def _pointer(kind: Any) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return _primitive(lambda _, address: (kind(types.int64), generate))


# Views of the memory at an address.
job_at, slot_at = (_pointer(numba.from_dtype(np.dtype(record))) for record in (Job, WorkerSlot))
rows_at, floats_at, ints_at = (
    _pointer(types.CPointer(kind)) for kind in (_lanes, types.float64, types.int64)
)


@_primitive
def after(_: Any, rows: Any, count: Any) -> Any:
    """The rows, or numbers, that begin `count` further on."""
    return rows(rows, types.int64), lambda _, builder, __, args: builder.gep(args[0], [args[1]])


@_primitive
def lanes_of(_: Any, rows: Any, row: Any) -> Any:
    """One row and those after it as plain numbers, for code that takes a lane at a time."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.bitcast(builder.gep(args[0], [args[1]]), _DOUBLE.as_pointer())

    return types.CPointer(types.float64)(_rows, types.int64), generate


@_primitive
def call(_: Any, address: Any, given: Any, state: Any, out: Any) -> Any:
    """Run one of the profile's compiled functions."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        function = ir.FunctionType(ir.VoidType(), [arg.type for arg in args[1:]])
        builder.call(builder.inttoptr(args[0], function.as_pointer()), args[1:])
        return context.get_dummy_value()

    return types.none(types.int64, _rows, _rows, _rows), generate


def _masked(builder: Any, address: Any, count: Any) -> list[Any]:
    inside = builder.fcmp_ordered("<", _REALS([float(i) for i in range(LANES)]), count)
    return [builder.inttoptr(address, _REALS.as_pointer()), ir.IntType(32)(8), inside]


@_primitive
def read(_: Any, address: Any, count: Any) -> Any:
    """The first `count` lanes from an array. The rest are NaN, so they fail at once and cost no steps."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = _masked(builder, args[0], _widen(context, builder, args[1], types.int64))
        return _call_llvm(
            builder, f"masked.load.v{LANES}f64.p0", _REALS, [*place, _REALS([float("nan")] * LANES)]
        )

    return _lanes(types.int64, types.int64), generate


@_primitive
def write(_: Any, address: Any, count: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = _masked(builder, args[0], _widen(context, builder, args[1], types.int64))
        _call_llvm(builder, f"masked.store.v{LANES}f64.p0", ir.VoidType(), [args[2], *place])
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, _lanes), generate


@_primitive
def take_next(_: Any, address: Any) -> Any:
    """Count up the integer at an address, atomically, and give what it was."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", builder.inttoptr(args[0], _INT.as_pointer()), _INT(1), "monotonic")

    return types.int64(types.int64), generate


@_primitive
def swap(_: Any, address: Any, value: Any) -> Any:
    """Replace the integer at an address, atomically, and give what it was. No access is moved across this."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.atomic_rmw("xchg", builder.inttoptr(args[0], _INT.as_pointer()), args[1], "seq_cst")

    return types.int64(types.int64, types.int64), generate


@_primitive
def call_on_lock(_: Any, address: Any, lock: Any, wait: Any) -> Any:
    """Run the C function `int f(void *lock, int wait)`, or one that leaves out the ints."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        function = ir.FunctionType(args[2].type, [arg.type for arg in args[1:]])
        return builder.call(builder.inttoptr(args[0], function.as_pointer()), args[1:])

    return types.intc(types.int64, types.intp, types.intc), generate
