"""Parquet, through polars. Columns keep their types."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from nearkin.tables.cells import Style
from nearkin.tables.frames import as_table
from nearkin.tables.io.options import Options
from nearkin.tables.io.sources import library_errors
from nearkin.tables.limits import row_batches
from nearkin.tables.table import Table

_SAMPLE_ROWS = 16


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    with library_errors("a Parquet file"):
        file = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        width = len(as_table(file.head(_SAMPLE_ROWS).collect()).columns)  # lists are spread out
        for rows in row_batches(file.select(pl.len()).collect().item(), width, options.whole):
            table = as_table(file.slice(rows.start, len(rows)).collect())
            table = table.styled(Style(options.decimal, options.day_first))
            yield replace(table, lines=table.lines + rows.start + 1)
