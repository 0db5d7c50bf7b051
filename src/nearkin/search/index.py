"""The index: training rows in, neighbourhoods out, in bounded batches on all the cores."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearkin.search import progress, threads
from nearkin.search.choice import choose_engine
from nearkin.search.copies import distinct_rows
from nearkin.search.distance import key_of, measurable
from nearkin.search.engine import NO_LIMIT, Request
from nearkin.search.leaving_out import (
    NO_GROUPS,
    Groups,
    LeftOut,
    arrange,
    count_copies,
    list_first_rows,
)
from nearkin.search.metric import Metric, check_values, largest_value, warn_of_zero_rows
from nearkin.search.neighbourhood import NO_GROUP, TIE, Neighbourhood, cut

Result = TypeVar("Result")

MOST_ROWS = 2**30  # Kernels number the points, and their padding, in 31 bits.
BATCH_ENTRIES = 2**17  # The room of all the queries of a batch: a few megabytes a thread.
BATCH_VALUES = 2**19  # The most cells of queries in a batch.
RADIUS_ROOM = 256  # The room that a radius query starts with.
MORE_ROOM = 8  # The factor by which a crowded query's room grows, and its batch shrinks.
FEWEST_TO_SORT = 256  # Fewer queries than this share too little to gain from being ordered.


_UNCOUNTED = np.empty(0, np.int64)


class _Queries(NamedTuple):
    """The queries of one search: query i is `values[places[i]]`, or `values[i]` with no places."""

    values: np.ndarray
    places: np.ndarray | None
    left_out: np.ndarray  # (queries,)
    groups: Groups


class Index:
    """An exact index of the rows of `X`, which it copies. Searching never changes it."""

    def __init__(self, X: np.ndarray, metric: Metric, algorithm: str = "auto") -> None:
        X = np.asarray(X)
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}.")
        if len(X) > MOST_ROWS:
            raise ValueError(f"One index holds at most {MOST_ROWS:,} rows, not {len(X):,}.")
        self.metric, self.algorithm = metric, algorithm
        self.n_rows, self.n_columns = X.shape
        self._norm = metric.norm(self.n_columns)
        self._largest = largest_value(self._norm)
        values, self.copies = distinct_rows(X, self._largest)
        self._points = measurable(values, self._norm)
        if metric.cosine:
            zeros = self._points.scales[self.copies.point_of] == 0
            warn_of_zero_rows(np.flatnonzero(zeros), "Training")
        self.engine = choose_engine(self._points, self._norm, algorithm)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the rows and not the layout, which suits only this processor."""
        return type(self), (self.training_rows(), self.metric, self.algorithm)

    def training_rows(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A copy of the training rows, or of some of them."""
        return self._points.values[self.copies.point_of[rows]]

    def search(
        self,
        queries: np.ndarray | LeftOut,
        k: int,
        then: Callable[[Neighbourhood], Result],
        *,
        beyond: bool = False,
    ) -> Iterator[Result]:
        """Find each query's k nearest rows and their ties, and yield `then` of each batch.

        `then` runs on the search's threads. The batches hold each query once, in any order.
        """
        prepared = self._prepare(queries)
        self._check_k(k, prepared)
        return self._run(prepared, int(k), np.inf, beyond, then)

    def within(
        self, queries: np.ndarray | LeftOut, radius: float, then: Callable[[Neighbourhood], Result]
    ) -> Iterator[Result]:
        """As `search`, for all the rows at a distance of at most `radius`."""
        if not radius >= 0:
            raise ValueError(f"The radius must be 0 or more, not {radius}.")
        return self._run(self._prepare(queries), self.n_rows + 1, float(radius), False, then)

    def nearest(self, queries: np.ndarray | LeftOut, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The (queries, k) distances and numbers of the first rows by (distance, row)."""
        prepared = self._prepare(queries)
        self._check_k(k, prepared)
        shape = len(prepared.left_out), k
        distances, rows = np.empty(shape), np.empty(shape, np.int64)

        def write(near: Neighbourhood) -> None:
            list_first_rows(
                near, self.copies, prepared.groups.of_row, near.queries, distances, rows
            )

        for _ in self._batches(prepared, int(k), np.inf, False, write):
            pass
        return distances, rows

    def first_rows(
        self, near: Neighbourhood, k: int, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, for one batch of a search for k or more. `groups` is that of `LeftOut`."""
        n = len(near.queries)
        if n and np.add.reduceat(near.copies, near.starts[:-1]).min() < k:
            raise ValueError(f"The neighbourhood was found for fewer than {k} neighbours.")
        of_row = NO_GROUPS.of_row if groups is None else np.ascontiguousarray(groups, np.int64)
        distances, rows = np.empty((n, k)), np.empty((n, k), np.int64)
        list_first_rows(near, self.copies, of_row, np.arange(n), distances, rows)
        return distances, rows

    def _prepare(self, queries: np.ndarray | LeftOut) -> _Queries:
        if isinstance(queries, LeftOut):
            groups = arrange(queries.groups, self.copies)
            rows = slice(None) if queries.rows is None else queries.rows
            places = self.copies.point_of[rows]
            return _Queries(self._points.values, places, groups.of_row[rows], groups)
        values = np.ascontiguousarray(queries)
        if values.ndim != 2 or values.shape[1] != self.n_columns:
            raise ValueError(f"Queries need {self.n_columns} columns, not shape {values.shape}.")
        if len(values):
            check_values(values, self._largest)
        if self.metric.cosine:
            warn_of_zero_rows(np.flatnonzero(~values.any(axis=1)), "Query")
        return _Queries(values, None, np.full(len(values), NO_GROUP), NO_GROUPS)

    def _check_k(self, k: int, queries: _Queries) -> None:
        if k < 1:
            raise ValueError(f"n_neighbors must be at least 1, not {k}.")
        n, note = self.n_rows, ""
        if queries.places is not None and len(queries.places):
            names, sizes = np.unique(queries.groups.of_row, return_counts=True)
            most = 1 if len(names) == n else sizes[np.isin(names, queries.left_out)].max()
            n -= most
            note = f" once {'a row' if most == 1 else f'a group of {most}'} is left out"
        if k > n:
            raise ValueError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and "
                f"n_samples_fit = {n}{note}."
            )

    def _run(
        self,
        queries: _Queries,
        k: int,
        radius: float,
        beyond: bool,
        then: Callable[[Neighbourhood], Result],
    ) -> Iterator[Result]:
        def finish(near: Neighbourhood) -> Result:
            near = near._replace(copies=np.ones(len(near.points), np.int64))
            if self.copies.n_points < self.n_rows:
                count_copies(near, self.copies.starts, queries.groups.of_member)
            return then(cut(near, k, radius))

        return self._batches(queries, k, radius, beyond, finish)

    def _batches(
        self,
        queries: _Queries,
        k: int,
        radius: float,
        beyond: bool,
        then: Callable[[Neighbourhood], Result],
    ) -> Iterator[Result]:
        """Yield `then` of what the engine finds, with the copies not yet counted and no cut."""
        n, engine = len(queries.left_out), self.engine
        # Twice the tie gap, so that no rounding between keys and distances can lose a tie.
        stretch = (1 + 2 * TIE) ** (1 if self._norm.p == np.inf else self._norm.p)
        limit = (
            NO_LIMIT if radius == np.inf else min(key_of(radius, self._norm) * stretch, NO_LIMIT)
        )
        expected = min(k, self.copies.n_points) if k <= self.n_rows else RADIUS_ROOM // 2
        request = Request(k, limit, stretch, beyond, room=2 * expected + 64)
        groups = queries.groups.of_point
        groups = engine.arrange(groups) if len(groups) else groups

        def answer(batch: np.ndarray, request: Request = request) -> list[Result]:
            near, crowded = self._find(queries, batch, groups, request)
            results = [then(near)] if len(near.queries) else []
            if len(crowded):
                roomier = request._replace(room=request.room * MORE_ROOM)
                for part in threads.slices(len(crowded), 1 + BATCH_ENTRIES // roomier.room):
                    threads.check_interrupted()
                    results += answer(crowded[part], roomier)
            return results

        most = 1 + min(BATCH_ENTRIES // request.room, BATCH_VALUES // self.n_columns)
        size = min(threads.task_size(n, engine.cost(expected), engine.least_batch), most)
        order = self._visiting_order(queries)
        batches = [order[part] for part in threads.slices(n, size)]
        return _reported(threads.each(answer, batches), size, n)

    def _visiting_order(self, queries: _Queries) -> np.ndarray:
        """Queries that are near each other read the same points, so they go together."""
        n = len(queries.left_out)
        if n < FEWEST_TO_SORT or (homes := self.engine.homes(queries.values)) is None:
            return np.arange(n)
        return np.argsort(homes if queries.places is None else homes[queries.places], kind="stable")

    def _find(
        self, queries: _Queries, batch: np.ndarray, groups: np.ndarray, request: Request
    ) -> tuple[Neighbourhood, np.ndarray]:
        """The uncut neighbourhood of a batch, less the queries that need more room; and those."""
        places = batch if queries.places is None else queries.places[batch]
        values = np.ascontiguousarray(queries.values.take(places, axis=0), np.float64)
        left_out = queries.left_out[batch]
        starts, points, distances, full = self.engine.find(
            measurable(values, self._norm), left_out, groups, request
        )
        crowded = batch[full]
        if len(crowded):
            batch, left_out, starts = batch[~full], left_out[~full], starts[np.append(~full, True)]
        n = starts[-1]
        entries = points[:n], distances[:n], _UNCOUNTED
        return Neighbourhood(
            batch, starts, *entries, np.full(len(batch), np.inf), left_out
        ), crowded


def _reported(answers: Iterator[list[Result]], size: int, total: int) -> Iterator[Result]:
    for done, results in enumerate(answers, 1):
        progress.report(min(done * size, total), total)
        yield from results
