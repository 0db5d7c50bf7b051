"""The sum of the distances from a row to each cluster, under several clusterings at once.

Rows are sorted so that those which share every label are side by side, and are cut into panels.
Two panels make a square of distances. Each run of like rows in it is added up once, and the total
goes to the run's cluster in every clustering. Turned over, the square serves the other panel.

Euclidean and cosine keys are |x|^2 + |y|^2 - 2 x.y on centred rows, a third of the work of
subtracting first. With n columns, u = 2^-53 and S = |x|^2 + |y|^2, the three sums together are
off by at most 2nuS, joining them by 3uS, and centring and weighting the rows by 12uS. A key of
more than (n + 8)uS / TOLERANCE thus gives a distance within TOLERANCE of the truth, and a cosine
distance within twice that. Any smaller key is measured again by the search's own `row_key`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from nearkin.search import threads
from nearkin.search.distance import (
    PANEL,
    Norm,
    Rows,
    cell_cost,
    distances_of,
    measurable,
    panel_keys,
    row_key,
)
from nearkin.search.simd.jit import inline, kernel, routine
from nearkin.search.simd.processor import AVX512
from nearkin.search.simd.vector import (
    I64,
    Emitter,
    Vector,
    first_lane,
    get,
    later_lanes,
    load,
    operation,
    put,
    splat,
    store,
)

TOLERANCE = 1e-10
# Four rows by STRIP fill half the registers of AVX-512, AVX2 and NEON with sums.
STRIP = PANEL if AVX512 else 8
_EVERY_LANE = (1 << PANEL) - 1


class Layout(NamedTuple):
    """The rows, cut into panels, and the clusters that they are in."""

    rows: Rows  # as given, in float64
    values: np.ndarray  # (panels, columns, PANEL); where p is 2, centred and weighted
    squares: np.ndarray  # (rows,) |x|^2 of those; NaN for a row that cosine gives no direction
    slots: np.ndarray  # (rows, clusterings) each cluster of each clustering has its own number
    ends: np.ndarray  # (rows,) whether the row is the last of its run or its panel

    @classmethod
    def of(cls, values: np.ndarray, slots: np.ndarray, norm: Norm) -> "Layout":
        """Lay out float64 rows, of which there are a multiple of PANEL."""
        rows = measurable(values, norm)
        if norm.cosine:
            values = values * rows.scales[:, None]
        panels = values.reshape(-1, PANEL, values.shape[1]).swapaxes(1, 2).copy()
        squares = np.empty(0)
        if norm.p == 2:
            # Unlike the mean, a median leaves most rows near the centre however wild the others.
            panels -= np.median(values[:: 1 + len(values) // 256], axis=0)[:, None]
            panels *= np.sqrt(norm.weights)[:, None]
            squares = np.einsum("pjr,pjr->pr", panels, panels).ravel()
            squares[np.flatnonzero(rows.scales == 0)] = np.nan
        ends = np.append((slots[1:] != slots[:-1]).any(axis=1), True)
        ends[PANEL - 1 :: PANEL] = True
        return cls(rows, panels, squares, slots, ends)


def square_cost(norm: Norm) -> float:
    """About how many nanoseconds the distances between two panels take."""
    return PANEL**2 * (0.5 + len(norm.weights) * (0.02 if norm.p == 2 else cell_cost(norm)))


def sums_between(
    panels: Layout, norm: Norm, these: slice, those: slice, n_slots: int, *, both: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the distances from each row of `these` panels to the rows of `those`, by slot.

    The sums are (panels, slots, PANEL). The second are from `those` to `these`, if `both`.
    """
    there = np.zeros((these.stop - these.start, n_slots, PANEL))
    back = np.zeros(((those.stop - those.start) * both, n_slots, PANEL))
    scratch = np.empty((2, PANEL, PANEL))
    for part in threads.pieces(
        those, 1 + int(threads.LONGEST_TASK / square_cost(norm) / len(there))
    ):
        threads.check_interrupted()
        rest = back[part.start - those.start :]
        _add_squares(panels, norm, these.start, part.start, part.stop, there, rest, *scratch)
    return there, back


