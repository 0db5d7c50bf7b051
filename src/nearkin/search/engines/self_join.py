"""The points against themselves, with each pair scored once and not twice.

The lanes are cut into stripes, which meet as in a round-robin tournament, so that no two threads
touch one stripe. A tile's scores serve both its rows and its columns. Nothing is measured yet: each
point only collects every other whose *half key* h is within its *bound*, where

    h = size(x) // 2 + size(y) // 2 - overlap(x, y),    2 h <= code key <= 2 h + 2.

The bound follows the k-th smallest h, with some slack for rounding. That is only a guess, which
each query checks once its points are measured. If the bound was too low, it scans as any other.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import LANES, as_queries
from nearkin.search.engines.base import SPARE, Candidates, Engine, Request, tighten_one
from nearkin.search.engines.cells import PADDING, encode_all
from nearkin.search.engines.grid import Codes, sample_rows
from nearkin.search.engines.quantised import QuantisedScan
from nearkin.search.engines.quantised_kernels import (
    SHORTLIST_ROOM,
    Layout,
    QueryState,
    begin,
    prefetch_share,
    review_all,
)
from nearkin.search.engines.selection import kth_smallest, lanes_before
from nearkin.search.mask import HIDDEN, MIXED, Mask, unmasked
from nearkin.search.queries import Queries
from nearkin.search.simd.jit import inline, kernel, routine
from nearkin.search.simd.tiles import TILE, overlaps
from nearkin.search.simd.vector import (
    Lanes,
    append,
    convert,
    first_lane,
    get,
    lane_of,
    later_lanes,
    load,
    maximum,
    put,
    splat,
    store,
)

COLLECTING = 500  # Nanoseconds that a point spends on its list, for each neighbour that it needs.
WORTHWHILE = 0.85  # The most that a join may cost, as a share of a scan for each point.
TRIAL_QUERIES = 32
SPARE_BYTES = 2**28  # The lists may take this much memory, or as much as the points do.
# The slack, in largest errors. A query's reach needs two, and its k-th point may be a little
# further than the codes say.
SLACK = 2.4
FEWEST_STRIPES = 16  # A stripe meets itself without the saving.
STREAMED = 256  # Lanes whose probes stay in the second cache while they pass a stripe.


class Collected(NamedTuple):
    """For each lane, every other that it may find and whose half key is within its bound."""

    half_keys: np.ndarray  # (lanes, room + LANES) int32
    lanes: np.ndarray
    counts: np.ndarray  # (lanes,) int32
    bounds: np.ndarray  # (lanes,) int32
    groups: np.ndarray  # (lanes,) with padding HIDDEN
    k: int
    slack: float  # in steps


class SelfJoin(QuantisedScan):
    """A quantised scan for queries that are its own points, which it has joined in advance."""

    def __init__(
        self, exact: QuantisedScan, own: np.ndarray, groups: np.ndarray, k: int, room: int
    ) -> None:
        """Query i is the point `own[i]`. `groups` are those of the points."""
        super().__init__(exact.points, exact.norm, exact.grid.coding.in_bytes, exact.parts)
        panels = self.layout.panels
        used = np.flatnonzero(panels.starts != PADDING)
        lane_of_point = np.zeros(len(self.points.values), np.int64)
        lane_of_point[panels.rows[used]] = used
        self.name, self._own = "join", lane_of_point[own]
        of_lane = np.full(len(panels.rows), HIDDEN)
        of_lane[used] = groups[panels.rows[used]]
        bounds = np.where(of_lane == HIDDEN, PADDING, 2**30).astype(np.int32)
        half_keys, lanes = np.empty((2, len(bounds), room + LANES), np.int32)
        lists = half_keys, lanes, np.zeros_like(bounds), bounds
        self._collected = Collected(*lists, of_lane, k, SLACK * self.layout.error + 1)
        self._join(encode_all(self.points, self.grid).take(panels.rows))

    @classmethod
    def if_quicker(
        cls, exact: Engine, queries: Queries, own: np.ndarray, groups: np.ndarray, request: Request
    ) -> "SelfJoin | None":
        """A join, if the queries are the points `own` and a scan of each would be slower."""
        if type(exact) is not QuantisedScan:
            return None
        values, k = exact.points.numbers, request.k + request.beyond
        cost = len(values) * (exact.cost(0) / 2 + COLLECTING * (k + 4))
        if cost > WORTHWHILE * len(own) * exact.cost(0) or not _are(queries, values, own):
            return None
        some = as_queries(values[sample_rows(len(values), TRIAL_QUERIES)], exact.norm)
        trial, n = exact.trial(some, request), len(some.values)
        room = 2 * int(trial.measuring / exact.measuring(n)) + 32
        fits = 8 * room * len(values) <= max(SPARE_BYTES, values.nbytes)
        if trial.lost or not fits or room > SHORTLIST_ROOM * request.room:
            return None
        quicker = cost < WORTHWHILE * len(own) * trial.scanning / n
        return cls(exact, own, groups, k, room) if quicker else None

    def cost(self, k: int) -> float:
        return self.measuring(3 * k)

    def for_queries(self, some: np.ndarray) -> Engine:
        engine = copy(self)
        engine._own = self._own[some]
        return engine

    def _join(self, codes: Codes) -> None:
        n_panels, probes, halves = (
            len(codes.sizes) // TILE,
            self.grid.probes(codes),
            codes.sizes // 2,
        )
        del codes
        n_tasks = len(halves) * super().cost(0) / threads.LONGEST_TASK
        n = 2 * math.ceil(max(FEWEST_STRIPES, math.sqrt(2 * n_tasks)) / 2)
        edges = np.linspace(0, n_panels, n + 1).astype(np.int64)

        def meet(pair: tuple[int, int]) -> None:
            rows, columns = (edges[stripe : stripe + 2] for stripe in pair)
            scratch = np.empty((2, self._collected.lanes.shape[1] + SPARE))
            _meet(self.layout, probes, halves, rows, columns, self._collected, scratch)

        rounds = [[(stripe, stripe) for stripe in range(n)]]
        for turn in range(n - 1):
            others = (((turn + i) % (n - 1), (turn - i) % (n - 1)) for i in range(1, n // 2))
            rounds.append([(turn, n - 1), *others])
        for pairs in rounds:
            threads.check_interrupted()
            list(threads.each(meet, pairs))

    def _read(
        self, codes: Codes, state: QueryState, mask: Mask, request: Request, lists: Candidates
    ) -> int:
        complete = np.empty(len(self._own), np.bool_)
        _answer(self.layout, state, self._own, self._collected, mask, request, lists, complete)
        if complete.all():
            return 0
        limits = lists.limits[complete]
        lists.counts[~complete], lists.limits[complete] = 0, -1  # The scan passes those over.
        n_read = super()._read(codes, state, mask, request, lists)
        lists.limits[complete] = limits
        return n_read


def _are(queries: Queries, points: np.ndarray, own: np.ndarray) -> bool:
    if queries.values is points and own is queries.places:
        return True
    parts = np.array_split(np.arange(len(own)), 1 + points.size // 2**18)
    return own.min() >= 0 and all(np.array_equal(queries.rows(at), points[own[at]]) for at in parts)


@kernel
def _meet(
    layout: Layout,
    probes: np.ndarray,  # (lanes, packs)
    halves: np.ndarray,  # (lanes,) size // 2
    rows: np.ndarray,  # The first panel of a stripe, and the one after its last.
    columns: np.ndarray,
    collected: Collected,
    scratch: np.ndarray,
) -> None:
    panels, bounds, mutual = layout.panels, collected.bounds, rows[0] != columns[0]
    for top in range(rows[0] * TILE, rows[1] * TILE, STREAMED):
        n = min(STREAMED, rows[1] * TILE - top)
        for panel in range(columns[0], columns[1]):
            for first in range(0, n, 4):
                prefetch_share(panels.packs, panel + 1, 1, first, n)
                a, start = top + first, load(panels.starts, panel * TILE, TILE)
                four = a, a + 1, a + 2, a + 3
                scores = overlaps(panels.packs, panel, start, probes, four, layout.coding)
                for i in range(4):
                    half_keys = splat(get(halves, a + i), TILE) - scores[i]
                    theirs = load(bounds, panel * TILE, TILE)
                    if half_keys <= maximum(theirs, get(bounds, a + i)):
                        _collect_pairs(layout, collected, a + i, panel, half_keys, mutual, scratch)


@inline
def _collect_pairs(
    layout: Layout,
    collected: Collected,
    row: int,
    panel: int,
    half_keys: Lanes,
    mutual: bool,
    scratch: np.ndarray,
) -> None:
    group, groups = get(collected.groups, row), load(collected.groups, panel * TILE, TILE)
    allowed = unmasked(groups, HIDDEN if group == MIXED else group) if group != HIDDEN else 0
    near = allowed & (half_keys <= get(collected.bounds, row))
    while near:
        lane, near = first_lane(near), later_lanes(near)
        _collect(layout, collected, row, lane_of(half_keys, lane), panel * TILE + lane, scratch)
    near = allowed & (half_keys <= load(collected.bounds, panel * TILE, TILE)) if mutual else 0
    while near:
        lane, near = first_lane(near), later_lanes(near)
        _collect(layout, collected, panel * TILE + lane, lane_of(half_keys, lane), row, scratch)


@inline
def _collect(
    layout: Layout, collected: Collected, owner: int, half_key: int, lane: int, scratch: np.ndarray
) -> None:
    n, width = get(collected.counts, owner), collected.lanes.shape[1]
    put(collected.half_keys, owner * width + n, half_key)
    put(collected.lanes, owner * width + n, lane)
    put(collected.counts, owner, n + 1)
    if n + 1 == width - LANES:
        _lower_bound(collected, owner, layout.coding.euclidean, scratch)


@routine
def _lower_bound(collected: Collected, owner: int, euclidean: bool, scratch: np.ndarray) -> None:
    """Lower the bound of a full list to its k-th with slack, and by an eighth of it at least."""
    half_keys, lanes = collected.half_keys[owner], collected.lanes[owner]
    n = collected.counts[owner]
    for at in range(0, n, LANES):
        store(scratch, at, convert(load(half_keys, at, LANES), np.float64))
    kth = 2 * kth_smallest(scratch[0], n, min(collected.k, n), scratch[1]) + 2
    reach = (np.sqrt(kth) + collected.slack) ** 2 if euclidean else kth + collected.slack
    bound = int(min(reach / 2, collected.bounds[owner]))
    bound = min(bound, int(kth_smallest(scratch[0], n, 7 * n // 8, scratch[1])) - 1)
    kept = 0
    for at in range(0, n, LANES):
        some = load(half_keys, at, LANES)
        within = (some <= bound) & lanes_before(n - at)
        append(lanes, kept, load(lanes, at, LANES), within)
        kept = append(half_keys, kept, some, within)
    collected.counts[owner], collected.bounds[owner] = kept, bound


@kernel
def _answer(
    layout: Layout,
    state: QueryState,
    own: np.ndarray,  # (queries,) the lane of each
    collected: Collected,
    mask: Mask,
    request: Request,
    lists: Candidates,
    complete: np.ndarray,
) -> None:
    """Measure what each query's point collected, and say whether nothing else can matter."""
    begin(layout, state, lists)
    for query, lane in enumerate(own):
        n = 0
        for i in range(collected.counts[lane]):
            state.places[query, n] = other = collected.lanes[lane, i]
            state.scores[query, n] = state.sizes[query] // 2 - collected.half_keys[lane, i]
            n += unmasked(collected.groups[other], mask.left_out[query])
        state.counts[query] = n
    review_all(layout, state, request, lists, False)
    for query in range(len(own)):
        tighten_one(lists, query, request)
    begin(layout, state, lists)
    for query, lane in enumerate(own):
        reach, group = state.reaches[query], collected.groups[lane]
        half_key = (reach * reach if layout.coding.euclidean else reach) / 2
        same_mask = group == MIXED or group == mask.left_out[query]
        complete[query] = same_mask and half_key <= collected.bounds[lane]
