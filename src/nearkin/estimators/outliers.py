"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from nearkin.errors import InputError
from nearkin.estimators.base import KNeighborsMixin, keep_parameters, query
from nearkin.estimators.checks import check_others, read_k
from nearkin.estimators.sharding import chunkwise
from nearkin.storage.fields import require, stored

USUAL_OFFSET = -1.5  # The paper's line between inliers, which score about -1, and outliers.
LEAST_REACH = 1e-10  # Added to every reach, as in scikit-learn, so that copies divide by something.
ABSURD_FACTOR = 1e7  # Only that addition gives a factor this large.


def _only_if_novelty(wanted: bool) -> Callable:
    def check(estimator: "LocalOutlierFactor") -> bool:
        if bool(estimator.novelty) != wanted:
            raise AttributeError(
                f"This method is not available when novelty={not wanted}. Use fit_predict and "
                "novelty=False to judge the training rows, and novelty=True to judge new rows."
            )
        return True

    return available_if(check)


@stored("LocalOutlierFactor")
class LocalOutlierFactor(OutlierMixin, KNeighborsMixin):
    """Find the rows around which the data is much thinner than around their neighbours.

    Parameters
    ----------
    n_neighbors : int, default=20
        At most all the other training rows are used.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of the training rows to call outliers. "auto" takes those of a factor over 1.5.
    novelty : bool, default=False
        Whether to judge new rows, with `predict`, or the training rows, with `fit_predict`.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_rows,)
        About -1 for an inlier, and lower for an outlier.
    offset_ : float
        Rows that score under this are outliers.
    n_neighbors_ : int
    """

    _fitted = ("negative_outlier_factor_", "offset_", "_k_used", "_radii", "_densities")

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable = "minkowski",
        p: float = 2,
        metric_params: dict | None = None,
        contamination: str | float = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Score each row of X against the others. `y` is ignored."""
        share, k = self.contamination, read_k(self.n_neighbors)
        if share != "auto" and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise InputError(f"contamination must be 'auto' or in (0, 0.5], not {share!r}.")
        narrow = self._fit_unsupervised(X).dtype == np.float32
        check_others(n := self.n_samples_fit_)
        if k > n:
            message = f"n_neighbors = {k} is more than the {n} rows, so {n - 1} will be used."
            warnings.warn(message, stacklevel=2)
        self._k_used = min(k, n - 1)
        distances, rows = self.kneighbors()
        self._radii = distances[:, -1].copy()
        reaches = self._reaches(distances, rows)
        self._densities = 1 / reaches
        scores: NDArray = self._scores(reaches, rows).astype(np.float32 if narrow else np.float64)
        self.negative_outlier_factor_ = scores
        self.offset_ = (
            USUAL_OFFSET if share == "auto" else np.percentile(scores, 100 * float(share))
        )
        if scores.min() < -ABSURD_FACTOR and not self.novelty:
            warnings.warn(
                f"Duplicate values make the factor of row {scores.argmin()} meaningless: a "
                f"row near it has {self._k_used} or more copies. Drop them, or raise n_neighbors.",
                stacklevel=2,
            )
        return self

    @_only_if_novelty(False)
    def fit_predict(self, X: ArrayLike, y: None = None) -> NDArray[np.int64]:
        """-1 for each row of X that is an outlier among the others, and 1 for the rest."""
        return self.fit(X)._labels(self.negative_outlier_factor_)

    @_only_if_novelty(True)
    @chunkwise
    def predict(self, X: ArrayLike | None = None) -> NDArray[np.int64]:
        """-1 for each new row that is an outlier, and 1 for the rest. None is the training rows."""
        return self._labels(self.score_samples(X))

    @_only_if_novelty(True)
    def decision_function(self, X: ArrayLike | None) -> NDArray:
        """`score_samples` less `offset_`, so negative for outliers."""
        return self.score_samples(X) - self.offset_

    @_only_if_novelty(True)
    @chunkwise
    @query
    def score_samples(self, X: ArrayLike | None) -> NDArray:
        """The negative outlier factor of each new row."""
        if X is None:
            return self.negative_outlier_factor_.copy()
        distances, rows = self.kneighbors(X)
        scores = self._scores(self._reaches(distances, rows), rows)
        return scores.astype(self.negative_outlier_factor_.dtype)

    def _check_fitted(self) -> None:
        arrays = self.negative_outlier_factor_, self._radii, self._densities
        require(factors=all(array.shape == (self.n_samples_fit_,) for array in arrays))

    def _k(self) -> int:
        return self._k_used

    def _reaches(self, distances: NDArray, rows: NDArray) -> NDArray:
        """The mean distance to the neighbours, none taken as nearer than its own k-th row."""
        return np.maximum(distances, self._radii[rows]).mean(axis=1) + LEAST_REACH

    def _scores(self, reaches: NDArray, rows: NDArray) -> NDArray:
        return -reaches * self._densities[rows].mean(axis=1)

    def _labels(self, scores: NDArray) -> NDArray[np.int64]:
        return np.where(scores < self.offset_, -1, 1)
