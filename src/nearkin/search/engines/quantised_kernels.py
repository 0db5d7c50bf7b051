"""The kernels of the quantised scan.

Each query has a *threshold*: the score that a coded point must reach to be within the query's
limit, by the bound in `grid`. A tile compares its scores with the thresholds in registers, and
points that pass wait on a shortlist. From time to time the most promising few are measured, which
lowers the limit, raises the threshold and strikes most of the shortlist off unmeasured. The limit
only ever comes from measured keys, so the codes can make the search slow but never wrong.
"""

from typing import NamedTuple

import numpy as np

from nearkin.search.distance import LANES, Norm, Rows, row_key
from nearkin.search.engines.base import Candidates, Request, offer, tighten_one
from nearkin.search.engines.cells import PADDING, Blocks, Panels
from nearkin.search.engines.selection import kth_smallest, lanes_before
from nearkin.search.mask import Mask, unmasked
from nearkin.search.simd.jit import inline, kernel, routine
from nearkin.search.simd.tiles import TILE, Coding, overlaps, reaches
from nearkin.search.simd.vector import (
    CACHE_LINE,
    Lanes,
    append,
    convert,
    get,
    load,
    prefetch,
    put,
    ramp,
    store,
)

# Covers the rounding of float64 keys, codes and errors, all far below one part in a million.
SAFETY = 1e-6
# A shortlist is reviewed whenever it has grown by this many times the query's room,
REVIEW_EVERY = 2
# and is measured in full when it could not grow as much again within this many.
SHORTLIST_ROOM = 8
LONGEST = SHORTLIST_ROOM - REVIEW_EVERY
UNREACHABLE = np.iinfo(np.int32).max
CACHED_BYTES = 2**20  # Points that take less than this are not worth prefetching.


class Layout(NamedTuple):
    """All that a scan reads."""

    points: Rows
    norm: Norm
    panels: Panels
    blocks: Blocks
    coding: Coding
    step: float
    error: float  # The largest rounding error of a point.


class QueryState(NamedTuple):
    """A batch of queries, and how far each has got."""

    queries: Rows
    probes: np.ndarray  # (queries, packs)
    sizes: np.ndarray
    errors: np.ndarray
    reaches: np.ndarray  # No point further than this among the codes can be within the limit.
    thresholds: np.ndarray
    scores: np.ndarray  # (queries, length) int32: the shortlists
    places: np.ndarray  # (queries, length) int32: their lanes in the panels
    counts: np.ndarray
    due: np.ndarray  # The count at which a shortlist is next reviewed.
    scratch: np.ndarray  # (2, length)
    chosen: np.ndarray  # (length,) int32
    budgets: np.ndarray  # Points that a query may yet measure. Below 0 it is lost: see `quantised`.


class Homes(NamedTuple):
    """Where the queries lie among the pivots."""

    code_keys: np.ndarray  # (queries, pivots)
    cells: np.ndarray  # (queries,) the nearest
    gaps: np.ndarray  # (pivots, pivots) distances between them, in steps


@kernel
def scan(
    layout: Layout,
    state: QueryState,
    homes: Homes,
    mask: Mask,
    request: Request,
    lists: Candidates,
    visitors: np.ndarray,  # (queries + 1,) scratch
) -> int:
    """Fill the lists of a batch, and return how many panels were read for single queries."""
    n_read = 0
    begin(layout, state, lists)
    for at_home in (True, False):
        for block in range(len(layout.blocks.cells)):
            n = _list_visitors(layout, state, homes, block, at_home, visitors)
            n_read += scan_block(layout, state, block, visitors, n, mask, request, lists)
        review_all(layout, state, request, lists, at_home)
    return n_read


@inline
def begin(layout: Layout, state: QueryState, lists: Candidates) -> None:
    for query in range(len(state.counts)):
        _raise_threshold(layout, state, query, lists.limits[query])


