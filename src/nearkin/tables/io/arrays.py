"""The formats whose columns have types already: Parquet and .npy."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nearkin.errors import InputError
from nearkin.tables.cells import Style
from nearkin.tables.frames import as_table
from nearkin.tables.io.sources import library_errors
from nearkin.tables.limits import MAX_CELLS, MAX_COLUMNS, check_limit
from nearkin.tables.reading import Options
from nearkin.tables.table import Table

_BATCH_CELLS = 2**21
_SAMPLE_ROWS = 16


def read_parquet(path: Path, options: Options, whole: bool) -> Iterator[Table]:
    with library_errors("a Parquet file"):
        file = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        width = len(as_table(file.head(_SAMPLE_ROWS).collect()).columns)  # lists are spread out
        shape = file.select(pl.len()).collect().item(), width
    for rows in _batches(shape, whole):
        with library_errors("a Parquet file"):
            table = as_table(file.slice(rows.start, len(rows)).collect())
        table = table.styled(Style(options.decimal, options.day_first))
        yield replace(table, lines=table.lines + rows.start + 1)


def read_npy(path: Path, options: Options, whole: bool) -> Iterator[Table]:
    def mapped() -> np.ndarray:  # mapped anew for each batch, so that its pages are let go
        with library_errors("a .npy file of numbers or text"):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        if array.ndim not in (1, 2) or array.dtype.kind not in "fiubUS":
            raise InputError(
                f"it holds {array.dtype} of shape {array.shape}, not rows and columns of numbers. "
                "Save one row for each item, as with X.reshape(len(X), -1)"
            )
        if array.ndim == 2:
            return array
        is_one_row = len(set(options.like or ()) - {options.target}) > 1
        return array[None] if is_one_row else array[:, None]

    for rows in _batches(mapped().shape, whole):
        batch = mapped()[rows.start : rows.stop]
        dtype = np.float32 if batch.dtype.str[1:] == "f2" else batch.dtype.newbyteorder("=")
        table = as_table(np.array(batch, dtype, order="C"))
        yield replace(table, lines=table.lines + rows.start + 1, is_embedding=True)


def _batches(shape: tuple[int, ...], whole: bool) -> Iterator[range]:
    n_rows, n_columns = shape
    if not (n_rows and n_columns):
        raise InputError(f"it is empty: {n_rows:,} rows of {n_columns:,} columns")
    check_limit(n_columns, MAX_COLUMNS, "columns")
    check_limit(n_rows * n_columns, MAX_CELLS, "cells")
    step = n_rows if whole else _BATCH_CELLS // n_columns
    for start in range(0, n_rows, step):
        yield range(start, min(start + step, n_rows))
