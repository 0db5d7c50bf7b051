"""From split rows to a `Table`: drop the rows that are not data."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from nearkin.tables.cells import Strings, Style
from nearkin.tables.io.broken import without_broken
from nearkin.tables.io.layout import Layout, Record, is_value, probed_columns, skipped
from nearkin.tables.io.options import Options
from nearkin.tables.numbers import is_missing, read_numbers
from nearkin.tables.table import Table

# Totals and notes are looked for among this many last rows.
_FOOT_ROWS = 10
_RULE = r"^(:?[-=_*~]{3,}:?)?$"  # an empty cell, or a part of a drawn line
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|sum|average|mean|summe|gesamt|totale|totaal|somme)( ?[:(].*)?",
    re.IGNORECASE,
)


def cell_names(width: int) -> list[str]:
    return [str(at) for at in range(width)]


def numbered(
    cells: pl.DataFrame, lines: Sequence[int], counts: Sequence[int] | None = None
) -> pl.DataFrame:
    """Stripped text under `cell_names`, with each row's line and how many cells it came with."""
    counts_ = np.full(cells.height, cells.width) if counts is None else counts
    lines_ = np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines
    return cells.hstack(
        [pl.Series("line", lines_, pl.Int64), pl.Series("count", counts_, pl.Int32)]
    )


def tidy(
    pieces: Iterable[pl.DataFrame],
    layout: Layout,
    style: Style,
    notices: list[str],
    options: Options,
) -> Iterator[Table]:
    """Tables of the `numbered` pieces: a whole one, or about one for each piece."""
    # Predictions and labels pair with rows by their order, so none of those rows may be dropped.
    may_skip = options.whole and options.like is None and options.labels is None

    def finished(rows: pl.DataFrame) -> Table:
        return _as_table(without_broken(rows, layout, notices, may_skip), layout, style)

    held: list[pl.DataFrame] = []
    for piece in pieces:
        if not options.whole and held and (rows := pl.concat(held)).height > _FOOT_ROWS:
            yield finished(rows[:-_FOOT_ROWS])
            held = [rows[-_FOOT_ROWS:]]
        held.append(piece if layout.is_bare else _without_decoration(piece, layout, notices))
    if held:
        rows = pl.concat(held)
        yield finished(rows if layout.is_bare else _without_foot(rows, layout, style, notices))


def _as_table(rows: pl.DataFrame, layout: Layout, style: Style) -> Table:
    columns = {name: Strings(cells, style) for name, cells in zip(layout.names, rows, strict=False)}
    lines = rows["line"].to_numpy()
    return Table({**columns}, lines, line_word=layout.line_word, named=layout.named)


def _record(rows: pl.DataFrame, at: int) -> Record:
    *cells, line, _ = rows.row(at)
    return Record(line, cells)


def _without_decoration(rows: pl.DataFrame, layout: Layout, notices: list[str]) -> pl.DataFrame:
    """Drop empty rows, drawn lines, comments and repeats of the header."""
    first, width = pl.col("0"), len(layout.names)
    suspect = first.str.contains(rf"{_RULE}|^#") | (first == layout.names[0])
    if (suspects := rows.filter(suspect)).is_empty():
        return rows
    cells = pl.exclude("line", "count")
    alone = (pl.sum_horizontal(cells != "") == 1) & first.str.starts_with("# ")
    ragged = pl.col("count") != width
    headings = [pl.col(str(at)) == layout.names[at] for at in probed_columns(layout.min_cells)]
    kinds = {
        "": pl.all_horizontal(cells.str.contains(_RULE)),
        "a comment": first.str.starts_with("#") & (ragged | alone),
        "the header again": pl.all_horizontal(layout.named and width > 1, *headings),
    }
    for what, condition in kinds.items():
        if (found := suspects.filter(condition)).height:
            rows = rows.filter(~pl.col("line").is_in(found["line"].implode()))
            if what:
                notices.append(skipped(_record(found, 0), layout.line_word, what, found.height - 1))
    return rows


def _without_foot(
    rows: pl.DataFrame, layout: Layout, style: Style, notices: list[str]
) -> pl.DataFrame:
    """Drop the totals and notes below the data."""
    for _ in range(min(_FOOT_ROWS, rows.height - 1) if len(layout.names) > 1 else 0):
        last, above = _record(rows, -1), rows[:-1]
        at, word = next((at, cell) for at, cell in enumerate(last.cells) if cell)
        is_new = not is_value(word) and not is_missing(word) and word not in above[str(at)]
        if is_new and last.n_filled() == 1 and _is_note(last, at, above):
            what = "a note below the table"
        elif (is_new and _TOTAL.fullmatch(word)) or _adds_up(last, rows, layout, style):
            what = "a row of totals"
        else:
            break
        notices.append(skipped(last, layout.line_word, what))
        rows = above
    return rows


def _is_note(last: Record, at: int, above: pl.DataFrame) -> bool:
    """Whether a last row's only cell is a remark, and not the start of a row of data."""
    text = last.cells[at]
    set_off = last.line > above["line"][-1] + 1
    return at == 0 and (set_off or ": " in text or is_value(above["0"][0]) or text.count(" ") > 3)


def _adds_up(last: Record, rows: pl.DataFrame, layout: Layout, style: Style) -> bool:
    """Whether a last row has blanks, and otherwise only the sums of the rows above."""
    filled = [at for at, cell in enumerate(last.cells) if cell]
    if len(filled) == len(last.cells) or rows.height < 5:
        return False
    table = _as_table(rows, layout, style._replace(doubtful_marks=""))
    for at in filled:
        values, (total,) = np.split(read_numbers(table, layout.names[at]).values, [-1])
        if np.count_nonzero(np.nan_to_num(values)) < 3 or not np.isclose(np.nansum(values), total):
            return False
    return True
