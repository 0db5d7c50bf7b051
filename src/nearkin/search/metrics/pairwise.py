"""The metrics that SciPy, scikit-learn or the user's own function measures, pair by pair."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search.engines.ball_tree import BallTree
from nearkin.search.engines.base import Engine
from nearkin.search.engines.blocks import Blocks
from nearkin.search.metrics.base import FUNCTION, Metric
from nearkin.search.metrics.cells import column_weights, sparse_rows

YES_OR_NO = frozenset(
    ["dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"]
)
FUNCTION_COST = 3000  # Nanoseconds for a call of a small Python function.
ROUNDING = 1e-9  # A function such as 1 - cosine may fall this far below 0.


class BySciPy(Metric, names=["braycurtis", "canberra", "russellrao", "yule"], takes=["w"]):
    """One of the distances of `scipy.spatial.distance.cdist`."""

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        column_weights(self.params.get("w"), X.shape[1])  # Refuse bad weights before a query.
        return self

    def engine(self, points: np.ndarray, algorithm: str) -> Engine:
        return self.blocks(points)

    def blocks(self, points: np.ndarray) -> Blocks:
        return Blocks(len(points), partial(self._measure, points), 3 + points.shape[1])

    def _measure(self, points: np.ndarray, queries: np.ndarray, part: slice) -> np.ndarray:
        from scipy.spatial.distance import cdist

        points, w = self.as_given(points[part]), self.params.get("w")
        if self.name == "braycurtis" and w is None:
            # SciPy's own differs where cells are negative, and scikit-learn's keeps to one core.
            sizes = np.abs(queries).sum(axis=1)[:, None] + np.abs(points).sum(axis=1)
            return np.divide(cdist(queries, points, "cityblock"), sizes, out=sizes, where=sizes > 0)
        if self.name in YES_OR_NO:
            queries, points = queries != 0, points != 0
        # SciPy has dropped the first of these two names for one distance.
        name = self.name.replace("sokalmichener", "rogerstanimoto")
        block = cdist(queries, points, name, w=w)
        return np.fmax(block, 0, out=block)  # Two rows of zeros give 0 / 0.


class Function(Metric, names=[FUNCTION]):
    """A function of two rows, dense or sparse, or a scikit-learn `DistanceMetric`."""

    too_few = "has a finite distance to only {} training rows"
    _sparse = False

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        return self._with(_sparse=issparse(X))

    def read(self, X: Any) -> Any:
        return sparse_rows(X) if self._sparse else super().read(X)

    def engine(self, points: Any, algorithm: str) -> Engine:
        # A tree needs the triangle inequality, for which the user vouches by asking for one.
        if algorithm == "ball_tree" and callable(self.name) and not self._sparse:
            return BallTree(points, self.name, self.params)
        cost = FUNCTION_COST if callable(self.name) else 3 + points.shape[1]
        return Blocks(points.shape[0], partial(self._measure, points), cost)

    def _measure(self, points: Any, queries: Any, part: slice) -> np.ndarray:
        from scipy.spatial.distance import cdist
        from sklearn.metrics import pairwise_distances

        if not callable(self.name):
            return self.name.pairwise(queries, points[part])
        measure = pairwise_distances if self._sparse else cdist
        block = measure(queries, points[part], self.name, **self.params)
        if (block < -ROUNDING).any():
            raise InputError(f"The metric returned {np.nanmin(block)}: distances are 0 or more.")
        return block.clip(min=0)
