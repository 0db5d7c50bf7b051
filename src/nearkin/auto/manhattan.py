"""Dense Manhattan distances among a few hundred rows, for learning. No answer is ranked by them.

Each lane of a vector stands for one row and keeps its own sum, so the result is the same on every
processor.
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.search.jit import kernel
from nearkin.search.vector import load, magnitude, splat, store

Floats = NDArray[np.float32]

LANES = 64
"""Four AVX-512 registers: enough separate sums to hide the wait for each addition."""


def in_lanes(rows: NDArray, lanes: int) -> Floats:
    """(rows, ...) as (strips, ..., lanes): a row in each lane, and zeros in those left over."""
    if spare := -len(rows) % lanes:
        rows = np.concatenate([rows, np.zeros((spare, *rows.shape[1:]), rows.dtype)])
    strips = rows.reshape(-1, lanes, *rows.shape[1:])
    return np.ascontiguousarray(strips.transpose(0, *range(2, strips.ndim), 1), np.float32)


class Manhattan:
    """The (m, features) `queries` against the (n, features) `rows`."""

    def __init__(self, queries: Floats, rows: Floats) -> None:
        self._queries = np.ascontiguousarray(queries, np.float32)
        self._strips, self._n = in_lanes(rows, LANES), len(rows)

    def distances(self) -> Floats:
        """(m, n) distances."""
        out = np.empty((len(self._queries), len(self._strips) * LANES), np.float32)
        _distances(self._queries, self._strips, out)
        return np.ascontiguousarray(out[:, : self._n])

    def weighted_gaps(self, weights: Floats) -> Floats:
        """(features,) each feature's gaps, summed with (m, n) `weights`."""
        out = np.zeros(self._strips.shape[1:], np.float32)
        _add_gaps(self._queries, self._strips, in_lanes(weights.T, LANES), out)
        return out.sum(axis=1)


@kernel
def _distances(queries: Floats, strips: Floats, out: Floats) -> None:
    m, d = queries.shape
    for strip in range(len(strips)):
        for i in range(m):
            sums = splat(np.float32(0), LANES)
            for j in range(d):
                sums += magnitude(load(strips, (strip * d + j) * LANES, LANES) - queries[i, j])
            store(out, (i * len(strips) + strip) * LANES, sums)


@kernel
def _add_gaps(queries: Floats, strips: Floats, weights: Floats, out: Floats) -> None:
    m, d = queries.shape
    for strip in range(len(strips)):
        for j in range(d):
            values, sums = load(strips, (strip * d + j) * LANES, LANES), load(out, j * LANES, LANES)
            for i in range(m):
                gaps = magnitude(values - queries[i, j])
                sums += gaps * load(weights, (strip * m + i) * LANES, LANES)
            store(out, j * LANES, sums)
