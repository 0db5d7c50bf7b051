"""Pictures in matplotlib. Each function takes `ax=` and returns the axes that it drew on.

A model is a `TableModel`, one of nearkin's estimators, or a `Pipeline` that ends in one.

    curves  error against k, the posterior of k    maps        decisions, probabilities, neighbours
    plane   a model as seen on two columns         clustering  what `choose_n_clusters` found
"""

from nearkin.plot.clustering import clusters, elbow, silhouette_curve, silhouettes
from nearkin.plot.curves import k_curve, posterior
from nearkin.plot.maps import decision_map, neighbours, probability_map

__all__ = [
    "clusters",
    "decision_map",
    "elbow",
    "k_curve",
    "neighbours",
    "posterior",
    "probability_map",
    "silhouette_curve",
    "silhouettes",
]
