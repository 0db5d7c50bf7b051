"""Words and numbers as a person reads them, in a terminal or on a page."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from nearkin.errors import printable

_ASCII = str.maketrans("─│━╸●·•²…╭╮╰╯┤┬└", "-|=-O.*2~+++++++") | {ord("±"): "+-"}


def plain(text: str, encoding: str) -> str:
    """Text that a stream of this encoding can carry, with charts redrawn in ASCII if need be."""
    if encoding.startswith("utf"):
        return text
    return text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)


def short(text: object, width: int = 28) -> str:
    """A user's label, name or cell, made printable and cut to a width."""
    shown = printable(str(text)[: width + 1])
    return shown if len(shown) <= width else f"{shown[: width - 1]}…"


def abridged(texts: Sequence[object], width: int = 28) -> list[str]:
    """Names cut to a width. Those that would then look alike keep the part where they differ."""
    whole, shown = [printable(str(text)) for text in texts], [short(text, width) for text in texts]
    head = width // 3
    for alike in _repeats(shown):
        letters = map(set, zip(*(whole[at] for at in alike), strict=False))
        shared = "".join(map(min, takewhile(lambda each: len(each) == 1, letters)))
        word = re.sub(rf"[^\W_]{{0,{width // 4}}}$", "", shared)  # back to a word's start
        for at in alike:
            start = max(head, min(len(word), len(whole[at]) - (width - head - 1)))
            shown[at] = f"{whole[at][:head]}…{short(whole[at][start:], width - head - 1)}"
    for alike in _repeats(shown):
        for number, at in enumerate(alike, 1):
            shown[at] = f"{short(shown[at], width - 1 - len(str(number)))} {number}"
    return shown


def _repeats(texts: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[text].append(place)
    return [alike for alike in places.values() if len(alike) > 1]


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few names, and a count of the others."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def percent(share: float | None) -> str:
    """A share to one decimal, which reads 0% or 100% only when it is exactly that."""
    if share is None:
        return "-"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def figure(value: float | None, digits: int = 4) -> str:
    """A number to about so many significant digits, with no exponent at everyday sizes."""
    if value is None:
        return "-"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def decimals(value: Any) -> str:
    """A score that is about 0 to 1."""
    return "-" if value is None else f"{value:z.3f}"


MODELS = {"auto": "automatic", "plain": "plain kNN", "bayes": "Bayesian kNN"}


def nearest_row(model: str) -> str:
    """The name of the rival with one neighbour, which has no learned distance."""
    return "k = 1" + " by plain distance" * (model == "auto")


PROBABILITY_SCORES = {
    "log_loss": "log loss",
    "brier": "Brier score",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}

PLAIN_SCORERS = ("accuracy", "balanced_accuracy", "neg_mean_squared_error")
"""The scorers whose value is among the measures anyway."""

MEASURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "accuracy": ("accuracy", percent),
    "balanced_accuracy": ("balanced accuracy", percent),
    "macro_f1": ("mean F1", percent),
    "rmse": ("RMSE", figure),
    "mae": ("MAE", figure),
    "r2": ("R²", decimals),
}
"""Each score's name, and how its value is written."""
