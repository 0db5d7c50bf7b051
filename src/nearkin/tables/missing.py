"""Values that stand for a missing cell in one column."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nearkin.errors import InputError, option
from nearkin.tables.cells import Coded, Typed
from nearkin.tables.numbers import parse_number, read_numbers
from nearkin.tables.spellings import find_levels
from nearkin.tables.table import Table

_CODE = re.compile(r"-9|-?99+(\.9+)?|-[1-9]00+|-(77|88|666)[678]*|-32768")
# A code lies this many times the range of the other values away from them. That keeps a cap such as
# an income of 99999, which the real values approach.
CODE_GAP = 3
NEGATIVE_NINES_GAP = 1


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
        coded = Coded(column.levels.renamed(kept), column.style, column.is_category)
        if isinstance(column, Coded):
            gone = column.levels.per_row(found, int) >= 0
            numbers = None if column.numbers is None else np.where(gone, np.nan, column.numbers)
            coded = replace(coded, natives=column.natives, numbers=numbers)
        column = coded
    return replace(table, columns=table.columns | {name: column})


def find_codes(table: Table, name: str, values: np.ndarray) -> tuple[float, ...]:
    """The numbers of a column, such as -999, that can only stand for a missing cell.

    A code is the least or the greatest value, is spelt as codes are, and lies far from the rest.
    """
    codes: list[float] = []
    for end in (np.fmin, np.fmin, np.fmax):
        code = float(end.reduce(values, initial=np.nan))
        if not _CODE.fullmatch(f"{code:.10g}") or (code > 0) != (end is np.fmax):
            continue
        distance, rest = _distance(values, code), values[values != code]
        is_nines, count = f"{abs(code):f}"[:2] == "99", np.count_nonzero(values == code)
        if count < 2 and not (is_nines and code <= -999):
            continue
        # -99 among counts is a code. -100 may be a lost stake, unless another column shows it up.
        out_of_place = code <= -99 and distance > 0 and np.nanmin(rest) >= 0
        if distance > (NEGATIVE_NINES_GAP if is_nines and code < 0 else CODE_GAP) or (
            out_of_place and (is_nines or _is_code_elsewhere(table, name, code))
        ):
            codes.append(code)
            values = rest
    return tuple(codes)


def _distance(values: np.ndarray, code: float) -> float:
    """How many times their own range the other values lie from a code."""
    rest = values[np.isfinite(values) & (values != code)]
    if not rest.size or (low := rest.min()) == (high := rest.max()):
        return 0
    if code > -999 and not ((rest > low) & (rest < high)).any():  # three values are all levels
        return 0
    return float(max(low - code, code - high) / (high - low))


def _is_code_elsewhere(table: Table, name: str, code: float) -> bool:
    for other in table.columns.keys() - {name}:
        with suppress(InputError):
            values = read_numbers(table, other).values
            if np.count_nonzero(values == code) > 1 and _distance(values, code) > CODE_GAP:
                return True
    return False


def check_finite(table: Table, name: str, values: np.ndarray) -> None:
    for row in np.flatnonzero(np.isinf(values))[:1]:
        way_out = option("missing", {name: table.column(name).text(row)})
        problem = f"is infinite. Correct it, or count it as missing with {way_out}."
        raise table.cell_error(name, row, problem)
