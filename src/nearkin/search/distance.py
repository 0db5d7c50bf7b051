"""The arithmetic of every distance that nearkin reports.

Searches compare *keys*: the sum of w |x - y|^p, before its root. A key is computed in float64,
subtracting first. Column j goes to partial sum j mod LANES, and the partial sums are then added
from first to last. With no fused or reordered operations, every processor gets the same bits.

`row_key` does this with the columns of one row across the lanes. `panel_keys` does the same
operations in the same order with many rows across the lanes, so the two agree to the bit.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.simd.jit import inline, kernel, routine
from nearkin.search.simd.vector import (
    Lanes,
    get,
    largest,
    load,
    load_first,
    magnitude,
    maximum,
    minimum,
    power,
    splat,
    sqrt,
    total,
    widen,
)

LANES = 8  # Part of the definition of a distance: changing it changes last bits.
PANEL = 32  # Rows in a panel: four AVX-512 registers a column, enough to hide latency.
# Up to here, a p in whole eighths is multiplied out of square roots, many times quicker than `pow`.
LARGEST_EASY_POWER = 16
ZERO_ROW_KEY = 2.0  # A row of zeros is at cosine distance 1 from any row that has a direction.


class Norm(NamedTuple):
    """A metric, as kernels take it."""

    p: float
    weights: np.ndarray  # (columns,)
    cosine: bool = False  # Rows are scaled to unit length, and the distance is half the key.
    rooted: bool = True  # Whether the distance is the key's p-th root, or the key itself.


NO_SCALES = np.empty(0)
AS_GIVEN = Norm(1.0, np.empty(0))  # Under this norm a key is its own distance.


class Rows(NamedTuple):
    """Rows ready to be measured."""

    values: np.ndarray  # (rows, columns) floats or bytes, with float16 viewed as uint16
    scales: np.ndarray  # (rows,) under cosine: 1 / length, or 0 for a row of zeros. Else empty.
    lifts: np.ndarray = (
        NO_SCALES  # (rows,) or empty: what each adds to its keys, which is positive.
    )

    @classmethod
    def of(cls, values: np.ndarray, scales: np.ndarray = NO_SCALES) -> "Rows":
        return cls(values.view(np.uint16) if values.dtype == np.float16 else values, scales)

    @property
    def numbers(self) -> np.ndarray:
        """The values, as NumPy should read them."""
        return self.values.view(np.float16) if self.values.dtype == np.uint16 else self.values

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(*(field[rows] if len(field) else field for field in self))


_Row = tuple[np.ndarray, int, float]  # An array, a row's number in it, and the row's scale.


def measurable(values: np.ndarray, norm: Norm) -> Rows:
    """Pair C-contiguous rows with the scales that the metric needs."""
    if not norm.cosine:
        return Rows.of(values)
    rows = Rows.of(values, np.empty(len(values)))
    threads.over_rows(
        lambda part: _inverse_lengths(rows.values[part], norm.weights, rows.scales[part]),
        len(values),
        cost=values.shape[1] / 2,
    )
    return rows


def as_queries(rows: Any, norm: Norm) -> Rows:
    """Any rows, as the float64 ones that kernels take for queries."""
    dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return measurable(np.ascontiguousarray(dense, np.float64), norm)


def cell_cost(norm: Norm) -> float:
    """About how many nanoseconds one column of one key takes."""
    if norm.p in (1, 2, np.inf):
        return 0.05
    return 1.0 if (8 * norm.p).is_integer() else 16.0


def key_of(distance: float, norm: Norm) -> float:
    """The key of a distance, to rounding."""
    if norm.cosine:
        return 2 * distance
    with np.errstate(over="ignore"):
        return float(np.float64(distance) ** (norm.p if norm.rooted and norm.p < np.inf else 1))


@inline
def distances_of(keys: Lanes, norm: Norm) -> Lanes:
    """The distances that these keys stand for."""
    if norm.cosine:
        return keys * 0.5
    if norm.p == 1 or norm.p == np.inf or not norm.rooted:
        return keys
    return sqrt(keys) if norm.p == 2 else _power(keys, 1 / norm.p)


@inline
def row_key(points: Rows, point: int, queries: Rows, query: int, norm: Norm) -> float:
    """The key between one point and one float64 query."""
    point_scale = query_scale = 1.0
    if norm.cosine:
        point_scale, query_scale = points.scales[point], queries.scales[query]
        if (point_scale == 0) != (query_scale == 0):
            return ZERO_ROW_KEY
    x, y = (points.values, point, point_scale), (queries.values, query, query_scale)
    if norm.p == 2:  # Spelt out, here and below, so that the usual loops have no branch on p.
        lift = get(points.lifts, point) if len(points.lifts) else 0.0
        return _row_key(x, y, norm.weights, 2.0) + lift
    return (
        _row_key(x, y, norm.weights, 1.0) if norm.p == 1 else _row_key(x, y, norm.weights, norm.p)
    )


@inline
def panel_keys(
    lows: np.ndarray, highs: np.ndarray, panel: int, query: np.ndarray, norm: Norm
) -> Lanes:
    """The keys between a query and the nearest places in a panel of boxes.

    `lows` and `highs` are (panels, columns, PANEL). Give one array as both for a panel of rows.
    Rounding is monotone, so a box's key is at most that of any row inside it. A lane that is NaN
    in every column gives NaN.
    """
    if norm.p == 2:
        return _panel_keys(lows, highs, panel, query, norm.weights, 2.0)
    if norm.p == 1:
        return _panel_keys(lows, highs, panel, query, norm.weights, 1.0)
    return _panel_keys(lows, highs, panel, query, norm.weights, norm.p)


@inline
def _row_key(first: _Row, second: _Row, weights: np.ndarray, p: float) -> float:
    (xs, i, x_scale), (ys, query, y_scale), n = first, second, len(weights)
    sums, j = splat(0.0, LANES), 0
    while j + LANES <= n:
        x = widen(load(xs, i * n + j, LANES))
        gaps = x * x_scale - load(ys, query * n + j, LANES) * y_scale
        sums = _fold(sums, _powered(gaps, p) * load(weights, j, LANES), p)
        j += LANES
    if j < n:
        x = widen(load_first(xs, i * n + j, n - j, LANES))
        gaps = x * x_scale - load_first(ys, query * n + j, n - j, LANES) * y_scale
        sums = _fold(sums, _powered(gaps, p) * load_first(weights, j, n - j, LANES), p)
    return largest(sums) if p == np.inf else total(sums)


@inline
def _panel_keys(
    lows: np.ndarray,
    highs: np.ndarray,
    panel: int,
    query: np.ndarray,
    weights: np.ndarray,
    p: float,
) -> Lanes:
    n, boxes = len(weights), lows is not highs
    keys = sums = splat(0.0, PANEL)
    j = lane = 0
    for _ in range(n):  # The columns of one partial sum, then those of the next.
        at, y = (panel * n + j) * PANEL, splat(get(query, j), PANEL)
        x = load(lows, at, PANEL)
        gaps = (minimum(maximum(y, x), load(highs, at, PANEL)) if boxes else x) - y
        sums = _fold(sums, _powered(gaps, p) * get(weights, j), p)
        j += LANES
        if j >= n:
            keys, sums = _fold(keys, sums, p), splat(0.0, PANEL)
            j = lane = lane + 1
    return keys


@inline
def _fold(sums: Lanes, terms: Lanes, p: float) -> Lanes:
    return maximum(sums, terms) if p == np.inf else sums + terms


@inline
def _powered(gaps: Lanes, p: float) -> Lanes:
    if p == 2:
        return gaps * gaps
    if p == 1 or p == np.inf:
        return magnitude(gaps)
    return _power(magnitude(gaps), p)


@routine
def _power(sizes: Lanes, p: float) -> Lanes:
    if p > LARGEST_EASY_POWER or 8 * p != int(8 * p):
        return power(sizes, p)
    product = sizes * 0.0 + 1.0  # Ones, but NaN where the size is.
    for _ in range(int(p)):
        product *= sizes
    fraction = p - int(p)
    while fraction:
        sizes, fraction = sqrt(sizes), 2 * fraction
        if fraction >= 1:
            product, fraction = product * sizes, fraction - 1
    return product


@kernel
def _inverse_lengths(values: np.ndarray, weights: np.ndarray, scales: np.ndarray) -> None:
    n = values.shape[1]
    for row in range(len(values)):
        sums = splat(0.0, LANES)
        for j in range(0, n, LANES):
            count = min(LANES, n - j)
            x = widen(load_first(values, row * n + j, count, LANES))
            sums += x * x * load_first(weights, j, count, LANES)
        length = np.sqrt(total(sums))
        scales[row] = 1 / length if length else 0.0
