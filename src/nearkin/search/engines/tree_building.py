"""Put points in k-d order: halve them at the median of their widest column, again and again.

Every run of 2^j leaves that starts at a multiple of 2^j is a subtree, so the tree needs no
pointers. The points are held column by column and move between two tables, a level at a time, with
whole vectors partitioned at once.
"""

from typing import NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import LANES, PANEL, Norm
from nearkin.search.engines.selection import kth_smallest
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import (
    aligned,
    append,
    count_lanes,
    first_lane,
    later_lanes,
    load,
    splat,
    total,
)

CACHED_BYTES = 2**19  # A subtree this small is finished before the next begins.
SAMPLED_VECTORS = 16  # Enough of a column to compare its spread with the others'.


class Splits(NamedTuple):
    """Entry i is the split whose upper side begins at leaf i. The length is a power of two."""

    columns: np.ndarray
    values: np.ndarray  # inf where there is no upper side


def order_points(values: np.ndarray, norm: Norm) -> tuple[np.ndarray, np.ndarray, Splits]:
    """The points as (leaves, columns, PANEL) padded with NaN, their numbers, and the splits."""
    n, n_columns = values.shape
    n_leaves = -(-n // PANEL)
    size = PANEL << (n_leaves - 1).bit_length()
    splits = Splits(np.zeros(size // PANEL, np.int64), np.full(size // PANEL, np.inf))
    table, spare = (aligned((n_columns + 1, n_leaves * PANEL), np.float64) for _ in range(2))
    table[:, n:] = spare[:, n:] = np.nan
    stretches = norm.weights ** (2 / norm.p) if norm.p < np.inf else norm.weights

    def transpose(part: slice) -> None:
        table[:-1, part] = values[part].T
        table[-1, part] = np.arange(part.start, part.stop)  # The numbers move as a column.

    def split(part: slice) -> None:
        length = part.stop - part.start
        scratch = np.empty(length + LANES), np.empty(length // LANES + 1, np.int64)
        _split(table, spare, part.start, part.stop, size, smallest, stretches, splits, *scratch)

    threads.over_rows(transpose, n, cost=2 * n_columns)
    while size > PANEL:
        smallest = PANEL if 2 * size * table[:, 0].nbytes <= CACHED_BYTES else size // 2
        list(threads.each(split, threads.slices(n, size)))
        if (size // smallest).bit_length() % 2 == 0:  # An odd number of moves.
            table, spare = spare, table
        size = smallest
    # The spare table becomes the result, since a third would raise the peak memory by half.
    leaves, points = spare[:-1].reshape(n_leaves, n_columns, PANEL), spare[-1].view(np.int64)
    leaves[:] = table[:-1].reshape(n_columns, n_leaves, PANEL).swapaxes(0, 1)
    points[:n], points[n:] = table[-1, :n], 0
    return leaves, points, splits


@kernel
def _split(
    source: np.ndarray,  # (columns + 1, padded points)
    target: np.ndarray,
    first: int,
    last: int,
    size: int,
    smallest: int,
    stretches: np.ndarray,
    splits: Splits,
    scratch: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Halve the subtrees of `size` points in first:last until they are of size `smallest`."""
    while size > smallest:
        for start in range(first, last, size):
            n = min(size, last - start)
            half = min(size // 2, n)
            column, median = 0, np.inf
            if half < n:
                column = _widest_column(source, start, n, stretches)
                median = kth_smallest(source[column, start:], n, half, scratch)
                leaf = (start + half) // PANEL
                splits.columns[leaf], splits.values[leaf] = column, median
            _mark_lower_half(source[column, start:], n, half, median, masks)
            for j in range(len(source)):
                _partition(source[j, start:], n, half, masks, target[j, start:])
        source, target, size = target, source, size // 2


@inline
def _widest_column(table: np.ndarray, start: int, n: int, stretches: np.ndarray) -> int:
    """The column of greatest weighted variance, in a sample of the n points from `start` on."""
    step = max(1, n // (LANES * SAMPLED_VECTORS)) * LANES
    sample = range(start, start + n - LANES + 1, step)
    count = LANES * ((n - LANES) // step + 1)
    widest, greatest = 0, -1.0
    for j in range(len(stretches)):
        sums = squares = splat(0.0, LANES)
        for at in sample:
            gaps = load(table[j], at, LANES) - table[j, start]
            sums += gaps
            squares += gaps * gaps
        spread = (total(squares) * count - total(sums) ** 2) * stretches[j]
        if spread > greatest:
            widest, greatest = j, spread
    return widest


@inline
def _mark_lower_half(
    column: np.ndarray, n: int, half: int, median: float, masks: np.ndarray
) -> None:
    """Set a bit for exactly `half` of n values: those under the median, then those equal to it."""
    n_vectors = (n + LANES - 1) // LANES
    excess = -half
    for i in range(n_vectors):
        masks[i] = load(column, i * LANES, LANES) <= median
        excess += count_lanes(masks[i])
    for i in range(n_vectors):
        if excess == 0:
            break
        equal = load(column, i * LANES, LANES) == median
        while equal and excess:
            masks[i] ^= 1 << first_lane(equal)
            equal, excess = later_lanes(equal), excess - 1


@inline
def _partition(
    source: np.ndarray, n: int, half: int, masks: np.ndarray, target: np.ndarray
) -> None:
    """Move the marked values to the front. The NaN padding is never marked, so it stays last."""
    lower, upper = 0, half
    for i in range((n + LANES - 1) // LANES):
        some = load(source, i * LANES, LANES)
        lower = append(target, lower, some, masks[i])
        upper = append(target, upper, some, ~masks[i])
