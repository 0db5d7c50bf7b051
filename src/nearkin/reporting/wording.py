"""The sentences of a summary: which question a score answers, and what it might hide."""

import math
from collections.abc import Iterator

from nearkin.errors import option
from nearkin.evaluation.dataset import SAMPLE
from nearkin.evaluation.held_out import HeldOut
from nearkin.model.table_model import TableModel
from nearkin.reporting.facts import Result, Summary
from nearkin.reporting.text import MEASURES, figure, percent
from nearkin.tables.names import counted, listed, quoted

# A class is rare when the commonest has this many times its rows.
RARE = 4

# In standard errors. It is more than the usual two, since copied rows count again.
CLEAR_LEAD = 3

# Choosing k on the rows that also score it flatters by about a point under 500 rows, and by
# several at 30. The automatic model's score allows for its choices, until rows are very few.
FEW_ROWS = 500
VERY_FEW_ROWS = 100

ABOUT_CURVES = {
    "auto": (
        "The curve is one plain vote in the model's leading learned distance. The model blends "
        "several votes, and the k = 1 that it is compared with uses plain distance, so neither "
        "score is on the curve."
    ),
    "bayes": "The curve is a plain vote at each k. The model averages over k, so it is not on it.",
}

OVERSAMPLED = (
    "Many rows of {label!r} lie on straight lines between others, as oversampling such as SMOTE "
    "makes them. Each then gives its neighbours' class away, and every score here is too high. Fit "
    "on the rows as they were before."
)


def question_and_method(
    held_out: HeldOut, model: TableModel, source: str | None
) -> tuple[str, str]:
    """The rows that a score speaks for, and how it was measured."""
    kind, column, n = held_out.kind, held_out.column, len(held_out.rows)
    honest = model.evaluation_.held_out[0]
    if kind == "test":
        return f"on {source or 'the test rows'}", f"{counted(n, 'row')} with a known target"
    if kind == "forward" and column is None:
        return (
            "on later rows, if the file is in order of time or place",
            "neighbours lie close together in it, so its last quarter was predicted from the rest",
        )
    if kind == "forward":
        known = f", of a known {honest.column or 'group'}" * (honest.kind == "groups")
        return (
            f"on rows of a later {column}{known}",
            f"the latest {n:,} rows, predicted from earlier ones",
        )
    each = "each row" if n == model.estimator_.n_samples_fit_ else f"each of {n:,} sampled rows"
    if kind == "groups":
        return f"on rows of a new {column or 'group'}", f"{each} left out with its whole group"
    if kind == "copies":
        return "on new rows", f"{each} left out together with its copies and near-copies"
    question = {
        "rows": "on new rows",
        "copies": "on rows that may copy known ones",
        "groups": f"on more rows of a known {honest.column or 'group'}",
        "forward": "on gaps among the known rows, with the future in view",
    }
    return question[honest.kind], f"{each} left out in turn"


def decisive(columns: tuple[str, ...], without: Result | None, model: TableModel) -> str:
    """About the columns that nearly decide the target. `without` is the result of the others."""
    they, them = ("it", "it") if len(columns) == 1 else ("they", "them")
    caution = (
        f"{listed(columns, 6)} {'nearly decides' if they == 'it' else 'each nearly decide'} the "
        f"target alone. If {they} will not be known when you predict, leave {them} out with "
        f"{option('ignore', [*columns[:6]])}."
    )
    if without is None:
        return caution
    name, show = MEASURES[without["measure"]]
    score = f"{name} is {show(without['scores'][without['measure']])}"
    if r2 := without["scores"].get("r2"):
        score += f" (R² {r2:.2f})"
    sample = f", on a sample of {SAMPLE:,} rows" * (len(model.y_) > SAMPLE)
    return f"{caution} Without {them} the {score}{sample}."


