"""Step one of a vote: from an index and its rows' targets to batches of neighbours."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search import Index, LeftOut, Metric, Neighbourhood
from nearkin.search.listing import every_row
from nearkin.storage.fields import require, stored
from nearkin.voting.batch import NeighbourBatch, Tally, row_votes, tallies
from nearkin.voting.targets import EncodedTargets, Outputs, Remainders, SparseTargets
from nearkin.voting.weighting import Weighting

T = TypeVar("T")
Queries = NDArray | LeftOut

GAP_SAMPLE, GAP_RANK = 256, 10
"""`typical_gap` looks this far around this many rows: enough for a median, and always quick."""
FEW_QUERIES, CALL_ROWS = 16, 1000
"""So few queries may sum their own targets. Besides their rows, that costs what this many do."""


class Shares(NamedTuple):
    """Each training row's share of a vote. Query i owns `starts[i]:starts[i + 1]`.

    Its rows are ordered by (distance, row), include every tied row, and have shares that sum to 1.
    """

    starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    distances: NDArray[np.float64]
    shares: NDArray[np.float64]


@stored("LabelledIndex")
class LabelledIndex:
    """An index, and an encoded target for each of its rows. Rows of weight 0 are masked.

    This is all that an estimator knows of either. Anything else that yields batches, such as rows
    spread over several machines, can take its place.

    Parameters
    ----------
    index : Index
    targets : EncodedTargets

    Examples
    --------
    >>> targets = EncodedTargets.of_numbers(np.array([10.0, 20.0, 90.0]))
    >>> labelled = LabelledIndex.build(np.array([[0.0], [1.0], [5.0]]), targets, Metric.named())
    >>> vote(labelled, np.array([[0.4]]), 2, Weighting()).means
    array([[[15.]]])
    """

    _rows_summed = 0

    def __init__(self, index: Index, targets: EncodedTargets) -> None:
        require(targets=len(targets.values) == index.n_rows)
        weightless = np.count_nonzero(targets.weights) < index.n_rows
        self.index = index.where(targets.weights > 0) if weightless else index
        self.targets = targets

    @classmethod
    def build(
        cls,
        X: Any,
        targets: EncodedTargets,
        metric: Metric,
        algorithm: str = "auto",
        **options: Any,
    ) -> Self:
        """Index the rows of X. A metric's scales come only from the rows that have a weight.

        `options` are those of `Index`.
        """
        visible = targets.weights > 0
        if not visible.any():
            raise InputError(f"All {len(visible)} training rows have a weight of zero.")
        index = Index(X, metric, algorithm, None if visible.all() else visible, **options)
        return cls(index, targets)

    @cached_property
    def outputs(self) -> Outputs:
        return self.targets.outputs

    def to_fields(self) -> dict[str, Any]:
        return {"index": self.index, "targets": self.targets}

    def __getstate__(self) -> dict[str, Any]:
        """Not the sums, whose points an index may number otherwise when it is built again."""
        return self.to_fields()

    def where(self, mask: Any) -> Self:
        """A view in which only the rows that the boolean `mask` allows are found, and vote."""
        return self._with(self.index.where(mask), self.targets)

    def add(self, X: Any, targets: EncodedTargets) -> Self:
        """With further rows. This takes amortised constant time a row if `targets` are theirs.

        If the classes or the scale of the weights change, give targets for every row number.
        """
        n = X.shape[0]
        visible = targets.weights[len(targets.values) - n :] > 0
        index = self.index.add(X, None if visible.all() else visible)
        if len(targets.values) > n:
            return self._retargeted(index, targets)
        require(targets=len(targets.values) == n, outputs=targets.outputs[:2] == self.outputs[:2])
        return self._with(index, self.targets.extended(targets))

    def remove(self, rows: Any, targets: EncodedTargets | None = None) -> Self:
        """Without these rows. `targets` is as for `add`, and what it has for them is ignored."""
        index = self.index.remove(rows)
        if targets is not None:
            return self._retargeted(index, targets)
        return self._with(index, self.targets.without(np.unique(rows).astype(np.int64)))

    def _retargeted(self, index: Index, targets: EncodedTargets) -> Self:
        return type(self)(index, targets.without(np.flatnonzero(~index.kept())))

    def _with(self, index: Index, targets: EncodedTargets) -> Self:
        twin = object.__new__(type(self))
        twin.index, twin.targets = index, targets
        return twin

    def batches(
        self, queries: Queries, k: int, weighting: Weighting, then: Callable[[NeighbourBatch], T]
    ) -> Iterator[T]:
        """Yield `then(batch)` for bounded batches of queries, in any order, from worker threads.

        The batches serve every k up to `k`. They carry `beyond` if `weighting` is tapered.
        """
        batch_of = self.batcher(queries) if weighting.fair else partial(self._first, queries, k)
        return self.index.search(
            queries, k, lambda near: then(batch_of(near)), beyond=weighting.tapered
        )

    def gather(
        self,
        queries: Queries,
        ks: NDArray[np.int64],
        weighting: Weighting,
        read: Callable[[Tally], NDArray],
    ) -> NDArray:
        """Vote at each of the ascending `ks`, and keep `read(tally)`: a row a query, in order."""

        def read_batch(batch: NeighbourBatch) -> list[tuple[NDArray, NDArray]]:
            return [(part, read(tally)) for part, tally in tallies(batch, ks, weighting)]

        return in_order(
            chain.from_iterable(self.batches(queries, int(ks[-1]), weighting, read_batch))
        )

    def batcher(self, queries: Queries) -> Callable[[Neighbourhood], NeighbourBatch]:
        """The function from a neighbourhood of `queries` to its batch, with an entry a point."""
        copies = self.index.copies
        if not isinstance(queries, LeftOut) or copies.distinct:
            return self._whole
        remainders = Remainders(self.targets, copies, _groups(queries))
        sizes = copies.sizes()

        def without_own_group(near: Neighbourhood) -> NeighbourBatch:
            thinned = np.flatnonzero(near.copies < sizes[near.points])
            if not len(thinned):
                return self._whole(near)
            groups = near.left_out[near.starts.searchsorted(thinned, side="right") - 1]
            rest = remainders.without(self._sums, near.points[thinned], groups)
            return self._whole(near).with_targets(thinned, rest)

        return without_own_group

    def mixed_shares(
        self, queries: Queries, votes: Sequence[tuple[int, Weighting, float]]
    ) -> Shares:
        """Each row's share of the weighted mean of several (k, weighting, weight) votes."""
        reach, fair = int(max(k for k, _, _ in votes)), votes[0][1].fair
        whole = sum(weight for _, _, weight in votes)

        def share_out(batch: NeighbourBatch, rows: NDArray[np.int64]) -> tuple[NDArray, ...]:
            weights = batch.targets.values[batch.targets.starts[1:] - 1]
            owners = np.arange(len(batch.queries)).repeat(np.diff(batch.starts))
            shares = np.zeros(len(rows))
            for k, weighting, weight in votes:
                cast = row_votes(batch, int(k), weighting) * weights
                shares += weight / whole * cast / np.bincount(owners, cast)[owners]
            return batch.queries[owners], rows, batch.distances, shares

        tapered = any(weighting.tapered for _, weighting, _ in votes)
        batches = self._batches_by_row(queries, reach, fair, tapered, share_out)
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
        return self.index.n_visible - self.index.most_left_out(queries)

    @cached_property
    def with_moments(self) -> Self:
        """The same rows, which vote with `EncodedTargets.with_moments`."""
        return self._with(self.index, self.targets.with_moments(self.targets.centre()))

    @cached_property
    def typical_gap(self) -> float:
        """The scale of distances among neighbours: the median step from the 1st to the 10th."""
        if (n := self.index.n_visible) < 3:
            return 1.0
        # Rows are sampled by their content, so that their order does not matter. That of a
        # precomputed row depends on the order, but there a search of them all is quick.
        rows = self.index.visible_rows()
        if n > GAP_SAMPLE and not self.index.metric.pairwise:
            places = np.linspace(0, n - 1, GAP_SAMPLE).astype(np.int64)
            rows = rows[_content_keys(self.index.training_rows(rows)).argsort()[places]]

        def gaps_of(near: Neighbourhood) -> NDArray:
            nearest = near.distances[near.starts[:-1]]
            gaps = near.distances[near.starts[1:] - 1] - nearest
            return np.where(gaps > 1e-6 * np.abs(nearest), gaps, near.beyond - nearest)

        k = min(GAP_RANK, n - 1)
        gaps = np.concatenate(list(self.index.search(LeftOut(rows), k, gaps_of, beyond=True)))
        gaps = gaps[np.isfinite(gaps)]
        return float(np.median(gaps)) if len(gaps) else 1.0

    @cached_property
    def _sums(self) -> SparseTargets:
        """The targets of each row if no two visible rows are identical, or else of each point."""
        copies = self.index.copies
        return self.targets.by_row() if copies.distinct else self.targets.by_point(copies)

    def _batches_by_row(
        self,
        queries: Queries,
        k: int,
        fair: bool,
        beyond: bool,
        then: Callable[[NeighbourBatch, NDArray], T],
    ) -> Iterator[T]:
        """Yield `then(batch, rows)` for batches that have an entry and a target for each row."""

        def call(near: Neighbourhood) -> T:
            if not fair:
                return then(*self._first_rows(near, queries, k))
            return then(*self._of_rows(near, *every_row(near, self.index.copies, _groups(queries))))

        return self.index.search(queries, k, call, beyond=beyond)

    def _whole(self, near: Neighbourhood) -> NeighbourBatch:
        copies, points = self.index.copies, near.points
        if self._sums_can_wait(near):
            points, places = np.unique(points, return_inverse=True)
            sums = self.targets.by_point(copies, points)
        else:
            places, sums = copies.first_rows(points) if copies.distinct else points, self._sums
        listed = near.starts, near.distances, near.copies, near.beyond
        return NeighbourBatch(near.queries, *listed, places, sums, self.outputs)

    def _sums_can_wait(self, near: Neighbourhood) -> bool:
        """Whether to sum the targets of these points alone, as an update may soon outdate all."""
        if "_sums" in vars(self) or len(near.queries) > FEW_QUERIES or not len(near.points):
            return False
        self._rows_summed += near.copies.sum() + CALL_ROWS
        return self._rows_summed < self.index.n_rows

    def _first(self, queries: Queries, k: int, near: Neighbourhood) -> NeighbourBatch:
        return self._first_rows(near, queries, k)[0]

    def _first_rows(
        self, near: Neighbourhood, queries: Queries, k: int
    ) -> tuple[NeighbourBatch, NDArray[np.int64]]:
        """A batch of each query's first k rows, and those rows."""
        distances, rows = self.index.first_rows(near, k, _groups(queries))
        return self._of_rows(near, np.arange(0, rows.size + 1, k), distances.ravel(), rows.ravel())

    def _of_rows(
        self, near: Neighbourhood, starts: NDArray, distances: NDArray, rows: NDArray
    ) -> tuple[NeighbourBatch, NDArray[np.int64]]:
        listed = starts, distances, np.ones(len(rows), np.int64), near.beyond, np.arange(len(rows))
        targets = self.targets.take(rows).by_row()
        return NeighbourBatch(near.queries, *listed, targets, self.outputs), rows


