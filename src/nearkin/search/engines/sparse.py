"""Sparse rows, such as those of text, under the cosine, Euclidean and Manhattan distances.

Against a row x, the key of a query q is size(q) + size(x) - overlap, where a size is the key
against a row of zeros and the overlap comes only from the columns that both rows fill. Walking down
the query's columns gives its overlap with every point at once. That subtraction cancels for near
rows, so it only screens: the survivors are measured again, subtracting first. Measuring is dear, so
the screen settles its limit before any point is measured, and leaves few more than k.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearkin.search.distance import LANES, ZERO_ROW_KEY, Norm
from nearkin.search.engines.base import Candidates, Engine, Request, offer, tighten_one
from nearkin.search.engines.selection import kth_smallest
from nearkin.search.mask import Mask, allows
from nearkin.search.simd.jit import inline, kernel, routine
from nearkin.search.simd.vector import (
    first_lane,
    get,
    lane_of,
    later_lanes,
    load,
    prefetch,
    put,
    splat,
    store,
)

# Rounding moves a screened key by under (terms + 4) * 2^-52 of the two sizes: so by less than this
# for rows of up to forty million cells.
SLACK = 1e-8
HEAD = 128  # The cells of a column that are fetched ahead. The processor follows on from there.


class Ragged(NamedTuple):
    """Compressed rows or columns, as kernels take them."""

    starts: np.ndarray
    places: np.ndarray  # uint32
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "Ragged":
        places = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(matrix.indptr.astype(np.int64), places, matrix.data)


class Sized(NamedTuple):
    """Rows ready to be measured."""

    cells: Ragged
    scales: np.ndarray  # (rows,) under cosine: 1 / length, or 0 for a row of zeros. Else 1.
    sizes: np.ndarray  # (rows + LANES,) padded with inf. Under cosine all are 1.

    @classmethod
    def of(cls, rows: csr_array, norm: Norm) -> "Sized":
        n = rows.shape[0]
        sized = cls(Ragged.of(rows), np.ones(n), np.full(n + LANES, np.inf))
        _size_up(sized, norm)
        return sized


class InvertedIndex(Engine):
    """For each column, the points that fill it."""

    name = "sparse"

    def __init__(self, points: csr_array, norm: Norm) -> None:
        self.points, self.norm = Sized.of(points, norm), norm
        self._by_column = Ragged.of(points.tocsc())
        if norm.cosine:
            _scale_down(self._by_column, self.points.scales)
        n = points.shape[0]
        self._cost = n * (0.3 + float(np.square(np.diff(self._by_column.starts) / n).sum()))

    def cost(self, k: int) -> float:
        return self._cost + 50 * k

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        points = self.points, self._by_column, np.zeros(len(self.points.sizes))
        _scan(*points, Sized.of(queries, self.norm), self.norm, mask, request, lists)


@kernel
def _size_up(rows: Sized, norm: Norm) -> None:
    starts, places, values = rows.cells
    for row in range(len(rows.scales)):
        size = 0.0
        for cell in range(starts[row], starts[row + 1]):
            size += _term(get(values, cell), np.int64(get(places, cell)), norm)
        if norm.cosine:
            rows.scales[row], size = 1 / np.sqrt(size) if size else 0.0, 1.0
        rows.sizes[row] = size


@kernel
def _scale_down(by_column: Ragged, scales: np.ndarray) -> None:
    for cell in range(by_column.starts[-1]):
        by_column.values[cell] *= scales[by_column.places[cell]]


@kernel
def _scan(
    points: Sized,
    by_column: Ragged,  # The points again, scaled.
    overlaps: np.ndarray,  # (points + LANES,) zeros, and left so
    queries: Sized,
    norm: Norm,
    mask: Mask,
    request: Request,
    lists: Candidates,
) -> None:
    sizes, (starts, columns, values) = points.sizes, queries.cells
    for query, scale in enumerate(queries.scales):
        for cell in range(starts[query], starts[query + 1]):
            _fetch_ahead(by_column, columns, cell)
            _add_overlaps(by_column, columns[cell], values[cell] * scale, norm, overlaps)
        if scale == 0:  # Rows of zeros are at right angles to all rows but each other.
            for point in range(len(points.scales)):
                overlaps[point] = ZERO_ROW_KEY * (points.scales[point] == 0)
        size, due = queries.sizes[query], 2 * request.k
        screened = sizes, size, overlaps, mask, query
        limit = lists.limits[query] = min(
            lists.limits[query], _limit(screened, request, lists.keys[query], lists.scratch)
        )
        for first in range(0, len(sizes) - LANES, LANES):
            least = (load(sizes, first, LANES) + size) * (1 - SLACK) - load(overlaps, first, LANES)
            near = least <= limit
            while near:
                point, near = first + first_lane(near), later_lanes(near)
                if limit < 0 or not allows(mask, query, point):
                    continue
                if scale == points.scales[point] == 0:
                    key = 0.0
                elif overlaps[point] != 0:
                    key = _key(points, point, queries, query, norm)
                else:  # Nothing cancels.
                    key = size + sizes[point]
                offer(lists, query, key, point, request)
                if lists.counts[query] >= due:  # Rounding has left the screen's limit loose.
                    tighten_one(lists, query, request)
                    due = lists.counts[query] * 5 // 4 + 1
                limit = lists.limits[query]
            store(overlaps, first, splat(0.0, LANES))


@routine
def _limit(screened: tuple, request: Request, kept: np.ndarray, scratch: np.ndarray) -> float:
    """A key past which no point matters, from the most that each point's key can be."""
    if request.k > len(screened[0]) - LANES:
        return np.inf
    reach = _kth_most(screened, -np.inf, request.k, kept, scratch) * request.stretch
    if request.beyond:
        reach = _kth_most(screened, reach, 1, kept, scratch)
    return reach


