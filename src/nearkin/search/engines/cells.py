"""Lay coded points out in panels, gathered into cells around sampled pivots.

Cells serve twice. A query scans its own cell first, so its limit is tight from the start whatever
order the rows came in. And where the data has any structure, the triangle inequality lets it skip
most other cells whole. Code keys are exact, so all this geometry is exact among the codes.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import Rows
from nearkin.search.engines.grid import Codes, Grid, sample_rows
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.tiles import TILE, Coding, overlaps
from nearkin.search.simd.vector import (
    aligned,
    first_lane,
    get,
    load,
    minimum,
    prefetch,
    put,
    smallest,
    splat,
    store,
)

SMALLEST_CELL = 256  # Points in an average cell. Each cell pads its last panel.
BLOCK_BYTES = 2**15  # A block stays in the nearest cache while a batch of queries reads it.
LARGEST_LIFT = 2**29  # So that no score overflows. A smaller lift only lets more points pass.
COMPARED = 32  # Rows that read a panel of pivots while it is in the nearest cache.
PADDING = np.iinfo(np.int32).min  # The start of a lane with no row in it: it passes no threshold.


class Panels(NamedTuple):
    """Coded rows, TILE to a panel.

    A tile that begins from `starts` gives each row's *score*, overlap - size // 2. The score of the
    rows nearest to a query is greatest: code_key = size(query) - 2 score + size % 2.
    """

    packs: np.ndarray  # (panels, packs, TILE) int32
    starts: np.ndarray  # (panels * TILE,) int32
    rows: np.ndarray  # (panels * TILE,) the row in each lane, or -1


class Blocks(NamedTuple):
    """Runs of panels within a cell, whose points come in order of distance to its pivot."""

    starts: np.ndarray  # (blocks + 1,) first panels
    cells: np.ndarray  # (blocks,)
    radii: np.ndarray  # (blocks,) the distance of the block's last point to its pivot, in steps


class Pivots:
    """The centres of the cells."""

    def __init__(self, codes: Codes, grid: Grid) -> None:
        self.codes, self.count = codes, len(codes.packs)
        lanes = np.resize(np.arange(self.count), self.count + -self.count % TILE)
        self._grid, self._odd = grid, codes.sizes[lanes] % 2
        self._panels = _lay_out(codes, lanes, grid)

    @classmethod
    def among(cls, points: Rows, grid: Grid) -> "Pivots":
        """Some of the points."""
        n = len(points.values)
        # Finding each point's cell costs as much as one query a pivot, hence the square root.
        chosen = sample_rows(n, max(1, min(n // SMALLEST_CELL, math.isqrt(n) // 2)))
        return cls(grid.encode(points.take(chosen)), grid)

    @cached_property
    def gaps(self) -> np.ndarray:
        """(pivots, padded pivots) the distances between them, in steps."""
        return _distances(self.compare(self.codes, self._grid.probes(self.codes))[0], self._grid)

    def compare(self, codes: Codes, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The code keys of rows against the pivots, in padded rows; and each one's nearest."""
        code_keys = np.empty((len(probes), len(self._odd)), np.int32)
        homes = np.empty(len(probes), np.int64)
        _compare(self._panels, self._odd, probes, codes.sizes, self._grid.coding, code_keys, homes)
        return code_keys, homes

    def assign(self, codes: Codes) -> np.ndarray:
        """The *rank* of each row: its cell, times 2^32, plus its code key to that cell's pivot."""
        n, n_packs = codes.packs.shape
        ranks = np.empty(n, np.int64)

        def assign(part: slice) -> None:
            for piece in threads.pieces(part, COMPARED + 2**17 // (4 * n_packs + self.count)):
                some = codes.take(piece)
                code_keys, cells = self.compare(some, self._grid.probes(some))
                ranks[piece] = cells << 32 | code_keys[np.arange(len(cells)), cells]

        threads.over_rows(assign, n, cost=20 + n_packs * self.count / 100)
        return ranks


def encode_all(points: Rows, grid: Grid) -> Codes:
    """Code the points, on every core."""
    n, n_columns = points.values.shape
    codes = grid.blank(n)
    threads.over_rows(
        lambda part: grid.encode(points.take(part), out=codes.take(part)), n, 10 + 0.3 * n_columns
    )
    return codes


def lay_out_cells(
    codes: Codes, ranks: np.ndarray, lifts: np.ndarray, grid: Grid
) -> tuple[Panels, Blocks]:
    """Lay coded points out in the order of their ranks, with each cell in panels of its own."""
    n = len(ranks)
    order = np.argsort(ranks)
    ranks = ranks[order]
    cells, code_keys = ranks >> 32, ranks.astype(np.int32)
    sizes = np.bincount(cells)
    padding = -sizes % TILE
    places = np.arange(n) + (np.cumsum(padding) - padding)[cells]
    rows = np.full(n + padding.sum(), -1)
    rows[places] = order
    panels = _lay_out(codes, rows, grid)
    if len(lifts):  # A lift is as one more column, in which there is no error.
        lifts = np.minimum(lifts[order] / grid.step / grid.step / 2, LARGEST_LIFT)
        panels.starts[places] -= lifts.astype(np.int32)

    firsts = places.searchsorted(np.arange(0, len(rows), TILE))  # The first point of each panel.
    place_in_cell = np.arange(len(firsts)) - np.searchsorted(cells[firsts], cells[firsts])
    starts = np.flatnonzero(place_in_cell % max(1, BLOCK_BYTES // panels.packs[0].nbytes) == 0)
    radii = _distances(np.maximum.reduceat(code_keys, firsts[starts]), grid)
    return panels, Blocks(np.append(starts, len(firsts)), cells[firsts[starts]], radii)


def _distances(code_keys: np.ndarray, grid: Grid) -> np.ndarray:
    """The distances, in steps, that code keys stand for."""
    return np.sqrt(abs(code_keys)) if grid.coding.euclidean else code_keys.astype(np.float64)


def _lay_out(codes: Codes, rows: np.ndarray, grid: Grid) -> Panels:
    n_packs = codes.packs.shape[1]
    packs = aligned((len(rows) // TILE, n_packs, TILE), np.int32)

    def transpose(part: slice) -> None:
        _transpose(codes.packs, rows[part.start * TILE : part.stop * TILE], packs[part])

    threads.over_rows(transpose, len(packs), cost=TILE * (5 + n_packs))
    # A shifted probe lowers each overlap by shift * sum, so the start gives that back.
    starts = grid.shift * codes.sums - codes.sizes // 2
    return Panels(packs, np.where(rows < 0, PADDING, starts[rows]), rows)


@kernel
def _transpose(source: np.ndarray, rows: np.ndarray, panels: np.ndarray) -> None:
    n_packs = source.shape[1]
    for place, row in enumerate(rows):
        prefetch(source, max(0, rows[min(place + 8, len(rows) - 1)]) * n_packs)
        first = place // TILE * TILE * n_packs + place % TILE
        for pack in range(n_packs):
            put(panels, first + pack * TILE, get(source, row * n_packs + pack) if row >= 0 else 0)


@kernel
def _compare(
    panels: Panels,
    odd: np.ndarray,
    probes: np.ndarray,
    sizes: np.ndarray,
    coding: Coding,
    code_keys: np.ndarray,
    homes: np.ndarray,
) -> None:
    for top in range(0, len(probes), COMPARED):
        last = min(top + COMPARED, len(probes)) - 1
        for panel in range(len(panels.packs)):
            for first in range(top, last + 1, 4):
                rows = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
                start = load(panels.starts, panel * TILE, TILE)
                scores = overlaps(panels.packs, panel, start, probes, rows, coding)
                for i in range(4):
                    code_key = splat(sizes[rows[i]], TILE) - scores[i] - scores[i]
                    code_key += load(odd, panel * TILE, TILE)
                    store(code_keys, rows[i] * len(odd) + panel * TILE, code_key)
        for row in range(top, last + 1):
            homes[row] = _place_of_least(code_keys[row])


@inline
def _place_of_least(code_keys: np.ndarray) -> int:
    lows = load(code_keys, 0, TILE)
    for at in range(TILE, len(code_keys), TILE):
        lows = minimum(lows, load(code_keys, at, TILE))
    least, place = smallest(lows), 0
    for at in range(len(code_keys) - TILE, -1, -TILE):
        equal = load(code_keys, at, TILE) == least
        place = at + first_lane(equal) if equal else place
    return place
