"""The checks of cells and feature weights that the metrics share."""

import math
import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin import errors
from nearkin.errors import InputError
from nearkin.search.distance import Norm

LARGEST_FLOAT = float(np.finfo(np.float64).max)
LARGEST = 1e140  # Sums of the squares of such values stay well within float64.
# A sum of powered differences has to stay under this, a little short of float64's largest.
LARGEST_SUM = 1e300
# Under this many values, calls take longer than passes, so their length is checked first.
FEW_VALUES = 4096


def largest_value(norm: Norm) -> float:
    """The size past which values would overflow a distance."""
    power = 1.0 if norm.p == math.inf else max(norm.p, 1.0)
    return (LARGEST_SUM / max(float(norm.weights.sum()), 1.0)) ** (1 / power) / 2


def check_values(X: Any, largest: float, first_row: int = 0) -> None:
    """Refuse NaN, infinity and values past `largest`, naming the first such cell. X may be CSR."""
    values = X if isinstance(X, np.ndarray) else X.data
    halves = values.dtype == np.float16 and values.size  # NumPy compares their bits far quicker.
    if halves and float((values.view(np.uint16) & 0x7FFF).max().view(np.float16)) <= largest:
        return
    few = values.size < FEW_VALUES and values.dtype.kind == "f"
    if few and math.sqrt(np.vdot(values, values)) < largest:
        return
    if not values.size or (-largest <= float(values.min()) and float(values.max()) <= largest):
        return
    at = np.argmin(np.abs(values, dtype=np.float64) <= largest)
    row, column = (X.tocoo().row[at], X.indices[at]) if issparse(X) else divmod(at, X.shape[1])
    value, cell = values.flat[at], f"row {errors.row(first_row + row)}, column {column}"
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
            f"{kind} row {errors.row(rows[0])}{others} is all zeros, so it has no direction. "
            "Its cosine distance to any row that has one is taken to be 1.",
            stacklevel=2,
        )


def check_cells(X: Any, gaps: bool, largest: float = LARGEST_FLOAT) -> None:
    """Refuse a cell that no index would take. Cells may be NaN only if there can be `gaps`."""
    if X.dtype.kind == "f":
        check_values(np.where(np.isnan(X), 0, X) if gaps and not issparse(X) else X, largest)


def refuse_sparse(X: Any, name: Any) -> None:
    if issparse(X):
        raise InputError(
            f"Metric {name!r} not valid for sparse input. Use cosine, euclidean, manhattan or a "
            "function, or make the rows dense."
        )


def dense_rows(X: Any, name: Any, gaps: bool = False) -> np.ndarray:
    """X in float64, checked. Cells may be NaN only if there can be `gaps`."""
    refuse_sparse(X, name)
    rows = np.ascontiguousarray(X, np.float64)
    check_cells(rows, gaps, LARGEST)
    return rows


def sparse_rows(X: Any, largest: float = LARGEST) -> csr_array:
    """A float64 copy of X, checked, with each row's columns in order."""
    rows = csr_array(X, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    check_values(rows, largest)
    return rows


def column_weights(given: Any, n_columns: int | None = None) -> np.ndarray:
    """Feature weights, checked. None stands for ones."""
    if given is None:
        return np.ones(n_columns or 0)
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
    if n_columns not in (None, len(weights)):
        raise InputError(f"There are {len(weights)} feature weights for {n_columns} columns.")
    return weights
