"""Values that stand for a missing cell in one column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin.errors import option
from nearkin.tables.cells import Coded, Typed
from nearkin.tables.numbers import parse_number
from nearkin.tables.spellings import find_levels
from nearkin.tables.table import Table


def blanked(table: Table, name: str, missing: Sequence[str]) -> Table:
    """The table with a blank wherever one column holds a value that stands for a missing one."""
    if not missing:
        return table
    column = table.column(name)
    if isinstance(column, Typed) and column.cells.dtype.kind in "fiu":
        marks = [number[0] for text in missing if (number := parse_number(text, "."))]
        cells = column.cells if column.cells.dtype.kind == "f" else column.cells.astype(float)
        cells = np.where(np.isin(cells, np.array(marks, cells.dtype)), np.nan, cells)
        column = replace(column, cells=cells)
    else:
        texts = column.levels.texts
        found = find_levels(texts, missing)
        kept = ("" if at >= 0 else text for text, at in zip(texts, found, strict=True))
        natives = column.natives if isinstance(column, Coded) else None
        column = Coded(column.levels.renamed(kept), column.style, column.is_category, natives)
    return replace(table, columns={name: column})


def check_finite(table: Table, name: str, values: np.ndarray) -> None:
    for row in np.flatnonzero(np.isinf(values))[:1]:
        way_out = option("missing", {name: table.column(name).text(row)})
        problem = f"is infinite. Correct it, or count it as missing with {way_out}."
        raise table.cell_error(name, row, problem)
