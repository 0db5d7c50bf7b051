"""The largest inner products first. The "distance" is -q.x, and so may be negative.

With C above every squared length, |q - x|^2 + (C - |x|^2) = |q|^2 + C - 2 q.x. So the rows of the
largest products are the nearest by a Euclidean key to which each adds a constant, its *lift*. The
tuned engines find those, with a margin for rounding, and the products are then taken directly.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.search.distance import LANES, Norm, Rows, as_queries, measurable
from nearkin.search.engines.base import Engine, Found, Request
from nearkin.search.engines.choice import NO_LAYOUT, choose_engine
from nearkin.search.mask import NO_LIMIT, Mask
from nearkin.search.metrics.base import Metric
from nearkin.search.metrics.cells import LARGEST, refuse_sparse
from nearkin.search.metrics.minkowski import InOwnType
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import filled, load_first, splat, total, widen

# C is this much above the largest squared length M^2, so no key is under 0.01 M^2. Then a stretch
# of 4e-9 M^2 or more covers products that are tied to 1e-9, and all rounding.
HEADROOM, STRETCH = 1.01, 1 + 4e-7
UNDERFLOW = 1e-280  # Added to C: squares far below this have lost their bits.


class InnerProduct(InOwnType, names=["inner_product"]):
    """Minus the sum of x q."""

    rounds_again = True
    _largest = LARGEST

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        refuse_sparse(X, self.name)
        return self

    def engine(self, points: np.ndarray, algorithm: str) -> Engine:
        return LargestProducts(points, NO_LAYOUT if algorithm == NO_LAYOUT else "brute")

    def key_of(self, distance: float) -> float:
        raise InputError("inner_product has no radius: it is no distance. Ask for k neighbours.")


class LargestProducts(Engine):
    """Its keys are its own, so it neither reads nor lowers the limits of a mask."""

    name = "products"

    def __init__(self, points: np.ndarray, algorithm: str) -> None:
        self.norm = Norm(2.0, np.ones(points.shape[1]), rooted=False)
        scales = measurable(points, self.norm._replace(cosine=True)).scales
        squares = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0) ** 2
        # A query's length does not change its order, so it is given one that fits the rows' grid.
        self._length = np.sqrt(np.unique(squares).mean())  # The same with or without copies.
        self.points = Rows.of(points)._replace(lifts=HEADROOM * squares.max() + UNDERFLOW - squares)
        self._nearest = choose_engine(self.points, self.norm, algorithm)
        self.least_batch = self._nearest.least_batch

    def cost(self, k: int) -> float:
        return self._nearest.cost(k)

    def arrange(self, of_point: np.ndarray) -> np.ndarray:
        return self._nearest.arrange(of_point)

    def inner(self) -> tuple[Engine, Callable[[Any], Any]]:
        return self._nearest, self._scaled

    def around(self, inner: Engine) -> Engine:
        twin = copy(self)
        twin._nearest, twin.least_batch = inner, inner.least_batch
        return twin

    def _scaled(self, queries: Any) -> np.ndarray:
        rows = as_queries(queries, self.norm).values
        scaled = rows / np.abs(rows).max(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
        scaled *= self._length / np.linalg.norm(scaled, axis=1, keepdims=True).clip(min=1e-20)
        return scaled

    def find(self, queries: Any, mask: Mask, request: Request) -> Found:
        rows = as_queries(queries, self.norm).values
        unlimited = mask._replace(limits=filled(len(rows), NO_LIMIT))
        found = self._nearest.find(self._scaled(rows), unlimited, request._replace(stretch=STRETCH))
        _write_products(self.points.values, rows, found)
        return found


@kernel
def _write_products(points: np.ndarray, queries: np.ndarray, found: Found) -> None:
    """Column j goes to partial sum j mod LANES, as in a key, so every processor rounds alike."""
    n = points.shape[1]
    for query in range(len(queries)):
        for entry in range(found.starts[query], found.starts[query + 1]):
            sums = splat(0.0, LANES)
            for j in range(0, n, LANES):
                x = widen(load_first(points, found.points[entry] * n + j, min(LANES, n - j), LANES))
                sums += x * load_first(queries, query * n + j, min(LANES, n - j), LANES)
            found.distances[entry] = 0.0 - total(sums)
