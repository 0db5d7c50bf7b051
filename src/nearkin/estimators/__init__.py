"""scikit-learn's faces over the search and the vote.

An estimator checks its input and holds one thing, `_index`, through which it reaches its rows: an
`Index`, or for those that vote a `LabelledIndex`, beside the codec of their `targets`. `base` has
what all share, `supervised` and `tasks` what classifiers and regressors add, and each other module
one family or one job.
"""

from nearkin.estimators.bayesian import BayesianKNeighborsClassifier
from nearkin.estimators.cv import KNeighborsClassifierCV, KNeighborsRegressorCV
from nearkin.estimators.density import KNeighborsDensity
from nearkin.estimators.graphs import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
from nearkin.estimators.imputer import KNNImputer
from nearkin.estimators.outliers import LocalOutlierFactor
from nearkin.estimators.plain import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from nearkin.estimators.radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor

__all__ = [
    "BayesianKNeighborsClassifier",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsDensity",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
