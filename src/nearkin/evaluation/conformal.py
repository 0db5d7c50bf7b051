"""Sets of classes and intervals of numbers that hold the truth a stated share of the time.

This is conformal prediction. Both keep a nonconformity score of each held-out row's target. A new
row gets every answer that scores no worse than the asked share of those. The promise holds on
average, over new rows that are drawn like the training rows.
"""

from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, option
from nearkin.storage.fields import stored

SPREAD_FLOOR = 0.5
"""This share of the mean spread is added to each, since a few neighbours can agree by chance."""


@stored("sets")
class Sets(NamedTuple):
    """Conformal sets of classes. A set always holds the predicted class."""

    scores: NDArray[np.float64]
    """(left-out rows,) ascending."""

    @classmethod
    def of(cls, probabilities: NDArray, codes: NDArray) -> Self:
        """From left-out (rows, classes) `probabilities` and each row's true class."""
        return cls(np.sort(_nonconformity(probabilities)[np.arange(len(codes)), codes]))

    def predict(self, probabilities: NDArray, coverage: float) -> NDArray[np.bool_]:
        """(rows, classes) whether each class is in each row's set."""
        return _nonconformity(probabilities) <= _threshold(self.scores, coverage)


@stored("intervals")
class Intervals(NamedTuple):
    """Conformal intervals around predicted numbers, wider where the neighbours disagree."""

    scores: NDArray[np.float64]
    """(left-out rows,) ascending errors, each in units of its row's spread plus `floor`."""
    floor: float

    @classmethod
    def of(cls, y: NDArray, predicted: NDArray, spreads: NDArray) -> Self:
        """From the true numbers of left-out rows, their predictions and their `spread`."""
        floor = float(SPREAD_FLOOR * spreads.mean() or np.std(y) or 1.0)
        return cls(np.sort(np.abs(y - predicted) / (spreads + floor)), floor)

    def predict(self, predicted: NDArray, spreads: NDArray, coverage: float) -> NDArray[np.float64]:
        """(rows, 2) ends. They are infinite if too few rows were left out to promise so much."""
        reach = _threshold(self.scores, coverage) * (spreads + self.floor)
        return np.column_stack([predicted - reach, predicted + reach])


def _nonconformity(probabilities: NDArray) -> NDArray[np.float64]:
    scores = 1.0 - probabilities
    scores[np.arange(len(scores)), probabilities.argmax(axis=1)] = 0
    return scores


def check_coverage(coverage: float) -> None:
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise InputError(
            f"{option('coverage')} must lie between 0 and 1, such as 0.9, not {coverage!r}."
        )


def _threshold(scores: NDArray, coverage: float) -> float:
    check_coverage(coverage)
    # The new row is counted among the others. Rounding keeps 0.9 x 10 from becoming a tenth row.
    rank = max(1, int(np.ceil(round((len(scores) + 1) * float(coverage), 9))))
    return scores[rank - 1] if rank <= len(scores) else np.inf