def vote(index: LabelledIndex, queries: Queries, ks: ArrayLike, weighting: Weighting) -> Tally:
    """The whole result of a vote at each of the ascending `ks`."""
    ks = np.array(ks, np.int64, ndmin=1)
    counted = index.batches(queries, int(ks[-1]), weighting, lambda p: [*tallies(p, ks, weighting)])
    parts = list(chain.from_iterable(counted))
    return Tally(
        in_order((part, tally.means) for part, tally in parts),
        in_order((part, tally.winners) for part, tally in parts),
    )


def in_order(parts: Iterable[tuple[NDArray[np.int64], NDArray]]) -> NDArray:
    """Join (query numbers, a row for each) parts into one array in the order of the queries."""
    if not (parts := list(parts)):
        raise InputError("There are no rows to predict.")
    first = parts[0][1]
    if len(parts) == 1 and len(first) == 1:
        return first
    joined = np.empty((sum(len(queries) for queries, _ in parts), *first.shape[1:]), first.dtype)
    while parts:
        queries, rows = parts.pop()
        joined[queries] = rows
    return joined


def _groups(queries: Queries) -> NDArray[np.int64] | None:
    return queries.groups if isinstance(queries, LeftOut) else None


def _content_keys(X: Any) -> NDArray:
    """A number for each row that depends on nothing but its cells."""
    if X.dtype.kind != "f":
        return np.array([crc32(repr(row).encode()) for row in X.tolist()])
    factors = np.random.default_rng(0).random(X.shape[1])
    if issparse(X):
        return X @ factors
    keys = np.asarray(np.einsum("ij,j->i", X, factors))
    return _content_keys(np.nan_to_num(X, nan=np.pi)) if np.isnan(keys).any() else keys
