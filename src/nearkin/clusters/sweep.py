"""`choose_n_clusters`: k-means at each count, both curves, and the count that they point to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from nearkin import blas
from nearkin.clusters.gaps import discrete_columns, narrowest_gap
from nearkin.clusters.kmeans import clusterings
from nearkin.clusters.selection import select, sharpness_of
from nearkin.clusters.silhouette import checked_rows, silhouettes
from nearkin.errors import InputError
from nearkin.search import Minkowski, threads
from nearkin.search.metrics.cells import check_values, largest_value

USUAL_KS = range(1, 11)
LARGEST_K = 200  # Every count up to the largest is fitted, so the work grows with its square.
# Past EXACT_ROWS, comparing all pairs would take most of the time, and a sample is scored.
EXACT_ROWS = 50_000
SAMPLE_SIZE = 10_000  # Its standard error is then about 0.001.


class TooFewRowsError(InputError):
    """There are fewer distinct rows than the clusters asked for."""

    def __init__(self, n_distinct: int, k: int) -> None:
        super().__init__(n_distinct, k)
        self.n_distinct, self.k = n_distinct, k

    def __str__(self) -> str:
        if self.n_distinct == 1:
            return "There is only 1 distinct row, so a single cluster: nothing can be split."
        return (
            f"There are only {self.n_distinct} distinct rows, too few for {self.k} clusters. "
            f"Try counts up to {self.n_distinct}."
        )


@dataclass(frozen=True, eq=False)
class ClusterSweep:
    """What `choose_n_clusters` found.

    Attributes
    ----------
    k : int or None
        The number of clusters, or None where the rows have no clear groups.
    elbow : int or None
        The sharpest clear elbow, if there is one.
    silhouette : int
        The count whose silhouette is highest, clear or not.
    reason : str
        Why `k` is what it is.
    ks, inertias, sharpness, silhouettes, silhouette_errors : ndarray
        For each count: the sum of squares within clusters, how sharply that bends there, the mean
        silhouette, and its standard error (0 unless `sampled`). NaN where undefined.
    labels_for, centres_for, silhouettes_for : dict
        For each count: every row's cluster, numbered from 0 for the largest; the clusters' means;
        and every row's silhouette (NaN outside the sample; none for a count of 1).

    Examples
    --------
    >>> from nearkin import choose_n_clusters
    >>> choose_n_clusters([[0], [1], [2], [50], [51]], ks=[2, 3]).labels_for[2].tolist()
    [0, 0, 0, 1, 1]
    """

    k: int | None
    elbow: int | None
    silhouette: int
    reason: str
    ks: np.ndarray = field(repr=False)
    inertias: np.ndarray = field(repr=False)
    sharpness: np.ndarray = field(repr=False)
    silhouettes: np.ndarray = field(repr=False)
    silhouette_errors: np.ndarray = field(repr=False)
    sampled: bool = field(repr=False)
    labels_for: dict[int, np.ndarray] = field(repr=False)
    centres_for: dict[int, np.ndarray] = field(repr=False)
    silhouettes_for: dict[int, np.ndarray] = field(repr=False)

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster among `k`. With no clear count, all the rows are in one."""
        return self.labels_for[self.k or 1]

    @property
    def centres(self) -> np.ndarray:
        """The mean of each cluster of `labels`."""
        return self.centres_for[self.k or 1]


def choose_n_clusters(
    X: ArrayLike,
    ks: Iterable[int] = USUAL_KS,
    *,
    sources: ArrayLike | None = None,
    sample_size: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> ClusterSweep:
    """Choose how many k-means clusters `X` has: by the elbow, or failing that by the silhouette.

    This k counts clusters. It is not the k of kNN, which `KNeighborsClassifierCV` chooses.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
        Numbers, measured by Euclidean distance as they are. `TableEncoder` standardises a table.
    ks : iterable of int, default=range(1, 11)
        The counts to try, up to 200.
    sources : array-like of shape (n_columns,), optional
        Equal numbers for the columns of `X` that encode one column of a table, as in
        `TableEncoder.sources_`. The values of one category are not clusters. By default, a run of
        one-hot columns is taken for one category.
    sample_size : int, optional
        About how many rows' silhouettes to find, each against all rows. By default that is every
        row up to 50,000 rows, and 10,000 past that.
    random_state : int or RandomState, optional
        Seeds k-means and the sample. None is seed 0, so that the same rows give the same answer.
    n_jobs : int, optional
        The number of threads, by default all. It does not change the answer.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from nearkin import choose_n_clusters
    >>> sweep = choose_n_clusters(make_blobs(300, centers=4, random_state=10)[0])
    >>> sweep.k, sweep.centres.shape
    (4, (4, 2))
    """
    X, counts = checked_rows(X), _checked_counts(ks)
    norm = Minkowski().norm_for(X.shape[1])
    check_values(X, largest_value(norm))
    if sources is not None and np.shape(sources) != X.shape[1:]:
        raise InputError(f"sources must have one number for each of the {X.shape[1]} columns.")
    discrete = discrete_columns(X, sources)
    seed = check_random_state(0 if random_state is None else random_state).randint(2**31 - 1)
    if sample_size is None and len(X) > EXACT_ROWS:
        sample_size = SAMPLE_SIZE
    middle = X.mean(axis=0, dtype=np.float64)
    centred = np.subtract(X, middle, order="C")

    with threads.limit(n_jobs), blas.one_thread():
        # One count more than was asked shows whether the last is an elbow.
        found = clusterings(centred, counts[-1] + 1, seed)
        if len(found) < counts[-1]:
            raise TooFewRowsError(len(found), counts[-1])
        inertias = np.array([each.inertia for each in found])
        tried = {k: found[k - 1] for k in {1, *counts}}
        split = [k for k in counts if k > 1]
        labels = np.array([tried[k].labels for k in split])
        scored = dict(zip(split, silhouettes(X, labels, norm, sample_size, seed), strict=True))
        gaps = np.array(
            list(threads.each(lambda k: narrowest_gap(centred, tried[k], discrete), counts))
        )

    at = np.array(counts) - 1
    sharpness = sharpness_of(inertias)[at]
    means, errors = np.array([scored[k][1:] if k > 1 else [np.nan] * 2 for k in counts]).T
    gaps[2 * (at + 1) > len(X)] = np.nan  # Single rows are always apart, and are not groups.
    return ClusterSweep(
        *select(at + 1, sharpness, means, *gaps.T),
        ks=at + 1,
        inertias=inertias[at],
        sharpness=sharpness,
        silhouettes=means,
        silhouette_errors=errors,
        sampled=any(np.isnan(each.of_rows).any() for each in scored.values()),
        labels_for={k: tried[k].labels for k in sorted(tried)},
        centres_for={k: tried[k].centres + middle for k in sorted(tried)},
        silhouettes_for={k: each.of_rows for k, each in scored.items()},
    )


def _checked_counts(ks: Iterable[int]) -> list[int]:
    if not isinstance(ks, Iterable):
        raise InputError(f"ks must list the counts to try, such as range(1, 11), not {ks!r}.")
    counts: set[int] = set()
    for k in ks:
        if not (isinstance(k, Integral) and 1 <= int(k) <= LARGEST_K):
            raise InputError(
                f"Counts of clusters are whole numbers from 1 to {LARGEST_K}, not {k}."
            )
        counts.add(int(k))
    if counts <= {1}:
        raise InputError("A single cluster leaves nothing to choose: try a count of 2 or more.")
    return sorted(counts)
