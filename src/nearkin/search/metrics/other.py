"""A metric that the tuned search does not know, and the checks that its indexes share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search.metric import Metric, check_values

LARGEST_FLOAT = float(np.finfo(np.float64).max)
LARGEST = 1e140  # Sums of the squares of such values stay well within float64.
WITH_GAPS = ("gower", "nan_euclidean")  # The metrics under which a cell may be missing.


class OtherMetric(NamedTuple):
    """A name, a function of two rows or a scikit-learn `DistanceMetric`, with its parameters."""

    name: Any
    params: Mapping[str, Any]
    lenient: bool = False  # Any cell may be NaN, and a query may find fewer than k rows.
    columns: np.ndarray | None = None  # If precomputed: those of the rows that are indexed.


def among(metric: Metric | OtherMetric, rows: np.ndarray) -> Metric | OtherMetric:
    """The metric for an index of only these training rows."""
    if isinstance(metric, Metric) or metric.name != "precomputed":
        return metric
    return metric._replace(columns=rows if metric.columns is None else metric.columns[rows])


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


def dense_rows(X: Any, metric: OtherMetric, gaps: bool = False) -> np.ndarray:
    """A float64 copy of X, checked. Cells may be NaN only if there can be `gaps`."""
    refuse_sparse(X, metric.name)
    rows = np.array(X, np.float64, order="C")
    check_cells(rows, gaps or metric.lenient, LARGEST)
    return rows