@routine
def _kth_most(
    screened: tuple, floor: float, k: int, kept: np.ndarray, scratch: np.ndarray
) -> float:
    """The k-th smallest upper bound of the keys that are surely above `floor`, or inf."""
    sizes, size, overlaps, mask, query = screened
    n, kth = 0, np.inf
    for first in range(0, len(sizes) - LANES, LANES):
        both, overlap = load(sizes, first, LANES) + size, load(overlaps, first, LANES)
        most = both * (1 + SLACK) - overlap
        near = most < kth
        if not near:
            continue
        near &= both * (1 - SLACK) - overlap > floor
        while near:
            lane, near = first_lane(near), later_lanes(near)
            put(kept, n, lane_of(most, lane))
            n += allows(mask, query, first + lane)
        if n >= 2 * k:
            kth = _cut_back(kept, n, k, scratch)
            n = k
    return kth_smallest(kept, n, k, scratch) if n >= k else np.inf


@inline
def _cut_back(keys: np.ndarray, n: int, k: int, scratch: np.ndarray) -> float:
    """Move the k smallest of n keys to the front, and return the largest of them."""
    kth, below = kth_smallest(keys, n, k, scratch), 0
    for i in range(n):
        keys[below] = key = keys[i]
        below += key < kth
    for i in range(below, k):
        keys[i] = kth
    return kth


@inline
def _fetch_ahead(by_column: Ragged, columns: np.ndarray, cell: int) -> None:
    """Most columns are too short for the processor to notice in time that they are being read."""
    last = len(columns) - 1
    prefetch(by_column.starts, np.int64(columns[min(cell + 4, last)]))
    upcoming = columns[min(cell + 1, last)]
    start, stop = by_column.starts[upcoming], by_column.starts[upcoming + 1]
    for at in range(start, min(stop, start + HEAD), 8):
        prefetch(by_column.places, at)
        prefetch(by_column.values, at)


@inline
def _add_overlaps(by_column: Ragged, column: int, y: float, norm: Norm, sums: np.ndarray) -> None:
    starts, points, values = by_column
    twice = 2 * norm.weights[column]
    if norm.p == 2:  # x^2 + y^2 - (x - y)^2
        for cell in range(starts[column], starts[column + 1]):
            point = np.int64(get(points, cell))
            put(sums, point, get(sums, point) + twice * y * get(values, cell))
    else:  # |x| + |y| - |x - y|
        low, high = min(y, 0.0), max(y, 0.0)
        for cell in range(starts[column], starts[column + 1]):
            point = np.int64(get(points, cell))
            put(sums, point, get(sums, point) + twice * abs(min(max(get(values, cell), low), high)))


@routine
def _key(points: Sized, point: int, queries: Sized, query: int, norm: Norm) -> float:
    """The key between two rows, column by column. It selects where a merge would branch."""
    xs, x_scale = points.cells, points.scales[point]
    ys, y_scale = queries.cells, queries.scales[query]
    i, x_end = xs.starts[point], xs.starts[point + 1]
    j, y_end = ys.starts[query], ys.starts[query + 1]
    key, past = 0.0, len(norm.weights)
    while i < x_end or j < y_end:
        at_x, at_y = min(i, x_end - 1), min(j, y_end - 1)
        a = np.int64(get(xs.places, at_x)) + past * (i == x_end)
        b = np.int64(get(ys.places, at_y)) + past * (j == y_end)
        x, y = get(xs.values, at_x) * x_scale, get(ys.values, at_y) * y_scale
        key += _term(x * (a <= b) - y * (b <= a), min(a, b), norm)
        i, j = i + (a <= b), j + (b <= a)
    return key


@inline
def _term(gap: float, column: Any, norm: Norm) -> float:
    return get(norm.weights, column) * (gap * gap if norm.p == 2 else abs(gap))
