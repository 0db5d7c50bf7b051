"""Put every feature on one scale, on which a long tail does not drown the rest of its column.

A number becomes the mean of its standard score and its standardised rank. The rank spreads out the
crowded values; the standard score keeps real gaps, and goes on beyond the training range.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.storage.fields import require, stored
from nearkin.tables import Features, Role

KNOTS = 33
"""Ranks are interpolated between this many quantiles."""
SAMPLE = 10_000
"""The rows that the quantiles are taken from."""
FURTHEST = 1e12
"""Scaled values are cut off here, so that their squares fit in float32."""


@stored("rank_scaler")
class RankScaler(NamedTuple):
    """Feature j maps to `(x - centres[j]) / scales[j] + interp(x, knots[j], ranks[j])`."""

    centres: NDArray[np.float64]
    scales: NDArray[np.float64]
    knots: NDArray[np.float64]
    ranks: NDArray[np.float64]
    """(features, knots) all 0 for a feature with only two values."""

    @classmethod
    def of(cls, X: NDArray, features: Features) -> Self:
        """From shuffled encoded rows. Two different categories end up at a Manhattan gap of 2."""
        lows = X.min(axis=0).astype(np.float64)
        ranges = X.max(axis=0) - lows
        ranges[ranges == 0] = np.inf
        sample = np.sort(X[:SAMPLE].T.astype(np.float64), axis=1)
        units = (sample - lows[:, None]) / ranges[:, None]  # whose squares cannot overflow
        centres = sample[:, sample.shape[1] // 2]
        scales, shared = ranges / 2, features.prescaled
        # Over m coordinates, a Euclidean gap of √2 is a Manhattan gap of about √(2 m).
        dense, sources = shared & ~features.are(Role.ONE_HOT), features.sources
        widths = np.where(dense, np.bincount(sources, dense)[sources], 2)
        scales[shared] = np.where(np.isinf(ranges), np.inf, np.sqrt(widths / 2))[shared]
        knots = sample[:, np.linspace(0, sample.shape[1] - 1, KNOTS).round().astype(int)]
        ranks = np.zeros(knots.shape)
        for j in np.flatnonzero((np.count_nonzero(np.diff(sample), axis=1) > 1) & ~shared):
            middles = knots[j].searchsorted(knots[j]) + knots[j].searchsorted(knots[j], "right")
            ranked = np.interp(sample[j], knots[j], middles)
            ranks[j] = (middles - ranked.mean()) / (2 * ranked.std())
            scales[j] = 2 * units[j].std() * ranges[j]
        return cls(centres.copy(), scales, knots, ranks)

    @property
    def graded(self) -> NDArray[np.bool_]:
        """(features,) which have more than two values."""
        return self.ranks[:, -1] > self.ranks[:, 0]

    def apply(self, X: NDArray) -> NDArray[np.float32]:
        scaled = (X - self.centres) / self.scales
        for j in np.flatnonzero(self.graded):
            scaled[:, j] += np.interp(X[:, j], self.knots[j], self.ranks[j])
        return scaled.clip(-FURTHEST, FURTHEST, out=scaled).astype(np.float32)

    def check(self) -> None:
        require(scales=len(set(map(len, self))) == 1 and self.knots.shape == self.ranks.shape)
