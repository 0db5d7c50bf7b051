"""k-nearest neighbours that chooses k, shows its reasons and searches exactly and fast.

Each public name is imported on first use, so an estimator never loads a file or terminal library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin import plot as plot
    from nearkin.auto import AutoKNNClassifier as AutoKNNClassifier
    from nearkin.auto import AutoKNNRegressor as AutoKNNRegressor
    from nearkin.cleaning.auditing import audit as audit
    from nearkin.cleaning.imputer import TableImputer as TableImputer
    from nearkin.clusters import choose_n_clusters as choose_n_clusters
    from nearkin.clusters import silhouette_samples as silhouette_samples
    from nearkin.clusters import silhouette_score as silhouette_score
    from nearkin.errors import InputError as InputError
    from nearkin.estimators import BayesianKNeighborsClassifier as BayesianKNeighborsClassifier
    from nearkin.estimators import KNeighborsClassifier as KNeighborsClassifier
    from nearkin.estimators import KNeighborsClassifierCV as KNeighborsClassifierCV
    from nearkin.estimators import KNeighborsDensity as KNeighborsDensity
    from nearkin.estimators import KNeighborsRegressor as KNeighborsRegressor
    from nearkin.estimators import KNeighborsRegressorCV as KNeighborsRegressorCV
    from nearkin.estimators import KNeighborsTransformer as KNeighborsTransformer
    from nearkin.estimators import KNNImputer as KNNImputer
    from nearkin.estimators import LocalOutlierFactor as LocalOutlierFactor
    from nearkin.estimators import NearestNeighbors as NearestNeighbors
    from nearkin.estimators import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from nearkin.estimators import RadiusNeighborsRegressor as RadiusNeighborsRegressor
    from nearkin.estimators import RadiusNeighborsTransformer as RadiusNeighborsTransformer
    from nearkin.estimators import kneighbors_graph as kneighbors_graph
    from nearkin.estimators import radius_neighbors_graph as radius_neighbors_graph
    from nearkin.model.saving import load as load
    from nearkin.model.saving import save as save
    from nearkin.model.table_model import TableModel as TableModel
    from nearkin.reporting.page.model_page import report as report
    from nearkin.reporting.summary import evaluate as evaluate
    from nearkin.reporting.summary import summarise as summarise
    from nearkin.tables import TableEncoder as TableEncoder
    from nearkin.tables import read_table as read_table

__version__ = "0.1.0"

_HOMES: dict[str, str] = {
    "AutoKNNClassifier": "auto",
    "AutoKNNRegressor": "auto",
    "BayesianKNeighborsClassifier": "estimators",
    "InputError": "errors",
    "KNNImputer": "estimators",
    "KNeighborsClassifier": "estimators",
    "KNeighborsClassifierCV": "estimators",
    "KNeighborsDensity": "estimators",
    "KNeighborsRegressor": "estimators",
    "KNeighborsRegressorCV": "estimators",
    "KNeighborsTransformer": "estimators",
    "LocalOutlierFactor": "estimators",
    "NearestNeighbors": "estimators",
    "RadiusNeighborsClassifier": "estimators",
    "RadiusNeighborsRegressor": "estimators",
    "RadiusNeighborsTransformer": "estimators",
    "TableEncoder": "tables",
    "TableImputer": "cleaning.imputer",
    "TableModel": "model.table_model",
    "audit": "cleaning.auditing",
    "choose_n_clusters": "clusters",
    "evaluate": "reporting.summary",
    "kneighbors_graph": "estimators",
    "load": "model.saving",
    "radius_neighbors_graph": "estimators",
    "read_table": "tables",
    "report": "reporting.page.model_page",
    "save": "model.saving",
    "silhouette_samples": "clusters",
    "silhouette_score": "clusters",
    "summarise": "reporting.summary",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("nearkin.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "plot", "__version__"]