@kernel
def _add_squares(
    panels: Layout,
    norm: Norm,
    first: int,
    start: int,
    stop: int,
    there: np.ndarray,
    back: np.ndarray,
    square: np.ndarray,
    turned: np.ndarray,
) -> None:
    for this in range(first, first + len(there)):
        for that in range(start, stop):
            _measure(panels, norm, this, that, square)
            _tally(panels, that, square, there, this - first)
            if len(back):
                for i in range(0, PANEL, 8):
                    for j in range(0, PANEL, 8):
                        _transpose(square, i * PANEL + j, turned, j * PANEL + i)
                _tally(panels, this, turned, back, that - start)


@inline
def _measure(panels: Layout, norm: Norm, this: int, that: int, square: np.ndarray) -> None:
    """Fill `square[i, j]` with the distance from row i of `that` panel to row j of `this`."""
    if norm.p == 2:
        _products(panels.values, this, that, square)
    trusted_from = (len(norm.weights) + 8) * 2.0**-53 / TOLERANCE
    for i in range(PANEL):
        row, at = that * PANEL + i, i * PANEL
        if norm.p == 2:
            sizes = load(panels.squares, this * PANEL, PANEL) + get(panels.squares, row)
            keys = sizes - load(square, at, PANEL) * 2.0
            near = (keys > sizes * trusted_from) ^ _EVERY_LANE
            if near:
                store(square, at, keys)
                _measure_again(panels.rows, norm, this, row, near, square[i])
                keys = load(square, at, PANEL)
        else:
            keys = panel_keys(panels.values, panels.values, this, panels.rows.values[row], norm)
        store(square, at, distances_of(keys, norm))


@routine
def _measure_again(
    rows: Rows, norm: Norm, panel: int, row: int, lanes: int, keys: np.ndarray
) -> None:
    while lanes:
        lane = first_lane(lanes)
        put(keys, lane, row_key(rows, panel * PANEL + lane, rows, row, norm))
        lanes = later_lanes(lanes)


@inline
def _products(values: np.ndarray, this: int, that: int, square: np.ndarray) -> None:
    n = values.shape[1]
    for lane in range(0, PANEL, STRIP):
        for i in range(0, PANEL, 4):
            a = b = c = d = splat(0.0, STRIP)
            for j in range(n):
                x, at = load(values, (this * n + j) * PANEL + lane, STRIP), (that * n + j) * PANEL
                a = _add_product(a, x, get(values, at + i))
                b = _add_product(b, x, get(values, at + i + 1))
                c = _add_product(c, x, get(values, at + i + 2))
                d = _add_product(d, x, get(values, at + i + 3))
            store(square, i * PANEL + lane, a)
            store(square, (i + 1) * PANEL + lane, b)
            store(square, (i + 2) * PANEL + lane, c)
            store(square, (i + 3) * PANEL + lane, d)


@inline
def _tally(panels: Layout, panel: int, square: np.ndarray, sums: np.ndarray, place: int) -> None:
    """Add the square's rows, which are those of `panel`, to their slots in `sums[place]`."""
    n_clusterings, run = panels.slots.shape[1], splat(0.0, PANEL)
    for i in range(PANEL):
        row = panel * PANEL + i
        run += load(square, i * PANEL, PANEL)
        if panels.ends[row]:
            for j in range(n_clusterings):
                at = (place * sums.shape[1] + get(panels.slots, row * n_clusterings + j)) * PANEL
                store(sums, at, load(sums, at, PANEL) + run)
            run = splat(0.0, PANEL)


@operation(lambda sums, *_: sums)
def _add_product(e: Emitter, sums: Any, x: Any, y: Any) -> Any:
    """`sums + x * y`, in one instruction where the processor has one."""
    y = e.spread(y, e.types[2], e.returns)
    return e.call(f"llvm.fmuladd.v{STRIP}f64", sums.type, x, y, sums)


@operation(lambda *_: types.none)
def _transpose(e: Emitter, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy eight by eight cells of one square to another, turned over by three perfect shuffles."""
    eight = e.context.get_value_type(Vector(types.float64, 8)).as_pointer()

    def lines(square: Any, corner: Any) -> list[Any]:
        starts = (e.builder.add(corner, I64(i * PANEL)) for i in range(8))
        return [e.builder.bitcast(e.address(square, start, I64(8)), eight) for start in starts]

    rows = [e.builder.load(line, align=1) for line in lines(source, at)]
    halves = [0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15]
    for _ in range(3):
        rows = [e.pick(rows[i], half, rows[i + 4]) for i in range(4) for half in halves]
    for row, line in zip(rows, lines(target, to), strict=True):
        e.builder.store(row, line, align=1)
    return e.context.get_dummy_value()
