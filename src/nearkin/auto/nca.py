"""How much each feature should count in a Manhattan distance.

In a *soft vote* every other row counts by exp(-distance). Its squared error is smooth in the
feature weights, so a few gradient steps find weights that suit a real vote. This is
neighbourhood components analysis (Goldberger and others, 2004) with a diagonal metric. Unlike a
score for each feature alone, it finds features that matter only together.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples
from nearkin.auto.manhattan import Floats, Manhattan, soft_votes

STEPS, QUERIES, VOTERS = 30, 96, 768
"""Each step draws this many queries and voters. Fewer cost accuracy, and more cost time."""
RATE = 0.3
"""The size of a step in the logarithm of a weight."""
MOMENTUM, MEMORY = 0.7, 0.9
"""How much of the running gradient, and of its running square, outlasts a step."""
SHARPNESS = 2.0
"""The standard deviation of a query's distances at the start, where a few dozen rows vote."""
STRIDE = (5**0.5 - 1) / 2
"""Batches start this share of the rows apart, which spreads any number of them evenly."""
MOST_KEPT, KEPT_WEIGHT = 256, 0.99
"""A space keeps at most so many of the heaviest features, which make up so much of the distance."""


class FeatureWeights(NamedTuple):
    weights: Floats
    heaviest: NDArray[np.int64]
    """The features, by their falling part in the distance."""
    kept: NDArray[np.int64]
    """The first of those, which are worth measuring."""
    evenness: float
    """1 if all the features have equal parts, and 1 / n if one of n has it all."""


def learn_weights(examples: Examples, order: NDArray[np.int64]) -> FeatureWeights:
    """Weights for the features of the scaled `examples.X`, which are taken in this `order`."""
    X = examples.X.take(order, axis=1)
    examples, window = examples._replace(X=X), np.arange(min(VOTERS, len(X)))
    scatter = Manhattan(X[:QUERIES], X[:VOTERS]).distances().std(axis=0).mean()
    logs = np.full(X.shape[1], np.log(SHARPNESS / (scatter or 1)), np.float32)
    velocity, squares = np.zeros(len(logs)), np.zeros(len(logs))
    for step in range(1, STEPS + 1):
        # The rows are shuffled, so a run is a fair sample, and much the same with one row more.
        batch = examples.take((int(step * STRIDE % 1 * len(X)) + window) % len(X))
        gradient = _gradient(batch._replace(X=batch.X * np.exp(logs))).astype(np.float64)
        velocity += (1 - MOMENTUM) * (gradient - velocity)
        squares += (1 - MEMORY) * (gradient**2 - squares)
        # Adam's step, but damped by the mean square: a feature with a faint gradient stays put.
        usual = (squares + squares.mean()) / (1 - MEMORY**step)
        logs -= RATE * velocity / np.sqrt(usual + 1e-20)
    weights = np.exp(logs)
    parts = weights * np.abs(X - X.mean(axis=0)).mean(axis=0)
    heaviest = np.argsort(-parts, kind="stable")
    running = parts[heaviest].cumsum()
    n_kept = min(MOST_KEPT, 1 + int(running.searchsorted(KEPT_WEIGHT * running[-1])))
    evenness = float(parts.sum() ** 2 / (np.count_nonzero(parts) * (parts @ parts) or 1))
    heaviest = order[heaviest]
    return FeatureWeights(weights[order.argsort()], heaviest, heaviest[:n_kept], evenness)


def _gradient(batch: Examples) -> Floats:
    """Of the first rows' squared error, by the logarithm of each weight in `batch.X`."""
    X, Y = batch.X, batch.targets()
    pairs = Manhattan(X[:QUERIES], X)
    votes, sums, predicted = _soft_vote(pairs.distances(), batch, Y)
    errors = (predicted - Y[:QUERIES]) * (batch.weights()[:QUERIES] / sums)[:, None]
    # Pushing a voter away moves the prediction away from that voter's target. The column of ones
    # lets one product give errors . (predicted - Y).
    pulls = np.column_stack([-errors, (errors * predicted).sum(axis=1)]).astype(np.float32)
    by_distance = np.column_stack([Y, np.ones(len(Y), np.float32)]) @ pulls.T
    by_distance *= votes
    return pairs.weighted_gaps(by_distance)


def _soft_vote(distances: Floats, voters: Examples, Y: Floats) -> tuple[Floats, Floats, Floats]:
    """The votes, their sums and the mean of `Y` under them, for the first voters as queries.

    The (voters, queries) `distances` are overwritten.
    """
    m = distances.shape[1]
    if voters.groups is None:
        np.fill_diagonal(distances, 1e30)
    else:
        distances[voters.groups[:, None] == voters.groups[:m]] = 1e30
    votes, sums = soft_votes(distances, voters.weights().astype(np.float32))
    return votes, sums, votes.T @ Y / sums[:, None]
