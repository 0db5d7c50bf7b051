"""Which columns matter, judged on held-out rows by the soft vote of `nca`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.manhattan import Floats, Manhattan, soft_votes
from nearkin.auto.nca import VOTERS
from nearkin.auto.spaces import TrainingSet
from nearkin.evaluation.scores import mean_and_error
from nearkin.search import threads

ROWS, MOST_COLUMNS = 1000, 48
"""Importance is measured on this many rows, for at most this many of the heaviest columns."""
DOUBT = 3.0
"""A gain counts only by what it exceeds this many standard errors: many columns are tried."""


def importances(folds: Sequence[TrainingSet]) -> NDArray[np.float64]:
    """(columns,) the error that a column saves: given all the others, and alone.

    The first finds columns that matter only together. The second finds those that stand in for one
    another, of which none would be missed. They are the two ends of a Shapley value. The result
    sums to 1, or is all 0.
    """
    examples, order, sources = folds[0].examples, folds[0].order, folds[0].features.sources
    spread = sum(
        each.feature_weights.weights * each.sample.X[:VOTERS].std(axis=0) for each in folds
    )
    columns = folds[0].columns(order)
    heaviest = np.argsort(-np.bincount(columns, np.asarray(spread)[order]), kind="stable")
    judged = [order[columns == column] for column in heaviest[:MOST_COLUMNS]]
    rows = [each.fold.held_out[: ROWS // len(folds)] for each in folds]
    gains = np.hstack(
        [*threads.each(lambda i: _gains(folds[i], rows[i], judged), range(len(folds)))]
    )
    scored = examples.take(np.concatenate(rows))

    def beyond_doubt(saved: NDArray) -> float:
        mean, error = mean_and_error(saved, scored.weights(), scored.groups)
        return max(0.0, mean - DOUBT * error)

    found = np.zeros(sources.max() + 1)
    for features, among_others, alone in zip(judged, gains[::2], gains[1::2], strict=True):
        found[sources[features[0]]] = beyond_doubt(among_others) + beyond_doubt(alone)
    return found / (np.sort(found).sum() or 1)


def _gains(training: TrainingSet, rows: NDArray, judged: list[NDArray]) -> NDArray[np.float64]:
    """(2 x columns, rows) the squared error that each list of features saves, both ways."""
    voters, asked = training.sample.take(slice(VOTERS)), training.scaled(rows)
    scales, Y = training.feature_weights.weights, voters.targets()
    X, queries, weights = voters.X * scales, asked.X * scales, voters.weights().astype(np.float32)
    donors, truth = np.resize(X, queries.shape), asked.targets()

    def errors(distances: Floats) -> NDArray:
        votes, sums = soft_votes(distances, weights)
        return ((votes.T @ Y / sums[:, None] - truth) ** 2).sum(axis=1)

    def gaps(of_rows: Floats, features: NDArray) -> Floats:
        return Manhattan(of_rows[:, features], X[:, features]).distances()

    whole = gaps(queries, training.order)
    least, most = errors(whole.copy()), errors(np.zeros_like(whole))
    gains = []
    for features in judged:
        alone = gaps(queries, features)
        gains += [errors(whole - alone + gaps(donors, features)) - least, most - errors(alone)]
    return np.array(gains, np.float64)
