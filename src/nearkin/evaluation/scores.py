"""Scores of predictions that are already made, and their standard errors."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from nearkin.errors import InputError

ONE_SIDED = (
    "average_precision",
    "f1",
    "jaccard",
    "neg_negative_likelihood_ratio",
    "positive_likelihood_ratio",
    "precision",
    "recall",
)
"""The scorers of two classes whose value depends on which is the positive one."""


def mean_and_error(
    values: NDArray, weights: NDArray | None = None, groups: NDArray | None = None
) -> tuple[float, float]:
    """A weighted mean and its standard error, where the rows of a group may err together."""
    weights = np.ones(len(values)) if weights is None else weights
    weights = weights / weights.sum()
    mean = np.sort(weights * values).sum()  # sorted, so that the order of the rows changes no bit
    deviations = weights * (values - mean)
    variance = _variance_of_sum(deviations)
    if groups is not None:  # a few groups may agree by chance, so they only ever widen the error
        sums = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
        variance = max(variance, _variance_of_sum(sums))
    return float(mean), float(np.sqrt(variance))


def row_weights(y: NDArray, weights: NDArray | None = None, *, balanced: bool) -> NDArray:
    """How much each row counts in an accuracy: if `balanced`, each class counts the same."""
    weights = np.ones(len(y)) if weights is None else weights
    members = np.unique(y, return_inverse=True)[1]
    return (
        weights / np.bincount(members, weights)[members].clip(min=1e-300) if balanced else weights
    )


def _variance_of_sum(deviations: NDArray) -> float:
    return float(np.sort(deviations**2).sum() * len(deviations) / max(len(deviations) - 1, 1))


class Replay(BaseEstimator):
    """What a scikit-learn scorer takes for an estimator. It repeats predictions made elsewhere.

    The two arguments are functions of X. A regressor has neither `probabilities` nor `classes`.
    """

    def __init__(
        self, predictions: Callable, probabilities: Callable | None = None, classes: Any = None
    ) -> None:
        self.predictions, self.probabilities = predictions, probabilities
        self.classes = self.classes_ = classes

    def predict(self, X: Any) -> NDArray:
        return self.predictions(X)

    def predict_proba(self, X: Any) -> Any:
        if self.probabilities is None:
            raise InputError("This scorer needs class probabilities, which a regressor lacks.")
        return self.probabilities(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        usual = RegressorMixin if self.classes is None else ClassifierMixin
        return usual.score(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags


def decisions(values: NDArray) -> NDArray:
    """The likeliest class under (rows, classes) probabilities, or the numbers themselves."""
    return values.argmax(axis=1) if values.ndim == 2 else values


def positive_class(y: NDArray) -> int:
    """Of two classes, the one that every score and threshold is about: the rarer in training."""
    return int(np.sum(y == 1) <= np.sum(y == 0))


def scorer_about(scoring: str, positive: int | None) -> Any:
    """The scorer of this name, about the `positive` of two classes. scikit-learn's are about 1."""
    return partial(_about_class_0, scoring) if positive == 0 and scoring in ONE_SIDED else scoring


def _about_class_0(scoring: str, model: Any, X: Any, y: NDArray, sample_weight: Any = None) -> Any:
    from sklearn.metrics import get_scorer

    turned = Replay(
        lambda X: 1 - model.predict(X), lambda X: model.predict_proba(X)[:, ::-1], np.arange(2)
    )
    return get_scorer(scoring)(turned, X, np.where(y < 0, y, 1 - y), sample_weight=sample_weight)


def score_of(
    scoring: Any,
    truth: NDArray,
    values: NDArray,
    weights: NDArray | None = None,
    decided: NDArray | None = None,
) -> float | None:
    """A scikit-learn scorer's value on probabilities or numbers, or None where it is undefined."""
    from sklearn.metrics import get_scorer  # slow to import

    replay = Replay(lambda _: decisions(values) if decided is None else decided)
    if values.ndim == 2:
        replay = Replay(replay.predictions, lambda _: values, np.arange(values.shape[1]))
    try:
        with warnings.catch_warnings(action="ignore"):
            value = float(get_scorer(scoring)(replay, None, truth, sample_weight=weights))
    except ValueError:  # as when a scorer of probabilities finds a class with no rows
        return None
    return value if np.isfinite(value) else None
