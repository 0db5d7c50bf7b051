"""What some shards found for a block of queries, and how results merge.

The k-th row of a union is no further than the k-th of any part, so each part's list, taken through
its ties, holds all that the union's list needs. Merging is then joining, sorting and cutting again,
and gives the same result under any grouping of the shards. Identical rows in different shards stay
two entries at one distance, which the vote treats as it would treat one.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nearkin.search import NO_GROUP, Neighbourhood, cut
from nearkin.voting import NeighbourBatch, Outputs, SparseTargets

_NONE = np.zeros(0, np.int64)
NO_TARGETS = SparseTargets(np.zeros(1, np.int64), _NONE, np.zeros(0))


class Question(NamedTuple):
    """What is asked of every shard."""

    k: int
    listing: Literal["sums", "first", "all"]
    """An entry for any number of equally far rows; or one a row, for the first k or for all."""
    beyond: bool = False
    targets: bool = False
    radius: float | None = None
    centre: float | None = None
    """If given, the targets are the moments about it."""

    @property
    def reach(self) -> float:
        return np.inf if self.radius is None else self.radius


class ShardResult(NamedTuple):
    """A neighbourhood whose `points` are rows of the whole table, with a target for each entry."""

    near: Neighbourhood
    targets: SparseTargets = NO_TARGETS

    @classmethod
    def none(cls, n_queries: int) -> "ShardResult":
        starts, entries = np.zeros(n_queries + 1, np.int64), (_NONE, np.zeros(0), _NONE)
        beyond, left_out = np.full(n_queries, np.inf), np.full(n_queries, NO_GROUP)
        return cls(Neighbourhood(np.arange(n_queries), starts, *entries, beyond, left_out))

    def take(self, entries: NDArray[np.int64], starts: NDArray[np.int64]) -> "ShardResult":
        """These entries, of which query i owns `starts[i]:starts[i + 1]`."""
        near, labelled = self.near, len(self.targets.values)
        listed = near.points[entries], near.distances[entries], near.copies[entries]
        return ShardResult(
            Neighbourhood(near.queries, starts, *listed, near.beyond, near.left_out),
            self.targets.take(entries) if labelled else self.targets,
        )

    def first(self, k: int) -> "ShardResult":
        """Exactly k entries for each query."""
        entries = (self.near.starts[:-1, None] + np.arange(k)).ravel()
        return self.take(entries, np.arange(0, len(entries) + 1, k))

    def batch(self, outputs: Outputs) -> NeighbourBatch:
        queries, starts, rows, distances, copies, beyond, _ = self.near
        places = np.arange(len(rows))
        return NeighbourBatch(
            queries, starts, distances, copies, beyond, places, self.targets, outputs
        )

    def condensed(self, question: Question) -> "ShardResult":
        """The same answer in about k entries a query, however many rows are equally far."""
        near = self.near
        n = len(near.points)
        if question.listing == "all" or n <= 2 * question.k * len(near.queries):
            return self
        ranks = np.arange(n) - near.starts[:-1].repeat(np.diff(near.starts))
        further = (np.diff(near.distances, prepend=-1) != 0) | (ranks == 0)
        kept = np.flatnonzero(further | (question.listing == "first") & (ranks < question.k))
        fewer = self.take(kept, kept.searchsorted(near.starts))
        if question.listing == "first":
            return fewer
        starts, columns, values = self.targets
        sums = csr_array((values, columns, starts[np.append(kept, n)]), copy=True)
        sums.sum_duplicates()
        return ShardResult(
            fewer.near._replace(copies=np.add.reduceat(near.copies, kept)),
            SparseTargets(sums.indptr.astype(np.int64), sums.indices.astype(np.int64), sums.data),
        )


def merge(parts: Sequence[ShardResult], question: Question) -> ShardResult:
    """The result for all the parts' rows. The first part has every query, and others any.

    Parts come in the order of their rows, so a stable sort leaves equally far rows in order too.
    """
    nears, targets = zip(*parts, strict=True)
    beyond = nears[0].beyond.copy()
    for near in nears[1:]:
        beyond[near.queries] = np.minimum(beyond[near.queries], near.beyond)
    owners = np.concatenate([near.queries.repeat(np.diff(near.starts)) for near in nears])
    rows, distances, copies = (
        np.concatenate([getattr(near, field) for near in nears])
        for field in ("points", "distances", "copies")
    )
    # Complex numbers sort by (real, imaginary), and this sort merges the runs that it finds.
    order = np.argsort(owners + 1j * distances, kind="stable")
    starts = owners[order].searchsorted(np.arange(len(beyond) + 1))
    joined = nears[0]._replace(points=rows, distances=distances, copies=copies, beyond=beyond)
    ordered = joined._replace(
        starts=starts, points=order, distances=distances[order], copies=copies[order]
    )
    kept = cut(ordered, question.k, question.reach)
    return ShardResult(joined, _joined(targets)).take(kept.points, kept.starts).condensed(question)


def _joined(targets: Sequence[SparseTargets]) -> SparseTargets:
    starts, columns, values = zip(*targets, strict=True)
    counts = np.concatenate([[0], *map(np.diff, starts)])
    return SparseTargets(counts.cumsum(), np.concatenate(columns), np.concatenate(values))
