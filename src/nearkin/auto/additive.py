"""An additive model of the target: one smooth curve for each column, by ridge regression.

A column's curve is its *effect*. Measuring distance in effects straightens a bent relation, and
puts the levels of a category in the order of their targets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples

BENDS = 5
"""A graded feature has a straight term, and a soft step at each of this many quantiles."""
STEEPNESS, HEIGHT = 2.5, 0.3
"""A step rises over about one standard deviation. It is low, so the ridge prefers a line."""
MOST_TERMS = 320
"""Fitting is cubic in the terms, so only the heaviest features get them."""
PENALTIES = 10 ** np.arange(-1, 4, 0.5)
CAUTION = 1.2
"""Generalised cross-validation smooths too little unless each degree of freedom counts extra."""


class Terms(NamedTuple):
    """Functions of one warped feature each."""

    features: NDArray[np.int64]
    knots: NDArray[np.float64]
    """(terms,) where the term steps up, or NaN if it is the feature itself."""

    def of(self, warped: NDArray) -> NDArray[np.float64]:
        """(rows, terms) values."""
        values = warped[:, self.features].astype(np.float64)
        bent = ~np.isnan(self.knots)
        past = STEEPNESS * (values[:, bent] - self.knots[bent])
        values[:, bent] = HEIGHT * past / np.sqrt(1 + past * past)
        return values


def straight_terms(features: NDArray[np.int64]) -> Terms:
    return Terms(features, np.full(len(features), np.nan))


def learn_effects(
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
    owners = sources[terms.features]
    effects = (owners[:, None] == np.unique(owners)).astype(np.float64)
    for effect in effects.T:
        # A column has a curve for each class. Keep the mixture of them that varies most.
        own = np.flatnonzero(effect)
        curves = totals[own]
        effect[own] = curves @ np.linalg.eigh(curves.T @ gram[np.ix_(own, own)] @ curves)[1][:, -1]

    def normalised(matrix: NDArray) -> NDArray:
        return matrix / np.sqrt((matrix * (gram @ matrix)).sum(axis=0).max() + 1e-18)

    return terms, np.hstack([normalised(effects), 2 * normalised(totals)])


def _terms(warped: NDArray, features: NDArray, graded: NDArray) -> Terms:
    places = len(warped) * np.arange(1, BENDS + 1) // (BENDS + 1)
    quantiles = np.sort(warped[:, features], axis=0)[places].T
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
