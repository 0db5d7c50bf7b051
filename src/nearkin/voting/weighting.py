"""How much a neighbour's distance lets it count."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.search import TIE, threads

WEIGHTS = ("uniform", "distance", "tapered", "exponential")
TIES = ("share", "first")

CALL_CELLS = 1 << 17
"""The distances that a user's function gets at once. With copies, a small batch lists millions."""


@dataclass(frozen=True)
class Weighting:
    """The rules of a vote: the weights by distance, and what happens at a tie."""

    weights: str | Callable = "uniform"
    temperature: float = 1.0
    ties: str = "share"

    def __post_init__(self) -> None:
        if not callable(self.weights) and not (
            isinstance(self.weights, str) and self.weights in WEIGHTS
        ):
            raise InputError(
                f"weights must be one of {', '.join(WEIGHTS)} or a callable, not {self.weights!r}."
            )
        if not (isinstance(self.temperature, Real) and 0 < self.temperature < np.inf):
            raise InputError(f"temperature must be a number above 0, not {self.temperature!r}.")
        if self.ties not in TIES:
            raise InputError(f"ties must be 'share' or 'first', not {self.ties!r}.")

    @property
    def fair(self) -> bool:
        return self.ties == "share"

    @property
    def tapered(self) -> bool:
        return self.weights == "tapered"

    def strengths(
        self, starts: NDArray, distances: NDArray, filled: NDArray, k: int
    ) -> NDArray[np.float64]:
        """The weight of one row of each entry. Only a callable's depend on k.

        The taper is not included: it moves with k, so the count applies it. Named weights are
        relative to the query's nearest neighbour, which keeps them from overflowing or vanishing.
        """
        if callable(self.weights):
            return _called(self.weights, starts, distances, filled, k, self.fair)
        strengths = np.empty(len(distances))
        strengths.fill(1.0)
        if self.weights in ("uniform", "tapered") or not len(distances):
            return strengths
        nearest = distances.take(starts[:-1], mode="clip").repeat(starts[1:] - starts[:-1])
        if self.weights == "distance":
            return np.divide(nearest, distances, out=strengths, where=distances > nearest)
        return np.exp((nearest - distances) / self.temperature)


def _called(
    function: Callable, starts: NDArray, distances: NDArray, filled: NDArray, k: int, fair: bool
) -> NDArray[np.float64]:
    """Ask a user's function about the (queries, k) distances, and hand its answers to the entries.

    It may weigh by rank, so entries that are equally far get the mean of the places they fill.
    """
    if not len(distances):
        return np.empty(0)
    firsts, counts = filled[starts[:-1]], np.diff(filled[starts]).clip(max=k)
    apart = np.ones(len(distances), bool)
    if fair:
        apart[1:] = distances[1:] > distances[:-1] * (1 + np.copysign(TIE, distances[:-1]))
        apart[starts[:-1][counts > 0]] = True
    run_of = np.cumsum(apart) - 1
    sums, places = np.zeros((2, len(distances)))
    # Within a radius, queries have different numbers of neighbours: there are calls for each.
    for n in np.unique(counts[counts > 0]):
        alike = firsts[counts == n, None]
        for part in threads.slices(len(alike), 1 + CALL_CELLS // n):
            entries = filled.searchsorted(alike[part] + np.arange(n), side="right") - 1
            runs = run_of[entries].ravel()
            np.add.at(sums, runs, _checked(function(distances[entries]), entries.shape).ravel())
            np.add.at(places, runs, 1.0)
    return (sums / places.clip(min=1))[run_of]


def _checked(answer: object, shape: tuple[int, ...]) -> NDArray[np.float64]:
    weights = np.ones(shape) if answer is None else np.asarray(answer, dtype=np.float64)
    if weights.shape != shape:
        raise InputError(
            f"The weights function returned shape {weights.shape} for distances of shape {shape}."
        )
    if not (weights >= 0).all():
        bad = weights[~(weights >= 0)][0]
        raise InputError(f"The weights function returned {bad}; weights must be 0 or more.")
    if not weights.any(axis=1).all():
        raise InputError("The weights function gave zero weights to all the neighbours of a row.")
    infinite = np.isinf(weights)  # as 1 / 0 is: such neighbours take the whole vote
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)
