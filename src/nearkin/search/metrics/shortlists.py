"""Ways to measure only a few points under a rare metric, and to know that no other is nearer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.index import Index
from nearkin.search.metric import Metric

MARGIN = 1e-9  # Far more than rounding can move a bound.
TOGETHER = 16  # Queries measured in one call, each against the points that any of them lists.
APART = 2000.0  # Further than the logarithms of any two floats are from each other.


class Shortlist(NamedTuple):
    points: np.ndarray  # (queries, few)
    distances: np.ndarray  # (queries, few)
    floors: np.ndarray  # (queries,) no other point is nearer than this


class ByBallTree:
    """For a function of two rows that keeps the triangle inequality."""

    longest_share = 1.0  # Of the points, past which a list is slower than measuring them all.

    def __init__(self, points: np.ndarray, function: Callable, params: Any) -> None:
        from sklearn.neighbors import BallTree

        self._tree = BallTree(points, metric=function, **params)

    def nearest(self, queries: np.ndarray, few: int) -> Shortlist:
        distances, points = self._tree.query(queries, few)
        return Shortlist(points, distances, distances[:, -1].copy())


class ByManhattan:
    """For a distance that is at least a rising function of a Manhattan one, L, in some coordinates.

    The tuned search lists the nearest points by L, and `measure` gives their true distances.
    """

    longest_share = 1 / 64
    most_columns: int  # In more, the bound settles too few queries to pay.

    def __init__(self, points: np.ndarray, measure: Callable) -> None:
        self._points, self._measure = points, measure
        self._index = Index(self._move(points), Metric(p=1.0))

    def nearest(self, queries: np.ndarray, few: int) -> Shortlist:
        lengths, points = self._index.nearest(self._move(queries), few)
        distances = np.empty(points.shape)
        for part in threads.slices(len(queries), TOGETHER):
            listed, places = np.unique(points[part], return_inverse=True)
            block = self._measure(queries[part], self._points[listed])
            distances[part] = np.take_along_axis(block, places.reshape(-1, few), axis=1)
        return Shortlist(points, distances, self._floors(queries, lengths[:, -1]) - MARGIN)

    def _move(self, X: np.ndarray) -> np.ndarray:
        return X

    def _floors(self, queries: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class BrayCurtis(ByManhattan):
    """The distance is L / (|x| + |q|), and |x| is at most |q| + L."""

    most_columns = 15

    def _floors(self, queries: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return lengths / (2 * np.abs(queries).sum(axis=1) + lengths)


class Canberra(ByManhattan):
    """A column adds tanh |log x - log q| / 2, or 1 if the signs differ: in all, tanh L or more."""

    most_columns = 6

    def _move(self, X: np.ndarray) -> np.ndarray:
        return np.log(np.abs(X) + (X == 0)) / 2 + APART * np.sign(X)

    def _floors(self, queries: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return np.tanh(lengths)
