"""The rare metrics, measured by SciPy, by scikit-learn or by the user's own function."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search.metric import Metric
from nearkin.search.metrics import shortlists
from nearkin.search.metrics.blocks import Blocks, distinct_with_gaps, offer_shortlist
from nearkin.search.metrics.coordinates import NOT_A_COVARIANCE
from nearkin.search.metrics.other import OtherMetric, dense_rows
from nearkin.search.metrics.sparse import distinct_sparse_rows, sparse_rows

YES_OR_NO = frozenset(
    ["dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"]
)
NAMES = YES_OR_NO | {"braycurtis", "canberra", "hamming"}

BOUNDED = {"braycurtis": shortlists.BrayCurtis, "canberra": shortlists.Canberra}
FUNCTION_COST = 3000  # Nanoseconds for a call of a small Python function.
ROUNDING = 1e-9  # A function such as 1 - cosine may fall this far below 0.


class Rare(Blocks):
    """Every pair is measured, unless a shortlist is both sound and quicker.

    A ball tree needs the triangle inequality, for which the user vouches by asking for one.
    """

    def _build(self, X: Any) -> None:
        name, params = self.metric.name, self.metric.params
        if isinstance(name, str) and "w" in params:
            Metric.named(params=params).norm(self.n_columns)  # Refuse bad weights before a query.
        self._sparse = issparse(X) and not isinstance(name, str)
        self._store(*(distinct_sparse_rows if self._sparse else distinct_with_gaps)(self._read(X)))
        self._pair_cost = FUNCTION_COST if callable(name) else 3 + self.n_columns
        points = self._points.values
        self._lister: Any = None
        if callable(name) and self.algorithm == "ball_tree" and not self._sparse:
            self._lister = shortlists.ByBallTree(points, name, params)
        elif isinstance(name, str) and name in BOUNDED and not params:
            kind = BOUNDED[name]
            if self.n_columns <= kind.most_columns:
                self._lister = kind(points, partial(_distances, self.metric))

    def _read(self, queries: Any) -> Any:
        return sparse_rows(queries) if self._sparse else dense_rows(queries, self.metric)

    def _measure(self, queries: Any, part: slice) -> np.ndarray:
        return _distances(self.metric, queries, self._points.values[part])

    def _offer(self, queries: Any, *job: Any) -> None:
        # Room starts at 2k + 64. A query that its list leaves in doubt comes back with more.
        few = job[2].room // 2 - 16
        if self._lister and few < self._lister.longest_share * self.copies.n_points:
            offer_shortlist(*self._lister.nearest(queries, few), *job)
        else:
            super()._offer(queries, *job)


def _distances(metric: OtherMetric, queries: Any, points: Any) -> np.ndarray:
    from scipy.spatial.distance import cdist
    from sklearn.metrics import pairwise_distances

    name, params = metric.name, metric.params
    if name == "braycurtis" and not params:
        # SciPy's own differs where cells are negative, and scikit-learn's keeps to one core.
        sizes = np.abs(queries).sum(axis=1)[:, None] + np.abs(points).sum(axis=1)
        return np.divide(cdist(queries, points, "cityblock"), sizes, out=sizes, where=sizes > 0)
    if isinstance(name, str):
        if name in YES_OR_NO:
            queries, points = queries != 0, points != 0
        # SciPy has dropped the first of these two names for one distance.
        block = cdist(queries, points, name.replace("sokalmichener", "rogerstanimoto"), **params)
        if name == "mahalanobis" and np.isnan(block).any():
            raise InputError(NOT_A_COVARIANCE)
        return np.fmax(block, 0, out=block)  # Two rows of zeros give 0 / 0.
    if not callable(name):
        return name.pairwise(queries, points)
    block = (pairwise_distances if issparse(points) else cdist)(queries, points, name, **params)
    if (block < -ROUNDING).any():
        raise InputError(f"The metric returned {np.nanmin(block)}: distances are 0 or more.")
    return block.clip(min=0)
