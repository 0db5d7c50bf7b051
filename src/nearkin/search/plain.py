"""The plain scan: measure every point. It serves any metric, and no data can slow it down.

It keeps no layout of its own. Each run of points is turned into a panel as it is reached, and the
whole batch of queries reads that panel from the cache.
"""

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import PANEL, ZERO_ROW_KEY, Norm, Rows, cell_cost, panel_keys
from nearkin.search.engine import Candidates, Found, Request, offer
from nearkin.search.jit import inline, kernel
from nearkin.search.neighbourhood import NO_GROUP
from nearkin.search.vector import aligned, first_lane, get, lane_of, later_lanes, put, where


class PlainScan:
    """Every query against every point, in float64."""

    name = "plain"
    least_batch = 64

    def __init__(self, points: Rows, norm: Norm) -> None:
        self._points, self._norm = points, norm

    def cost(self, k: int) -> float:
        n, n_columns = self._points.values.shape
        return n * (0.3 + n_columns * cell_cost(self._norm)) + 50 * k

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
        n, n_columns = self._points.values.shape
        if self._norm.cosine:
            queries = queries._replace(values=queries.values * queries.scales[:, None])
        panel = aligned((1, n_columns, PANEL), np.float64)
        panel.fill(0)
        size = 1 + int(n * threads.LONGEST_TASK / (len(chosen) * self.cost(0)))
        for part in threads.slices(n, size):
            threads.check_interrupted()
            job = chosen, queries, left_out, groups, request, lists
            _scan(self._points, self._norm, part.start, part.stop, *job, panel)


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
    panel: np.ndarray,  # (1, columns, PANEL) scratch
) -> None:
    for start in range(first, last, PANEL):
        n = min(PANEL, last - start)
        zeros = _fill(panel, points, start, n)
        for query in chosen:
            keys = panel_keys(panel, panel, 0, queries.values[query], norm)
            if norm.cosine:
                one_is_zero = zeros if queries.scales[query] else ~zeros
                keys = where(~one_is_zero, keys, ZERO_ROW_KEY)
            near = (keys <= lists.limits[query]) & ((1 << n) - 1)
            while near:
                lane, near = first_lane(near), later_lanes(near)
                if left_out[query] == NO_GROUP or groups[start + lane] != left_out[query]:
                    offer(lists, query, lane_of(keys, lane), start + lane, request)


@inline
def _fill(panel: np.ndarray, points: Rows, start: int, n: int) -> int:
    """Turn n points column-wise into the panel, and return the mask of those with no direction."""
    n_columns, zeros = points.values.shape[1], 0
    for lane in range(n):
        scale = points.scales[start + lane] if len(points.scales) else 1.0
        zeros |= (scale == 0) << lane
        for j in range(n_columns):
            put(panel, j * PANEL + lane, get(points.values, (start + lane) * n_columns + j) * scale)
    return zeros
