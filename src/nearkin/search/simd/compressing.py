"""The LLVM IR of `vector.append`. LLVM's own form of it branches on each lane without AVX-512."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from nearkin.search.simd import processor
from nearkin.search.simd.emitting import I1, I32, I64, Emitter, mangled


def store_lanes(e: Emitter, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """Store the lanes in `mask` side by side, and return the offset after them."""
    if processor.AVX512:
        return _packed(e, array, offset, vector, mask)
    return (_every_lane if vector.type.count <= 8 else _set_lanes)(e, array, offset, vector, mask)


def _packed(e: Emitter, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """Pack in a register, then store: some processors are very slow to pack straight to memory."""
    builder, lanes = e.builder, vector.type.count
    flags, step = e.flags(mask, lanes), min(lanes, 512 // e.types[2].dtype.bitwidth)
    for start in range(0, lanes, step):
        part, wanted = (e.pick(whole, range(start, start + step)) for whole in (vector, flags))
        count, kind = builder.ctpop(e.mask(wanted)), part.type
        part = e.call(
            f"llvm.x86.avx512.mask.compress.{mangled(kind)}", kind, part, kind(None), wanted
        )
        address = builder.bitcast(e.address(array, offset, count), kind.as_pointer())
        name = f"llvm.masked.store.{mangled(kind)}.p0"
        e.call(name, ir.VoidType(), part, address, I32(1), e.first(count, step))
        offset = builder.add(offset, count)
    return offset


def _every_lane(e: Emitter, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """An unwanted lane goes to a spare place, so that there is no branch to mispredict."""
    builder, spare = e.builder, cgutils.alloca_once(e.builder, vector.type.element)
    for lane in range(vector.type.count):
        count = builder.and_(builder.lshr(mask, I64(lane)), I64(1))
        address = builder.select(builder.trunc(count, I1), e.address(array, offset, count), spare)
        builder.store(builder.extract_element(vector, I32(lane)), address)
        offset = builder.add(offset, count)
    return offset


def _set_lanes(e: Emitter, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """A long vector usually has few lanes set, so visit only those."""
    builder, mask = e.builder, e.mask(e.flags(mask, vector.type.count))
    count, left = builder.ctpop(mask), cgutils.alloca_once_value(builder, mask)
    address = e.address(array, offset, count)
    lanes = builder.bitcast(cgutils.alloca_once_value(builder, vector), address.type)
    with cgutils.for_range(builder, count) as loop:
        mask = builder.load(left)
        value = builder.load(builder.gep(lanes, [builder.cttz(mask, I1(1))]))
        builder.store(value, builder.gep(address, [loop.index]))
        builder.store(builder.and_(mask, builder.sub(mask, I64(1))), left)
    return builder.add(offset, count)
