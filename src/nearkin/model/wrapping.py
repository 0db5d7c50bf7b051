"""A fitted estimator as the `TableModel` that it amounts to, for summaries and reports."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from nearkin.auto.base import AutoKNN
from nearkin.errors import InputError
from nearkin.estimators.base import snapshot
from nearkin.estimators.predictor import VotingPredictor
from nearkin.evaluation.dataset import Dataset
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.evaluation.validation import Scheme, Validation
from nearkin.model.options import Options, Task
from nearkin.model.origin import Origin
from nearkin.model.table_model import TableModel
from nearkin.tables import Table, TableEncoder
from nearkin.tables.columns import Number
from nearkin.tables.frames import as_column


def as_table_model(model: Any, caller: str) -> TableModel:
    if not isinstance(model, TableModel | AutoKNN | VotingPredictor):
        raise InputError(
            f"{caller} takes a TableModel, or one of nearkin's automatic, k-neighbour or Bayesian "
            f"classifiers and regressors, not a {type(model).__name__}."
        )
    check_is_fitted(model)
    model = snapshot(model)
    if isinstance(model, TableModel):
        return model
    pipeline, asked = _of_auto(model) if isinstance(model, AutoKNN) else _of_vote(model, caller)
    target = asked.pop("target")
    while target in pipeline.names:
        target += "_"
    task: Task = "class" if is_classifier(model) else "number"
    balanced = isinstance(getattr(model, "class_weight", None), str)
    options = Options(target, task=task, balanced=balanced, **asked)
    reason = f"it is a {type(model).__name__}'s"
    origin = Origin(None, [*pipeline.names, target], 0, reason, np.zeros(0, np.int64))
    rows = pipeline.rows
    rows = replace(rows, columns=rows.columns | {target: as_column(pipeline.labels(pipeline.y))})
    return TableModel.from_fields(options, origin, replace(pipeline, rows=rows))


def _of_auto(model: AutoKNN) -> tuple[TablePipeline, dict[str, Any]]:
    asked = {"model": "auto", "k": model.n_neighbors, "scoring": model.scoring_, "scale": True}
    model.pipeline_.evaluation  # noqa: B018 (worked out once, for the estimator and its copies)
    return model.pipeline_, asked | {"target": model.target_name_}


def _of_vote(model: Any, caller: str) -> tuple[TablePipeline, dict[str, Any]]:
    """The rows are taken as given, and held out as the estimator's own fit held them out."""
    X, y = model.training_rows(), model.training_targets()
    numeric = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isfinite(X).all()
    if not numeric or model.metric == "precomputed" or y.size != len(X):
        raise InputError(f"{caller} needs one target, and rows that are an array of numbers.")
    table = Table.of_matrix(X)
    if hasattr(model, "feature_names_in_"):
        names = map(str, model.feature_names_in_)
        table = replace(table, columns={name: at for at, name in enumerate(names)}, named=True)
    medians = zip(table.names, np.median(X, axis=0).tolist(), strict=True)
    plans = [Number(name, "number", "number", fill=median) for name, median in medians]
    encoder = TableEncoder(scale=False).adopt([*plans], table.named)

    (predictor, groups), classes = model.as_predictor(), getattr(model, "classes_", None)
    data = Dataset(
        table, encoder, X, predictor.training_targets(), 0 if classes is None else len(classes)
    )
    schemes = [Scheme("groups", "group", groups)] * (groups is not None) + [Scheme("rows")]
    scoring = "neg_mean_squared_error" if classes is None else "accuracy"
    if isinstance(getattr(model, "class_weight", None), str):
        scoring = "balanced_accuracy"
    if hasattr(model, "choice_") and model.choice_.scoring != "score":  # which a function's is
        scoring = model.choice_.scoring
    validation = Validation(data, schemes=schemes)
    pipeline = TablePipeline.fit(lambda _: predictor, validation, classes, scoring=scoring)
    metric, weights = model.effective_metric_, getattr(model, "weights_", model.weights)
    return pipeline, {
        "target": "y",
        "model": "bayes" if hasattr(model, "posterior_") else "plain",
        "k": getattr(model, "n_neighbors", None),
        "metric": getattr(metric, "__name__", metric),
        "p": model.effective_metric_params_.get("p") if metric == "minkowski" else None,
        "weights": weights if isinstance(weights, str) else "uniform" if not weights else "custom",
        "scoring": scoring,
        "scale": False,
    }
