"""The index whose rows are shards on a cluster. The client holds only their futures."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NoReturn, TypeAlias, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from nearkin.distributed.arrays import (
    aligned,
    chunks_of,
    joined,
    lengths_of,
    rechunked,
    stacked,
)
from nearkin.distributed.cluster import at_once, combined, current_client, in_turn, spread, task
from nearkin.distributed.results import Question, ShardResult, merge
from nearkin.distributed.shard import Shard
from nearkin.errors import InputError
from nearkin.search import Copies, LeftOut, Minkowski, Neighbourhood, Visitors, progress, threads
from nearkin.search.engines.approximation import read_recall
from nearkin.search.index import check_k
from nearkin.search.metrics.cells import check_values, largest_value

T = TypeVar("T")
Queries: TypeAlias = NDArray | da.Array | LeftOut

# A block of queries has at most this many cells, and asks each shard for this many entries: some
# megabytes each way, and enough work to hide the milliseconds that a task costs.
BLOCK_CELLS, BLOCK_ENTRIES = 1 << 20, 1 << 18
RADIUS_ENTRIES = 128  # what a query for a radius is expected to find in a shard


class ShardedIndex:
    """An `Index` of X, a Dask array with a shard in each chunk.

    `targets`, if the rows are to vote, has a task for each shard.
    """

    copies = Copies.of(np.zeros(0, np.int64), 0)
    """None to spell out: what it finds are rows already."""

    def __init__(
        self,
        X: da.Array,
        metric: Minkowski,
        algorithm: str = "auto",
        targets: Sequence[Delayed] | None = None,
        recall: float | None = None,
    ) -> None:
        self.metric, (self.n_rows, self.n_columns) = metric, X.shape
        self._largest = largest_value(metric.norm_for(self.n_columns))
        chunks, firsts = chunks_of(X), np.cumsum([0, *X.chunks[0][:-1]]).tolist()
        inputs = zip(chunks, targets or [None] * len(chunks), firsts, strict=True)
        client = current_client()
        self.shards = spread(
            Shard, list(inputs), metric=metric, algorithm=algorithm, recall=read_recall(recall)
        )
        self.n_visible = sum(client.gather(client.map(attrgetter("index.n_visible"), self.shards)))
        # From here on the rows come from the shards, and their source is read only after a fault.
        parts = [task(Shard.rows, shard) for shard in self.shards]
        self._X = stacked(parts, X.chunks[0], X)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A model fitted on a Dask collection cannot be pickled or copied: its rows are on the "
            "cluster. Keep its parameters and the data, and fit it again."
        )

    def measured_recall(self, k: int) -> float:
        """The lowest of the shards'."""
        return min(at_once(task(Shard.measured_recall, shard, k) for shard in self.shards))

    def visible_rows(self) -> NDArray[np.int64]:
        return np.flatnonzero(np.concatenate(at_once(task(Shard.visible, s) for s in self.shards)))

    def kept(self) -> NDArray[np.bool_]:
        return np.ones(self.n_rows, bool)

    def where(self, mask: Any) -> NoReturn:
        raise InputError("Rows on a Dask cluster cannot be filtered. Fit on those that you want.")

    def training_rows(self, rows: Any = None) -> da.Array:
        return self._X if rows is None else self._X[rows]

    def most_left_out(self, queries: Queries) -> int:
        """The most rows that one of the queries may not have as neighbours."""
        if isinstance(queries, Visitors):
            return 0
        if not isinstance(queries, LeftOut) or queries.groups is None:
            return int(isinstance(queries, LeftOut))
        own = self._own_groups(queries)
        shards = zip(self.shards, self._groups(queries), strict=True)
        sizes = [task(Shard.group_sizes, *each, n_groups=own.max() + 1) for each in shards]
        return int(at_once([combined(sum, sizes)])[0][own].max())

    def nearest(self, queries: Queries, k: int) -> tuple[Any, Any]:
        """The (queries, k) distances and rows: lazy, unless the queries are a NumPy array."""
        distances, rows = self.answer(queries, Question(k, "first"), _first_rows, k=k)
        return distances, rows

    def search(
        self, queries: Queries, k: int, then: Callable[[Neighbourhood], T], *, beyond: bool = False
    ) -> Iterator[T]:
        """As for an `Index`, but each entry is one row, and `then` runs on the client."""
        return (then(found.near) for found in self.stream(queries, Question(k, "all", beyond)))

    def within(
        self, queries: Queries, radius: float, then: Callable[[Neighbourhood], T], *_: Any
    ) -> Iterator[T]:
        """As `search`, for all the rows at a distance of at most `radius`."""
        question = Question(self.n_rows + 1, "all", radius=float(radius))
        return (then(found.near) for found in self.stream(queries, question))

    def stream(self, queries: Queries, question: Question) -> Iterator[ShardResult]:
        """Bring the result to the client, a block at a time and in order."""
        blocks, jobs = self._ask(queries, question)
        done = 0
        for found in in_turn(jobs, len(self.shards)):
            if n := len(found.near.queries):
                yield found._replace(near=found.near._replace(queries=np.arange(done, done + n)))
            done += n
            if not np.isnan(total := sum(blocks)):
                progress.report(done, total)

    def answer(
        self, queries: Queries, question: Question, read: Callable, **constants: Any
    ) -> list[Any]:
        """The arrays that `read(result)` gives on the workers, with a row for each query."""
        blocks, jobs = self._ask(queries, question)
        answers = (task(read, job, **constants) for job in jobs)
        if not isinstance(queries, da.Array | LeftOut):
            parts = []
            for part in in_turn(answers, len(self.shards)):
                parts.append(part)
                progress.report(sum(blocks[: len(parts)]), sum(blocks))
            return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
        tasks = list(answers)
        arrays = [
            stacked([each[i] for each in tasks], blocks, example)
            for i, example in enumerate(read(ShardResult.none(0), **constants))
        ]
        if isinstance(queries, LeftOut) or np.isnan(queries.shape[0]):
            return arrays
        return [rechunked(array, queries.chunks[0]) for array in arrays]

    def _ask(self, queries: Queries, question: Question) -> tuple[list[Any], Iterator[Delayed]]:
        """The length of each block of queries, and a job that gives its merged result."""
        X, own, groups = self._prepare(queries, question)
        entries = question.k if question.radius is None else RADIUS_ENTRIES
        most = max(1, min(BLOCK_CELLS // self.n_columns, BLOCK_ENTRIES // entries))
        if not isinstance(X, da.Array):
            parts = threads.slices(X.shape[0], most)
            lengths: list[Any] = [part.stop - part.start for part in parts]
            blocks: Any = (dask.delayed(X[part]) for part in parts)
        else:
            if X.shape[0] > 0:  # and so not NaN
                pieces = [piece for n in X.chunks[0] for piece in threads.slices(n, most)]
                X = rechunked(X, joined([piece.stop - piece.start for piece in pieces], most))
            lengths, blocks = list(lengths_of(X)), chunks_of(X)

        def job(block: Delayed, start: Any, length: Any) -> Delayed:
            away = None if own is None else dask.delayed(own[start : start + length])
            found = [
                task(Shard.find, shard, block, away, of_shard, question=question)
                for shard, of_shard in zip(self.shards, groups, strict=True)
            ]
            return combined(merge, found, question=question)

        return lengths, map(job, blocks, np.cumsum([0, *lengths]), lengths)

    def _prepare(self, queries: Queries, question: Question) -> tuple[Any, Any, list[Any]]:
        """The queries' values, the group that each leaves out, and each shard's groups."""
        if question.radius is None:
            check_k(question.k, self.n_visible, self.most_left_out(queries))
        if isinstance(queries, Visitors):
            return queries.X, queries.own, self._groups(queries)
        if isinstance(queries, LeftOut):
            X = self.training_rows(queries.rows)
            return X, self._own_groups(queries), self._groups(queries)
        if not isinstance(queries, da.Array):
            check_values(queries, self._largest)
        return queries, None, [None] * len(self.shards)

    def _own_groups(self, queries: LeftOut) -> Any:
        if queries.groups is None:
            return range(self.n_rows) if queries.rows is None else queries.rows
        return np.asarray(queries.groups if queries.rows is None else queries.groups[queries.rows])

    def _groups(self, queries: LeftOut) -> list[Any]:
        """Those of each shard's rows, on the workers. The groups may be lazy."""
        if queries.groups is None:
            return [None] * len(self.shards)
        return current_client().compute(chunks_of(aligned(queries.groups, self._X, "groups")))


def _first_rows(found: ShardResult, k: int) -> tuple[NDArray, NDArray]:
    near = found.first(k).near
    return near.distances.reshape(-1, k), near.points.reshape(-1, k)
