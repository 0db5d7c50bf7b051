"""Training rows whose neighbours confidently disagree with their labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAST_ODDS = 2.0
"""A suspect's neighbours give another class a majority, and this many times the label's chance."""


class Suspects(NamedTuple):
    """Rows whose labels may be wrong, the most suspect first."""

    rows: NDArray[np.int64]
    suggested: NDArray
    """The class that the neighbours vote for."""
    confidence: NDArray[np.float64]
    """The left-out probability of that class."""
    own: NDArray[np.float64]
    """The left-out probability of the row's given label."""


def suspects(probabilities: NDArray, codes: NDArray) -> Suspects:
    """Rank rows by left-out (rows, classes) `probabilities`. Classes go by their numbers."""
    confidence = probabilities.max(axis=1)
    own = probabilities[np.arange(len(codes)), codes]
    rows = np.flatnonzero((confidence > 0.5) & (confidence >= LEAST_ODDS * own))
    rows = rows[np.argsort(own[rows] - confidence[rows], kind="stable")]
    return Suspects(rows, probabilities[rows].argmax(axis=1), confidence[rows], own[rows])
