"""The k-d tree, for points that spread in few directions.

A leaf is a panel of PANEL points, and a node is a panel of the bounding boxes of its PANEL
children. So one vector kernel measures a whole leaf or all of a node's children, and a million
points are only three nodes deep. The keys are final: there is nothing to verify.

Queries come in the order of the leaves, so one's limit is a good *guess* at the next one's. Under a
guess there is no need to visit the nearest box first, and the visits can overlap in the processor.
If too few points lie within the guess, the query starts again without one.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import PANEL, Norm, Rows, as_queries, cell_cost, panel_keys
from nearkin.search.engines.base import (
    SPARE,
    Engine,
    Found,
    Request,
    hand_in,
    is_crowded,
    tighten,
)
from nearkin.search.engines.tree_building import Splits, order_points
from nearkin.search.mask import NO_LIMIT, Mask, unmasked
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import (
    aligned,
    append,
    first_lane,
    get,
    largest,
    load,
    put,
    smallest,
    store,
    where,
)

PATIENCE = 8  # The fewest new candidates that are worth a tightening of the limit.
# A guess is the last limit plus a margin. The margin widens after each miss and narrows after each
# hit, and so settles where about one guess in ten misses, however the points are spread.
FIRST_MARGIN, LEAST_MARGIN, WIDER, NARROWER = 0.6, 0.05, 1.15, 0.985


class Panels(NamedTuple):
    """A tree. Child i of a level's node j is node PANEL j + i of the level below, or that leaf."""

    leaves: np.ndarray  # (leaves, columns, PANEL), padded with NaN
    points: np.ndarray  # (leaves * PANEL,) the point in each place
    lows: np.ndarray  # (nodes, columns, PANEL), padded with NaN
    highs: np.ndarray
    levels: np.ndarray  # The first node of each level, from that above the leaves to the root.


class Walk(NamedTuple):
    """Scratch for one query at a time."""

    keys: np.ndarray  # (2, room + SPARE) those of the candidates, and a row to select in
    points: np.ndarray  # (room + SPARE,)
    bounds: np.ndarray  # (levels, PANEL) the keys of the children of each node on the path
    waiting: np.ndarray  # (levels,) masks of the children that are still to be visited


