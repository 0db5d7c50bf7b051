"""Training rows as queries, each leaving out itself or its whole group.

A row is left out by its number and not by being at distance 0, so its copies still count. An
engine only has to skip the points that lie wholly in the query's group; the copies of the other
points are counted here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.search.copies import Copies
from nearkin.search.jit import inline, kernel
from nearkin.search.neighbourhood import NO_GROUP, Neighbourhood

MIXED = -2  # The group of a point whose rows are in several: no query leaves it out.


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Queries that are training rows: all of them, or `rows`.

    `groups` gives each training row a group from 0 up. Without it each row is its own group.
    """

    rows: np.ndarray | None = None
    groups: np.ndarray | None = None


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
            raise ValueError(f"Groups must be {n} numbers from 0 up, one for each training row.")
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
            start, stop = starts[near.points[entry]], starts[near.points[entry] + 1]
            count = stop - start
            if count > 1 and group != NO_GROUP:
                members = of_member[start:stop]
                count -= _count_below(members, group + 1) - _count_below(members, group)
            near.copies[entry] = count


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
    for query, place in enumerate(places):
        group, start, n = near.left_out[query], near.starts[query], 0
        if all_distinct:
            for n in range(k):
                distances[place, n] = near.distances[start + n]
                rows[place, n] = near.points[start + n]
            continue
        for entry in range(start, near.starts[query + 1]):
            point, distance = near.points[entry], near.distances[entry]
            for row in copies.rows[copies.starts[point] : copies.starts[point + 1]]:
                if group != NO_GROUP and group == (of_row[row] if len(of_row) else row):
                    continue
                # The rows of points at one distance interleave, so insert each from the end.
                at = n
                while at and distances[place, at - 1] == distance and rows[place, at - 1] > row:
                    if at < k:
                        rows[place, at] = rows[place, at - 1]
                    at -= 1
                if at == k:
                    break
                rows[place, at] = row
                if n < k:
                    distances[place, n] = distance
                    n += 1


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
