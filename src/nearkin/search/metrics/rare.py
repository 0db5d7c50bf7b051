"""The rare metrics, measured by SciPy, by scikit-learn or by the user's own function."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.search.engine import NO_LIMIT, Candidates, Request
from nearkin.search.metrics.blocks import Blocks, distinct_with_gaps, offer_stored
from nearkin.search.metrics.coordinates import NOT_A_COVARIANCE
from nearkin.search.metrics.other import dense_rows
from nearkin.search.metrics.sparse import distinct_sparse_rows, sparse_rows

YES_OR_NO = frozenset(
    ["dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"]
)
NAMES = YES_OR_NO | {"braycurtis", "canberra", "hamming"}

TREE_COLUMNS = 6  # With more columns than this, Canberra's ball tree loses to measuring everything.
FUNCTION_COST = 3000  # Nanoseconds for a call of a small Python function.
ROUNDING = 1e-9  # A function such as 1 - cosine may fall this far below 0.


class Rare(Blocks):
    """Every pair is measured, unless a ball tree is both sound and quicker.

    A tree needs the triangle inequality. Canberra has it; for a function the user vouches, by
    asking for `algorithm="ball_tree"`.
    """

    def _build(self, X: Any) -> None:
        name, params = self.metric.name, self.metric.params
        self._sparse = issparse(X) and not isinstance(name, str)
        self._store(*(distinct_sparse_rows if self._sparse else distinct_with_gaps)(self._read(X)))
        self._pair_cost = FUNCTION_COST if callable(name) else 3 + self.n_columns
        self._tree = None
        vouched = callable(name) and self.algorithm == "ball_tree" and not self._sparse
        if vouched or (name == "canberra" and not params and self.n_columns <= TREE_COLUMNS):
            from sklearn.neighbors import BallTree

            self._tree = BallTree(self._points.values, metric=name, **params)

    def _read(self, queries: Any) -> Any:
        return sparse_rows(queries) if self._sparse else dense_rows(queries, self.metric)

    def _measure(self, queries: Any, part: slice) -> np.ndarray:
        from scipy.spatial.distance import cdist
        from sklearn.metrics import pairwise_distances

        name, params, points = self.metric.name, self.metric.params, self._points.values[part]
        if isinstance(name, str):
            if name in YES_OR_NO:
                queries, points = queries != 0, points != 0
            # SciPy has dropped the first of these two names for one distance.
            block = cdist(
                queries, points, name.replace("sokalmichener", "rogerstanimoto"), **params
            )
            if name == "mahalanobis" and np.isnan(block).any():
                raise ValueError(NOT_A_COVARIANCE)
            return np.fmax(block, 0, out=block)  # Two rows of zeros give 0 / 0.
        if not callable(name):
            return name.pairwise(queries, points)
        block = (pairwise_distances if self._sparse else cdist)(queries, points, name, **params)
        if (block < -ROUNDING).any():
            raise ValueError(f"The metric returned {np.nanmin(block)}: distances are 0 or more.")
        return block.clip(min=0)

    def _offer(self, queries: Any, *job: Any) -> None:
        if self._tree is None:
            super()._offer(queries, *job)
        else:
            self._offer_from_tree(queries, *job)

    def _offer_from_tree(
        self,
        queries: np.ndarray,
        left_out: np.ndarray,
        groups: np.ndarray,
        request: Request,
        lists: Candidates,
    ) -> None:
        """Offer the nearest few, and mark as crowded the queries that may need more than those."""
        assert self._tree is not None
        n_points = self.copies.n_points
        if request.k > self.n_rows:
            reach = np.inf if request.limit == NO_LIMIT else request.limit
            points, keys = self._tree.query_radius(queries, reach, return_distance=True)
        else:
            # Room starts at 2k + 64. Past k, allow for the row left out, `beyond` and a tie.
            few = min(max(request.k + 4, request.room // 2 - 32), n_points)
            keys, points = self._tree.query(queries, few)
            if few < n_points:
                away = groups[points] == left_out[:, None] if len(groups) else False
                kth = np.sort(np.where(away, np.inf, keys))[:, request.k - 1, None]
                past_the_ties = np.where(away, 0, keys) > kth * request.stretch
                lists.limits[~past_the_ties.any(axis=1)] = -1
        starts = np.cumsum([0, *map(len, points)])
        stored = np.concatenate(keys), np.concatenate(points), starts
        shape = len(queries), n_points
        offer_stored(csr_array(stored, shape), left_out, groups, request, lists)
