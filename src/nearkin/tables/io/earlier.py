"""What an earlier table shows about the header of a later file."""

import re
from collections.abc import Sequence
from dataclasses import replace

from nearkin.errors import InputError, option
from nearkin.tables.io.layout import SAMPLE_ROWS, Record, is_value, probed_columns, skipped
from nearkin.tables.io.options import Options
from nearkin.tables.io.sources import log_notices
from nearkin.tables.spellings import find_levels
from nearkin.tables.table import Table

_REPEAT = re.compile(r" \(\d+\)$")  # as `distinct_names` marks a heading that comes again


def renamed(table: Table, like: Sequence[str]) -> Table:
    """Match by position two headers that differ only where one repeats a heading by a slip."""
    ours, theirs = ([_REPEAT.sub("", name) for name in names] for names in (table.names, like))
    slips = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    if len(slips) != 1 or len(theirs) - len(ours) not in (0, 1):
        return table
    ((here, there),) = slips
    repeated_here = ours.count(here) > 1 and there not in ours
    if not (repeated_here or (theirs.count(there) > 1 and here not in theirs)):
        return table
    notice = f"{table.source}: took the heading {here!r} for the {there!r} in its place."
    columns = dict(zip(like, table.columns.values(), strict=False))
    return _noting(replace(table, columns=columns), notice)


def without_header(table: Table, earlier: Table, options: Options) -> Table:
    """Drop a first row of words that a headerless table never held, above words that it did."""
    if table.named or earlier.named or len(table) < 2 or table.is_embedding:
        return table
    sample = table.take(slice(SAMPLE_ROWS)).matched(options.like or earlier.names, options.target)
    shared = [name for name in sample.names if name in earlier.columns]
    names = [shared[at] for at in probed_columns(len(shared))]
    first = Record(int(table.lines[0]), [sample.column(name).text(0) for name in names])
    if any(map(is_value, first.cells)) or not all(first.cells):
        return table
    n_telling = 0
    for name in names:
        found = find_levels(sample.texts(name).tolist(), earlier.column(name).levels.texts)
        if found[0] >= 0:
            return table
        n_telling += 2 * found[1:].count(-1) < len(found) - 1
    if n_telling == 1:
        raise InputError(
            f"{table.place(0)} could be a header, or a row with a new value. "
            f"Say which with {option('header', True)} or {option('header', False)}."
        )
    if not n_telling:
        return table
    notice = f"{table.source}: {skipped(first, table.line_word, 'a header')}."
    return _noting(table.take(slice(1, None)), notice)


def _noting(table: Table, notice: str) -> Table:
    log_notices([notice])
    return replace(table, notices=(*table.notices, notice))
