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
from nearkin.search import LeftOut
from nearkin.storage.fields import require, stored

USUAL_OFFSET = -1.5  # The paper's line between inliers, which score about -1, and outliers.
LEAST_REACH = 1e-10  # Added to every reach, as in scikit-learn, in case all the rows are equal.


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

    A row with k or more copies would be infinitely dense, and any row beside it an outlier. So its
    neighbourhood reaches to the k-th row that differs from it, or as far as the median row's does.

    Parameters
    ----------
    n_neighbors : int, default=20
        At most all the other training rows are used.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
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

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0.0], [0.1], [0.2], [0.3], [9.0]])
    array([ 1,  1,  1,  1, -1])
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
        recall: float | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Score each row of X against the others. `y` is ignored."""
        share, k = self.contamination, read_k(self.n_neighbors)
        if share != "auto" and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise InputError(f"contamination must be 'auto' or in (0, 0.5], not {share!r}.")
        if self._measures("inner_product"):
            raise InputError("A density needs a distance, and inner_product is none. Use cosine.")
        narrow = self._fit_unsupervised(X).dtype == np.float32
        check_others(n := self.n_samples_fit_)
        if k > n:
            message = f"n_neighbors = {k} is more than the {n} rows, so {n - 1} will be used."
            warnings.warn(message, stacklevel=2)
        self._k_used = min(k, n - 1)
        distances, rows = self.kneighbors()
        self._radii = self._widened(distances[:, -1].copy())
        reaches = self._reaches(distances, rows)
        self._densities = 1 / reaches
        scores: NDArray = self._scores(reaches, rows).astype(np.float32 if narrow else np.float64)
        self.negative_outlier_factor_ = scores
        self.offset_ = (
            USUAL_OFFSET if share == "auto" else np.percentile(scores, 100 * float(share))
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

    def _check_fitted(self, n_rows: int) -> None:
        arrays = self.negative_outlier_factor_, self._radii, self._densities
        require(factors=all(array.shape == (n_rows,) for array in arrays))

    def _k(self) -> int:
        return self._k_used

    def _widened(self, radii: NDArray) -> NDArray:
        """The k-distances, with a scale for those that are 0."""
        stacked, typical = np.flatnonzero(radii == 0), radii[radii > 0]
        among_others = LeftOut(stacked, self._index.copies.point_of)
        k = min(self._k_used, len(radii) - self._index.most_left_out(among_others))
        if len(stacked) and k:
            found = self._index.nearest(among_others, k)[0][:, -1]
            most = np.median(typical) if len(typical) else found.max()
            radii[stacked] = np.where(found > 0, found.clip(max=most), most)
        return radii

    def _reaches(self, distances: NDArray, rows: NDArray) -> NDArray:
        """The mean distance to the neighbours, none taken as nearer than its own k-th row."""
        return np.maximum(distances, self._radii[rows]).mean(axis=1) + LEAST_REACH

    def _scores(self, reaches: NDArray, rows: NDArray) -> NDArray:
        return -reaches * self._densities[rows].mean(axis=1)

    def _labels(self, scores: NDArray) -> NDArray[np.int64]:
        return np.where(scores < self.offset_, -1, 1)
