"""The labelled index whose rows and targets are shards on a cluster."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self, TypeVar

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from nearkin.distributed.arrays import aligned, each_chunk
from nearkin.distributed.cluster import at_once, task
from nearkin.distributed.index import Queries, ShardedIndex
from nearkin.distributed.results import Question, ShardResult
from nearkin.distributed.shard import Shard
from nearkin.errors import InputError
from nearkin.estimators.targets import Codec
from nearkin.search import Minkowski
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


class ShardedLabelledIndex(LabelledIndex):
    """A `LabelledIndex` of the rows of X, or only of `rows` of them.

    Each shard's targets are made where it lies, so the encoded `y` and the `weights` may be Dask
    arrays that never gather.
    """

    index: Any
    _centre: float | None = None
    __reduce__ = ShardedIndex.__reduce__

    def __init__(
        self,
        X: da.Array,
        y: Any,
        weights: Any,
        codec: Codec,
        metric: Minkowski,
        algorithm: str,
        rows: NDArray | None = None,
        recall: float | None = None,
    ) -> None:
        weights = da.ones(len(X), chunks=X.chunks[:1]) if weights is None else weights
        y, weights = aligned(y, X, "y"), aligned(weights, X, "sample_weight")
        outputs, heaviest = zip(*at_once(each_chunk(_census, y, weights, codec=codec)), strict=True)
        self.outputs = outputs[0]._replace(sizes=sum(own.sizes for own in outputs))
        if rows is not None:
            X = X[rows]
            y, weights = aligned(y[rows], X, "y"), aligned(weights[rows], X, "sample_weight")
        targets = each_chunk(codec.for_vote, y, weights, heaviest=max(heaviest))
        self.index = ShardedIndex(X, metric, algorithm, targets, recall)
        if not self.index.n_visible:
            raise InputError(f"All {len(X)} training rows have a weight of zero.")

    @cached_property
    def with_moments(self) -> Self:
        twin = object.__new__(type(self))
        twin.index, twin.outputs = self.index, EncodedTargets.of_numbers(np.zeros((1, 3))).outputs
        twin._centre = np.nanmedian(at_once(task(_centre, shard) for shard in self.index.shards))
        return twin

    def batches(
        self, queries: Queries, k: int, weighting: Weighting, then: Callable[[NeighbourBatch], T]
    ) -> Iterator[T]:
        """As for a `LabelledIndex`, but `then` runs on the client."""
        question = _question(k, weighting)
        for found in self.index.stream(queries, question):
            yield then(_trimmed(found, question).batch(self.outputs))

    def gather(
        self,
        queries: Queries,
        ks: NDArray[np.int64],
        weighting: Weighting,
        read: Callable[[Tally], NDArray],
    ) -> Any:
        """Count on the workers. The result is lazy, unless the queries are a NumPy array."""
        vote = {"outputs": self.outputs, "ks": ks, "weighting": weighting, "keep": read}
        question = _question(ks[-1], weighting)._replace(centre=self._centre)
        return self.index.answer(queries, question, _count, **vote)[0]

    def _batches_by_row(
        self,
        queries: Queries,
        k: int,
        fair: bool,
        beyond: bool,
        then: Callable[[NeighbourBatch, NDArray], T],
    ) -> Iterator[T]:
        question = Question(k, "all" if fair else "first", beyond, targets=True)
        for found in self.index.stream(queries, question):
            found = _trimmed(found, question)
            yield then(found.batch(self.outputs), found.near.points)


def _census(y: NDArray, weights: NDArray, codec: Codec) -> tuple[Outputs, float]:
    """A shard's outputs, with the sizes of its classes; and its greatest weight."""
    return codec.for_vote(y, weights, heaviest=1).outputs, weights.max()


def _centre(shard: Shard) -> float:
    return shard.labelled.targets.centre()


def _question(k: int, weighting: Weighting) -> Question:
    return Question(int(k), "sums" if weighting.fair else "first", weighting.tapered, targets=True)


def _trimmed(found: ShardResult, question: Question) -> ShardResult:
    return found.first(question.k) if question.listing == "first" else found


def _count(
    found: ShardResult, outputs: Outputs, ks: NDArray, weighting: Weighting, keep: Callable
) -> list[NDArray]:
    batch = _trimmed(found, _question(ks[-1], weighting)).batch(outputs)
    empty = Tally(
        np.zeros((0, len(ks), outputs.width)), np.zeros((0, len(ks), outputs.n_outputs), int)
    )
    parts = (keep(tally) for _, tally in tallies(batch, ks, weighting))
    return [np.concatenate([keep(empty), *parts])]
