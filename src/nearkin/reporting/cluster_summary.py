"""The facts about a table's clusters, as plain JSON. Clusters are numbered from 1."""

from typing import TypedDict

import numpy as np

from nearkin.model.clustering import TableClusters

NOT_KNN = "This k counts clusters. It is not the k of kNN, which counts the neighbours that vote."


class Cluster(TypedDict):
    cluster: int
    n_rows: int
    silhouette: float | None
    typical: dict[str, float | str | None]
    """Each column's median or commonest value, first those that best tell the clusters apart."""
    shown: dict[str, str]
    """The same as a person reads them."""


class Curves(TypedDict):
    ks: list[int]
    inertia: list[float]
    sharpness: list[float | None]
    silhouette: list[float | None]
    silhouette_error: list[float | None]


class ClusterSummary(TypedDict):
    source: str | None
    n_rows: int
    features: list[str]
    scaled: bool
    k: int | None
    elbow: int | None
    silhouette: int
    reason: str
    note: str
    sampled: bool
    curves: Curves
    k_given: int | None
    clusters: list[Cluster]
    """Those of `k_given`, or else of `k`. With neither, all the rows are one cluster."""


def summarise_clusters(found: TableClusters) -> ClusterSummary:
    """Everything that `nearkin clusters` says."""
    sweep = found.sweep
    return {
        "source": found.table.file_name,
        "n_rows": len(found.table),
        "features": found.encoder.used_,
        "scaled": bool(found.encoder.scale),
        "k": sweep.k,
        "elbow": sweep.elbow,
        "silhouette": sweep.silhouette,
        "reason": sweep.reason,
        "note": NOT_KNN,
        "sampled": sweep.sampled,
        "curves": {
            "ks": sweep.ks.tolist(),
            "inertia": sweep.inertias.tolist(),
            "sharpness": list(map(_finite, sweep.sharpness)),
            "silhouette": list(map(_finite, sweep.silhouettes)),
            "silhouette_error": list(map(_finite, sweep.silhouette_errors)),
        },
        "k_given": found.asked,
        "clusters": describe(found, found.k),
    }


def describe(found: TableClusters, k: int, most_columns: int | None = None) -> list[Cluster]:
    """Each cluster of one count."""
    plans, clusters = found.telling_columns(k)[:most_columns], list[Cluster]()
    for cluster in range(k):
        rows = np.flatnonzero(found.sweep.labels_for[k] == cluster)
        typical = {plan.name: found.typical(plan, rows) for plan in plans}
        scores = found.sweep.silhouettes_for.get(k)
        clusters.append(
            {
                "cluster": cluster + 1,
                "n_rows": len(rows),
                "silhouette": None if scores is None else float(np.nanmean(scores[rows])),
                "typical": {name: each.value for name, each in typical.items()},
                "shown": {name: each.text for name, each in typical.items()},
            }
        )
    return clusters


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
