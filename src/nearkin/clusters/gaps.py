"""Whether the rows thin out between clusters, as they do nowhere in one uniform or Gaussian cloud.

There is always a gap between two values of a discrete column, such as the sexes, however random the
rows. So a gap counts only if it is still there without the discrete column that opens it most.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearkin.clusters.kmeans import Clustering

# A feature is discrete if it has no more values than this, and ROWS_PER_VALUE rows for each.
FEW_VALUES, ROWS_PER_VALUE = 12, 5
SAMPLED_ROWS = 2_000  # Enough to count so few values on.


class Gap(NamedTuple):
    """How surely the rows thin out between the two least distinct clusters, in standard errors."""

    seen: float
    real: float  # what is left of it without any one discrete column


def discrete_columns(X: np.ndarray, sources: ArrayLike | None) -> np.ndarray:
    """(discrete columns, features): which features hold each column's few values.

    Without `sources`, each feature is a column, but for runs of them that are one-hot.
    """
    some = X[:: 1 + len(X) // SAMPLED_ROWS]
    n_values = 1 + np.count_nonzero(np.diff(np.sort(some, axis=0), axis=0), axis=0)
    sources = _one_hot_runs(some, n_values == 2) if sources is None else np.asarray(sources)
    discrete = n_values <= min(FEW_VALUES, len(X) / ROWS_PER_VALUE)
    if len(np.unique(sources[n_values > 1])) < 2:  # A lone column's values are all the groups.
        discrete[:] = False
    return (np.unique(sources[discrete])[:, None] == sources) & discrete


def narrowest_gap(X: np.ndarray, clustering: Clustering, discrete: np.ndarray) -> Gap:
    """The gap of a clustering, given `discrete_columns`."""
    if len(clustering.centres) == 1:
        return Gap(np.nan, np.nan)
    seen = _gap(X, clustering, discrete[:0])
    return Gap(seen, min(seen, _gap(X, clustering, discrete)) if len(discrete) else seen)


def _gap(X: np.ndarray, clustering: Clustering, discrete: np.ndarray) -> float:
    """The least gap over all pairs of clusters, each without its leading column of `discrete`.

    Two clusters' rows are projected on the line through their centres. Those around its midpoint
    are counted against those around the sparser centre, in windows a third of its length.
    """
    k = len(clustering.centres)
    around, between = np.zeros((2, k, k))
    for cluster, centre in enumerate(clustering.centres):
        ways = clustering.centres - centre
        if len(discrete):
            ways[discrete[(ways**2 @ discrete.T).argmax(axis=1)]] = 0
        lengths = np.einsum("ij,ij->i", ways, ways)
        along = (X[clustering.labels == cluster] - centre) @ ways.T
        around[cluster] = (np.abs(along) < lengths / 6).sum(axis=0)
        between[cluster] = (along > lengths / 3).sum(axis=0)
    around, between = np.minimum(around, around.T), between + between.T
    gaps = (around - between) / np.sqrt(np.maximum(around + between, 1))
    return float(gaps[np.triu_indices(k, 1)].min())


def _one_hot_runs(X: np.ndarray, two_valued: np.ndarray) -> np.ndarray:
    """Number the features, alike for neighbouring two-valued ones that are never high together."""
    sources, taken = np.arange(X.shape[1]), np.zeros(len(X), bool)
    for feature in np.flatnonzero(two_valued):
        high = X[:, feature] > X[:, feature].min()
        if feature and two_valued[feature - 1] and not (taken & high).any():
            sources[feature], taken = sources[feature - 1], taken | high
        else:
            taken = high
    return sources
