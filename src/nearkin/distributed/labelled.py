"""The electorate whose rows and ballots are shards on a cluster."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from nearkin.distributed.arrays import aligned, each_chunk, kept
from nearkin.distributed.cluster import at_once
from nearkin.distributed.index import Queries, ShardedIndex
from nearkin.distributed.results import Question, ShardResult
from nearkin.errors import InputError
from nearkin.estimators.targets import Codec
from nearkin.search import Metric
from nearkin.voting import (
    EncodedTargets,
    LabelledIndex,
    NeighbourBatch,
    Outputs,
    Tally,
    Weighting,
    tallies,
)

T = TypeVar("T")
Marking = Callable[[NDArray], EncodedTargets]


class ShardedLabelledIndex(LabelledIndex):
    """The voters among the rows of X, or only among `rows` of them.

    Each shard's ballots are made where it lies, by `mark` from its targets, so `y` and `weights`
    may be Dask arrays that never gather. `ballots` here has only the outputs.
    """

    index: Any

    def __init__(
        self,
        X: da.Array,
        y: Any,
        weights: Any,
        codec: Codec,
        metric: Metric,
        algorithm: str,
        rows: NDArray | None = None,
    ) -> None:
        mark, y = codec.for_vote, aligned(y, X, "y")
        weights = None if weights is None else kept(aligned(weights, X, "sample_weight"))
        censuses = at_once(each_chunk(_census, y, weights, mark=mark))
        outputs, heaviest = zip(*censuses, strict=True)
        sizes = sum(own.sizes for own in outputs)
        self.targets = EncodedTargets(
            np.zeros(0, np.int64), np.zeros(0), outputs[0]._replace(sizes=sizes)
        )
        if rows is not None:
            X = X[rows]
            y = aligned(y[rows], X, "y")
            weights = None if weights is None else aligned(weights[rows], X, "sample_weight")
        ballots = each_chunk(_ballots, y, weights, mark=mark, heaviest=max(heaviest))
        self.index = ShardedIndex(X, metric, algorithm, ballots, weights)
        if not self.index.n_rows:
            raise InputError(f"All {len(X)} training rows have a weight of zero.")

    def batches(
        self, queries: Queries, k: int, weighting: Weighting, then: Callable[[NeighbourBatch], T]
    ) -> Iterator[T]:
        """As for an `LabelledIndex`, but `then` runs on the client."""
        question = _question(k, weighting)
        for found in self.index.stream(queries, question):
            yield then(_polled(found, question).poll(self.targets.outputs))

    def gather(
        self,
        queries: Queries,
        ks: NDArray[np.int64],
        weighting: Weighting,
        read: Callable[[Tally], NDArray],
    ) -> Any:
        """Count on the workers. The result is lazy, unless the queries are a NumPy array."""
        vote = {"outputs": self.targets.outputs, "ks": ks, "weighting": weighting, "keep": read}
        return self.index.answer(queries, _question(ks[-1], weighting), _count, **vote)[0]

    def _batches_by_row(
        self,
        queries: Queries,
        k: int,
        fair: bool,
        beyond: bool,
        then: Callable[[NeighbourBatch, NDArray], T],
    ) -> Iterator[T]:
        question = Question(k, "all" if fair else "first", beyond, ballots=True)
        for found in self.index.stream(queries, question):
            found = _polled(found, question)
            yield then(found.poll(self.targets.outputs), found.near.points)


def _census(y: NDArray, weights: NDArray | None, mark: Marking) -> tuple[Outputs, float]:
    """A shard's outputs, with the sizes of its classes; and its greatest weight."""
    if weights is None:
        return mark(y).outputs, 1.0
    if weights.any():
        return mark(y[weights > 0]).outputs, weights.max()
    outputs = mark(y).outputs
    return outputs._replace(sizes=0 * outputs.sizes), 0.0


def _ballots(y: NDArray, weights: NDArray | None, mark: Marking, heaviest: float) -> EncodedTargets:
    ballots = mark(y)
    if weights is None:
        return ballots
    return ballots._replace(values=ballots.values * (weights / heaviest)[:, None])


def _question(k: int, weighting: Weighting) -> Question:
    return Question(int(k), "sums" if weighting.fair else "first", weighting.tapered, ballots=True)


def _polled(found: ShardResult, question: Question) -> ShardResult:
    return found.first(question.k) if question.listing == "first" else found


def _count(
    found: ShardResult, outputs: Outputs, ks: NDArray, weighting: Weighting, keep: Callable
) -> list[NDArray]:
    poll = _polled(found, _question(ks[-1], weighting)).poll(outputs)
    empty = Tally(
        np.zeros((0, len(ks), outputs.width)), np.zeros((0, len(ks), outputs.n_outputs), int)
    )
    parts = (keep(tally) for _, tally in tallies(poll, ks, weighting))
    return [np.concatenate([keep(empty), *parts])]
