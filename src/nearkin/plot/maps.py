"""Pictures of a model on two columns, in the user's units."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.inspection import DecisionBoundaryDisplay

from nearkin.errors import InputError
from nearkin.estimators import NearestNeighbors
from nearkin.model.targets import class_place
from nearkin.plot.plane import Columns, Plane, Query, ask
from nearkin.plot.style import axes, key, literal, marker
from nearkin.reporting import palette
from nearkin.reporting.projection import sample
from nearkin.reporting.text import figure
from nearkin.tables.names import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SQUARES = 240  # along each side
TINT = 0.3  # of a region's colour, so that its points stand out
_MESH: dict[str, Any] = {"zorder": -1, "rasterized": True}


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
    """
    plane, ax = _start_map(Plane.of(model, X, y, columns), ax)
    grid = _grid(ax)
    said = plane.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    if plane.classes is None:
        low, high = _range(plane)
        ax.pcolormesh(*_sides(grid), said, vmin=low, vmax=high, alpha=0.65, **_MESH)
    else:
        _regions(ax, grid, said, len(plane.classes), TINT)
    return _points(ax, plane)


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

    With a `label`, it is instead the probability of that one class.
    """
    plane = Plane.of(model, X, y, columns)
    if plane.classes is None:
        raise InputError("This model predicts a number, with no probabilities: use decision_map.")
    classes, n_classes = plane.classes, len(plane.classes)
    place = None if label is None else class_place(label, classes)
    plane, ax = _start_map(plane, ax)
    grid = _grid(ax)
    # In strips, so that many classes take little memory.
    places = np.array_split(grid.reshape(-1, 2), 12)
    strips = (plane.voter.predict_proba(plane.encode(strip)) for strip in places)
    if place is None:
        said, sure = np.hstack([[p.argmax(axis=1), p.max(axis=1)] for p in strips])
        strength = ((sure * n_classes - 1) / (n_classes - 1)).clip(0, 1).reshape(grid.shape[:2])
        _regions(ax, grid, said.reshape(strength.shape), n_classes, 0.03 + 1.5 * TINT * strength)
    else:
        own = np.hstack([p[:, place].copy() for p in strips]).reshape(grid.shape[:2])
        mesh = ax.pcolormesh(*_sides(grid), own, cmap="Greys", vmin=0, vmax=1.6, **_MESH)
        title = f"probability of {literal(classes[place])}"
        bar = ax.figure.colorbar(mesh, ax=ax, label=title, location="bottom", aspect=40)
        bar.ax.set_xlim(0, 1)  # The darkest greys would hide the points.
    return _points(ax, plane)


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
    query, ax = ask(model, plane, point, X), _frame(plane, ax)
    from matplotlib.collections import LineCollection

    ends = plane.points[query.rows]
    shown = np.vstack([query.place, ends, np.transpose([ax.get_xlim(), ax.get_ylim()])])
    ax.set(xlim=(shown[:, 0].min(), shown[:, 0].max()), ylim=(shown[:, 1].min(), shown[:, 1].max()))
    widths = 1.2 * np.sqrt(query.shares / query.shares.max())
    spokes = [(query.place, end) for end in ends]
    ax.add_collection(LineCollection(spokes, linewidths=widths, colors="0.15", zorder=0.5))
    if plane.is_model and hasattr(plane.voter, "effective_metric_"):
        _circle(ax, plane, query)
    said = figure(query.prediction) if plane.classes is None else literal(query.prediction)
    title = f"{counted(len(ends), 'neighbour')}: {said}"
    ax.set_title(title + ("" if plane.is_model else "\nfound by all the columns, drawn on two"))
    x, y = query.place
    ax.scatter(x, y, marker="X", s=90, color="black", edgecolors="white", zorder=3)
    return _points(ax, plane, query.rows)


def _frame(plane: Plane, ax: "Axes | None") -> "Axes":
    ax = axes(ax, plane.across.name, plane.up.name)
    for side, axis in (ax.xaxis, plane.across), (ax.yaxis, plane.up):
        if axis.kind == "date":
            side.axis_date()
        elif axis.levels:
            side.set_ticks([0, 1], [literal(level) for level in axis.levels])
    ax.set(xlim=plane.across.limits, ylim=plane.up.limits)
    return ax


def _start_map(plane: Plane, ax: "Axes | None") -> tuple[Plane, "Axes"]:
    ax = _frame(plane, ax)
    aside = "" if plane.is_model else ": a two-column model, not the fitted one"
    plane = plane if plane.is_model else plane.stand_in()
    ax.set_title(f"k = {plane.voter.n_neighbors_}{aside}")
    return plane, ax


def _grid(ax: "Axes") -> NDArray[np.float64]:
    """(SQUARES, SQUARES, 2) places that cover the axes."""
    sides = (np.linspace(*limits, SQUARES) for limits in (ax.get_xlim(), ax.get_ylim()))
    return np.dstack(np.meshgrid(*sides))


def _sides(grid: NDArray) -> NDArray[np.float64]:
    return np.moveaxis(grid, 2, 0)


def _regions(ax: "Axes", grid: NDArray, said: NDArray, n_classes: int, alpha: Any) -> None:
    from matplotlib.colors import ListedColormap

    colours = [palette.colour(place) for place in range(n_classes)]
    look = {"alpha": alpha, "vmin": 0, "vmax": n_classes - 1, **_MESH}
    if n_classes == 2:
        look["cmap"] = ListedColormap(colours)
    x, y = _sides(grid)
    display = DecisionBoundaryDisplay(
        xx0=x, xx1=y, n_classes=n_classes, response=said, multiclass_colors=colours
    )
    display.plot("pcolormesh", ax, **look)


def _range(plane: Plane) -> NDArray[np.float64]:
    """The ends of the colour scale, which a few extreme targets do not stretch."""
    return np.quantile(plane.y, [0.02, 0.98])


def _points(ax: "Axes", plane: Plane, voters: NDArray | None = None) -> "Axes":
    rows = sample(plane.y, plane.classes is not None)
    size = np.clip(8000 / len(rows), 10, 26)
    if voters is not None:
        rows = np.union1d(rows, voters)
    points, y = plane.points[rows], plane.y[rows]
    if plane.classes is None:
        low, high = _range(plane)
        edge: dict[str, Any] = {"edgecolors": "0.2", "linewidths": 0.3}
        dots = ax.scatter(points[:, 0], points[:, 1], s=size, c=y, vmin=low, vmax=high, **edge)
        ax.figure.colorbar(dots, ax=ax, label=literal(plane.target))
        return ax
    drawn = {
        place: ax.scatter(*points[y == place].T, **marker(place, size))
        for place in np.unique(y).tolist()
    }
    labels = [plane.classes[place] for place in drawn]
    return key(ax, plane.target, list(drawn.values()), labels)


def _circle(ax: "Axes", plane: Plane, query: Query) -> None:
    """The places that are as far as the last neighbour: under Manhattan distance, a diamond."""
    voter, grid = plane.voter, _grid(ax)
    ruler = NearestNeighbors(
        n_neighbors=1, metric=voter.effective_metric_, metric_params=voter.effective_metric_params_
    )
    ruler.fit(plane.encode(query.place[None]))
    far = ruler.kneighbors(plane.encode(grid.reshape(-1, 2)))[0].reshape(grid.shape[:2])
    if far.min() < (reach := query.distances.max()) < far.max():
        ax.contour(*_sides(grid), far, [reach], colors="0.15", linewidths=1)
