"""The estimators that are told their k."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from nearkin.estimators.base import KNeighborsMixin, keep_parameters
from nearkin.estimators.predictor import VotingPredictor
from nearkin.estimators.radius import RadiusNeighborsMixin
from nearkin.estimators.settings import Setting
from nearkin.estimators.tasks import ClassifierAtK, RegressorBase
from nearkin.estimators.updates import UpdatableSearch
from nearkin.search import Index
from nearkin.storage.fields import stored


@stored("NearestNeighbors")
class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, UpdatableSearch):
    """Exact search for the nearest rows.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    algorithm : str, default="auto"
        A hint for the index. It never changes an answer.
    leaf_size : int, default=30
        Accepted for scikit-learn's sake; the index chooses its own.
    metric : str or callable, default="minkowski"
        Any that scikit-learn's neighbours take, "precomputed" included; "gower"; or
        "inner_product", under which the distance is minus the product.
    p : float, default=2
        Minkowski's power: 1 is Manhattan and 2 Euclidean.
    metric_params : dict, optional
        Those of the metric. `{"w": weights}` weighs the features.
    n_jobs : int, optional
        The most threads to use. By default, all the cores available.
    recall : float, optional
        Search approximately where that is quicker, and find at least this share of the k nearest
        rows on average. `recall_` is the share that `fit` measured. Distances stay exact.
    copy : bool, default=True
        If False, `fit` may search X where it lies, such as in a mapped .npy file that is larger
        than memory. X must then never change.

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0.0], [1.0], [5.0]])
    >>> distances, rows = model.kneighbors([[4.0]])
    >>> distances.tolist(), rows.tolist()
    ([[1.0, 3.0]], [[2, 1]])
    """

    _can_shard = True

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | Callable = "minkowski",
        p: float = 2,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        copy: bool = True,
        recall: float | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Index a copy of X, of shape (n_rows, n_features). `y` is ignored."""
        self._fit_unsupervised(X)
        if self.n_neighbors is not None:
            self._set_effort()
        return self


class _GivenK(VotingPredictor):
    _can_shard = True

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the training rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's vote. A row of weight 0 is nobody's neighbour.
        """
        X = self._learn(X, y, sample_weight, None)
        self._k()
        self._setting = self._given_setting(self.weights, self.temperature)
        self._setting.weighting(self.ties)  # refuse bad weights before the rows are indexed
        self._rebuild(X)
        self._set_effort()
        return self

    def _rebuild(self, X: NDArray | Index) -> None:
        self._had_no_temperature = self.temperature is None
        super()._rebuild(X)

    def _updated(self) -> None:
        """A default temperature is that of the rows as they are now, once a vote needs it."""
        self._setting = self._setting._replace(temperature=self.temperature)
        self._had_no_temperature = self.temperature is None

    def _vote_setting(self) -> Setting:
        """As in scikit-learn, the weights may be changed without fitting again."""
        setting, same_weights = self._setting, self.weights == self._setting.weights
        if same_weights and self.temperature is None and self._had_no_temperature:
            return setting.scaled_to(self._index)
        return Setting(*setting[:3], self.weights, self.temperature).scaled_to(self._index)


@stored("KNeighborsClassifier")
class KNeighborsClassifier(_GivenK, ClassifierAtK):
    """Predict the class that the k nearest rows vote for.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance", "tapered", "exponential"} or callable, default="uniform"
        How much a neighbour at distance d counts: 1; 1/d; (1 - d/h)^2, where h is the first
        distance beyond the neighbours; or exp(-d / temperature). A callable turns a
        (n_queries, k) array of distances into weights.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, copy, recall
        As for `NearestNeighbors`.
    ties : {"share", "first"}, default="share"
        With "share", all rows tied at the k-th distance share the votes that are left, and a
        split vote goes to the nearer class, then the larger. "first" takes the lowest rows and
        the lowest label, as scikit-learn does.
    temperature : float, optional
        For exponential weights. By default 0.07 under cosine, and otherwise the typical step
        from a row's 1st neighbour to its 10th.
    class_weight : "balanced" or mapping, optional
        Multiplies the votes of each class. "balanced" votes as if all were equally common.
    class_prior : mapping or array-like of shape (n_classes,), optional
        How common the classes will be among the queries, if not as in the training rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_, feature_names_in_, n_samples_fit_
        As in scikit-learn.

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0.0], [1.0], [2.0], [9.0]], ["a", "a", "b", "b"])
    >>> model.predict([[1.5]]).tolist(), model.predict_proba([[1.5]]).round(2).tolist()
    (['a'], [[0.67, 0.33]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str | Callable = "minkowski",
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        temperature: float | None = None,
        class_weight: Any = None,
        class_prior: Any = None,
        copy: bool = True,
        recall: float | None = None,
    ) -> None:
        keep_parameters(self, locals())


@stored("KNeighborsRegressor")
class KNeighborsRegressor(_GivenK, RegressorBase):
    """Predict the weighted mean of the k nearest rows' targets.

    Parameters
    ----------
    n_neighbors, weights, algorithm, leaf_size, p, metric, metric_params, n_jobs, ties, temperature
        As for `KNeighborsClassifier`.
    copy, recall
        As for `NearestNeighbors`.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0.0], [1.0], [5.0]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str | Callable = "minkowski",
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        temperature: float | None = None,
        copy: bool = True,
        recall: float | None = None,
    ) -> None:
        keep_parameters(self, locals())
