"""The Numba type of a SIMD vector, and the means to define an operation on it in LLVM IR."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, register_model

I1, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """The Numba type of `lanes` numbers of one `dtype`."""

    def __init__(self, dtype: types.Number, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}x{lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


class Emitter:
    """Numba's context and an LLVM builder, with the few moves that every operation makes."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.returns = signature.args, signature.return_type

    def call(self, name: str, returns: ir.Type, *args: Any) -> Any:
        shape = ir.FunctionType(returns, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, shape, name)
        return self.builder.call(function, args)

    def pick(self, first: Any, lanes: range | list[int], second: Any = None) -> Any:
        """The given lanes of `first` followed by `second`."""
        picks = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return self.builder.shuffle_vector(first, second or first, picks)

    def spread(self, value: Any, given: types.Type, vector: Vector) -> Any:
        """`value` itself if it is a vector, or else a copy of it in every lane."""
        if isinstance(given, Vector):
            return value
        value = self.context.cast(self.builder, value, given, vector.dtype)
        one = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
        return self.pick(one, [0] * vector.lanes)

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        whole = isinstance(left.type.element, ir.IntType)
        return (self.builder.icmp_signed if whole else self.builder.fcmp_ordered)(
            symbol, left, right
        )

    def extreme(self, symbol: str, left: Any, right: Any) -> Any:
        return self.builder.select(self.compare(symbol, left, right), left, right)

    def fold(self, symbol: str, vector: Any, lanes: int) -> Any:
        """Halve a vector down to `lanes`, keeping the smaller ("<") or larger (">") of a pair."""
        while (n := vector.type.count) > lanes:
            halves = self.pick(vector, range(n // 2)), self.pick(vector, range(n // 2, n))
            vector = self.extreme(symbol, *halves)
        return vector

    def flags(self, mask: Any, lanes: int) -> Any:
        bits = self.builder.trunc(mask, ir.IntType(lanes))
        return self.builder.bitcast(bits, ir.VectorType(I1, lanes))

    def mask(self, flags: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(flags.type.count)), I64)

    def first(self, count: Any, lanes: int) -> Any:
        """Flags for the first `count` lanes, where `count` is under 64."""
        return self.flags(self.builder.sub(self.builder.shl(I64(1), count), I64(1)), lanes)

    def address(self, array: Any, offset: Any, count: Any) -> Any:
        """A pointer to `count` items of the operation's first argument, from `offset` on."""
        assert self.types[0].layout == "C"
        builder = self.builder
        array = self.context.make_array(self.types[0])(self.context, builder, array)
        if config.BOUNDSCHECK:
            offset = builder.sext(offset, I64)
            early = builder.icmp_signed("<", offset, I64(0))
            late = builder.icmp_signed(">", builder.add(offset, count), array.nitems)
            with cgutils.if_unlikely(builder, builder.or_(early, late)):
                self.context.call_conv.return_user_exc(builder, IndexError, ("vector access",))
        return builder.gep(array.data, [offset])


def operation(returns: Callable[..., types.Type]) -> Callable[[Callable], Callable[..., Any]]:
    """Turn `emit(emitter, *values)` into a function that compiled code can call.

    `returns` maps the types of the arguments to the type of the result.
    """

    def define(emit: Callable) -> Callable[..., Any]:
        def resolve(_: Any, *given: types.Type) -> Any:
            def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
                signature = signature.return_type(*given)
                values = cgutils.unpack_tuple(builder, args[0])
                return emit(Emitter(context, builder, signature), *values)

            return returns(*given)(types.StarArgTuple(given)), generate

        resolve.__name__, resolve.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(prefer_literal=True)(resolve)

    return define


def mangled(vector: ir.VectorType) -> str:
    """A vector type as the names of LLVM's intrinsics spell it."""
    return f"v{vector.count}{vector.element.intrinsic_name}"
