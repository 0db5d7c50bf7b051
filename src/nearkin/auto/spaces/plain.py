"""The space in which every scaled feature counts alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces.base import Space, TrainingSet
from nearkin.storage.fields import stored

WIDE = 128
"""Past this many features the distance is Euclidean, which is far quicker to search."""


@stored("plain_space")
@dataclass(frozen=True, eq=False)
class PlainSpace(Space):
    description = "all columns alike"
    supervised = False

    features: NDArray[np.int64]
    p: int = 1

    @classmethod
    def learn(cls, training: TrainingSet) -> Self:
        return cls(training.order, 1 if len(training.order) <= WIDE else 2)

    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        return scaler.apply(X).take(self.features, axis=1)
