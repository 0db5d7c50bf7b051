"""Step two of a vote: count a batch, for any list of ks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.search import TIE
from nearkin.voting import counting
from nearkin.voting.targets import Outputs, SparseTargets
from nearkin.voting.weighting import Weighting

EVERYONE = np.array([np.iinfo(np.int64).max])
"""The `ks` of a vote with no k, such as one within a radius: every entry votes in full."""

PART_CELLS = 1 << 18
"""The most (queries x ks x columns) in one of `tallies`' parts: 2 MB, which stays in cache."""


class NeighbourBatch(NamedTuple):
    """One batch of queries, each with its neighbours and their targets.

    Query i owns the entries `starts[i]:starts[i + 1]`, nearest first, through the last tie.
    """

    queries: NDArray[np.int64]
    """(queries,) which queries these are."""
    starts: NDArray[np.int64]
    distances: NDArray[np.float64]
    copies: NDArray[np.int64]
    """(entries,) the training rows that the entry stands for."""
    beyond: NDArray[np.float64]
    """(queries,) the first distance past the entries. Only tapered weights read it."""
    target_rows: NDArray[np.int64]
    """(entries,) where in `targets` the summed target of those rows is."""
    targets: SparseTargets
    outputs: Outputs

    def detached(self) -> "NeighbourBatch":
        """The same batch, holding one target an entry and no others."""
        return self._replace(
            target_rows=np.arange(len(self.target_rows)),
            targets=self.targets.take(self.target_rows),
        )

    def with_targets(self, entries: NDArray[np.int64], new: SparseTargets) -> "NeighbourBatch":
        """The same batch, with `new` targets in place of those of `entries`."""
        # They are appended to a copy of the old ones. Picking a target out costs as much as
        # copying ten, so only far more targets than entries are cut down first.
        batch = self.detached() if len(self.targets.starts) > 10 * len(self.target_rows) else self
        starts, columns, values = batch.targets
        target_rows = batch.target_rows.copy()
        target_rows[entries] = len(starts) - 1 + np.arange(len(entries))
        targets = SparseTargets(
            np.concatenate([starts[:-1], starts[-1] + new.starts]),
            np.concatenate([columns, new.columns]),
            np.concatenate([values, new.values]),
        )
        return batch._replace(target_rows=target_rows, targets=targets)


class Tally(NamedTuple):
    """The result of a vote at each k."""

    means: NDArray[np.float64]
    """(queries, ks, columns) class shares, or predicted numbers. NaN where nobody voted."""
    winners: NDArray[np.int64]
    """(queries, ks, class targets) the winning column, which is also its output's argmax."""


def tally(
    batch: NeighbourBatch, ks: NDArray[np.int64], weighting: Weighting, with_means: bool = True
) -> Tally:
    """Count a whole batch at each of the ascending `ks`.

    Without means the tally has no rows of them, and its cost does not grow with the classes.
    """
    if callable(weighting.weights) and len(ks) > 1:
        each = [tally(batch, ks[j : j + 1], weighting, with_means) for j in range(len(ks))]
        return Tally(*(np.concatenate(parts, axis=1) for parts in zip(*each, strict=True)))
    outputs, n = batch.outputs, len(batch.queries)
    means = np.zeros((n if with_means else 0, len(ks), outputs.width))
    winners = np.empty((n, len(ks), outputs.n_outputs), np.int64)
    counting.count(
        *_described(batch, ks[-1], weighting),
        batch.target_rows,
        *batch.targets,
        outputs.output_of,
        outputs.sizes,
        ks,
        np.zeros((counting.N_SUMS, outputs.width + 1)),
        np.zeros((counting.N_LISTS, outputs.width + 1), np.int64),
        means,
        winners,
    )
    return Tally(means, winners)


def tallies(
    batch: NeighbourBatch, ks: NDArray[np.int64], weighting: Weighting, with_means: bool = True
) -> Iterator[tuple[NDArray[np.int64], Tally]]:
    """Count a batch in parts of bounded size. Each comes with the numbers of its queries."""
    columns = batch.outputs.width if with_means else batch.outputs.n_outputs
    step = max(1, PART_CELLS // (len(ks) * columns))
    for start in range(0, len(batch.queries), step):
        part = batch if step >= len(batch.queries) else _part(batch, start, start + step)
        yield part.queries, tally(part, ks, weighting, with_means)


def row_votes(batch: NeighbourBatch, k: int, weighting: Weighting) -> NDArray[np.float64]:
    """(entries,) what `tally` multiplies the target of each of the entry's rows by."""
    votes = np.zeros(len(batch.distances))
    counting.apportion(*_described(batch, k, weighting), k, votes)
    return votes


def nudge(probabilities: NDArray[np.float64], *preferences: NDArray) -> None:
    """Give each row of (rows, classes) `probabilities` one strict maximum, in place.

    For probabilities that are not themselves a tally. Among the classes that tie for the top, the
    best by each preference in turn wins; preferences are 0 or more, and broadcast alike.
    """
    tops = probabilities.max(axis=1, keepdims=True)
    running = probabilities * (1 + TIE) >= tops
    split = np.flatnonzero(running.sum(axis=1) > 1)
    running = running[split]
    for preference in preferences:
        score = np.broadcast_to(preference, probabilities.shape)[split] * running
        running &= score * (1 + TIE) >= score.max(axis=1, keepdims=True)
    probabilities[split, running.argmax(axis=1)] = tops[split, 0] * counting.NUDGE


def _described(
    batch: NeighbourBatch, k: int, weighting: Weighting
) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray, bool, bool]:
    """The arguments with which both kernels start."""
    filled = np.zeros(len(batch.copies) + 1, np.int64)
    np.add.accumulate(batch.copies, out=filled[1:])
    strengths = weighting.strengths(batch.starts, batch.distances, filled, k)
    fair, tapered = weighting.fair, weighting.tapered
    return batch.starts, batch.distances, filled, strengths, batch.beyond, fair, tapered


def _part(batch: NeighbourBatch, start: int, stop: int) -> NeighbourBatch:
    starts = batch.starts[start : stop + 1]
    entries = slice(starts[0], starts[-1])
    return batch._replace(
        queries=batch.queries[start:stop],
        starts=starts - starts[0],
        distances=batch.distances[entries],
        copies=batch.copies[entries],
        beyond=batch.beyond[start:stop],
        target_rows=batch.target_rows[entries],
    )
