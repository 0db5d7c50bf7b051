"""Turn shares of a vote into probabilities that mean what they say."""

from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from nearkin.storage.fields import stored
from nearkin.voting import nudge

USUAL, LEEWAY = np.log([0.03, 1.15]), np.array([1.5, 0.4])
"""A normal prior on the logarithms of the floor and the power, which steadies a small table's."""


@stored("calibration")
class Calibration(NamedTuple):
    """The probability of class c is proportional to `(share_c + floor * priors_c) ** power`."""

    floor: float
    power: float
    priors: NDArray[np.float64]

    @classmethod
    def of(cls, shares: NDArray, codes: NDArray, weights: NDArray, priors: NDArray) -> Self:
        """The likeliest for the left-out (rows, classes) `shares` and those rows' classes."""
        n, possible = len(codes), priors > 0
        # A flawless record on n rows earns a doubt of one in n + 1, and not certainty.
        labels = ((codes[:, None] == np.arange(len(priors))) * n + priors) / (n + 1)
        labels = labels[:, possible] * (weights / weights.mean())[:, None]
        shares, base = shares[:, possible], priors[possible]

        def loss(logs: NDArray) -> tuple[float, NDArray]:
            floor, power = np.exp(logs)
            floored = shares + floor * base
            scores = power * np.log(floored)
            fitted = scipy.special.log_softmax(scores, axis=1)
            errors = np.exp(fitted) * labels.sum(axis=1, keepdims=True) - labels
            slopes = [(errors * base / floored).sum() * floor * power, (errors * scores).sum()]
            unusual = (logs - USUAL) / LEEWAY
            return unusual @ unusual / 2 - (labels * fitted).sum(), slopes + unusual / LEEWAY

        best = scipy.optimize.minimize(loss, USUAL, jac=True, bounds=[(-12, 3), (-2, 2)]).x
        floor, power = np.exp(best).tolist()
        return cls(floor, power, priors)

    def apply(self, shares: NDArray) -> NDArray[np.float64]:
        """(rows, classes) probabilities, each row with one strict maximum."""
        odds = (shares + self.floor * self.priors) ** self.power
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        nudge(probabilities, self.priors)
        return probabilities
