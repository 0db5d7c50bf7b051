"""What the pictures have in common: their axes, and how a user's text and classes are drawn."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nearkin.reporting import palette
from nearkin.reporting.text import abridged, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACCENT, WARM, MUTED = palette.COLOURS[0], palette.COLOURS[5], palette.COLOURS[7]
LONGEST = 40  # characters of a name
KEY_LINES, KEY_SIZE = 14, 30


def axes(ax: "Axes | None", x: str, y: str) -> "Axes":
    """The caller's axes or those of a new figure, with their titles."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("nearkin.plot needs matplotlib: pip install matplotlib") from error
        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=literal(x), ylabel=literal(y))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def mark(ax: "Axes", at: float, label: str) -> "Axes":
    """An upright line at a chosen k, named in the legend."""
    ax.axvline(at, color=MUTED, linestyle="--", linewidth=1, label=label)
    ax.legend(frameon=False)
    return ax


def scatter_by_class(
    ax: "Axes", points: NDArray, y: NDArray, names: Any, title: str, size: float
) -> "Axes":
    """Points in the colours and shapes of their classes or clusters, with a legend beside them."""
    places = np.unique(y).tolist()
    drawn = [ax.scatter(*points[y == place].T, **_marker(place, size)) for place in places]
    texts = [*map(literal, abridged([names[place] for place in places[: palette.LOOKS]], LONGEST))]
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    beside |= {"ncols": 1 + (len(texts) - 1) // KEY_LINES, "markerscale": (KEY_SIZE / size) ** 0.5}
    ax.legend(drawn[: len(texts)], texts, title=literal(title), **beside)
    return ax


def literal(text: object) -> str:
    """A user's name or label, which matplotlib must not take for a formula."""
    return short(text, LONGEST).replace("$", r"\$")


def _marker(place: int, size: float) -> dict[str, Any]:
    """The keywords of `Axes.scatter` for one class or cluster."""
    shape = palette.shape(place)
    return {
        "s": size * abs(shape).max() ** 2,  # which undoes matplotlib's fitting it to a square
        "color": palette.colour(place),
        "marker": [*shape.tolist(), shape[0].tolist()],
        "edgecolors": "white",
        "linewidths": 0.4,
    }
