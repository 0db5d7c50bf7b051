"""Training rows as queries, each leaving out itself or its whole group.

A row is left out by its number and not by being at distance 0, so its copies still count. An
engine only has to skip the points that lie wholly in the query's group; the copies of the other
points are counted here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.search.copies import Copies
from nearkin.search.jit import inline, kernel
from nearkin.search.neighbourhood import NO_GROUP, Neighbourhood
from nearkin.search.vector import get, prefetch, put

MIXED = -2  # The group of a point whose rows are in several: no query leaves it out.


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Queries that are training rows: all of them, or `rows`.

    `groups` gives each training row a group from 0 up. Without it each row is its own group.
    """

    rows: np.ndarray | None = None
    groups: np.ndarray | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Visitors(LeftOut):
    """Queries X that are not rows of this index, but each leave out their `own` group of its rows.

    A query gets fewer than k neighbours if no more are left.
    """

    X: np.ndarray
    own: np.ndarray
    groups: np.ndarray


class Groups(NamedTuple):
    """The groups of the training rows, arranged for a search."""

    of_row: np.ndarray  # (rows,)
    of_point: np.ndarray  # (points,) the group of all of a point's rows, or MIXED
    of_member: np.ndarray  # (rows,) laid out as `Copies.rows`, but ascending within each point


NO_GROUPS = Groups(*[np.empty(0, np.int64)] * 3)


def arrange(groups: np.ndarray | None, copies: Copies) -> Groups:
    """Arrange one group for each training row; None gives each row its own."""
    n = len(copies.rows)
    if groups is None:
        of_row, of_member = np.arange(n), copies.rows
    else:
        of_row = np.array(groups, np.int64)
        if of_row.shape != (n,) or of_row.min() < 0:
            raise InputError(f"Groups must be {n} numbers from 0 up, one for each training row.")
        of_member = of_row[np.lexsort((of_row, copies.point_of))] if copies.n_points < n else of_row
    if copies.n_points == n:
        return Groups(of_row, of_member, of_member)
    lowest, highest = of_member[copies.starts[:-1]], of_member[copies.starts[1:] - 1]
    return Groups(of_row, np.where(lowest == highest, lowest, MIXED), of_member)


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
    k, all_distinct = rows.shape[1], len(copies.starts) > len(copies.rows)
    for query in range(len(places)):
        upcoming = get(places, min(query + 4, len(places) - 1)) * k  # The places are scattered.
        for at in range(upcoming, upcoming + min(k, 64), 8):
            prefetch(distances, at)
            prefetch(rows, at)
        group, start, first = near.left_out[query], near.starts[query], places[query] * k
        if all_distinct:
            for i in range(k):
                put(distances, first + i, get(near.distances, start + i))
                put(rows, first + i, get(near.points, start + i))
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
