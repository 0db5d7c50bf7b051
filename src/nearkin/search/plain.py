"""The plain scan: measure every point. It serves any metric, and no data can slow it down."""

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import Norm, Rows, cell_cost, row_key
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
        return n * (3 + n_columns * cell_cost(self._norm)) + 50 * k

    def homes(self, queries: np.ndarray) -> None:
        return None

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return of_point

    def find(
        self, queries: Rows, left_out: np.ndarray, groups: np.ndarray, request: Request
    ) -> Found:
        lists = Candidates.empty(len(left_out), request)
        self.scan(np.arange(len(left_out)), queries, left_out, groups, request, lists)
        return lists.hand_in(request, self._norm)

    def scan(
        self,
        chosen: np.ndarray,
        queries: Rows,
        left_out: np.ndarray,
        groups: np.ndarray,
        request: Request,
        lists: Candidates,
    ) -> None:
        """Offer every point to the chosen queries of a batch."""
        n = len(self._points.values)
        size = 1 + int(n * threads.LONGEST_TASK / (len(chosen) * self.cost(0)))
        for part in threads.slices(n, size):
            threads.check_interrupted()
            job = chosen, queries, left_out, groups, request, lists
            _scan(self._points, self._norm, part.start, part.stop, *job)


@kernel
def _scan(
    points: Rows,
    norm: Norm,
    first: int,
    last: int,
    chosen: np.ndarray,
    queries: Rows,
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    lists: Candidates,
) -> None:
    block = max(4, BLOCK_BYTES // points.values.strides[0])
    for start in range(first, last, block):
        for query in chosen:
            group, limit = left_out[query], lists.limits[query]
            for point in range(start, min(start + block, last) if limit >= 0 else start):
                key = row_key(points, point, queries, query, norm)
                if key <= limit and (group == NO_GROUP or groups[point] != group):
                    offer(lists, query, key, point, request)
                    limit = lists.limits[query]
