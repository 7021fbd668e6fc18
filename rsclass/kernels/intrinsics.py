"""A vector type for numba, with one pixel in each lane.

LLVM splits a wide vector over as many registers as the processor needs, so a kernel states its
register blocking once for AVX2, AVX-512 and NEON. Arithmetic and comparisons are the usual
operators; a number beside a vector is repeated over the lanes. Kernels import them from `simd`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INT, WORD = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _operation(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def contiguous_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder)
    item_size = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [item_size]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
    )
    return array._getvalue()


def _require_below(context: Any, builder: Any, index: Any, length: Any) -> None:
    """Unsigned, so that a negative index fails too."""
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
        context.call_conv.return_user_exc(builder, IndexError, ())


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, lanes: int) -> Any:
    """A pointer to the vector at `array[index]`, these being the first two arguments."""
    kind, index_kind = signature.args[:2]
    parts: Any
    array = context.make_array(kind)(context, builder, arguments[0])
    if isinstance(index_kind, types.Tuple | types.UniTuple):
        parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kind.types, strict=True)
    else:
        parts = zip([arguments[1]], [index_kind], strict=True)
    index = [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]
    first = cgutils.get_item_pointer(context, builder, kind, array, index, wraparound=False)
    if context.enable_boundscheck:
        # A vector may run on into the next row, but not past the array.
        start = WORD(0)
        for part, length in zip(index, cgutils.unpack_tuple(builder, array.shape), strict=True):
            _require_below(context, builder, part, length)
            start = builder.add(builder.mul(start, length), part)
        _require_below(context, builder, builder.add(start, WORD(lanes - 1)), array.nitems)
    return builder.bitcast(first, ir.VectorType(first.type.pointee, lanes).as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, vector.lanes)(None))


def _lanewise(emit: Callable[..., Any], *kinds: Any, result: Any = None) -> Any:
    """The typing and code of `emit(builder, dtype, *vectors)`, with numbers spread to vectors."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))
    if any(isinstance(kind, Vector) and kind != vector for kind in kinds):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, vector.dtype, *(_spread(context, builder, *p, vector) for p in pairs))

    return Vector(result or vector.dtype, vector.lanes)(*kinds), generate


def _call(builder: Any, name: str, *vectors: Any, assuming: tuple[str, ...] = ()) -> Any:
    kind = vectors[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    prototype = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}.{suffix}")
    return builder.call(function, vectors, fastmath=assuming)


def _compare(builder: Any, dtype: Any, relation: str, left: Any, right: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(relation, left, right)
    if getattr(dtype, "signed", False):
        return builder.icmp_signed(relation, left, right)
    return builder.icmp_unsigned(relation, left, right)


def _element(dtype: Any) -> Any:
    """The numba type that `np.float32`, `array.dtype` or an array stands for."""
    return dtype.dtype


@_operation
def load(_: Any, array: Any, index: Any, size: Any) -> Any:
    """The vector of `size` bytes (a constant) that starts at `array[index]`."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, size.literal_value * 8 // array.dtype.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, vector.lanes), align=1)

    return vector(array, index, size), generate


@_operation
def load_like(_: Any, array: Any, index: Any, pattern: Any) -> Any:
    """The vector at `array[index]` with as many lanes as `pattern`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            _pointer(context, builder, signature, arguments, pattern.lanes), align=1
        )

    return Vector(array.dtype, pattern.lanes)(array, index, pattern), generate


