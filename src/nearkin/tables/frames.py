"""Any data frame or array as a `Table`, without running a library that the caller did not bring."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.tables.cells import Coded, Column, Strings, Typed
from nearkin.tables.lists import FEWEST_EMBEDDED, unpack_lists
from nearkin.tables.names import distinct_names, positional_names
from nearkin.tables.table import Table


def as_table(X: Any) -> Table:
    """A table of a data frame, a 2-D array, a list of rows or of dicts, or a dict of columns."""
    if isinstance(X, Table):
        return X
    if issparse(X):
        raise InputError("Sparse input is not supported: convert it with X.toarray().")
    if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
        keys = dict.fromkeys(key for row in X for key in row)
        X = {key: [row.get(key) for row in X] for key in keys}
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = {name: X[name] for name in X.dtype.names}
    if isinstance(X, Mapping):
        return _of_columns(list(X), [as_column(cells) for cells in X.values()])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return _of_frame(frame)

    array = _as_array(X)
    if array.ndim != 2:
        raise InputError(
            f"Expected a table or a 2D array, got shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if array.dtype.kind in "fiub":
        return Table.of_matrix(array)
    return _of_columns(list(range(array.shape[1])), [as_column(cells) for cells in array.T])


def as_column(cells: Any) -> Column:
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _of_series(series)
    array = np.atleast_1d(_as_array(cells))
    if array.ndim != 1:
        raise InputError(f"Expected one value for each row, got shape {array.shape}.")
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    if array.dtype == object and set(map(type, array)) <= {float, np.float64, type(None)}:
        array = array.astype(float)
    return Typed(array) if array.dtype.kind in "fiubM" else Coded.of(array.tolist())


def _as_array(X: Any) -> np.ndarray:
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "fiub" else object), np.nan)
    array = np.asarray(X)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: give its two parts as two columns.")
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        return np.array(X, object)  # or NumPy would spell a NaN beside text as "nan"
    return array


def _of_columns(
    headings: list[Any], columns: Sequence[Column | int], embedding: np.ndarray | None = None
) -> Table:
    parts = [*columns, embedding]
    lengths = {len(part) for part in parts if isinstance(part, Column | np.ndarray)} or {0}
    if len(lengths) > 1:
        raise InputError(f"The columns have different lengths: {sorted(lengths)}.")
    named = headings != list(range(len(headings)))
    names = distinct_names(list(map(str, headings))) if named else positional_names(len(columns))
    table = Table(
        dict(zip(names, columns, strict=True)),
        np.arange(lengths.pop()),
        embedding,
        named=named,
        is_embedding=embedding is not None,
    )
    return unpack_lists(table)


def _of_frame(frame: nw.DataFrame) -> Table:
    """A column "v" of lists of numbers becomes the columns "v[0]", "v[1]" and so on."""
    headings: list[Any] = []
    columns: list[Column | int] = []
    embeddings: list[np.ndarray] = []
    for heading, series in zip(frame.columns, frame.iter_columns(), strict=True):
        if (matrix := _as_matrix(series)) is None:
            headings.append(heading)
            columns.append(_of_series(series))
            continue
        width = matrix.shape[1]
        headings += [f"{heading}[{at}]" for at in range(width)]
        if width < FEWEST_EMBEDDED:
            columns += map(Typed, matrix.T)
        else:
            start = sum(earlier.shape[1] for earlier in embeddings)
            columns += range(start, start + width)
            embeddings.append(matrix)
    table = _of_columns(headings, columns, np.hstack(embeddings) if embeddings else None)
    return replace(table, numbered=any(isinstance(heading, Integral) for heading in headings))


def _as_matrix(series: nw.Series) -> np.ndarray | None:
    """(rows, width) if the cells are equally long lists of numbers. A blank gives a row of NaN."""
    if not isinstance(series.dtype, nw.List | nw.Array | nw.Object):
        return None
    present = ~series.is_null().to_numpy()
    cells = (series if present.all() else series.drop_nulls()).to_numpy()
    if not (len(cells) and isinstance(cells[0], list | tuple | np.ndarray)):
        return None
    try:
        lists = np.array(list(cells)) if cells.dtype == object else cells
    except ValueError:  # their lengths differ
        return None
    if lists.ndim != 2 or not lists.size or lists.dtype.kind not in "fiu":
        return None
    matrix = np.full((len(series), lists.shape[1]), np.nan, np.result_type(lists, np.float32))
    matrix[present] = lists
    return matrix


def _of_series(series: nw.Series) -> Column:
    dtype = series.dtype
    if dtype == nw.String and series.implementation.is_polars():
        return Strings(series.to_native().str.strip_chars().fill_null(""))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if isinstance(dtype, nw.Decimal):
        return Typed(series.cast(nw.Float64).to_numpy()) if dtype.scale else _of_integers(series)
    if dtype.is_integer() and series.null_count():
        return _of_integers(series)
    if dtype in (nw.String, nw.Categorical, nw.Enum) or dtype.is_nested():
        return Coded.of(series.to_list(), is_category=dtype in (nw.Categorical, nw.Enum))
    return as_column(series.to_numpy())


def _of_integers(series: nw.Series) -> Column:
    """Whole numbers as floats, which can be NaN, unless that would round them as it does ids."""
    floats = series.cast(nw.Float64).to_numpy()
    if not (np.abs(floats) >= 2**53).any():
        return Typed(floats)
    return Coded.of([None if np.isnan(x) else int(n) for x, n in zip(floats, series, strict=True)])
