"""The space of boosted trees: what each column adds to a row's output, and the total.

Each step down a tree changes the expected output, and the change is credited to the column that
was split (Saabas's attribution). Rows are then near if the trees say the same of them for the same
reasons. That follows sharp thresholds and their interactions, which no weighting of columns can.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.boosting import boost
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces.base import Space, TrainingSet
from nearkin.auto.trees import Trees
from nearkin.evaluation.shuffle import chunks
from nearkin.storage.fields import require, stored
from nearkin.tables import Role

MOST_CLASSES = 10
"""Each class takes a tree in every round."""
MOST_FEATURES = 300
"""More, one-hot ones aside, are pixels or an embedding, on which trees are slow and poor."""
MOST_PARTS = 32
"""So many (column, output) pairs get a coordinate. An output's lesser columns share one."""
TOTAL = 0.5
"""How much a total counts beside the parts."""


@stored("boosted_space")
@dataclass(frozen=True, eq=False)
class BoostedSpace(Space):
    description = "each column's part in boosted trees"

    features: NDArray[np.int64]
    trees: tuple[Trees, ...]
    """Those of each fold. They split on the scaled `features`, by their places in that list."""
    n_totals: int
    """So many of the first coordinates are totals."""

    @classmethod
    def suits(cls, training: TrainingSet) -> bool:
        features, n_classes = training.features, training.examples.n_classes
        narrow = (~features.are(Role.ONE_HOT)).sum() <= MOST_FEATURES
        return narrow and not features.is_embedding and n_classes <= MOST_CLASSES

    @classmethod
    def learn(cls, training: TrainingSet) -> Self:
        return cls.learn_folds([training])[0]

    @classmethod
    def learn_folds(cls, folds: Sequence[TrainingSet]) -> list[Self]:
        examples, order = folds[0].examples, folds[0].order
        X = np.empty(examples.X.shape, np.float32)
        for part in chunks(len(X), len(order)):
            X[part] = folds[0].scaler.apply(examples.X[part])[:, order]
        grown = boost(examples._replace(X=X), [each.fold for each in folds])

        # All the folds get the same coordinates, so that their trees can be averaged.
        columns, n_outputs = folds[0].columns(order), grown[0].trees.width
        pairs = [
            columns[trees.features] * n_outputs + trees.coordinates[:, 0] for trees, _ in grown
        ]
        gains = np.bincount(np.concatenate(pairs), np.concatenate([gains for _, gains in grown]))
        kept = np.argsort(-gains, kind="stable")[: min(MOST_PARTS, np.count_nonzero(gains))]
        first_own = n_outputs * (2 if len(kept) < np.count_nonzero(gains) else 1)
        parts = first_own - n_outputs + np.arange(len(gains)) % n_outputs
        parts[kept] = first_own + np.arange(len(kept))
        for (trees, _), own in zip(grown, pairs, strict=True):
            trees.coordinates[:, 0] = parts[own]
        width = first_own + len(kept)
        return [cls(order, (trees._replace(width=width),), n_outputs) for trees, _ in grown]

    @classmethod
    def final(cls, of_folds: Sequence[Self], whole: TrainingSet) -> Self:
        return replace(of_folds[0], trees=tuple(space.trees[0] for space in of_folds))

    def per_fold(self) -> Sequence[Self]:
        return [replace(self, trees=(trees,)) for trees in self.trees]

    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        scaled = scaler.apply(X).take(self.features, axis=1)
        places = reduce(np.add, (trees.apply(scaled) for trees in self.trees)) / len(self.trees)
        places[:, : self.n_totals] *= TOTAL
        return places

    def check(self) -> None:
        require(splits=all((trees.features < len(self.features)).all() for trees in self.trees))
