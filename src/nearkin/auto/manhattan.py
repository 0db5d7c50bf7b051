"""Dense Manhattan distances among a few hundred rows, for learning. No answer is ranked by them.

Each lane of a vector stands for one query and keeps its own sum, so the result is the same on every
processor. A matrix of pairs is therefore (rows, queries).
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import load, magnitude, minimum, splat, store

Floats = NDArray[np.float32]

LANES = 32
BLOCK = 32
"""So many rows' weights stay in the first cache while each feature passes over them."""
FAINTEST = 40
"""Votes fade no further than exp(-40): smaller numbers are denormal in products, and slow."""
SQUARINGS = 10
"""exp(-x) is taken as (1 - x / 1024) ** 1024, which is within 1.3% for x up to 5."""


def in_lanes(rows: NDArray, lanes: int) -> Floats:
    """(rows, ...) as (strips, ..., lanes): a row in each lane, and zeros in those left over."""
    if spare := -len(rows) % lanes:
        rows = np.concatenate([rows, np.zeros((spare, *rows.shape[1:]), rows.dtype)])
    strips = rows.reshape(len(rows) // lanes, lanes, *rows.shape[1:])
    return np.ascontiguousarray(strips.transpose(0, *range(2, strips.ndim), 1), np.float32)


class Manhattan:
    """The (m, features) `queries` against the (n, features) `rows`."""

    def __init__(self, queries: Floats, rows: Floats) -> None:
        self._strips, self._m = in_lanes(queries, LANES), len(queries)
        self._rows = np.ascontiguousarray(rows, np.float32)

    def distances(self) -> Floats:
        """(n, m) distances."""
        out = np.empty((len(self._rows), len(self._strips) * LANES), np.float32)
        _distances(self._strips, self._rows, out)
        return out[:, : self._m]

    def weighted_gaps(self, weights: Floats) -> Floats:
        """(features,) each feature's gaps, summed with (n, m) `weights`."""
        out = np.zeros(self._strips.shape[1:], np.float32)
        _add_gaps(self._strips, self._rows, _padded(weights), out)
        return out.sum(axis=1)


def soft_votes(distances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """(n, m) votes and their (m,) sums. The (n, m) `distances` are overwritten.

    A row's vote is its weight times exp(-d), where d is how much further it is than the nearest.
    """
    m, votes = distances.shape[1], _padded(distances)
    sums = np.empty(votes.shape[1], np.float32)
    _soften(votes, weights, sums)
    return votes[:, :m], sums[:m]


def _padded(pairs: Floats) -> Floats:
    spare = -pairs.shape[1] % LANES
    return np.ascontiguousarray(np.pad(pairs, [(0, 0), (0, spare)]) if spare else pairs)


@kernel
def _distances(strips: Floats, rows: Floats, out: Floats) -> None:
    n, d = rows.shape
    for i in range(n):
        for strip in range(len(strips)):
            sums = splat(np.float32(0), LANES)
            for j in range(d):
                sums += magnitude(load(strips, (strip * d + j) * LANES, LANES) - rows[i, j])
            store(out, (i * len(strips) + strip) * LANES, sums)


@kernel
def _add_gaps(strips: Floats, rows: Floats, weights: Floats, out: Floats) -> None:
    n, d = rows.shape
    for start in range(0, n, BLOCK):
        for j in range(d):
            sums = splat(np.float32(0), LANES)
            for strip in range(len(strips)):
                values = load(strips, (strip * d + j) * LANES, LANES)
                for i in range(start, min(start + BLOCK, n)):
                    gaps = magnitude(values - rows[i, j])
                    sums += gaps * load(weights, (i * len(strips) + strip) * LANES, LANES)
            store(out, j * LANES, load(out, j * LANES, LANES) + sums)


@kernel
def _soften(pairs: Floats, weights: Floats, sums: Floats) -> None:
    n, m = pairs.shape
    faintest = splat(np.float32(FAINTEST), LANES)
    for start in range(0, m, LANES):
        nearest, total = load(pairs, start, LANES), splat(np.float32(0), LANES)
        for i in range(n):
            nearest = minimum(nearest, load(pairs, i * m + start, LANES))
        for i in range(n):
            further = minimum(load(pairs, i * m + start, LANES) - nearest, faintest)
            vote = further * np.float32(-(0.5**SQUARINGS)) + np.float32(1)
            for _ in range(SQUARINGS):
                vote *= vote
            vote *= weights[i]
            total += vote
            store(pairs, i * m + start, vote)
        store(sums, start, total)
