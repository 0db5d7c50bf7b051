"""What the pictures have in common: their axes, and how a user's text and classes are drawn."""

from typing import TYPE_CHECKING, Any

from nearkin.reporting import palette
from nearkin.reporting.text import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACCENT, WARM, MUTED = palette.COLOURS[0], palette.COLOURS[5], palette.COLOURS[7]


def axes(ax: "Axes | None", x: str, y: str) -> "Axes":
    """The caller's axes or those of a new figure, with their titles."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            message = "nearkin.plot needs matplotlib: pip install 'nearkin[plot]'."
            raise ImportError(message) from error
        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=literal(x), ylabel=literal(y))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """A user's name or label, which matplotlib must not take for a formula."""
    return short(text, 40).replace("$", r"\$")


def marker(place: int) -> dict[str, Any]:
    """The keywords of `Axes.scatter` for one class or cluster."""
    shape = palette.shape(place)
    return {
        "color": palette.colour(place),
        "marker": [*shape.tolist(), shape[0].tolist()],
        "edgecolors": "white",
        "linewidths": 0.4,
    }
