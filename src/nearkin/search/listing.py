"""Ragged lists of training rows: those of a neighbourhood, and all those within a radius."""

from typing import NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.memory import memory_limit
from nearkin.search import threads
from nearkin.search.copies import Copies
from nearkin.search.engines.base import SPARE
from nearkin.search.engines.selection import sort_into
from nearkin.search.index import Index
from nearkin.search.mask import NO_GROUP, LeftOut
from nearkin.search.neighbourhood import Neighbourhood
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import get, put

# A listed row is a number and a distance, held once in its batch and once in the joined lists.
BYTES_A_ROW = 32
USABLE = 0.75  # The share of memory that the lists may take. The rows and the system need some.


class Lists(NamedTuple):
    """Query i owns the entries `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    distances: np.ndarray
    rows: np.ndarray


def spans(starts: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gather from a ragged array: the new starts, and the old place of each item of `owners`."""
    firsts = starts[owners]
    counts = starts[owners + 1] - firsts
    gathered = np.zeros(len(owners) + 1, np.int64)
    np.cumsum(counts, out=gathered[1:])
    return gathered, np.arange(gathered[-1]) + (firsts - gathered[:-1]).repeat(counts)


def every_row(near: Neighbourhood, copies: Copies, groups: np.ndarray | None = None) -> Lists:
    """The rows at a neighbourhood's points, by (distance, row). `groups` is that of `LeftOut`."""
    n_rows = len(copies.point_of)
    if copies.distinct:
        return Lists(near.starts, near.distances.copy(), copies.first_rows(near.points).copy())
    starts, places = spans(copies.starts, near.points)
    rows = copies.rows[places]
    if (near.left_out != NO_GROUP).any():
        away = near.left_out.repeat(np.diff(starts[near.starts]))
        rows = rows[(rows if groups is None else groups[rows]) != away]
    starts = np.append(0, near.copies.cumsum())[near.starts]
    distances = near.distances.repeat(near.copies)
    further = np.append(np.diff(distances, prepend=-1.0) != 0, True)
    further[starts] = True
    if (~further[1:-1] & (rows[1:] < rows[:-1])).any():  # The rows of tied points interleave.
        offsets = further[:-1].cumsum() * n_rows
        rows = np.sort(offsets + rows) - offsets
    return Lists(starts, distances, rows)


def rows_within(
    index: Index, queries: np.ndarray | LeftOut, radius: float | np.ndarray, by_row: bool = False
) -> Lists:
    """Every row within `radius`, or each query's own radius, if they all fit in memory.

    Each list is ordered by (distance, row), or else `by_row` alone.
    """
    radii, groups = np.asarray(radius, np.float64), getattr(queries, "groups", None)

    def check(n_found: int) -> None:
        if n_found * BYTES_A_ROW > USABLE * (limit := memory_limit()):
            raise InputError(
                f"A radius of {radii.max():g} finds {n_found:,} neighbours or more, which need "
                f"{n_found * BYTES_A_ROW / 1e9:,.1f} GB of the {limit / 1e9:,.1f} GB of memory."
                " Use a smaller radius, or ask about fewer rows at a time."
            )

    def listed(near: Neighbourhood) -> tuple[np.ndarray, Lists]:
        check(int(near.copies.sum()))
        starts, distances, rows = lists = every_row(near, index.copies, groups)
        if radii.ndim:
            kept = np.flatnonzero(distances <= radii[near.queries].repeat(np.diff(starts)))
            lists = Lists(kept.searchsorted(starts), distances[kept], rows[kept])
        if by_row:
            room = 2 * int(np.diff(lists.starts).max()) + SPARE
            _order_by_row(lists, np.empty((2, room)), np.empty((2, room), np.int64))
        return near.queries, lists

    batches, n_found = [], 0
    for batch in index.within(queries, radii.max(), listed, None if radii.ndim else check):
        batches.append(batch)
        n_found += len(batch[1].rows)
        check(n_found)  # The forecast comes from a sample, which may have missed a crowd.
    return _joined(batches)


def _joined(batches: list[tuple[np.ndarray, Lists]]) -> Lists:
    """The lists of (query numbers, their lists) batches, in the order of the queries."""
    starts = np.zeros(1 + sum(len(queries) for queries, _ in batches), np.int64)
    for queries, lists in batches:
        starts[queries + 1] = np.diff(lists.starts)
    np.cumsum(starts, out=starts)
    joined = Lists(starts, np.empty(starts[-1]), np.empty(starts[-1], np.int64))
    list(threads.each(lambda batch: _place(*batch, joined), batches))
    return joined


@kernel
def _order_by_row(lists: Lists, keys: np.ndarray, places: np.ndarray) -> None:
    """Sort each list in place. Both scratch arrays have a row to sort from, and one to sort to."""
    starts, distances, rows = lists
    for query in range(len(starts) - 1):
        start, n = starts[query], starts[query + 1] - starts[query]
        for i in range(n):
            keys[0, i], places[0, i] = rows[start + i], i
        sort_into(keys[0], places[0], n, keys[1], places[1])
        for i in range(n):
            rows[start + i], keys[0, i] = keys[1, i], distances[start + places[1, i]]
        for i in range(n):
            distances[start + i] = keys[0, i]


@kernel
def _place(queries: np.ndarray, lists: Lists, joined: Lists) -> None:
    for i, query in enumerate(queries):
        shift = joined.starts[query] - lists.starts[i]
        for entry in range(lists.starts[i], lists.starts[i + 1]):
            put(joined.distances, entry + shift, get(lists.distances, entry))
            put(joined.rows, entry + shift, get(lists.rows, entry))
