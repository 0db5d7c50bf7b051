"""Sparse rows, such as those of text, under the cosine, Euclidean and Manhattan distances.

Against a row x, the key of a query q is size(q) + size(x) - overlap, where a size is the key
against a row of zeros and the overlap comes only from the columns that both rows fill. Walking down
the query's columns gives its overlap with every point at once. That subtraction cancels for near
rows, so it only screens: the survivors are measured again, subtracting first.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearkin.search.copies import Copies, distinct_rows
from nearkin.search.distance import LANES, Norm
from nearkin.search.engine import Candidates, Request, offer, tighten_one
from nearkin.search.jit import inline, kernel, routine
from nearkin.search.metric import check_values, largest_value, warn_of_zero_rows
from nearkin.search.metrics.blocks import Blocks, is_voter
from nearkin.search.metrics.other import LARGEST, refuse_sparse
from nearkin.search.vector import first_lane, get, load, put, splat, store

# Rounding moves a screened key by under (terms + 4) * 2^-52 of the two sizes: so by less than this
# for rows of up to forty million cells.
SLACK = 1e-8


class Ragged(NamedTuple):
    """Compressed rows or columns, as kernels take them."""

    starts: np.ndarray
    places: np.ndarray  # uint32
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "Ragged":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)


class Sparse(Blocks):
    """An inverted index: for each column, the points that fill it."""

    name = "sparse"
    least_batch = 1

    def _build(self, X: Any) -> None:
        if self.metric.p not in (1, 2):
            refuse_sparse(X, f"minkowski with p={self.metric.p:g}")
        norm = self.metric.norm(self.n_columns)
        self._largest = largest_value(norm)
        self._store(*distinct_sparse_rows(sparse_rows(X, self._largest)), norm)
        points, sizes = self._measurable(self._points.values)
        if norm.cosine:
            warn_of_zero_rows(np.flatnonzero(sizes[self.copies.point_of] == 0), "Training")
        self._by_row, self._by_column = Ragged.of(points), Ragged.of(points.tocsc())
        self._sizes = np.append(sizes, np.full(LANES, np.inf))
        fills = np.diff(self._by_column.starts) / len(sizes)
        self._pair_cost = 0.3 + float(fills @ fills)

    def _read(self, queries: Any) -> csr_array:
        return super()._read(sparse_rows(queries))

    def _measurable(self, rows: csr_array) -> tuple[csr_array, np.ndarray]:
        """The rows, of unit length under cosine, and their sizes."""
        sizes = abs(rows).power(self._norm.p) @ self._norm.weights
        if not self._norm.cosine:
            return rows, sizes
        scales = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))
        values = rows.data * scales.repeat(np.diff(rows.indptr))
        return csr_array((values, rows.indices, rows.indptr), rows.shape), np.sign(sizes)

    def _offer(self, queries: Any, *job: Any) -> None:
        queries, sizes = self._measurable(queries)
        points = self._by_row, self._by_column, self._sizes, np.zeros(len(self._sizes))
        _scan(*points, Ragged.of(queries), sizes, self._norm, *job)


def sparse_rows(X: Any, largest: float = LARGEST) -> csr_array:
    """A float64 copy of X, checked, with each row's columns in order."""
    rows = csr_array(X, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    check_values(rows, largest)
    return rows


def distinct_sparse_rows(rows: csr_array) -> tuple[csr_array, Copies]:
    """As `distinct_rows`."""
    rows.eliminate_zeros()
    seen: dict[bytes, int] = {}
    firsts = [
        seen.setdefault(rows.indices[a:b].tobytes() + rows.data[a:b].tobytes(), row)
        for row, (a, b) in enumerate(pairwise(rows.indptr.tolist()))
    ]
    copies = distinct_rows(np.array(firsts)[:, None], np.inf)[1]
    return rows[list(seen.values())], copies


@kernel
def _scan(
    by_row: Ragged,
    by_column: Ragged,
    sizes: np.ndarray,  # (points + LANES,) padded with inf
    overlaps: np.ndarray,  # The same shape: zeros, and left so.
    queries: Ragged,
    query_sizes: np.ndarray,
    norm: Norm,
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    lists: Candidates,
) -> None:
    for query, size in enumerate(query_sizes):
        for cell in range(queries.starts[query], queries.starts[query + 1]):
            _add_overlaps(by_column, queries.places[cell], queries.values[cell], norm, overlaps)
        limit, due = lists.limits[query], request.k
        for first in range(0, len(sizes) - LANES, LANES):
            least = (load(sizes, first, LANES) + size) * (1 - SLACK) - load(overlaps, first, LANES)
            near = least <= limit
            while near:
                point, near = first + first_lane(near), near & (near - 1)
                if limit < 0 or not is_voter(point, left_out[query], groups):
                    continue
                if overlaps[point] != 0:
                    key = _key(by_row, point, queries, query, norm)
                else:  # Nothing cancels. Under cosine a row of zeros is at right angles to others.
                    key = size + sizes[point]
                    key = 2.0 if norm.cosine and key else key
                offer(lists, query, key, point, request)
                if lists.counts[query] >= due:  # Measuring is dear, so tighten early.
                    tighten_one(lists, query, request)
                    due = lists.counts[query] * 5 // 4 + 1
                limit = lists.limits[query]
            store(overlaps, first, splat(0.0, LANES))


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
def _key(xs: Ragged, point: int, ys: Ragged, query: int, norm: Norm) -> float:
    """The key between two rows, column by column. It selects where a merge would branch."""
    i, x_end, j, y_end = (
        xs.starts[point],
        xs.starts[point + 1],
        ys.starts[query],
        ys.starts[query + 1],
    )
    key, past = 0.0, len(norm.weights)
    while i < x_end or j < y_end:
        at_x, at_y = min(i, x_end - 1), min(j, y_end - 1)
        a = np.int64(get(xs.places, at_x)) + past * (i == x_end)
        b = np.int64(get(ys.places, at_y)) + past * (j == y_end)
        gap = abs(get(xs.values, at_x) * (a <= b) - get(ys.values, at_y) * (b <= a))
        key += get(norm.weights, min(a, b)) * (gap * gap if norm.p == 2 else gap)
        i, j = i + (a <= b), j + (b <= a)
    return key
