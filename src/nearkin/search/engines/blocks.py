"""Engines for keys that come ready-made: a bounded block of them at a time, or in lists.

A key of NaN or infinity means that two rows have no distance, so neither is the other's neighbour.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import AS_GIVEN, Norm
from nearkin.search.engines.base import Candidates, Engine, Request, offer, tighten_one
from nearkin.search.mask import Mask, allows
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import get

BLOCK_CELLS = 2**17  # A megabyte of distances, which is read back from the cache.


class Blocks(Engine):
    """Brute force by `measure(queries, slice of points)`, at `pair_cost` nanoseconds a key.

    Columns of its result past the slice are ignored.
    """

    name = "blocks"
    least_batch = 32

    def __init__(self, n: int, measure: Callable, pair_cost: float, norm: Norm = AS_GIVEN) -> None:
        self._n, self._measure, self._pair_cost, self.norm = n, measure, pair_cost, norm

    def cost(self, k: int) -> float:
        return self._n * self._pair_cost + 50 * k

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        cells = int(min(BLOCK_CELLS, threads.LONGEST_TASK / self._pair_cost))
        for part in threads.slices(self._n, 1 + cells // queries.shape[0]):
            threads.check_interrupted()
            keys = np.ascontiguousarray(self._measure(queries, part), np.float64)
            offer_block(keys, part.start, part.stop, mask, request, lists)


@kernel
def offer_block(
    keys: np.ndarray, first: int, last: int, mask: Mask, request: Request, lists: Candidates
) -> None:
    """Offer each query the points first:last, whose keys begin its row."""
    for query in range(len(keys)):
        row, limit = keys[query], lists.limits[query]
        for point in range(first, last):
            key = get(row, point - first)
            if key <= limit and allows(mask, query, point):
                offer(lists, query, key, point, request)
                limit = lists.limits[query]


@kernel
def offer_listed(
    starts: np.ndarray,
    points: np.ndarray,
    keys: np.ndarray,
    mask: Mask,
    request: Request,
    lists: Candidates,
) -> None:
    """Offer query i the entries `starts[i]:starts[i + 1]`."""
    for query in range(len(starts) - 1):
        # A graph's rows are usually stored nearest first, so an early limit shuts out the rest.
        due = starts[query] + request.k + 2
        for entry in range(starts[query], starts[query + 1]):
            key, point = keys[entry], points[entry]
            if key <= lists.limits[query] and allows(mask, query, point):
                offer(lists, query, key, point, request)
            if entry == due:
                tighten_one(lists, query, request)
