"""Select, filter and sort short lists of keys, with next to no branches to mispredict.

A heap mispredicts about once for each of its levels at every insertion. Searches here append
candidates to a plain list instead, and now and then cut it back at its k-th smallest key.

Each list is read a whole vector at a time, so it needs LANES items of spare room after its end.
"""

import numpy as np

from nearkin.search.distance import LANES
from nearkin.search.jit import inline, routine
from nearkin.search.vector import (
    append,
    count_lanes,
    largest,
    load,
    minimum,
    smallest,
    splat,
    store,
    where,
)

# Sorting by rank makes n^2 comparisons, but eight at a time. Past this a Shell sort is quicker.
LONGEST_RANK_SORT = 640


@routine
def kth_smallest(keys: np.ndarray, n: int, k: int, scratch: np.ndarray) -> float:
    """The k-th smallest of `keys[:n]`, for k from 1 to n.

    A quickselect with a pivot in each lane. One pass ranks all the pivots, and a second keeps the
    keys between the two pivots around the k-th: about two ninths of them.
    """
    while True:
        pivots = where(lanes_before(n), load(keys, 0, LANES), np.inf)
        if n > LONGEST_RANK_SORT:  # Long lists may be sorted, so take the pivots from all over.
            for lane in range(LANES):
                pivots = where(1 << lane, splat(keys[(2 * lane + 1) * n // 16], LANES), pivots)
        ranks = splat(0, LANES)
        for key in keys[:n]:
            ranks = where(pivots >= key, ranks + 1, ranks)
        enough = ranks >= k
        low = largest(where(~enough, pivots, -np.inf))
        high = smallest(where(enough, pivots, np.inf))
        between = 0
        for start in range(0, n, LANES):
            some, real = load(keys, start, LANES), lanes_before(n - start)
            k -= count_lanes((some <= low) & real)
            between = append(scratch, between, some, (some > low) & (some < high) & real)
        if between < k:
            return high
        keys, n = scratch, between


@inline
def smallest_above(keys: np.ndarray, n: int, floor: float) -> float:
    """The smallest of `keys[:n]` that is above `floor`, or inf."""
    least = splat(np.inf, LANES)
    for start in range(0, n, LANES):
        some = load(keys, start, LANES)
        least = minimum(least, where((some > floor) & lanes_before(n - start), some, np.inf))
    return smallest(least)


@inline
def keep_within(keys: np.ndarray, items: np.ndarray, n: int, limit: float) -> int:
    """Keep the keys up to `limit` and their items, in order, and return how many they are."""
    kept = 0
    for start in range(0, n, LANES):
        some = load(keys, start, LANES)
        wanted = (some <= limit) & lanes_before(n - start)
        append(items, kept, load(items, start, LANES), wanted)
        kept = append(keys, kept, some, wanted)
    return kept


@inline
def sort_into(
    keys: np.ndarray, items: np.ndarray, n: int, sorted_keys: np.ndarray, sorted_items: np.ndarray
) -> None:
    """Copy n keys and their distinct items in order of (key, item). Uses twice n of the output."""
    if n > LONGEST_RANK_SORT:
        _shell_sort(keys, items, n)
        for i in range(n):
            sorted_keys[i], sorted_items[i] = keys[i], items[i]
        return
    for start in range(0, n, LANES):
        some_keys, some_items = load(keys, start, LANES), load(items, start, LANES)
        ranks = splat(0, LANES)
        for i in range(n):
            after = (some_keys > keys[i]) | ((some_keys == keys[i]) & (some_items > items[i]))
            ranks = where(after, ranks + 1, ranks)
        store(sorted_items, n + start, ranks)
    for i in range(n):
        rank = sorted_items[n + i]
        sorted_keys[rank], sorted_items[rank] = keys[i], items[i]


@routine
def _shell_sort(keys: np.ndarray, items: np.ndarray, n: int) -> None:
    gap = n
    while gap > 1:
        gap = max(1, gap * 5 // 11)
        for i in range(gap, n):
            key, item, at = keys[i], items[i], i
            while at >= gap and (
                keys[at - gap] > key or (keys[at - gap] == key and items[at - gap] > item)
            ):
                keys[at], items[at] = keys[at - gap], items[at - gap]
                at -= gap
            keys[at], items[at] = key, item


@inline
def lanes_before(n: int) -> int:
    """The mask of a vector's lanes that hold items, when n items are left."""
    return (1 << min(n, LANES)) - 1
