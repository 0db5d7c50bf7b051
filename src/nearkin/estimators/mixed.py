"""Tables of numbers, categories and dates: Gower's metric takes their cells, and no other does."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.search.metrics.missing import Level


def mixed_cells(X: Any) -> Any:
    """X as an array in which every cell keeps its kind. A frame's types say which that is."""
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        if issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind not in "OMm"):
            return X
        return _measured(X if isinstance(X, np.ndarray) else np.array(X, object))
    cells: NDArray = np.empty(frame.shape, object)
    for j, column in enumerate(frame.iter_columns()):
        values = np.fromiter(column.to_list(), object)
        if column.dtype in (nw.Categorical, nw.Enum):
            values[:] = [Level(value) if isinstance(value, Real) else value for value in values]
        elif not (column.dtype.is_integer() or column.dtype.is_float()):
            values = _measured(values)
        cells[:, j] = values
    return cells


def refuse_mixed(X: Any) -> None:
    """If X is a frame with a column of text, categories or dates, name that column."""
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    for name, kind in frame.schema.items() if isinstance(frame, nw.DataFrame) else ():
        if kind in (nw.String, nw.Categorical, nw.Enum) or kind.is_temporal():
            raise InputError(
                f"Column {name!r} of X is of type {kind.base_type()}, not numbers. Encode it, as "
                "TableEncoder does, or use metric='gower'."
            )


def _measured(cells: NDArray) -> NDArray:
    """The cells, with decimals as floats, and dates and durations as seconds."""
    return np.fromiter(map(_number, cells.flat), object).reshape(cells.shape)


def _number(cell: Any) -> Any:
    if not isinstance(cell, date | timedelta | Decimal | np.datetime64 | np.timedelta64):
        return cell
    if cell != cell:
        return None
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=cell.tzinfo or UTC).timestamp()
    if isinstance(cell, date):
        return datetime.combine(cell, time(), UTC).timestamp()
    if isinstance(cell, np.datetime64):
        cell = cell - np.datetime64(0, "s")
    return float(cell if isinstance(cell, Decimal) else cell / np.timedelta64(1, "s"))
