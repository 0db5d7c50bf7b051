"""How much each feature should count in a Manhattan distance, and which columns matter.

Both rest on a *soft vote*, in which every other row counts by exp(-distance). Its squared error is
smooth in the feature weights, so a few gradient steps find weights that suit a real vote. This is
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
SCORED_ROWS, SCORED_COLUMNS = 256, 64
"""Importance is measured on this many rows, for at most this many of the heaviest columns."""
MOST_KEPT, KEPT_WEIGHT = 256, 0.99
"""A space keeps at most so many of the heaviest features, which make up so much of the distance."""


class FeatureWeights(NamedTuple):
    weights: Floats
    heaviest: NDArray[np.int64]
    """The features, by their falling part in the distance."""
    kept: NDArray[np.int64]
    """The first of those, which are worth measuring."""


def learn_weights(examples: Examples) -> FeatureWeights:
    """Weights for the features of the scaled `examples.X`."""
    random = np.random.default_rng(0)
    X = examples.X
    scatter = Manhattan(X[:QUERIES], X[:VOTERS]).distances().std(axis=0).mean()
    logs = np.full(X.shape[1], np.log(SHARPNESS / (scatter or 1)), np.float32)
    velocity, squares = np.zeros(len(logs)), np.zeros(len(logs))
    for step in range(1, STEPS + 1):
        batch = examples.take(random.permutation(len(X))[:VOTERS])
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
    return FeatureWeights(weights, heaviest, heaviest[:n_kept])


def importances(examples: Examples, sources: NDArray) -> NDArray[np.float64]:
    """(columns,) the error that a column saves the soft vote: given all the others, and alone.

    The first finds columns that matter only together. The second finds those that stand in for one
    another, of which none would be missed. They are the two ends of a Shapley value.

    `examples.X` is weighted already, and `sources` gives the column of each feature. The result
    sums to 1, or is all 0.
    """
    voters = examples.take(slice(VOTERS))
    X, Y, weights = voters.X, voters.targets(), voters.weights()[:SCORED_ROWS]
    queries, donors = X[:SCORED_ROWS], np.roll(X[:SCORED_ROWS], 1, axis=0)

    def error(distances: Floats) -> float:
        *_, predicted = _soft_vote(distances, voters, Y)
        return weights @ ((predicted - Y[:SCORED_ROWS]) ** 2).sum(axis=1)

    def gaps(rows: Floats, features: NDArray | slice) -> Floats:
        return Manhattan(rows[:, features], X[:, features]).distances()

    whole = gaps(queries, slice(None))
    least, most = error(whole.copy()), error(np.zeros_like(whole))
    spread = np.bincount(sources, X.std(axis=0))
    added = np.zeros(len(spread))
    for column in np.argsort(-spread, kind="stable")[
        : min(SCORED_COLUMNS, np.count_nonzero(spread))
    ]:
        own = sources == column
        alone = gaps(queries, own)
        missed = error(whole - alone + gaps(donors, own)) - least
        added[column] = max(0, missed) + max(0, most - error(alone))
    return added / (added.sum() or 1)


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
