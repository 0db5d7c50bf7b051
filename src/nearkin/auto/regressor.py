"""The automatic model for numbers."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from nearkin.auto.base import AutoKNN, mean_and_error
from nearkin.auto.examples import Examples
from nearkin.estimators.checks import label_array, read_numbers
from nearkin.estimators.sharding import chunkwise
from nearkin.evaluation.conformal import Intervals
from nearkin.tables import TableEncoder


class AutoKNNRegressor(RegressorMixin, AutoKNN):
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
        That score on left-out rows, and its standard error.
    left_out_rows_, left_out_ : ndarray of shape (rows,)
        Those training rows (a sample, in a large table) and their left-out predictions.
    k_curve_ : (ks, errors)
        The left-out root mean squared error of a plain vote in the main space.
    choice_, n_neighbors_, importances_, encoder_
        As for `AutoKNNClassifier`.
    """

    def __init__(
        self,
        *,
        encoder: TableEncoder | None = None,
        n_neighbors: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from a data frame or array. Rows of one of `groups` are left out together."""
        self._fit(X, y, groups)
        return self

    @chunkwise
    def predict(self, X: Any) -> NDArray[np.float64]:
        """The predicted number for each row."""
        return self._predicted(self._answer(X))

    @chunkwise
    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """(rows, 2) ends of intervals that hold the true number for `coverage` of new rows."""
        answers = self._answer(X)
        return self.intervals_.predict(self._predicted(answers), self._spreads(answers), coverage)

    def _examples(self, X: NDArray, y: ArrayLike) -> Examples:
        numbers = read_numbers(column_or_1d(label_array(y), warn=True), len(X))
        # A power of two about the standard deviation: dividing by it and back loses nothing.
        ascending = np.sort(numbers)
        self._centre = float(ascending[len(numbers) // 2])
        self._unit = math.ldexp(1, math.frexp(ascending.std())[1])
        self.scoring_ = "neg_mean_squared_error"
        return Examples(X, self._as_learned(numbers, len(X)), 0, None, None)

    def _as_learned(self, y: ArrayLike, n_rows: int) -> NDArray:
        return (read_numbers(y, n_rows).ravel() - self._centre) / self._unit

    def _as_given(self, y: NDArray) -> NDArray:
        return y * self._unit + self._centre

    def _learn_from_left_out(self, answers: NDArray, probes: Examples, examples: Examples) -> None:
        y, predicted = self._as_given(probes.y), self._predicted(answers)
        self.intervals_ = Intervals.of(y, predicted, self._spreads(answers))
        scores = -((y - predicted) ** 2)
        self.score_, self.score_error_ = mean_and_error(scores, probes.weights(), probes.groups)

    def _spreads(self, answers: NDArray) -> NDArray[np.float64]:
        return np.sqrt(answers[:, 1]) * self._unit

    def _values(self, answers: NDArray) -> NDArray[np.float64]:
        return self._as_given(answers[:, 0])

    _predicted = _values

    def _conclude(self, answers: NDArray) -> tuple[NDArray, dict[str, NDArray]]:
        return self._predicted(answers), {}

    def _losses(self, votes: NDArray, y: NDArray) -> NDArray[np.float64]:
        return np.sqrt(((votes[..., 0] - y[:, None]) ** 2).mean(axis=0)) * self._unit

    def _score_in_words(self) -> str:
        root = math.sqrt(abs(self.score_))
        return f"Root mean squared error {root:.5g} ± {self.score_error_ / (2 * root or 1):.3g}"
