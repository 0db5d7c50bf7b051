"""How many k-means clusters a table has, by the elbow and the silhouette.

This k counts clusters. It is not the k of kNN.

The one idea is that a distance is measured once: it serves both of its rows, under every count.

    kmeans     a clustering for each count    sums        distances, summed by cluster
    selection  reading the two curves         silhouette  exact, or on a sample of rows
    sweep      `choose_n_clusters`            pictures    coordinates for plots and pages
    gaps       whether clusters are apart
"""

from nearkin.clusters.silhouette import silhouette_samples, silhouette_score
from nearkin.clusters.sweep import ClusterSweep, choose_n_clusters

__all__ = ["ClusterSweep", "choose_n_clusters", "silhouette_samples", "silhouette_score"]
