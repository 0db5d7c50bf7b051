"""Embeddings that were saved as text: `[0.12, -0.4, ...]` in each cell."""

from dataclasses import replace

import numpy as np

from nearkin.tables.cells import Column, Typed
from nearkin.tables.numbers import is_missing
from nearkin.tables.table import Table

# Lists of this many numbers are an embedding. Shorter ones, such as a position, are measurements.
FEWEST_EMBEDDED = 16


def unpack_lists(table: Table) -> Table:
    """A column "v" of long lists of numbers becomes "v[0]", "v[1]" and so on, in the block."""
    columns: dict[str, Column | int] = {}
    blocks = [] if table.block is None else [table.block]
    for name, column in table.columns.items():
        if isinstance(column, int | Typed) or (matrix := _as_matrix(column)) is None:
            columns[name] = column
            continue
        start = sum(block.shape[1] for block in blocks)
        columns |= {f"{name}[{at}]": start + at for at in range(matrix.shape[1])}
        blocks.append(matrix)
    if columns.keys() == table.columns.keys():
        return table
    return replace(table, columns=columns, block=np.hstack(blocks), is_embedding=True)


def _as_matrix(column: Column) -> np.ndarray | None:
    """(rows, width) if all cells are equally long lists of numbers. A blank gives a row of NaN."""
    cells = (column.text(row) for row in range(min(len(column), 100)))
    first = next((cell for cell in cells if not is_missing(cell)), "")
    if not first.startswith("[") or (width := len(_items(first))) < FEWEST_EMBEDDED:
        return None
    texts, codes = column.levels
    matrix = np.full((len(texts), width), np.nan, np.float32)
    for at, text in enumerate(texts):
        if not is_missing(text):
            if text[0] + text[-1] != "[]" or len(items := _items(text)) != width:
                return None
            try:
                matrix[at] = items
            except ValueError:
                return None
    return matrix[codes]


def _items(text: str) -> list[str]:
    """NumPy prints a list with spaces, and JSON with commas."""
    return text[1:-1].replace(",", " ").split()
