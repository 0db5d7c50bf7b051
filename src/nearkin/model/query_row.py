"""The one row that a user asks about: typed in, or picked from a file."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nearkin.errors import InputError, option
from nearkin.tables import Table, TableEncoder, as_table, find_column
from nearkin.tables.cells import Style
from nearkin.tables.names import listed


def typed_row(
    cells: Iterable[tuple[str, str]], names: list[str], encoder: TableEncoder, style: Style
) -> Table:
    """A table of one row from (column, text) pairs, which must cover the encoder's columns."""
    row: dict[str, list[str]] = {}
    for column, text in cells:
        name = find_column(names, column)
        if name in row:
            raise InputError(f"--set gives {name!r} twice.")
        row[name] = [text]
    if lacking := [name for name in encoder.used_ if name not in row]:
        raise InputError(
            f"The row also needs {listed(lacking, 12)}. Give each as --set COL=VALUE, or as "
            "--set COL= if it is not known."
        )
    return replace(as_table(row).styled(style), lines=np.array([1]))


def row_of(batches: Iterable[Table], number: int | None) -> Table:
    """Row `number`, counted from 1. A table of one row needs no number."""
    seen = 0
    for batch in batches:
        if number is None and len(batch) > 1:
            raise InputError("Say which row to explain with --row N. The first is 1.")
        place = (1 if number is None else number) - 1 - seen
        if 0 <= place < len(batch):
            return batch.take([place])
        seen += len(batch)
    raise InputError(f"There is no row {number}: {batch.source}'s rows are numbered 1 to {seen:,}.")


def row_named(batches: Iterable[Table], column: str | None, id: str) -> Table:
    """The one row that has this id."""
    if column is None:
        raise InputError(
            f"This model has no ids: it was fitted without {option('id', 'COL')}. Pick the row "
            f"with {option('row', 'N')}."
        )
    found, seen = None, 0
    numbers: list[str] = []
    for batch in batches:
        places = np.flatnonzero(batch.texts(column) == id.strip())
        found = batch.take(places[:1]) if len(places) else found
        numbers += map(str, places + seen + 1)
        seen += len(batch)
    if found is None:
        raise InputError(f"No row of {batch.source} has {id!r} as its {column!r}.")
    if len(numbers) > 1:
        raise InputError(
            f"{len(numbers):,} rows have {id!r} as their {column!r}. Pick one with "
            f"{option('row')}: {listed(numbers, 6)}."
        )
    return found
