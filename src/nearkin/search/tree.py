"""The k-d tree, for points that spread in few directions.

A leaf is a panel of PANEL points, and a node is a panel of the bounding boxes of its PANEL
children. So one vector kernel measures a whole leaf or all of a node's children, and a million
points are only three nodes deep. A query visits the nearest box first and skips those past its
limit. The keys are final: there is nothing to verify.
"""

from typing import NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import PANEL, Norm, Rows, cell_cost, panel_keys
from nearkin.search.engine import SPARE, Found, Request, hand_in, is_crowded, tighten
from nearkin.search.jit import inline, kernel
from nearkin.search.neighbourhood import NO_GROUP
from nearkin.search.tree_building import Splits, order_points
from nearkin.search.vector import (
    aligned,
    append,
    first_lane,
    get,
    largest,
    load,
    smallest,
    store,
    where,
)

PATIENCE = 8  # The fewest new candidates that are worth a tightening of the limit.


class Panels(NamedTuple):
    """A tree. Child i of a level's node j is node PANEL j + i of the level below, or that leaf."""

    leaves: np.ndarray  # (leaves, columns, PANEL), padded with NaN
    points: np.ndarray  # (leaves * PANEL,) the point in each place
    lows: np.ndarray  # (nodes, columns, PANEL), padded with NaN
    highs: np.ndarray
    levels: np.ndarray  # The first node of each level, from that above the leaves to the root.


class Tree:
    """A k-d tree with wide nodes. It does not serve the cosine."""

    name = "tree"
    least_batch = 1

    def __init__(self, points: Rows, norm: Norm) -> None:
        columns, order, self._splits = order_points(points.values, norm)
        leaves = aligned(columns.swapaxes(0, 1).shape, np.float64)
        leaves[:] = columns.swapaxes(0, 1)
        places = np.zeros(len(leaves) * PANEL, np.int64)
        places[: len(order)] = order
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
        self._panels, self._norm = Panels(leaves, places, lows, highs, levels), norm

    def cost(self, k: int) -> float:
        n_leaves, n_columns, _ = self._panels.leaves.shape
        panel = 25 + PANEL * n_columns * cell_cost(self._norm)
        return min(n_leaves, 1.7 ** min(n_columns, 40) + 3 + k / 4) * panel + 25 * k

    def homes(self, queries: np.ndarray) -> np.ndarray:
        homes = np.empty(len(queries), np.uint16)

        def descend(part: slice) -> None:
            _descend(self._splits, np.array(queries[part], np.float64, order="C"), homes[part])

        threads.over_rows(descend, len(queries), cost=15)
        return homes

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return of_point[self._panels.points]

    def find(
        self, queries: Rows, left_out: np.ndarray, groups: np.ndarray, request: Request
    ) -> Found:
        return self._search(queries, left_out, groups, request)[0]

    def visits(self, queries: Rows, request: Request) -> float:
        """How many panels one of these queries reads, on average."""
        nothing = np.full(len(queries.values), NO_GROUP)
        return self._search(queries, nothing, nothing, request)[1] / len(nothing)

    def _search(
        self, queries: Rows, left_out: np.ndarray, groups: np.ndarray, request: Request
    ) -> tuple[Found, int]:
        found, length = Found.empty(len(left_out), request), request.room + SPARE
        scratch = np.empty((2, length)), np.empty(length, np.int64)
        bounds = np.empty((len(self._panels.levels), PANEL))
        job = self._norm, queries.values, left_out, groups, request
        return found, _search(self._panels, *job, *scratch, bounds, found)


@kernel
def _search(
    tree: Panels,
    norm: Norm,
    queries: np.ndarray,
    left_out: np.ndarray,
    groups: np.ndarray,
    request: Request,
    lists: np.ndarray,  # (2, room + SPARE): the candidates' keys, and scratch
    points: np.ndarray,  # (room + SPARE,)
    bounds: np.ndarray,  # (levels, PANEL) the keys of the children not yet visited, along the path
    found: Found,
) -> int:
    keys, scratch = lists[0], lists[1]
    root, visits = len(tree.levels) - 1, 0
    for i, group in enumerate(left_out):
        query, limit = queries[i], request.limit
        n, due = 0, min(request.k, request.room)
        level, node = root, 0  # Leaves are at level -1.
        while level <= root:
            if level >= 0:
                lows, highs, panel = tree.lows, tree.highs, get(tree.levels, level) + node
            else:
                lows, highs, panel = tree.leaves, tree.leaves, node
            reached = panel_keys(lows, highs, panel, query, norm)
            near, visits = reached <= limit, visits + 1
            if level >= 0:
                store(bounds, level * PANEL, where(near, reached, np.inf))
            else:
                if near:
                    if group != NO_GROUP:
                        near &= load(groups, node * PANEL, PANEL) != group
                    append(points, n, load(tree.points, node * PANEL, PANEL), near)
                    n = append(keys, n, reached, near)
                    if n >= due:
                        n, limit = tighten(keys, points, n, limit, request, scratch)
                        due = min(n + max(n // 2, PATIENCE), request.room)
                        if is_crowded(n, request):
                            found.crowded[i] = True
                            break
                level, node = 0, node // PANEL
            level, node = _next_child(bounds, level, node, limit)
        hand_in(keys, points, n, norm, found, i)
    return visits


@inline
def _next_child(bounds: np.ndarray, level: int, node: int, limit: float) -> tuple[int, int]:
    """The nearest unvisited child of this node or an ancestor; past the root if there is none."""
    while level < len(bounds):
        boxes = load(bounds, level * PANEL, PANEL)
        if boxes <= limit:
            child = first_lane(boxes == smallest(boxes))
            store(bounds, level * PANEL, where(~(1 << child), boxes, np.inf))
            return level - 1, node * PANEL + child
        level, node = level + 1, node // PANEL
    return level, node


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
