"""The Minkowski and cosine distances, of dense or sparse rows."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.search.distance import Norm, measurable
from nearkin.search.engines.base import Engine
from nearkin.search.engines.choice import choose_engine
from nearkin.search.engines.sparse import InvertedIndex
from nearkin.search.metrics.base import Metric
from nearkin.search.metrics.cells import (
    check_values,
    column_weights,
    largest_value,
    refuse_sparse,
    sparse_rows,
)
from nearkin.search.store import Store, is_sparse

POWERS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
    "infinity": math.inf,
    "cosine": 2.0,
}
NAMES = frozenset([*POWERS, "minkowski", "p"])


class InOwnType(Metric):
    """A metric whose engines read dense rows as they are, so that they need not be copied."""

    in_place = True
    _largest: float

    def read(self, X: Any) -> Any:
        rows = X.tocsr() if is_sparse(X) else np.ascontiguousarray(X)
        self.check_rows(rows, 0)
        return rows

    def check_rows(self, rows: Any, first: int) -> None:
        check_values(rows, self._largest, first)

    def store(self, X: Any) -> Store:
        return Store.of(X, self.check_rows)


class Minkowski(InOwnType, names=NAMES, takes=["p", "w"]):
    """A Minkowski distance, (sum of w |x - y|^p)^(1/p), or the cosine distance.

    Feature weights mean what they do in SciPy. So under Chebyshev, the limit of large p, a weight
    only says whether its column counts.

    Parameters
    ----------
    name : str, default="euclidean"
    params : dict, optional
        The power `p`, if the name is "minkowski", and the feature weights `w`.

    Examples
    --------
    >>> Minkowski("manhattan").p
    1.0
    """

    def __init__(self, name: str = "euclidean", params: Mapping[str, Any] | None = None) -> None:
        super().__init__(name, params or {})
        p, weights = POWERS.get(name, self.params.get("p", 2)), self.params.get("w")
        if not (isinstance(p, Real) and float(p) > 0):
            raise InputError(f"The Minkowski metric needs a p above 0, not {p!r}.")
        self.p, self.cosine = float(p), name == "cosine"
        self.weights = None if weights is None else column_weights(weights)

    def norm_for(self, n_columns: int) -> Norm:
        """The metric as kernels take it."""
        weights = column_weights(self.weights, n_columns)
        return Norm(self.p, np.sign(weights) if self.p == math.inf else weights, self.cosine)

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        if self.p not in (1, 2):
            refuse_sparse(X, "chebyshev" if self.p == np.inf else f"minkowski with p={self.p:g}")
        norm = self.norm_for(X.shape[1])
        return self._with(norm=norm, _largest=largest_value(norm), in_place=not is_sparse(X))

    def read(self, X: Any) -> Any:
        return super().read(X) if self.in_place else sparse_rows(X, self._largest)

    def store(self, X: Any) -> Store:
        return super().store(X) if self.in_place else Store.of(self.read(X))

    def engine(self, points: Any, algorithm: str) -> Engine:
        if not self.in_place:
            return InvertedIndex(points, self.norm)
        return choose_engine(measurable(points, self.norm), self.norm, algorithm)
