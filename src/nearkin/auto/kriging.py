"""A local trend: what the neighbours' targets point to at the query itself.

A vote averages the neighbours, so it lags where they lie mostly to one side, and counts a clump of
them as separate witnesses. Kriging mends both. Take the target to wander like a random walk, on top
of a random slope, and to be seen through noise. Then the gaps between the neighbours' targets and
the query's have a known covariance C, and the best weights are proportional to inverse(C) 1. They
sum to 1 but may be negative, which is why a trend is shown as a step after the vote.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.auto.manhattan import Floats, in_lanes
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import Lanes, load, magnitude, maximum, splat, sqrt, store

LANES = 32
"""Queries are solved side by side, one in each lane, so the batch leaves no trace in the bits."""
TINY = np.float32(1e-30)
"""Stands in for the size of a neighbourhood of copies, which is 0."""


def follow(
    offsets: Floats,
    p: int,
    targets: Floats,
    noises: ArrayLike,
    slope: float = 1.0,
    trust: NDArray | None = None,
) -> NDArray[np.float64]:
    """(queries, noises, columns) estimates, which stay within the range of the neighbours'.

    `offsets` (queries, k, coordinates) lead from each query to its neighbours, whose `targets` are
    (queries, k, columns). Distances are Minkowski's, with `p` 1 or 2. The walk gains a variance of
    1 out to the last neighbour; `noises` are variances too, as is `slope` at a typical neighbour.
    A neighbour's noise is divided by its (queries, k) `trust`, relative to the others' mean.
    """
    n, k, _ = offsets.shape
    noises = np.array(noises, np.float32)
    strips = in_lanes(offsets, LANES)
    ratios = np.ones((n, k)) if trust is None else trust.mean(axis=1, keepdims=True) / trust
    doubts = in_lanes(ratios.clip(max=1 / TINY), LANES).clip(min=1 / k)  # spare lanes too
    solved = np.empty((len(strips), len(noises), k, LANES), np.float32)
    walk, products, factor = np.empty((3, k, k, LANES), np.float32)
    _weigh(strips, p == 1, np.float32(slope), noises, doubts, walk, products, factor, solved)
    weights = np.ascontiguousarray(solved.transpose(0, 3, 1, 2), np.float64).reshape(
        -1, len(noises), k
    )
    weights = weights[:n] / weights[:n].sum(axis=2, keepdims=True)
    by_neighbour = np.ascontiguousarray(targets.swapaxes(0, 1))
    estimates = np.zeros((n, len(noises), targets.shape[2]))
    for i, target in enumerate(by_neighbour):
        estimates += weights[:, :, i, None] * target[:, None]
    return estimates.clip(by_neighbour.min(axis=0)[:, None], by_neighbour.max(axis=0)[:, None])


@kernel
def _weigh(
    strips: Floats,
    manhattan: bool,
    slope: np.float32,
    noises: Floats,
    doubts: Floats,
    walk: Floats,
    products: Floats,
    factor: Floats,
    weights: Floats,
) -> None:
    """Solve C w = 1 for each strip and noise. The scratch matrices use their lower triangles."""
    k = strips.shape[1]
    for strip in range(len(strips)):
        _compare(strips[strip], manhattan, walk, products)
        reach = squares = splat(TINY, LANES)
        for a in range(k):
            reach = maximum(reach, _at(walk, a, a))
            squares += _at(products, a, a)
        walk_scale = _put_inverse(factor, 0, reach)
        slope_scale = _put_inverse(factor, 0, squares) * (slope * np.float32(k))
        for i in range(len(noises)):
            for a in range(k):
                for b in range(a + 1):
                    value = _at(walk, a, b) * walk_scale + _at(products, a, b) * slope_scale
                    if a == b:
                        value += _at(doubts, strip, a) * noises[i]
                    _put(factor, a, b, value)
            _solve(factor, weights[strip], i)


@inline
def _compare(offsets: Floats, manhattan: bool, walk: Floats, products: Floats) -> None:
    """The offsets' inner products, and the length of the walk that each pair has in common."""
    k, d, _ = offsets.shape
    zero = splat(np.float32(0), LANES)
    for a in range(k):
        # The diagonal comes first. It is measured from the query, and the other pairs need it.
        for b in range(a, -1, -1):
            product = apart = zero
            for j in range(d):
                first, second = _at(offsets, a, j), _at(offsets, b, j)
                gap = first if a == b else first - second
                apart += magnitude(gap) if manhattan else gap * gap
                product += first * second
            if not manhattan:
                apart = sqrt(apart)
            if a != b:
                apart = (_at(walk, a, a) + _at(walk, b, b) - apart) * np.float32(0.5)
            _put(walk, a, b, apart)
            _put(products, a, b, product)


@inline
def _solve(matrix: Floats, weights: Floats, row: int) -> None:
    """Set a row of `weights` to inverse(matrix) 1.

    The matrix becomes its Cholesky factor, with the diagonal inverted.
    """
    k = len(matrix)
    for a in range(k):
        left = splat(np.float32(1), LANES)
        for b in range(a + 1):
            value = _at(matrix, a, b)
            for c in range(b):
                value -= _at(matrix, a, c) * _at(matrix, b, c)
            if b < a:
                value *= _at(matrix, b, b)
                left -= value * _at(weights, row, b)
            _put(matrix, a, b, value)
        _put(weights, row, a, left * _put_inverse(matrix, a, sqrt(_at(matrix, a, a))))
    for a in range(k - 1, -1, -1):
        left = _at(weights, row, a)
        for b in range(a + 1, k):
            left -= _at(matrix, b, a) * _at(weights, row, b)
        _put(weights, row, a, left * _at(matrix, a, a))


@inline
def _put_inverse(matrix: Floats, at: int, value: Lanes) -> Lanes:
    """Put 1 / `value` on the diagonal, and return it."""
    _put(matrix, at, at, value)
    for lane in range(LANES):
        matrix[at, at, lane] = np.float32(1) / matrix[at, at, lane]
    return _at(matrix, at, at)


@inline
def _at(matrix: Floats, row: int, column: int) -> Lanes:
    return load(matrix, (row * matrix.shape[1] + column) * LANES, LANES)


@inline
def _put(matrix: Floats, row: int, column: int, value: Lanes) -> None:
    store(matrix, (row * matrix.shape[1] + column) * LANES, value)