def cautions(summary: Summary, model: TableModel) -> list[str]:
    """What a reader of the score alone would miss."""
    k_given = model.options_.k is not None
    found = [
        model.outdated_,
        _no_better(summary),
        _rare_class(summary),
        *_fallbacks(summary, model),
    ]
    if summary["balanced"]:
        found.append(
            "Probabilities are those of equally common classes, not of this table's mix. For the "
            f"true ones, fit without {option('balanced')} and move the decision with "
            f"{_threshold()}."
        )
    if summary["n_rows"] < VERY_FEW_ROWS and not k_given:
        found.append(
            f"With only {summary['n_rows']} rows, choosing k on them flatters the score by a few "
            f"points. Check it on new rows with {option('test')}."
        )
    elif summary["n_rows"] < FEW_ROWS and summary["model"] == "plain" and not k_given:
        rows = summary["n_rows"]
        found.append(f"With {rows} rows, choosing k on them flatters the score by about a point.")
    return [caution for caution in found if caution]


def _fallbacks(summary: Summary, model: TableModel) -> Iterator[str]:
    """Where going forward in time could not be done as usual."""
    honest, *others = model.evaluation_.held_out
    if honest.kind != "forward":
        return
    if getattr(model.estimator_, "cv", True) is None:
        yield (
            f"{summary['scoring']} is undefined on a block of time that lacks a class, so k was "
            "chosen by leaving out each block in turn, with later rows in view."
        )
    if model.options_.groups and others[0].kind == "rows":
        yield "One group has nearly all the rows, so the second score leaves out single rows."


def _no_better(summary: Summary) -> str | None:
    result, usual = summary["results"][0], summary["usual"]
    (low, high), baseline = result["range"], result["baseline"][result["measure"]]
    if isinstance(usual, str):
        beaten = low > baseline or _wins_row_by_row(result, (summary["classes"] or []).index(usual))
        beaten = beaten or _ranks_clearly(result)
        rival = f"{quoted(usual)} ({percent(baseline)})"
    else:
        beaten, rival = high < baseline, f"the mean (RMSE {figure(baseline)})"
    if result["kind"] == "forward":
        rival = f"as earlier rows usually did ({MEASURES[result['measure']][1](baseline)})"
    return None if beaten else f"The model is not clearly better than always answering {rival}."


def _ranks_clearly(result: Result) -> bool:
    """Whether ROC AUC is well above chance, whose standard error is about 1 / sqrt(12 rows)."""
    auc = result["probabilities"]["roc_auc"] if "probabilities" in result else None
    rows = min(result["scores"]["rows"])
    return auc is not None and (auc - 0.5) * math.sqrt(12 * rows) > 2 * CLEAR_LEAD


def _wins_row_by_row(result: Result, usual: int) -> bool:
    """A sign test on the rows where just one of the two is right, which a rare class needs."""
    if result["kind"] not in ("rows", "copies") or result["measure"] != "accuracy":
        return False
    won = sum(n for true, given, n in result["confusion"] if true == given != usual)
    lost = sum(n for true, given, n in result["confusion"] if true == usual != given)
    return won - lost > CLEAR_LEAD * math.sqrt(won + lost)


def _rare_class(summary: Summary) -> str | None:
    result, classes = summary["results"][0], summary["classes"]
    if classes is None or summary["balanced"]:
        return None
    rows, recall = result["scores"]["rows"], result["scores"]["recall"]
    rare = [c for c, count in enumerate(rows) if 0 < RARE * count <= max(rows)]
    if not rare:
        return None
    worst = min(rare, key=lambda c: (recall[c], -rows[c]))
    if recall[worst] >= result["scores"]["accuracy"]:
        return None
    return (
        f"Accuracy hides a rare class: {quoted(classes[worst])} is "
        f"{percent(rows[worst] / sum(rows))} of the scored rows, and its recall is "
        f"{percent(recall[worst])}. To find more of it, use {option('balanced', True)}, or "
        f"{_threshold()}."
    )


def _threshold() -> str:
    return f"{option('thresholds', flag='threshold')} when predicting"
