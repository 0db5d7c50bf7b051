"""Some consecutive training rows, as they live on a worker."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.distributed.results import Question, ShardResult, merge
from nearkin.search import Index, Metric, Neighbourhood, Visitors
from nearkin.search.listing import spans
from nearkin.voting import EncodedTargets, LabelledIndex

# What an index holds beside the rows: a screen of one or two bytes a cell, and some row numbers.
BYTES_A_CELL, BYTES_A_ROW = 2, 48


class Shard:
    """An index of X, which starts at row `first` of the whole table and answers by its numbers."""

    _moments: Any = None

    def __init__(
        self,
        X: NDArray,
        targets: EncodedTargets | None,
        first: int,
        metric: Metric,
        algorithm: str,
        recall: float | None = None,
    ) -> None:
        self.first, self.index = first, Index(X, metric, algorithm, recall=recall)
        self._bytes = len(X) * (X.shape[1] * (X.itemsize + BYTES_A_CELL) + BYTES_A_ROW)
        if targets is not None:
            self.labelled = LabelledIndex(self.index, targets)
            self.index = self.labelled.index
            self._bytes += targets.columns.nbytes + targets.values.nbytes

    def __sizeof__(self) -> int:
        """By this Dask knows to bring the queries to a shard, and when to spill it to disk."""
        return self._bytes

    def measured_recall(self, k: int) -> float:
        return self.index.measured_recall(k)

    def rows(self) -> NDArray:
        return self.index.training_rows()

    def visible(self) -> NDArray[np.bool_]:
        return self.index.visible()

    def group_sizes(self, groups: NDArray, n_groups: int) -> NDArray[np.int64]:
        """The visible rows in each of the first `n_groups` groups."""
        return np.bincount(groups[self.visible()], minlength=n_groups)[:n_groups]

    def find(
        self, X: NDArray, own: ArrayLike | None, groups: NDArray | None, *, question: Question
    ) -> ShardResult:
        """The neighbours of the queries X, each leaving out its `own` group if there are any.

        `groups` has one for each of the shard's rows. Without it each row's number is its group.
        """
        nothing = ShardResult.none(X.shape[0])
        if not (self.index.n_visible and X.shape[0]):
            return nothing
        queries: NDArray | Visitors = X
        if own is not None:
            groups = self.first + np.arange(self.index.n_rows) if groups is None else groups
            queries = Visitors(X=X, own=np.asarray(own), groups=groups)
        listing = self._lister(queries, question)

        def report(near: Neighbourhood) -> ShardResult:
            return listing(near).condensed(question)

        if question.k > self.index.n_visible:
            batches = self.index.within(queries, question.reach, report)
        else:
            batches = self.index.search(queries, question.k, report, beyond=question.beyond)
        return merge([nothing, *batches], question)

    def _labelled(self, question: Question) -> LabelledIndex:
        if question.centre is not None and self._moments is None:
            self._moments = LabelledIndex(
                self.index, self.labelled.targets.with_moments(question.centre)
            )
        return self.labelled if question.centre is None else self._moments

    def _lister(
        self, queries: NDArray | Visitors, question: Question
    ) -> Callable[[Neighbourhood], ShardResult]:
        if question.listing != "sums":
            return lambda near: self._by_row(near, queries, question)
        batch_of = self._labelled(question).batcher(queries)
        return lambda near: ShardResult(near, batch_of(near).detached().targets)

    def _by_row(
        self, near: Neighbourhood, queries: NDArray | Visitors, question: Question
    ) -> ShardResult:
        """An entry for each row, by (distance, row)."""
        copies = self.index.copies
        counts = copies.starts[near.points + 1] - copies.starts[near.points]
        if question.listing == "first":  # enough for k, even if those left out come first
            counts = np.minimum(counts, question.k + counts - near.copies)
        bounds = np.column_stack([copies.starts[near.points], copies.starts[near.points] + counts])
        ends, members = spans(bounds.ravel(), 2 * np.arange(len(counts)))
        rows, distances = copies.rows[members], near.distances.repeat(counts)
        owners = np.arange(len(near.queries)).repeat(np.diff(ends[near.starts]))

        order = np.arange(len(rows))
        if not copies.distinct:
            order = np.lexsort((rows, distances, owners))
            if isinstance(queries, Visitors):
                order = order[(queries.groups[rows] != near.left_out[owners])[order]]
        rows = rows[order]
        listed = near._replace(
            starts=owners[order].searchsorted(np.arange(len(near.queries) + 1)),
            points=self.first + rows,
            distances=distances[order],
            copies=np.ones(len(rows), np.int64),
        )
        if question.targets:
            return ShardResult(listed, self._labelled(question).targets.take(rows).by_row())
        return ShardResult(listed)
