"""Words and numbers as a person reads them, in a terminal or on a page."""

import math
from collections.abc import Callable, Sequence

_ASCII = str.maketrans("─│━╸●·•²…╭╮╰╯┤┬└", "-|=-O.*2~+++++++") | {ord("±"): "+-"}


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a cell cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plain(text: str, encoding: str) -> str:
    """Text that a stream of this encoding can carry, with charts redrawn in ASCII if need be."""
    if encoding.startswith("utf"):
        return text
    return text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)


def short(text: object, width: int = 28) -> str:
    """A user's label, name or cell, made printable and cut to a width."""
    shown = printable(str(text)[: width + 1])
    return shown if len(shown) <= width else f"{shown[: width - 1]}…"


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


MODELS = {"auto": "automatic", "plain": "plain kNN", "bayes": "Bayesian kNN"}

MEASURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "accuracy": ("accuracy", percent),
    "balanced_accuracy": ("balanced accuracy", percent),
    "macro_f1": ("mean F1", percent),
    "rmse": ("RMSE", figure),
    "mae": ("MAE", figure),
    "r2": ("R²", lambda r2: "-" if r2 is None else f"{r2:z.3f}"),
}
"""Each score's name, and how its value is written."""
