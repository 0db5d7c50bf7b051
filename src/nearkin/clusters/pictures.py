"""Where things go in the pictures of clusters, which the page and `nearkin.plot` both draw."""

from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from nearkin.clusters.sweep import ClusterSweep

# Beyond about so many points a scatter gets no clearer, and its page only larger.
MOST_POINTS = 3_000
LEAST_POINTS = 10  # of each cluster, so that a small one does not vanish
BLADE_STEPS = 40
BLADE_GAP = 0.02  # between two clusters' blades, as a share of the rows


class Scatter(NamedTuple):
    rows: np.ndarray  # the rows that are drawn
    places: np.ndarray  # (those rows, 2)
    titles: list[str]


class Blade(NamedTuple):
    """One cluster's silhouettes, sorted, as an outline: it is as tall as its share of the rows."""

    widths: np.ndarray
    heights: np.ndarray


def scatter(sweep: ClusterSweep, X: np.ndarray, names: list[str]) -> Scatter:
    """Rows in a plane: by their own one or two columns, or else by two principal components."""
    shuffled = np.random.default_rng(0).permutation(len(X))
    few = [
        shuffled[labels[shuffled] == cluster][:LEAST_POINTS]
        for k, labels in sweep.labels_for.items()
        for cluster in range(k)
    ]
    rows = np.unique(np.concatenate([shuffled[:MOST_POINTS], *few]))
    values = X[rows].astype(float)
    if len(names) == 1:
        return Scatter(rows, np.column_stack([values, rows + 1]), [*names, "row"])
    if len(names) == 2:
        return Scatter(rows, values, names)
    axes = PCA(2, random_state=0)
    places = axes.fit_transform(values - values.mean(axis=0))
    shares = enumerate(axes.explained_variance_ratio_, 1)
    return Scatter(rows, places, [f"component {i} ({s:.0%} of variance)" for i, s in shares])


def blades(sweep: ClusterSweep, k: int) -> list[Blade]:
    """A blade for each cluster, the first at the top."""
    labels, scores = sweep.labels_for[k], sweep.silhouettes_for[k]
    shares, steps = np.bincount(labels) / len(labels), np.linspace(0, 1, BLADE_STEPS + 1)
    bottoms = (shares + BLADE_GAP)[::-1].cumsum()[::-1] - shares
    return [
        Blade(np.nanquantile(scores[labels == at], steps), bottoms[at] + shares[at] * steps)
        for at in range(k)
    ]
