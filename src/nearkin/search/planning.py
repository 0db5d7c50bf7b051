"""Which engines serve a search, now that rows may have been added or hidden since the build.

An engine takes time to build and saves time on each query, and nobody knows how many queries will
come. So, as in the ski rental problem, a set of points gets its engine once going without has cost
as much as building would. Costs are estimates in nanoseconds, and never change an answer.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nearkin.search.copies import Copies
from nearkin.search.engines.approximation import EXACT, LARGE_BATCH, Approximation, Plan
from nearkin.search.engines.base import Engine, Request
from nearkin.search.engines.choice import NO_LAYOUT
from nearkin.search.engines.joined import Joined, Segment
from nearkin.search.engines.self_join import SelfJoin
from nearkin.search.engines.shared_scan import FEW_QUERIES, SharedScan
from nearkin.search.mask import NO_ROWS, Groups, hidden_points
from nearkin.search.metrics import Metric
from nearkin.search.queries import Queries
from nearkin.search.store import Store

# The visible points are copied out for an engine of their own only if they are at most this share
# of all, or have at most this many cells. Otherwise the copy would not be worth its memory.
NARROW, FEW_CELLS = 0.5, 2**23
FEWEST_TO_JOIN, MOSTLY_VISIBLE = 2048, 0.9  # A self-join has no gain to offer short of these.


class Deferred:
    """Some points, which are scanned by brute force until an engine for them would have paid."""

    def __init__(
        self, metric: Metric, algorithm: str, fetch: Callable[[], Any], n: int, cells: int
    ) -> None:
        self._metric, self._algorithm, self._fetch = metric, algorithm, fetch
        self._pass, self._query = 3 * n + 0.3 * cells, 0.3 * n + 0.05 * cells
        self._debt = 2e5 + 40 * n + 4 * cells  # What building costs, less what waiting has.
        self.built: Engine | None = None

    @classmethod
    def of(cls, metric: Metric, algorithm: str, points: Any) -> "Deferred":
        return cls(metric, algorithm, lambda: points, points.shape[0], points.size)

    def build(self) -> Engine:
        self.built = self.built or self._metric.engine(self._points, self._algorithm)
        vars(self).pop("_scan", None)
        return self.built

    def scanning(self, n_queries: int) -> float:
        """What these queries would cost without an engine."""
        return self._pass + n_queries * self._query

    def pays(self, waste: float) -> bool:
        """Whether the engine is due, once this much more time has been lost without it."""
        self._debt -= waste
        return self.built is not None or self._debt <= 0

    def engine(self, n_queries: int) -> Engine:
        return self.built or (self.build() if self.pays(self.scanning(n_queries)) else self._scan)

    @cached_property
    def _points(self) -> Any:
        return self._metric.coordinates(self._fetch())

    @cached_property
    def _scan(self) -> Engine:
        return self._metric.engine(self._points, NO_LAYOUT)


class Planner:
    """Chooses among the engines of one snapshot of an index, or of one view.

    `main` holds the store's settled points, and the added ones have an engine beside it. A third
    may come to hold just the visible points of both.
    """

    def __init__(
        self,
        main: Deferred,
        approximation: Approximation | None,
        store: Store,
        copies: Copies,
        metric: Metric,
        algorithm: str,
    ) -> None:
        self._main, self._n_settled = main, store.settled.shape[0]
        self._added = Deferred.of(metric, algorithm, store.added) if len(store.added) else None
        self._copies, self._arranged = copies, WeakKeyDictionary[Engine, np.ndarray]()
        self._points = copies.visible_points()
        self._share = 1.0 if self._points is None else len(self._points) / copies.n_points
        self._approximation, self._visible = approximation, None
        small = copies.n_points * store.width <= FEW_CELLS
        changed = self._added or self._points is not None
        if changed and not metric.pairwise and self._share and (small or self._share <= NARROW):
            fetch = store.all if self._points is None else partial(store.take, self._points)
            n = round(self._share * copies.n_points)
            self._visible = Deferred(metric, algorithm, fetch, n, n * store.width)

    def choose(
        self, queries: Queries, k: int, nearest: Request | None
    ) -> tuple[Engine, np.ndarray]:
        """The engine that finds about k points a query, and its `Mask.groups`.

        `nearest` is None if they are those within a radius.
        """
        n_queries, groups = len(queries.left_out), queries.groups
        engine = nearest and (self.plan(queries, k).engine or self._self_join(queries, nearest))
        if not engine and self._visible and self._narrows(self._visible, n_queries, k):
            engine, points = self._visible.engine(n_queries), self._points
            of_point = NO_ROWS if groups is None else groups.of_point
            if groups is not None:
                of_point = engine.arrange(of_point if points is None else of_point[points])
            if points is None:
                return engine, of_point
            return Joined([Segment(engine, points, of_point)]), NO_ROWS
        engine = engine or self._main.engine(n_queries)
        if n_queries == 1 and engine.alone and groups is None:
            engine = engine.alone()
        arranged = self._arrange(engine, slice(self._n_settled), groups)
        if n_queries <= FEW_QUERIES:
            engine = SharedScan.if_quicker(engine)
        if not self._added:
            return engine, arranged
        beside, first = self._added.engine(n_queries), self._n_settled
        added = Segment(beside, first, self._arrange(beside, slice(first, None), groups))
        return Joined([Segment(engine, 0, arranged), added]), NO_ROWS

    def plan(self, queries: Queries | None, k: int) -> Plan:
        """How to approximate a search of the settled points. None stands for a few new queries.

        This changes answers, so unlike the rest it takes no account of earlier searches.
        """
        if not self._approximation:
            return EXACT
        if queries and len(queries.left_out) >= LARGE_BATCH:
            groups = queries.groups.of_point if queries.groups else hidden_points(self._copies)
            return self._approximation.for_batch(queries, groups[: self._n_settled], k)
        if queries and queries.groups:
            return EXACT
        points, n = self._points, self._n_settled
        return self._approximation.for_points(k, n if points is None else points.searchsorted(n))

    def _self_join(self, queries: Queries, request: Request) -> Engine | None:
        """An engine that has done most of the search, if the queries are the points themselves."""
        own = self._copies.point_of if queries.places is None else queries.places
        n = len(queries.left_out)
        if n < FEWEST_TO_JOIN or n != len(own) or self._added or self._share < MOSTLY_VISIBLE:
            return None
        groups = queries.groups.of_point if queries.groups else hidden_points(self._copies)
        return SelfJoin.if_quicker(self._main.engine(n), queries, own, groups, request)

    def _narrows(self, visible: Deferred, n_queries: int, k: int) -> bool:
        """Whether to search the visible points alone."""
        if visible.built or (main := self._main.built) is None:
            return True
        # Under a mask, the k-th point that can be found is about the (k / share)-th nearest.
        n_costed = n_queries + main.least_batch / 20  # A scan waits for memory, however few ask.
        masked = n_costed * (main.cost(int(k / self._share)) + 200 * bool(self._added))
        if visible.scanning(n_queries) < masked:
            return True
        return visible.pays(masked - n_costed * main.cost(k) * self._share)

    def _arrange(self, engine: Engine, points: slice, groups: Groups | None) -> np.ndarray:
        if groups is not None:
            return engine.arrange(groups.of_point[points])
        if self._points is None:
            return NO_ROWS
        if engine not in self._arranged:
            self._arranged[engine] = engine.arrange(hidden_points(self._copies)[points])
        return self._arranged[engine]
