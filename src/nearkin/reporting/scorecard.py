"""The scores of a trial, laid out for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.text import Text

from nearkin.reporting import chart
from nearkin.reporting.facts import Result, Setting
from nearkin.reporting.layout import Cell, grid, section, words
from nearkin.reporting.text import MEASURES, abridged, figure, percent, short

# Past this many classes, only those with the lowest F1 are listed.
CLASS_LINES = 30
WORST_CLASSES = 10


def headlines(results: list[Result]) -> Group:
    """Each score with the question that it answers. The first is the one to quote."""
    rows: list[tuple[Cell, Cell]] = []
    for place, result in enumerate(results):
        name, show = MEASURES[result["measure"]]
        value, (low, high) = show(result["scores"][result["measure"]]), result["range"]
        figure_text = f"{name} {value}" if name == "RMSE" else f"{value} {name}"
        question = words(result["question"])
        question.append(words(f" ({show(low)} to {show(high)})", "dim"))
        if result["scoring"] not in ("accuracy", "balanced_accuracy", "neg_mean_squared_error"):
            question.append(f"; {result['scoring']} {figure(result['score'], 3)}")
        if top := result.get("top"):
            question.append(f"; top-{top['n']} accuracy {percent(top['accuracy'])}")
        question.append("\n").append(words(result["method"], "dim"))
        rows.append((Text(figure_text, "bold" if place else chart.ACCENT), question))
    return Group(grid(rows, align="<<"))


def rivals(setting: Setting, result: Result, test: Result | None = None) -> RenderableType:
    """The model's scores beside those of k = 1 and of always giving the usual answer."""
    usual = setting["usual"]
    always = short(usual, 20) if isinstance(usual, str) else f"the mean, {figure(usual)}"
    contestants: list[tuple[Cell, Any]] = [
        (Text("this model", "bold"), result["scores"]),
        ("k = 1", result["at_k1"]),
        (f"always {always}", result["baseline"]),
        ("this model, test file", test and test["scores"]),
    ]
    measures = [key for key in MEASURES if key in result["scores"]]
    rows: list[list[Cell]] = [
        [name, *(MEASURES[key][1](scores[key]) for key in measures)]
        for name, scores in contestants
        if scores
    ]
    return grid(rows, ["", *(MEASURES[key][0] for key in measures)])


def by_class(setting: Setting, result: Result, width: int) -> Iterator[RenderableType]:
    """Each class's scores, and the confusion matrix if the terminal has room for it."""
    if setting["classes"] is None:
        return
    names, scores = abridged(setting["classes"], 22), result["scores"]
    counts = {(true, given): count for true, given, count in result["confusion"]}
    where = " in the test file" * (result["kind"] == "test" and "results" in setting)
    matrix, aside = _matrix(names, counts, width - 2), "true class down, predicted across"
    if not matrix:  # the right answers are the longest numbers, and the recalls repeat them
        mistakes = {cell: "\\" if cell[0] == cell[1] else count for cell, count in counts.items()}
        matrix, aside = _matrix(names, mistakes, width - 2), f"{aside}; mistakes only"
    if matrix:
        yield section(f"Confusion matrix{where}", matrix, aside=aside)

    shown, aside = list(range(len(names))), ""
    if len(names) > CLASS_LINES:
        present = [c for c in shown if scores["rows"][c]]
        shown = sorted(present, key=scores["f1"].__getitem__)[:WORST_CLASSES]
        aside = f"the {len(shown)} weakest of {len(names):,}; --json has all"
    header = ["", "rows", "precision", "recall", "F1"]
    rows = [
        [
            names[c],
            f"{scores['rows'][c]:,}",
            *(percent(scores[key.lower()][c]) for key in header[2:]),
        ]
        for c in shown
    ]
    if result["at_k1"]:
        header.append("F1 at k = 1")
        for row, c in zip(rows, shown, strict=True):
            row.append(percent(result["at_k1"]["f1"][c]))
    align = "<" + ">" * (len(header) - 1) + "<"
    if not matrix:
        header.append("most taken for")
        for row, c in zip(rows, shown, strict=True):
            wrong = [
                (count, given) for (true, given), count in counts.items() if true == c != given
            ]
            row.append(f"{names[max(wrong)[1]]} ({max(wrong)[0]:,})" if wrong else "")
    yield section(f"Classes{where}", grid(rows, header, align=align), aside=aside)


def _matrix(names: list[str], counts: Mapping[tuple[int, int], Any], room: int) -> Text | None:
    """The confusion matrix, with its columns named if they fit and numbered if not."""
    places = range(len(names))
    if len(names) > CLASS_LINES:
        return None
    digits = [max(len(str(counts.get((true, given), 0))) for true in places) for given in places]
    numbered = [f"{place + 1} {name}" for place, name in enumerate(names)]
    numbers = [str(place + 1) for place in places]
    for down, across, gap in ((names, names, 2), (names, names, 1), (numbered, numbers, 2)):
        margin = max(map(cell_len, down))
        widths = [max(cell_len(name), n) + gap for name, n in zip(across, digits, strict=True)]
        if margin + sum(widths) > room:
            continue
        matrix = Text(" " * margin, no_wrap=True)
        for name, width in zip(across, widths, strict=True):
            matrix.append(" " * (width - cell_len(name)) + name, "dim")
        for true in places:
            matrix.append(f"\n{set_cell_size(down[true], margin)}")
            for given in places:
                count = counts.get((true, given), 0)
                style = "dim" if not count else "bold" if true == given else "yellow"
                matrix.append(f"{count or '·':>{widths[given]}}", style)
        return matrix
    return None


def probabilities(setting: Setting, result: Result) -> Iterator[RenderableType]:
    """How good the probabilities are, and what is gained by answering only the surer rows."""
    if setting["classes"] is None:
        return
    ranking = result["probabilities"]
    named = {
        "log loss": ranking["log_loss"],
        "Brier score": ranking["brier"],
        "ROC AUC": ranking["roc_auc"],
        "average precision": ranking["average_precision"],
    }
    table = grid([["-" if v is None else f"{v:z.3f}" for v in named.values()]], [*named], align="")
    positive = ranking["positive"]
    aside = (
        "each class against the rest" if positive is None else f"of {setting['classes'][positive]}"
    )
    if setting["balanced"]:
        aside += ", as if the classes were equally common"
    yield section("Probabilities", table, aside=aside)
    rows = [
        [f"{step['at_least']:g}", percent(step["share"]), percent(step["accuracy"])]
        for step in ranking["answered"]
    ]
    yield section(
        "Handing over the unsure rows",
        grid(rows, ["--unsure-below", "rows answered", "their accuracy"], align=""),
    )
