"""The space of scaled features under the weights of neighbourhood components analysis."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces.base import Space, TrainingSet
from nearkin.storage.fields import stored


@stored("weighted_space")
@dataclass(frozen=True, eq=False)
class WeightedSpace(Space):
    description = "learned column weights"

    features: NDArray[np.int64]
    weights: NDArray[np.float32]

    @classmethod
    def learn(cls, training: TrainingSet) -> Self:
        found = training.feature_weights
        return cls(found.kept, found.weights[found.kept])

    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        return scaler.apply(X).take(self.features, axis=1) * self.weights