@inline
def scan_block(
    layout: Layout,
    state: QueryState,
    block: int,
    visitors: np.ndarray,
    n: int,
    mask: Mask,
    request: Request,
    lists: Candidates,
) -> int:
    """Scan a block for the first n visitors, and return how many panels they read in all."""
    start, stop = layout.blocks.starts[block], layout.blocks.starts[block + 1]
    for first in range(0, n, 4):
        prefetch_share(layout.panels.packs, stop, stop - start, first, n)
        a, b = visitors[first], visitors[min(first + 1, n - 1)]
        c, d = visitors[min(first + 2, n - 1)], visitors[min(first + 3, n - 1)]
        panel = start
        while panel < stop:
            panel, scores = _next_hit(layout, state, (a, b, c, d), panel, stop)
            for i in range(min(4, n - first) if panel < stop else 0):
                query = visitors[first + i]
                _shortlist(state, query, scores[i], panel, mask)
                if state.counts[query] >= state.due[query]:
                    _review(layout, state, query, request, lists, LONGEST * request.room)
            panel += 1
    return n * (stop - start)


@inline
def review_all(
    layout: Layout, state: QueryState, request: Request, lists: Candidates, at_home: bool
) -> None:
    """Review after a pass: for a first limit after the home cells, and otherwise in full."""
    for query in range(len(state.counts)):
        if not at_home or state.counts[query] > request.k or lists.counts[query] == 0:
            _review(layout, state, query, request, lists, at_home * LONGEST * request.room)


@inline
def _list_visitors(
    layout: Layout, state: QueryState, homes: Homes, block: int, at_home: bool, visitors: np.ndarray
) -> int:
    """List the queries that have to scan a block in this pass, and return how many they are."""
    cell, radius = layout.blocks.cells[block], layout.blocks.radii[block]
    n, width = 0, homes.code_keys.shape[1]
    for query in range(len(homes.cells)):
        home, reach = homes.cells[query], state.reaches[query]
        wanted = ((home == cell) == at_home) & (reach >= 0)
        if not at_home:
            # The block lies within a ball about its pivot, and on that pivot's side of the border
            # with the query's home. The query's reach has to touch both.
            code_key = get(homes.code_keys, query * width + cell)
            excess = code_key - get(homes.code_keys, query * width + home)
            if layout.coding.euclidean:
                gap = get(homes.gaps, cell * width + home)
                wanted &= (code_key <= (radius + reach) ** 2) & (excess <= 2 * reach * gap)
            else:
                wanted &= (code_key <= radius + reach) & (excess <= 2 * reach)
        put(visitors, n, query)
        n += wanted
    return n


