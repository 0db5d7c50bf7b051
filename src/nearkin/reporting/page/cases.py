"""Suspect labels and the worst errors, each with the fitted model's own reasons."""

import base64
import io
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.label_issues import Suspects
from nearkin.model.table_model import TableModel
from nearkin.reporting.facts import Summary
from nearkin.reporting.reasons import Reasons, reasons
from nearkin.reporting.sheets import Sheet
from nearkin.reporting.text import figure, percent

SUSPECTS, ERRORS = 12, 8
LIMITS = {"neighbours": 8, "columns": 10}
"""What a case shows. The rest is counted."""
CLASSES = 3
"""The vote lists this many of the likeliest classes, and the row's own."""


class Case(NamedTuple):
    name: str
    truth: str | float
    predicted: str | float
    own: float | None
    """The held-out probability of `truth`, as `confidence` is of `predicted`."""
    confidence: float | None
    reasons: Reasons
    cells: dict[str, str]
    """The row as it was typed."""

    @property
    def agrees(self) -> bool:
        """Whether the reasons end at the held-out answer, as far as the page shows either."""
        final = self.reasons["steps"][-1]["value"]
        if self.confidence is None:
            return figure(final) == figure(float(self.predicted))
        return percent(final[self.predicted]) == percent(self.confidence)

    @property
    def votes(self) -> list[tuple[str | int, list[float]]]:
        """A few classes' probabilities after each step, and then those of so many others."""
        steps = [step["value"] for step in self.reasons["steps"]]
        ranked = sorted(steps[-1], key=lambda label: -steps[-1][label])
        shown: list[Any] = [c for c in ranked[:CLASSES] if steps[0][c] or steps[-1][c]]
        shown += [self.truth] * (self.truth not in shown)
        lines: list[Any] = [(label, [step[label] for step in steps]) for label in shown]
        others = [sum(p for label, p in step.items() if label not in shown) for step in steps]
        return lines + [(len(ranked) - len(shown), others)] * any(others)


def cases(model: TableModel, summary: Summary) -> dict[str, Any]:
    """The context of `cases.html`."""
    listed = summary["suspects"][:SUSPECTS]
    found = model.pipeline_.suspects(sampled=True) if listed else None
    suspects = map(itemgetter("place", "name", "label", "suggested", "own", "confidence"), listed)
    worst = _worst_errors(model.evaluation_.left_out, summary["classes"], found)
    errors = [(row, str(model.names([row]).cells[0]), *rest) for row, *rest in worst]
    return {
        "suspects": _explained(model, list(suspects)),
        "errors": _explained(model, errors),
        "suspects_file": found and _as_file(model, found),
        "limits": LIMITS,
    }


def _worst_errors(
    held_out: HeldOut, classes: list[str] | None, suspects: Suspects | None
) -> Iterator[tuple]:
    """Each one's row, and then the fields of a `Case` from `truth` to `confidence`."""
    rows, truth, values = held_out.rows, held_out.truth, held_out.values
    if classes is None:
        for at in np.argsort(-np.abs(values - truth), kind="stable")[:ERRORS]:
            if values[at] != truth[at]:
                yield rows[at], truth[at], values[at], None, None
        return
    predicted, own = held_out.predicted, values[np.arange(len(rows)), truth]
    wrong = np.flatnonzero((predicted != truth) & ~np.isin(rows, suspects.rows if suspects else []))
    for at in wrong[own[wrong].argsort(kind="stable")[:ERRORS]]:
        yield rows[at], classes[truth[at]], classes[predicted[at]], own[at], values[at].max()


def _explained(model: TableModel, facts: list[Any]) -> list[Case]:
    if not facts:
        return []
    explanations = model.pipeline_.explain_left_out(np.array([row for row, *_ in facts]))
    return [
        Case._make([*rest, reasons(model, explanation), model.rows_.row(row)])
        for (row, *rest), explanation in zip(facts, explanations, strict=True)
    ]


def _as_file(model: TableModel, found: Suspects) -> str:
    """Every suspect, as the address of a CSV file that is part of the page."""
    stream = io.BytesIO()
    Sheet(stream).write(
        [
            model.names(found.rows),
            ("label", model.pipeline_.labels(model.y_[found.rows])),
            ("p_label", found.own.round(4)),
            ("suggested", found.suggested),
            ("p_suggested", found.confidence.round(4)),
        ]
    )
    return f"data:text/csv;charset=utf-8;base64,{base64.b64encode(stream.getvalue()).decode()}"
