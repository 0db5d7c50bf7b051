"""The page of a fitted model: the explorer, and under it the summary."""

from typing import Any

import numpy as np

from nearkin.model.projection import sample
from nearkin.model.table_model import TableModel
from nearkin.model.wrapping import as_table_model
from nearkin.reporting.facts import Confusion, Summary
from nearkin.reporting.page.document import LONGEST_NAME, TIGHT_NAME, Page, name, render
from nearkin.reporting.page.explorer import explorer
from nearkin.reporting.summary import summarise
from nearkin.reporting.text import MEASURES, MODELS, abridged

MOST_CLASSES = 30
"""Past these, the heat maps and the table of classes keep to the classes with the lowest F1."""


def report(model: Any, test: Any = None) -> Page:
    """A page on which to explore a model's decision map, with its scores below.

    The page is one file that needs no network. It holds training rows, in the columns that the
    model uses: all of them, or a sample of 2,000.

    Parameters
    ----------
    model : TableModel, or an automatic, k-neighbour or Bayesian estimator
        Fitted, or loaded from a file.
    test : path, Table or data frame, optional
        Further rows with a target, whose score and curve are added.

    Returns
    -------
    Page
        `save(path)` writes it and `html` is its text. In a notebook it shows itself.
    """
    model = as_table_model(model, "report")
    return model_page(model, summarise(model, test))


def model_page(model: TableModel, summary: Summary) -> Page:
    """The page of a model whose summary is at hand."""
    honest, classes = summary["results"][0], summary["classes"]
    data = {
        "target": name(summary["target"]),
        "classes": classes and abridged(classes, LONGEST_NAME),
        "shortClasses": classes and abridged(classes, TIGHT_NAME),
        "k": summary["k"],
        "measure": honest["measure"],
        "curve": summary["curve"],
        "posterior": summary["posterior"],
        "calibration": honest.get("calibration"),
        "outcomes": None if classes else _outcomes(model),
        "explorer": explorer(model, summary),
    }
    context: dict[str, Any] = {"honest": honest, "measures": MEASURES, "models": MODELS}
    if classes:
        shown = _classes_shown(honest["scores"])
        context["shown"] = shown
        context["heat"] = _heat(honest["confusion"], shown)
        context["heat_at_k1"] = _heat(honest["confusion_at_k1"], shown)
    return render("model.html", data, summary=summary, **context)


def _outcomes(model: TableModel) -> dict[str, list[float]]:
    held_out = model.evaluation_.held_out[0]
    some = sample(held_out.truth, classes=False)
    return {"true": held_out.truth[some].tolist(), "predicted": held_out.values[some].tolist()}


def _classes_shown(scores: dict[str, Any]) -> list[int]:
    f1 = [np.inf if score is None else score for score in scores["f1"]]
    return sorted(np.argsort(f1, kind="stable")[:MOST_CLASSES].tolist())


def _heat(confusion: list[Confusion], shown: list[int]) -> list[list[int]]:
    cells = {(true, given): rows for true, given, rows in confusion}
    return [[cells.get((true, given), 0) for given in shown] for true in shown]
