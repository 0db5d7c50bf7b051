"""Parquet, through polars. Columns keep their types."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from nearkin.tables.cells import Style
from nearkin.tables.frames import as_table
from nearkin.tables.io.options import Options, row_batches
from nearkin.tables.io.sources import library_errors
from nearkin.tables.table import Table

_SAMPLE_ROWS = 16
# polars panics at a zone such as +05:30, which pandas writes, and has only this switch for it.
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    with opened(path) as file:
        width = len(as_table(file.head(_SAMPLE_ROWS).collect()).columns)  # lists are spread out
        n_rows = file.select(pl.len()).collect().item()
    for rows in row_batches(n_rows, width, options):
        with opened(path) as file:
            table = as_table(file.slice(rows.start, len(rows)).collect())
        table = table.styled(Style(options.decimal, options.day_first))
        yield replace(table, lines=table.lines + rows.start + 1)


@contextmanager
def opened(path: Path) -> Iterator[pl.LazyFrame]:
    """The file, to be collected and made a table within this context."""
    was_set = _ANY_ZONE in os.environ
    os.environ.setdefault(_ANY_ZONE, "1")
    try:
        with library_errors("a Parquet file"):
            yield pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    finally:
        if not was_set:
            os.environ.pop(_ANY_ZONE, None)
