"""`TableImputer`: fill the blanks of a mixed frame from similar rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin.cleaning.donors import Donors
from nearkin.errors import InputError
from nearkin.storage.fields import stored
from nearkin.tables import Table, TableEncoder, as_table
from nearkin.tables.cells import Coded, Column, Typed, cell_text
from nearkin.tables.columns import ColumnPlan, Number
from nearkin.tables.encoder import Specs
from nearkin.tables.frames import as_column
from nearkin.tables.names import ColumnSpec


class _Fill(NamedTuple):
    rows: NDArray
    estimates: NDArray | None
    """For a column of numbers."""
    given: Column
    """The donors' cells."""

    def cells(self, holds_floats: bool) -> list[Any]:
        if holds_floats and self.estimates is not None:
            return self.estimates.tolist()
        return _objects(self.given).tolist()


@stored("TableImputer")
class TableImputer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Fill the blanks of a table of numbers, categories and dates, and keep its types.

    Each column gets a distance and a k of its own, chosen by leave-one-out on the cells that it
    has. A column of floats gets an estimate. Any other gets a value that it held in training.
    Columns that `TableEncoder` leaves out, such as ids, are passed on as they are.

    Parameters
    ----------
    ignore, use, category, missing
        As for `TableEncoder`. The values that `missing` names are filled too.

    Attributes
    ----------
    encoder_ : TableEncoder
        What each column was taken for.
    rows_ : Table
        The training rows, in the columns that are used.

    Examples
    --------
    >>> import pandas as pd
    >>> from nearkin import TableImputer
    >>> shirts = pd.DataFrame({
    ...     "cm": pd.array([150, 152, 152, 181, 184, 184, None], "Int64"),
    ...     "size": ["S", None, "S", "L", "L", "L", "S"],
    ... })
    >>> filled = TableImputer().fit_transform(shirts)
    >>> filled["size"][1], bool(filled["cm"][6] < 160), filled["cm"].dtype
    ('S', True, Int64Dtype())
    """

    def __init__(
        self,
        *,
        ignore: Specs = (),
        use: Specs = (),
        category: Specs = (),
        missing: Mapping[ColumnSpec, Any] | None = None,
    ) -> None:
        self.ignore = ignore
        self.use = use
        self.category = category
        self.missing = missing

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows of `X` to fill from. `y` is not used."""
        table = as_table(X)
        encoder = TableEncoder(**self.get_params()).fit(table)
        rows = table.select(encoder.used_).copy()
        return self._adopt(encoder, replace(rows, named=True, source=rows.file_name))

    def transform(self, X: Any) -> Any:
        """`X` with its blanks filled: a new frame, `Table`, dict or array, as `X` is."""
        check_is_fitted(self)
        table = as_table(X)
        asked = self.encoder_.matched(table)
        names = table.matched([plan.name for plan in self.encoder_.columns_]).names
        fills = {}
        for plan, rows, estimates, donors in self._donors.estimate(asked):
            blank = ~_are_strays(plan, asked.take(rows))
            if not blank.any():
                continue
            numbers = estimates[blank] if isinstance(plan, Number) else None
            given = self.rows_.column(plan.name).take(donors[blank])
            fills[names.index(plan.name)] = _Fill(rows[blank], numbers, given)
        return _filled(X, table, fills)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        check_is_fitted(self)
        return np.array([plan.name for plan in self.encoder_.columns_], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Has no effect, since a frame comes back as it was given. A `Pipeline` may call it."""
        return self

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    def to_fields(self) -> dict[str, Any]:
        return {"encoder": self.encoder_, "rows": self.rows_}

    @classmethod
    def from_fields(cls, encoder: TableEncoder, rows: Table) -> Self:
        params = {name: getattr(encoder, name) for name in cls().get_params()}
        return cls(**params)._adopt(encoder, rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = TableEncoder().__sklearn_tags__().input_tags
        return tags

    def _adopt(self, encoder: TableEncoder, rows: Table) -> Self:
        self.encoder_, self.rows_, self._donors = encoder, rows, Donors(encoder, rows)
        return self


def _are_strays(plan: ColumnPlan, table: Table) -> NDArray[np.bool_]:
    """Cells such as "about 5" count as missing, but say more than an estimate would."""
    known = plan.strays.texts if hasattr(plan, "strays") else ()
    return plan.unseen(table) | np.isin(table.texts(plan.name), known)


def _filled(X: Any, table: Table, fills: dict[int, _Fill]) -> Any:
    """A copy of X, of which `table` was made, with new cells in the columns at some places."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if frame.shape != table.shape:
            raise InputError("Columns of lists cannot be filled. Spread them out, or drop them.")
        changed = [_filled_series(frame[:, at], fill) for at, fill in fills.items()]
        return frame.clone().with_columns(changed).to_native()
    columns = [table.column(name) for name in table.names]
    for at, fill in fills.items():
        columns[at] = _filled_column(columns[at], fill)
    if isinstance(X, Table):
        return replace(X, columns=X.columns | {X.names[at]: columns[at] for at in fills})
    if isinstance(X, Mapping):
        pairs = enumerate(X.items())
        return {key: _objects(columns[at]).tolist() if at in fills else x for at, (key, x) in pairs}
    if table.matrix is not None:
        return np.column_stack([column.cells for column in columns])
    rows = np.column_stack(list(map(_objects, columns)))
    if isinstance(X, list) and isinstance(X[0], Mapping):
        return [dict(zip(table.names, row, strict=True)) for row in rows]
    return rows


def _objects(column: Column) -> NDArray[np.object_]:
    """The cells as numbers, booleans, times and texts."""
    if isinstance(column, Typed):
        is_time = column.cells.dtype.kind == "M"
        return np.fromiter(column.cells, object) if is_time else column.cells.astype(object)
    natives = (column.natives if isinstance(column, Coded) else None) or {}
    return column.levels.per_row([natives.get(text, text) for text in column.levels.texts], object)


def _filled_column(column: Column, fill: _Fill) -> Column:
    if isinstance(column, Typed) and (column.cells.dtype.kind != "f" or fill.estimates is not None):
        cells = column.cells.copy()
        cells[fill.rows] = fill.cells(cells.dtype.kind == "f")
        return replace(column, cells=cells)
    cells = _objects(column)
    cells[fill.rows] = fill.cells(holds_floats=False)
    return replace(as_column(cells), style=column.style, is_category=column.is_category)


def _filled_series(series: nw.Series, fill: _Fill) -> nw.Series:
    dtype, backend = series.dtype, series.implementation
    if isinstance(dtype, nw.Date | nw.Datetime) and isinstance(fill.given, Typed):
        given = nw.from_numpy(fill.given.cells[:, None], backend=backend)[:, 0]
        if zone := getattr(dtype, "time_zone", None):
            given = given.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        return series.scatter(fill.rows.tolist(), given.cast(dtype))
    cells = fill.cells(dtype.is_float())
    if not dtype.is_float():  # a table keeps neither spaces nor types, so take the column's own
        own = {cell_text(cell): cell for cell in series.drop_nulls().unique().to_list()}
        cells = [own.get(cell_text(cell), cell) for cell in cells]
    if not backend.is_pandas():
        if dtype == nw.Unknown:  # it has nothing but nulls
            return nw.new_series(series.name, cells, backend=backend)
        given = nw.new_series("", cells, backend=backend)
        return series.scatter(fill.rows.tolist(), given.cast(dtype))
    native = series.to_native()
    if hasattr(native, "cat"):
        native = native.cat.add_categories(sorted(set(cells) - set(native.cat.categories)))
    elif dtype.is_float() and isinstance(cells[0], str):  # as pandas types a column of blanks
        native = native.astype(object)
    native = native.copy()
    native.iloc[fill.rows] = type(native)(cells, dtype=native.dtype).array
    return nw.from_native(native, series_only=True)
