"""A model as seen on two columns: the model itself if it has no others, or else a surrogate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from nearkin.errors import InputError
from nearkin.model import projection
from nearkin.model.projection import Axis, Projection
from nearkin.model.table_model import TableModel
from nearkin.tables import Table, as_table
from nearkin.tables.names import find_column, quoted

Columns = Sequence[str | int] | None


class Query(NamedTuple):
    """One row, and the fitted model's vote on it."""

    place: NDArray[np.float64]
    rows: NDArray[np.int64]
    distances: NDArray[np.float64]
    shares: NDArray[np.float64]
    prediction: Any


@dataclass(frozen=True)
class Plane:
    across: Axis
    up: Axis
    y: NDArray
    """Each point's place in `classes`, or its number."""
    classes: NDArray | None
    target: str
    estimator: Any
    """The estimator that answers for places on the plane."""
    encode: Callable[[NDArray], Any]
    """From (n, 2) places to what `estimator` takes."""
    is_model: bool = True

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, columns: Columns, *, may_blend: bool = True) -> "Plane":
        estimator = estimator_of(model)
        if not isinstance(model, TableModel):
            return _of_estimator(model, *_training_set(model, X, y), columns)
        if X is not None or y is not None:
            raise InputError("A TableModel holds its training rows, so it takes no X or y.")
        return _of_table_model(model, estimator, columns, may_blend)

    @property
    def points(self) -> NDArray[np.float64]:
        return projection.points(self.across, self.up)

    def predict(self, places: NDArray) -> NDArray:
        """In the form of `y`."""
        said = self.estimator.predict(self.encode(places))
        return said if self.classes is None else self.estimator.classes_.searchsorted(said)

    def surrogate(self) -> "Plane":
        """A plain vote on the two axes alone, at the model's k."""
        k = min(self.estimator.n_neighbors_, len(self.y))
        spreads = [self.across.spread, self.up.spread]
        knn = projection.surrogate(self.across, self.up, self.y, self.classes is not None, k)
        return replace(self, estimator=knn, encode=lambda places: places / spreads)


def estimator_of(model: Any) -> Any:
    """The fitted estimator of a `TableModel`, the last step of a pipeline, or the model itself."""
    if isinstance(model, TableModel):
        return model.estimator_
    estimator = model[-1] if isinstance(model, Pipeline) else model
    if not hasattr(estimator, "neighbor_shares"):
        kind = f"{type(estimator).__module__.partition('.')[0]}'s {type(estimator).__name__}"
        raise InputError(f"This draws a TableModel or a nearkin kNN predictor, not {kind}.")
    check_is_fitted(estimator)
    return estimator


def query_of(model: Any, plane: Plane, point: Any, X: Any) -> Query:
    """Put a row, given by column name or in the columns' order, to the model itself."""
    names = plane.across.name, plane.up.name
    if isinstance(model, TableModel):
        table = model.read(_one_row(point, model.encoder_.used_))
        cells, vote = model.encoder_.values(table), model.explain(table)[0]
        place, prediction = [cells[name][0] for name in names], vote.prediction
    else:
        X = _training_set(model, X, plane.y)[0]
        known = as_table(X).names
        table = _one_row(point, known).matched(known)
        row = _like(X, [table[name] for name in known])
        vote = estimator_of(model).neighbor_shares(transformed(model, row))
        place, prediction = [table[name][0] for name in names], model.predict(row)[0]
    if np.isnan(place).any():
        raise InputError(f"The point needs a value of {' and of '.join(map(quoted, names))}.")
    return Query(np.array(place, float), vote.rows, vote.distances, vote.shares, prediction)


