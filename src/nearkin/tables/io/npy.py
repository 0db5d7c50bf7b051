"""NumPy's .npy: one matrix, taken for an embedding."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nearkin.errors import InputError
from nearkin.tables.frames import as_table
from nearkin.tables.io.options import Options
from nearkin.tables.io.sources import library_errors
from nearkin.tables.limits import row_batches
from nearkin.tables.table import Table


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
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

    for rows in row_batches(len(mapped()), mapped().shape[1], options.whole):
        batch = mapped()[rows.start : rows.stop]
        dtype = np.float32 if batch.dtype.str[1:] == "f2" else batch.dtype.newbyteorder("=")
        table = as_table(np.array(batch, dtype, order="C"))
        yield replace(table, lines=table.lines + rows.start + 1, is_embedding=True)
