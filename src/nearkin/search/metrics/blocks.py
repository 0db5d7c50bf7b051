"""An index for distances that come ready-made, a bounded block at a time."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.copies import Copies, distinct_rows
from nearkin.search.distance import NO_SCALES, Norm, Rows
from nearkin.search.engine import Candidates, Found, Request, offer, tighten_one
from nearkin.search.index import Index
from nearkin.search.jit import inline, kernel
from nearkin.search.leaving_out import count_copies
from nearkin.search.neighbourhood import NO_GROUP, Neighbourhood
from nearkin.search.vector import get

BLOCK_CELLS = 2**17  # A megabyte of distances, which is read back from the cache.
AS_GIVEN = Norm(1.0, np.empty(0), False)  # Under this norm a key is its own distance.


class Blocks(Index):
    """An index that is its own engine. A subclass stores the points, and measures a block.

    A key of NaN or infinity means that two rows have no distance, so neither is the other's
    neighbour.
    """

    name = "blocks"
    least_batch = 32
    _pair_cost: float  # Nanoseconds.
    _why_too_few = "has a finite distance to only {} training rows"

    def cost(self, k: int) -> float:
        return self.copies.n_points * self._pair_cost + 50 * k

    def homes(self, queries: np.ndarray) -> None:
        return None

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return of_point

    @property
    def engine(self) -> Any:  # type: ignore[override]
        return self

    def _store(self, points: Any, copies: Copies, norm: Norm = AS_GIVEN) -> None:
        self._points, self.copies, self._norm = Rows(points, NO_SCALES), copies, norm
        if issparse(points):
            self._query_cells = 1 + points.nnz // points.shape[0]

    def _measure(self, queries: Any, part: slice) -> np.ndarray:
        """The keys between some queries and a run of points. Columns past the run are ignored."""
        raise NotImplementedError

    def _offer(self, queries: Any, *job: Any) -> None:
        """Offer each query every point that may matter. `job` is as for `offer_block`."""
        cells = int(min(BLOCK_CELLS, threads.LONGEST_TASK / self._pair_cost))
        for part in threads.slices(self.copies.n_points, 1 + cells // queries.shape[0]):
            threads.check_interrupted()
            keys = np.ascontiguousarray(self._measure(queries, part), np.float64)
            offer_block(keys, part.start, part.stop, *job)

    def _ask(self, values: Any, places: np.ndarray, *job: Any) -> Found:
        request = job[-1]
        lists = Candidates.empty(len(places), request)
        self._offer(values[places], *job, lists)
        return lists.hand_in(request, self._norm)

    def _find(
        self, queries: Any, batch: np.ndarray, groups: np.ndarray, request: Request
    ) -> tuple[Neighbourhood, np.ndarray]:
        near, crowded = super()._find(queries, batch, groups, request)
        if request.k <= self.n_rows and not getattr(self.metric, "lenient", False):
            count_copies(near, self.copies.starts, queries.groups.of_member)
            n_found = np.diff(np.append(0, near.copies.cumsum())[near.starts])
            for query in np.flatnonzero(n_found < request.k):
                raise InputError(
                    f"Row {near.queries[query]} {self._why_too_few.format(n_found[query])}, so it "
                    f"has no {request.k} nearest neighbours."
                )
        return near, crowded


def distinct_with_gaps(rows: np.ndarray) -> tuple[np.ndarray, Copies]:
    """`distinct_rows` of checked float64 rows, in which a missing cell equals another."""
    points, copies = distinct_rows(np.where(np.isnan(rows), np.inf, rows), np.inf)
    points[points == np.inf] = np.nan
    return points, copies


def offer_stored(keys: csr_array, *job: Any) -> None:
    """Offer each query the points for which its row stores a key."""
    arrays = keys.indptr.astype(np.int64), keys.indices.astype(np.int64), keys.data.astype(float)
    _offer_stored(*arrays, *job)


@kernel
def offer_block(
    keys: np.ndarray,
    first: int,
    last: int,
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    lists: Candidates,
) -> None:
    for query in range(len(keys)):
        row, limit = keys[query], lists.limits[query]
        for point in range(first, last):
            key = get(row, point - first)
            if key <= limit and is_voter(point, left_out[query], groups):
                offer(lists, query, key, point, request)
                limit = lists.limits[query]


@kernel
def offer_shortlist(
    points: np.ndarray,  # (queries, few)
    keys: np.ndarray,
    floors: np.ndarray,  # (queries,) the least key of a point that is not listed
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    lists: Candidates,
) -> None:
    """Offer each query its list, and mark it as crowded if some other point may matter."""
    for query in range(len(keys)):
        for i in range(keys.shape[1]):
            if is_voter(points[query, i], left_out[query], groups):
                offer(lists, query, keys[query, i], points[query, i], request)
        tighten_one(lists, query, request)
        if not lists.limits[query] < floors[query]:
            lists.counts[query], lists.limits[query] = 0, -1.0


@kernel
def _offer_stored(
    starts: np.ndarray,
    points: np.ndarray,
    keys: np.ndarray,
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    lists: Candidates,
) -> None:
    for query in range(len(left_out)):
        # A graph's rows are usually stored nearest first, so an early limit shuts out the rest.
        due = starts[query] + request.k + 2
        for entry in range(starts[query], starts[query + 1]):
            key, point = keys[entry], points[entry]
            if key <= lists.limits[query] and is_voter(point, left_out[query], groups):
                offer(lists, query, key, point, request)
            if entry == due:
                tighten_one(lists, query, request)


@inline
def is_voter(point: int, left_out: int, groups: np.ndarray) -> bool:
    return left_out == NO_GROUP or groups[point] != left_out
