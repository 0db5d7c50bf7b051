"""Step one of a vote: from an index and its rows' ballots to polls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from nearkin.search import Index, LeftOut, Neighbourhood
from nearkin.search.listing import every_row
from nearkin.search.metrics.precomputed import Precomputed
from nearkin.voting.batch import NeighbourBatch, Tally, row_votes, tallies
from nearkin.voting.targets import EncodedTargets, Remainders
from nearkin.voting.weighting import Weighting

T = TypeVar("T")
Queries = NDArray | LeftOut

GAP_SAMPLE, GAP_RANK = 256, 10
"""`typical_gap` looks this far around this many rows: enough for a median, and always quick."""


class Shares(NamedTuple):
    """Each training row's share of a vote. Query i owns `starts[i]:starts[i + 1]`.

    Its rows are ordered by (distance, row), include every tied row, and have shares that sum to 1.
    """

    starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    distances: NDArray[np.float64]
    shares: NDArray[np.float64]


class LabelledIndex:
    """The training rows as voters: an index, and a ballot for each of its rows.

    This is all that an estimator knows of either. Anything else that yields polls, such as rows
    spread over several machines, can take its place.
    """

    def __init__(self, index: Index, ballots: EncodedTargets) -> None:
        self.index = index
        self.targets = ballots
        self._box = ballots.by_point(index.copies)

    def batches(
        self, queries: Queries, k: int, weighting: Weighting, then: Callable[[NeighbourBatch], T]
    ) -> Iterator[T]:
        """Yield `then(poll)` for bounded batches of queries, in any order, from worker threads.

        The polls serve every k up to `k`. They carry `beyond` if `weighting` is tapered.
        """
        poll_of = self.batcher(queries) if weighting.fair else partial(self._first, queries, k)
        return self._search(queries, k, lambda near: then(poll_of(near)), weighting.tapered)

    def gather(
        self,
        queries: Queries,
        ks: NDArray[np.int64],
        weighting: Weighting,
        read: Callable[[Tally], NDArray],
    ) -> NDArray:
        """Vote at each of the ascending `ks`, and keep `read(tally)`: a row a query, in order."""

        def read_poll(poll: NeighbourBatch) -> list[tuple[NDArray, NDArray]]:
            return [(part, read(tally)) for part, tally in tallies(poll, ks, weighting)]

        return in_order(
            chain.from_iterable(self.batches(queries, int(ks[-1]), weighting, read_poll))
        )

    def batcher(self, queries: Queries) -> Callable[[Neighbourhood], NeighbourBatch]:
        """The function that polls a neighbourhood of `queries`, with one entry a distinct row."""
        copies = self.index.copies
        if not isinstance(queries, LeftOut) or copies.n_points == self.index.n_rows:
            return self._whole
        remainders = Remainders(self.targets, copies, self._groups(queries))
        sizes = np.diff(copies.starts)

        def without_own_group(near: Neighbourhood) -> NeighbourBatch:
            thinned = np.flatnonzero(near.copies < sizes[near.points])
            if not len(thinned):
                return self._whole(near)
            groups = near.left_out[near.starts.searchsorted(thinned, side="right") - 1]
            rest = remainders.without(self._box, near.points[thinned], groups)
            return self._whole(near).recast(thinned, rest)

        return without_own_group

    def mixed_shares(
        self, queries: Queries, votes: Sequence[tuple[int, Weighting, float]]
    ) -> Shares:
        """Each row's share of the weighted mean of several (k, weighting, weight) votes."""
        reach, fair = int(max(k for k, _, _ in votes)), votes[0][1].fair
        whole = sum(weight for _, _, weight in votes)

        def share_out(poll: NeighbourBatch, rows: NDArray[np.int64]) -> tuple[NDArray, ...]:
            weights = poll.box.values[poll.box.starts[1:] - 1]
            owners = np.arange(len(poll.queries)).repeat(np.diff(poll.starts))
            shares = np.zeros(len(rows))
            for k, weighting, weight in votes:
                cast = row_votes(poll, int(k), weighting) * weights
                shares += weight / whole * cast / np.bincount(owners, cast)[owners]
            return poll.queries[owners], rows, poll.distances, shares

        tapered = any(weighting.tapered for _, weighting, _ in votes)
        batches = self._roll_calls(queries, reach, fair, tapered, share_out)
        owners, rows, distances, shares = map(np.concatenate, zip(*batches, strict=True))
        order = np.lexsort((rows, distances, owners))
        starts = np.concatenate([[0], np.bincount(owners).cumsum()])
        return Shares(starts, rows[order], distances[order], shares[order])

    def nearest(self, queries: Queries, k: int) -> tuple[NDArray, NDArray]:
        """(queries, k) distances and rows, ordered by (distance, row)."""
        return self.index.nearest(queries, k)

    def training_rows(self) -> NDArray:
        return self.index.training_rows()

    def most_neighbours(self, queries: Queries) -> int:
        """The largest k that every one of `queries` can have."""
        if not isinstance(queries, LeftOut):
            return self.index.n_rows
        groups = self._groups(queries)
        return self.index.n_rows - (1 if groups is None else int(np.bincount(groups).max()))

    @cached_property
    def typical_gap(self) -> float:
        """The scale of distances among neighbours: the median step from the 1st to the 10th."""
        if (n := self.index.n_rows) < 3:
            return 1.0
        # Rows are sampled by their content, so that their order does not matter. That of a
        # precomputed row depends on the order, but there a search of them all is quick.
        rows = self._numbered(np.arange(n))
        if n > GAP_SAMPLE and not isinstance(self.index, Precomputed):
            places = np.linspace(0, n - 1, GAP_SAMPLE).astype(np.int64)
            rows = rows[_content_keys(self.training_rows())[rows].argsort()[places]]

        def gaps_of(near: Neighbourhood) -> NDArray:
            nearest = near.distances[near.starts[:-1]]
            gaps = near.distances[near.starts[1:] - 1] - nearest
            return np.where(gaps > 1e-6 * nearest, gaps, near.beyond - nearest)

        k = min(GAP_RANK, n - 1)
        gaps = np.concatenate(list(self._search(LeftOut(rows), k, gaps_of, beyond=True)))
        gaps = gaps[np.isfinite(gaps)]
        return float(np.median(gaps)) if len(gaps) else 1.0

    def _search(
        self, queries: Queries, k: int, then: Callable[[Neighbourhood], T], beyond: bool
    ) -> Iterator[T]:
        return self.index.search(queries, k, then, beyond=beyond)

    def _roll_calls(
        self,
        queries: Queries,
        k: int,
        fair: bool,
        beyond: bool,
        then: Callable[[NeighbourBatch, NDArray], T],
    ) -> Iterator[T]:
        """Yield `then(poll, rows)` for polls that have an entry and a ballot for each row."""

        def call(near: Neighbourhood) -> T:
            poll, rows = self._by_row(near, queries) if fair else self._first_rows(near, queries, k)
            return then(poll, self._numbered(rows))

        return self._search(queries, k, call, beyond)

    def _groups(self, queries: Queries) -> NDArray[np.int64] | None:
        """The group of each row of the index, if the queries leave groups out."""
        return queries.groups if isinstance(queries, LeftOut) else None

    def _numbered(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The caller's numbers for rows of the index."""
        return rows

    def _whole(self, near: Neighbourhood) -> NeighbourBatch:
        return NeighbourBatch(
            near.queries,
            near.starts,
            near.distances,
            near.copies,
            near.beyond,
            near.points,
            self._box,
            self.targets.outputs,
        )

    def _first(self, queries: Queries, k: int, near: Neighbourhood) -> NeighbourBatch:
        return self._first_rows(near, queries, k)[0]

    def _first_rows(
        self, near: Neighbourhood, queries: Queries, k: int
    ) -> tuple[NeighbourBatch, NDArray[np.int64]]:
        """A poll of each query's first k rows, and those rows."""
        distances, rows = self.index.first_rows(near, k, self._groups(queries))
        return self._of_rows(near, np.arange(0, rows.size + 1, k), distances.ravel(), rows.ravel())

    def _by_row(
        self, near: Neighbourhood, queries: Queries
    ) -> tuple[NeighbourBatch, NDArray[np.int64]]:
        """A poll with one entry for every row of the neighbourhood, and those rows."""
        return self._of_rows(near, *every_row(near, self.index.copies, self._groups(queries)))

    def _of_rows(
        self, near: Neighbourhood, starts: NDArray, distances: NDArray, rows: NDArray
    ) -> tuple[NeighbourBatch, NDArray[np.int64]]:
        poll = self._whole(near)._replace(
            starts=starts,
            distances=distances,
            copies=np.ones(len(rows), np.int64),
            voters=np.arange(len(rows)),
            box=self.targets.take(rows).by_row(),
        )
        return poll, rows


def vote(voters: LabelledIndex, queries: Queries, ks: ArrayLike, weighting: Weighting) -> Tally:
    """The whole result of a vote at each of the ascending `ks`."""
    ks = np.array(ks, np.int64, ndmin=1)
    polled = voters.batches(queries, int(ks[-1]), weighting, lambda p: [*tallies(p, ks, weighting)])
    parts = list(chain.from_iterable(polled))
    return Tally(
        in_order((part, tally.means) for part, tally in parts),
        in_order((part, tally.winners) for part, tally in parts),
    )


def in_order(parts: Iterable[tuple[NDArray[np.int64], NDArray]]) -> NDArray:
    """Join (query numbers, a row for each) parts into one array in the order of the queries."""
    parts = list(parts)
    first = parts[0][1]
    if len(parts) == 1 and len(first) == 1:
        return first
    joined = np.empty((sum(len(queries) for queries, _ in parts), *first.shape[1:]), first.dtype)
    while parts:
        queries, rows = parts.pop()
        joined[queries] = rows
    return joined


def _content_keys(X: Any) -> NDArray:
    """A number for each row that depends on nothing but its cells."""
    if X.dtype.kind != "f":
        return np.array([crc32(repr(row).encode()) for row in X.tolist()])
    factors = np.random.default_rng(0).random(X.shape[1])
    if issparse(X):
        return X @ factors
    keys = np.asarray(np.einsum("ij,j->i", X, factors))
    return _content_keys(np.nan_to_num(X, nan=np.pi)) if np.isnan(keys).any() else keys