class Tree(Engine):
    """A k-d tree with wide nodes. It does not serve the cosine."""

    name = "tree"

    def __init__(self, points: Rows, norm: Norm) -> None:
        leaves, places, self._splits = order_points(points.numbers, norm)
        sizes = [-(-len(leaves) // PANEL)]
        while sizes[-1] > 1:
            sizes.append(-(-sizes[-1] // PANEL))
        lows, highs = boxes = aligned((2, sum(sizes), *leaves.shape[1:]), np.float64)
        boxes.fill(np.nan)
        levels = np.cumsum([0, *sizes[:-1]])
        below = leaves, leaves
        for first, size in zip(levels, sizes, strict=True):
            level = lows[first : first + size], highs[first : first + size]
            _bound(*below, *level)
            below = level
        self._panels, self.norm = Panels(leaves, places, lows, highs, levels), norm

    def cost(self, k: int) -> float:
        n_leaves, n_columns, _ = self._panels.leaves.shape
        panel = 25 + PANEL * n_columns * cell_cost(self.norm)
        return min(n_leaves, 1.7 ** min(n_columns, 40) + 3 + k / 4) * panel + 25 * k

    def homes(self, queries: np.ndarray) -> np.ndarray:
        homes = np.empty(len(queries), np.uint16)

        def descend(part: slice) -> None:
            _descend(self._splits, np.array(queries[part], np.float64, order="C"), homes[part])

        threads.over_rows(descend, len(queries), cost=15)
        return homes

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return of_point[self._panels.points]

    def find(self, queries: Any, mask: Mask, request: Request) -> Found:
        return self._search(as_queries(queries, self.norm).values, mask, request)[0]

    def visits(self, queries: Rows, request: Request) -> float:
        """How many panels one of these queries reads, on average."""
        n = len(queries.values)
        return self._search(queries.values, Mask.none(n), request)[1] / n

    def _search(self, queries: np.ndarray, mask: Mask, request: Request) -> tuple[Found, int]:
        found, length = Found.empty(len(queries), request), request.room + SPARE
        depth = len(self._panels.levels)
        candidates = np.empty((2, length)), np.empty(length, np.int64)
        walk = Walk(*candidates, np.empty((depth, PANEL)), np.empty(depth, np.int64))
        return found, _search(self._panels, self.norm, queries, mask, request, walk, found)


@kernel
def _search(
    tree: Panels,
    norm: Norm,
    queries: np.ndarray,
    mask: Mask,
    request: Request,
    walk: Walk,
    found: Found,
) -> int:
    visits, guess, margin = 0, NO_LIMIT, FIRST_MARGIN
    groups = mask.groups
    for i, group in enumerate(mask.left_out):
        while True:
            start = min(guess, mask.limits[i])
            n, limit, n_read = _walk(tree, norm, queries[i], group, groups, request, start, walk)
            visits += n_read
            if limit < start or start == mask.limits[i]:
                break
            guess, margin = NO_LIMIT, margin * WIDER
        if limit > 0:
            guess, margin = limit * (1 + margin), max(margin * NARROWER, LEAST_MARGIN)
        found.crowded[i], mask.limits[i] = limit < 0, limit
        hand_in(walk.keys[0], walk.points, n, norm, found, i)
    return visits


@inline
def _walk(
    tree: Panels,
    norm: Norm,
    query: np.ndarray,
    group: int,
    groups: np.ndarray,
    request: Request,
    start: float,
    walk: Walk,
) -> tuple[int, float, int]:
    """List the points within a limit that falls from `start` as far as they allow.

    Return their number, the last limit (-1 if the query is crowded) and the panels read.
    """
    keys, scratch, points = walk.keys[0], walk.keys[1], walk.points
    nearest_first = start == NO_LIMIT and request.k < len(tree.points)
    n, due = 0, min(request.k if nearest_first else 3 * request.k + PATIENCE, request.room)
    limit, visits = start, 1
    level, node = len(tree.levels) - 1, 0
    waiting = _open(tree, level, node, query, norm, limit, walk)
    while True:
        choices = waiting
        if nearest_first and waiting:
            boxes = where(waiting, load(walk.bounds, level * PANEL, PANEL), np.inf)
            waiting &= boxes <= limit
            choices = boxes == smallest(boxes)
        if not waiting:
            level, node = level + 1, node // PANEL
            if level == len(tree.levels):
                break
            waiting = get(walk.waiting, level)
            continue
        lane = first_lane(choices)
        child, waiting, visits = node * PANEL + lane, waiting ^ (1 << lane), visits + 1
        if level:
            put(walk.waiting, level, waiting)
            level, node = level - 1, child
            waiting = _open(tree, level, node, query, norm, limit, walk)
            continue
        reached = panel_keys(tree.leaves, tree.leaves, child, query, norm)
        near = reached <= limit
        if len(groups):
            near &= unmasked(load(groups, child * PANEL, PANEL), group)
        append(points, n, load(tree.points, child * PANEL, PANEL), near)
        n = append(keys, n, reached, near)
        if n >= due:  # Any guess was far too wide.
            n, limit = tighten(keys, points, n, limit, request, scratch)
            due, nearest_first = min(n + max(n // 2, PATIENCE), request.room), True
            if is_crowded(n, request):
                return 0, -1.0, visits
    if limit == start:
        n, limit = tighten(keys, points, n, limit, request, scratch)
    return n, limit, visits


@inline
def _open(
    tree: Panels, level: int, node: int, query: np.ndarray, norm: Norm, limit: float, walk: Walk
) -> int:
    """Measure the boxes of a node's children, and return the mask of those within the limit."""
    reached = panel_keys(tree.lows, tree.highs, get(tree.levels, level) + node, query, norm)
    store(walk.bounds, level * PANEL, reached)
    return reached <= limit


@kernel
def _bound(
    child_lows: np.ndarray, child_highs: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> None:
    """Fill one level of boxes from the panels below it."""
    n_children, n_columns, _ = child_lows.shape
    for child in range(n_children):
        for j in range(n_columns):
            at = (child * n_columns + j) * PANEL
            low, high = load(child_lows, at, PANEL), load(child_highs, at, PANEL)
            real = low <= high
            lows[child // PANEL, j, child % PANEL] = smallest(where(real, low, np.inf))
            highs[child // PANEL, j, child % PANEL] = largest(where(real, high, -np.inf))


@kernel
def _descend(splits: Splits, queries: np.ndarray, homes: np.ndarray) -> None:
    """Find each query's subtree, at most 16 splits down.

    All the queries take each step together, so that their loads overlap.
    """
    leaves_a_home = max(1, len(splits.values) >> 16)
    for i in range(len(homes)):
        homes[i] = 0
    step = len(splits.values) // leaves_a_home // 2
    while step:
        for i in range(len(homes)):
            leaf = (homes[i] + step) * leaves_a_home
            value = get(queries, i * queries.shape[1] + get(splits.columns, leaf))
            homes[i] += step * (value > get(splits.values, leaf))
        step //= 2
