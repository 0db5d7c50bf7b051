"""scikit-learn's ball tree, for a function of two rows that keeps the triangle inequality."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nearkin.search.engines.base import Candidates, Engine, Request, tighten_all
from nearkin.search.engines.blocks import offer_listed
from nearkin.search.mask import Mask


class BallTree(Engine):
    """Lists a few more points than were asked for, and knows that no other is nearer."""

    name = "ball tree"

    def __init__(self, points: np.ndarray, function: Callable, params: Mapping[str, Any]) -> None:
        from sklearn import neighbors

        self._tree, self._n = neighbors.BallTree(points, metric=function, **params), len(points)

    def cost(self, k: int) -> float:
        return 1000 * self._n

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        few = min(request.room // 2 - 16, self._n)  # Room starts at 2k + 64.
        keys, points = self._tree.query(queries, few)
        starts = np.arange(0, keys.size + 1, few)
        offer_listed(starts, points.ravel(), keys.ravel(), mask, request, lists)
        tighten_all(lists, request)
        if few < self._n:  # A query that its list leaves in doubt comes back with more room.
            lists.limits[lists.limits >= keys[:, -1]] = -1.0
