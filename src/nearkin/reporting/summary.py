"""Everything there is to say about a fitted or loaded model, as plain facts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, option
from nearkin.evaluation.held_out import HeldOut, usual_answer
from nearkin.model.answers import decide
from nearkin.model.table_model import TableModel
from nearkin.model.testing import Test
from nearkin.model.wrapping import as_table_model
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
from nearkin.reporting.wording import (
    ABOUT_CURVES,
    OVERSAMPLED,
    cautions,
    decisive,
    question_and_method,
)

# The suspects that a summary lists. `TableModel.suspects` has them all.
LISTED_SUSPECTS = 50

# A plain vote of fewer neighbours is "certain" about most of its own mistakes.
FEWEST_ACCUSERS = 3

# Where the rarer of two classes has less than this share of the rows, accuracy says little.
UNEVEN = 0.3


def summarise(model: Any, test: Any = None, *, top: int | None = None) -> Summary:
    """The facts that `nearkin fit` prints, as a dict that is plain JSON.

    Parameters
    ----------
    model : TableModel, or an automatic, k-neighbour or Bayesian estimator
    test : path, Table, data frame or (X, y), optional
        Further rows with a target, whose scores and curve are added. They choose nothing.
    top : int, optional
        As for `evaluate`, on those rows.
    """
    model = as_table_model(model, "summarise")
    options, origin, evaluation = model.options_, model.origin_, model.evaluation_
    tested = None if test is None else _tested(model, test)
    results = [_result(model, held_out) for held_out in evaluation.held_out]
    unchecked = _why_unchecked(model)
    checked = model.classes_ is not None and not unchecked
    n_suspects, suspects = _suspects(model) if checked else (0, [])
    summary: Summary = {
        **_setting(model),
        "source": origin.source,
        "n_rows": int(model.estimator_.n_samples_fit_),
        "n_without_target": origin.n_without_target,
        "task_reason": origin.task_reason,
        "features": list((model.pipeline_.known or model.pipeline_).encoder.used_),
        "columns": _columns(model),
        "embedding": model.encoder_.features_.is_embedding,
        "scaled": bool(options.scale),
        "metric": options.metric if options.p is None else f"minkowski (p = {options.p:g})",
        "weights": options.weights,
        "choice": evaluation.selection.choice,
        "scoring": results[0]["scoring"],
        "score": results[0]["score"],
        "results": results,
        "test": None if tested is None else _test_result(model, tested, top=top),
        "curve": _curve(model, tested),
        "posterior": _posterior(model.estimator_) if options.model == "bayes" else None,
        "n_checked": len(evaluation.left_out.rows) * checked,
        "unchecked": unchecked,
        "named_by": model.names([]).heading,
        "n_suspects": n_suspects,
        "suspects": suspects,
        "cautions": [],
    }
    summary["cautions"] = [*_about_leaks(model), *cautions(summary, model)]
    summary["cautions"] += tested.cautions if tested else []
    return summary


def evaluate(
    model: Any,
    rows: Any,
    *,
    top: int | None = None,
    thresholds: Mapping[Any, float] | None = None,
    coverage: float | None = None,
) -> Evaluation:
    """The facts that `nearkin evaluate` prints: a model's scores on rows with a known target.

    Parameters
    ----------
    model : TableModel, or an automatic, k-neighbour or Bayesian estimator
    rows : path, Table, data frame or (X, y)
    top : int, optional
        Add how often the true class is among this many likeliest. A class with no vote is a miss.
    thresholds : mapping of label to float, optional
        Score the predictions that `TableModel.answer` makes under these.
    coverage : float, optional
        Add how often the sets or the intervals of this coverage hold the truth.
    """
    model = as_table_model(model, "evaluate")
    bars = model.checked(coverage, thresholds or {})
    test = _tested(model, rows)
    result = _test_result(model, test, bars, top)
    for label, bar in (thresholds or {}).items():
        result["method"] += f"; a threshold of {bar:g} for {label}"
    if coverage is not None:
        answers = test.conformal(coverage)
        result["coverage"] = scores.coverage(test.held_out.truth, answers, coverage)
    if measures := test.retrieval():
        result["retrieval"] = measures
    return {**_setting(model), **result, "source": test.source}


def _tested(model: TableModel, rows: Any) -> Test:
    if isinstance(rows, Test):
        return rows
    return model.test(*rows) if isinstance(rows, tuple) else model.test(rows)


def _setting(model: TableModel) -> Setting:
    options, usual, positive = model.options_, _usual(model), model.pipeline_.positive
    classes = None if model.classes_ is None else [str(label) for label in model.classes_.tolist()]
    return {
        "task": str(options.task),
        "model": str(options.model),
        "target": str(options.target),
        "k": int(model.estimator_.n_neighbors_),
        "classes": classes,
        "positive": None if classes is None or positive is None else classes[positive],
        "balanced": options.balanced,
        "usual": classes[int(usual)] if classes else usual,
    }


def _usual(model: TableModel) -> float:
    return usual_answer(model.y_, 0 if model.classes_ is None else len(model.classes_)).item()


def _result(model: TableModel, held_out: HeldOut, source: str | None = None) -> Result:
    classes, scoring = model.classes_, str(model.options_.scoring)
    positive, usual = model.pipeline_.positive, held_out.usual

    def scored(predicted: NDArray) -> Any:
        if classes is None:
            return scores.number_scores(held_out.truth, predicted)
        return scores.class_scores(held_out.truth, predicted, len(classes))

    own = scored(held_out.predicted)
    if classes is None:
        measure, span = "rmse", scores.rmse_range(held_out)
    else:
        balanced = model.options_.balanced or scoring == "balanced_accuracy"
        measure = "balanced_accuracy" if balanced else "accuracy"
        span = scores.accuracy_range(held_out, balanced=balanced)
    question, method = question_and_method(held_out, model, source)
    result: Result = {
        "kind": held_out.kind,
        "question": question,
        "method": method,
        "n_rows": len(held_out.rows),
        "scoring": scoring,
        "score": scores.scorer_value(scoring, held_out, own, positive),
        "measure": measure,
        "range": span,
        "scores": own,
        "at_k1": None if held_out.at_k1 is None else scored(held_out.at_k1),
        "baseline": scored(np.full(len(held_out.rows), _usual(model)) if usual is None else usual),
    }
    if classes is not None:
        result["confusion"] = scores.confusions(held_out.truth, held_out.predicted, len(classes))
        result["calibration"] = scores.calibration(held_out, positive)
        is_uneven = positive is not None and np.mean(model.y_ == positive) < UNEVEN
        if held_out.kind == "test" or (is_uneven and held_out.at_k1 is not None):
            result["probabilities"] = scores.ranking(held_out, positive)
        if held_out.at_k1 is not None:
            result["confusion_at_k1"] = scores.confusions(
                held_out.truth, held_out.at_k1, len(classes)
            )
    return result


def _test_result(
    model: TableModel, test: Test, bars: Mapping[int, float] | None = None, top: int | None = None
) -> Result:
    if top is not None and (top < 1 or model.classes_ is None):
        raise InputError(f"{option('top')} takes a count of 1 or more, and a model of classes.")

    def result(held_out: HeldOut) -> Result:
        decided = decide(held_out.values, bars) if bars else None
        return _result(model, held_out._replace(decided=decided), test.source)

    unseen = result(test.held_out)
    if top is not None:
        accuracy = scores.top_accuracy(test.held_out, test.voted(), top)
        unseen["top"] = {"n": top, "accuracy": accuracy}
    if test.repeats:
        unseen["repeats"] = {
            "n_rows": len(test.repeats.rows),
            "measured": result(test.repeats)["scores"][unseen["measure"]],
        }
    return unseen


def _about_leaks(model: TableModel) -> list[str]:
    evaluation, found = model.evaluation_, []
    if evaluation.decisive:
        without = evaluation.without_decisive
        found.append(decisive(evaluation.decisive, without and _result(model, without), model))
    if evaluation.oversampled is not None:
        label = model.pipeline_.labels(np.array(evaluation.oversampled))
        found.append(OVERSAMPLED.format(label=str(label)))
    return found


def _columns(model: TableModel) -> list[Column]:
    options, importances = model.options_, model.evaluation_.selection.importances
    roles: dict[Any, str] = dict.fromkeys(options.keep, "kept")
    roles |= {options.groups: "groups", options.time: "time", options.id: "id"}
    shown = dict.fromkeys(options.shown, "left out: it is only stored and shown")
    return [
        {
            "name": plan.name,
            "kind": plan.kind if plan.used else roles.get(plan.name, plan.kind),
            "used": plan.used,
            "description": shown.get(plan.name, plan.description),
            "importance": importances.get(plan.name),
        }
        for plan in model.encoder_.columns_
    ]


def _curve(model: TableModel, test: Test | None) -> Curve:
    selection = model.evaluation_.selection
    loss, left_out = as_loss(selection.scoring, selection.scores)
    on_test = None if test is None else test.curve()
    tested = None if on_test is None else as_loss(selection.scoring, on_test)[1]
    about = ABOUT_CURVES.get(str(model.options_.model))
    return {"loss": loss, "about": about, "ks": selection.ks, "left_out": left_out, "test": tested}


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


def _why_unchecked(model: TableModel) -> str | None:
    k, counted = model.estimator_.n_neighbors_, model.options_.model == "plain"
    if model.classes_ is None or not counted or k >= FEWEST_ACCUSERS:
        return None
    return (
        f"A plain vote at k = {k} is certain of most of its own mistakes, so it cannot tell a "
        f"wrong label. Fit with {option('k', 5)} or {option('model', 'auto')} to check them."
    )


def _suspects(model: TableModel) -> tuple[int, list[Suspect]]:
    """How many labels are suspect, and the first of them."""
    suspects = model.pipeline_.suspects(sampled=True)
    listed = suspects.rows[:LISTED_SUSPECTS]
    names, rows = (model.names(listed, ids=ids).cells for ids in (True, False))
    return len(suspects.rows), [
        {
            "place": int(row),
            "row": int(rows[place]),
            "name": str(names[place]),
            "line": int(model.rows_.lines[row]),
            "label": str(model.pipeline_.labels(model.y_[row])),
            "suggested": str(suspects.suggested[place]),
            "confidence": float(suspects.confidence[place]),
            "own": float(suspects.own[place]),
        }
        for place, row in enumerate(listed)
    ]
