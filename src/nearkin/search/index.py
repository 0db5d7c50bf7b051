"""The index: training rows in, neighbourhoods out."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from nearkin.errors import InputError
from nearkin.search.batches import FEWEST_TO_SORT, Search
from nearkin.search.mask import NO_GROUP, NO_ROWS, Groups, LeftOut, Visitors
from nearkin.search.neighbourhood import Neighbourhood, list_first_rows
from nearkin.search.planning import Planner
from nearkin.search.queries import Queries, check_k
from nearkin.search.simd.vector import filled
from nearkin.search.snapshot import Snapshot
from nearkin.storage.fields import stored

Result = TypeVar("Result")

RADIUS_POINTS = 128  # What a radius query is taken to find, if there are too few to try some.
PILOT_QUERIES = 32  # Enough to size the lists of the rest, yet quick at any radius.


@stored("Index")
class Index(Snapshot):
    """An exact index of the rows of X. It never changes: an update gives a new one.

    A row keeps its number for good. The answers after any updates are, to the bit, those of a new
    index of the rows that remain.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
        The training rows. Those of float32, float16, int8 and uint8 keep their type.
    metric : Metric
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        A hint for the choice of engine. It changes no answer.
    visible : boolean array of shape (n_rows,), optional
        The rows that can be found. The others keep their numbers, and can be queries.
    copy : bool, default=True
        If False, dense rows may be searched where they lie, and must never change afterwards.
    recall : float, optional
        Find only this share of the nearest rows, on average, where that is quicker. Distances and
        radius searches stay exact.

    Examples
    --------
    >>> from nearkin.search import Metric
    >>> index = Index([[0.0], [1.0], [5.0]], Metric.named())
    >>> index.nearest([[0.9]], 2)[1]
    array([[1, 0]])
    >>> index.where([True, False, True]).nearest([[0.9]], 2)[1]
    array([[0, 2]])
    >>> index.add([[0.8]]).remove([1]).nearest([[0.9]], 2)[1]
    array([[3, 0]])
    """

    def search(
        self, queries: Any, k: int, then: Callable[[Neighbourhood], Result], *, beyond: bool = False
    ) -> Iterator[Result]:
        """Find each query's k nearest rows and their ties, and yield `then` of each batch.

        `then` runs on the search's threads. The batches hold each query once, in any order.
        """
        return self._search(self._prepare(queries, k), int(k), beyond=beyond).neighbourhoods(then)

    def within(
        self,
        queries: Any,
        radius: float,
        then: Callable[[Neighbourhood], Result],
        foresee: Callable[[int], None] | None = None,
    ) -> Iterator[Result]:
        """As `search`, for all the rows at a distance of at most `radius`.

        Before a long search, `foresee` is told how many rows it can expect in all, at least.
        """
        if not radius >= 0:
            raise InputError(f"The radius must be 0 or more, not {radius}.")
        prepared, reach = self._prepare(queries), (self.n_rows + 1, float(radius))
        n, expected = len(prepared.left_out), RADIUS_POINTS
        if n >= FEWEST_TO_SORT:
            pilots = np.linspace(0, n - 1, PILOT_QUERIES).astype(np.int64)
            found: list[tuple[np.ndarray, int]] = []
            for some in np.split(pilots, [2]):  # The first two may already find far too many.
                found += self._search(prepared.take(some), *reach, expected).neighbourhoods(_sizes)
                if foresee:
                    foresee(int(sum(rows for _, rows in found)) * n // PILOT_QUERIES)
            expected = int(np.quantile(np.concatenate([points for points, _ in found]), 0.9))
        return self._search(prepared, *reach, expected).neighbourhoods(then)

    def nearest(self, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The (queries, k) distances and numbers of the first rows by (distance, row)."""
        prepared = self._prepare(queries, k)
        shape = len(prepared.left_out), k
        groups = NO_ROWS if prepared.groups is None else prepared.groups.of_row
        distances, rows = np.empty(shape), np.empty(shape, np.int64)

        def write(near: Neighbourhood) -> None:
            list_first_rows(near, self.copies, groups, near.queries, distances, rows)

        for _ in self._search(prepared, int(k)).uncut(write):
            pass
        return distances, rows

    def first_rows(
        self, near: Neighbourhood, k: int, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, for one batch of a search for k or more. `groups` is that of `LeftOut`."""
        n = len(near.queries)
        if n and np.add.reduceat(near.copies, near.starts[:-1]).min() < k:
            raise InputError(f"The neighbourhood was found for fewer than {k} neighbours.")
        of_row = NO_ROWS if groups is None else np.ascontiguousarray(groups, np.int64)
        distances, rows = np.empty((n, k)), np.empty((n, k), np.int64)
        list_first_rows(near, self.copies, of_row, np.arange(n), distances, rows)
        return distances, rows

    def measured_recall(self, k: int) -> float:
        """The recall at k of training rows, each left out, at the effort of a small batch."""
        return self._planner.plan(None, min(k, self.copies.n_points)).recall

    def most_left_out(self, queries: Any) -> int:
        """The most visible rows that one of the queries leaves out."""
        if not isinstance(queries, LeftOut) or isinstance(queries, Visitors):
            return 0
        rows = slice(None) if queries.rows is None else queries.rows
        if queries.groups is None:
            return int(self._visible is None or self._visible[rows].any())
        groups = np.asarray(queries.groups)
        names, sizes = np.unique(groups[self.copies.rows], return_counts=True)
        return int(sizes[np.isin(names, groups[rows])].max(initial=0))

    @cached_property
    def _planner(self) -> Planner:
        engines = self._main, self._approximation
        return Planner(*engines, self._store, self.copies, self.metric, self.algorithm)

    def _search(self, queries: Queries, *wanted: Any, **more: Any) -> Search:
        return Search(queries, self.metric, self.copies, self._planner, *wanted, **more)

    def _prepare(self, queries: Any, k: int | None = None) -> Queries:
        """Check the queries, and that each can have k neighbours."""
        self._store.check_file()
        if not isinstance(queries, LeftOut):
            values = self._read(self._like_training_rows(queries))[1]
            prepared = Queries(values, None, filled(values.shape[0], NO_GROUP), None)
        elif isinstance(queries, Visitors):
            values = self._read(self._like_training_rows(queries.X))[1]
            prepared = Queries(values, None, queries.own, Groups.of(queries.groups, self.copies))
        else:
            groups, store = Groups.of(queries.groups, self.copies), self._store
            own = groups.of_row[self.kept() if queries.rows is None else queries.rows]
            places: Any = self._points_of(queries.rows)
            few = len(places) < store.n_points / 2
            points, places = (store.take(places), None) if few else (store.all(), places)
            prepared = Queries(self.metric.coordinates(points), places, own, groups)
        if k is not None:
            check_k(k, self.n_visible, self.most_left_out(queries))
        return prepared


def _sizes(near: Neighbourhood) -> tuple[np.ndarray, int]:
    """How many points each query found, and how many rows they all did."""
    return np.diff(near.starts), int(near.copies.sum())
