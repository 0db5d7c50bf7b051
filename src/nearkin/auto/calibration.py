"""Turn shares of a vote into probabilities that mean what they say."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.storage.fields import stored
from nearkin.voting import nudge

POWERS = 2 ** np.linspace(-1, 2, 10)
N_FLOORS = 6
"""Floors are tried in even ratios from one row's share of the vote up to the whole of it."""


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
        labels, shares = labels[:, possible] * weights[:, None], shares[:, possible]
        tried = []
        for floor in np.geomspace(1 / n, 1, N_FLOORS):
            logs = np.log(shares + floor * priors[possible])
            fit = (labels * logs).sum()
            for power in POWERS:
                loss = weights @ np.log(np.exp(power * logs).sum(axis=1)) - power * fit
                tried.append((loss, float(floor), float(power)))
        return cls(*min(tried)[1:], priors)

    def apply(self, shares: NDArray) -> NDArray[np.float64]:
        """(rows, classes) probabilities, each row with one strict maximum."""
        odds = (shares + self.floor * self.priors) ** self.power
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        nudge(probabilities, self.priors)
        return probabilities
