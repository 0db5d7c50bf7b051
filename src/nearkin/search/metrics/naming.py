"""From scikit-learn's `metric`, `p` and `metric_params` to a metric, and from that to an index."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search import metric as tuned
from nearkin.search.choice import ALGORITHMS
from nearkin.search.index import Index
from nearkin.search.metric import Metric
from nearkin.search.metrics import coordinates, missing, precomputed, rare, sparse
from nearkin.search.metrics.other import OtherMetric

# The index of each name, and the parameters that it takes.
_KINDS: dict[str, tuple[type[Index], set[str]]] = {
    "correlation": (coordinates.Correlation, set()),
    "haversine": (coordinates.Haversine, set()),
    "mahalanobis": (coordinates.Mahalanobis, {"V", "VI"}),
    "seuclidean": (coordinates.Standardised, {"V"}),
    "sqeuclidean": (coordinates.Squared, {"w"}),
    "gower": (missing.Gower, {"w", "categorical"}),
    "nan_euclidean": (missing.NanEuclidean, {"missing_values", "squared"}),
    "precomputed": (precomputed.Precomputed, set()),
    **dict.fromkeys(rare.NAMES, (rare.Rare, {"w"})),
}
NAMES = tuned.NAMES | _KINDS.keys()


def metric_named(
    name: Any, p: float | None = 2, params: Mapping[str, Any] | None = None
) -> Metric | OtherMetric:
    """As `Metric.named`, for any metric that scikit-learn's neighbours accept, and Gower's."""
    if not isinstance(params, Mapping | None):
        raise InputError(f"metric_params must be a dict or None, not {params!r}.")
    params = dict(params or {})
    if name == "pyfunc":
        name = params.pop("func", name)
    if callable(name) or hasattr(name, "pairwise"):
        return OtherMetric(name, params)
    if not isinstance(name, str) or name not in NAMES:
        raise InputError(
            f"Unknown metric {name!r}. Give a function, or one of {', '.join(sorted(NAMES))}."
        )
    if name in tuned.NAMES:
        return Metric.named(name, p, params)
    if unknown := sorted(params.keys() - _KINDS[name][1]):
        raise InputError(f"The {name} metric has no parameter {unknown[0]!r}.")
    return OtherMetric(name, deepcopy(params))  # The caller's arrays may change after a fit.


def build_index(X: Any, metric: Metric | OtherMetric, algorithm: str = "auto") -> Index:
    """The index that suits the metric and the rows, dense or sparse."""
    if algorithm not in ALGORITHMS:
        raise InputError(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
    if isinstance(metric, Metric):
        return (sparse.Sparse if issparse(X) else Index)(X, metric, algorithm)
    if algorithm == "kd_tree" and isinstance(metric.name, str):  # As in scikit-learn.
        raise InputError(
            f"algorithm='kd_tree' is for the Minkowski metrics, not {metric.name!r}. Use 'auto'."
        )
    kind = _KINDS[metric.name][0] if isinstance(metric.name, str) else rare.Rare
    if kind is coordinates.Mahalanobis and coordinates.is_indefinite(metric.params.get("VI")):
        kind = rare.Rare  # It may still give these rows distances.
    return kind(X, metric, algorithm)
