"""The automatic model for classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from nearkin.auto.base import AutoKNN, mean_and_error
from nearkin.auto.calibration import Calibration
from nearkin.auto.examples import Examples
from nearkin.errors import InputError
from nearkin.estimators.checks import label_array, read_labels
from nearkin.estimators.sharding import chunkwise
from nearkin.estimators.weights import class_factors
from nearkin.evaluation.conformal import Sets
from nearkin.evaluation.label_issues import Suspects, suspects
from nearkin.search import LeftOut, threads
from nearkin.tables import TableEncoder


class AutoKNNClassifier(ClassifierMixin, AutoKNN):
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
        That score on left-out rows, and its standard error.
    left_out_rows_, left_out_ : ndarray of shapes (rows,) and (rows, classes)
        Those training rows (a sample, in a large table) and their left-out probabilities.
    choice_ : list of str
        Each space in the blend, in words.
    n_neighbors_ : int
        The middle k of the blend, by share of the vote.
    k_curve_ : (ks, errors)
        The left-out error rate of a plain vote in the main space.
    importances_ : dict
        Each column's share of the importance, largest first.
    encoder_ : TableEncoder

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> AutoKNNClassifier().fit(X, y).score_ > 0.95
    True
    """

    def __init__(
        self,
        *,
        encoder: TableEncoder | None = None,
        n_neighbors: int | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.n_neighbors = n_neighbors
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from a data frame or array. Rows of one of `groups` are left out together."""
        self._fit(X, y, groups)
        return self

    @chunkwise
    def predict(self, X: Any) -> NDArray:
        """The likeliest class of each row."""
        return self._conclude(self._answer(X))[0]

    @chunkwise
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """(rows, classes) calibrated probabilities, in the order of `classes_`."""
        return self._predicted(self._answer(X))

    @chunkwise
    def predict_set(self, X: Any, coverage: float = 0.9) -> NDArray[np.bool_]:
        """(rows, classes) sets that hold the true class for at least `coverage` of new rows."""
        probabilities = self.predict_proba(X)
        return self.sets_.predict(probabilities, coverage)

    def suspect_labels(self) -> Suspects:
        """The training rows whose neighbours confidently disagree with them, worst first.

        A table so large that `fit` scored a sample is searched in full now.
        """
        check_is_fitted(self)
        examples, places = self._blend.examples, np.argsort(self._order)
        probabilities = self.left_out_
        if len(probabilities) < len(places):
            with threads.limit(self.n_jobs):
                probabilities = self._predicted(
                    self._blend.answer(LeftOut(places, examples.groups))
                )
        found = suspects(probabilities, examples.y[places])
        rows = self._order[places[found.rows]]
        return found._replace(rows=rows, suggested=self.classes_[found.suggested])

    def _examples(self, X: NDArray, y: ArrayLike) -> Examples:
        (self.classes_,), codes = read_labels(column_or_1d(label_array(y), warn=True), len(X))
        if len(self.classes_) < 2:
            raise InputError(
                f"y has only one class, {self.classes_[0]}: there is nothing to learn."
            )
        factors = class_factors(self.classes_, codes, None, self.class_weight)
        self.scoring_ = "balanced_accuracy" if isinstance(self.class_weight, str) else "accuracy"
        uneven = (factors / factors.max())[codes[:, 0]] if np.ptp(factors) else None
        return Examples(X, codes[:, 0], len(self.classes_), uneven, None)

    def _as_learned(self, y: ArrayLike, n_rows: int) -> NDArray:
        (labels,), codes = read_labels(y, n_rows)
        known = {label: code for code, label in enumerate(self.classes_.tolist())}
        return np.array([known.get(label, -1) for label in labels.tolist()])[codes[:, 0]]

    def _as_given(self, y: NDArray) -> NDArray:
        return self.classes_[y]

    def _learn_from_left_out(self, answers: NDArray, probes: Examples, examples: Examples) -> None:
        sizes = np.bincount(examples.y, examples.weights(), examples.n_classes)
        self._calibration = Calibration.of(answers, probes.y, probes.weights(), sizes / sizes.sum())
        probabilities = self._predicted(answers)
        self.sets_ = Sets.of(probabilities, probes.y)
        right = probabilities.argmax(axis=1) == probes.y
        self.score_, error = mean_and_error(right, self._scored(probes.y), probes.groups)
        self.score_error_ = max(error, 1 / (len(right) + 2))  # a flawless record is not certainty

    def _scored(self, y: NDArray) -> NDArray[np.float64]:
        """How much each row counts in the score."""
        _, members, sizes = np.unique(y, return_inverse=True, return_counts=True)
        return 1 / sizes[members] if self.scoring_ == "balanced_accuracy" else np.ones(len(y))

    def _values(self, answers: NDArray) -> NDArray[np.float64]:
        return answers

    def _predicted(self, answers: NDArray) -> NDArray[np.float64]:
        return self._calibration.apply(answers)

    def _conclude(self, answers: NDArray) -> tuple[NDArray, dict[str, NDArray]]:
        probabilities = self._predicted(answers)
        return self.classes_[probabilities.argmax(axis=1)], {"calibration": probabilities}

    def _losses(self, votes: NDArray, y: NDArray) -> NDArray[np.float64]:
        return np.average(votes.argmax(axis=2) != y[:, None], axis=0, weights=self._scored(y))

    def _score_in_words(self) -> str:
        name = self.scoring_.replace("_", " ").capitalize()
        return f"{name} {self.score_:.1%} ± {self.score_error_:.1%}"
