"""Why a row got its prediction: the facts, and their layout in a terminal."""

from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.text import Text

from nearkin.evaluation.explanation import Explanation
from nearkin.model.table_model import TableModel
from nearkin.reporting import chart
from nearkin.reporting.layout import Cell, grid, section, words
from nearkin.reporting.text import figure, percent, short
from nearkin.tables.names import counted

NEIGHBOUR_LINES = 12
CLASS_LINES = 6
DIFFERENCE_LINES = 4
CELL_WIDTH = 16


class Neighbour(TypedDict):
    line: int
    distance: float
    share: float
    target: str
    cells: dict[str, str]


class Step(TypedDict):
    name: str
    value: Any
    """A number, or each class's probability."""


class Reasons(TypedDict):
    """What `nearkin explain` reports."""

    target: str
    prediction: str | float
    balanced: bool
    source: str | None
    """The training table, whose lines the neighbours give."""
    line_word: str
    row: dict[str, str]
    unfamiliar: str | None
    neighbours: list[Neighbour]
    steps: list[Step]
    differences: dict[str, float]
    columns: list[str]
    """The columns in use: those that matter most first, or else those that differ most."""


def reasons(model: TableModel, explanation: Explanation) -> Reasons:
    """An explanation as plain JSON."""
    target, classes = str(model.options_.target), model.classes_
    importances = model.evaluation_.selection.importances or explanation.differences
    columns = list(explanation.query)

    def neighbour(place: int) -> Neighbour:
        cells = explanation.neighbours[place]
        return {
            "line": int(explanation.lines[place]),
            "distance": float(explanation.distances[place]),
            "share": float(explanation.shares[place]),
            "target": cells[target] if classes is None else str(explanation.targets[place]),
            "cells": {name: cells[name] for name in columns},
        }

    def value(values: Any) -> Any:
        if classes is None:
            return float(values)
        return dict(zip(map(str, classes.tolist()), np.asarray(values).tolist(), strict=True))

    return {
        "target": target,
        "prediction": (float if classes is None else str)(explanation.prediction),
        "balanced": model.options_.balanced,
        "source": model.origin_.source,
        "line_word": model.rows_.line_word,
        "row": explanation.query,
        "unfamiliar": explanation.unfamiliar,
        "neighbours": [neighbour(place) for place in range(len(explanation.rows))],
        "steps": [{"name": name, "value": value(values)} for name, values in explanation.steps],
        "differences": explanation.differences if columns else {},
        "columns": sorted(columns, key=lambda name: -importances.get(name, 0)),
    }


def reasons_report(facts: Reasons, width: int = 80) -> Group:
    """What `nearkin explain` prints."""
    return Group(*_sections(facts, width))


def _sections(facts: Reasons, width: int) -> Iterator[RenderableType]:
    prediction, last = facts["prediction"], facts["steps"][-1]["value"]
    verdict = words(f"{short(facts['target'], 40)}: ", "bold")
    if isinstance(prediction, str):
        assumption = ", if the classes were equally common" * facts["balanced"]
        verdict.append(short(prediction, 60), chart.ACCENT)
        verdict.append(f"  probability {percent(last[prediction])}{assumption}", "not bold")
    else:
        verdict.append(figure(prediction), chart.ACCENT)
    yield verdict
    if blamed := facts["unfamiliar"]:
        warning = f"This row lies far beyond the training rows, above all in {blamed!r}."
        yield words(f"{warning} Do not trust the prediction.", "yellow")
    yield _neighbours(facts, width)
    yield section("The vote", _steps(facts), aside=_tie_note(last))
    gaps = [(name, part) for name, part in facts["differences"].items() if part >= 0.05]
    if gaps:
        rows: list[list[Cell]] = [
            [short(name), f"{part:.0%}", chart.bar(part, 12), _typed(facts["row"][name])]
            for name, part in gaps[:DIFFERENCE_LINES]
        ]
        yield section("Where this row differs from them", grid(rows, align="<><<"))


def _neighbours(facts: Reasons, width: int) -> Group:
    everyone = facts["neighbours"]
    shown = everyone if len(everyone) <= NEIGHBOUR_LINES + 3 else everyone[:NEIGHBOUR_LINES]
    columns = [
        [facts["line_word"], "asked", *(str(n["line"]) for n in shown)],
        ["share", "", *(percent(n["share"]) for n in shown)],
        ["distance", "", *(figure(n["distance"], 3) for n in shown)],
        [short(facts["target"], 22), "?", *(short(n["target"], 22) for n in shown)],
    ]
    room = width - 2 - sum(map(_width, columns))
    fitting = {}
    for name in facts["columns"]:
        cells = [facts["row"][name], *(n["cells"][name] for n in shown)]
        column = [short(name, CELL_WIDTH + 2), *(short(cell, CELL_WIDTH) for cell in cells)]
        room -= _width(column)
        if room < -2:
            break
        fitting[name] = column
    columns += [fitting[name] for name in facts["row"] if name in fitting]
    header, asked, *rows = zip(*columns, strict=True)
    table = grid([[Text(cell, chart.ACCENT) for cell in asked], *rows], header, align=">>><")
    notes = []
    if rest := everyone[len(shown) :]:
        notes.append(f"{len(rest):,} more rows hold {percent(sum(n['share'] for n in rest))}")
    if hidden := len(facts["columns"]) + 4 - len(columns):
        notes.append(f"{counted(hidden, 'more column')} not shown")
    note = Text(f"{'; '.join(notes)}; --json has all", "dim") if notes else None
    aside = f"{counted(len(everyone), 'row')} of {facts['source'] or 'the training table'}"
    return section("Neighbours", table, note, aside=aside)


def _width(column: list[str]) -> int:
    return max(map(cell_len, column)) + 2


def _steps(facts: Reasons) -> RenderableType:
    """The shares added up, and each further step from there to the prediction."""
    steps = facts["steps"]
    names = [
        step["name"] if place == 0 else f"+ {step['name']}" for place, step in enumerate(steps)
    ]
    if not isinstance(facts["prediction"], str):
        names = ["their weighted mean", *(f"with the {step['name']}" for step in steps[1:])]
        return grid(
            [[name, figure(step["value"])] for name, step in zip(names, steps, strict=True)]
        )
    final, vote = steps[-1]["value"], steps[0]["value"]
    likeliest = sorted(final, key=lambda label: -final[label])[:CLASS_LINES]
    rows: list[list[Cell]] = [
        [
            short(label, 22),
            *(percent(step["value"][label]) for step in steps),
            chart.bar(final[label], 30 - 6 * len(steps)),
        ]
        for label in likeliest
        if vote[label] or len(final) <= CLASS_LINES or label == facts["prediction"]
    ]
    header = ["", *names, ""] if len(steps) > 1 else None
    return grid(rows, header, align=f"<{'>' * len(steps)}<")


def _tie_note(value: Any) -> str:
    if not isinstance(value, dict):
        return ""
    second, first = sorted(value.values())[-2:]
    return "a tie, which goes to the nearer rows, then the larger class" * (first - second < 1e-6)


def _typed(cell: str) -> Text:
    return Text(f"it has {short(cell)}" if cell else "it is blank", "dim")
