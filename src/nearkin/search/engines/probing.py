"""The approximate scan: read only the k-means cells nearest to a query, as an inverted file does.

Within those cells it is the quantised scan, and exact. So a neighbour is missed only if its cell
is, and the recall of any *effort* can be read off the cells of the true neighbours.

A query reads `effort * (its nearest centre's distance / the typical centre's) ** 4` cells: few if
it lies deep in one, and many if it lies between them or away from all. On embeddings that reads a
fifth less than one count for every query would.
"""

import math
from copy import copy
from typing import Self

import numpy as np

from nearkin.search import threads
from nearkin.search.engines import kmeans
from nearkin.search.engines.base import Candidates, Request
from nearkin.search.engines.cells import PADDING, Pivots, encode_all, lay_out_cells
from nearkin.search.engines.grid import BOX_SAMPLE, Codes, Grid, sample_rows
from nearkin.search.engines.quantised import PACKS_A_NANOSECOND, Parts, QuantisedScan
from nearkin.search.engines.quantised_kernels import (
    Layout,
    QueryState,
    begin,
    review_all,
    scan_block,
)
from nearkin.search.mask import Mask
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.tiles import TILE
from nearkin.search.simd.vector import (
    convert,
    count_lanes,
    get,
    largest,
    load,
    maximum,
    minimum,
    put,
    smallest,
    splat,
    store,
    total,
)
from nearkin.storage.fields import require

WORD = 64  # A set of cells is a row of bits, this many to a word.
POINTS_A_CELL = 72  # Smaller cells would be mostly padding.
CELLS_A_ROOT = 7.5  # Times the root of the points. More would cost more to rank than they save.
FEWEST_PROBES = 4  # These cost next to nothing beside ranking the cells.
ROUTED = 64  # Queries whose keys to every centre stay in the cache together.
VISIT = 12  # Nanoseconds that a query spends on a panel, apart from its tile.


