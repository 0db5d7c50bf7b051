"""The innermost loop of the screened scan: a few queries against a panel of coded rows.

A *code* is a small whole number that stands for a coordinate. The *overlap* of two coded rows is
the sum of x y (Euclidean) or of min(x, y) (Manhattan). With a row's overlap with itself as its
*size*, the exact squared Euclidean or the Manhattan distance of two coded rows, their *score*, is

    size(x) + size(y) - 2 overlap(x, y).

Codes are packed four bytes or two words to an int32, and a panel holds each row in its own lane.
So one loop serves both metrics, both widths and every processor; only the instruction differs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from nearkin.search.emitting import I32, I64, Emitter, Vector, operation
from nearkin.search.jit import inline
from nearkin.search.processor import AVX2, AVX512, FEATURES
from nearkin.search.vector import Lanes, load

# Four queries by TILE rows fill half the registers of AVX-512, AVX2 and NEON with sums.
TILE = 64 if AVX512 else 16
_REGISTER = 16 if AVX512 else 8 if AVX2 else 4  # int32 lanes

_X86_BYTES = ("avx512vnni" if AVX512 else "avxvnni") in FEATURES
HAS_BYTE_PRODUCTS = _X86_BYTES or "dotprod" in FEATURES
# x86 multiplies unsigned bytes by signed ones, so a query's codes are lowered by this much.
BYTE_SHIFT = 128 if _X86_BYTES else 0


class Coding(NamedTuple):
    """Which of the four loops reads these codes."""

    in_bytes: bool
    euclidean: bool


@inline
def overlaps(
    panels: np.ndarray,  # (panels, packs, TILE) int32
    panel: int,
    start: Lanes,
    probes: np.ndarray,  # (queries, packs) int32
    queries: tuple[int, int, int, int],
    coding: Coding,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """`start` plus the overlaps of each of four queries with the rows of a panel."""
    if HAS_BYTE_PRODUCTS:  # Otherwise these loops, though never run, would take the registers.
        if coding.in_bytes and coding.euclidean:
            return _byte_product_loop(panels, panel, start, probes, queries)
        if coding.in_bytes:
            return _byte_minimum_loop(panels, panel, start, probes, queries)
    if coding.euclidean:
        return _word_product_loop(panels, panel, start, probes, queries)
    return _word_minimum_loop(panels, panel, start, probes, queries)


@operation(lambda *_: types.int64)
def reaches(e: Emitter, bars: Any, query: Any, merits: Any) -> Any:
    """Not zero if any of the merits is at least `bars[query]`.

    The load is atomic only so that it stays where it is. Hoisted out of the scan, four bars would
    take the registers that AVX2 needs for its sums.
    """
    bar = e.builder.load_atomic(e.address(bars, query, I64(1)), "monotonic", 4)
    bar = e.spread(bar, types.int32, Vector(types.int32, _REGISTER))
    return e.mask(e.compare(">=", e.fold(">", merits, _REGISTER), bar))


def _loop(bits: int, euclidean: bool) -> Callable[..., Any]:
    add_overlap = _overlap_operation(bits, euclidean)

    def loop(panels: Any, panel: int, start: Lanes, probes: Any, queries: Any) -> Any:
        n = probes.shape[1]
        a = b = c = d = start
        for pack in range(n):
            rows = load(panels, (panel * n + pack) * TILE, TILE)
            a = add_overlap(a, rows, load(probes, queries[0] * n + pack, 1))
            b = add_overlap(b, rows, load(probes, queries[1] * n + pack, 1))
            c = add_overlap(c, rows, load(probes, queries[2] * n + pack, 1))
            d = add_overlap(d, rows, load(probes, queries[3] * n + pack, 1))
        return a, b, c, d

    loop.__qualname__ += f"_{bits}_{euclidean}"  # Compiled code is linked by name.
    return inline(loop)


def _byte_products(e: Emitter, sums: Any, x: Any, y: Any) -> Any:
    if _X86_BYTES:
        return e.call(f"llvm.x86.avx512.vpdpbusd.{32 * _REGISTER}", sums.type, sums, x, y)
    return e.call("llvm.aarch64.neon.udot.v4i32.v16i8", sums.type, sums, x, y)


def _word_products(e: Emitter, sums: Any, x: Any, y: Any) -> Any:
    if AVX2:
        name = "avx512.pmaddw.d.512" if AVX512 else "avx2.pmadd.wd"
        return e.builder.add(sums, e.call(f"llvm.x86.{name}", sums.type, x, y))
    wide = ir.VectorType(I32, x.type.count)
    products = e.builder.mul(e.builder.zext(x, wide), e.builder.zext(y, wide))
    for first in range(2):
        sums = e.builder.add(sums, e.pick(products, range(first, wide.count, 2)))
    return sums


def _overlap_operation(bits: int, euclidean: bool) -> Any:
    codes = ir.VectorType(ir.IntType(bits), 32 * _REGISTER // bits)
    products = _byte_products if bits == 8 else _word_products

    def emit(e: Emitter, all_sums: Any, rows: Any, pack: Any) -> Any:
        parts = []
        for first in range(0, TILE, _REGISTER):
            lanes = range(first, first + _REGISTER)
            x = e.builder.bitcast(e.pick(rows, lanes), codes)
            y = e.builder.bitcast(e.pick(pack, [0] * _REGISTER), codes)
            if not euclidean:
                smaller = e.builder.select(e.builder.icmp_unsigned("<", x, y), x, y)
                x, y = smaller, codes([1] * codes.count)
            parts.append(products(e, e.pick(all_sums, lanes), x, y))
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [e.pick(low, range(2 * low.type.count), high) for low, high in pairs]
        return parts[0]

    return operation(lambda sums, *_: sums)(emit)


_byte_product_loop, _byte_minimum_loop = _loop(8, euclidean=True), _loop(8, euclidean=False)
_word_product_loop, _word_minimum_loop = _loop(16, euclidean=True), _loop(16, euclidean=False)
