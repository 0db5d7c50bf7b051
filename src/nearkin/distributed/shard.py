"""Some consecutive training rows, as they live on a worker."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.distributed.results import Question, ShardResult, merge
from nearkin.search import Index, Metric, Neighbourhood, Visitors
from nearkin.search.listing import spans
from nearkin.voting import EncodedTargets, LabelledIndex

# What an index holds beside the rows: a screen of one or two bytes a cell, and some row numbers.
BYTES_A_CELL, BYTES_A_ROW = 2, 48


class Shard:
    """An index of the rows of X that have a vote, or with no ballots of them all.

    X starts at row `first` of the whole table, by whose numbers the shard answers.
    """

    def __init__(
        self, X: NDArray, ballots: EncodedTargets | None, first: int, metric: Metric, algorithm: str
    ) -> None:
        self._first = first
        self._kept = np.arange(len(X)) if ballots is None else np.flatnonzero(ballots.weights)
        self.n_rows = len(self._kept)
        self._silent = np.delete(X, self._kept, axis=0)
        self._bytes = len(X) * (X.shape[1] * (X.itemsize + BYTES_A_CELL) + BYTES_A_ROW)
        if self.n_rows:
            self._index = Index(X if self.n_rows == len(X) else X[self._kept], metric, algorithm)
            if ballots is not None:
                self._voters = LabelledIndex(self._index, ballots.take(self._kept))
                self._bytes += ballots.columns.nbytes + ballots.values.nbytes

    def __sizeof__(self) -> int:
        """By this Dask knows to bring the queries to a shard, and when to spill it to disk."""
        return self._bytes

    def rows(self) -> NDArray:
        """A copy of the X that it was given."""
        voting = self._index.training_rows() if self.n_rows else self._silent[:0]
        if not len(self._silent):
            return voting
        return np.insert(self._silent, self._kept - np.arange(self.n_rows), voting, axis=0)

    def find(
        self, X: NDArray, own: ArrayLike | None, groups: NDArray | None, *, question: Question
    ) -> ShardResult:
        """The neighbours of the queries X, each leaving out its `own` group if there are any.

        `groups` has one for each of the shard's rows. Without it each row's number is its group.
        """
        nothing = ShardResult.none(X.shape[0])
        if not (self.n_rows and X.shape[0]):
            return nothing
        queries: NDArray | Visitors = X
        if own is not None:
            groups = self._first + self._kept if groups is None else groups[self._kept]
            queries = Visitors(X=X, own=np.asarray(own), groups=groups)
        listing = self._lister(queries, question)

        def report(near: Neighbourhood) -> ShardResult:
            return listing(near).condensed(question)

        if question.k > self.n_rows:
            batches = self._index.within(queries, question.reach, report)
        else:
            batches = self._index.search(queries, question.k, report, beyond=question.beyond)
        return merge([nothing, *batches], question)

    def _lister(
        self, queries: NDArray | Visitors, question: Question
    ) -> Callable[[Neighbourhood], ShardResult]:
        if question.listing != "sums":
            return lambda near: self._by_row(near, queries, question)
        poll_of = self._voters.batcher(queries)
        return lambda near: ShardResult(near, poll_of(near).detached().targets)

    def _by_row(
        self, near: Neighbourhood, queries: NDArray | Visitors, question: Question
    ) -> ShardResult:
        """An entry for each row, by (distance, row)."""
        copies = self._index.copies
        counts = copies.starts[near.points + 1] - copies.starts[near.points]
        if question.listing == "first":  # enough for k, even if those left out come first
            counts = np.minimum(counts, question.k + counts - near.copies)
        bounds = np.column_stack([copies.starts[near.points], copies.starts[near.points] + counts])
        ends, members = spans(bounds.ravel(), 2 * np.arange(len(counts)))
        rows, distances = copies.rows[members], near.distances.repeat(counts)
        owners = np.arange(len(near.queries)).repeat(np.diff(ends[near.starts]))

        order = np.arange(len(rows))
        if copies.n_points < self.n_rows:
            order = np.lexsort((rows, distances, owners))
            if isinstance(queries, Visitors):
                order = order[(queries.groups[rows] != near.left_out[owners])[order]]
        rows = rows[order]
        listed = near._replace(
            starts=owners[order].searchsorted(np.arange(len(near.queries) + 1)),
            points=self._first + self._kept[rows],
            distances=distances[order],
            copies=np.ones(len(rows), np.int64),
        )
        if question.ballots:
            return ShardResult(listed, self._voters.targets.take(rows).by_row())
        return ShardResult(listed)