class InvertedFile(QuantisedScan):
    """A quantised scan whose pivots are k-means centres.

    A centre's *error* is the mean code key to it of the points that it stands for.
    """

    least_batch = 2048  # Queries share few cells, so it takes many to share the trips to memory.
    effort = scanning = 0.0

    def __init__(self, exact: QuantisedScan, parts: Parts) -> None:
        super().__init__(exact.points, exact.norm, parts[0].coding.in_bytes, parts)
        self.name, self._exact = "cells", exact
        require(cells=self._pivots.count % WORD == 0)
        # A wide cell's centre is near to everything, but its points are not.
        self._handicaps = (self._pivots.codes.errors / 2).astype(np.float32)

    @classmethod
    def build(cls, exact: QuantisedScan, members: np.ndarray, n_held_out: int) -> Self:
        """Cluster some points of a scan. The `sample_rows` of that many do not move the centres."""
        points, n = exact.points, len(members)
        box = points.take(members[sample_rows(n, BOX_SAMPLE)])
        grid = Grid.around(box, exact.norm, exact.grid.coding.in_bytes)
        codes, lifts = encode_all(points, grid), points.lifts
        if n < len(points.values):
            codes, lifts = codes.take(members), lifts[members] if len(lifts) else lifts
        most = int(min(n / POINTS_A_CELL, CELLS_A_ROOT * n**0.5))
        ranks = kmeans.cluster(codes, grid, most, sample_rows(n, n_held_out))
        cells = ranks >> 32
        n_cells = WORD * math.ceil((cells.max() + 1) / WORD)
        keys = ranks.astype(np.int32) + (2 * lifts / grid.step / grid.step if len(lifts) else 0)
        spreads = np.bincount(cells, keys, n_cells) / np.bincount(cells, None, n_cells).clip(min=1)
        centres = kmeans.means(codes, grid, cells, n_cells)._replace(errors=spreads.clip(max=1e30))
        panels, blocks = lay_out_cells(codes, ranks, lifts, grid)
        panels = panels._replace(rows=members[panels.rows])
        return cls(exact, (grid, Pivots(centres, grid), panels, blocks, float(codes.errors.max())))

    def at(self, effort: float, scanning: float) -> Self:
        """The engine that searches with an effort, at which its tiles take `scanning` a query."""
        engine = copy(self)
        engine.effort, engine.scanning = effort, scanning
        return engine

    def cost(self, k: int) -> float:
        return self.scanning + self.measuring(3 * k)

    def homes(self, queries: np.ndarray) -> np.ndarray:
        return self._exact.homes(queries)  # Its few pivots order a batch nearly as well.

    def cells(self) -> np.ndarray:
        """(points,) the cell of each."""
        panels, blocks = self.layout.panels, self.layout.blocks
        cells, used = np.zeros(len(self.points.values), np.int64), panels.starts != PADDING
        cells[panels.rows[used]] = blocks.cells.repeat(TILE * np.diff(blocks.starts))[used]
        return cells

    def code_keys(self, codes: Codes) -> np.ndarray:
        """(queries, cells) against the centres."""
        return self._pivots.compare(codes, self.grid.probes(codes))[0]

    def route(self, code_keys: np.ndarray, effort: float) -> np.ndarray:
        """(queries, 2, words) the bits of each query's nearest cell, and of all that it reads."""
        routes = np.empty((len(code_keys), 2, self._pivots.count // WORD), np.int64)
        euclidean, keys = self.grid.coding.euclidean, np.empty_like(self._handicaps)
        _route(code_keys, self._handicaps, effort, euclidean, routes, keys)
        return routes

    def scanning_of(self, routes: np.ndarray) -> float:
        """About how many nanoseconds the tiles take, for a query with such a route."""
        blocks = self.layout.blocks
        shares = np.unpackbits(routes[:, 1].view(np.uint8), axis=1, bitorder="little").mean(axis=0)
        n_panels = (shares[blocks.cells] * np.diff(blocks.starts)).sum() + 2 * len(shares) / TILE
        return float(n_panels * (self.layout.panels.packs[0].size / PACKS_A_NANOSECOND + VISIT))

    def _read(
        self, codes: Codes, state: QueryState, mask: Mask, request: Request, lists: Candidates
    ) -> int:
        n = len(mask.left_out)
        parts = (codes.take(part) for part in threads.slices(n, ROUTED)) if n > ROUTED else [codes]
        routes = np.concatenate([self.route(self.code_keys(some), self.effort) for some in parts])
        scratch = np.empty(n, np.int64), np.empty(n + 1, np.int64)
        return _probe(self.layout, state, routes, mask, request, lists, *scratch)


def reads(routes: np.ndarray, queries: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Whether each of the queries reads the cell beside it."""
    return routes[queries, 1, cells // WORD] >> cells % WORD & 1


@kernel
def _route(
    code_keys: np.ndarray,
    handicaps: np.ndarray,
    effort: float,
    euclidean: bool,
    routes: np.ndarray,
    keys: np.ndarray,  # (cells,) float32 scratch
) -> None:
    n = len(keys)
    for query in range(len(routes)):
        lows, highs = splat(np.float32(np.inf), WORD), splat(np.float32(0), WORD)
        sums = highs
        for at in range(0, n, WORD):
            some = convert(load(code_keys, query * n + at, WORD), np.float32)
            some += load(handicaps, at, WORD)
            store(keys, at, some)
            lows, highs, sums = minimum(lows, some), maximum(highs, some), sums + some
        nearest, ratio = smallest(lows), (smallest(lows) + 1.0) / (total(sums) / n + 1.0)
        weight = ratio * ratio if euclidean else (ratio * ratio) * (ratio * ratio)
        wanted = int(min(FEWEST_PROBES + effort * weight, n))
        bound = _bound(keys, wanted, nearest, largest(highs))
        for word in range(n // WORD):
            some = load(keys, word * WORD, WORD)
            routes[query, 0, word], routes[query, 1, word] = some <= nearest, some <= bound


@inline
def _bound(keys: np.ndarray, wanted: int, low: float, high: float) -> float:
    """A bound that `wanted` keys are within, and hardly any more, by bisection."""
    for _ in range(32):
        middle, within = np.float32((low + high) / 2), 0
        for at in range(0, len(keys), WORD):
            within += count_lanes(load(keys, at, WORD) <= middle)
        low, high = (float(middle), high) if within < wanted else (low, float(middle))
        if 0 <= 16 * (within - wanted) <= wanted:
            break
    return high


@kernel
def _probe(
    layout: Layout,
    state: QueryState,
    routes: np.ndarray,
    mask: Mask,
    request: Request,
    lists: Candidates,
    words: np.ndarray,  # (queries,) scratch
    visitors: np.ndarray,  # (queries + 1,) scratch
) -> int:
    """As `scan`, in three passes: each query's nearest cell, the rest of its route, and then all
    the other cells if the mask or a large k has left it short of neighbours."""
    cells, n_read = layout.blocks.cells, 0
    begin(layout, state, lists)
    for stage in range(3):
        word, any_visitor = -1, 0
        for block in range(len(cells)):
            if cells[block] // WORD != word:
                word, any_visitor = cells[block] // WORD, 0
                for query in range(len(routes)):
                    home, route = routes[query, 0, word], routes[query, 1, word]
                    words[query] = home if stage == 0 else route & ~home if stage == 1 else ~route
                    any_visitor |= words[query]
            bit = cells[block] % WORD
            if any_visitor >> bit & 1:
                n = 0
                for query in range(len(routes)):
                    put(visitors, n, query)
                    n += get(words, query) >> bit & 1
                n_read += scan_block(layout, state, block, visitors, n, mask, request, lists)
        review_all(layout, state, request, lists, stage == 0)
        for query in range(len(routes) if stage == 1 else 0):
            if lists.counts[query] >= request.k + request.beyond:
                routes[query, 1] = -1  # As if it had read every cell.
    return n_read
