"""What every estimator shares: checking X, holding an index, and listing neighbours."""

import warnings
from functools import partial, wraps
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nearkin.errors import InputError
from nearkin.estimators import sharding
from nearkin.estimators.checks import (
    as_array,
    check_n_jobs,
    read_k,
    read_mode,
    read_radius,
    unmasked,
)
from nearkin.estimators.fields import Storable
from nearkin.estimators.mixed import mixed_cells, refuse_mixed
from nearkin.estimators.settings import Setting, is_list
from nearkin.search import Index, LeftOut, Minkowski, threads
from nearkin.search.identical import OWN_TYPES
from nearkin.search.listing import Lists
from nearkin.search.metrics import WITH_GAPS
from nearkin.storage.fields import require

_TYPES = (*OWN_TYPES, np.dtype(bool))  # Rows of any other type become the first, float64.
_MINKOWSKI_NAMES = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


def keep_parameters(estimator: BaseEstimator, arguments: dict[str, Any]) -> None:
    """Store each of a constructor's `locals()` under its own name, as scikit-learn asks."""
    vars(estimator).update(arguments)
    del estimator.self


def snapshot(estimator: Any) -> Any:
    """The estimator as it is now. An update gives the original new attributes, and not this."""
    view = object.__new__(type(estimator))
    view.__dict__ = estimator.__dict__
    return view


def query(method: sharding.Method) -> sharding.Method:
    """Mark a method that reads a fitted estimator.

    It runs on at most `n_jobs` threads, and sees no update that another thread makes meanwhile.
    """

    @wraps(method)
    def answer(self: "NeighborsBase", *args: Any, **kwargs: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        with threads.limit(self.n_jobs):
            return method(snapshot(self), *args, **kwargs)

    return cast(sharding.Method, answer)


class NeighborsBase(Storable):
    """An estimator over an index of its training rows."""

    algorithm: str
    copy = True
    leaf_size: int
    metric: Any
    metric_params: Any
    n_jobs: int | None
    p: Any
    recall: float | None = None  # Only estimators that have a k take one.

    _index: Any
    """An `Index`, or a `LabelledIndex` around one."""
    _setting: Setting
    _fitted: ClassVar[tuple[str, ...]] = ("_setting",)
    _can_shard = False
    """Whether `fit` takes a Dask collection."""
    _sharded = False

    def __sklearn_is_fitted__(self) -> bool:
        return "_index" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes = tags.input_tags
        takes.sparse = True
        takes.pairwise = takes.positive_only = self._measures("precomputed")
        takes.allow_nan = self._measures(*WITH_GAPS)
        takes.string = takes.categorical = self._measures("gower")
        return tags

    @property
    def effective_metric_(self) -> Any:
        """The metric in use, by its own name where Minkowski's p gives it one."""
        metric, params = self._setting.metric, self._setting.metric_params or {}
        if metric != "minkowski" or params.get("w") is not None:
            return metric
        return _MINKOWSKI_NAMES.get(params.get("p", self._setting.p), metric)

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        """The parameters of `effective_metric_`."""
        params = dict(self._setting.metric_params or {})
        if self.effective_metric_ == "minkowski":
            return {"p": self._setting.p, "w": None, **params}
        return {name: value for name, value in params.items() if name != "p"}

    @property
    def row_numbers_(self) -> NDArray[np.int64]:
        """The number of each of `training_rows()`: its place among all the rows ever given."""
        return np.flatnonzero(self._searched.kept())

    @query
    def training_rows(self) -> NDArray:
        """A copy of the rows that were given to `fit` or added, less any that were removed."""
        return self._index.training_rows()

    @query
    def to_fields(self) -> dict[str, Any]:
        return super().to_fields()

    @property
    def _searched(self) -> Any:
        """The index, without any targets."""
        return getattr(self._index, "index", self._index)

    def _among(self, where: ArrayLike | None) -> Any:
        return self._searched if where is None else self._searched.where(where)

    def _contents(self) -> dict[str, Any]:
        return {"index": self._searched}

    def _restore(self, fitted: dict[str, Any], rows: Any = None, index: Any = None) -> None:
        """Format 1 has the `rows`, and later formats their `index`."""
        if index is None:
            (rows,) = self._start_fit(rows)
        else:
            require(rows=isinstance(index, Index))
            self.n_samples_fit_, self.n_features_in_ = int(index.kept().sum()), index.n_columns
            self._sharded = False
        self.__dict__.update(fitted)
        self._check_fitted(len(rows) if index is None else index.n_rows)
        self._rebuild(rows if index is None else index)

    def _check_fitted(self, n_rows: int) -> None:
        """Raise a ValueError if loaded attributes do not agree. The kernels trust them."""

    def _start_fit(self, X: ArrayLike, *beside: Any) -> tuple[Any, ...]:
        """Forget the last fit. Return X, checked, and the arrays that have a value for each row.

        The index checks that X is finite.
        """
        self.__dict__.pop("_index", None)
        read_k(self.leaf_size, "leaf_size")
        check_n_jobs(self.n_jobs)
        if not self._can_shard:
            sharding.refuse_lazy(self, X)
        self._sharded = sharding.is_lazy(X)
        if self._sharded:
            rows, beside = sharding.cluster().training_set(self, X, beside)
        else:
            rows = X if self._is_plain(X) else self._validated(X, reset=True)
        self.n_samples_fit_, self.n_features_in_ = rows.shape
        return rows, *beside

    def _fit_unsupervised(self, X: ArrayLike) -> NDArray:
        """Index X, and return it as checked."""
        for name, read in ("n_neighbors", read_k), ("radius", read_radius):
            if (value := getattr(self, name, None)) is not None:  # None: each query gives its own
                read(value)
        (rows,) = self._start_fit(X)
        self._setting = self._given_setting()
        self._rebuild(rows)
        return rows

    def _given_setting(self, *of_the_vote: Any) -> Setting:
        params = self.metric_params
        has_p = isinstance(params, dict) and "p" in params
        if has_p and self.p is not None and self._measures("minkowski", "p"):
            message = "Parameter p is found in metric_params, so the parameter p is ignored."
            warnings.warn(message, SyntaxWarning, stacklevel=4)
        return Setting(self.metric, self.p, params, *of_the_vote)

    def _measures(self, *names: str) -> bool:
        """Whether the metric, or each of a list of them, is one of `names`."""
        metrics = self.metric if is_list(self.metric) else [self.metric]
        return all(isinstance(metric, str) and metric in names for metric in metrics)

    def _distance(self, setting: Setting) -> Any:
        metric = setting.distance()
        if self._sharded and not isinstance(metric, Minkowski):
            raise InputError(
                f"Sharded rows take a Minkowski or cosine metric, not {setting.metric!r}. Fit on "
                "X.compute(), or on a sample."
            )
        return metric

    def _queries(self, X: ArrayLike | LeftOut | None) -> NDArray | LeftOut:
        """Check X against the training rows. None stands for those rows, each left out."""
        if isinstance(X, LeftOut):
            return X
        return self._left_out() if X is None else self._like_training_rows(X)

    def _like_training_rows(self, X: Any) -> NDArray:
        if self._is_plain(X) and X.shape[1] == self.n_features_in_:
            return X
        if self._sharded and sharding.is_lazy(X):
            return sharding.cluster().query_rows(self, X)
        return self._validated(X, reset=False)

    def _left_out(self) -> LeftOut:
        return LeftOut()

    def _is_plain(self, X: Any) -> bool:
        """Whether scikit-learn's checks, which take longer than a small search, would pass X."""
        return (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.size > 0
            and X.dtype in _TYPES
            and "feature_names_in_" not in self.__dict__
        )

    def _validated(self, X: Any, reset: bool) -> NDArray:
        X = unmasked(as_array(X))
        if self._measures("gower"):
            cells = check_array(mixed_cells(X), dtype=None, ensure_all_finite=False, estimator=self)
            named = X if hasattr(X, "columns") else cells
            validate_data(self, named, reset=reset, skip_check_array=True)
            return cells
        if self._measures("precomputed") and issparse(X) and X.format in ("bsr", "dia", "dok"):
            raise TypeError(
                f"Sparse matrix in {X.format!r} format is not supported due to its handling of "
                "explicit zeros, which in a graph are distances. Use CSR."
            )
        try:
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=_TYPES, ensure_all_finite=False
            )
        except (TypeError, ValueError) as error:
            if "feature names" not in str(error):
                refuse_mixed(X)
            raise

    def _rebuild(self, X: NDArray | Index) -> None:
        """Index the training rows under `_setting`, as the last step of fitting or loading."""
        local = partial(Index, copy=self.copy)
        build = sharding.cluster().ShardedIndex if self._sharded else local
        with threads.limit(self.n_jobs):
            how = self._distance(self._setting), self.algorithm
            self._index = X if isinstance(X, Index) else build(X, *how, recall=self.recall)

    def _updated(self) -> None:
        """Bring up to date what follows from the rows, once some were added or removed."""

    def _graph(self, mode: str, lists: Lists) -> Any:
        """The lists as a CSR matrix, of the kind that scikit-learn is set to return."""
        starts, distances, rows = lists
        edges = distances if mode == "distance" else np.ones(len(rows))
        graph = csr_matrix((edges, rows, starts), (len(starts) - 1, self._searched.n_rows))
        return csr_array(graph) if get_config()["sparse_interface"] == "sparray" else graph


