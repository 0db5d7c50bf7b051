"""A SIMD vector type for Numba, so that kernels are ordinary Python.

A vector is an LLVM vector of any number of lanes, which LLVM splits into the registers that the
processor has. Arithmetic works lane by lane, with a scalar on the right standing for all lanes.
A comparison gives a *mask*: an integer with one bit a lane.

Loads and stores take a C-contiguous array and a flat offset. They check their bounds when
`NUMBA_BOUNDSCHECK` is set, and otherwise trust the caller.
"""

import math
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import lower_builtin

from nearkin.search.simd import compressing
from nearkin.search.simd.emitting import I1, I32, I64, Emitter, Vector, mangled, operation

Lanes = Any  # How annotations spell a vector: it exists only in compiled code.
CACHE_LINE = 64


def _same(first: types.Type, *_: types.Type) -> types.Type:
    return first


def _loaded(array: types.Array, *rest: types.Type) -> Vector:
    return Vector(array.dtype, rest[-1].literal_value)


def _lane(vector: Vector, *_: types.Type) -> types.Type:
    return vector.dtype


def _nothing(*_: types.Type) -> types.Type:
    return types.none


def _integer(*_: types.Type) -> types.Type:
    return types.int64


# Memory


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array that begins on a cache line: a load across two lines costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % CACHE_LINE
    return memory[skip : skip + size].view(dtype).reshape(shape)


def unlocked(array: np.ndarray) -> np.ndarray:
    """A view that Numba takes for writable, so that one kernel serves. Never write to it."""
    if array.flags.writeable:
        return array
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, base=array))


def filled(n: int, value: float) -> np.ndarray:
    """`np.full` at a quarter of its overhead, which tells when there is a single query."""
    array = np.empty(n, type(value))
    array.fill(value)
    return array


@operation(_loaded)
def load(e: Emitter, array: Any, offset: Any, _lanes: Any) -> Any:
    """The `lanes` items from `offset` on."""
    vector = e.context.get_value_type(e.returns)
    address = e.address(array, offset, I64(vector.count))
    return e.builder.load(e.builder.bitcast(address, vector.as_pointer()), align=1)


@operation(_loaded)
def load_first(e: Emitter, array: Any, offset: Any, count: Any, _lanes: Any) -> Any:
    """The `count` items from `offset` on, and zeros in the other lanes."""
    vector = e.context.get_value_type(e.returns)
    address = e.builder.bitcast(e.address(array, offset, count), vector.as_pointer())
    wanted = e.first(count, vector.count)
    name = f"llvm.masked.load.{mangled(vector)}.p0"
    return e.call(name, vector, address, I32(1), wanted, vector(None))


@operation(_nothing)
def store(e: Emitter, array: Any, offset: Any, vector: Any) -> Any:
    """Write every lane from `offset` on."""
    assert e.types[0].dtype == e.types[2].dtype
    address = e.address(array, offset, I64(vector.type.count))
    e.builder.store(vector, e.builder.bitcast(address, vector.type.as_pointer()), align=1)
    return e.context.get_dummy_value()


@operation(lambda array, _: array.dtype)
def get(e: Emitter, array: Any, offset: Any) -> Any:
    """One item. Unlike indexing it spends nothing on negative offsets, which tells in hot loops."""
    return e.builder.load(e.address(array, offset, I64(1)))


@operation(_nothing)
def put(e: Emitter, array: Any, offset: Any, value: Any) -> Any:
    """Write one item, as `get` reads one."""
    value = e.context.cast(e.builder, value, e.types[2], e.types[0].dtype)
    e.builder.store(value, e.address(array, offset, I64(1)))
    return e.context.get_dummy_value()


