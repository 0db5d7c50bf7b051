"""A shuffle of the rows that follows their content, and not the order in which they came.

Samples and folds are cut from it, so they are repeatable and the same for any row order.
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.search import threads

CHUNK_CELLS = 1 << 18
"""Rows are worked on in chunks of this many cells: 2 MB, which stays in cache."""


def chunks(n_rows: int, width: int) -> list[slice]:
    """Slices that cover `n_rows` rows of `width` cells in bounded memory."""
    return threads.slices(n_rows, 1 + CHUNK_CELLS // width)


def content_order(X: NDArray, *tie_breaks: NDArray) -> NDArray[np.int64]:
    """The rows of `X`, shuffled. Copies are scattered too, after sorting by `tie_breaks`."""
    factors = _scramble(np.arange(1, X.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    hashes = np.empty(len(X), np.uint64)
    for part in chunks(*X.shape):
        words = np.add(X[part], 0.0, dtype=np.float64).view(np.uint64)  # adding turns -0.0 to 0.0
        hashes[part] = _scramble(_scramble(words) @ factors)
    order = hashes.argsort()
    hashes_in_order = hashes[order]
    if (hashes_in_order[1:] != hashes_in_order[:-1]).all():
        return order
    order = np.lexsort((*tie_breaks, hashes))
    copy_numbers = np.arange(len(X)) - hashes_in_order.searchsorted(hashes_in_order)
    return order[_scramble(hashes_in_order + copy_numbers.astype(np.uint64)).argsort()]


def deal(n_rows: int, groups: NDArray | None, n_folds: int) -> NDArray[np.int64]:
    """The fold of each shuffled row. Rows, or whole groups, are dealt out like cards."""
    if groups is None:
        return np.arange(n_rows) % n_folds
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[members] % n_folds


def sample(n: int, most: int) -> NDArray[np.int64]:
    """The ascending numbers of `most` rows out of n, or of all: the same ones every time."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def _scramble(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Spread every bit of each word over the others (the finaliser of SplitMix64)."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
