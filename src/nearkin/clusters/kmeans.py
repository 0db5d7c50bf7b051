"""A k-means clustering for each count from 1 up, each with a lower sum of squares than the last.

A clustering depends on the rows, the seed and its own count, and on nothing else: not on how far
the counts go, and not on the threads. `KMeans` adds up its threads' parts in any order, so each
fit gets one thread, and the counts run side by side instead. The caller holds BLAS to one too.
"""

import functools
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from nearkin.search import threads

STARTS = 4
# The starts compete on this many rows, and only the winner goes on to all of them.
SEEDING_ROWS = 4_000
_PIECE_CELLS = 2**16  # Differences are taken in pieces that stay in the cache.


class Clustering(NamedTuple):
    labels: np.ndarray  # (rows,) cluster 0 is the largest
    centres: np.ndarray  # (clusters, columns) the clusters' means
    squares: np.ndarray  # (rows,) each row's squared distance to its centre

    @property
    def inertia(self) -> float:
        return float(self.squares.sum())


def clusterings(X: np.ndarray, most: int, seed: int) -> list[Clustering]:
    """Cluster centred rows into 1 to `most` clusters, or until each is one distinct row."""
    sample = X
    if len(X) > SEEDING_ROWS:
        sample = X[np.random.default_rng(seed).choice(len(X), SEEDING_ROWS, replace=False)]

    def afresh(k: int) -> Clustering:
        fitted = _fit(sample, k, n_init=STARTS, random_state=seed)
        if sample is not X:
            fitted = _fit(X, k, init=fitted.cluster_centers_)
        return _clustering(X, fitted.labels_)

    found = [_clustering(X, np.zeros(len(X), int))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # of empty clusters, which lose below
        for k, fresh in enumerate(threads.each(afresh, range(2, min(most, len(X)) + 1)), 2):
            grown = _grown(X, found[-1])
            if len(grown.centres) < k:
                break
            rivals = [fresh, grown]
            if grown.inertia < fresh.inertia:
                rivals.append(_clustering(X, _fit(X, k, init=grown.centres).labels_))
            found.append(min(rivals, key=lambda rival: (-len(rival.centres), rival.inertia)))
    return found


def _grown(X: np.ndarray, fewer: Clustering) -> Clustering:
    """One more cluster, around the row that is farthest from its centre.

    This cannot raise the sum of squares, and it finds a small, far group that the starts missed.
    """
    to_farthest = _squares(X, X[[fewer.squares.argmax()]], np.zeros(len(X), int))
    return _clustering(X, np.where(to_farthest < fewer.squares, len(fewer.centres), fewer.labels))


def _fit(X: np.ndarray, k: int, **start: Any) -> KMeans:
    with _openmp().limit(limits=1):  # This limit is the calling thread's own.
        return KMeans(k, **start).fit(X)


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _clustering(X: np.ndarray, labels: np.ndarray) -> Clustering:
    """Number the clusters by size, then by first row, and measure them by subtracting first."""
    _, firsts, labels, sizes = np.unique(labels, True, True, True)
    order = np.lexsort((firsts, -sizes))
    labels = np.argsort(order)[labels]
    # A mean is taken about one of its rows, so that a cluster of copies has no spread at all.
    anchors, sums = X[firsts[order]], np.zeros((len(sizes), X.shape[1]))
    for part, gaps in _differences(X, anchors, labels):
        sums += (labels[part] == np.arange(len(sizes))[:, None]) @ gaps
    centres = anchors + sums / sizes[order, None]
    return Clustering(labels, centres, _squares(X, centres, labels))


def _squares(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    pieces = _differences(X, centres, labels)
    return np.concatenate([np.einsum("ij,ij->i", gaps, gaps) for _, gaps in pieces])


def _differences(
    X: np.ndarray, centres: np.ndarray, labels: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    for part in threads.slices(len(X), 1 + _PIECE_CELLS // (X.shape[1] + len(centres))):
        yield part, X[part] - centres[labels[part]]
