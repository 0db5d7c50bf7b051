"""Everything there is to say about a fitted or loaded model, as plain facts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.model.evidence import Test, Trial
from nearkin.model.table_model import TableModel, check_model
from nearkin.reporting import scores
from nearkin.reporting.facts import (
    Column,
    Curve,
    Evaluation,
    Posterior,
    Result,
    Setting,
    Summary,
    Suspect,
)
from nearkin.reporting.wording import cautions, question_and_method

# The suspects that a summary lists. `TableModel.suspects` has them all.
LISTED_SUSPECTS = 50

# A plain vote of fewer neighbours is "certain" about most of its own mistakes.
FEWEST_ACCUSERS = 3


def summarise(model: TableModel, test: Any = None) -> Summary:
    """The facts that `nearkin fit` prints, as a dict that is plain JSON.

    Parameters
    ----------
    model : TableModel
    test : path, Table or data frame, optional
        Further rows with a target, whose scores and curve are added. They choose nothing.
    """
    check_model(model, "summarise")
    options, origin, evidence = model.options_, model.origin_, model.evidence_
    tested = None if test is None else _tested(model, test)
    results = [_result(model, trial) for trial in evidence.trials]
    n_suspects, suspects = _suspects(model)
    summary: Summary = {
        **_setting(model),
        "source": origin.source,
        "n_rows": int(model.estimator_.n_samples_fit_),
        "n_without_target": origin.n_without_target,
        "task_reason": origin.task_reason,
        "features": list(model.encoder_.used_),
        "columns": _columns(model),
        "embedding": origin.embedding,
        "scaled": bool(options.scale),
        "metric": options.metric if options.p is None else f"minkowski (p = {options.p:g})",
        "weights": options.weights,
        "choice": evidence.account.choice,
        "scoring": results[0]["scoring"],
        "score": results[0]["score"],
        "results": results,
        "test": None if tested is None else _test_result(model, tested),
        "curve": _curve(model, tested),
        "posterior": _posterior(model.estimator_) if options.model == "bayes" else None,
        "n_suspects": n_suspects,
        "suspects": suspects,
        "cautions": [],
    }
    summary["cautions"] = cautions(summary, k_given=options.k is not None)
    return summary


def evaluate(model: TableModel, rows: Any, *, top: int | None = None) -> Evaluation:
    """The facts that `nearkin evaluate` prints: a model's scores on rows with a known target.

    Parameters
    ----------
    model : TableModel
    rows : path, Table or data frame
    top : int, optional
        Add how often the true class is among this many likeliest. A class with no vote is a miss.
    """
    check_model(model, "evaluate")
    if top is not None and (top < 1 or model.classes_ is None):
        raise InputError("--top takes a count of 1 or more, and a model that predicts classes.")
    test = _tested(model, rows)
    result = _test_result(model, test)
    if top is not None:
        accuracy = scores.top_accuracy(test.trial, test.voted(), top)
        result["top"] = {"n": top, "accuracy": accuracy}
    return {**_setting(model), **result, "source": test.source}


def _tested(model: TableModel, rows: Any) -> Test:
    return rows if isinstance(rows, Test) else model.test(rows)


def _setting(model: TableModel) -> Setting:
    options, usual = model.options_, _usual(model)
    classes = None if model.classes_ is None else [str(label) for label in model.classes_.tolist()]
    return {
        "task": str(options.task),
        "model": str(options.model),
        "target": str(options.target),
        "k": int(model.estimator_.n_neighbors_),
        "classes": classes,
        "balanced": options.balanced,
        "usual": classes[int(usual)] if classes else usual,
    }


def _usual(model: TableModel) -> float:
    """The mean, or the number of the commonest class."""
    if model.classes_ is None:
        return float(model.y_.mean())
    return int(np.bincount(model.y_).argmax())


def _result(model: TableModel, trial: Trial, source: str | None = None) -> Result:
    classes, scoring = model.classes_, str(model.options_.scoring)

    def scored(predicted: NDArray) -> Any:
        if classes is None:
            return scores.number_scores(trial.truth, predicted)
        return scores.class_scores(trial.truth, predicted, len(classes))

    own = scored(trial.predicted)
    if classes is None:
        measure, span = "rmse", scores.rmse_range(trial)
    else:
        balanced = model.options_.balanced or scoring == "balanced_accuracy"
        measure = "balanced_accuracy" if balanced else "accuracy"
        span = scores.accuracy_range(trial, balanced=balanced)
    question, method = question_and_method(trial, model, source)
    result: Result = {
        "kind": trial.kind,
        "question": question,
        "method": method,
        "n_rows": len(trial.rows),
        "scoring": scoring,
        "score": scores.scorer_value(scoring, trial, own),
        "measure": measure,
        "range": span,
        "scores": own,
        "at_k1": None if trial.at_k1 is None else scored(trial.at_k1),
        "baseline": scored(np.full(len(trial.rows), _usual(model))),
    }
    if classes is not None:
        result["confusion"] = scores.confusions(trial.truth, trial.predicted, len(classes))
        result["calibration"] = scores.calibration(trial)
        if trial.at_k1 is not None:
            result["confusion_at_k1"] = scores.confusions(trial.truth, trial.at_k1, len(classes))
    return result


def _test_result(model: TableModel, test: Test) -> Result:
    result = _result(model, test.trial, test.source)
    if model.classes_ is not None:
        result["probabilities"] = scores.ranking(test.trial)
    return result


def _columns(model: TableModel) -> list[Column]:
    options, importances = model.options_, model.evidence_.account.importances
    roles = {options.groups: "groups", options.time: "time"}
    return [
        {
            "name": plan.name,
            "kind": plan.kind if plan.used else roles.get(plan.name, plan.kind),
            "used": plan.used,
            "description": plan.description,
            "importance": importances.get(plan.name),
        }
        for plan in model.encoder_.columns_
    ]


def _curve(model: TableModel, test: Test | None) -> Curve:
    account = model.evidence_.account
    loss, left_out = as_loss(account.scoring, account.scores)
    on_test = None if test is None else test.curve(account)
    tested = None if on_test is None else as_loss(account.scoring, on_test)[1]
    return {"loss": loss, "ks": account.ks, "left_out": left_out, "test": tested}


def as_loss(scoring: str, values: list[float]) -> tuple[str, list[float]]:
    """A scorer's values turned so that lower is better, and what they are then called."""
    if scoring == "neg_mean_squared_error":
        return "RMSE", [abs(value) ** 0.5 for value in values]
    if scoring.startswith("neg_"):
        return scoring.removeprefix("neg_").replace("_", " "), [-value for value in values]
    names = {"accuracy": "error", "balanced_accuracy": "balanced error"}
    return names.get(scoring, f"1 - {scoring}"), [1 - value for value in values]


def _posterior(estimator: Any) -> Posterior:
    return {
        "ks": estimator.ks_.tolist(),
        "probabilities": estimator.k_posterior_.tolist(),
        "range": estimator.credible_range(),
        "beta": estimator.beta_,
    }


def _suspects(model: TableModel) -> tuple[int, list[Suspect]]:
    """How many labels are suspect, and the first of them."""
    classes, counted = model.classes_, model.options_.model == "plain"
    if classes is None or (counted and model.estimator_.n_neighbors_ < FEWEST_ACCUSERS):
        return 0, []
    suspects = model.suspects()
    return len(suspects.rows), [
        {
            "row": int(row),
            "line": int(model.rows_.lines[row]),
            "label": str(classes[model.y_[row]]),
            "suggested": str(suspects.suggested[place]),
            "confidence": float(suspects.confidence[place]),
            "own": float(suspects.own[place]),
        }
        for place, row in enumerate(suspects.rows[:LISTED_SUSPECTS])
    ]
