"""Run one search, in bounded batches on all the cores."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from nearkin.errors import InputError, row
from nearkin.search import progress, threads
from nearkin.search.copies import Copies
from nearkin.search.engines.base import Request
from nearkin.search.mask import NO_LIMIT, NO_ROWS, Mask
from nearkin.search.metrics import Metric
from nearkin.search.neighbourhood import TIE, Neighbourhood, count_copies, cut, restore_order
from nearkin.search.planning import Planner
from nearkin.search.queries import Queries
from nearkin.search.simd.vector import filled
from nearkin.search.store import is_sparse

Result = TypeVar("Result")
Then = Callable[[Neighbourhood], Result]

BATCH_ENTRIES = 2**17  # The room of all the queries of a batch: a few megabytes a thread.
BATCH_VALUES = 2**19  # The most cells of queries in a batch.
MORE_ROOM = 8  # The factor by which a crowded query's room grows, and its batch shrinks.
FEWEST_TO_SORT = 256  # Fewer queries than this share too little to gain from being ordered.


class Search:
    """Some queries, and the parts of the index that answer them."""

    def __init__(
        self,
        queries: Queries,
        metric: Metric,
        copies: Copies,
        planner: Planner,
        k: int,
        radius: float = np.inf,
        expected: int | None = None,
        beyond: bool = False,
    ) -> None:
        """Lists start with room for about twice the `expected` points, by default k."""
        self._queries, self._metric, self._copies, self._radius = queries, metric, copies, radius
        self._expected = expected = min(k if expected is None else expected, copies.n_points)
        # Twice the tie gap, so that no rounding between keys and distances can lose a tie.
        stretch = (1 + 2 * TIE) ** (1 if metric.norm.p == np.inf else metric.norm.p)
        self._limit = (
            NO_LIMIT if radius == np.inf else min(metric.key_of(radius) * stretch, NO_LIMIT)
        )
        self._request = Request(k, stretch, beyond, room=2 * expected + 64)
        nearest = self._request if radius == np.inf and k <= copies.n_points else None
        self._engine, self._groups = planner.choose(queries, expected, nearest)

    def neighbourhoods(self, then: Then) -> Iterator[Result]:
        """Yield `then` of each batch's neighbourhood: the k nearest rows within the radius."""

        def finish(near: Neighbourhood) -> Result:
            self._count_copies(near)
            return then(cut(near, self._request.k, self._radius))

        return self.uncut(finish)

    def uncut(self, then: Then) -> Iterator[Result]:
        """Yield `then` of what the engine finds, with each point counted as one row and no cut."""
        n, engine, request = len(self._queries.left_out), self._engine, self._request
        if n == 1:
            return iter(self._answer(np.zeros(1, np.int64), request, then))
        values = self._queries.values
        cells = 1 + values.size // max(values.shape[0], 1)  # If sparse, those that are stored.
        most = 1 + min(BATCH_ENTRIES // request.room, BATCH_VALUES // cells)
        size = min(threads.task_size(n, engine.cost(self._expected), engine.least_batch), most)
        order = self._visiting_order()
        batches = [order[part] for part in threads.slices(n, size)]
        answer = partial(self._answer, request=request, then=then)
        return _reported(threads.each(answer, batches), size, n)

    def _count_copies(self, near: Neighbourhood) -> None:
        if not self._copies.distinct:
            groups = self._queries.groups
            count_copies(near, self._copies.starts, NO_ROWS if groups is None else groups.of_member)

    def _visiting_order(self) -> np.ndarray:
        """Queries that are near each other read the same points, so they go together."""
        values, places, left_out, _ = self._queries
        unordered = len(left_out) < FEWEST_TO_SORT or is_sparse(values)
        if unordered or (homes := self._engine.homes(values)) is None:
            return np.arange(len(left_out))
        return np.argsort(homes if places is None else homes[places], kind="stable")

    def _answer(self, batch: np.ndarray, request: Request, then: Then) -> list[Result]:
        """`then` of a batch, and of the queries that had to be asked again with more room."""
        near, crowded = self._find(batch, request)
        results = [then(near)] if len(near.queries) else []
        if len(crowded):
            roomier = request._replace(room=request.room * MORE_ROOM)
            for part in threads.slices(len(crowded), 1 + BATCH_ENTRIES // roomier.room):
                threads.check_interrupted()
                results += self._answer(crowded[part], roomier, then)
        return results

    def _find(self, batch: np.ndarray, request: Request) -> tuple[Neighbourhood, np.ndarray]:
        """The uncut neighbourhood of a batch, less the queries that need more room; and those."""
        rows, left_out = self._queries.rows(batch), self._queries.left_out[batch]
        metric = self._metric
        mask = Mask(self._groups, left_out, filled(len(batch), self._limit))
        starts, points, distances, full = self._engine.for_queries(batch).find(rows, mask, request)
        crowded = batch[full]
        if len(crowded):
            batch, left_out, starts = batch[~full], left_out[~full], starts[np.append(~full, True)]
        n, beyond = starts[-1], filled(len(batch), np.inf)
        entries = points[:n], distances[:n], filled(n, 1)
        near = Neighbourhood(batch, starts, *entries, beyond, left_out)
        metric.convert(near.distances)
        if metric.rounds_again or not self._copies.ordered:
            restore_order(near, self._copies)
        if metric.too_few and not metric.lenient and request.k <= len(self._copies.rows):
            self._check_enough(near, request.k, metric.too_few)
        return near, crowded

    def _check_enough(self, near: Neighbourhood, k: int, why: str) -> None:
        self._count_copies(near)
        n_found = np.diff(np.append(0, near.copies.cumsum())[near.starts])
        for query in np.flatnonzero(n_found < k):
            raise InputError(
                f"Row {row(near.queries[query])} {why.format(n_found[query])}, so it has no {k} "
                "nearest neighbours."
            )


def _reported(answers: Iterator[list[Result]], size: int, total: int) -> Iterator[Result]:
    for done, results in enumerate(answers, 1):
        progress.report(min(done * size, total), total)
        yield from results
