"""The estimators whose neighbours are all the rows within a radius."""

import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin import errors
from nearkin.errors import InputError
from nearkin.estimators.base import NeighborsBase, keep_parameters, query
from nearkin.estimators.checks import read_mode, read_plain_weights, read_radius
from nearkin.estimators.sharding import chunkwise
from nearkin.estimators.supervised import VotingBase
from nearkin.estimators.tasks import ClassifierBase, RegressorBase
from nearkin.search import Index, LeftOut, Neighbourhood
from nearkin.search.listing import Lists, rows_within
from nearkin.storage.fields import stored
from nearkin.voting import EVERYONE, Tally, Weighting, in_order, tallies


class RadiusNeighborsMixin(NeighborsBase):
    """The methods of an estimator that has a radius."""

    radius: float

    @query
    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: float | ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
        *,
        where: ArrayLike | None = None,
    ) -> Any:
        """Find the training rows at a distance of at most `radius`.

        A result that would not fit in memory is refused, early, with a ValueError.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            By default the training rows, none of which is then its own neighbour.
        radius : float or array-like of shape (n_queries,), optional
            By default the estimator's own.
        return_distance : bool, default=True
        sort_results : bool, default=False
            Order each list by (distance, row), and not by row alone. It needs `return_distance`.
        where : boolean array-like, optional
            Search only the training rows that it allows. It has an entry for each row number.

        Returns
        -------
        distances : ndarray of shape (n_queries,), of arrays
            Only if `return_distance`.
        rows : ndarray of shape (n_queries,), of arrays
        """
        if sort_results and not return_distance:
            raise InputError("To sort results by distance, return_distance must be True.")
        starts, distances, rows = self._within(X, radius, where, by_row=not sort_results)

        def split(flat: NDArray) -> NDArray:
            return np.fromiter((flat[a:b] for a, b in pairwise(starts.tolist())), object)

        return (split(distances), split(rows)) if return_distance else split(rows)

    @query
    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
        *,
        where: ArrayLike | None = None,
    ) -> Any:
        """`radius_neighbors` as a sparse CSR matrix, with a column for each row number.

        It holds ones or, if `mode` is "distance", the distances. Each row's entries are stored
        nearest first, as a `metric="precomputed"` step wants them, whatever `sort_results` says.
        """
        return self._graph(read_mode(mode), self._within(X, radius, where))

    def _within(self, X: ArrayLike | None, radius: Any, where: Any, by_row: bool = False) -> Lists:
        queries = self._queries(X)
        n = self.n_samples_fit_ if isinstance(queries, LeftOut) else queries.shape[0]
        radius = read_radius(self.radius if radius is None else radius, n)
        return rows_within(self._among(where), queries, radius, by_row)


class _GivenRadius(RadiusNeighborsMixin, VotingBase):
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the training rows. The parameters are as for `KNeighborsClassifier`."""
        X = self._learn(X, y, sample_weight, None)
        read_radius(self.radius)
        self._setting = self._given_setting()
        self._weighting()
        self._rebuild(X)
        return self

    def _weighting(self) -> Weighting:
        return Weighting(read_plain_weights(self.weights), ties=self.ties)

    def _vote_within(self, X: ArrayLike | None, read: Callable[[Tally], NDArray]) -> NDArray:
        """What `read` takes from each query's vote. Neighbours are counted, and never kept."""
        queries, weighting = self._queries(X), self._weighting()
        batch_of = self._index.batcher(queries)

        def count(near: Neighbourhood) -> list[tuple[NDArray, NDArray]]:
            parts = tallies(batch_of(near), EVERYONE, weighting)
            return [(part, read(tally)[:, 0]) for part, tally in parts]

        batches = self._index.index.within(queries, read_radius(self.radius), count)
        return in_order(part for batch in batches for part in batch)


