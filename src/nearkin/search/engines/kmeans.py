"""k-means among coded rows. It is all in whole numbers, so threads leave no trace in it."""

import numpy as np

from nearkin.search import threads
from nearkin.search.engines.cells import Pivots
from nearkin.search.engines.grid import Codes, Grid, sample_rows
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import get, put

# Twice the rows and six rounds would treble the training, and save a query only a sixth.
ROWS_A_CELL, ROUNDS = 32, 4


def cluster(codes: Codes, grid: Grid, n_cells: int, held_out: np.ndarray) -> np.ndarray:
    """Each row's cell and key to its centre, as in `Pivots.assign`. No `held_out` row moves one."""
    others = np.delete(np.arange(len(codes.sizes)), held_out)
    sample = codes.take(others[sample_rows(len(others), ROWS_A_CELL * n_cells)])
    centres = sample.take(sample_rows(len(sample.sizes), n_cells))
    for _ in range(ROUNDS):
        centres = means(sample, grid, Pivots(centres, grid).assign(sample) >> 32, n_cells)
    return Pivots(centres, grid).assign(codes)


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
