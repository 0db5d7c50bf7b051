"""What every space does, and what it is learned from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples
from nearkin.auto.nca import FeatureWeights, learn_weights
from nearkin.auto.scaling import RankScaler
from nearkin.evaluation.shuffle import chunks
from nearkin.search import threads


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that spaces are learned from, and the work that several spaces share."""

    examples: Examples
    scaler: RankScaler
    sources: NDArray[np.int64]
    """(features,) the column that each came from."""
    narrow: bool = False
    """Whether a space should have no more coordinates than the table has features."""

    @cached_property
    def scaled(self) -> Examples:
        return self.examples._replace(X=self.scaler.apply(self.examples.X))

    @cached_property
    def feature_weights(self) -> FeatureWeights:
        return learn_weights(self.scaled)


class Space(ABC):
    """A map from encoded rows to coordinates. Subclasses are stored, frozen dataclasses."""

    description: ClassVar[str]
    """How a summary names it."""
    supervised: ClassVar[bool] = True
    """Whether it learns from the target, and so must be scored on rows that it has not seen."""
    p: int = 1
    """1 for Manhattan distance, 2 for Euclidean."""

    @classmethod
    def suits(cls, training: TrainingSet) -> bool:
        """Whether this kind is worth trying on such a table."""
        return True

    @classmethod
    @abstractmethod
    def learn(cls, training: TrainingSet) -> Self: ...

    @abstractmethod
    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        """Those of a few encoded rows. A row must get the same bits alone as in any batch."""

    def place(self, X: NDArray, scaler: RankScaler) -> NDArray[np.float32]:
        """The coordinates of any number of encoded rows, with bounded scratch memory."""
        width = self.coordinates(X[:0], scaler).shape[1]
        places = np.empty((len(X), width), np.float32)

        def fill(part: slice) -> None:
            places[part] = self.coordinates(X[part], scaler)

        for _ in threads.each(fill, chunks(len(X), 4 * X.shape[1] + width)):
            pass
        return places
