"""A table that is one matrix of numbers, worked on along its rows, as it lies in memory."""

import numpy as np

from nearkin.tables.columns import ColumnPlan, Number
from nearkin.tables.table import Table

# A matrix is scaled in pieces of this many cells, whose float64 copies stay in the cache.
_PIECE_CELLS = 2**16


def plain_plans(table: Table) -> dict[str, ColumnPlan]:
    """Plans for the columns of unscaled embeddings, which need no closer look, in one sweep."""
    matrix = table.matrix
    if matrix is None or not (table.is_embedding or _is_narrow(matrix)):
        return {}
    low, high = matrix.min(axis=0).astype(float), matrix.max(axis=0).astype(float)
    if not np.isfinite([low, high]).all():
        return {}
    # Only a column whose range is a whole number can be a constant or a row number.
    plain = table.is_embedding | (high % 1 != low % 1)
    return {
        name: Number(name, "number", "number", fill=middle)
        for name, middle, is_plain in zip(
            table.columns, (low / 2 + high / 2).tolist(), plain, strict=True
        )
        if is_plain
    }


def encode_matrix(table: Table, plans: list[ColumnPlan], scale: bool) -> np.ndarray | None:
    """The same as column by column, or None if the table or the plans need a closer look."""
    numbers = [plan for plan in plans if type(plan) is Number and not (plan.missing or plan.codes)]
    if len(numbers) < len(plans) or (matrix := table.matrix) is None:
        return None
    dtype = np.float32 if _is_narrow(matrix) else np.float64
    if not scale and _is_finite(matrix):
        return np.ascontiguousarray(matrix, dtype)
    encoded = np.empty(matrix.shape, dtype)
    fill, centre, spread = np.array([(p.fill, p.centre, p.spread) for p in numbers]).T.copy()
    step = max(1, _PIECE_CELLS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        piece = matrix[start : start + step].astype(float)
        if not _is_finite(piece):
            for at in np.flatnonzero(np.isinf(piece).any(axis=0)):
                numbers[at].read(table)  # raises, naming the cell
            piece = np.where(np.isnan(piece), fill, piece)
        piece -= centre
        np.divide(piece, spread, out=encoded[start : start + step])
    return encoded


def _is_narrow(matrix: np.ndarray) -> bool:
    return matrix.dtype.kind == "f" and matrix.itemsize <= 4


def _is_finite(matrix: np.ndarray) -> bool:
    return bool(np.isfinite([matrix.min(initial=0), matrix.max(initial=0)]).all())
