"""Shrunk linear discriminant analysis: whiten within the classes, then stretch what parts them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.auto.spaces.base import LinearSpace, TrainingSet
from nearkin.storage.fields import stored

MOST_FEATURES = 512
"""Learning is cubic in the features, so it takes this many of the heaviest."""


@stored("discriminant_space")
@dataclass(frozen=True, eq=False)
class DiscriminantSpace(LinearSpace):
    description = "the axes that part the classes"

    @classmethod
    def suits(cls, training: TrainingSet) -> bool:
        return training.examples.n_classes > 0

    @classmethod
    def learn(cls, training: TrainingSet) -> Self:
        examples, features = training.sample, training.feature_weights.heaviest[:MOST_FEATURES]
        X, Y = examples.X[:, features].astype(np.float64), examples.targets()
        n, d = X.shape
        X -= X.mean(axis=0)
        sizes = Y.sum(axis=0)[:, None]
        means = Y.T @ X / np.maximum(sizes, 1)
        X -= means[examples.y]
        variances, axes = np.linalg.eigh(X.T @ X / n)
        shrinkage = min(0.9, 0.02 + d / n)  # the fewer the rows, the less their covariance is worth
        whiten = axes / np.sqrt((1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-6)
        between = means @ whiten * np.sqrt(sizes / n)
        separations, axes = np.linalg.eigh(between.T @ between)
        # Axes along which the class means agree keep a little weight: classes may curve.
        stretch = np.sqrt(np.maximum(separations + 0.1 * separations.mean(), 0))
        return cls(features, whiten @ axes * stretch)
