"""A local trend: what the neighbours' targets point to at the query itself.

A vote averages the neighbours, so it lags where they lie mostly to one side, and counts a clump of
them as separate witnesses. Kriging mends both. Take the target to wander like a random walk, on top
of a random slope, and to be seen through noise. Then the gaps between the neighbours' targets and
the query's have a known covariance C, and the best weights are proportional to inverse(C) 1. They
sum to 1 but may be negative, which is why a trend is shown as a step after the vote.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nearkin.auto import manhattan
from nearkin.auto.manhattan import Floats

TREND_K = 30
"""The neighbours that a trend is fitted to. Its cost is cubic in them."""
NOISES = (0.04, 0.4)
"""The noise variances on offer, where the walk gains a variance of 1 out to the last neighbour."""
SLOPE = 1.0
"""The variance that the slope adds at a typical neighbour."""


def follow(
    offsets: Floats, p: int, targets: Floats, noises: Sequence[float]
) -> NDArray[np.float64]:
    """(queries, noises, columns) estimates, which stay within the range of the neighbours'.

    `offsets` (queries, k, coordinates) lead from each query to its neighbours, whose `targets` are
    (queries, k, columns). Distances are Minkowski's, with `p` 1 or 2.
    """
    covariance = _covariance(offsets, p).astype(np.float64)
    k = offsets.shape[1]
    noisy = covariance[:, None] + np.multiply.outer(noises, np.eye(k))
    weights = np.linalg.solve(noisy, np.ones(k))
    weights /= weights.sum(axis=2, keepdims=True)
    # One sum a cell, in the neighbours' order, so that the batch leaves no trace in the bits.
    estimates = np.einsum("qnk,qkc->qnc", weights, targets.astype(np.float64))
    return estimates.clip(targets.min(axis=1, keepdims=True), targets.max(axis=1, keepdims=True))


def _covariance(offsets: Floats, p: int) -> Floats:
    """(queries, k, k) for the gaps between the neighbours' targets and the query's."""
    lengths = np.linalg.norm(offsets, p, axis=2)
    reach = lengths.max(axis=1, keepdims=True).clip(min=1e-18)
    offsets, lengths = offsets / reach[..., None], lengths / reach
    products = offsets @ offsets.swapaxes(1, 2)
    squares = products.diagonal(axis1=1, axis2=2)
    if p == 1:
        apart = manhattan.distances(offsets, offsets)
    else:
        apart = np.sqrt(np.maximum(squares[:, :, None] + squares[:, None] - 2 * products, 0))
    walk = (lengths[:, :, None] + lengths[:, None] - apart) / 2
    return walk + products * (SLOPE / squares.mean(axis=1).clip(min=1e-18))[:, None, None]
