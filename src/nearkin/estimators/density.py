"""Density from the distance to the k-th neighbour: p(x) = k / (n V)."""

from math import lgamma, log
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import DensityMixin

from nearkin.errors import InputError
from nearkin.estimators.base import KNeighborsMixin, keep_parameters, query
from nearkin.estimators.settings import Setting
from nearkin.estimators.sharding import chunkwise
from nearkin.estimators.updates import UpdatableSearch
from nearkin.search import LeftOut, Minkowski, Neighbourhood
from nearkin.storage.fields import stored
from nearkin.voting import in_order

LEAST_RADIUS = np.finfo(np.float64).eps
"""The ball around a query that equals every training row, so that no distance gives a scale."""


@stored("KNeighborsDensity")
class KNeighborsDensity(DensityMixin, KNeighborsMixin, UpdatableSearch):
    """Estimate p(x) as k / (n V), where V is the volume of the ball that reaches the k-th row.

    Where k or more rows equal x that ball has no volume. It then grows to the nearest row that
    differs, and k becomes the number of copies.

    Parameters
    ----------
    n_neighbors : int, default=5
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`. The metric must be a Minkowski distance. Columns of weight 0
        are not part of the space.

    Examples
    --------
    Two of the four rows lie within 0.5 of the query, on a stretch of length 1:

    >>> model = KNeighborsDensity(2).fit([[0.0], [1.0], [2.0], [3.0]])
    >>> np.exp(model.score_samples([[1.5]])).round(3)
    array([0.5])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict | None = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Index a copy of X, of shape (n_rows, n_features). `y` is ignored."""
        self._k()
        metric = Setting(self.metric, self.p, self.metric_params).distance()
        if not isinstance(metric, Minkowski) or metric.cosine:
            raise InputError(
                f"A ball has no known volume under {self.metric!r}: a density needs a Minkowski "
                "metric."
            )
        self._fit_unsupervised(X)
        return self

    @chunkwise
    @query
    def score_samples(self, X: ArrayLike | None) -> NDArray[np.float64]:
        """log p(x) of each row of X or, if X is None, of each training row among the others."""
        queries = self._queries(X)
        counts, log_volumes = self._balls(queries)
        return np.log(counts / (self.n_samples_fit_ - isinstance(queries, LeftOut))) - log_volumes

    def score(self, X: ArrayLike | None, y: None = None) -> float:
        """The total log p(x) of the rows of X."""
        return float(self.score_samples(X).sum())

    @query
    def log_volumes(self, X: ArrayLike | None) -> NDArray[np.float64]:
        """log V of the ball around each row of X."""
        return self._balls(self._queries(X))[1]

    def _balls(self, queries: NDArray | LeftOut) -> tuple[NDArray, NDArray]:
        """The rows counted in each query's ball, and the logarithm of its volume."""
        k = self._k()

        def measure(near: Neighbourhood) -> tuple[NDArray, NDArray]:
            filled = np.concatenate([[0], near.copies.cumsum()])
            before = filled[near.starts[:-1]]
            radii = near.distances[filled.searchsorted(before + k) - 1]
            grown = np.where(np.isfinite(near.beyond), near.beyond, LEAST_RADIUS)
            copies = filled[near.starts[1:]] - before
            counts, radii = np.where(radii > 0, k, copies), np.where(radii > 0, radii, grown)
            return near.queries, np.column_stack([counts, radii])

        counts, radii = in_order(self._index.search(queries, k, measure, beyond=True)).T
        dimensions, log_unit = _unit_ball(self._index.metric, self.n_features_in_)
        return counts, log_unit + dimensions * np.log(radii)


def _unit_ball(metric: Minkowski, n_columns: int) -> tuple[int, float]:
    """The dimension of the metric's ball of radius 1, and the logarithm of its volume."""
    weights = np.ones(n_columns) if metric.weights is None else metric.weights[metric.weights > 0]
    d, p = len(weights), metric.p
    unweighted = d * (log(2) + lgamma(1 + 1 / p)) - lgamma(1 + d / p)
    return d, unweighted - float(np.log(weights).sum()) / p
