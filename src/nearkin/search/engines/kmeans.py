"""k-means among coded rows. It is all in whole numbers, so threads leave no trace in it."""

import numpy as np

from nearkin.search import threads
from nearkin.search.engines.cells import Pivots
from nearkin.search.engines.grid import Codes, Grid, sample_rows
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.tiles import TILE
from nearkin.search.simd.vector import get, put

ROWS_A_CELL, ROUNDS = 32, 2  # On embeddings, two more rounds save a query 2% of its reading.
# A cell whose last panel is under this full gives it up, if its rows find room elsewhere within
# this many tries, and at a key no more than this many times their own.
LEAST_FILL, TRIES, FURTHEST = 0.4, 4, 1.3


def cluster(codes: Codes, grid: Grid, n_cells: int, held_out: np.ndarray) -> np.ndarray:
    """Each row's rank, as in `Pivots.assign`, among at most `n_cells`, none of which is empty.

    The `held_out` rows do not move the centres.
    """
    others = np.delete(np.arange(len(codes.sizes)), held_out)
    sample = codes.take(others[sample_rows(len(others), ROWS_A_CELL * n_cells)])
    centres = sample.take(sample_rows(len(sample.sizes), n_cells))
    for _ in range(ROUNDS):
        centres = means(sample, grid, Pivots(centres, grid).assign(sample) >> 32, n_cells)
    ranks = _fill_panels(codes, grid, centres, Pivots(centres, grid).assign(codes))
    return np.unique(ranks >> 32, return_inverse=True)[1] << 32 | ranks.astype(np.int32)


def _fill_panels(codes: Codes, grid: Grid, centres: Codes, ranks: np.ndarray) -> np.ndarray:
    """Move a cell's outermost rows into the padding of others. A query then reads a sixth less."""
    sizes = np.bincount(ranks >> 32, minlength=len(centres.sizes))
    room = (sizes + int((1 - LEAST_FILL) * TILE)) // TILE * TILE
    moving, offers = np.arange(len(ranks)), ranks.copy()
    for tries_left in range(TRIES, -1, -1):
        order = np.argsort(offers, kind="stable")
        moving, offers, cells = moving[order], offers[order], offers[order] >> 32
        taken = np.arange(len(cells)) - cells.searchsorted(cells) < room[cells]
        ranks[moving[taken]], moving = offers[taken], moving[~taken]
        room -= np.bincount(cells[taken], minlength=len(room))
        if not (tries_left and len(moving) and len(roomy := np.flatnonzero(room))):
            break
        offers = Pivots(centres.take(roomy), grid).assign(codes.take(moving))
        keys = offers.astype(np.int32)
        near = keys <= FURTHEST * ranks[moving].astype(np.int32)
        moving, offers = moving[near], (roomy[offers >> 32] << 32 | keys)[near]
    return ranks


def means(codes: Codes, grid: Grid, cells: np.ndarray, n_cells: int) -> Codes:
    """The rounded mean of each cell's rows. That of an empty cell is a corner of the grid."""
    values = codes.packs.view(np.uint8 if grid.coding.in_bytes else np.int16)
    sums = np.zeros((n_cells, values.shape[1]))

    def add_up(part: slice) -> None:
        _add_up(values, cells, part.start, part.stop, sums)

    threads.over_rows(add_up, n_cells, cost=values.size / n_cells / 32)
    sums /= np.maximum(np.bincount(cells, minlength=n_cells), 1)[:, None]
    rounded = np.rint(sums, out=sums)
    totals = rounded.sum(axis=1)
    sizes = np.einsum("ij,ij->i", rounded, rounded) if grid.coding.euclidean else totals
    packs = rounded.astype(values.dtype).view(np.int32)
    return Codes(packs, sizes.astype(np.int32), totals.astype(np.int32), np.zeros(n_cells))


@kernel
def _add_up(values: np.ndarray, cells: np.ndarray, first: int, last: int, sums: np.ndarray) -> None:
    n = values.shape[1]
    for row, cell in enumerate(cells):
        if first <= cell < last:
            for j in range(n):
                put(sums, cell * n + j, get(sums, cell * n + j) + get(values, row * n + j))
