"""Sets of classes and intervals of numbers that hold the truth a stated share of the time.

Both remember how surprising each training row's target was while the row was left out. A new row
gets every answer that is no more surprising than the asked share of those. The promise holds on
average, over new rows that are drawn like the training rows.
"""

from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.voting import Shares

SPREAD_FLOOR = 0.5
"""This share of the mean spread is added to each, since a few neighbours can agree by chance."""


class Sets(NamedTuple):
    """Conformal sets of classes. A set always holds the predicted class."""

    surprises: NDArray[np.float64]
    """(left-out rows,) ascending."""

    @classmethod
    def of(cls, probabilities: NDArray, codes: NDArray) -> Self:
        """From left-out (rows, classes) `probabilities` and each row's true class."""
        return cls(np.sort(_surprises(probabilities)[np.arange(len(codes)), codes]))

    def predict(self, probabilities: NDArray, coverage: float) -> NDArray[np.bool_]:
        """(rows, classes) whether each class is in each row's set."""
        return _surprises(probabilities) <= _threshold(self.surprises, coverage)


class Intervals(NamedTuple):
    """Conformal intervals around predicted numbers, wider where the neighbours disagree."""

    surprises: NDArray[np.float64]
    """(left-out rows,) ascending errors, each in units of its row's spread plus `floor`."""
    floor: NDArray[np.float64]
    """A single number."""

    @classmethod
    def of(cls, y: NDArray, predicted: NDArray, spreads: NDArray) -> Self:
        """From the true numbers of left-out rows, their predictions and their `spread`."""
        floor = np.array(SPREAD_FLOOR * spreads.mean() or np.std(y) or 1.0)
        return cls(np.sort(np.abs(y - predicted) / (spreads + floor)), floor)

    def predict(self, predicted: NDArray, spreads: NDArray, coverage: float) -> NDArray[np.float64]:
        """(rows, 2) ends. They are infinite if too few rows were left out to promise so much."""
        reach = _threshold(self.surprises, coverage) * (spreads + self.floor)
        return np.column_stack([predicted - reach, predicted + reach])


def spread(shares: Shares, y: NDArray) -> NDArray[np.float64]:
    """(queries,) the standard deviation of the neighbours' targets, weighted by their shares."""
    firsts, targets = shares.starts[:-1], y[shares.rows]
    means = np.add.reduceat(shares.shares * targets, firsts)
    gaps = targets - means.repeat(np.diff(shares.starts))
    return np.sqrt(np.add.reduceat(shares.shares * gaps**2, firsts))


def _surprises(probabilities: NDArray) -> NDArray[np.float64]:
    surprises = 1.0 - probabilities
    surprises[np.arange(len(surprises)), probabilities.argmax(axis=1)] = 0
    return surprises


def _threshold(surprises: NDArray, coverage: float) -> float:
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise InputError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")
    # The new row is counted among the others. Rounding keeps 0.9 x 10 from becoming a tenth row.
    rank = max(1, int(np.ceil(round((len(surprises) + 1) * float(coverage), 9))))
    return surprises[rank - 1] if rank <= len(surprises) else np.inf
