"""The screened scan: rule points out in small integers, and measure only the rest.

The codes may tell little about a query: it is far outside the grid, or in a clump finer than one
step. Such a query soon spends its budget of measurements. It is then *lost*, and goes to the plain
scan, so that it costs hardly more than if there had been no screen.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.cells import Pivots, gather
from nearkin.search.distance import Norm, Rows, measurable
from nearkin.search.engine import SPARE, Candidates, Found, Request
from nearkin.search.grid import Grid
from nearkin.search.neighbourhood import NO_GROUP
from nearkin.search.plain import PlainScan
from nearkin.search.screening import REVIEW_EVERY, SHORTLIST_ROOM, Hunt, Layout, scan
from nearkin.search.tree import Tree
from nearkin.search.vector import filled

# A query may measure this share of the points, on top of a shortlist's worth. Measuring one point
# out of order costs what the plain scan pays for ten to twenty.
BUDGET = 1 / 128
PACKS_A_NANOSECOND = 100
# Setting a scan up takes as long as a tree needs to read this many cells. So a lone query of a
# smaller table goes to a tree, built when the first one comes.
LONE_CELLS = 2**18


class Trial(NamedTuple):
    """What some queries cost a screen, in rough nanoseconds."""

    scanning: float
    measuring: float
    unavoidable: float  # The measuring that even a perfect screen would leave.
    lost: int


class Screen:
    """A scan for the Euclidean, Manhattan and cosine distances, in bytes or in 16-bit words."""

    least_batch = 256

    def __init__(self, points: Rows, norm: Norm, in_bytes: bool) -> None:
        self.name = "bytes" if in_bytes else "words"
        self._grid = grid = Grid.around(points, norm, in_bytes)
        self._pivots = Pivots(points, grid)
        panels, blocks, error = gather(points, grid, self._pivots)
        gaps = self._pivots.gaps
        self._layout = Layout(points, norm, panels, blocks, gaps, grid.coding, grid.step, error)

    def cost(self, k: int) -> float:
        return self._layout.panels.packs.size / PACKS_A_NANOSECOND + self._measuring(3 * k)

    def homes(self, queries: np.ndarray) -> np.ndarray:
        def nearest_pivot(part: slice) -> np.ndarray:
            rows = measurable(np.ascontiguousarray(queries[part], np.float64), self._layout.norm)
            codes = self._grid.encode(rows)
            return self._pivots.compare(codes, self._grid.probes(codes))[1].astype(np.uint16)

        n, n_columns = queries.shape
        parts = threads.slices(n, 1 + 2**18 // (n_columns + self._pivots.count))
        return np.concatenate(list(threads.each(nearest_pivot, parts)))

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return np.concatenate([of_point[self._layout.panels.rows], of_point])

    def find(
        self, queries: Rows, left_out: np.ndarray, groups: np.ndarray, request: Request
    ) -> Found:
        if len(left_out) == 1 and not len(groups) and self._small_tree:
            return self._small_tree.find(queries, left_out, groups, request)
        lists, budgets, _ = self._scan(queries, left_out, groups, request)
        if len(lost := (budgets < 0).nonzero()[0]):
            lists.counts[lost] = 0  # Their limits still hold.
            by_point = groups[len(self._layout.panels.rows) :]
            plain = PlainScan(self._layout.points, self._layout.norm)
            plain.scan(lost, queries, left_out, by_point, request, lists)
        return lists.hand_in(request, self._layout.norm)

    def trial(self, queries: Rows, request: Request) -> Trial:
        """Scan for these queries, only to count the work."""
        nothing = np.full(len(queries.values), NO_GROUP)
        _, budgets, n_read = self._scan(queries, nothing, nothing, request)
        return Trial(
            scanning=n_read * self._layout.panels.packs[0].size / PACKS_A_NANOSECOND,
            measuring=self._measuring((self._budget(request) - budgets).sum()),
            unavoidable=self._measuring(4 * request.k * len(nothing)),
            lost=int((budgets < 0).sum()),
        )

    @cached_property
    def _small_tree(self) -> Tree | None:
        points, norm = self._layout.points, self._layout.norm
        return None if norm.cosine or points.values.size > LONE_CELLS else Tree(points, norm)

    def _measuring(self, n_points: int) -> float:
        return n_points * (25 + self._layout.points.values.shape[1] / 3)

    def _budget(self, request: Request) -> int:
        return int(BUDGET * len(self._layout.points.values)) + SHORTLIST_ROOM * request.room

    def _scan(
        self, queries: Rows, left_out: np.ndarray, groups: np.ndarray, request: Request
    ) -> tuple[Candidates, np.ndarray, int]:
        n, length = len(left_out), SHORTLIST_ROOM * request.room + SPARE
        codes = self._grid.encode(queries)
        probes = self._grid.probes(codes)
        # As one block, malloc keeps this for the next batch. Apart, it would give the pages back.
        merits, places = np.empty((2, n, length), np.int32)
        hunt = Hunt(
            queries,
            probes,
            codes.sizes,
            codes.errors,
            *self._pivots.compare(codes, probes),
            reaches=np.empty(n),
            bars=np.empty(n, np.int32),
            merits=merits,
            places=places,
            counts=np.zeros(n, np.int64),
            due=filled(n, REVIEW_EVERY * request.room),
            scratch=np.empty((2, length)),
            chosen=np.empty(length, np.int32),
            budgets=filled(n, self._budget(request)),
        )
        lists = Candidates.empty(n, request)
        n_read = scan(self._layout, hunt, left_out, groups, request, lists, np.empty(n + 1, int))
        return lists, hunt.budgets, n_read
