"""Brute force: measure every point. It serves any metric, and no data can slow it down.

It keeps no layout of its own. Each run of points is turned into a panel as it is reached, and the
whole batch of queries reads that panel from the cache.
"""

from typing import Any

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import (
    PANEL,
    ZERO_ROW_KEY,
    Norm,
    Rows,
    as_queries,
    cell_cost,
    panel_keys,
    row_key,
)
from nearkin.search.engines.base import Candidates, Engine, Request, offer
from nearkin.search.mask import Mask, allows
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import (
    aligned,
    first_lane,
    lane_of,
    later_lanes,
    load,
    load_first,
    put,
    where,
    widen,
)

FEW_QUERIES = 3  # So few are not worth a panel, and read the points as they lie.


class BruteForce(Engine):
    """Every query against every point, in float64."""

    name = "brute"
    least_batch = 64

    def __init__(self, points: Rows, norm: Norm) -> None:
        self.points, self.norm = points, norm

    def cost(self, k: int) -> float:
        n, n_columns = self.points.values.shape
        return n * (0.3 + n_columns * cell_cost(self.norm)) + 50 * k

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        everyone = np.arange(len(mask.left_out))
        self.scan(everyone, as_queries(queries, self.norm), mask, request, lists)

    def scan(
        self, chosen: np.ndarray, queries: Rows, mask: Mask, request: Request, lists: Candidates
    ) -> None:
        """Offer every point to the chosen queries of a batch."""
        n, n_columns = self.points.values.shape
        if self.norm.cosine and len(chosen) > FEW_QUERIES:
            queries = queries._replace(values=queries.values * queries.scales[:, None])
        panel = aligned((1, n_columns, PANEL), np.float64)
        panel.fill(0)
        size = 1 + int(n * threads.LONGEST_TASK / (len(chosen) * self.cost(0)))
        for part in threads.slices(n, size):
            threads.check_interrupted()
            job = chosen, queries, mask, request, lists
            _scan(self.points, self.norm, part.start, part.stop, *job, panel)


@kernel
def _scan(
    points: Rows,
    norm: Norm,
    first: int,
    last: int,
    chosen: np.ndarray,
    queries: Rows,
    mask: Mask,
    request: Request,
    lists: Candidates,
    panel: np.ndarray,  # (1, columns, PANEL) scratch
) -> None:
    for start in range(first, last, PANEL):
        n = min(PANEL, last - start)
        if len(chosen) <= FEW_QUERIES:
            for query in chosen:
                for point in range(start, start + n):
                    key = row_key(points, point, queries, query, norm)
                    if key <= lists.limits[query] and allows(mask, query, point):
                        offer(lists, query, key, point, request)
            continue
        zeros = _fill(panel, points, start, n)
        for query in chosen:
            keys = panel_keys(panel, panel, 0, queries.values[query], norm)
            if norm.cosine:
                one_is_zero = zeros if queries.scales[query] else ~zeros
                keys = where(~one_is_zero, keys, ZERO_ROW_KEY)
            if len(points.lifts):
                keys += load_first(points.lifts, start, n, PANEL)
            near = (keys <= lists.limits[query]) & ((1 << n) - 1)
            while near:
                lane, near = first_lane(near), later_lanes(near)
                if allows(mask, query, start + lane):
                    offer(lists, query, lane_of(keys, lane), start + lane, request)


@inline
def _fill(panel: np.ndarray, points: Rows, start: int, n: int) -> int:
    """Turn n points column-wise into the panel, and return the mask of those with no direction."""
    n_columns, zeros = points.values.shape[1], 0
    for lane in range(n):
        scale = points.scales[start + lane] if len(points.scales) else 1.0
        zeros |= (scale == 0) << lane
        for j in range(n_columns):
            cell = widen(load(points.values, (start + lane) * n_columns + j, 1))
            put(panel, j * PANEL + lane, lane_of(cell, 0) * scale)
    return zeros
