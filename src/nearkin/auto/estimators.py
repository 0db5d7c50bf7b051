"""The automatic models for classes and for numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.base import AutoKNN
from nearkin.errors import InputError
from nearkin.estimators.base import keep_parameters, query
from nearkin.estimators.sharding import chunkwise
from nearkin.estimators.targets import ClassCodec, NumberCodec
from nearkin.estimators.tasks import Classifier, Regressor
from nearkin.evaluation.label_issues import Suspects
from nearkin.storage.fields import stored
from nearkin.tables import TableEncoder


@stored("AutoKNNClassifier")
class AutoKNNClassifier(Classifier, AutoKNN):
    """Classify the rows of a raw table by their neighbours, learning the distance and k.

    Parameters
    ----------
    encoder : TableEncoder, default=None
        How to read the columns. It is cloned. The default is `TableEncoder(scale=False)`: the model
        scales the columns itself, and takes cosines of the values as given.
    n_neighbors : int, default=None
        Fix k, and choose only the distance.
    class_weight : "balanced" or mapping, default=None
        Multiplies each class's votes and errors. Probabilities are then those of a table in which
        the classes are that much more common.
    n_jobs : int, default=None
        Threads. None uses the cores available. The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    scoring_ : str
        "balanced_accuracy" with balanced weights, and otherwise "accuracy".
    score_, score_error_ : float
        That score on held-out rows, and its standard error.
    left_out_rows_, left_out_ : ndarray of shapes (rows,) and (rows, classes)
        Those training rows (a sample, in a large table) and their held-out probabilities.
    choice_ : list of str
        Each space in the blend, in words.
    n_neighbors_ : int
        The middle k of the blend, by share of the vote.
    k_curve_ : (ks, errors)
        The held-out error rate of a plain vote in the main space.
    importances_ : dict
        Each column's share of the importance, largest first.
    feature_importances_ : ndarray of shape (columns,)
        The same in the order of X, with 0 for a column that is left out.
    encoder_ : TableEncoder

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from nearkin import AutoKNNClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> AutoKNNClassifier().fit(X, y).score_ > 0.95
    True
    """

    class_weight: Any

    def __init__(
        self,
        *,
        encoder: TableEncoder | None = None,
        n_neighbors: int | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    @property
    def classes_(self) -> NDArray:
        return np.asarray(self.pipeline_.classes)

    @chunkwise
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """(rows, classes) calibrated probabilities, in the order of `classes_`."""
        return self._estimate(X)

    @chunkwise
    def predict_set(self, X: Any, coverage: float = 0.9) -> NDArray[np.bool_]:
        """(rows, classes) conformal sets, which hold the true class for `coverage` of new rows."""
        return self._conformal(X, coverage)

    @query
    def suspect_labels(self) -> Suspects:
        """The training rows whose neighbours confidently disagree with them, worst first.

        A table so large that `fit` scored a sample is searched in full now.
        """
        found = self.pipeline_.suspects()
        return found._replace(rows=self.pipeline_.history.numbers_at(found.rows))

    def _read(self, y: NDArray, n_rows: int) -> tuple[NDArray | None, NDArray, Any]:
        codec, encoded = ClassCodec.learn(y, n_rows)
        (classes,), class_weight = codec.classes, self.class_weight
        if len(classes) < 2:
            raise InputError(f"y has only one class, {classes[0]}: there is nothing to learn.")
        factors = codec.weighted(encoded, None, class_weight, None).factors
        if factors is not None and not isinstance(class_weight, str):
            class_weight = dict(enumerate(factors))
        return classes, encoded[:, 0], class_weight


@stored("AutoKNNRegressor")
class AutoKNNRegressor(Regressor, AutoKNN):
    """Predict a number from the neighbours of a raw table's rows, learning the distance and k.

    Parameters
    ----------
    encoder, n_neighbors, n_jobs
        As for `AutoKNNClassifier`.

    Attributes
    ----------
    scoring_ : str
        "neg_mean_squared_error".
    score_, score_error_ : float
        That score on held-out rows, and its standard error.
    left_out_rows_, left_out_ : ndarray of shape (rows,)
        Those training rows (a sample, in a large table) and their held-out predictions.
    k_curve_ : (ks, errors)
        The held-out root mean squared error of a plain vote in the main space.
    choice_, n_neighbors_, importances_, feature_importances_, encoder_
        As for `AutoKNNClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from nearkin import AutoKNNRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> AutoKNNRegressor().fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        *,
        encoder: TableEncoder | None = None,
        n_neighbors: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    @chunkwise
    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """(rows, 2) ends of conformal intervals, which hold the truth for `coverage` of rows."""
        return self._conformal(X, coverage)

    def _read(self, y: NDArray, n_rows: int) -> tuple[NDArray | None, NDArray, Any]:
        return None, NumberCodec.learn(y, n_rows)[1][:, 0], None
