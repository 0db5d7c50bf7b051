"""Step two of a vote: count a poll, for any list of ks."""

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
    """One batch of queries, each with its neighbours and their ballots.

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
    voters: NDArray[np.int64]
    """(entries,) where in `box` the summed ballot of those rows is."""
    box: SparseTargets
    outputs: Outputs

    def detached(self) -> "NeighbourBatch":
        """The same poll with a box of its own, which holds one ballot an entry and no others."""
        return self._replace(voters=np.arange(len(self.voters)), box=self.box.take(self.voters))

    def recast(self, entries: NDArray[np.int64], ballots: SparseTargets) -> "NeighbourBatch":
        """The same poll, with `ballots` in place of those of `entries`."""
        # They are appended to a copy of the box. Picking a ballot out of it costs as much as
        # copying ten, so only a box much larger than the poll is cut down first.
        poll = self.detached() if len(self.box.starts) > 10 * len(self.voters) else self
        starts, columns, values = poll.box
        voters = poll.voters.copy()
        voters[entries] = len(starts) - 1 + np.arange(len(entries))
        box = SparseTargets(
            np.concatenate([starts[:-1], starts[-1] + ballots.starts]),
            np.concatenate([columns, ballots.columns]),
            np.concatenate([values, ballots.values]),
        )
        return poll._replace(voters=voters, box=box)


class Tally(NamedTuple):
    """The result of a vote at each k."""

    means: NDArray[np.float64]
    """(queries, ks, columns) class shares, or predicted numbers. NaN where nobody voted."""
    winners: NDArray[np.int64]
    """(queries, ks, class targets) the winning column, which is also its output's argmax."""


def tally(
    poll: NeighbourBatch, ks: NDArray[np.int64], weighting: Weighting, with_means: bool = True
) -> Tally:
    """Count a whole poll at each of the ascending `ks`.

    Without means the tally has no rows of them, and its cost does not grow with the classes.
    """
    if callable(weighting.weights) and len(ks) > 1:
        each = [tally(poll, ks[j : j + 1], weighting, with_means) for j in range(len(ks))]
        return Tally(*(np.concatenate(parts, axis=1) for parts in zip(*each, strict=True)))
    outputs, n = poll.outputs, len(poll.queries)
    means = np.zeros((n if with_means else 0, len(ks), outputs.width))
    winners = np.empty((n, len(ks), outputs.n_outputs), np.int64)
    counting.count(
        *_described(poll, ks[-1], weighting),
        poll.voters,
        *poll.box,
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
    poll: NeighbourBatch, ks: NDArray[np.int64], weighting: Weighting, with_means: bool = True
) -> Iterator[tuple[NDArray[np.int64], Tally]]:
    """Count a poll in parts of bounded size. Each comes with the numbers of its queries."""
    columns = poll.outputs.width if with_means else poll.outputs.n_outputs
    step = max(1, PART_CELLS // (len(ks) * columns))
    for start in range(0, len(poll.queries), step):
        part = poll if step >= len(poll.queries) else _part(poll, start, start + step)
        yield part.queries, tally(part, ks, weighting, with_means)


def row_votes(poll: NeighbourBatch, k: int, weighting: Weighting) -> NDArray[np.float64]:
    """(entries,) what `tally` multiplies the ballot of each of the entry's rows by."""
    votes = np.zeros(len(poll.distances))
    counting.apportion(*_described(poll, k, weighting), k, votes)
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
        merit = np.broadcast_to(preference, probabilities.shape)[split] * running
        running &= merit * (1 + TIE) >= merit.max(axis=1, keepdims=True)
    probabilities[split, running.argmax(axis=1)] = tops[split, 0] * counting.NUDGE


def _described(
    poll: NeighbourBatch, k: int, weighting: Weighting
) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray, bool, bool]:
    """The arguments with which both kernels start."""
    filled = np.zeros(len(poll.copies) + 1, np.int64)
    np.add.accumulate(poll.copies, out=filled[1:])
    strengths = weighting.strengths(poll.starts, poll.distances, filled, k)
    fair, tapered = weighting.fair, weighting.tapered
    return poll.starts, poll.distances, filled, strengths, poll.beyond, fair, tapered


def _part(poll: NeighbourBatch, start: int, stop: int) -> NeighbourBatch:
    starts = poll.starts[start : stop + 1]
    entries = slice(starts[0], starts[-1])
    return poll._replace(
        queries=poll.queries[start:stop],
        starts=starts - starts[0],
        distances=poll.distances[entries],
        copies=poll.copies[entries],
        beyond=poll.beyond[start:stop],
        voters=poll.voters[entries],
    )