@stored("RadiusNeighborsClassifier")
class RadiusNeighborsClassifier(_GivenRadius, ClassifierBase):
    """Predict the class that the rows within a radius vote for.

    Parameters
    ----------
    radius : float, default=1.0
    weights : {"uniform", "distance"} or callable, default="uniform"
        A callable turns a (n_queries, n_neighbours) array of distances into weights. Each call
        is about queries that have the same number of neighbours.
    outlier_label : label, list with a label for each target, or "most_frequent", optional
        The prediction for a query with no neighbours. By default such a query is an error.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, ties
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    outlier_label_ : list with a label for each target, or None

    Examples
    --------
    >>> model = RadiusNeighborsClassifier(1.5, outlier_label="most_frequent")
    >>> model.fit([[0.0], [1.0], [5.0]], ["a", "a", "b"]).predict([[4.0], [99.0]]).tolist()
    ['b', 'a']
    """

    class_weight = class_prior = None

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: str | Callable | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str | Callable = "minkowski",
        outlier_label: Any = None,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
    ) -> None:
        keep_parameters(self, locals())

    @chunkwise
    @query
    def predict(self, X: ArrayLike | None) -> NDArray:
        """Predict each row of X or, if X is None, each training row with itself left out."""
        winners = self._vote_within(X, self._codec.decide)
        predictions, alone = self._codec.decode(winners), winners[:, 0] < 0
        if alone.any():
            predictions[alone] = self._outlier_labels(alone)
        return predictions

    @chunkwise
    @query
    def predict_proba(self, X: ArrayLike | None) -> Any:
        """The share of each of `classes_`. A query with no neighbours gives all to its label."""
        means = self._vote_within(X, lambda tally: tally.means)
        if (alone := np.isnan(means[:, 0])).any():
            pairs = zip(self._codec.classes, self._outlier_labels(alone), strict=True)
            means[alone] = np.concatenate([classes == label for classes, label in pairs])
        return self._codec.split(means)

    def _rebuild(self, X: NDArray | Index) -> None:
        super()._rebuild(X)
        self._updated()

    def _updated(self) -> None:
        self.outlier_label_ = None if self.outlier_label is None else self._read_outlier_label()

    def _read_outlier_label(self) -> list:
        given, targets = self.outlier_label, self._codec.classes
        if isinstance(given, str) and given == "most_frequent":
            sizes = np.split(self._index.outputs.sizes, self._codec.firsts[1:])
            return [each[own.argmax()] for each, own in zip(targets, sizes, strict=True)]
        labels = list(given) if np.ndim(given) else [given] * len(targets)
        if len(labels) != len(targets):
            raise InputError(f"outlier_label has {len(labels)} labels for {len(targets)} targets.")
        for classes, label in zip(targets, labels, strict=True):
            if np.ndim(label) or np.append(classes, label).dtype != classes.dtype:
                raise TypeError(
                    f"The outlier_label {label!r} does not fit among classes of type "
                    f"{classes.dtype}: {classes}."
                )
        return labels

    def _outlier_labels(self, alone: NDArray[np.bool_]) -> list:
        if self.outlier_label_ is None:
            raise InputError(
                f"No neighbors found within a radius of {self.radius} for {_rows(alone)}. Use a "
                "larger radius, or name their class as outlier_label."
            )
        for classes, label in zip(self._codec.classes, self.outlier_label_, strict=True):
            if label not in classes:
                message = f"Outlier label {label} is not in training classes, so every class has "
                warnings.warn(f"{message}probability 0 for {_rows(alone)}.", stacklevel=3)
        return self.outlier_label_


@stored("RadiusNeighborsRegressor")
class RadiusNeighborsRegressor(_GivenRadius, RegressorBase):
    """Predict the weighted mean of the targets of the rows within a radius.

    Parameters
    ----------
    radius, weights, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `RadiusNeighborsClassifier`.

    Examples
    --------
    >>> RadiusNeighborsRegressor(1.5).fit([[0.0], [1.0], [5.0]], [10, 20, 90]).predict([[0.5]])
    array([15.])
    """

    ties = "share"  # Nothing ties in a mean of all the neighbours.

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: str | Callable | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str | Callable = "minkowski",
        metric_params: dict | None = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    @chunkwise
    @query
    def predict(self, X: ArrayLike | None) -> NDArray:
        """As for the classifier. A query with no neighbours gets NaN, and a warning."""
        means = self._vote_within(X, self._codec.decide)
        if (alone := np.isnan(means[:, 0])).any():
            message = f"There are no neighbors within a radius of {self.radius} for {_rows(alone)}"
            warnings.warn(f"{message}: predicting NaN.", stacklevel=2)
        return self._codec.decode(means)


def _rows(chosen: NDArray[np.bool_]) -> str:
    others = np.count_nonzero(chosen) - 1
    return f"row {errors.row(chosen.argmax())}" + (f" (and {others} more)" if others else "")
