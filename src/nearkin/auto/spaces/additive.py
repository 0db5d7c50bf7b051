"""The space of an additive model: one smooth curve for each column, by ridge regression.

A column's curve is its *effect*. Measuring distance in effects straightens a bent relation, and
puts the levels of a category in the order of their targets.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples
from nearkin.auto.nca import learn_weights
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces.base import Space, TrainingSet
from nearkin.evaluation.shuffle import by_first_appearance
from nearkin.search import project
from nearkin.storage.fields import require, stored

BENDS = 5
"""A graded feature has a straight term, and a soft step at each of this many quantiles."""
STEEPNESS, HEIGHT = 2.5, 0.3
"""A step rises over about one standard deviation. It is low, so the ridge prefers a line."""
MOST_TERMS = 320
"""Fitting is cubic in the terms, so only the heaviest features get them."""
PENALTIES = 10 ** np.arange(-1, 4, 0.5)
CAUTION = 1.2
"""Generalised cross-validation smooths too little unless each degree of freedom counts extra."""
MOST_CLASSES = 32
"""Each class adds a coordinate."""


@stored("additive_terms")
class Terms(NamedTuple):
    """Functions of one scaled feature each."""

    features: NDArray[np.int64]
    knots: NDArray[np.float64]
    """(terms,) where the term steps up, or NaN if it is the feature itself."""

    def of(self, scaled: NDArray) -> NDArray[np.float64]:
        """(rows, terms) values."""
        values = scaled[:, self.features].astype(np.float64)
        bent = ~np.isnan(self.knots)
        past = STEEPNESS * (values[:, bent] - self.knots[bent])
        values[:, bent] = HEIGHT * past / np.sqrt(1 + past * past)
        return values


@stored("additive_space")
@dataclass(frozen=True, eq=False)
class AdditiveSpace(Space):
    """Scaled features beside their effects and the model's totals, all weighted afresh."""

    description = "columns and their learned effects"

    features: NDArray[np.int64]
    weights: NDArray[np.float32]
    terms: Terms
    matrix: NDArray[np.float64]
    """(terms, effects and totals)"""

    @classmethod
    def suits(cls, training: TrainingSet) -> bool:
        return training.examples.n_classes <= MOST_CLASSES

    @classmethod
    def learn(cls, training: TrainingSet) -> Self:
        examples, features = training.sample, training.feature_weights.kept
        terms, matrix = _effects(
            examples, features, training.scaler.graded, training.features.sources
        )
        d = len(features)
        places = cls(features, np.ones(d, np.float32), terms, matrix)._of_scaled(examples.X)
        found = learn_weights(examples._replace(X=places), np.arange(places.shape[1]))
        kept = np.sort(found.kept)
        direct, derived = kept[kept < d], kept[kept >= d]
        matrix = matrix[:, derived - d] * found.weights[derived]
        return cls(features[direct], found.weights[direct], terms, matrix)

    def coordinates(self, X: NDArray, scaler: RankScaler) -> NDArray:
        return self._of_scaled(scaler.apply(X))

    def check(self) -> None:
        require(terms=len(self.terms.features) == len(self.matrix))

    def _of_scaled(self, scaled: NDArray[np.float32]) -> NDArray[np.float32]:
        weighted = scaled.take(self.features, axis=1) * self.weights
        if not self.matrix.size:
            return weighted
        return np.hstack([weighted, project(self.terms.of(scaled), self.matrix)], dtype=np.float32)


def _effects(
    examples: Examples, features: NDArray, graded: NDArray, sources: NDArray
) -> tuple[Terms, NDArray[np.float64]]:
    """Terms for `features`, which come heaviest first, and the matrix that combines them.

    It gives each column's effect and then the model's totals. The strongest effect has a standard
    deviation of 1, and the strongest total of 2.
    """
    terms = _terms(examples.X, features, graded)
    values = terms.of(examples.X)
    values -= values.mean(axis=0)
    gram = values.T @ values / len(values)
    Y = examples.targets().astype(np.float64)
    totals = _ridge(values, gram, Y[:, 1:] if examples.n_classes == 2 else Y)
    owners = by_first_appearance(sources[terms.features])
    effects = (owners[:, None] == np.unique(owners)).astype(np.float64)
    for effect in effects.T:
        # A column has a curve for each class. Keep the mixture of them that varies most.
        own = np.flatnonzero(effect)
        curves = totals[own]
        effect[own] = curves @ np.linalg.eigh(curves.T @ gram[np.ix_(own, own)] @ curves)[1][:, -1]

    def normalised(matrix: NDArray) -> NDArray:
        return matrix / np.sqrt((matrix * (gram @ matrix)).sum(axis=0).max() + 1e-18)

    return terms, np.hstack([normalised(effects), 2 * normalised(totals)])


def _terms(scaled: NDArray, features: NDArray, graded: NDArray) -> Terms:
    places = len(scaled) * np.arange(1, BENDS + 1) // (BENDS + 1)
    quantiles = np.sort(scaled[:, features], axis=0)[places].T
    pairs = [
        (feature, knot)
        for feature, knots in zip(features, quantiles.tolist(), strict=True)
        for knot in [np.nan, *(sorted(set(knots)) if graded[feature] else [])]
    ]
    return Terms(*map(np.array, zip(*pairs[:MOST_TERMS], strict=True)))


def _ridge(values: NDArray, gram: NDArray, Y: NDArray) -> NDArray[np.float64]:
    """(terms, targets) coefficients, under the penalty that generalised cross-validation picks."""
    n = len(Y)
    Y = Y - Y.mean(axis=0)
    strengths, axes = np.linalg.eigh(n * gram)
    along = axes.T @ (values.T @ Y)
    damped = strengths + PENALTIES[:, None]
    explained = (damped + PENALTIES[:, None]) / damped**2 @ (along**2).sum(axis=1)
    freedom = n - 1 - CAUTION * (strengths / damped).sum(axis=1)
    best = np.argmin(((Y**2).sum() - explained) / np.maximum(freedom, 1e-3) ** 2)
    return axes @ (along / damped[best][:, None])
