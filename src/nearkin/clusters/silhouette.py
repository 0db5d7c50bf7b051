"""The silhouette: how much nearer a row is to its own cluster than to the next."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import metrics
from sklearn.utils import check_array, check_random_state, column_or_1d

from nearkin.clusters.sums import Layout, square_cost, sums_between
from nearkin.errors import InputError
from nearkin.search import Metric, progress, threads
from nearkin.search.distance import PANEL, Norm
from nearkin.search.metrics.cells import check_values, largest_value, warn_of_zero_rows
from nearkin.search.metrics.minkowski import NAMES

# A sample holds this many rows of each cluster, or all of a smaller one: enough for a variance.
LEAST_SAMPLED = 20

# To use a distance for both its rows, every row's sums are held to the end. Past this many sums
# (128 MB), or this many for each row, it is measured twice instead.
MOST_SUMS = 2**24
MOST_SLOTS = 256
TASK_SUMS = 2**18  # The most sums that one task makes.
BAND = 64  # The most panels on a side of one task's part of the distance matrix.


class Silhouettes(NamedTuple):
    """The silhouettes of one clustering."""

    of_rows: np.ndarray  # (rows,) NaN outside the sample
    mean: float
    error: float  # the mean's standard error, 0 if every row was scored


def silhouette_samples(
    X: ArrayLike, labels: ArrayLike, *, metric: Any = "euclidean", **kwds: Any
) -> np.ndarray:
    """The silhouette of each row, from -1 to 1.

    It is (b - a) / max(a, b), where a is the row's mean distance to the rest of its cluster, and b
    to the nearest other cluster. A row alone in its cluster scores 0.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
    labels : array-like of shape (n_rows,)
    metric : str or callable, default="euclidean"
        Any metric that scikit-learn takes. Euclidean, Manhattan, Chebyshev, Minkowski and cosine
        on dense rows are measured here; the others are passed on to scikit-learn.
    **kwds
        The metric's `p` and feature weights `w`, and `n_jobs`.

    Examples
    --------
    >>> from nearkin import silhouette_samples
    >>> silhouette_samples([[0], [2], [10]], ["a", "a", "b"]).tolist()
    [0.8, 0.75, 0.0]
    """
    if _is_foreign(X, metric):
        return metrics.silhouette_samples(X, labels, metric=metric, **kwds)
    return _one_clustering(X, labels, metric, None, None, **kwds).of_rows


def silhouette_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`.

    Parameters
    ----------
    X, labels, metric, **kwds
        As for `silhouette_samples`.
    sample_size : int, optional
        Score about this many rows, each against all the rows. They are drawn from every cluster,
        and each cluster counts by its true size.
    random_state : int or RandomState, optional
        Seeds that sample.

    Examples
    --------
    >>> from nearkin import silhouette_score
    >>> round(silhouette_score([[0], [2], [10]], ["a", "a", "b"]), 3)
    0.517
    """
    if _is_foreign(X, metric):
        return metrics.silhouette_score(
            X, labels, metric=metric, sample_size=sample_size, random_state=random_state, **kwds
        )
    return _one_clustering(X, labels, metric, sample_size, random_state, **kwds).mean


def checked_rows(X: ArrayLike) -> np.ndarray:
    """`X` as a matrix of floats. Its values are for the caller to check, under its metric."""
    return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)


def silhouettes(
    X: np.ndarray, labels: np.ndarray, norm: Norm, sample_size: int | None, random_state: Any
) -> list[Silhouettes]:
    """Score each clustering in `labels`, which is (clusterings, rows) and numbers them from 0."""
    if sample_size is not None and not (sample_size >= 1 and sample_size % 1 == 0):
        raise InputError(f"sample_size must be a whole number from 1, not {sample_size!r}.")
    sampled = np.ones(labels.shape, bool)
    if sample_size is not None and sample_size < len(X):
        # One shuffle serves every clustering, so that their samples are nearly the same rows.
        shuffled = check_random_state(random_state).permutation(len(X))
        sampled = np.array([_sample(each, shuffled, sample_size / len(X)) for each in labels])
    values = np.full(labels.shape, np.nan)
    done, scored = 0, np.logical_or.reduce(sampled)
    for rows, found in _Job(X, labels, norm, scored).run():
        values[:, rows] = found
        progress.report(done := done + len(rows), int(scored.sum()))
    values[~sampled] = np.nan
    return list(map(_averaged, values, labels))


def _is_foreign(X: ArrayLike, metric: Any) -> bool:
    return sparse.issparse(X) or not isinstance(metric, str) or metric not in NAMES


def _one_clustering(
    X: ArrayLike,
    labels: ArrayLike,
    metric: str,
    sample_size: int | None,
    random_state: Any,
    n_jobs: int | None = None,
    **params: Any,
) -> Silhouettes:
    X = checked_rows(X)
    norm = Metric.named(metric, params=params).fitted(X, slice(None)).norm
    check_values(X, largest_value(norm))
    if norm.cosine:
        warn_of_zero_rows(np.flatnonzero(~X.any(axis=1)), "Input")
    numbers = _numbered(column_or_1d(labels), len(X))
    with threads.limit(n_jobs):
        return silhouettes(X, numbers[None], norm, sample_size, random_state)[0]