class KNeighborsMixin(NeighborsBase):
    """The methods of an estimator that has a k."""

    n_neighbors: int

    @property
    def n_neighbors_(self) -> int:
        """The k in use."""
        check_is_fitted(self)
        return self._k()

    @property
    @query
    def recall_(self) -> float:
        """The share of their k nearest that a sample of training rows find. It is 1 if exact."""
        return self._searched.measured_recall(self._k())

    @sharding.chunkwise
    @query
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        where: ArrayLike | None = None,
    ) -> Any:
        """Find the nearest training rows, ordered by (distance, row).

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            By default the training rows, none of which is then its own neighbour.
        n_neighbors : int, optional
            By default the estimator's own.
        return_distance : bool, default=True
        where : boolean array-like, optional
            Search only the training rows that it allows. It has an entry for each row number.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
        """
        queries = self._queries(X)
        k = self._k() if n_neighbors is None else read_k(n_neighbors)
        distances, rows = self._among(where).nearest(queries, k)
        return (distances, rows) if return_distance else rows

    @query
    def kneighbors_graph(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
        *,
        where: ArrayLike | None = None,
    ) -> Any:
        """`kneighbors` as a sparse CSR matrix, with a column for each row number.

        It holds ones or, if `mode` is "distance", the distances.
        """
        read_mode(mode)
        distances, rows = map(np.asarray, self.kneighbors(X, n_neighbors, where=where))
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(mode, Lists(starts, distances.ravel(), rows.ravel()))

    def _set_effort(self) -> None:
        """End a fit by measuring the recall, so that the first query need not."""
        if self.recall is not None:
            _ = self.recall_

    def check(self) -> None:
        read_k(self._k())

    def _k(self) -> int:
        return read_k(self.n_neighbors)
