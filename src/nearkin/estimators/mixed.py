"""Read a table of numbers, categories and dates as the cells that the Gower metric takes."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from nearkin.search.metrics.missing import Level


def mixed_cells(X: Any) -> Any:
    """X as an array in which every cell keeps its kind. A frame's types say which that is."""
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return X if isinstance(X, np.ndarray) or issparse(X) else np.array(X, object)
    cells: NDArray = np.empty(frame.shape, object)
    for j, column in enumerate(frame.iter_columns()):
        if column.dtype in (nw.Date, nw.Datetime):
            column = column.dt.timestamp("ms")
        elif column.dtype == nw.Duration:
            column = column.dt.total_milliseconds()
        elif column.dtype.is_numeric():
            column = column.cast(nw.Float64)
        values = column.to_list()
        if column.dtype in (nw.Categorical, nw.Enum):
            values = [Level(value) if isinstance(value, Real) else value for value in values]
        cells[:, j] = np.fromiter(values, object)
    return cells
