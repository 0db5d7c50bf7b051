"""A summary or an evaluation, laid out for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from nearkin.reporting import chart
from nearkin.reporting.facts import Column, Evaluation, Posterior, Summary
from nearkin.reporting.layout import Cell, grid, section, words
from nearkin.reporting.scorecard import (
    by_class,
    calibration,
    coverage,
    headlines,
    probabilities,
    ranking_first,
    rivals,
)
from nearkin.reporting.text import MODELS, listed, percent, short
from nearkin.tables.names import counted

# How many lines the lists of a report may take. --json has the rest.
COLUMN_LINES = 14
SUSPECT_LINES = 3
POSTERIOR_LINES = 8
NAMES_WIDTH = 64

RANGES = "with its 95% range"


def fit_report(summary: Summary, width: int = 80) -> Group:
    """What `nearkin fit` prints."""
    return Group(*_fit_sections(summary, width))


def evaluation_report(evaluation: Evaluation, width: int = 80) -> Group:
    """What `nearkin evaluate` prints."""
    title = f"{evaluation['source'] or 'Test'}: {counted(evaluation['n_rows'], 'row')}"
    model = f"{MODELS[evaluation['model']]} model of {evaluation['target']}, k = {evaluation['k']}"
    return Group(
        Text.assemble(words(title, "bold"), words(f"  {model}", "dim")),
        section("Score", headlines([evaluation]), "", rivals(evaluation, evaluation), aside=RANGES),
        *coverage(evaluation, evaluation),
        *by_class(evaluation, evaluation, width),
        *calibration(evaluation, evaluation, width),
        *probabilities(evaluation, evaluation),
    )


def _fit_sections(summary: Summary, width: int) -> Iterator[RenderableType]:
    honest, test = summary["results"][0], summary["test"]
    yield from _opening(summary)
    yield section("Columns", _columns(summary), aside=_columns_aside(summary))
    yield section("Model", *summary["choice"], aside=_model_aside(summary))
    if summary["posterior"] and len(summary["posterior"]["ks"]) > 1:
        yield _posterior(summary["posterior"], summary["k"])
    if len(summary["curve"]["ks"]) > 1:
        yield _curve(summary, width)
    results = summary["results"] + ([test] if test else [])
    yield from ranking_first(summary, honest)
    yield section("Score", headlines(results), "", rivals(summary, honest, test), aside=RANGES)
    yield from by_class(summary, honest, width)
    yield from calibration(summary, honest, width)
    if test:
        yield from by_class(summary, test, width)
        yield from calibration(summary, test, width)
        yield from probabilities(summary, test)
    if summary["n_checked"]:
        yield _suspects(summary)
    elif summary["unchecked"]:
        yield section("Suspect labels", summary["unchecked"], aside="not checked")
    if summary["cautions"]:
        marked = [(Text("!", "bold yellow"), caution) for caution in summary["cautions"]]
        yield section("Take care", grid(marked, align="<<"))


def _opening(summary: Summary) -> Iterator[Text]:
    title = f"{summary['source'] or 'Table'}: {counted(summary['n_rows'], 'row')}"
    skipped = summary["n_without_target"]
    aside = f"  and {skipped:,} with no {summary['target']}, left out" if skipped else ""
    yield Text.assemble(words(title, "bold"), words(aside, "dim"))
    classes = summary["classes"]
    task = f"one of {len(classes):,} classes" if classes else "a number"
    yield Text.assemble(
        "Predicting ",
        words(short(summary["target"], 40), chart.ACCENT),
        f" as {task}",
        words(f"  ({summary['task_reason']})", "dim"),
    )


def _columns_aside(summary: Summary) -> str:
    used, given = len(summary["features"]), len(summary["columns"])
    count = f"{used:,} used" if used == given else f"{used:,} of {given:,} used"
    if summary["model"] == "auto":
        return count if summary["embedding"] else f"{count}, by how much they matter"
    return f"{count}, numbers {'standardised' if summary['scaled'] else 'not scaled'}"


def _columns(summary: Summary) -> RenderableType:
    used = [column for column in summary["columns"] if column["used"]]
    if summary["embedding"]:
        return f"An embedding of {len(used):,} numbers."
    features = set(summary["features"])
    unused = [column for column in summary["columns"] if column["name"] not in features]
    left_out = [(names, words(why, "yellow")) for names, why in _alike(unused, False)]
    for name in sorted(features - {column["name"] for column in used}):
        left_out.insert(0, (short(name), words("used only where its value is known")))
    if summary["model"] != "auto":
        return grid([*_alike(used, True), *left_out], align="<<")
    used.sort(key=lambda column: -(column["importance"] or 0))
    shown = used if len(used) <= COLUMN_LINES else used[: COLUMN_LINES - 4]
    most = used[0]["importance"] or 1
    rows: list[list[Cell]] = [
        [
            short(column["name"]),
            f"{column['importance'] or 0:.0%}",
            chart.bar((column["importance"] or 0) / most, 8),
            _treatment(column),
        ]
        for column in shown
    ]
    if rest := used[len(shown) :]:
        share = sum(column["importance"] or 0 for column in rest)
        rows.append([f"{len(rest):,} more", f"{share:.0%}", "", _kinds(rest)])
    return grid(rows + [[names, "", "", why] for names, why in left_out], align="<><<")


def _alike(columns: list[Column], used: bool) -> list[tuple[str, str]]:
    """One line for each set of used, or of left-out, columns that were treated alike."""
    treated: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        if column["used"] == used:
            why = f"left out ({column['kind']})"  # a notice has given the whole reason
            treated[_treatment(column) if used else why].append(column)
    lines = [(_names(alike), description) for description, alike in treated.items()]
    if len(lines) <= COLUMN_LINES:
        return lines
    rest = [column for alike in list(treated.values())[COLUMN_LINES - 4 :] for column in alike]
    return [*lines[: COLUMN_LINES - 4], (f"{len(rest):,} more", _kinds(rest))]


def _treatment(column: Column) -> str:
    """The description, less the list of a category's values."""
    description = column["description"]
    return description.partition(": ")[0] if column["kind"] == "category" else description


