"""Pictures of a model on two columns, in the user's units."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.estimators import NearestNeighbors
from nearkin.model.projection import sample
from nearkin.model.targets import class_place
from nearkin.plot.plane import Columns, Plane, Query, query_of
from nearkin.plot.style import axes, literal, scatter_by_class
from nearkin.reporting import palette
from nearkin.reporting.text import figure
from nearkin.tables.names import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SQUARES = 240  # along each side
TINT = 0.3  # of a region's colour, so that its points stand out


def decision_map(
    model: Any, X: Any = None, y: Any = None, *, columns: Columns = None, ax: "Axes | None" = None
) -> "Axes":
    """Each square of a grid in its predicted class or value, under the training rows.

    A model of two columns of numbers is drawn as it is. For any other, the map is of a plain vote
    on two standardised columns at the model's k, and its title says so.

    Parameters
    ----------
    model : TableModel, estimator or Pipeline
    X, y : array-like, optional
        The training rows. Only a pipeline and an automatic estimator need them.
    columns : two names, or two positions from 1, optional
        By default the two that predict best together, or for a `TableModel` those of its page.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from nearkin import KNeighborsClassifier, plot
    >>> plot.decision_map(KNeighborsClassifier(7).fit(*make_moons(random_state=0))).get_title()
    'k = 7'
    """
    plane, ax = _start_map(Plane.of(model, X, y, columns), ax)
    grid = _grid(ax)
    said = plane.predict(grid)
    if plane.classes is None:
        _mesh(ax, grid, said, clim=_range(plane, said), alpha=0.65)
    else:
        _regions(ax, grid, said, len(plane.classes), TINT)
    return _points(ax, plane, said)


def probability_map(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    label: Any = None,
    columns: Columns = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The map of `decision_map`, paler where the model is less sure.

    Parameters
    ----------
    label : optional
        Draw the probability of this one class instead.
    model, X, y, columns, ax
        As for `decision_map`.
    """
    plane = Plane.of(model, X, y, columns)
    if plane.classes is None:
        raise InputError("This model predicts a number, with no probabilities: use decision_map.")
    classes, n_classes = plane.classes, len(plane.classes)
    place = None if label is None else class_place(label, classes)
    plane, ax = _start_map(plane, ax)
    grid = _grid(ax)
    # In strips, so that many classes take little memory.
    strips = map(plane.estimator.predict_proba, map(plane.encode, np.array_split(grid, 12)))
    if place is None:
        said, sure = np.hstack([[p.argmax(axis=1), p.max(axis=1)] for p in strips])
        strength = ((sure * n_classes - 1) / (n_classes - 1)).clip(0, 1).reshape(SQUARES, -1)
        _regions(ax, grid, said, n_classes, 0.03 + 1.5 * TINT * strength)
    else:
        own = np.hstack([p[:, place].copy() for p in strips])
        mesh = _mesh(ax, grid, own, cmap="Greys", clim=(0, 1.6))
        title = f"probability of {literal(classes[place])}"
        bar = ax.figure.colorbar(mesh, ax=ax, label=title, location="bottom", aspect=40)
        bar.ax.set_xlim(0, 1)  # The darkest greys would hide the points.
    return _points(ax, plane, plane.y)


