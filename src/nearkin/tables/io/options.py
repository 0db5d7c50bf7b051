"""What the caller says about a file, and the batches that follow from it."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NamedTuple

from nearkin.errors import InputError
from nearkin.tables.limits import MAX_CELLS, MAX_COLUMNS, check_limit

BATCH_CELLS = 2**21

Source = str | os.PathLike[str] | IO[Any]


class Options(NamedTuple):
    """The keywords of `read_table`, and whether one table is wanted or batches will do."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    day_first: bool | None = None
    labels: Source | None = None
    like: Sequence[str] | None = None
    target: str | None = None
    whole: bool = True
    expect: Callable[[int], None] | None = None  # is told about how many rows will come


def row_batches(n_rows: int, n_columns: int, options: Options) -> Iterator[range]:
    """The rows to read at a time, from a file that states its shape."""
    if not (n_rows and n_columns):
        raise InputError(f"it is empty: {n_rows:,} rows of {n_columns:,} columns")
    check_limit(n_columns, MAX_COLUMNS, "columns")
    check_limit(n_rows * n_columns, MAX_CELLS, "cells")
    if options.expect:
        options.expect(n_rows)
    step = n_rows if options.whole else BATCH_CELLS // n_columns
    return (range(n_rows)[start : start + step] for start in range(0, n_rows, step))
