"""The electorate whose rows and ballots are shards on a cluster."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from nearkin.distributed.arrays import aligned, each_chunk
from nearkin.distributed.cluster import at_once
from nearkin.distributed.findings import Findings, Question
from nearkin.distributed.index import Queries, ShardedIndex
from nearkin.search import Metric
from nearkin.voting import Ballots, Electorate, Poll, Races, Tally, Weighting, tallies

T = TypeVar("T")
Marking = Callable[[NDArray], Ballots]


class ShardedElectorate(Electorate):
    """The voters among the rows of X, or only among `rows` of them.

    Each shard's ballots are made where it lies, by `mark` from its targets, so `y` and `weights`
    may be Dask arrays that never gather. `ballots` here has only the races.
    """

    index: Any

    def __init__(
        self,
        X: da.Array,
        y: Any,
        weights: Any,
        mark: Marking,
        metric: Metric,
        algorithm: str,
        rows: NDArray | None = None,
    ) -> None:
        y = aligned(y, X, "y")
        weights = None if weights is None else aligned(weights, X, "sample_weight")
        censuses = at_once(each_chunk(_census, y, weights, mark=mark))
        races, heaviest = zip(*censuses, strict=True)
        sizes = sum(own.sizes for own in races)
        self.ballots = Ballots(np.zeros(0, np.int64), np.zeros(0), races[0]._replace(sizes=sizes))
        if rows is not None:
            X = X[rows]
            y = aligned(y[rows], X, "y")
            weights = None if weights is None else aligned(weights[rows], X, "sample_weight")
        ballots = each_chunk(_ballots, y, weights, mark=mark, heaviest=max(heaviest))
        self.index = ShardedIndex(X, metric, algorithm, ballots, weights)
        if not self.index.n_rows:
            raise ValueError(f"All {len(X)} training rows have a weight of zero.")

    def polls(
        self, queries: Queries, k: int, weighting: Weighting, then: Callable[[Poll], T]
    ) -> Iterator[T]:
        """As for an `Electorate`, but `then` runs on the client."""
        question = _question(k, weighting)
        for found in self.index.stream(queries, question):
            yield then(_polled(found, question).poll(self.ballots.races))

    def gather(
        self,
        queries: Queries,
        ks: NDArray[np.int64],
        weighting: Weighting,
        read: Callable[[Tally], NDArray],
    ) -> Any:
        """Count on the workers. The result is lazy, unless the queries are a NumPy array."""
        vote = {"races": self.ballots.races, "ks": ks, "weighting": weighting, "keep": read}
        return self.index.answer(queries, _question(ks[-1], weighting), _count, **vote)[0]

    def most_neighbours(self, queries: Queries) -> int:
        return self.index.n_rows - self.index.most_left_out(queries)

    def _roll_calls(
        self, queries: Queries, k: int, fair: bool, beyond: bool, then: Callable[[Poll, NDArray], T]
    ) -> Iterator[T]:
        question = Question(k, "all" if fair else "first", beyond, ballots=True)
        for found in self.index.stream(queries, question):
            found = _polled(found, question)
            yield then(found.poll(self.ballots.races), found.near.points)

    def _numbered(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        weights = self.index.weights
        return rows if weights is None else np.flatnonzero(np.asarray(weights > 0))[rows]


def _census(y: NDArray, weights: NDArray | None, mark: Marking) -> tuple[Races, float]:
    """A shard's races, with the sizes of its classes; and its greatest weight."""
    if weights is None:
        return mark(y).races, 1.0
    if weights.any():
        return mark(y[weights > 0]).races, weights.max()
    races = mark(y).races
    return races._replace(sizes=0 * races.sizes), 0.0


def _ballots(y: NDArray, weights: NDArray | None, mark: Marking, heaviest: float) -> Ballots:
    ballots = mark(y)
    if weights is None:
        return ballots
    return ballots._replace(values=ballots.values * (weights / heaviest)[:, None])


def _question(k: int, weighting: Weighting) -> Question:
    return Question(int(k), "sums" if weighting.fair else "first", weighting.tapered, ballots=True)


def _polled(found: Findings, question: Question) -> Findings:
    return found.first(question.k) if question.listing == "first" else found


def _count(
    found: Findings, races: Races, ks: NDArray, weighting: Weighting, keep: Callable
) -> list[NDArray]:
    poll = _polled(found, _question(ks[-1], weighting)).poll(races)
    empty = Tally(np.zeros((0, len(ks), races.width)), np.zeros((0, len(ks), races.n_races), int))
    parts = (keep(tally) for _, tally in tallies(poll, ks, weighting))
    return [np.concatenate([keep(empty), *parts])]
