"""Graphs of neighbours, as functions and as steps of a pipeline."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.errors import InputError
from nearkin.estimators.base import KNeighborsMixin, NeighborsBase, keep_parameters
from nearkin.estimators.checks import read_mode
from nearkin.estimators.plain import NearestNeighbors
from nearkin.estimators.radius import RadiusNeighborsMixin
from nearkin.storage.fields import stored


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: str | Callable = "minkowski",
    p: float = 2,
    metric_params: dict | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    recall: float | None = None,
) -> Any:
    """The sparse (n_rows, n_rows) graph from each row of X to its nearest rows.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features), or a fitted nearkin estimator
    n_neighbors : int
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an edge holds 1 or its length.
    metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`.
    include_self : bool or "auto", default=False
        Whether a row is one of its own neighbours. "auto" is True for connectivity.

    Examples
    --------
    >>> kneighbors_graph([[0.0], [1.0], [5.0]], 1, mode="distance").toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 4.0, 0.0]]
    """
    distance: dict[str, Any] = {"metric": metric, "p": p, "metric_params": metric_params}
    model = NearestNeighbors(n_neighbors=n_neighbors, n_jobs=n_jobs, recall=recall, **distance)
    rows = _rows(X, model)
    return model.fit(rows).kneighbors_graph(_queries(rows, include_self, mode), n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: str | Callable = "minkowski",
    p: float = 2,
    metric_params: dict | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """As `kneighbors_graph`, with an edge to every row within `radius`.

    Parameters
    ----------
    radius : float
    X, mode, metric, p, metric_params, include_self, n_jobs
        As for `kneighbors_graph`.

    Examples
    --------
    >>> radius_neighbors_graph([[0.0], [1.0], [5.0]], 2.0).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    model = NearestNeighbors(metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs)
    rows = _rows(X, model)
    return model.fit(rows).radius_neighbors_graph(_queries(rows, include_self, mode), radius, mode)


def _rows(X: Any, model: NearestNeighbors) -> Any:
    """The rows of X. If it is an estimator, it must measure them as `model` does."""
    if not isinstance(X, NeighborsBase):
        return X
    for name in ("metric", "p", "metric_params"):
        if (value := getattr(model, name)) != getattr(X, name):
            raise InputError(f"{name} is {value!r}, but the estimator's is {getattr(X, name)!r}.")
    return X.training_rows()


def _queries(rows: Any, include_self: bool | str, mode: str) -> Any:
    if include_self not in (True, False, "auto"):
        raise InputError(f"include_self must be True, False or 'auto', not {include_self!r}.")
    included = mode == "connectivity" if include_self == "auto" else include_self
    return rows if included else None


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsBase):
    mode: str

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Index a copy of X, of shape (n_rows, n_features). `y` is ignored."""
        read_mode(self.mode)
        self._fit_unsupervised(X)
        return self

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


@stored("KNeighborsTransformer")
class KNeighborsTransformer(KNeighborsMixin, _GraphTransformer):
    """Turn rows into a graph of their nearest training rows, for a `metric="precomputed"` step.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        With distances a row gets one neighbour more, since a training row finds itself.
    n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`.

    Examples
    --------
    >>> step = KNeighborsTransformer(n_neighbors=1).fit([[0.0], [1.0], [5.0]])
    >>> step.transform([[4.0]]).toarray().tolist()
    [[0.0, 3.0, 1.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable = "minkowski",
        p: float = 2,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        recall: float | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def transform(self, X: ArrayLike) -> Any:
        """The sparse (n_queries, n_samples_fit) graph."""
        return self.kneighbors_graph(X, self._k() + (self.mode == "distance"), self.mode)


@stored("RadiusNeighborsTransformer")
class RadiusNeighborsTransformer(RadiusNeighborsMixin, _GraphTransformer):
    """As `KNeighborsTransformer`, with an edge to every training row within `radius`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
    radius, algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.

    Examples
    --------
    >>> step = RadiusNeighborsTransformer(radius=2.0).fit([[0.0], [1.0], [5.0]])
    >>> step.transform([[4.0]]).toarray().tolist()
    [[0.0, 0.0, 1.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable = "minkowski",
        p: float = 2,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def transform(self, X: ArrayLike) -> Any:
        """The sparse (n_queries, n_samples_fit) graph."""
        return self.radius_neighbors_graph(X, self.radius, self.mode)
