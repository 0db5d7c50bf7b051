"""Why a row got its prediction: the facts, and their layout in a terminal."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.text import Text

from nearkin.errors import InputError, option
from nearkin.evaluation.attribution import Attribution
from nearkin.evaluation.explanation import Explanation
from nearkin.model.table_model import TableModel
from nearkin.reporting import chart
from nearkin.reporting.layout import Cell, grid, section, words
from nearkin.reporting.text import figure, listed, percent, short
from nearkin.tables import Table, find_column
from nearkin.tables.names import counted

NEIGHBOUR_LINES = 12
CLASS_LINES = 6
DIFFERENCE_LINES = 4
CELL_WIDTH = 16
PART_LINES, SLIGHT_PART = 8, 0.02
"""A column has a line of its own if its part is more than this share of the largest."""


class Neighbour(TypedDict):
    name: str
    """Its id, or its row."""
    row: int
    line: int
    distance: float
    share: float
    target: str
    value: str | float
    """The class, or the number that `target` spells."""
    cells: dict[str, str]
    kept: dict[str, str]


class Account(TypedDict):
    start: float
    parts: dict[str, float]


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
    named_by: str
    """The column of ids, or "row"."""
    row: dict[str, str]
    asked: dict[str, str]
    """The row's id and kept cells, as far as it has them."""
    unfamiliar: str | None
    neighbours: list[Neighbour]
    steps: list[Step]
    differences: dict[str, float]
    columns: list[str]
    """The columns in use: those that matter most first, or else those that differ most."""
    kept: list[str]
    chosen: list[str]
    """The columns that the user asked to see."""
    contributions: Account | None
    """From the usual answer to this one: the number, or the predicted class's probability."""
    adjustments: Account | None
    """From the neighbours' mean to the number."""


def reasons(
    model: TableModel,
    explanation: Explanation,
    asked: Table | None = None,
    show: Sequence[str] = (),
) -> Reasons:
    """An explanation as plain JSON. Only that of a row that was `asked` has the columns' parts."""
    target, classes = str(model.options_.target), model.classes_
    importances = model.evaluation_.selection.importances or explanation.differences
    columns, stored = list(explanation.query), model.options_.shown
    kept = [name for name in stored if name != model.options_.id]
    names, rows = (model.names(explanation.places, ids=ids) for ids in (True, False))
    chosen = [find_column(model.origin_.names, spec) for spec in show]
    for name in set(chosen) - {*columns, *stored, target}:
        raise InputError(f"The model does not store {name!r}. Fit with {option('keep', name)}.")
    own = {} if asked is None else asked.select(n for n in stored if n in asked.columns).row(0)

    def neighbour(place: int) -> Neighbour:
        cells = explanation.neighbours[place]
        return {
            "name": str(names.cells[place]),
            "row": int(rows.cells[place]),
            "line": int(explanation.lines[place]),
            "distance": float(explanation.distances[place]),
            "share": float(explanation.shares[place]),
            "target": cells[target] if classes is None else str(explanation.targets[place]),
            "value": (float if classes is None else str)(explanation.targets[place]),
            "cells": {name: cells[name] for name in columns},
            "kept": {name: cells[name] for name in kept},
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
        "named_by": names.heading,
        "row": explanation.query,
        "asked": own,
        "unfamiliar": explanation.unfamiliar,
        "neighbours": [neighbour(place) for place in range(len(explanation.rows))],
        "steps": [{"name": name, "value": value(values)} for name, values in explanation.steps],
        "differences": explanation.differences if columns else {},
        "columns": sorted(columns, key=lambda name: -importances.get(name, 0)),
        "kept": kept,
        "chosen": [name for name in dict.fromkeys(chosen) if name in (*kept, *columns)],
        "contributions": None if asked is None else _plain(explanation.contributions),
        "adjustments": None if asked is None else _plain(explanation.adjustments),
    }


def _plain(attribution: Attribution | None) -> Account | None:
    return attribution and {"start": attribution.start, "parts": attribution.parts}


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
    if adjustments := facts["adjustments"]:
        start = "their weighted mean", facts["steps"][0]["value"]
        aside = "adjusted for how this row differs from them"
        yield section("From the neighbours", _account(facts, adjustments, start), aside=aside)
    else:
        yield section("The vote", _steps(facts), aside=_tie_note(last))
    if contributions := facts["contributions"]:
        start, aside = ("the usual answer", contributions["start"]), ""
        if isinstance(prediction, str):
            aside = f"in points of probability of {short(prediction, 40)}"
        yield section("Why not the usual", _account(facts, contributions, start), aside=aside)
    gaps = [(name, part) for name, part in facts["differences"].items() if part >= 0.05]
    if gaps and not adjustments:
        rows: list[list[Cell]] = [
            [short(name), f"{part:.0%}", chart.bar(part, 12), _typed(facts["row"][name])]
            for name, part in gaps[:DIFFERENCE_LINES]
        ]
        yield section("Where this row differs from them", grid(rows, align="<><<"))


