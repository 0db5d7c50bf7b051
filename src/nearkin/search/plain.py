"""The plain scan: measure every point. It serves any metric, and no data can slow it down."""

import numpy as np

from nearkin.search.distance import Norm, Rows, row_key
from nearkin.search.engine import Candidates, Found, Request, offer
from nearkin.search.jit import kernel
from nearkin.search.neighbourhood import NO_GROUP

BLOCK_BYTES = 24_000  # Points that a batch of queries shares while they are in the nearest cache.


class PlainScan:
    """Every query against every point, in float64."""

    name = "plain"
    least_batch = 16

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
        lists = Candidates.empty(len(left_out), request)
        _scan(self._points, self._norm, queries, left_out, groups, request, lists)
        return lists.hand_in(request, self._norm)


@kernel
def _scan(
    points: Rows,
    norm: Norm,
    queries: Rows,
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    lists: Candidates,
) -> None:
    n_points = len(points.values)
    block = max(4, BLOCK_BYTES // points.values.strides[0])
    for start in range(0, n_points, block):
        for query, group in enumerate(left_out):
            if lists.limits[query] < 0:
                continue
            for point in range(start, min(start + block, n_points)):
                key = row_key(points, point, queries, query, norm)
                if key <= lists.limits[query] and (group == NO_GROUP or groups[point] != group):
                    offer(lists, query, key, point, request)