def neighbours(
    model: Any,
    point: Any,
    X: Any = None,
    y: Any = None,
    *,
    columns: Columns = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A point, with a line to each training row that votes on it: thicker for a larger share.

    The neighbours are the model's own, by all its columns. Where two columns and one distance are
    all that it has, the circle that reaches them is drawn too.

    Parameters
    ----------
    point : dict, sequence or one-row data frame
        A value for each of the model's columns.
    model, X, y, columns, ax
        As for `decision_map`.
    """
    plane = Plane.of(model, X, y, columns, may_blend=False)
    query, ax = query_of(model, plane, point, X), _frame(plane, ax)
    from matplotlib.collections import LineCollection

    ends = plane.points[query.rows]
    x, y = np.vstack([query.place, ends, np.transpose([ax.get_xlim(), ax.get_ylim()])]).T
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    widths = 1.2 * np.sqrt(query.shares / query.shares.max())
    spokes = [(query.place, end) for end in ends]
    ax.add_collection(LineCollection(spokes, linewidths=widths, colors="0.15", zorder=0.5))
    if plane.is_model and hasattr(plane.estimator, "effective_metric_"):
        _circle(ax, plane, query)
    said = figure(query.prediction) if plane.classes is None else literal(query.prediction)
    title = f"{counted(len(ends), 'neighbour')}: {said}"
    ax.set_title(title + ("" if plane.is_model else "\nfound by all the columns, drawn on two"))
    ax.scatter(x[0], y[0], marker="X", s=90, color="black", edgecolors="white", zorder=3)
    return _points(ax, plane, plane.y, query.rows)


def _frame(plane: Plane, ax: "Axes | None") -> "Axes":
    ax = axes(ax, plane.across.name, plane.up.name)
    from matplotlib.ticker import MultipleLocator

    for side, axis in (ax.xaxis, plane.across), (ax.yaxis, plane.up):
        if axis.kind == "date":
            side.axis_date()
        elif axis.kind in ("time of day", "duration"):
            side.set_major_formatter(partial(_tick, axis.show))
            if (hours := np.ptp(axis.limits) / 3600) > 3:
                side.set_major_locator(MultipleLocator(3600 * np.ceil(hours / 7)))
        elif axis.levels:
            side.set_ticks([0, 1], [literal(level) for level in axis.levels])
    ax.set(xlim=plane.across.limits, ylim=plane.up.limits)
    return ax


def _tick(show: Callable[[float], str], value: float, _: int) -> str:
    return show(value)


def _start_map(plane: Plane, ax: "Axes | None") -> tuple[Plane, "Axes"]:
    ax = _frame(plane, ax)
    aside = "" if plane.is_model else ": a two-column model, not the fitted one"
    plane = plane if plane.is_model else plane.surrogate()
    ax.set_title(f"k = {plane.estimator.n_neighbors_}{aside}")
    return plane, ax


def _grid(ax: "Axes") -> NDArray[np.float64]:
    """(SQUARES², 2) places that cover the axes."""
    sides = (np.linspace(*limits, SQUARES) for limits in (ax.get_xlim(), ax.get_ylim()))
    return np.dstack(np.meshgrid(*sides)).reshape(-1, 2)


def _mesh(ax: "Axes", grid: NDArray, values: NDArray, **look: Any) -> Any:
    values = values.reshape(SQUARES, SQUARES)
    return ax.pcolormesh(*_sides(grid), values, zorder=-1, rasterized=True, **look)


def _sides(grid: NDArray) -> NDArray[np.float64]:
    return grid.T.reshape(2, SQUARES, SQUARES)


def _regions(ax: "Axes", grid: NDArray, said: NDArray, n_classes: int, alpha: Any) -> None:
    from matplotlib.colors import ListedColormap

    colours = ListedColormap([palette.colour(place) for place in range(n_classes)])
    _mesh(ax, grid, said, cmap=colours, clim=(0, n_classes - 1), alpha=alpha)


def _range(plane: Plane, said: NDArray) -> tuple[float, float]:
    """A colour scale that covers the map, and that a few extreme targets do not stretch."""
    most = np.r_[np.quantile(plane.y, [0.02, 0.98]), np.quantile(said, [0.002, 0.998])]
    ends = most if np.ptp(most) else plane.y
    return ends.min(), ends.max()


def _points(
    ax: "Axes", plane: Plane, said: NDArray, neighbour_rows: NDArray | None = None
) -> "Axes":
    rows = sample(plane.y, plane.classes is not None)
    size = np.clip(8000 / len(rows), 10, 26)
    if neighbour_rows is not None:
        rows = np.union1d(rows, neighbour_rows)
    points, y = plane.points[rows], plane.y[rows]
    if plane.classes is None:
        low, high = clim = _range(plane, said)
        dots = ax.scatter(points[:, 0], points[:, 1], size, y, clim=clim, ec="0.2", lw=0.3)
        cut = ["neither", "min", "max", "both"][(y.min() < low) + 2 * (y.max() > high)]
        ax.figure.colorbar(dots, ax=ax, label=literal(plane.target), extend=cut)
        return ax
    return scatter_by_class(ax, points, y, plane.classes, plane.target, size)


def _circle(ax: "Axes", plane: Plane, query: Query) -> None:
    """The places that are as far as the last neighbour: under Manhattan distance, a diamond."""
    metric, params = plane.estimator.effective_metric_, plane.estimator.effective_metric_params_
    ruler, grid = NearestNeighbors(n_neighbors=1, metric=metric, metric_params=params), _grid(ax)
    ruler.fit(plane.encode(query.place[None]))
    far = ruler.kneighbors(plane.encode(grid))[0].reshape(SQUARES, SQUARES)
    if far.min() < (reach := query.distances.max()) < far.max():
        ax.contour(*_sides(grid), far, [reach], colors="0.15", linewidths=1)
