"""Label issues: training rows whose neighbours confidently disagree with their labels.

As in confident learning, a label is judged against how sure the model usually is of its class.
Where a class is rare or hard to recognise, a low probability of it is no evidence of a mistake.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAST_ODDS = 2.0
"""A suspect's neighbours give another class a majority, and this many times the label's chance."""
SURE = 0.85
"""That class gets as much as its own rows get on average, or else this much."""
USUAL_QUANTILE, DOUBT = 0.75, 0.4
"""The label's chance is under DOUBT x u^2, where u is this quantile of it in the class's rows."""
RECOGNISED = 0.4
"""Below this u, a vote of a few rows often gives a true label nothing at all."""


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
    suggested, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    own, usual = probabilities[np.arange(len(codes)), codes], recognition(probabilities, codes)
    sizes = np.bincount(codes, minlength=probabilities.shape[1])
    sure = np.minimum(np.bincount(codes, own, len(sizes)) / sizes.clip(1), SURE)[suggested]
    outvoted = (confidence > 0.5) & (confidence >= np.maximum(LEAST_ODDS * own, sure))
    rows = np.flatnonzero(outvoted & (own < DOUBT * usual**2) & (usual >= RECOGNISED))
    rows = rows[np.argsort(own[rows] - confidence[rows], kind="stable")]
    return Suspects(rows, suggested[rows], confidence[rows], own[rows])


def recognition(probabilities: NDArray, codes: NDArray) -> NDArray[np.float64]:
    """For each row, how sure the model usually is of the rows of its class."""
    own, sizes = probabilities[np.arange(len(codes)), codes], np.bincount(codes)
    places = sizes.cumsum() - sizes + np.ceil(USUAL_QUANTILE * (sizes - 1)).astype(np.int64)
    return own[np.lexsort((own, codes))][places[codes]]