@operation(_integer)
def append(e: Emitter, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """Write the lanes in `mask` side by side from `offset` on, and return the offset after them."""
    assert e.types[0].dtype == e.types[2].dtype
    return compressing.store_lanes(e, array, offset, vector, mask)


@operation(_nothing)
def prefetch(e: Emitter, array: Any, offset: Any) -> Any:
    """Start to fetch the cache line that holds an item."""
    address = e.builder.bitcast(e.address(array, offset, I64(0)), cgutils.voidptr_t)
    e.call("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))
    return e.context.get_dummy_value()


# Making vectors


@operation(lambda value, lanes: Vector(types.unliteral(value), lanes.literal_value))
def splat(e: Emitter, value: Any, _lanes: Any) -> Any:
    """`value` in every lane."""
    return e.spread(value, e.types[0], e.returns)


@operation(lambda lanes: Vector(types.int64, lanes.literal_value))
def ramp(e: Emitter, _lanes: Any) -> Any:
    """0, 1, 2 and so on."""
    return e.context.get_value_type(e.returns)(list(range(e.returns.lanes)))


@operation(lambda vector, dtype: Vector(dtype.instance_type, vector.lanes))
def convert(e: Emitter, vector: Any, _dtype: Any) -> Any:
    """Each lane as another type of number, as a scalar would be cast."""
    old, new = e.types[0].dtype, e.returns.dtype
    wider = new.bitwidth > old.bitwidth
    match isinstance(old, types.Float), isinstance(new, types.Float):
        case True, True:
            cast = e.builder.fpext if wider else e.builder.fptrunc
        case True, False:
            cast = e.builder.fptosi
        case False, True:
            cast = e.builder.sitofp
        case _:
            cast = e.builder.sext if wider else e.builder.trunc
    return cast(vector, e.context.get_value_type(e.returns))


@operation(lambda vector: Vector(types.float64, vector.lanes))
def widen(e: Emitter, vector: Any) -> Any:
    """Stored cells as float64, exactly. Numba has no float16, so uint16 lanes stand for it."""
    builder, old, wide = e.builder, e.types[0].dtype, e.context.get_value_type(e.returns)
    if isinstance(old, types.Float):
        return builder.fpext(vector, wide)
    if old != types.uint16:
        return (builder.sitofp if old.signed else builder.uitofp)(vector, wide)
    # By integer steps, since not every processor has an instruction. Each half is a normal float32.
    words, floats = (ir.VectorType(kind, wide.count) for kind in (I32, ir.FloatType()))
    bits = builder.zext(vector, words)
    size, sign = builder.and_(bits, words(0x7FFF)), builder.and_(bits, words(0x8000))
    normal = builder.add(builder.shl(size, words(13)), words((127 - 15) << 23))
    small = builder.bitcast(builder.fmul(builder.sitofp(size, floats), floats(2.0**-24)), words)
    bits = builder.select(builder.icmp_signed("<", size, words(0x400)), small, normal)
    return builder.fpext(
        builder.bitcast(builder.or_(bits, builder.shl(sign, words(16))), floats), wide
    )


@operation(lambda vector: Vector(types.int64, vector.lanes))
def bits_of(e: Emitter, vector: Any) -> Any:
    """float64 lanes read as integers, which keeps their order if they are not negative."""
    return e.builder.bitcast(vector, e.context.get_value_type(e.returns))


@operation(lambda mask, chosen, other: chosen)
def where(e: Emitter, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes of `mask`, and `other` in the rest."""
    other = e.spread(other, e.types[2], e.returns)
    return e.builder.select(e.flags(mask, e.returns.lanes), chosen, other)


# Lane by lane


@operation(_same)
def minimum(e: Emitter, left: Any, right: Any) -> Any:
    """The smaller in each lane; `right` where either is NaN."""
    return e.extreme("<", left, e.spread(right, e.types[1], e.returns))


@operation(_same)
def maximum(e: Emitter, left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""
    return e.extreme(">", left, e.spread(right, e.types[1], e.returns))


def _from_llvm(name: str) -> Callable[..., Any]:
    def emit(e: Emitter, *values: Any) -> Any:
        vectors = [e.spread(*pair, e.returns) for pair in zip(values, e.types, strict=True)]
        return e.call(f"llvm.{name}.{mangled(vectors[0].type)}", vectors[0].type, *vectors)

    return operation(_same)(emit)


magnitude, sqrt, power, rint, count_bits = map(_from_llvm, ["fabs", "sqrt", "pow", "rint", "ctpop"])


def _define_operator(function: Callable, emit: Callable, returns: Callable) -> None:
    @templates.infer_global(function)
    class Template(templates.AbstractTemplate):
        def generic(self, given: tuple, _: dict) -> Any:
            return returns(*given)(*given) if isinstance(given[0], Vector) else None

    @lower_builtin(function, Vector, types.Any)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        e = Emitter(context, builder, signature)
        return emit(e, args[0], e.spread(args[1], e.types[1], e.types[0]))


def _define_arithmetic(name: str) -> None:
    def emit(e: Emitter, left: Any, right: Any) -> Any:
        prefix = "f" if isinstance(e.returns.dtype, types.Float) else ""
        return getattr(e.builder, prefix + name)(left, right)

    _define_operator(getattr(operator, name), emit, _same)
    _define_operator(getattr(operator, "i" + name.rstrip("_")), emit, _same)


def _define_comparison(name: str, symbol: str) -> None:
    def emit(e: Emitter, left: Any, right: Any) -> Any:
        return e.mask(e.compare(symbol, left, right))

    _define_operator(getattr(operator, name), emit, _integer)


for _arithmetic in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define_arithmetic(_arithmetic)
for _comparison in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define_comparison(*_comparison)


# Across lanes


@operation(_lane)
def lane_of(e: Emitter, vector: Any, lane: Any) -> Any:
    """One lane."""
    return e.builder.extract_element(vector, lane)


@operation(_lane)
def smallest(e: Emitter, vector: Any) -> Any:
    """The smallest lane. None may be NaN."""
    return e.builder.extract_element(e.fold("<", vector, 1), I32(0))


@operation(_lane)
def largest(e: Emitter, vector: Any) -> Any:
    """The largest lane. None may be NaN."""
    return e.builder.extract_element(e.fold(">", vector, 1), I32(0))


@operation(_lane)
def total(e: Emitter, vector: Any) -> Any:
    """The sum of the lanes, from first to last, so that every processor rounds alike."""
    add = e.builder.fadd if isinstance(e.returns, types.Float) else e.builder.add
    result = e.builder.extract_element(vector, I32(0))
    for lane in range(1, vector.type.count):
        result = add(result, e.builder.extract_element(vector, I32(lane)))
    return result


# Masks


@operation(_integer)
def count_lanes(e: Emitter, mask: Any) -> Any:
    """How many lanes a mask holds."""
    return e.builder.ctpop(mask)


@operation(_integer)
def first_lane(e: Emitter, mask: Any) -> Any:
    """The lowest lane of a mask that is not empty."""
    return e.builder.cttz(mask, I1(1))


@operation(_integer)
def later_lanes(e: Emitter, mask: Any) -> Any:
    """A mask without its lowest lane."""
    return e.builder.and_(mask, e.builder.sub(mask, I64(1)))
