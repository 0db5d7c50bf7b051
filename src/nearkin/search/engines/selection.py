"""Select, filter and sort short lists of keys, with next to no branches to mispredict.

A heap mispredicts about once for each of its levels at every insertion. Searches here append
candidates to a plain list instead, and now and then cut it back at its k-th smallest key.

Each list is read a whole vector at a time, so it needs two vectors of spare room after its end.
"""

import numpy as np

from nearkin.search.distance import LANES
from nearkin.search.simd.jit import inline, routine
from nearkin.search.simd.vector import (
    append,
    bits_of,
    count_lanes,
    get,
    largest,
    load,
    minimum,
    put,
    smallest,
    splat,
    store,
    where,
)

# Sorting by rank makes n^2 comparisons, but eight at a time. Past this, buckets are quicker.
LONGEST_RANK_SORT = 256
LONG_LIST = 640
RANKED_AT_ONCE = 2 * LANES
ITEM_BITS = 31  # Items are numbers of points, and an index holds fewer than 2^31.


@routine
def kth_smallest(keys: np.ndarray, n: int, k: int, scratch: np.ndarray) -> float:
    """The k-th smallest of `keys[:n]`, for k from 1 to n.

    A quickselect with a pivot in each lane. One pass ranks all the pivots, and a second keeps the
    keys between the two pivots around the k-th: about two ninths of them.
    """
    while True:
        pivots = where(lanes_before(n), load(keys, 0, LANES), np.inf)
        if n > LONG_LIST:  # Long lists may be sorted, so take the pivots from all over.
            for lane in range(LANES):
                pivots = where(1 << lane, splat(get(keys, (2 * lane + 1) * n >> 4), LANES), pivots)
        ranks = splat(0, LANES)
        for i in range(n):
            ranks = where(pivots >= get(keys, i), ranks + 1, ranks)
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
    gap = 1
    if n <= LONGEST_RANK_SORT:
        _rank_roughly(keys, items, n, sorted_items, sorted_items[n:])
    else:
        # No key is further from its place than its bucket is long. A Shell sort does the rest.
        gap = 1 + _rank_by_bucket(keys, n, sorted_items, sorted_items[n:]) // 32
    for i in range(n):
        place = get(sorted_items, n + i)
        put(sorted_keys, place, get(keys, i))
        put(sorted_items, place, get(items, i))
    while gap:
        _insertion_sort(sorted_keys, sorted_items, n, gap)
        gap = 1 if gap == 2 else gap * 5 // 11


@inline
def _rank_roughly(
    keys: np.ndarray, items: np.ndarray, n: int, tags: np.ndarray, ranks: np.ndarray
) -> None:
    """Rank by one integer: a key's high bits, then its item. Only near ties come out wrong."""
    for start in range(0, n, LANES):
        high = bits_of(load(keys, start, LANES)) & -(2**ITEM_BITS)
        store(tags, start, high | load(items, start, LANES))
    for start in range((n - 1) & -RANKED_AT_ONCE, -1, -RANKED_AT_ONCE):
        some, counts = load(tags, start, RANKED_AT_ONCE), splat(0, RANKED_AT_ONCE)
        for i in range(n):
            counts = where(some > get(tags, i), counts + 1, counts)
        store(ranks, start, counts)


@routine
def _rank_by_bucket(keys: np.ndarray, n: int, starts: np.ndarray, ranks: np.ndarray) -> int:
    """Rank by which of n equal steps a key falls in, and return the most keys in any of them."""
    low = high = keys[0]
    for i in range(n):
        low, high, starts[i] = min(low, get(keys, i)), max(high, get(keys, i)), 0
    for i in range(n):
        share = (get(keys, i) - low) / (high - low)
        bucket = int(share * (n - 1)) if share >= 0 else n - 1  # NaN: all are equal, or infinite.
        put(ranks, i, bucket)
        put(starts, bucket, get(starts, bucket) + 1)
    filled = most = 0
    for bucket in range(n):
        count, starts[bucket] = get(starts, bucket), filled
        filled, most = filled + count, max(most, count)
    for i in range(n):
        bucket = get(ranks, i)
        put(ranks, i, get(starts, bucket))
        put(starts, bucket, get(starts, bucket) + 1)
    return most


@inline
def _insertion_sort(keys: np.ndarray, items: np.ndarray, n: int, gap: int) -> None:
    for i in range(gap, n):
        key, item, at = get(keys, i), get(items, i), i
        while at >= gap and get(keys, at - gap) >= key:
            if get(keys, at - gap) == key and get(items, at - gap) < item:
                break
            put(keys, at, get(keys, at - gap))
            put(items, at, get(items, at - gap))
            at -= gap
        if at != i:
            put(keys, at, key)
            put(items, at, item)


@inline
def lanes_before(n: int) -> int:
    """The mask of a vector's lanes that hold items, when n items are left."""
    return (1 << min(n, LANES)) - 1
