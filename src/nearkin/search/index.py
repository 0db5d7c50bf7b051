"""The index: training rows in, neighbourhoods out, in bounded batches on all the cores."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search import progress, threads
from nearkin.search.choice import choose_engine
from nearkin.search.copies import distinct_rows
from nearkin.search.distance import key_of, measurable
from nearkin.search.engine import NO_LIMIT, Engine, Found, Request
from nearkin.search.leaving_out import (
    NO_GROUPS,
    Groups,
    LeftOut,
    Visitors,
    arrange,
    count_copies,
    list_first_rows,
)
from nearkin.search.metric import Metric, check_values, largest_value, warn_of_zero_rows
from nearkin.search.neighbourhood import NO_GROUP, TIE, Neighbourhood, cut
from nearkin.search.vector import filled

Result = TypeVar("Result")

MOST_ROWS = 2**30  # Kernels number the points, and their padding, in 31 bits.
BATCH_ENTRIES = 2**17  # The room of all the queries of a batch: a few megabytes a thread.
BATCH_VALUES = 2**19  # The most cells of queries in a batch.
RADIUS_POINTS = 128  # What a radius query is taken to find, if there are too few to try some.
PILOT_QUERIES = 32  # Enough to size the lists of the rest, yet quick at any radius.
MORE_ROOM = 8  # The factor by which a crowded query's room grows, and its batch shrinks.
FEWEST_TO_SORT = 256  # Fewer queries than this share too little to gain from being ordered.


class _Queries(NamedTuple):
    """The queries of one search: query i is `values[places[i]]`, or `values[i]` with no places."""

    values: np.ndarray
    places: np.ndarray | None
    left_out: np.ndarray  # (queries,)
    groups: Groups

    def take(self, some: np.ndarray) -> "_Queries":
        places = some if self.places is None else self.places[some]
        return _Queries(self.values, places, self.left_out[some], self.groups)


class Index:
    """An exact index of the rows of `X`, which it copies. Searching never changes it.

    The indexes of `metrics` override `_build`, `_read`, `_limit` and `_ask`, and inherit the rest.
    """

    def __init__(self, X: Any, metric: Any, algorithm: str = "auto") -> None:
        X = X if _is_sparse(X) else np.asarray(X)
        if X.ndim != 2 or 0 in X.shape:
            raise InputError(f"X needs at least one row and one column, but has shape {X.shape}.")
        self.metric, self.algorithm = metric, algorithm
        self.n_rows, self.n_columns = X.shape
        if self.n_rows > MOST_ROWS:
            raise InputError(f"One index holds at most {MOST_ROWS:,} rows, not {self.n_rows:,}.")
        self._query_cells = self.n_columns  # What a query of a batch takes up.
        self._build(X)

    def _build(self, X: Any) -> None:
        """Check the rows, and set `copies`, `engine`, `_points` and `_norm`."""
        self._build_tuned(X, self.metric)

    def _build_tuned(self, X: np.ndarray, metric: Metric) -> None:
        self._norm = metric.norm(X.shape[1])
        self._largest = largest_value(self._norm)
        values, self.copies = distinct_rows(X, self._largest)
        self._points = measurable(values, self._norm)
        if metric.cosine:
            zeros = self._points.scales[self.copies.point_of] == 0
            warn_of_zero_rows(np.flatnonzero(zeros), "Training")
        self.engine = self._choose_engine()

    def _choose_engine(self) -> Engine:
        return choose_engine(self._points, self._norm, self.algorithm)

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
        return self._run(prepared, int(k), np.inf, beyond, then, k)

    def within(
        self,
        queries: np.ndarray | LeftOut,
        radius: float,
        then: Callable[[Neighbourhood], Result],
        foresee: Callable[[int], None] | None = None,
    ) -> Iterator[Result]:
        """As `search`, for all the rows at a distance of at most `radius`.

        Before a long search, `foresee` is told how many rows it can expect in all, at least.
        """
        if not radius >= 0:
            raise InputError(f"The radius must be 0 or more, not {radius}.")
        prepared, k, radius = self._prepare(queries), self.n_rows + 1, float(radius)
        n, expected = len(prepared.left_out), RADIUS_POINTS
        if n >= FEWEST_TO_SORT:
            pilots = np.linspace(0, n - 1, PILOT_QUERIES).astype(np.int64)
            found: list[tuple[np.ndarray, int]] = []
            for some in np.split(pilots, [2]):  # The first two may already find far too many.
                found += self._run(prepared.take(some), k, radius, False, _sizes, expected)
                if foresee:
                    foresee(int(sum(rows for _, rows in found)) * n // PILOT_QUERIES)
            expected = int(np.quantile(np.concatenate([points for points, _ in found]), 0.9))
        return self._run(prepared, k, radius, False, then, expected)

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

        for _ in self._batches(prepared, int(k), np.inf, False, write, k):
            pass
        return distances, rows

    def first_rows(
        self, near: Neighbourhood, k: int, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, for one batch of a search for k or more. `groups` is that of `LeftOut`."""
        n = len(near.queries)
        if n and np.add.reduceat(near.copies, near.starts[:-1]).min() < k:
            raise InputError(f"The neighbourhood was found for fewer than {k} neighbours.")
        of_row = NO_GROUPS.of_row if groups is None else np.ascontiguousarray(groups, np.int64)
        distances, rows = np.empty((n, k)), np.empty((n, k), np.int64)
        list_first_rows(near, self.copies, of_row, np.arange(n), distances, rows)
        return distances, rows

    def _prepare(self, queries: np.ndarray | LeftOut) -> _Queries:
        if isinstance(queries, Visitors):
            groups = arrange(queries.groups, self.copies)
            return self._prepare(queries.X)._replace(left_out=queries.own, groups=groups)
        if isinstance(queries, LeftOut):
            groups = arrange(queries.groups, self.copies)
            rows = slice(None) if queries.rows is None else queries.rows
            places = self.copies.point_of[rows]
            return _Queries(self._points.values, places, groups.of_row[rows], groups)
        values = queries if _is_sparse(queries) else np.asarray(queries)
        if values.ndim != 2 or values.shape[1] != self.n_columns:
            raise InputError(f"Queries need {self.n_columns} columns, not shape {values.shape}.")
        return _Queries(self._read(values), None, filled(values.shape[0], NO_GROUP), NO_GROUPS)

    def _read(self, queries: Any) -> Any:
        """Check the values of new queries, and put them in the form of the points."""
        values = queries.tocsr() if _is_sparse(queries) else np.ascontiguousarray(queries)
        check_values(values, self._largest)
        if self._norm.cosine:
            warn_of_zero_rows(np.flatnonzero((values != 0).sum(axis=1) == 0), "Query")
        return values

    def _limit(self, radius: float) -> float:
        """The engine's key of a distance, to rounding."""
        return key_of(radius, self._norm)

    def _ask(self, values: Any, places: np.ndarray, *job: Any) -> Found:
        """The engine's answer for the queries `values[places]`. `job` is the rest of `find`'s."""
        rows = values[places].toarray() if _is_sparse(values) else values.take(places, axis=0)
        return self.engine.find(measurable(np.ascontiguousarray(rows, float), self._norm), *job)

    def _check_k(self, k: int, queries: _Queries) -> None:
        most = 0
        if queries.places is not None and len(queries.places):
            names, sizes = np.unique(queries.groups.of_row, return_counts=True)
            most = 1 if len(names) == self.n_rows else sizes[np.isin(names, queries.left_out)].max()
        check_k(k, self.n_rows, most)

    def _run(
        self,
        queries: _Queries,
        k: int,
        radius: float,
        beyond: bool,
        then: Callable[[Neighbourhood], Result],
        expected: int,
    ) -> Iterator[Result]:
        def finish(near: Neighbourhood) -> Result:
            if self.copies.n_points < self.n_rows:
                count_copies(near, self.copies.starts, queries.groups.of_member)
            return then(cut(near, k, radius))

        return self._batches(queries, k, radius, beyond, finish, expected)

    def _batches(
        self,
        queries: _Queries,
        k: int,
        radius: float,
        beyond: bool,
        then: Callable[[Neighbourhood], Result],
        expected: int,
    ) -> Iterator[Result]:
        """Yield `then` of what the engine finds, with each point counted as one row and no cut.

        Lists start with room for about twice the `expected` points.
        """
        n, engine = len(queries.left_out), self.engine
        # Twice the tie gap, so that no rounding between keys and distances can lose a tie.
        stretch = (1 + 2 * TIE) ** (1 if self._norm.p == np.inf else self._norm.p)
        limit = NO_LIMIT if radius == np.inf else min(self._limit(radius) * stretch, NO_LIMIT)
        expected = min(int(expected), self.copies.n_points)
        request = Request(k, limit, stretch, beyond, room=2 * expected + 64)
        groups = queries.groups.of_point
        groups = engine.arrange(groups) if len(groups) else groups

        def answer(batch: np.ndarray) -> list[Result]:
            return self._answer(queries, batch, groups, request, then)

        if n == 1:
            return iter(answer(np.zeros(1, np.int64)))
        most = 1 + min(BATCH_ENTRIES // request.room, BATCH_VALUES // self._query_cells)
        size = min(threads.task_size(n, engine.cost(expected), engine.least_batch), most)
        order = self._visiting_order(queries)
        batches = [order[part] for part in threads.slices(n, size)]
        return _reported(threads.each(answer, batches), size, n)

    def _answer(
        self,
        queries: _Queries,
        batch: np.ndarray,
        groups: np.ndarray,
        request: Request,
        then: Callable[[Neighbourhood], Result],
    ) -> list[Result]:
        """`then` of a batch, and of the queries that had to be asked again with more room.

        A closure that called itself would be a cycle, which keeps a dropped index in memory.
        """
        near, crowded = self._find(queries, batch, groups, request)
        results = [then(near)] if len(near.queries) else []
        if len(crowded):
            roomier = request._replace(room=request.room * MORE_ROOM)
            for part in threads.slices(len(crowded), 1 + BATCH_ENTRIES // roomier.room):
                threads.check_interrupted()
                results += self._answer(queries, crowded[part], groups, roomier, then)
        return results

    def _visiting_order(self, queries: _Queries) -> np.ndarray:
        """Queries that are near each other read the same points, so they go together."""
        n = len(queries.left_out)
        unordered = n < FEWEST_TO_SORT or _is_sparse(queries.values)
        if unordered or (homes := self.engine.homes(queries.values)) is None:
            return np.arange(n)
        return np.argsort(homes if queries.places is None else homes[queries.places], kind="stable")

    def _find(
        self, queries: _Queries, batch: np.ndarray, groups: np.ndarray, request: Request
    ) -> tuple[Neighbourhood, np.ndarray]:
        """The uncut neighbourhood of a batch, less the queries that need more room; and those."""
        places = batch if queries.places is None else queries.places[batch]
        left_out = queries.left_out[batch]
        starts, points, distances, full = self._ask(
            queries.values, places, left_out, groups, request
        )
        crowded = batch[full]
        if len(crowded):
            batch, left_out, starts = batch[~full], left_out[~full], starts[np.append(~full, True)]
        n, beyond = starts[-1], filled(len(batch), np.inf)
        entries = points[:n], distances[:n], filled(n, 1)
        return Neighbourhood(batch, starts, *entries, beyond, left_out), crowded


def _is_sparse(X: Any) -> bool:
    return type(X) is not np.ndarray and issparse(X)  # The first test is ten times quicker.


def _sizes(near: Neighbourhood) -> tuple[np.ndarray, int]:
    """How many points each query found, and how many rows they all did."""
    return np.diff(near.starts), int(near.copies.sum())


def check_k(k: int, n_rows: int, most_left_out: int = 0) -> None:
    """Refuse a k that some query could not have."""
    if k < 1:
        raise InputError(f"n_neighbors must be at least 1, not {k}.")
    if k > n_rows - most_left_out:
        away = "a row" if most_left_out == 1 else f"a group of {most_left_out}"
        note = f" once {away} is left out" if most_left_out else ""
        raise InputError(
            f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and "
            f"n_samples_fit = {n_rows - most_left_out}{note}."
        )


def _reported(answers: Iterator[list[Result]], size: int, total: int) -> Iterator[Result]:
    for done, results in enumerate(answers, 1):
        progress.report(min(done * size, total), total)
        yield from results
