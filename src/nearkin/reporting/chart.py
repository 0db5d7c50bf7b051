"""Small charts made of characters."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from rich.text import Text

HEIGHT = 8
WIDTH = 60

ACCENT = "bold cyan"
SECOND = "yellow"

# From here on an axis of k is logarithmic: the interesting part of a curve is at its start.
_LOG_FROM = 41

Series = Sequence[float]


def curve(
    xs: Sequence[int],
    ys: Series,
    *,
    chosen: int | None = None,
    second: Series | None = None,
    unit: str = "",
    label: str = "k",
    width: int = WIDTH,
) -> Text:
    """A line through (xs, ys), with a mark on the chosen x, and a second series as dots."""
    span = np.log(xs) if xs[-1] >= _LOG_FROM else np.asarray(xs, dtype=float)
    columns = np.rint(np.interp(span, span[[0, -1]], [0, width - 1])).astype(int)
    at = None if chosen is None else list(xs).index(chosen)

    def by_column(series: Series) -> np.ndarray:
        values = np.interp(np.linspace(span[0], span[-1], width), span, series)
        values[columns] = series
        if at is not None:
            values[columns[at]] = series[at]  # several x may share its column
        return values

    drawn = np.array([by_column(series) for series in (ys, second) if series is not None])
    low, high = drawn.min(), drawn.max()
    height = HEIGHT if high - low > 1e-9 * abs(high) else 1
    line, *dots = np.rint(np.interp(drawn, [low, high], [0, height - 1])).astype(int)

    grid = [[(" ", "")] * width for _ in range(height)]
    for column, (before, now) in enumerate(pairwise([line[0], *line])):
        for level, stroke in _strokes(before, now):
            grid[level][column] = (stroke, "")
    for levels in dots:
        for column in range(0, width, 2):
            grid[levels[column]][column] = ("•", SECOND)
    if at is not None:
        grid[line[columns[at]]][columns[at]] = ("●", ACCENT)

    marks = _scale(low, high, height, unit)
    margin = max(map(len, marks))
    chart = Text(no_wrap=True)
    for mark, cells in zip(reversed(marks), reversed(grid), strict=True):
        chart.append(f"{mark:>{margin}} {'┤' if mark else '│'}", "dim")
        chart.append_tokens(cells).rstrip()
        chart.append("\n")
    axis, numbers = _axis(dict(zip(xs, columns, strict=True)), chosen, width)
    chart.append(f"{'':>{margin}} └{axis}\n", "dim")
    return chart.append(f"{label:>{margin}}  ", "dim").append(numbers)


def _strokes(before: int, now: int) -> list[tuple[int, str]]:
    """The characters, by level, of one column of a line that comes in at one level."""
    if before == now:
        return [(now, "─")]
    upright = [(level, "│") for level in range(min(before, now) + 1, max(before, now))]
    ends = "╮╰" if now < before else "╯╭"
    return [(before, ends[0]), *upright, (now, ends[1])]


def _scale(low: float, high: float, height: int, unit: str) -> list[str]:
    """Labels from the bottom up, on the ends and the middle, with digits enough to differ."""
    step = (high - low) / 2 if height > 1 else abs(high) / 100 or 10
    decimals = max(0, 1 - math.floor(math.log10(step)))
    return [
        f"{value:,.{decimals}f}{unit}" if level in (0, height // 2, height - 1) else ""
        for level, value in enumerate(np.linspace(low, high, height))
    ]


def _axis(columns: dict[int, int], chosen: int | None, width: int) -> tuple[str, Text]:
    """The axis and the numbers under it: the chosen x, the ends, then round ones that fit."""
    xs = list(columns)
    round_ones = [x for step in (100, 50, 10, 5) for x in xs if x % step == 0]
    crowded = xs[-1] >= _LOG_FROM or len(xs) <= 12
    wanted = [*([] if chosen is None else [chosen]), xs[0], xs[-1], *round_ones]
    axis, numbers, gap = ["─"] * width, " " * (width + 8), 3
    for x in wanted + (xs[:12] if crowded else []):
        start, end = columns[x], columns[x] + len(str(x))
        if numbers[max(0, start - gap) : end + gap].isspace():
            numbers = f"{numbers[:start]}{x}{numbers[end:]}"
            axis[start] = "┬"
    text = Text(numbers.rstrip(), "dim")
    if chosen is not None:
        text.stylize(f"not dim {ACCENT}", columns[chosen], columns[chosen] + len(str(chosen)))
    return "".join(axis), text


def bar(share: float, width: int = 20) -> Text:
    """A bar that is `width` characters long at a share of 1."""
    whole, half = divmod(round(2 * width * share), 2)
    return Text("━" * whole + "╸" * half, "cyan")