@inline
def prefetch_share(packs: np.ndarray, panel: int, n_panels: int, first: int, n: int) -> None:
    """Fetch the part of the next block that falls to four of n queries, unless it is a burst."""
    if n >= 32:
        size, start = n_panels * packs.shape[1] * TILE, panel * packs.shape[1] * TILE
        stop = min(start + size * (first + 4) // n, packs.size)
        for at in range(start + size * first // n, stop, CACHE_LINE // 4):
            prefetch(packs, at)


@inline
def _next_hit(
    layout: Layout, state: QueryState, queries: tuple[int, int, int, int], panel: int, stop: int
) -> tuple[int, tuple[Lanes, Lanes, Lanes, Lanes]]:
    """The first panel where a point passes for one of four queries, and its scores."""
    panels, thresholds = layout.panels, state.thresholds
    while True:
        start = load(panels.starts, panel * TILE, TILE)
        scores = overlaps(panels.packs, panel, start, state.probes, queries, layout.coding)
        if (
            reaches(thresholds, queries[0], scores[0])
            | reaches(thresholds, queries[1], scores[1])
            | reaches(thresholds, queries[2], scores[2])
            | reaches(thresholds, queries[3], scores[3])
        ):
            return panel, scores
        panel += 1
        if panel == stop:
            return panel, scores


@inline
def _shortlist(state: QueryState, query: int, scores: Lanes, panel: int, mask: Mask) -> None:
    passed = scores >= get(state.thresholds, query)
    if passed:
        if len(mask.groups):
            passed &= unmasked(load(mask.groups, panel * TILE, TILE), get(mask.left_out, query))
        row = query * state.scores.shape[1]
        end = row + get(state.counts, query)
        append(state.places, end, convert(ramp(TILE), np.int32) + panel * TILE, passed)
        put(state.counts, query, append(state.scores, end, scores, passed) - row)


@routine
def _review(
    layout: Layout, state: QueryState, query: int, request: Request, lists: Candidates, longest: int
) -> None:
    """Measure the best of a query's shortlist, then the rest too if over `longest` remain."""
    scores, places, n = state.scores[query], state.places[query], state.counts[query]
    best, cutoff = request.k + 2 * request.beyond, PADDING
    if n > best + LANES:
        for at in range(0, n, LANES):
            store(state.scratch, at, convert(load(scores, at, LANES), np.float64) * -1.0)
        cutoff = int(-kth_smallest(state.scratch[0], n, best, state.scratch[1]))
    while n:
        n_chosen = kept = 0
        for at in range(0, n, LANES):
            some, their_places = load(scores, at, LANES), load(places, at, LANES)
            n_chosen = append(
                state.chosen, n_chosen, their_places, (some >= cutoff) & lanes_before(n - at)
            )
        state.budgets[query] -= n_chosen
        if state.budgets[query] < 0:
            _raise_threshold(layout, state, query, -1.0)
            n = 0
            break
        _measure(layout, state, query, n_chosen, request, lists)
        if longest == 0 and n_chosen == n:
            n = 0
            break
        tighten_one(lists, query, request)
        _raise_threshold(layout, state, query, lists.limits[query])
        for at in range(0, n, LANES):
            some = load(scores, at, LANES)
            waiting = (some < cutoff) & (some >= state.thresholds[query]) & lanes_before(n - at)
            append(places, kept, load(places, at, LANES), waiting)
            kept = append(scores, kept, some, waiting)
        n, cutoff = kept, PADDING
        if n <= longest:
            break
    state.counts[query], state.due[query] = n, n + REVIEW_EVERY * request.room


@inline
def _measure(
    layout: Layout, state: QueryState, query: int, n: int, request: Request, lists: Candidates
) -> None:
    """Offer the first n of `state.chosen` at their exact keys."""
    values, chosen = layout.points.values, state.chosen
    for i in range(n):
        chosen[i] = get(layout.panels.rows, chosen[i])
        prefetch(values, chosen[i] * values.shape[1])
        if layout.norm.cosine:
            prefetch(layout.points.scales, chosen[i])
    line = CACHE_LINE // values.itemsize
    for i in range(n):
        if values.nbytes > CACHED_BYTES:
            ahead = get(chosen, min(i + 2, n - 1)) * values.shape[1]
            for at in range(ahead + line, ahead + values.shape[1], line):
                prefetch(values, at)
        point = get(chosen, i)
        key = row_key(layout.points, point, state.queries, query, layout.norm)
        offer(lists, query, key, point, request)


@inline
def _raise_threshold(layout: Layout, state: QueryState, query: int, limit: float) -> None:
    """Set a query's reach and threshold from its limit. A negative limit ends its scan."""
    if limit < 0:
        state.reaches[query], state.thresholds[query] = -1, UNREACHABLE
        return
    euclidean = layout.coding.euclidean
    distance = (np.sqrt(limit) if euclidean else limit) / layout.step
    reach = min((distance + layout.error + state.errors[query] + SAFETY) * (1 + SAFETY), 2.0**32)
    code_key = reach * reach if euclidean else reach
    state.reaches[query] = reach
    state.thresholds[query] = max(np.floor((state.sizes[query] - code_key) / 2), PADDING + 1.0)
