"""What a search finds, and what every vote takes."""

from typing import NamedTuple

import numpy as np

from nearkin.search.copies import Copies
from nearkin.search.mask import NO_GROUP
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import get, prefetch, put

TIE = 1e-9  # Distances within this relative gap of the k-th are tied with it.


class Neighbourhood(NamedTuple):
    """The neighbours of one batch of queries, as a ragged list.

    A *point* is a distinct training row. Each query lists its points by distance and then by their
    first visible rows, through the last one tied with its k-th training row.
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


@inline
def last_tie(distance: float) -> float:
    """The largest distance that is tied with this one, which may be negative."""
    return max(distance * (1 + TIE), distance * (1 - TIE))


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
                reach = min(reach, last_tie(distance))
            needed -= count
            put(points, kept, get(points, entry))
            put(distances, kept, distance)
            put(copies, kept, count)
            kept += 1
        start, starts[query + 1] = stop, kept
    return kept


@kernel
def restore_order(near: Neighbourhood, copies: Copies) -> None:
    """Sort again, after rounding has joined a few distances or a mask has hidden first rows."""
    starts, points, distances = near.starts, near.points, near.distances
    for query in range(len(starts) - 1):
        for entry in range(starts[query] + 1, starts[query + 1]):
            distance, point, at = distances[entry], points[entry], entry
            while at > starts[query] and distances[at - 1] >= distance:
                before, own = copies.starts[points[at - 1]], copies.starts[point]
                if distances[at - 1] == distance and copies.rows[before] < copies.rows[own]:
                    break
                distances[at], points[at] = distances[at - 1], points[at - 1]
                at -= 1
            distances[at], points[at] = distance, point


@kernel
def count_copies(near: Neighbourhood, starts: np.ndarray, of_member: np.ndarray) -> None:
    """Fill in `near.copies`. `starts` is that of `Copies`."""
    for query in range(len(near.queries)):
        group = near.left_out[query]
        for entry in range(near.starts[query], near.starts[query + 1]):
            point = get(near.points, entry)
            start, stop = get(starts, point), get(starts, point + 1)
            count = stop - start
            if count > 1 and group != NO_GROUP:
                members = of_member[start:stop]
                count -= _count_below(members, group + 1) - _count_below(members, group)
            put(near.copies, entry, count)


@kernel
def list_first_rows(
    near: Neighbourhood,
    copies: Copies,
    of_row: np.ndarray,
    places: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Write each query's first k rows by (distance, row) to its place in the (..., k) outputs.

    `of_row` is each training row's group, or empty if each row is its own.
    """
    k, one_each = rows.shape[1], len(copies.rows) == len(copies.starts) - 1
    for query in range(len(places)):
        upcoming = get(places, min(query + 4, len(places) - 1)) * k  # The places are scattered.
        for at in range(upcoming, upcoming + min(k, 64), 8):
            prefetch(distances, at)
            prefetch(rows, at)
        group, start, first = near.left_out[query], near.starts[query], places[query] * k
        if copies.distinct:
            for i in range(min(k, near.starts[query + 1] - start)):
                put(distances, first + i, get(near.distances, start + i))
                point = get(near.points, start + i)
                place = point if one_each or copies.direct else get(copies.starts, point)
                put(rows, first + i, point if copies.direct else get(copies.rows, place))
            continue
        end, tie_start, previous = first, first, -1.0
        for entry in range(start, near.starts[query + 1]):
            point, distance = get(near.points, entry), get(near.distances, entry)
            tie_start, previous = tie_start if distance == previous else end, distance
            if tie_start == first + k:
                break
            for member in range(get(copies.starts, point), get(copies.starts, point + 1)):
                row = get(copies.rows, member)
                if group != NO_GROUP and group == (get(of_row, row) if len(of_row) else row):
                    continue
                if end < first + k:
                    put(distances, end, distance)
                    end += 1
                elif get(rows, end - 1) < row:
                    break
                at = end - 1  # The rows of points at one distance interleave.
                while at > tie_start and get(rows, at - 1) > row:
                    put(rows, at, get(rows, at - 1))
                    at -= 1
                put(rows, at, row)


@inline
def _count_below(ascending: np.ndarray, value: int) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
