"""The two kinds of target, classes and numbers: how each becomes ballots, and comes back."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from nearkin.errors import InputError
from nearkin.estimators.checks import read_labels, read_numbers
from nearkin.estimators.sharding import chunkwise, gathering, looked_up
from nearkin.estimators.supervised import VotingAtK, VotingBase
from nearkin.estimators.weights import class_factors
from nearkin.voting import UNSEEN, EncodedTargets, Tally


class ClassifierBase(ClassifierMixin, VotingBase):
    """Rows vote for classes."""

    class_prior: Any
    class_weight: Any

    _default_scoring = "accuracy"
    _classes: list[NDArray]

    score = gathering(ClassifierMixin.score)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        """The sorted classes: an array, or with several targets a list of arrays."""
        return self._classes if self.outputs_2d_ else self._classes[0]

    @property
    def outputs_2d_(self) -> bool:
        """Whether there are several targets."""
        return len(self._classes) > 1

    def _learn_targets(self, y: ArrayLike, n_rows: int) -> None:
        self._classes, self._y = read_labels(y, n_rows)
        if not self.outputs_2d_ and np.asarray(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected: use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        self._factors = None
        if self.class_weight is not None or self.class_prior is not None:
            self._factors = np.concatenate(
                [
                    class_factors(classes, codes, self._row_weights, weight, prior)
                    for classes, codes, weight, prior in zip(
                        self._classes,
                        self._y.T,
                        self._for_each_target("class_weight"),
                        self._for_each_target("class_prior"),
                        strict=True,
                    )
                ]
            )
            factors = self._class_weights(self._own_truth())
            self._row_weights = (
                factors if self._row_weights is None else factors * self._row_weights
            )
            if not np.any(self._row_weights):
                raise InputError(
                    "Sample and class weights together give every row a weight of zero."
                )

    def _for_each_target(self, name: str) -> list:
        value, n_targets = getattr(self, name), len(self._classes)
        if n_targets == 1 or not isinstance(value, list | tuple):
            return [value] * n_targets
        if len(value) != n_targets:
            raise InputError(f"{name} lists {len(value)} targets, but y has {n_targets}.")
        return list(value)

    def _class_weights(self, truth: NDArray) -> Any:
        if self._factors is None:
            return None
        known = self._factors[truth.clip(min=0)]
        return np.where(truth == UNSEEN, self._factors.mean(), known).prod(axis=1)

    def _firsts(self) -> NDArray[np.int64]:
        """The first ballot column of each target."""
        return np.cumsum([0, *map(len, self._classes[:-1])])

    def _own_truth(self) -> NDArray:
        return self._y + self._firsts()

    def _encoded_targets(self) -> EncodedTargets:
        return EncodedTargets.of_classes(self._y, [*map(len, self._classes)], self._row_weights)

    def _truth(self, y: ArrayLike, n_rows: int) -> NDArray:
        found, truth = read_labels(y, n_rows)
        self._check_targets(len(found))
        for target, (classes, first) in enumerate(zip(self._classes, self._firsts(), strict=True)):
            column_of = {label: first + i for i, label in enumerate(classes.tolist())}
            columns = np.array([column_of.get(label, UNSEEN) for label in found[target].tolist()])
            if (columns == UNSEEN).all():
                raise InputError(f"None of the labels {found[target]} is a class of {classes}.")
            truth[:, target] = columns[truth[:, target]]
        return truth

    @staticmethod
    def _decisions(tally: Tally) -> NDArray:
        return tally.winners

    def _predictions(self, decisions: NDArray) -> NDArray:
        labels = np.concatenate(self._classes) if self.outputs_2d_ else self._classes[0]
        return looked_up(labels, decisions if self.outputs_2d_ else decisions[:, 0])

    def _probabilities(self, means: NDArray) -> Any:
        if not self.outputs_2d_:
            return means
        return [means[:, a:b] for a, b in pairwise([*self._firsts(), None])]


class ClassifierAtK(ClassifierBase, VotingAtK):
    """The k nearest rows vote for classes."""

    @chunkwise
    def predict_proba(self, X: ArrayLike | None) -> Any:
        """The probability of each of `classes_`. `predict` is always its argmax.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or with several targets a list of them
        """
        return self._probabilities(self._vote(self._queries(X), None, _means))

    def predict_proba_left_out(self, k: int | None = None, groups: ArrayLike | None = None) -> Any:
        """The probabilities behind `predict_left_out`."""
        return self._probabilities(self._vote(self._without(groups), k, _means))


class RegressorBase(RegressorMixin, VotingBase):
    """Rows vote with their numbers."""

    _default_scoring = "neg_mean_squared_error"

    score = gathering(RegressorMixin.score)

    def _learn_targets(self, y: ArrayLike, n_rows: int) -> None:
        numbers = read_numbers(y, n_rows)
        self._y, self._flat = numbers.reshape(n_rows, -1), numbers.ndim == 1

    def _encoded_targets(self) -> EncodedTargets:
        return EncodedTargets.of_numbers(self._y, self._row_weights)

    def _truth(self, y: ArrayLike, n_rows: int) -> NDArray:
        truth = read_numbers(y, n_rows).reshape(n_rows, -1)
        self._check_targets(truth.shape[1])
        return truth

    @staticmethod
    def _decisions(tally: Tally) -> NDArray:
        return tally.means

    def _predictions(self, decisions: NDArray) -> NDArray:
        return decisions[:, 0] if self._flat else decisions


def _means(tally: Tally) -> NDArray:
    return tally.means
