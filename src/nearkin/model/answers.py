"""Predictions with their marks, and the decisions that turn probabilities into a class."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError

# A vote of exactly 3 in 5 must reach a bar of 0.6, however its sum was rounded.
_ROUNDING = 1e-12


@dataclass
class Answers:
    """All that a model has to say about some rows, in their order."""

    predictions: NDArray
    probabilities: NDArray[np.float64] | None
    """(rows, classes), or None for numbers."""
    unfamiliar: NDArray[np.object_]
    """The column most to blame where a row lies beyond the training rows, and None elsewhere."""
    sets: NDArray[np.bool_] | None = None
    """(rows, classes): the classes that cannot be ruled out at the coverage asked for."""
    intervals: NDArray[np.float64] | None = None
    """(rows, 2): the same for a number."""
    unsure: NDArray[np.bool_] | None = None
    """The rows that need a person's decision."""


def reaches(probabilities: NDArray, bar: float | NDArray) -> NDArray[np.bool_]:
    return probabilities >= bar - _ROUNDING


def decide(probabilities: NDArray, thresholds: Mapping[int, float]) -> NDArray[np.int64]:
    """The class of each row: one that reaches its threshold, or else the likeliest that has none.

    Where several reach theirs, or every class has one, the one furthest towards it wins.
    """
    if not thresholds:
        return probabilities.argmax(axis=1)
    barred, bars = np.array(list(thresholds)), np.array(list(thresholds.values()))
    keenest = barred[(probabilities[:, barred] / bars).argmax(axis=1)]
    free = np.setdiff1d(np.arange(probabilities.shape[1]), barred)
    if not len(free):
        return keenest
    reached = reaches(probabilities[:, barred], bars).any(axis=1)
    return np.where(reached, keenest, free[probabilities[:, free].argmax(axis=1)])


def check_share(flag: str, value: float | None) -> None:
    if value is not None and not 0 < value <= 1:
        raise InputError(f"{flag} takes a probability above 0 and up to 1, not {value:g}.")
