"""The quantised scan: screen the points in small integers, and measure only the rest.

The codes may tell little about a query: it is far outside the grid, or in a clump finer than one
step. Such a query soon spends its budget of measurements. It is then *lost*, and goes to brute
force, so that it costs hardly more than if there had been no screen.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import Norm, Rows, as_queries
from nearkin.search.engines.base import SPARE, Candidates, Engine, Request
from nearkin.search.engines.brute import BruteForce
from nearkin.search.engines.cells import Blocks, Panels, Pivots, encode_all, lay_out_cells
from nearkin.search.engines.grid import Codes, Grid
from nearkin.search.engines.quantised_kernels import (
    REVIEW_EVERY,
    SHORTLIST_ROOM,
    Homes,
    Layout,
    QueryState,
    scan,
)
from nearkin.search.mask import Mask
from nearkin.search.simd.vector import filled

# A query may measure this share of the points, on top of a shortlist's worth. Measuring one point
# out of order costs what brute force pays for ten to twenty.
BUDGET = 1 / 128
PACKS_A_NANOSECOND = 100

Parts = tuple[Grid, Pivots, Panels, Blocks, float]  # The last is the largest error of a point.


class Trial(NamedTuple):
    """What some queries cost a screen, in rough nanoseconds."""

    scanning: float
    measuring: float
    unavoidable: float  # The measuring that even a perfect screen would leave.
    lost: int


class QuantisedScan(Engine):
    """A scan for the Euclidean, Manhattan and cosine distances, in bytes or in 16-bit words."""

    least_batch = 256
    share_read: float | None = None  # Of the panels, by a typical query, once that is known.

    def __init__(
        self, points: Rows, norm: Norm, in_bytes: bool, parts: Parts | None = None
    ) -> None:
        """`parts` are those of an earlier scan of the same points."""
        self.name, self.points, self.norm = "bytes" if in_bytes else "words", points, norm
        if parts is None:
            grid = Grid.around(points, norm, in_bytes)
            pivots, codes = Pivots.among(points, grid), encode_all(points, grid)
            cells = lay_out_cells(codes, pivots.assign(codes), points.lifts, grid)
            parts = grid, pivots, *cells, float(codes.errors.max())
        self.parts = grid, self._pivots, panels, blocks, error = parts
        self.grid = grid
        self.layout = Layout(points, norm, panels, blocks, grid.coding, grid.step, error)

    def cost(self, k: int) -> float:
        return self.layout.panels.packs.size / PACKS_A_NANOSECOND + self.measuring(3 * k)

    def homes(self, queries: np.ndarray) -> np.ndarray:
        def nearest_pivot(part: slice) -> np.ndarray:
            codes = self.grid.encode(as_queries(queries[part], self.norm))
            return self._pivots.compare(codes, self.grid.probes(codes))[1].astype(np.uint16)

        n, n_columns = queries.shape
        parts = threads.slices(n, 1 + 2**18 // (n_columns + self._pivots.count))
        return np.concatenate(list(threads.each(nearest_pivot, parts)))

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return np.concatenate([of_point[self.layout.panels.rows], of_point])

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        rows = as_queries(queries, self.norm)
        budgets, _ = self._scan(rows, mask, request, lists)
        if len(lost := (budgets < 0).nonzero()[0]):
            lists.counts[lost] = 0  # Their limits still hold.
            by_point = mask._replace(groups=mask.groups[len(self.layout.panels.rows) :])
            BruteForce(self.points, self.norm).scan(lost, rows, by_point, request, lists)

    def trial(self, queries: Rows, request: Request) -> Trial:
        """Scan for these queries, only to count the work."""
        n = len(queries.values)
        mask = Mask.none(n)
        budgets, n_read = self._scan(queries, mask, request, Candidates.empty(mask, request))
        return Trial(
            scanning=n_read * self.layout.panels.packs[0].size / PACKS_A_NANOSECOND,
            measuring=self.measuring((self._budget(request) - budgets).sum()),
            unavoidable=self.measuring(4 * request.k * n),
            lost=int((budgets < 0).sum()),
        )

    def measuring(self, n_points: int) -> float:
        """About how many nanoseconds it takes to measure so many points."""
        return n_points * (25 + self.points.values.shape[1] / 3)

    def _budget(self, request: Request) -> int:
        return int(BUDGET * len(self.points.values)) + SHORTLIST_ROOM * request.room

    def _scan(
        self, queries: Rows, mask: Mask, request: Request, lists: Candidates
    ) -> tuple[np.ndarray, int]:
        """What is left of each query's budget, and how many panels were read."""
        n, length = len(mask.left_out), SHORTLIST_ROOM * request.room + SPARE
        codes = self.grid.encode(queries)
        # As one block, malloc keeps this for the next batch. Apart, it would give the pages back.
        scores, places = np.empty((2, n, length), np.int32)
        state = QueryState(
            queries,
            self.grid.probes(codes),
            codes.sizes,
            codes.errors,
            reaches=np.empty(n),
            thresholds=np.empty(n, np.int32),
            scores=scores,
            places=places,
            counts=np.zeros(n, np.int64),
            due=filled(n, REVIEW_EVERY * request.room),
            scratch=np.empty((2, length)),
            chosen=np.empty(length, np.int32),
            budgets=filled(n, self._budget(request)),
        )
        return state.budgets, self._read(codes, state, mask, request, lists)

    def _read(
        self, codes: Codes, state: QueryState, mask: Mask, request: Request, lists: Candidates
    ) -> int:
        """Read every block that may matter to a query."""
        homes = Homes(*self._pivots.compare(codes, state.probes), self._pivots.gaps)
        visitors = np.empty(len(codes.sizes) + 1, np.int64)
        return scan(self.layout, state, homes, mask, request, lists, visitors)
