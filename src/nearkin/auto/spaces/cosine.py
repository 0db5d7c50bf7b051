"""The space of directions, for embeddings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces.base import Space, TrainingSet
from nearkin.storage.fields import stored

FEWEST_FEATURES = 8
"""Fewer features than this are not an embedding."""


@stored("cosine_space")
@dataclass(frozen=True, eq=False)
class CosineSpace(Space):
    """Unscaled rows of length 1, or 0. Their Euclidean distances are in their cosines' order."""

    description = "cosine of the values as given"
    supervised = False
    p = 2

    features: NDArray[np.int64]

    @classmethod
    def suits(cls, training: TrainingSet) -> bool:
        return len(training.order) >= FEWEST_FEATURES and not training.features.prescaled.any()

    @classmethod
    def learn(cls, training: TrainingSet) -> Self:
        return cls(training.order)

    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        X = np.array(X.take(self.features, axis=1), np.float64, order="C")
        X /= np.abs(X).max(axis=1, keepdims=True).clip(min=np.finfo(np.float64).tiny)
        return X / np.sqrt((X * X).sum(axis=1, keepdims=True)).clip(min=1)
