"""The innermost loop of the quantised scan: a few queries against a panel of coded rows.

A *code* is a small whole number that stands for a coordinate. The *overlap* of two coded rows is
the sum of x y (Euclidean) or of min(x, y) (Manhattan). With a row's overlap with itself as its
*size*, the exact squared Euclidean or Manhattan distance of two coded rows, their *code key*, is

    size(x) + size(y) - 2 overlap(x, y).

Codes are packed four bytes or two words to an int32, and a panel holds each row in its own lane.
So one loop serves both metrics, both widths and every processor; only the instruction differs.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types

from nearkin.search.simd.emitting import I32, I64, Emitter, Vector, operation
from nearkin.search.simd.jit import inline
from nearkin.search.simd.processor import AVX2, AVX512, DOTPROD, FEATURES
from nearkin.search.simd.vector import Lanes, load

# Four queries by TILE rows fill half the registers of AVX-512, AVX2 and NEON with sums.
TILE = 64 if AVX512 else 16
_REGISTER = 16 if AVX512 else 8 if AVX2 else 4  # int32 lanes

_VNNI = ("avx512vnni" if AVX512 else "avxvnni") in FEATURES
HAS_BYTE_PRODUCTS = AVX2 or DOTPROD
# Without VNNI, x86 adds products of bytes in 16 bits. Two packs fit there if codes have 7 bits.
_NARROW = AVX2 and not _VNNI
LARGEST_BYTE = 127 if _NARROW else 255
# x86 multiplies unsigned bytes by signed ones, so a query's codes are lowered by this much.
BYTE_SHIFT = (LARGEST_BYTE + 1) // 2 if AVX2 else 0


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
def reaches(e: Emitter, thresholds: Any, query: Any, scores: Any) -> Any:
    """Not zero if any of the scores is at least `thresholds[query]`.

    The load is atomic only so that it stays where it is. Hoisted out of the scan, four thresholds
    would take the registers that AVX2 needs for its sums.
    """
    threshold = e.builder.load_atomic(e.address(thresholds, query, I64(1)), "monotonic", 4)
    threshold = e.spread(threshold, types.int32, Vector(types.int32, _REGISTER))
    return e.mask(e.compare(">=", e.fold(">", scores, _REGISTER), threshold))


def _loop(bits: int, euclidean: bool) -> Callable[..., Any]:
    add_overlap = _overlap_operation(bits, euclidean)

    step = 2 if _NARROW and bits == 8 else 1  # Rows are padded to an even number of packs.
    n_lanes = step * TILE

    def loop(panels: Any, panel: int, start: Lanes, probes: Any, queries: Any) -> Any:
        n = probes.shape[1]
        a = b = c = d = start
        for pack in range(0, n, step):
            rows = load(panels, (panel * n + pack) * TILE, n_lanes)
            a = add_overlap(probes, queries[0] * n + pack, rows, a)
            b = add_overlap(probes, queries[1] * n + pack, rows, b)
            c = add_overlap(probes, queries[2] * n + pack, rows, c)
            d = add_overlap(probes, queries[3] * n + pack, rows, d)
        return a, b, c, d

    loop.__qualname__ += f"_{bits}_{euclidean}"  # Compiled code is linked by name.
    return inline(loop)


def _byte_products(e: Emitter, sums: Any, *pairs: tuple[Any, Any]) -> Any:
    if _NARROW:
        name = "avx512.pmaddubs.w.512" if AVX512 else "avx2.pmadd.ub.sw"
        words = ir.VectorType(ir.IntType(16), 2 * _REGISTER)
        products = reduce(e.builder.add, (e.call(f"llvm.x86.{name}", words, *xy) for xy in pairs))
        return _word_products(e, sums, (products, words([1] * words.count)))
    if _VNNI:
        return e.call(f"llvm.x86.avx512.vpdpbusd.{32 * _REGISTER}", sums.type, sums, *pairs[0])
    # As assembly, since LLVM would abort on its intrinsic where it does not know the processor.
    binding.initialize_native_asmparser()
    shape = ir.FunctionType(sums.type, [value.type for value in (sums, *pairs[0])])
    udot = ".arch_extension dotprod\nudot $0.4s, $2.16b, $3.16b"
    return e.builder.asm(shape, udot, "=w,0,w,w", [sums, *pairs[0]], side_effect=False)


def _word_products(e: Emitter, sums: Any, pair: tuple[Any, Any]) -> Any:
    x, y = pair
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
    products: Any = _byte_products if bits == 8 else _word_products

    def factors(e: Emitter, rows: Any, first: int, pack: Any) -> tuple[Any, Any]:
        x = e.builder.bitcast(e.pick(rows, range(first, first + _REGISTER)), codes)
        y = e.builder.bitcast(e.spread(pack, types.int32, Vector(types.int32, _REGISTER)), codes)
        if euclidean:
            return x, y
        return e.builder.select(e.builder.icmp_unsigned("<", x, y), x, y), codes([1] * codes.count)

    def emit(e: Emitter, probes: Any, at: Any, rows: Any, all_sums: Any) -> Any:
        """Add the overlaps of one or two packs of rows with the packs from `probes[at]` on."""
        offsets = [e.builder.add(at, I64(i)) for i in range(rows.type.count // TILE)]
        packs = [e.builder.load(e.address(probes, offset, I64(1))) for offset in offsets]
        parts = []
        for first in range(0, TILE, _REGISTER):
            each = (factors(e, rows, i * TILE + first, pack) for i, pack in enumerate(packs))
            parts.append(products(e, e.pick(all_sums, range(first, first + _REGISTER)), *each))
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [e.pick(low, range(2 * low.type.count), high) for low, high in pairs]
        return parts[0]

    return operation(lambda *given: given[-1])(emit)


_byte_product_loop, _byte_minimum_loop = _loop(8, euclidean=True), _loop(8, euclidean=False)
_word_product_loop, _word_minimum_loop = _loop(16, euclidean=True), _loop(16, euclidean=False)
