"""What a search finds, and what every vote takes."""

from typing import NamedTuple

import numpy as np

from nearkin.search.jit import kernel
from nearkin.search.vector import get, put

TIE = 1e-9  # Distances within this relative gap of the k-th are tied with it.
NO_GROUP = -1


class Neighbourhood(NamedTuple):
    """The neighbours of one batch of queries, as a ragged list.

    A *point* is a distinct training row. Each query lists its points by (distance, point), through
    the last one tied with its k-th training row.
    """

    queries: np.ndarray  # (batch,) which of the search's queries these are
    starts: np.ndarray  # (batch + 1,) query i has the entries starts[i]:starts[i + 1]
    points: np.ndarray  # (entries,)
    distances: np.ndarray  # (entries,)
    copies: np.ndarray  # (entries,) training rows at the point, less those left out; never 0
    beyond: np.ndarray  # (batch,) the first distance past the ties, or inf; only if asked for
    left_out: np.ndarray  # (batch,) the group that each query leaves out, or NO_GROUP


def cut(near: Neighbourhood, k: int, radius: float = np.inf) -> Neighbourhood:
    """Drop the entries past the ties of the k-th row or past `radius`, reusing the arrays.

    The first distance that a query drops becomes its `beyond`, if that is nearer.
    """
    n = _cut(near.starts, near.points, near.distances, near.copies, near.beyond, k, radius)
    entries = near.points[:n], near.distances[:n], near.copies[:n]
    return Neighbourhood(near.queries, near.starts, *entries, near.beyond, near.left_out)


@kernel
def _cut(
    starts: np.ndarray,
    points: np.ndarray,
    distances: np.ndarray,
    copies: np.ndarray,
    beyond: np.ndarray,
    k: int,
    radius: float,
) -> int:
    start = kept = 0
    for query in range(len(beyond)):
        stop, needed, reach = starts[query + 1], k, radius
        for entry in range(start, stop):
            distance, count = get(distances, entry), get(copies, entry)
            if distance > reach:
                beyond[query] = min(beyond[query], distance)
                break
            if 0 < needed <= count:
                reach = min(reach, distance * (1 + TIE))
            needed -= count
            put(points, kept, get(points, entry))
            put(distances, kept, distance)
            put(copies, kept, count)
            kept += 1
        start, starts[query + 1] = stop, kept
    return kept
