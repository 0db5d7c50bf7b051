"""A scan of rows of packed bits, by the processor's population count.

With D the bits in which two rows differ and B those that both have set, each distance that it
serves is a D / (b D + c B + d n), over n bits. A row's *size* is its own count of bits, so B is
(size(x) + size(q) - D) / 2, and a key is within a limit when D is at most some u size(x) + v.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import PANEL
from nearkin.search.engines.base import Candidates, Engine, Request, offer
from nearkin.search.mask import Mask, allows
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import (
    aligned,
    convert,
    count_bits,
    first_lane,
    get,
    lane_of,
    later_lanes,
    load,
    splat,
)

BLOCK_BYTES = 2**15  # A block stays in the nearest cache while a batch of queries reads it.
SLACK = 1e-3  # In bits: far more than rounding moves u size(x) + v.


class Formula(NamedTuple):
    """The distance a D / (b D + c B + d n), with n multiplied in. 0 / 0 is 0."""

    a: float
    b: float
    c: float
    dn: float


def packed(rows: np.ndarray) -> np.ndarray:
    """Rows of bytes as rows of 64-bit words, padded with zeros."""
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % 8)]).copy(order="C").view(np.uint64)


class BitScan(Engine):
    """Every query against every point, a panel of points at a time."""

    name = "bits"
    least_batch = 64

    def __init__(self, points: np.ndarray, formula: Formula) -> None:
        (self._n, n_words), self._formula = points.shape, formula
        self._panels = aligned((-(-self._n // PANEL), n_words, PANEL), np.int64)
        self._sizes = np.zeros(len(self._panels) * PANEL)
        _lay_out(points.view(np.int64), self._panels, self._sizes)

    def cost(self, k: int) -> float:
        return 0.04 * self._panels.size + 50 * k

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        sizes = np.bitwise_count(queries).sum(axis=1, dtype=np.float64)
        points = self._panels, self._sizes, self._n, self._formula
        size = 1 + int(len(self._panels) * threads.LONGEST_TASK / (len(queries) * self.cost(0)))
        for part in threads.slices(len(self._panels), size):
            threads.check_interrupted()
            _scan(
                points, part.start, part.stop, queries.view(np.int64), sizes, mask, request, lists
            )


@kernel
def _lay_out(points: np.ndarray, panels: np.ndarray, sizes: np.ndarray) -> None:
    for point in range(len(sizes)):
        for word in range(points.shape[1]):
            bits = points[point, word] if point < len(points) else 0
            panels[point // PANEL, word, point % PANEL] = bits
            sizes[point] += lane_of(count_bits(splat(bits, 1)), 0)


@kernel
def _scan(
    points: tuple[np.ndarray, np.ndarray, int, Formula],
    first: int,
    last: int,
    queries: np.ndarray,
    query_sizes: np.ndarray,
    mask: Mask,
    request: Request,
    lists: Candidates,
) -> None:
    panels, sizes, n_points, formula = points
    n_words = panels.shape[1]
    step = max(1, BLOCK_BYTES // (8 * PANEL * n_words))
    for block in range(first, last, step):
        for query in range(len(queries)):
            u, v = _bound(formula, query_sizes[query], lists.limits[query])
            most = int(v)
            for panel in range(block, min(block + step, last)):
                counts = splat(0, PANEL)
                for word in range(n_words):
                    bits = load(panels, (panel * n_words + word) * PANEL, PANEL)
                    counts += count_bits(bits ^ get(queries, query * n_words + word))
                if formula.c:
                    near = convert(counts, np.float64) <= load(sizes, panel * PANEL, PANEL) * u + v
                else:
                    near = counts <= most
                if not near:
                    continue
                while near:
                    lane, near = first_lane(near), later_lanes(near)
                    point, differing = panel * PANEL + lane, lane_of(counts, lane)
                    if point < n_points and allows(mask, query, point):
                        both = (sizes[point] + query_sizes[query] - differing) / 2
                        whole = formula.b * differing + formula.c * both + formula.dn
                        key = formula.a * differing / whole if whole else 0.0
                        offer(lists, query, key, point, request)
                u, v = _bound(formula, query_sizes[query], lists.limits[query])
                most = int(v)


@inline
def _bound(formula: Formula, size: float, limit: float) -> tuple[float, float]:
    """The u and v for a query of this size. No key is above 1, and a negative limit passes none."""
    if limit < 0:
        return 0.0, -1.0
    limit = min(limit, 1.0)
    scale = limit / (formula.a - limit * (formula.b - formula.c / 2))
    return scale * formula.c / 2, scale * (formula.c / 2 * size + formula.dn) + SLACK