@_operation
def load_strided(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """64 bytes of every n-th value from `array[index]`, where n is the length of a tuple."""
    vector, step = Vector(array.dtype, 512 // array.dtype.bitwidth), len(stride)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, signature, arguments, vector.lanes * step)
        run = builder.load(pointer, align=1)
        return _shuffled(builder, run, run, range(0, vector.lanes * step, step))

    return vector(array, index, stride), generate


def _shuffled(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(list(lanes)))


@_operation
def running_sum(_: Any, vector: Any) -> Any:
    """Each lane plus all those before it, of integers."""

    def emit(builder: Any, dtype: Any, sums: Any) -> Any:
        for power in range(vector.lanes.bit_length() - 1):
            lanes = range(vector.lanes - 2**power, 2 * vector.lanes - 2**power)
            sums = builder.add(sums, _shuffled(builder, sums.type(None), sums, lanes))
        return sums

    return _lanewise(emit, vector)


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    if vector.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, signature, arguments, vector.lanes)
        builder.store(arguments[2], pointer, align=1)

    return types.void(array, index, vector), generate


@_operation
def viewed(_: Any, array: Any, shape: Any) -> Any:
    """The start of `array` under another shape; numba's own reshape may raise."""
    kind = array.copy(ndim=len(shape))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(array)(context, builder, arguments[0])
        lengths = cgutils.unpack_tuple(builder, arguments[1])
        if context.enable_boundscheck:
            size = reduce(builder.mul, lengths)
            _require_below(context, builder, size, builder.add(whole.nitems, WORD(1)))
        return contiguous_array(context, builder, kind, whole.data, lengths)

    return kind(array, types.UniTuple(types.intp, len(shape))), generate


@_operation
def spread(_: Any, number: Any, pattern: Any) -> Any:
    """`number` in every lane of a vector of `pattern`'s type."""
    return _lanewise(lambda builder, dtype, value, unused: value, number, pattern)


@_operation
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane's value in another type, as C would convert it."""
    source, result = vector.dtype, Vector(_element(dtype), vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, signed = result.dtype, getattr(source, "signed", False)
        wider = target.bitwidth > getattr(source, "bitwidth", 1)
        if isinstance(source, types.Float) and isinstance(target, types.Float):
            cast = builder.fpext if wider else builder.fptrunc
        elif isinstance(source, types.Float):
            cast = builder.fptosi if target.signed else builder.fptoui
        elif isinstance(target, types.Float):
            cast = builder.sitofp if signed else builder.uitofp
        else:
            cast = (builder.sext if signed else builder.zext) if wider else builder.trunc
        return cast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate


def _same_bits(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@_operation
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane's bits as another type of the same size."""
    result = Vector(_element(dtype), vector.lanes)
    return result(vector, dtype), _same_bits


@_operation
def float_bits(_: Any, vector: Any) -> Any:
    """Each lane's bits as a signed integer of the same size."""
    result = Vector(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.lanes)
    return result(vector), _same_bits


@_operation
def bits_as_mask(_: Any, word: Any) -> Any:
    """A mask with a lane for each bit of an integer, the lowest first."""
    result = Vector(types.boolean, word.bitwidth)
    return result(word), _same_bits


@_operation
def mask_as_bits(_: Any, mask: Any) -> Any:
    """The reverse of `bits_as_mask`."""
    return types.Integer.from_bitwidth(mask.lanes, signed=False)(mask), _same_bits


@_operation
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(word), generate


@_operation
def any_lane(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = ir.IntType(mask.lanes)
        return builder.icmp_unsigned("!=", builder.bitcast(arguments[0], bits), bits(0))

    return types.boolean(mask), generate


@_operation
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    signature, _ = _lanewise(lambda: None, chosen, otherwise)
    vector = signature.return_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], signature.args[1:], strict=True)
        return builder.select(arguments[0], *(_spread(context, builder, *p, vector) for p in pairs))

    return vector(mask, chosen, otherwise), generate


@_operation
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the processor has it."""
    return _lanewise(lambda builder, _, *values: _call(builder, "fmuladd", *values), a, b, c)


@_operation
def smaller_number(_: Any, a: Any, b: Any) -> Any:
    """`minimum` without NaN. Stored over `a`, that one becomes a masked store, which is slow."""
    return _lanewise(
        lambda builder, _, *pair: _call(builder, "minnum", *pair, assuming=("nnan",)), a, b
    )


def _horner(builder: Any, x: Any, coefficients: list[Any]) -> Any:
    return reduce(lambda total, term: _call(builder, "fmuladd", total, x, term), coefficients)


@_operation
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """From a tuple with the highest power's coefficient first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = cgutils.unpack_tuple(builder, arguments[1])
        spread_terms = [_spread(context, builder, term, coefficients.dtype, x) for term in terms]
        return _horner(builder, arguments[0], spread_terms)

    return x(x, coefficients), generate


@_operation
def power_of_two(_: Any, x: Any) -> Any:
    """2 ** x for x up to the type's largest exponent, to the type's own precision."""
    real = np.finfo(str(x.dtype))
    bias = real.maxexp - 1
    if real.bits == 32:
        fit = np.polynomial.Chebyshev.interpolate(np.exp2, 5, domain=(-0.5, 0.5))
        terms = fit.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
    else:
        terms = [math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1)]

    def emit(builder: Any, dtype: Any, x: Any) -> Any:
        reals, integers = x.type, ir.VectorType(ir.IntType(real.bits), x.type.count)
        # At -bias the exponent field is zero, and so is the result.
        x = builder.select(builder.fcmp_ordered(">", x, reals(-bias)), x, reals(-bias))
        # Adding this rounds x, and leaves the biased exponent in the lowest bits.
        rounder = reals(1.5 * 2.0**real.nmant + bias)
        shifted = builder.fadd(x, rounder)
        scale = builder.shl(builder.bitcast(shifted, integers), integers(real.nmant))
        fraction = builder.fsub(x, builder.fsub(shifted, rounder))
        power = _horner(builder, fraction, [reals(term) for term in terms])
        return builder.fmul(power, builder.bitcast(scale, reals))

    return _lanewise(emit, x)


def _unary(name: str) -> Any:
    return _operation(lambda _, a: _lanewise(lambda builder, _, a: _call(builder, name, a), a))


def _extreme(relation: str) -> Any:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        return builder.select(_compare(builder, dtype, relation, a, b), a, b)

    return _operation(lambda _, a, b: _lanewise(emit, a, b))


absolute, square_root = _unary("fabs"), _unary("sqrt")
minimum, maximum = _extreme("<"), _extreme(">")


def _define(operators: tuple[Any, ...], emit: Callable[..., Any], result: Any = None) -> None:
    def typer(a: Any, b: Any) -> Any:
        if not (isinstance(a, Vector) or isinstance(b, Vector)):
            return None
        return _lanewise(emit, a, b, result=result)[0]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, arguments)

    for symbol in operators:
        type_callable(symbol)(lambda context: typer)
        for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(symbol, *kinds)(generate)


def _define_arithmetic(name: str, for_floats: str, for_integers: str) -> None:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        return getattr(builder, for_floats if isinstance(dtype, types.Float) else for_integers)(
            a, b
        )

    _define((getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")), emit)


def _define_comparison(symbol: Any, relation: str) -> None:
    _define((symbol,), lambda b, dtype, *pair: _compare(b, dtype, relation, *pair), types.boolean)


_define_arithmetic("add", "fadd", "add")
_define_arithmetic("sub", "fsub", "sub")
_define_arithmetic("mul", "fmul", "mul")
_define_arithmetic("truediv", "fdiv", "")
_define_arithmetic("and", "", "and_")
_define_arithmetic("or", "", "or_")
_define_arithmetic("xor", "", "xor")
_define_arithmetic("lshift", "", "shl")
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.eq, "==")
_define_comparison(operator.ne, "!=")