def _of_table_model(model: TableModel, estimator: Any, columns: Columns, may_blend: bool) -> Plane:
    y, used, classes = model.y_, model.encoder_.used_, model.classes_
    axes = (
        []
        if model.encoder_.features_.is_embedding
        else projection.columns_of(model, np.arange(len(y)))
    )
    page = Projection.of(model) if may_blend and columns is None else None
    if page and page.best[1].kind == "blend":
        pair, y = page.best, y[page.rows]
    else:
        names = columns and [find_column(model.origin_.names, spec, None) for spec in columns]
        pair = _pair(axes, names, y, classes is not None, model.evaluation_.selection.importances)

    def encode(places: NDArray) -> Any:
        cells = {axis.name: values for axis, values in zip(pair, places.T, strict=True)}
        table = model.read(cells)
        return table if model.options_.model == "auto" else model.encoder_.encode(table)

    is_model = len(used) == 2 and all(axis.kind in ("number", "place") for axis in pair)
    return Plane(*pair, y, classes, str(model.options_.target), estimator, encode, is_model)


def _of_estimator(model: Any, X: Any, y: Any, columns: Columns) -> Plane:
    estimator, table, target = estimator_of(model), as_table(X), str(getattr(y, "name", None) or "")
    y = np.asarray(y)
    if y.shape != (len(table),) or len(y) != estimator.n_samples_fit_:
        raise InputError(
            f"X and y must be the model's {estimator.n_samples_fit_:,} training rows and one "
            f"target, but their shapes are {table.shape} and {y.shape}."
        )
    classes = estimator.classes_ if is_classifier(estimator) else None
    y = y.astype(float) if classes is None else classes.searchsorted(y)
    numbers = {name: cells for name in table.names if (cells := table[name]).dtype.kind in "fiub"}
    axes = [Axis.of(name, cells) for name, cells in numbers.items() if np.isfinite(cells).any()]
    names = columns and [table.find(spec) for spec in columns]
    pair = _pair(axes, names, y, classes is not None, getattr(estimator, "importances_", {}))
    order = 1 if pair[0] is axes[0] else -1

    def encode(places: NDArray) -> Any:
        return transformed(model, _like(X, list(places.T[::order])))

    return Plane(*pair, y, classes, target, estimator, encode, len(table.names) == 2)


def _training_set(model: Any, X: Any, y: Any) -> tuple[Any, Any]:
    if X is not None and y is not None:
        return X, y
    if not hasattr(model, "training_targets"):
        raise InputError(f"Give the X and y that this {type(model).__name__} was fitted on.")
    if X is None:
        X = model.training_rows()
        if hasattr(model, "feature_names_in_"):
            cells = dict(zip(model.feature_names_in_, X.T, strict=True))
            X = nw.from_dict(cells, backend="polars").to_native()
    return X, model.training_targets() if y is None else y


def _pair(
    axes: list[Axis], names: Columns, y: NDArray, classes: bool, importances: Mapping[str, float]
) -> tuple[Axis, Axis]:
    by_name = {axis.name: axis for axis in axes}
    if names is None and len(axes) > 2:
        rows = projection.sample(y, classes)
        some = [replace(axis, values=axis.values[rows]) for axis in axes]
        leading = projection.ranked(some, y[rows], classes, importances)
        names = [axis.name for axis in projection.best_pair(some, leading, y[rows], classes)]
    chosen = [str(name) for name in (by_name if names is None else names)]
    for name in chosen:
        if name not in by_name:
            raise InputError(f"{quoted(name)} is not a column of numbers that the model uses.")
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise InputError(f"A map takes two different columns of numbers, not {chosen}.")
    return by_name[chosen[0]], by_name[chosen[1]]


def _one_row(point: Any, names: list[str]) -> Table:
    if np.ndim(point) == 1 and not hasattr(point, "keys"):
        if len(point) != len(names):
            raise InputError(f"The point has {len(point)} values for {len(names)} columns.")
        point = dict(zip(names, point, strict=True))
    if len(table := as_table(point if np.ndim(point) == 2 else [dict(point)])) != 1:
        raise InputError(f"The point must be one row, not {len(table):,}.")
    return table


def _like(X: Any, columns: list[NDArray]) -> Any:
    """Columns as the kind of table that X is, which is what the model was fitted on."""
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return np.column_stack(columns)
    cells = dict(zip(frame.columns, columns, strict=True))
    return nw.from_dict(cells, backend=frame.implementation).to_native()


def transformed(model: Any, X: Any) -> Any:
    return model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X
