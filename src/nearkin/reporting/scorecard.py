"""The scores of one result, laid out for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.text import Text

from nearkin.reporting import chart
from nearkin.reporting.facts import Ranking, Result, Setting
from nearkin.reporting.layout import Cell, grid, section, words
from nearkin.reporting.text import (
    MEASURES,
    PLAIN_SCORERS,
    PROBABILITY_SCORES,
    abridged,
    decimals,
    figure,
    nearest_row,
    percent,
    short,
)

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
        if result["scoring"] not in PLAIN_SCORERS:
            question.append(f"; {result['scoring']} {figure(result['score'], 3)}")
        if top := result.get("top"):
            question.append(f"; top-{top['n']} accuracy {percent(top['accuracy'])}")
        if repeats := result.get("repeats"):
            apart = f"{repeats['n_rows']:,} more that repeat training rows"
            question.append(f"; {show(repeats['measured'])} on {apart}")
        question.append("\n").append(words(result["method"], "dim"))
        rows.append((Text(figure_text, "bold" if place else chart.ACCENT), question))
        if found := result.get("retrieval"):
            ranked = (
                f"R-precision {percent(found['r_precision'])}, MAP@R {percent(found['map_at_r'])}"
            )
            if found["n_ranked"] < found["n_queries"]:
                ranked += f" (on a sample of {found['n_ranked']:,})"
            rows.append(
                (Text(f"{percent(found['precision_at_1'])} precision at 1", "bold"), ranked)
            )
    return Group(grid(rows, align="<<"))


def ranking_first(setting: Setting, result: Result) -> Iterator[RenderableType]:
    """With two uneven classes: how well the rarer is ranked, and what each threshold gives."""
    ranking = result.get("probabilities")
    if not ranking or ranking["roc_auc"] is None or ranking["positive"] is None:
        return
    rows = result["scores"]["rows"]
    chance = f"where guessing gives {rows[ranking['positive']] / sum(rows):.3f}"
    figures: list[tuple[Cell, Cell]] = [
        (Text(f"ROC AUC {ranking['roc_auc']:.3f}", chart.ACCENT), words(result["question"])),
        (Text(f"average precision {ranking['average_precision']:.3f}", chart.ACCENT), chance),
        (f"log loss {ranking['log_loss']:.3f}", f"Brier score {ranking['brier']:.3f}"),
    ]
    title = f"Finding {short(str(setting['positive']), 40)}"
    yield section(
        title, grid(figures, align="<<"), "", _thresholds(ranking), aside="the rarer class"
    )


def _thresholds(ranking: Ranking) -> RenderableType:
    rows = [
        [f"{step['at_least']:g}", *map(percent, (step["share"], step["precision"], step["recall"]))]
        for step in ranking["thresholds"]
    ]
    return grid(rows, ["--threshold", "rows flagged", "precision", "recall"], align="")


def coverage(setting: Setting, result: Result) -> Iterator[RenderableType]:
    """How often the sets or the intervals held the truth."""
    if not (found := result.get("coverage")):
        return
    size = "classes in a set" if setting["classes"] else "wide"
    size = f"{figure(found['size'], 3)} {size} on average"
    if found["size"] is None:
        size = "infinitely wide: too few rows were held out to promise so much"
    line = f"{percent(found['reached'])} of the rows, and {size}"
    shares = zip(setting["classes"] or [], found["by_class"] or [], strict=True)
    lowest = sorted((share, label) for label, share in shares if share is not None)[:WORST_CLASSES]
    table = (
        grid([[short(label, 22), percent(share)] for share, label in lowest]) if lowest else None
    )
    yield section("Coverage", line, table, aside=f"{100 * found['asked']:g}% was asked for")


def rivals(setting: Setting, result: Result, test: Result | None = None) -> RenderableType:
    """The model's scores beside those of k = 1 and of always giving the usual answer."""
    usual = setting["usual"]
    always = short(usual, 20) if isinstance(usual, str) else f"the mean, {figure(usual)}"
    usual_answer = f"always {always if isinstance(usual, str) else 'the mean'}"
    if result["kind"] == "forward":
        always = "as earlier rows usually did" if isinstance(usual, str) else "the earlier mean"
    contestants: list[tuple[Cell, Any]] = [
        (Text("this model", "bold"), result["scores"]),
        (nearest_row(setting["model"]), result["at_k1"]),
        (f"always {always}", result["baseline"]),
        ("this model, test file", test and test["scores"]),
        (f"{usual_answer}, test file", test and test["baseline"]),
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
    where = _where(setting, result)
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


def _where(setting: Setting, result: Result) -> str:
    return " in the test file" * (result["kind"] == "test" and "results" in setting)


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


def calibration(setting: Setting, result: Result, width: int) -> Iterator[RenderableType]:
    """Each probability that was given, over how often the thing then happened."""
    if setting["classes"] is None:
        return
    found, positive = result["calibration"], setting["positive"]
    rows = [
        ["said", *(f"{share:.0%}" for share in found["said"])],
        ["was", *(f"{share:.0%}" for share in found["happened"])],
        ["rows", *(f"{count:,}" for count in found["rows"])],
    ]
    if sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) > width:
        rows = [*map(list, zip(*rows, strict=True))]
    aside = f"of {'the predicted class' if positive is None else short(positive, 40)}"
    yield section(f"Calibration{_where(setting, result)}", grid(rows), aside=aside)


def probabilities(setting: Setting, result: Result) -> Iterator[RenderableType]:
    """How good the probabilities are, and what is gained by answering only the surer rows."""
    if setting["classes"] is None:
        return
    ranking, where = result["probabilities"], _where(setting, result)
    figures = [decimals(ranking.get(key)) for key in PROBABILITY_SCORES]
    table = grid([figures], [*PROBABILITY_SCORES.values()], align="")
    positive = ranking["positive"]
    aside = (
        "each class against the rest" if positive is None else f"of {setting['classes'][positive]}"
    )
    if setting["balanced"]:
        aside += ", as if the classes were equally common"
    yield section(f"Probabilities{where}", table, aside=aside)
    if ranking["thresholds"]:
        yield section(f"Thresholds{where}", _thresholds(ranking), aside=aside)
    rows = [
        [f"{step['at_least']:g}", percent(step["share"]), percent(step["accuracy"])]
        for step in ranking["answered"]
    ]
    yield section(
        f"Handing over the unsure rows{where}",
        grid(rows, ["--unsure-below", "rows answered", "their accuracy"], align=""),
    )
