"""Every fact of a summary reaches the terminal, the JSON and the page.

A fact reaches a view if changing it changes the view. So a new fact fails here until both views
show it, or until it is listed below with the reason why one does not.
"""

import copy
import functools
import io
import json
import operator
import re

import numpy as np
import polars as pl
import pytest
from jinja2 import UndefinedError
from rich.console import Console

from nearkin import TableModel, summarise
from nearkin.cli import console
from nearkin.reporting.page import cases, model_page
from nearkin.reporting.terminal import fit_report

BY_CLASS = "rows|precision|recall|f1"
ONLY_FOR_PROGRAMS = {
    r"features|score|(test\.)?scoring|task|.*\.positive": "repeats another fact",
    r"(results|later results|test)\.(kind|n_rows)": "is told by `question` and `method`",
    r"suspects\.(place|row|line)": "a person reads its `name`",
    rf".*\.baseline\.({BY_CLASS})|results\.at_k1\.rows": "follows from the classes' rows",
    rf"later results\.(scoring|baseline|calibration|confusion|scores\.({BY_CLASS})).*": (
        "a narrower question gets only its overall scores"
    ),
    r"results\.probabilities\.answered.*": "is accuracy, which says little of uneven classes",
}
NOT_IN_A_TERMINAL = {
    r"later results\.scores\.(balanced_accuracy|macro_f1|mae|r2)": "they get one line each",
    r"results\.(confusion_at_k1|at_k1\.(precision|recall))": "k = 1 gets only its F1 by class",
}
NOT_ON_THE_PAGE = {r"results\.probabilities\.thresholds.*": "the slider has every threshold"}


def table(seed):
    """Made-up rows: four for each customer, two uneven classes, and some without a target."""
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, 160)).round(2)
    y = np.where((a + b > 1.2) ^ (np.arange(160) % 23 == 0), "yes", "no")
    columns = {"customer": np.arange(160) // 4, "a": a, "b": b, "same": 1, "y": y}
    rows = pl.DataFrame(columns).with_columns(kind=pl.Series(random.choice(list("pqr"), 160)))
    return rows.with_columns(y=pl.when(pl.col("customer") > 0).then("y"))


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Models and their summaries, which between them hold every kind of fact."""
    training, test = (tmp_path_factory.mktemp("facts") / name for name in ("old.csv", "new.csv"))
    table(0).write_csv(training)
    pl.concat([table(1), table(0)[:30]]).write_csv(test)
    models = [
        TableModel("y", groups="customer", scoring="f1_macro"),
        TableModel("a", model="plain", groups="customer"),
        TableModel("kind", model="bayes"),
        TableModel("kind", model="plain", k=1),
    ]
    return [(model.fit(training), summarise(model, test)) for model in models]


def facts(value, name="", path=()):
    """The name and path of each fact. A list of like things stands for all of them."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from facts(item, f"{name}.{key}".lstrip("."), (*path, key))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for at, item in enumerate(value[:3]):
            later = name == "results" and at
            yield from facts(item, "later results" if later else name, (*path, at))
    elif value is not None and value != []:
        yield name, path


def changed(value):
    if isinstance(value, list | tuple):
        is_cell = isinstance(value, tuple) and len(value) == 3  # of a confusion matrix
        return (*value[:2], value[2] + 1) if is_cell else type(value)(map(changed, value))
    if isinstance(value, bool | None):
        return value if value is None else not value
    return f"q{value}" if isinstance(value, str) else value + (1 if isinstance(value, int) else 0.1)


def unseen(show, reports, excused):
    """The facts that can change, in any of the summaries, without a change in the view."""
    is_seen = {}
    for model, summary in reports:
        before = show(model, summary)
        for name, (*path, last) in facts(summary):
            if is_seen.get(name) or any(re.fullmatch(pattern, name) for pattern in excused):
                continue
            other = copy.deepcopy(summary)
            holder = functools.reduce(operator.getitem, path, other)
            holder[last] = changed(holder[last])
            try:
                is_seen[name] = show(model, other) != before
            except (LookupError, ValueError, UndefinedError):  # The view looks something up by it.
                is_seen[name] = True
    return [name for name, seen in is_seen.items() if not seen]


def in_a_terminal(_, summary):
    Console(file=(text := io.StringIO()), width=120).print(fit_report(summary, 120))
    return text.getvalue()


def test_the_terminal_shows_every_fact(reports):
    assert unseen(in_a_terminal, reports, ONLY_FOR_PROGRAMS | NOT_IN_A_TERMINAL) == []


def test_the_page_shows_every_fact(reports, monkeypatch):
    def page(model, summary):
        return model_page.model_page(model, summary).html

    # To save time, the map is left as it was, and there are few cases.
    maps = {id(model): model_page.explorer(model, summary) for model, summary in reports}
    monkeypatch.setattr(model_page, "explorer", lambda model, _: maps[id(model)])
    monkeypatch.setattr(cases, "SUSPECTS", 1)
    monkeypatch.setattr(cases, "ERRORS", 0)
    assert unseen(page, reports, ONLY_FOR_PROGRAMS | NOT_ON_THE_PAGE) == []


def test_a_fact_that_no_view_shows_is_noticed(reports):
    model, summary = reports[-1]
    assert unseen(in_a_terminal, [(model, summary | {"new": 1})], ["(?!new$|source$).*"]) == ["new"]


def test_the_json_is_the_summary(reports, capfd):
    for _, summary in reports:
        console.result(summary, fit_report, json=True)
        printed = json.loads(capfd.readouterr().out, parse_constant=pytest.fail)
        assert printed == json.loads(json.dumps(summary))
