"""Rows that nearly repeat one another: augmented images, repeated measurements, oversampling.

Near-copies show as a gap: a row's first few neighbours are far nearer than all the rest. Real
clusters thin out gradually instead. Columns that are shuffled one by one show how many gaps chance
and coarse values give.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from nearkin.search import Index, LeftOut

PROBES, REACH = 200, 48
"""Gaps are sought around so many rows, among so many neighbours, which bounds a group's size."""
GAPS = ((2.0, 0.85), (8.0, 0.1))
"""(ratio of distances, share of rows): most rows have a clear gap, or some have a chasm."""
JITTERED = 0.7
"""A near-copy differs a little in this share of the features in which a further row differs. A
small step in a few of them is how a table of designs or of prices over time goes on."""
CHANCE_ROWS = 20_000
"""The rows to shuffle. Ratios of distances hardly depend on how many there are."""

BETWEEN_NEIGHBOURS, STRAIGHT = 12, 1e-4
"""A row is interpolated if two of its neighbours lie on a line through it, to rounding."""
FEWEST_CHANGES = 4
"""On a coarse grid, lines that change fewer features than this come by chance."""
OVERSAMPLED_SHARE = 0.25


def near_copy_groups(index: Index, sample: NDArray[np.int64]) -> NDArray[np.int64] | None:
    """A group for each row, or None if near-copies are no commoner than by chance.

    `sample` lists some of the rows in a shuffled order.
    """
    points = index.copies.point_of
    if (k := min(REACH, index.n_rows - int(np.bincount(points).max()), index.n_rows // 4)) < 4:
        return None
    probes = LeftOut(sample[:PROBES], points)  # exact copies would make every ratio infinite
    distances, rows = index.nearest(probes, k)
    ratios, sizes = _widest_gaps(distances, index)
    own = index.training_rows(sample[:PROBES])
    near, far = ((index.training_rows(rows[:, at]) != own).sum(axis=1) for at in (0, -1))
    ratios[near < JITTERED * far] = 1
    if not (met := [(gap, share) for gap, share in GAPS if np.mean(ratios >= gap) >= share]):
        return None
    by_chance = _shuffled_ratios(index, k)
    for gap, share in met:
        if np.mean(ratios >= gap) >= max(share, 2 * np.mean(by_chance >= gap) + share / 4):
            reach = min(k, 1 + int(sizes[ratios >= gap].max()))
            distances, rows = index.nearest(LeftOut(groups=points), reach)
            ratios, sizes = _widest_gaps(distances, index)
            own, places = np.nonzero(np.arange(reach) < (sizes * (ratios >= gap))[:, None])
            ends = points[own], points[rows[own, places]]
            links = scipy.sparse.coo_array((np.ones(len(own), bool), ends), (points.max() + 1,) * 2)
            _, components = scipy.sparse.csgraph.connected_components(links, directed=False)
            return components[points].astype(np.int64)
    return None


def _widest_gaps(distances: NDArray, index: Index) -> tuple[NDArray, NDArray[np.int64]]:
    """Each row's largest ratio of one distance to the one before, and the neighbours before it."""
    if getattr(index.metric, "cosine", False):  # which is half the square of a length
        distances = np.sqrt(distances)
    ratios = distances[:, 1:] / np.where(distances[:, :-1] > 0, distances[:, :-1], np.inf)
    return ratios.max(axis=1), 1 + ratios.argmax(axis=1)


def _shuffled_ratios(index: Index, k: int) -> NDArray:
    # Sorted first, so that the order of the rows changes nothing.
    X = np.sort(index.training_rows(), axis=0)[:: -(-index.n_rows // CHANCE_ROWS)]
    X = X[:, np.lexsort(X[:: 1 + len(X) // 8])]
    shuffled = Index(np.random.default_rng(0).permuted(X, axis=0), index.metric)
    points = shuffled.copies.point_of
    if len(X) - np.bincount(points).max() < k:
        return np.full(1, np.inf)
    probes = LeftOut(np.arange(min(len(X), 2 * PROBES)), points)
    return _widest_gaps(shuffled.nearest(probes, k)[0], index)[0]


def oversampled_class(index: Index, sample: NDArray[np.int64], y: NDArray) -> int | None:
    """The class, if any, whose rows lie on lines between others, as SMOTE makes them."""
    points = index.copies.point_of
    if index.n_rows - np.bincount(points).max() < BETWEEN_NEIGHBOURS:
        return None
    probes = sample[:PROBES]
    _, rows = index.nearest(LeftOut(probes, points), BETWEEN_NEIGHBOURS)
    offsets = index.training_rows(rows) - index.training_rows(probes)[:, None]
    lengths = np.linalg.norm(offsets, axis=2, keepdims=True)
    wide = np.count_nonzero(offsets, axis=2, keepdims=True) >= FEWEST_CHANGES
    directions = offsets / np.where(wide & (lengths > 0), lengths, np.inf)
    between = (directions @ directions.swapaxes(1, 2)).min(axis=(1, 2)) < STRAIGHT - 1
    # A few rows of a class prove nothing, so each class starts from some that are not between.
    shares = np.bincount(y[probes], between) / (np.bincount(y[probes]) + 10)
    alone = len(shares) > 1 and shares.max() > 3 * shares.min()  # smooth tracks lie so in any class
    return int(shares.argmax()) if alone and shares.max() >= OVERSAMPLED_SHARE else None
