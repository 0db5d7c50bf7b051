"""Pictures of what `choose_n_clusters` found. Clusters have the numbers of its labels, from 0."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.clusters import ClusterSweep
from nearkin.clusters.pictures import blades, scatter
from nearkin.errors import InputError
from nearkin.plot.style import ACCENT, MUTED, axes, mark, scatter_by_class
from nearkin.reporting import palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def elbow(sweep: ClusterSweep, *, ax: "Axes | None" = None) -> "Axes":
    """The sum of squares within clusters against their number, with the elbow if there is one."""
    ax = axes(ax, "number of clusters", "sum of squares")
    return _curve(ax, sweep.ks, sweep.inertias, sweep.elbow, "elbow")


def silhouette_curve(sweep: ClusterSweep, *, ax: "Axes | None" = None) -> "Axes":
    """The mean silhouette against the number of clusters. A sample's has two standard errors."""
    ax = axes(ax, "number of clusters", "mean silhouette")
    if sweep.sampled:
        ax.errorbar(sweep.ks, sweep.silhouettes, 2 * sweep.silhouette_errors, fmt="none", c=MUTED)
    return _curve(ax, sweep.ks, sweep.silhouettes, sweep.silhouette, "highest")


def silhouettes(sweep: ClusterSweep, k: int | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Each cluster's silhouettes, sorted. `k` is by default the pick, or else the silhouette's."""
    k = _count(sweep, k)
    if k == 1:
        raise InputError("A single cluster has no silhouette. Choose a k of 2 or more.")
    ax, drawn = axes(ax, "silhouette", "rows, by cluster"), blades(sweep, k)
    for cluster, blade in enumerate(drawn):
        ax.fill_betweenx(blade.heights, blade.widths, color=palette.colour(cluster))
    mean = sweep.silhouettes[sweep.ks == k].item()
    ax.axvline(mean, color="black", linestyle="--", linewidth=1)
    ax.set_yticks([blade.heights.mean() for blade in drawn], map(str, range(k)))
    ax.set_xlim(right=1)
    ax.set_title(f"{k} clusters: mean {mean:.2f}")
    return ax


def clusters(
    sweep: ClusterSweep, X: Any, k: int | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The rows of `X` by cluster: on their own axes, or on two principal components."""
    k, values = _count(sweep, k), np.asarray(X)
    if values.shape != (swept := (len(sweep.labels), sweep.centres.shape[1])):
        raise InputError(f"X has shape {values.shape}, but the rows that were swept had {swept}.")
    names = getattr(X, "columns", [f"column {at + 1}" for at in range(swept[1])])
    rows, places, titles = scatter(sweep, values, list(names))
    labels = sweep.labels_for[k][rows]
    return scatter_by_class(axes(ax, *titles), places, labels, range(k), "cluster", 18)


def _curve(ax: "Axes", ks: np.ndarray, values: np.ndarray, pick: int | None, name: str) -> "Axes":
    ax.plot(ks, values, "o-", color=ACCENT, markersize=4)
    ax.locator_params(axis="x", integer=True)
    return mark(ax, pick, f"{name} at {pick}") if pick else ax


def _count(sweep: ClusterSweep, k: int | None) -> int:
    k = (sweep.k or sweep.silhouette) if k is None else k
    if k not in sweep.labels_for:
        raise InputError(f"k={k} is not among the counts that were tried: {sweep.ks.tolist()}.")
    return k
