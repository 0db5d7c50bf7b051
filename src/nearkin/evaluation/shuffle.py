"""A shuffle of the rows that follows their content, and not the order in which they came.

Samples and folds are cut from it, so they are the same for any order of the rows or the columns,
and nearly the same when the table gains or loses a row.
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.search import threads
from nearkin.tables.grams import mixed

CHUNK_CELLS = 1 << 18
"""Rows are worked on in chunks of this many cells: 2 MB, which stays in cache."""
REFINEMENTS = 3
"""Columns that so many rounds do not tell apart are all but surely interchangeable."""


def chunks(n_rows: int, width: int) -> list[slice]:
    """Slices that cover `n_rows` rows of `width` cells in bounded memory."""
    return threads.slices(n_rows, 1 + CHUNK_CELLS // width)


def content_order(X: NDArray, *tie_breaks: NDArray) -> NDArray[np.int64]:
    """The rows of `X`, shuffled. Copies are scattered too, after sorting by `tie_breaks`."""
    places = feature_order(X, *tie_breaks[-1:]).argsort().astype(np.uint64)
    hashes = _row_hashes(X, places)
    order = hashes.argsort()
    hashes_in_order = hashes[order]
    if (hashes_in_order[1:] != hashes_in_order[:-1]).all():
        return order
    order = np.lexsort((*tie_breaks, hashes))
    copy_numbers = np.arange(len(X)) - hashes_in_order.searchsorted(hashes_in_order)
    return order[mixed(hashes_in_order + copy_numbers.astype(np.uint64)).argsort()]


def feature_order(
    X: NDArray, target: NDArray | None = None, names: NDArray | None = None
) -> NDArray[np.int64]:
    """The columns of `X`, sorted by their content. One row more or less seldom changes the order.

    They go by least value, greatest value and mean. Columns that tie are told apart by which rows
    have which values, and the rows by their other cells and their `target`. Those
    that are the same throughout go by their `names`.
    """
    lows, highs = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    steps = np.where(highs > lows, highs / 2 - lows / 2, 1)
    sums = np.zeros(X.shape[1], np.int64)  # whole numbers, whose sum is the same in any order
    for part in chunks(*X.shape):
        sums += ((X[part] / 2 - lows / 2) / steps * 2**30).astype(np.int64).sum(axis=0)
    ranks = np.unique(np.column_stack([lows, highs, sums]), axis=0, return_inverse=True)[1]
    for _ in range(REFINEMENTS):
        tied = np.flatnonzero((np.bincount(ranks)[ranks] > 1) & (highs > lows))
        if not len(tied):
            break
        rows = _row_hashes(X, ranks.astype(np.uint64))
        rows += np.uint64(0) if target is None else _words(target)
        marks = np.zeros(X.shape[1], np.uint64)
        for part in chunks(*X.shape):
            marks[tied] += mixed(_words(X[part, tied]) + rows[part, None]).sum(axis=0)
        pairs = np.column_stack([ranks.astype(np.uint64), marks])
        ranks = np.unique(pairs, axis=0, return_inverse=True)[1]
    return np.lexsort([ranks] if names is None else [names, ranks])


def deal(n_rows: int, groups: NDArray | None, n_folds: int) -> NDArray[np.int64]:
    """The fold of each shuffled row. Rows, or whole groups, are dealt out like cards."""
    if groups is None:
        return np.arange(n_rows) % n_folds
    return by_first_appearance(groups) % n_folds


def sample(n: int, most: int) -> NDArray[np.int64]:
    """The ascending numbers of `most` rows out of n, or of all: the same ones every time."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def by_first_appearance(labels: NDArray) -> NDArray[np.int64]:
    """The labels, numbered from 0 in the order in which they first come."""
    _, firsts, members = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[members]


def _row_hashes(X: NDArray, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A hash of each row's cells, which knows their columns only by `keys`."""
    factors, hashes = mixed(keys + np.uint64(1)) | np.uint64(1), np.empty(len(X), np.uint64)
    for part in chunks(*X.shape):
        hashes[part] = mixed(_words(X[part]) @ factors)
    return hashes


def _words(values: NDArray) -> NDArray[np.uint64]:
    return mixed(np.add(values, 0.0, dtype=np.float64).view(np.uint64))  # -0.0 becomes 0.0
