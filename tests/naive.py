"""The slow, plain way to every answer. It imports nothing of nearkin."""

import numpy as np


def row_shares(distances, k, weights="uniform", ties="share", temperature=1.0, row_weights=None):
    """Each training row's share of one query's vote. A row that is left out is at infinity."""
    row_weights = np.ones(len(distances)) if row_weights is None else row_weights
    d = np.where(row_weights > 0, distances, np.inf)
    order = np.argsort(d, kind="stable")
    kth, nearest = d[order[k - 1]], d.min()
    inside, past = d * (1 + 1e-9) < kth, d > kth * (1 + 1e-9)
    tied = ~inside & ~past
    votes = inside + tied * (k - inside.sum()) / tied.sum()
    if ties == "first":
        votes = np.isin(np.arange(len(d)), order[:k]) * 1.0
    horizon = d[past].min(initial=np.inf)
    for row in np.flatnonzero(votes):
        if weights == "distance":
            votes[row] *= d[row] == 0 if nearest == 0 else 1 / d[row]
        elif weights == "tapered":
            votes[row] *= (1 - d[row] / horizon) ** 2
        elif weights == "exponential":
            votes[row] *= np.exp(-(d[row] - nearest) / temperature)
    return votes * row_weights / (votes @ row_weights)


def winner(distances, shares, y, ties="share", row_weights=1):
    """The class with most votes; then most vote/distance, most rows, and the first label."""
    closeness = shares / np.maximum(distances, 1e-200)
    running, sizes = np.unique(y), np.ones(len(y)) * (row_weights > 0)
    for merit in [shares, closeness, sizes] if ties == "share" else [shares]:
        sums = np.array([merit[y == label].sum() for label in running])
        running = running[sums * (1 + 1e-9) >= sums.max()]
    return running[0]


def without_own_group(distances, groups=None):
    """Distances among training rows, with each row's own group moved to infinity."""
    groups = np.arange(len(distances)) if groups is None else groups
    return np.where(groups[:, None] == groups, np.inf, distances)


def distances(queries, X, metric="minkowski", p=2, w=None):
    """Every distance from a query to a row, in float64, subtracting first."""
    queries, X = np.asarray(queries, float), np.asarray(X, float)
    w = np.ones(X.shape[1]) if w is None else np.asarray(w, float)
    if metric == "cosine":
        lengths = [np.sqrt((rows**2 * w).sum(axis=1, keepdims=True)) for rows in (queries, X)]
        units = [rows / np.where(n, n, 1) for rows, n in zip((queries, X), lengths, strict=True)]
        one_is_zero = (lengths[0] == 0) != (lengths[1] == 0).T
        return np.where(one_is_zero, 1, distances(*units, w=w) ** 2 / 2)
    p = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}.get(metric, p)
    if p == np.inf:
        return np.array([np.abs(X - query)[:, w > 0].max(axis=1) for query in queries])
    return np.array([(np.abs(X - query) ** p * w).sum(axis=1) ** (1 / p) for query in queries])


def gower(queries, X, categorical=(), w=None):
    """Gower's distances between rows of numbers, NaN where missing. No column in common is inf."""
    ranges = np.nanmax(X, axis=0) - np.nanmin(X, axis=0)
    gaps = np.abs(queries[:, None] - X)
    terms = gaps / np.where(ranges > 0, ranges, np.inf)
    terms[..., list(categorical)] = np.sign(gaps[..., list(categorical)])
    weights = ~np.isnan(gaps) * (1.0 if w is None else np.asarray(w))
    totals = weights.sum(axis=2)
    means = np.nansum(terms * weights, axis=2) / np.where(totals, totals, 1)
    return np.where(totals, means, np.inf)


def silhouettes(X, labels, **metric):
    """Each row's (b - a) / max(a, b): 0 if it is alone in its cluster, or if both are 0."""
    labels, values = np.asarray(labels), []
    for d, own in zip(distances(X, X, **metric), labels, strict=True):
        others = (labels == own).sum() - 1
        a = d[labels == own].sum() / max(others, 1)
        b = min(d[labels == label].mean() for label in np.unique(labels) if label != own)
        values.append((b - a) / max(a, b) if others and max(a, b) else 0.0)
    return np.array(values)
