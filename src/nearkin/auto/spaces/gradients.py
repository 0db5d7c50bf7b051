"""The space of the directions in which the target changes.

Fit a kernel ridge regression, and take the mean outer product of its gradients as the metric for
the next fit. This is a recursive feature machine (Radhakrishnan and others, 2024). Unlike a weight
for each feature, it finds a difference or a ratio of features that matters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from nearkin.auto.spaces.base import LinearSpace, TrainingSet
from nearkin.storage.fields import stored

ROWS, MOST_FEATURES = 800, 64
"""A fit is cubic in its rows. It takes the features that are heaviest in the weighted space."""
FITS, RIDGE = 3, 0.03
DAMPING = 0.4
"""Between fits an axis is stretched by this power of its squared gradient, and not the full 0.5."""
FAINTEST = 1e-4
"""An axis with less than this share of the largest squared gradient is dropped."""
MOST_CLASSES = 32
"""Each class has gradients of its own."""


@stored("gradient_space")
@dataclass(frozen=True, eq=False)
class GradientSpace(LinearSpace):
    description = "the directions in which the target changes"

    @classmethod
    def suits(cls, training: TrainingSet) -> bool:
        return training.examples.n_classes <= MOST_CLASSES and len(training.order) > 1

    @classmethod
    def learn(cls, training: TrainingSet) -> Self:
        sample, found = training.sample.take(slice(ROWS)), training.feature_weights
        features, Y = found.heaviest[:MOST_FEATURES], sample.targets()
        X, Y = sample.X[:, features], Y[:, 1:] if sample.n_classes == 2 else Y
        X, Y = X - X.mean(axis=0), Y - Y.mean(axis=0)
        matrix = np.diag(np.sqrt(found.weights[features]))
        for _ in range(FITS):
            products = matrix @ _gradient_products(X @ matrix, Y) @ matrix.T
            matrix = _axes(products, DAMPING).astype(np.float32)
        return cls(features, _axes(products, 0.5))

    @classmethod
    def final(cls, of_folds: Sequence[Self], whole: TrainingSet) -> Self:
        """The mean of the metrics, which between them have seen more rows than one fit could."""
        used = np.concatenate([space.features for space in of_folds])
        features = whole.order[np.isin(whole.order, used)]
        places = np.zeros(len(whole.order), np.int64)
        places[features] = np.arange(len(features))
        products = np.zeros((len(features), len(features)))
        for space in of_folds:
            own, metric = places[space.features], space.matrix @ space.matrix.T
            products[np.ix_(own, own)] += metric / metric.trace()
        return cls(features, _axes(products, 0.5)[:, :MOST_FEATURES])


def _gradient_products(X: NDArray[np.float32], Y: NDArray[np.float32]) -> NDArray[np.float32]:
    """The summed outer products of a Laplace kernel fit's gradients, at the rows themselves."""
    squares = (X * X).sum(axis=1)
    distances = X @ (-2 * X.T)
    distances += squares
    distances += squares[:, None]
    np.sqrt(distances.clip(min=0, out=distances), out=distances)
    distances /= 2 * distances.mean() or 1
    kernel = np.exp(-distances)
    # The kernel has a cusp at each row, which gives no direction to that row or its near-copies.
    slopes = kernel / distances.clip(min=0.01)
    slopes *= distances > 0.01
    kernel[np.diag_indices(len(X))] += RIDGE
    duals = cho_solve(cho_factor(kernel.T, overwrite_a=True, check_finite=False), Y)
    products = np.zeros((X.shape[1], X.shape[1]), np.float32)
    for dual in duals.T:
        gradients = slopes @ (dual[:, None] * X) - (slopes @ dual)[:, None] * X
        products += gradients.T @ gradients
    return products


def _axes(products: NDArray, power: float) -> NDArray[np.float64]:
    """Eigenvectors, strongest first, each times a `power` of its share of the largest value."""
    values, vectors = np.linalg.eigh(products.astype(np.float64))
    if values[-1] <= 0:  # a constant target has no gradient
        return np.eye(len(products))
    shares = values[::-1] / values[-1]
    return (vectors[:, ::-1] * shares.clip(min=0) ** power)[:, shares > FAINTEST]