def _neighbours(facts: Reasons, width: int) -> Group:
    everyone, asked_row = facts["neighbours"], facts["asked"] | facts["row"]
    shown = everyone if len(everyone) <= NEIGHBOUR_LINES + 3 else everyone[:NEIGHBOUR_LINES]
    own_name = short(asked_row.get(facts["named_by"]) or "asked", 22)
    columns = [
        [short(facts["named_by"], 22), own_name, *(short(n["name"], 22) for n in shown)],
        ["share", "", *(percent(n["share"]) for n in shown)],
        ["distance", "", *(figure(n["distance"], 3) for n in shown)],
        [short(facts["target"], 22), "?", *(short(n["target"], 22) for n in shown)],
    ]
    room = width - 2 - sum(map(_width, columns))
    chosen, fitting = facts["chosen"], {}
    offered = facts["kept"] + facts["columns"]
    for name in chosen or offered:
        cells = [asked_row.get(name, ""), *((n["kept"] | n["cells"])[name] for n in shown)]
        most = 2 * CELL_WIDTH if chosen or name in facts["kept"] else CELL_WIDTH
        column = [short(name, most + 2), *(short(cell, most) for cell in cells)]
        room -= _width(column)
        if room < -2:
            break
        fitting[name] = column
    visible = [name for name in chosen or [*facts["kept"], *facts["row"]] if name in fitting]
    columns += [fitting[name] for name in visible]
    header, asked, *rows = zip(*columns, strict=True)
    align = ">>><" + "".join("><"[name in facts["kept"]] for name in visible)
    table = grid([[Text(cell, chart.ACCENT) for cell in asked], *rows], header, align=align)
    notes = [_summed_up(facts, rest)] if (rest := everyone[len(shown) :]) else []
    if hidden := len(chosen or offered) - len(fitting):
        way_out = "widen the terminal" if chosen else "pick them with --show"
        notes.append(f"{counted(hidden, 'more column')} not shown: {way_out}; --json has all")
    aside = f"{counted(len(everyone), 'row')} of {facts['source'] or 'the training table'}"
    return section("Neighbours", table, *(words(note, "dim") for note in notes), aside=aside)


def _summed_up(facts: Reasons, rest: list[Neighbour]) -> str:
    """What the neighbours that are not listed say."""
    shares, values = [n["share"] for n in rest], np.array([n["value"] for n in rest], object)
    start = f"{len(rest):,} more rows hold {percent(sum(shares))}"
    if not sum(shares):
        return start
    if not isinstance(facts["prediction"], str):
        mean, (low, high) = np.average(values, weights=shares), np.sort(values)[[0, -1]]
        return (
            f"{start}: their weighted mean is {figure(mean)}, from {figure(low)} to {figure(high)}"
        )
    labels, codes = np.unique(values, return_inverse=True)
    votes = np.bincount(codes, shares)
    parts = [f"{percent(votes[c])} for {short(labels[c], 22)}" for c in np.argsort(-votes)]
    return f"{start}: {listed(parts, 3)}"


def _account(facts: Reasons, account: Account, start: tuple[str, float]) -> RenderableType:
    """From `start` by each column's part to the answer, as a sum that can be checked by hand."""
    prediction, parts = facts["prediction"], account["parts"]
    is_class = isinstance(prediction, str)
    last = facts["steps"][-1]["value"]
    end = last[prediction] if is_class else last
    largest = max(map(abs, parts.values()))
    named = [name for name in parts if abs(parts[name]) > SLIGHT_PART * largest][:PART_LINES]
    lines = [(short(name), parts[name], facts["row"].get(name)) for name in named]
    if others := [part for name, part in parts.items() if name not in named]:
        lines.append(("all other columns", sum(others), None))
    size = max(abs(end), abs(start[1]), largest)
    if abs(rest := account["start"] - start[1]) > 1e-9 * size:
        lines.append(("smoothing of their own values", rest, None))
    decimals = max(0, 3 - math.floor(math.log10(size or 1)))

    def amount(value: float, sign: str = "") -> str:
        if not is_class:
            return f"{value:{sign}z,.{decimals}f}"
        return f"{100 * value:+z.1f} " if sign else percent(value)

    rows: list[list[Cell]] = [[start[0], amount(start[1]), "", ""]]
    for name, part, cell in lines:
        bar = chart.bar(min(abs(part) / (largest or 1), 1), 12)
        bar.style = "cyan" if part > 0 else "magenta"
        rows.append([name, amount(part, "+"), bar, "" if cell is None else _typed(cell)])
    rows.append([Text("this row", "bold"), Text(amount(end), "bold"), "", ""])
    return grid(rows, align="<><<")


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
