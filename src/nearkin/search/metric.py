"""The distances that the tuned search knows, by name, and the rows that they can measure."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search.distance import Norm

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

# A sum of powered differences has to stay under this, a little short of float64's largest.
LARGEST_SUM = 1e300
# Under this many values, calls take longer than passes, so their length is checked first.
FEW_VALUES = 4096


@dataclass(frozen=True, eq=False)
class Metric:
    """A Minkowski distance, (sum of w |x - y|^p)^(1/p), or the cosine distance.

    Feature weights mean what they do in SciPy. So under Chebyshev, the limit of large p, a weight
    only says whether its column counts.
    """

    p: float = 2.0
    weights: np.ndarray | None = None
    cosine: bool = False

    @classmethod
    def named(
        cls, name: str = "minkowski", p: float | None = 2, params: Mapping[str, Any] | None = None
    ) -> "Metric":
        """The metric that scikit-learn's `metric`, `p` and `metric_params` describe."""
        if name not in NAMES:
            raise InputError(f"Unknown metric {name!r}. Choose from {', '.join(sorted(NAMES))}.")
        params = params or {}
        if unknown := sorted(params.keys() - {"w", "p"}):
            raise InputError(f"The {name} metric has no parameter {unknown[0]!r}.")
        p = POWERS.get(name, params.get("p", p))
        if not (isinstance(p, Real) and float(p) > 0):
            raise InputError(f"The Minkowski metric needs a p above 0, not {p!r}.")
        weights = None if params.get("w") is None else _checked_weights(params["w"])
        return cls(float(p), weights, name == "cosine")

    def norm(self, n_columns: int) -> Norm:
        """The metric as kernels take it."""
        weights = np.ones(n_columns) if self.weights is None else self.weights
        if len(weights) != n_columns:
            raise InputError(f"There are {len(weights)} feature weights for {n_columns} columns.")
        return Norm(self.p, np.sign(weights) if self.p == math.inf else weights, self.cosine)


def largest_value(norm: Norm) -> float:
    """The size past which values would overflow a distance."""
    power = 1.0 if norm.p == math.inf else max(norm.p, 1.0)
    return (LARGEST_SUM / max(float(norm.weights.sum()), 1.0)) ** (1 / power) / 2


def check_values(X: Any, largest: float, first_row: int = 0) -> None:
    """Refuse NaN, infinity and values past `largest`, naming the first such cell. X may be CSR."""
    values = X if isinstance(X, np.ndarray) else X.data
    few = values.size < FEW_VALUES and values.dtype.kind == "f"
    if few and math.sqrt(np.vdot(values, values)) < largest:
        return
    if not values.size or (-largest <= float(values.min()) and float(values.max()) <= largest):
        return
    at = np.argmin(np.abs(values, dtype=np.float64) <= largest)
    row, column = (X.tocoo().row[at], X.indices[at]) if issparse(X) else divmod(at, X.shape[1])
    value, cell = values.flat[at], f"row {first_row + row}, column {column}"
    if np.isfinite(value):
        raise InputError(
            f"Input X contains {value:g} in {cell}. Values past {largest:.3g} are too large for "
            "this metric's float64 arithmetic: scale the column down."
        )
    raise InputError(f"Input X contains {'NaN' if np.isnan(value) else 'infinity'} in {cell}.")


def warn_of_zero_rows(rows: np.ndarray, kind: str) -> None:
    """Say that these rows, if there are any, have no direction for the cosine to compare."""
    if len(rows):
        others = f" (and {len(rows) - 1} more)" if len(rows) > 1 else ""
        warnings.warn(
            f"{kind} row {rows[0]}{others} is all zeros, so it has no direction. "
            "Its cosine distance to any row that has one is taken to be 1.",
            stacklevel=2,
        )


def _checked_weights(given: Any) -> np.ndarray:
    weights = np.array(given, dtype=np.float64)
    if weights.ndim != 1:
        raise InputError(f"Feature weights are one number a column, not of shape {weights.shape}.")
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            f"Feature weights must be finite and not negative, but w[{bad[0]}] is "
            f"{weights[bad[0]]}."
        )
    if not weights.any():
        raise InputError("Feature weights are all zero, so no row is nearer than another.")
    return weights
