"""What every engine does, and the steps that they share.

An engine knows points and nothing of their copies. For each query it keeps a list of candidates
under a *limit*: a key past which no point can matter. The limit falls as nearer points turn up.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.search.distance import AS_GIVEN, LANES, Norm, distances_of
from nearkin.search.engines.selection import keep_within, kth_smallest, smallest_above, sort_into
from nearkin.search.mask import Mask
from nearkin.search.simd.jit import inline, kernel, routine
from nearkin.search.simd.vector import get, load, put, store

SPARE = 80  # Room at the end of a list for one more panel of candidates, and a vector past that.


class Request(NamedTuple):
    """What each query wants: the nearest k points with their ties."""

    k: int
    stretch: float  # Keys within this factor of the k-th may be tied with it.
    beyond: bool  # Also find the nearest point past the ties.
    room: int  # The longest list of candidates that a query may keep.


class Found(NamedTuple):
    """An engine's answer: for each query, at least what was asked for, by (distance, point).

    A query with more ties than it has room for is given no entries, and must be asked again.
    """

    starts: np.ndarray  # (queries + 1,)
    points: np.ndarray
    distances: np.ndarray
    crowded: np.ndarray  # (queries,) whether it ran out of room

    @classmethod
    def empty(cls, n_queries: int, request: Request) -> "Found":
        # Lists hardly ever fill their room, and fresh memory is slow.
        size = (n_queries * 3 // 4 + 2) * request.room + SPARE
        starts, crowded = np.zeros(n_queries + 1, np.int64), np.zeros(n_queries, np.bool_)
        return cls(starts, np.empty(size, np.int64), np.empty(size), crowded)


class Candidates(NamedTuple):
    """The lists of a whole batch of queries, for engines that move them forward together."""

    keys: np.ndarray  # (queries, room + SPARE)
    points: np.ndarray
    counts: np.ndarray  # (queries,)
    limits: np.ndarray  # (queries,) negative once a query is crowded, so that nothing more passes
    scratch: np.ndarray

    @classmethod
    def empty(cls, mask: Mask, request: Request) -> "Candidates":
        shape = len(mask.limits), request.room + SPARE
        state = np.zeros(shape[0], np.int64), mask.limits
        return cls(np.empty(shape), np.empty(shape, np.int64), *state, np.empty(shape[1]))


class Engine:
    """A way to find the points near a query. A subclass defines `cost`, and `offer` or `find`."""

    name: str
    norm: Norm = AS_GIVEN
    points: Any  # Under the cosine, they have `scales`.
    least_batch = 1  # Fewer queries at a time than this would waste much of the work.
    alone: Callable[[], "Engine"] | None = None  # Gives a quicker engine for a lone query.

    def cost(self, k: int) -> float:
        """About how many nanoseconds a query takes."""
        raise NotImplementedError

    def homes(self, queries: np.ndarray) -> np.ndarray | None:
        """A uint16 for each query such that close numbers are best searched together, or None."""
        return None

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        """The group of each point, in the order in which this engine reads `Mask.groups`."""
        return of_point

    def for_queries(self, some: np.ndarray) -> "Engine":
        """The engine for a batch of a search, if it was prepared for that search's queries."""
        return self

    def inner(self) -> tuple["Engine", Callable[[Any], Any]]:
        """The engine that does the searching, and what turns this one's queries into its own."""
        return self, lambda queries: queries

    def around(self, inner: "Engine") -> "Engine":
        """This engine, with another in place of its `inner` one."""
        return inner

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        """Offer each query every point that may matter, and that the mask allows it."""
        raise NotImplementedError

    def find(self, queries: Any, mask: Mask, request: Request) -> Found:
        """Answer a batch of queries, which are rows of coordinates, and lower their limits."""
        lists, found = Candidates.empty(mask, request), Found.empty(len(mask.limits), request)
        self.offer(queries, mask, request, lists)
        _hand_in_all(lists, request, self.norm, found)
        return found


@routine
def tighten(
    keys: np.ndarray,
    points: np.ndarray,
    n: int,
    limit: float,
    request: Request,
    scratch: np.ndarray,
) -> tuple[int, float]:
    """Lower the limit as far as the n candidates allow, and drop those now past it."""
    if n < request.k:
        return n, limit
    reach = kth_smallest(keys, n, request.k, scratch) * request.stretch
    limit = min(limit, smallest_above(keys, n, reach) if request.beyond else reach)
    n = keep_within(keys, points, n, limit)
    if request.beyond and is_crowded(n, request):
        # Any number of points may be equally far past the ties, and one tells how far that is.
        for at in range(n):
            if keys[at] > reach:
                key, point = keys[at], points[at]
                n = keep_within(keys, points, n, reach) + 1
                keys[n - 1], points[n - 1] = key, point
                break
    return n, limit


@inline
def is_crowded(n: int, request: Request) -> bool:
    """Whether a list that was just tightened is too full to go on with."""
    return 4 * n > 3 * request.room


@routine
def hand_in(
    keys: np.ndarray, points: np.ndarray, n: int, norm: Norm, found: Found, query: int
) -> None:
    """Add the answer of the next query to `found`."""
    start = found.starts[query]
    if found.crowded[query] or start + 2 * n + SPARE > len(found.points):
        found.crowded[query], n = True, 0
    for at in range(0, n, LANES):
        store(keys, at, distances_of(load(keys, at, LANES), norm))
    sort_into(keys, points, n, found.distances[start:], found.points[start:])
    found.starts[query + 1] = start + n


@inline
def offer(lists: Candidates, query: int, key: float, point: int, request: Request) -> None:
    """Keep a point if it is within the query's limit."""
    n = get(lists.counts, query)
    put(lists.keys, query * lists.keys.shape[1] + n, key)
    put(lists.points, query * lists.keys.shape[1] + n, point)
    n += key <= get(lists.limits, query)
    put(lists.counts, query, n)
    if n == request.room:
        tighten_one(lists, query, request)


@routine
def tighten_one(lists: Candidates, query: int, request: Request) -> None:
    """Tighten one query of a batch, and give it up if it is crowded."""
    n, limit = lists.counts[query], lists.limits[query]
    n, limit = tighten(lists.keys[query], lists.points[query], n, limit, request, lists.scratch)
    lists.counts[query], lists.limits[query] = (0, -1.0) if is_crowded(n, request) else (n, limit)


@kernel
def tighten_all(lists: Candidates, request: Request) -> None:
    for query in range(len(lists.counts)):
        tighten_one(lists, query, request)


@kernel
def _hand_in_all(lists: Candidates, request: Request, norm: Norm, found: Found) -> None:
    for query in range(len(lists.counts)):
        if lists.counts[query] > request.k + LANES:
            tighten_one(lists, query, request)
        found.crowded[query] = lists.limits[query] < 0
        hand_in(lists.keys[query], lists.points[query], lists.counts[query], norm, found, query)
