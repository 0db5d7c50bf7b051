"""The page of a fitted model: the explorer, and under it the summary."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.model.answers import reaches
from nearkin.model.projection import sample
from nearkin.model.table_model import TableModel
from nearkin.model.wrapping import as_table_model
from nearkin.reporting.facts import Confusion, Summary
from nearkin.reporting.page.cases import cases
from nearkin.reporting.page.document import LONGEST_NAME, TIGHT_NAME, Page, name, render
from nearkin.reporting.page.explorer import explorer
from nearkin.reporting.summary import summarise
from nearkin.reporting.text import abridged, nearest_row

MOST_CLASSES = 30
"""Past these, the heat maps and the table of classes keep to the classes with the lowest F1."""
THRESHOLDS = [0.001, 0.002, 0.005, *(step / 100 for step in range(1, 101))]
"""The stops of the slider. The first few are for a very rare class."""


def report(model: Any, test: Any = None) -> Page:
    """A page on which to explore a model's decision map, with its scores below.

    The page is one file that needs no network. It holds training rows, in the columns that the
    model uses: all of them, or a sample of 2,000, and a few cases with their neighbours.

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
    label = summary["positive"]
    positive = classes.index(label) if classes and label is not None else None
    data: dict[str, Any] = {
        "target": name(summary["target"]),
        "classes": classes and abridged(classes, LONGEST_NAME),
        "shortClasses": classes and abridged(classes, TIGHT_NAME),
        "k": summary["k"],
        "measure": honest["measure"],
        "curve": summary["curve"],
        "posterior": summary["posterior"],
        "calibration": [each.get("calibration") for each in (honest, summary["test"]) if each],
        "positive": positive,
        "outcomes": None if classes else _outcomes(model),
        "thresholds": None if positive is None else _thresholds(model, positive),
        "explorer": explorer(model, summary),
    }
    context = cases(model, summary) | {"nearest": nearest_row(summary["model"])}
    if classes:
        f1 = [np.inf if score is None else score for score in honest["scores"]["f1"]]
        context["worst"] = np.argsort(f1, kind="stable")[:MOST_CLASSES].tolist()
        context["places"] = {label: place for place, label in enumerate(classes)}
        context["matrix"] = _matrix
    return render("model.html", data, summary=summary, honest=honest, **context)


def _outcomes(model: TableModel) -> dict[str, list[float]]:
    held_out = model.evaluation_.held_out[0]
    some = sample(held_out.truth, classes=False)
    return {"true": held_out.truth[some].tolist(), "predicted": held_out.values[some].tolist()}


def _thresholds(model: TableModel, positive: int) -> dict[str, Any]:
    """How many held-out rows of each of two classes reach each threshold."""
    held_out = model.evaluation_.held_out[0]
    probabilities, is_positive = held_out.values[:, positive], held_out.truth == positive

    def reaching(rows: NDArray[np.bool_]) -> list[int]:
        own = probabilities[rows]
        return [int(reaches(own, threshold).sum()) for threshold in THRESHOLDS]

    return {
        "at": THRESHOLDS,
        "found": reaching(is_positive),
        "alarms": reaching(~is_positive),
        "positives": int(is_positive.sum()),
        "negatives": int((~is_positive).sum()),
    }


def _matrix(confusion: list[Confusion]) -> Counter[tuple[int, int]]:
    return Counter({(true, given): rows for true, given, rows in confusion})
