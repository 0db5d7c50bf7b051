"""What every space does, and what it is learned from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples
from nearkin.auto.folds import Fold
from nearkin.auto.nca import FeatureWeights, learn_weights
from nearkin.auto.scaling import RankScaler
from nearkin.evaluation.shuffle import by_first_appearance, chunks
from nearkin.search import project, threads
from nearkin.storage.fields import require
from nearkin.tables import Features

SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 1 << 23
"""A few hundred weights are as well known from so many rows as from more."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that spaces are learned from, and the work that several spaces share."""

    examples: Examples
    scaler: RankScaler
    features: Features
    order: NDArray[np.int64]
    """The features in content order. Learning takes them so, and column order leaves no trace."""
    fold: Fold
    """Which of `examples` to learn from."""
    _shared: dict[str, Any] = field(default_factory=dict, init=False)

    def scaled(self, rows: NDArray[np.int64]) -> Examples:
        some = self.examples.take(rows)
        return some._replace(X=self.scaler.apply(some.X))

    def columns(self, features: NDArray[np.int64]) -> NDArray[np.int64]:
        """The columns of `features`, numbered from 0 as they first appear."""
        return by_first_appearance(self.features.sources[features])

    @property
    def sample(self) -> Examples:
        """The first of the rows to learn from, scaled."""
        if "sample" not in self._shared:
            most = min(SAMPLE_ROWS, SAMPLE_CELLS // len(self.order))
            self._shared["sample"] = self.scaled(self.fold.training[: max(most, 1000)])
        return self._shared["sample"]

    @property
    def feature_weights(self) -> FeatureWeights:
        if "weights" not in self._shared:
            self._shared["weights"] = learn_weights(self.sample, self.order)
        return self._shared["weights"]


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

    @classmethod
    def learn_folds(cls, folds: Sequence[TrainingSet]) -> list[Self]:
        """A space for each fold, to be scored on the rows that it holds out."""
        return list(threads.each(cls.learn, folds))

    @classmethod
    def final(cls, of_folds: Sequence[Self], whole: TrainingSet) -> Self:
        """The space to keep: learned again from all the rows, unless the folds' can be averaged."""
        return cls.learn(whole)

    def per_fold(self) -> Sequence[Self]:
        """The folds' own spaces, if this is their mean and knows its training rows too well.

        A training row that is asked about is then placed by the fold that held it out.
        """
        return ()

    @abstractmethod
    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        """Those of a few encoded rows. A row must get the same bits alone as in any batch."""

    def place(self, X: NDArray, scaler: RankScaler) -> NDArray[np.float32]:
        """The coordinates of any number of encoded rows, with bounded scratch memory."""
        if len(X) * X.shape[1] < 1 << 16:
            return np.ascontiguousarray(self.coordinates(X, scaler), np.float32)
        width = self.coordinates(X[:0], scaler).shape[1]
        places = np.empty((len(X), width), np.float32)

        def fill(part: slice) -> None:
            places[part] = self.coordinates(X[part], scaler)

        for _ in threads.each(fill, chunks(len(X), 4 * X.shape[1] + width)):
            pass
        return places


@dataclass(frozen=True, eq=False)
class LinearSpace(Space):
    """Some scaled features times a matrix, under Euclidean distance: a Mahalanobis metric."""

    p = 2

    features: NDArray[np.int64]
    matrix: NDArray[np.float64]
    """(features, coordinates)"""

    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        return project(scaler.apply(X)[:, self.features], self.matrix)

    def check(self) -> None:
        require(axes=len(self.features) == len(self.matrix))