def _numbered(labels: np.ndarray, n_rows: int) -> np.ndarray:
    if len(labels) != n_rows:
        raise InputError(f"There are {len(labels):,} labels for {n_rows:,} rows.")
    for row in np.flatnonzero((labels != labels) | (labels == np.array(None)))[:1]:
        raise InputError(f"The label of row {row} is missing ({labels[row]}).")
    names, numbers = np.unique(labels, return_inverse=True)
    if not 1 < len(names) < n_rows:
        cause = "all rows are in a single cluster" if len(names) == 1 else "each row is alone"
        raise InputError(
            f"Number of labels is {len(names)}: {cause}. The silhouette needs at least 2 clusters, "
            "and fewer clusters than rows."
        )
    return numbers


def _sample(labels: np.ndarray, shuffled: np.ndarray, share: float) -> np.ndarray:
    """Mark the first rows of each cluster in the shuffled order."""
    sizes = np.bincount(labels)
    rows = shuffled[np.argsort(labels[shuffled], kind="stable")]
    places = np.empty(len(rows))
    places[rows] = np.arange(len(rows)) - (sizes.cumsum() - sizes).repeat(sizes)
    return places < np.maximum(sizes * share, LEAST_SAMPLED)[labels]


def _averaged(values: np.ndarray, labels: np.ndarray) -> Silhouettes:
    """The mean and standard error of a sample that is stratified by cluster."""
    scored = ~np.isnan(values)
    found, clusters = values[scored], labels[scored]
    sizes, counts = np.bincount(labels), np.bincount(clusters)
    means = np.bincount(clusters, found) / counts
    variances = np.bincount(clusters, (found - means[clusters]) ** 2) / np.maximum(counts - 1, 1)
    error = math.sqrt((sizes * (sizes - counts) * variances / counts).sum())
    return Silhouettes(values, float((sizes * means).sum() / len(labels)), error / len(labels))


class _Job:
    """The silhouettes of some rows. Its tasks, and so its sums, do not depend on the threads."""

    def __init__(self, X: np.ndarray, labels: np.ndarray, norm: Norm, scored: np.ndarray) -> None:
        counts = labels.max(axis=1) + 1
        self._firsts = counts.cumsum() - counts
        slots = labels.T + self._firsts
        self._sizes = np.bincount(slots.ravel())
        self._n_slots = len(self._sizes) + 1  # The last takes the distances to padding.

        # All the rows, and after them the sample's again. Padding is row -1.
        order = _padded(np.lexsort(labels[::-1]))
        self._all = self._scored = slice(0, len(order) // PANEL)
        if not scored.all():
            order = np.append(order, _padded(np.flatnonzero(scored)))
            self._scored = slice(self._all.stop, len(order) // PANEL)
        slots = np.ascontiguousarray(np.where(order[:, None] < 0, len(self._sizes), slots[order]))
        self._order, self._norm = order, norm
        self._panels = Layout.of(np.ascontiguousarray(X[order], np.float64), slots, norm)

    def run(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some rows, and their silhouettes as (clusterings, rows), until all are scored."""
        fits = self._n_slots <= min(MOST_SLOTS, MOST_SUMS / len(self._order))
        return self._by_halves() if fits and self._scored == self._all else self._by_rows()

    def _by_rows(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        def score(part: slice) -> tuple[np.ndarray, np.ndarray]:
            sums, _ = sums_between(self._panels, self._norm, part, self._all, self._n_slots)
            return self._finish(part, sums)

        n_panels = self._scored.stop - self._scored.start
        size = threads.task_size(n_panels, self._all.stop * square_cost(self._norm), least=8)
        size = min(size, 1 + TASK_SUMS // (PANEL * self._n_slots))
        return threads.each(score, threads.pieces(self._scored, size))

    def _by_halves(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        def measure(pair: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
            both = pair[0] != pair[1]
            return sums_between(self._panels, self._norm, *pair, self._n_slots, both=both)

        shortest = math.sqrt(threads.SHORTEST_TASK / square_cost(self._norm))
        bands = threads.pieces(self._all, math.ceil(min(BAND, max(shortest, self._all.stop / 16))))
        pairs = list(combinations_with_replacement(bands, 2))
        sums = np.zeros((self._all.stop, self._n_slots, PANEL))
        for (these, those), (there, back) in zip(pairs, threads.each(measure, pairs), strict=True):
            sums[these] += there
            if len(back):
                sums[those] += back
            if those == bands[-1]:
                yield self._finish(these, sums[these])

    def _finish(self, part: slice, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = slice(part.start * PANEL, part.stop * PANEL)
        real = self._order[places] >= 0
        sums = sums.swapaxes(1, 2).reshape(-1, self._n_slots)[real, :-1]
        own = self._panels.slots[places][real]
        others = self._sizes[own] - 1
        within = np.take_along_axis(sums, own, axis=1) / np.maximum(others, 1)
        np.put_along_axis(sums, own, np.inf, axis=1)
        beside = np.minimum.reduceat(sums / self._sizes, self._firsts, axis=1)
        larger = np.maximum(within, beside)
        defined = (others > 0) & (larger > 0)
        values = np.divide(beside - within, larger, out=np.zeros_like(larger), where=defined)
        return self._order[places][real], values.T


def _padded(rows: np.ndarray) -> np.ndarray:
    return np.append(rows, np.full(-len(rows) % PANEL, -1))
