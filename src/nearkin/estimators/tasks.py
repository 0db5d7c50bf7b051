"""What classifiers and regressors each add to the vote: their codec, score and `partial_fit`."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from nearkin.estimators.base import query
from nearkin.estimators.predictor import VotingPredictor
from nearkin.estimators.sharding import chunkwise, with_predictions
from nearkin.estimators.targets import ClassCodec, Codec, NumberCodec
from nearkin.estimators.updates import UpdatableVote
from nearkin.voting import Tally


class Classifier(ClassifierMixin):
    """scikit-learn's mixin, with a `score` that takes Dask collections too."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict(X)`."""
        from sklearn.metrics import accuracy_score

        predictions, y, sample_weight = with_predictions(self, X, y, sample_weight)
        return accuracy_score(y, predictions, sample_weight=sample_weight)


class Regressor(RegressorMixin):
    """scikit-learn's mixin, with a `score` that takes Dask collections too."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² of `predict(X)`."""
        from sklearn.metrics import r2_score

        predictions, y, sample_weight = with_predictions(self, X, y, sample_weight)
        return r2_score(y, predictions, sample_weight=sample_weight)


class ClassifierBase(Classifier, UpdatableVote):
    """Rows vote for classes."""

    class_prior: Any
    class_weight: Any

    _codec: ClassCodec

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        """The sorted classes: an array, or with several targets a list of arrays."""
        return self._codec.classes if self.outputs_2d_ else self._codec.classes[0]

    @property
    def outputs_2d_(self) -> bool:
        """Whether there are several targets."""
        return self._codec.n_targets > 1

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows, which take the next row numbers; or `fit`, if there are none yet.

        Whatever `fit` chose or inferred stays as it is.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            A new label becomes a new class.
        classes : array-like, optional
            Labels that are to be in `classes_` even before they have rows.
        sample_weight : array-like of shape (n_rows,), optional
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def _weighted(self, codec: Any, kept: NDArray[np.bool_]) -> Codec:
        weights = None if self._sample_weight is None else self._sample_weight[kept]
        return codec.weighted(self._y[kept], weights, self.class_weight, self.class_prior)

    def _weights_follow_counts(self) -> bool:
        return self.class_prior is not None or isinstance(self.class_weight, str | list | tuple)

    def _learn_codec(
        self, y: ArrayLike, n_rows: int, sample_weight: NDArray | None
    ) -> tuple[ClassCodec, NDArray]:
        codec, encoded = ClassCodec.learn(y, n_rows)
        if codec.n_targets == 1 and np.asarray(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected: use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        return codec.weighted(encoded, sample_weight, self.class_weight, self.class_prior), encoded


class ClassifierAtK(ClassifierBase, VotingPredictor):
    """The k nearest rows vote for classes."""

    @chunkwise
    @query
    def predict_proba(self, X: ArrayLike | None) -> Any:
        """The probability of each of `classes_`. `predict` is always its argmax.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or with several targets a list of them
        """
        return self._codec.split(self._vote(self._queries(X), None, _means))

    @query
    def predict_proba_left_out(self, k: int | None = None, groups: ArrayLike | None = None) -> Any:
        """The probabilities behind `predict_left_out`."""
        return self._codec.split(self._vote(self._without(groups), k, _means))


class RegressorBase(Regressor, UpdatableVote):
    """Rows vote with their numbers."""

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows, which take the next row numbers; or `fit`, if there are none yet.

        Whatever `fit` chose stays as it is.
        """
        return self._partial_fit(X, y, sample_weight)

    def _learn_codec(
        self, y: ArrayLike, n_rows: int, sample_weight: NDArray | None
    ) -> tuple[NumberCodec, NDArray]:
        return NumberCodec.learn(y, n_rows)


def _means(tally: Tally) -> NDArray:
    return tally.means
