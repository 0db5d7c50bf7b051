"""The page of a table's clusters."""

import numpy as np

from nearkin.clusters.pictures import blades, scatter
from nearkin.model.clustering import TableClusters
from nearkin.reporting.cluster_summary import describe, summarise_clusters
from nearkin.reporting.page.document import LONGEST_NAME, Page, render
from nearkin.reporting.text import abridged

MOST_COLUMNS = 40
"""The table of typical values has this many, and counts the rest."""


def clusters_page(found: TableClusters) -> Page:
    """Both curves; and under a slider, each count's silhouettes, rows and typical values."""
    sweep, summary, (X, names) = found.sweep, summarise_clusters(found), found.drawable()
    rows, places, titles = scatter(sweep, X, abridged(names, LONGEST_NAME))
    # Ten-thousandths of the picture are finer than any screen.
    low, span = places.min(axis=0), np.ptp(places, axis=0)
    steps = np.rint(1e4 * (places - low) / np.where(span, span, 1)).astype(int)
    data = {
        "curves": summary["curves"],
        "elbow": sweep.elbow,
        "best": sweep.silhouette,
        "axes": [
            {"title": titles[at], "low": low[at], "step": span[at] / 1e4, "steps": along.tolist()}
            for at, along in enumerate(steps.T)
        ],
        "labels": {k: labels[rows].tolist() for k, labels in sweep.labels_for.items()},
        "blades": {k: np.round(blades(sweep, k), 4).tolist() for k in sweep.silhouettes_for},
    }
    return render(
        "clusters.html",
        data,
        summary=summary,
        counts={k: describe(found, k, MOST_COLUMNS) for k in sweep.labels_for},
        start=found.k,
        n_drawn=len(rows),
    )
