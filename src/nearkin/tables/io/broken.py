"""Rows whose cells do not line up with the columns."""

import numpy as np
import polars as pl

from nearkin.errors import InputError, option
from nearkin.tables.io.layout import SAMPLE_ROWS, Layout, is_value, probed_columns
from nearkin.tables.names import counted
from nearkin.tables.numbers import is_missing

# Up to this share of broken rows are slips. More suggest that the file is being misread.
_SLIPS = 0.01
_MOST_LISTED = 10


def without_broken(
    rows: pl.DataFrame, layout: Layout, notices: list[str], may_skip: bool
) -> pl.DataFrame:
    """Skip a few broken `numbered` rows, with one notice. Refuse more, or any unless `may_skip`."""
    width, counts = len(layout.names), rows["count"].to_numpy()
    is_broken = (counts < layout.min_cells) | (counts > width)
    is_broken[_shifted(rows, layout.min_cells)] = True
    if not is_broken.any():
        return rows
    count, (first, *others) = counts[is_broken][0], rows["line"].filter(is_broken).to_list()
    fault = f"has {counted(count, 'cell')}, but the table has {counted(width, 'column')}"
    if layout.min_cells <= count <= width:
        fault = "lacks a cell, so that the later ones stand in the wrong columns"
    problem = f"{layout.line_word} {first} {fault}"
    if others:
        more = f" and {len(others) - _MOST_LISTED:,} more" * (len(others) > _MOST_LISTED)
        problem += f". Also broken: {', '.join(map(str, others[:_MOST_LISTED]))}{more}"
    if may_skip and is_broken.mean() < _SLIPS:
        skipped = counted(1 + len(others), "broken row")
        notices.append(f"skipped {skipped}, which later rows' numbers do not count: {problem}")
        return rows.filter(~is_broken)
    way_out = (
        f"Put quotes around a cell that holds the separator, or give {option('separator')}"
        if count > width
        else "Complete or remove it; an empty cell still needs its place"
    )
    raise InputError(f"{problem}. {way_out}")


def _shifted(rows: pl.DataFrame, width: int) -> list[int]:
    """The rows that lost a cell and were padded at the end, as a spreadsheet pads them.

    Such a row has words among values, or values among words, in two columns or more; and in none
    once the cells are moved back.
    """
    suspects = np.flatnonzero(rows[str(width - 1)] == "") if width > 3 else ()
    if not 0 < len(suspects) < min(_SLIPS * rows.height, SAMPLE_ROWS):
        return []
    sample = rows.filter(pl.col(str(width - 1)) != "").gather_every(rows.height // SAMPLE_ROWS)
    holds_values = {}
    for at in probed_columns(width):
        kinds = {is_value(cell) for cell in set(sample[str(at)]) if not is_missing(cell)}
        if len(kinds) == 1:
            holds_values[at] = kinds.pop()

    def misfits(cells: tuple[str, ...]) -> list[int]:
        filled = (at for at in holds_values if not is_missing(cells[at]))
        return [at for at in filled if is_value(cells[at]) != holds_values[at]]

    def is_shifted(cells: tuple[str, ...]) -> bool:
        odd = misfits(cells)
        return len(odd) > 1 and not misfits((*cells[: odd[0]], "", *cells[odd[0] :]))

    return [row for row in map(int, suspects) if is_shifted(rows.row(row))]