def _names(columns: list[Column]) -> str:
    names = [short(column["name"]) for column in columns]
    fitting = np.cumsum([len(name) + 2 for name in names]).searchsorted(NAMES_WIDTH, side="right")
    return listed(names, max(1, int(fitting)))


def _kinds(columns: list[Column]) -> str:
    kinds = Counter(column["kind"] for column in columns).most_common()
    return ", ".join(counted(count, f"{kind} column") for kind, count in kinds)


def _model_aside(summary: Summary) -> str:
    blend = "a blend of votes around " if summary["model"] == "auto" else ""
    facts = [MODELS[summary["model"]], f"{blend}k = {summary['k']}"]
    if summary["metric"]:
        facts += [f"{summary['metric']} distance", f"{summary['weights']} weights"]
    return ", ".join(facts + ["balanced classes"] * summary["balanced"])


def _curve(summary: Summary, width: int) -> Group:
    curve = summary["curve"]
    percentage = curve["loss"] in ("error", "balanced error")
    scale = 100 if percentage else 1
    blended = summary["model"] == "auto"  # then no point of the curve is the model
    picture = chart.curve(
        curve["ks"],
        [scale * loss for loss in curve["left_out"]],
        chosen=summary["k"] if summary["k"] in curve["ks"] and not blended else None,
        second=None if curve["test"] is None else [scale * loss for loss in curve["test"]],
        unit="%" * percentage,
        width=max(16, min(chart.WIDTH, width - 18)),
    )
    aside = "held-out rows" + "; dots are the test file" * (curve["test"] is not None)
    title = f"{curve['loss'][0].upper()}{curve['loss'][1:]} against k"
    return section(title, picture, curve["about"], aside=aside)


def _posterior(posterior: Posterior, k: int) -> Group:
    """The posterior as bars, over runs of k that together cover nearly all of it."""
    ks, masses = np.array(posterior["ks"]), np.array(posterior["probabilities"])
    first, last = masses.cumsum().searchsorted([0.002, 0.998])
    step = -(-(last + 1 - first) // POSTERIOR_LINES)
    runs = [slice(start, start + step) for start in range(first, last + 1, step)]
    most = max(masses[run].sum() for run in runs)
    rows: list[list[Cell]] = []
    for run in runs:
        low, high, mass = ks[run][0], ks[run][-1], masses[run].sum()
        name = f"k = {low}" if low == high else f"k = {low}..{high}"
        style = chart.ACCENT if low <= k <= high else ""
        rows.append([Text(name, style), percent(mass), chart.bar(mass / most, 40)])
    aside = "95% credible range {} to {}; beta about {:.3g}".format(
        *posterior["range"], posterior["beta"]
    )
    return section("Posterior of k", grid(rows, align="<><"), aside=aside)


def _suspects(summary: Summary) -> Group:
    shown = summary["suspects"][:SUSPECT_LINES]
    rows = [
        [
            short(suspect["name"], 22),
            *(short(suspect["label"], 22), percent(suspect["own"])),
            *(short(suspect["suggested"], 22), percent(suspect["confidence"])),
        ]
        for suspect in shown
    ]
    is_sample = summary["n_checked"] < summary["n_rows"]
    checked = counted(summary["n_checked"], "sampled row" if is_sample else "row")
    if not rows:
        return section("Suspect labels", aside=f"none among {checked}")
    header = [short(summary["named_by"], 22), "labelled", "chance", "neighbours say", "chance"]
    table = grid(rows, header, align="><><")
    aside = f"{len(shown)} of {summary['n_suspects']:,} among {checked}"
    return section("Suspect labels", table, aside=aside)
