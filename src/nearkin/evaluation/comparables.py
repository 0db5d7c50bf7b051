"""The rows that a model leans on, in the order that people read them: by falling share."""

import numpy as np

from nearkin.evaluation.protocol import Predictor, Queries
from nearkin.voting import Shares


def comparables(predictor: Predictor, queries: Queries, k: int | None = None) -> Shares:
    """All the rows that vote, or exactly `k`. The nearest that do not vote then make up a lack."""
    starts, rows, distances, shares = predictor.neighbor_shares(queries)
    counts = np.diff(starts)
    owners = np.arange(len(counts)).repeat(counts)
    if k is not None and counts.min() < k:
        gaps, near = (each.ravel() for each in predictor.nearest_rows(queries, k))
        of_near, n = np.arange(len(counts)).repeat(k), predictor.n_samples_fit_
        new = ~np.isin(of_near * n + near, owners * n + rows)
        owners, rows = np.r_[owners, of_near[new]], np.r_[rows, near[new]]
        distances, shares = np.r_[distances, gaps[new]], np.r_[shares, np.zeros(new.sum())]
    order = np.lexsort((-shares, owners))
    if k is not None:
        firsts = owners[order].searchsorted(np.arange(len(counts)))
        order, starts = order[firsts[:, None] + np.arange(k)].ravel(), np.arange(len(starts)) * k
    return Shares(starts, rows[order], distances[order], shares[order])
