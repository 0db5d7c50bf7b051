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
from nearkin.search import project
from nearkin.storage.fields import require, stored
from nearkin.tables import Role

MOST_CLASSES = 10
"""Each class takes a tree in every round."""
FEWEST_ROWS = 50
SOME_FEATURES, MOST_FEATURES, MOST_EVEN = 64, 300, 0.4
"""Trees are slow and poor on pixels and embeddings, whose many features all matter about equally.

Those have an evenness of 0.45 to 0.8, and wide tables of measurements 0.05 to 0.3.
"""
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
    outputs: NDArray[np.int64]
    """(parts,) the output that each of the trees' coordinates is a part of."""

    @classmethod
    def suits(cls, training: TrainingSet) -> bool:
        examples, width = training.examples, (~training.features.are(Role.ONE_HOT)).sum()
        if examples.n_classes > MOST_CLASSES or len(examples.y) < FEWEST_ROWS:
            return False
        return width <= SOME_FEATURES or (
            width <= MOST_FEATURES and training.feature_weights.evenness < MOST_EVEN
        )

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
        pairs = [columns[trees.features] * n_outputs + trees.coordinates for trees, _ in grown]
        gains = np.bincount(np.concatenate(pairs), np.concatenate([gains for _, gains in grown]))
        n_used = np.count_nonzero(gains)
        kept = np.argsort(-gains, kind="stable")[: min(MOST_PARTS, n_used)]
        shared = np.arange(0 if 0 < n_used <= MOST_PARTS else n_outputs)
        parts, outputs = np.arange(len(gains)) % n_outputs, np.r_[shared, kept % n_outputs]
        parts[kept] = len(shared) + np.arange(len(kept))
        renumbered = (
            trees._replace(coordinates=parts[own].astype(np.uint8), width=len(outputs))
            for (trees, _), own in zip(grown, pairs, strict=True)
        )
        return [cls(order, (trees,), outputs) for trees in renumbered]

    @classmethod
    def final(cls, of_folds: Sequence[Self], whole: TrainingSet) -> Self:
        return replace(of_folds[0], trees=tuple(space.trees[0] for space in of_folds))

    def per_fold(self) -> Sequence[Self]:
        return [replace(self, trees=(trees,)) for trees in self.trees]

    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        scaled = scaler.apply(X).take(self.features, axis=1)
        parts = reduce(np.add, (trees.apply(scaled) for trees in self.trees)) / len(self.trees)
        totals = project(parts, TOTAL * (self.outputs[:, None] == np.unique(self.outputs)))
        return np.hstack([totals, parts])

    def check(self) -> None:
        require(splits=all((trees.features < len(self.features)).all() for trees in self.trees))
