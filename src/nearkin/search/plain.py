"""The plain scan: measure every point. It serves any metric, and no data can slow it down."""

import numpy as np

from nearkin.search.distance import Norm, Rows, row_key
from nearkin.search.engine import SPARE, Found, Request, hand_in, is_crowded, tighten
from nearkin.search.jit import kernel
from nearkin.search.neighbourhood import NO_GROUP

BLOCK_BYTES = 24_000  # Points that a batch of queries shares while they are in the nearest cache.


class PlainScan:
    """Every query against every point, in float64."""

    name = "plain"

    def __init__(self, points: Rows, norm: Norm) -> None:
        self._points, self._norm = points, norm

    def cost(self, k: int) -> float:
        n, n_columns = self._points.values.shape
        return n * (3 + n_columns / 8) + 50 * k

    def homes(self, queries: np.ndarray) -> None:
        return None

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return of_point

    def find(
        self, queries: Rows, left_out: np.ndarray, groups: np.ndarray, request: Request
    ) -> Found:
        n, length = len(left_out), request.room + SPARE
        found = Found.empty(n, request.room)
        lists = np.empty((n + 1, length)), np.empty((n, length), np.int64)
        state = np.zeros(n, np.int64), np.full(n, request.limit)
        _scan(self._points, self._norm, queries, left_out, groups, request, *lists, *state, found)
        return found


@kernel
def _scan(
    points: Rows,
    norm: Norm,
    queries: Rows,
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    keys: np.ndarray,  # (queries + 1, room + SPARE); the last row is scratch
    kept: np.ndarray,  # (queries, room + SPARE)
    counts: np.ndarray,
    limits: np.ndarray,
    found: Found,
) -> None:
    n_points = len(points.values)
    block = max(4, BLOCK_BYTES // points.values.strides[0])
    for start in range(0, n_points, block):
        stop = min(start + block, n_points)
        for query, group in enumerate(left_out):
            n, limit = counts[query], limits[query]
            for point in range(start, stop):
                if found.crowded[query]:
                    break
                key = row_key(points, point, queries, query, norm)
                if key <= limit and (group == NO_GROUP or groups[point] != group):
                    keys[query, n], kept[query, n] = key, point
                    n += 1
                    if n == request.room:
                        n, limit = tighten(keys[query], kept[query], n, limit, request, keys[-1])
                        found.crowded[query] = is_crowded(n, request)
            counts[query], limits[query] = n, limit
    for query, n in enumerate(counts):
        n, _ = tighten(keys[query], kept[query], n, limits[query], request, keys[-1])
        hand_in(keys[query], kept[query], n, norm, found, query)
