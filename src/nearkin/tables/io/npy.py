"""NumPy's .npy and .npz: one matrix, which is taken for an embedding."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nearkin.errors import InputError, option
from nearkin.tables.frames import as_column, as_table
from nearkin.tables.io.options import Options, row_batches
from nearkin.tables.io.sources import library_errors
from nearkin.tables.limits import check_unpacked_size
from nearkin.tables.names import listed, positional_names, quoted
from nearkin.tables.table import Table


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    def mapped() -> np.ndarray:  # mapped anew for each batch, so that its pages are let go
        with library_errors("a .npy file of numbers or text"):
            return _as_rows(np.load(path, mmap_mode="r", allow_pickle=False), options)

    for rows in row_batches(len(mapped()), mapped().shape[1], options):
        yield _as_table(mapped(), rows, options)


def read_archive(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    """An .npz file's matrix. Each flat array with a value for each row is a column beside it."""
    with library_errors("an .npz file of numbers or text"), zipfile.ZipFile(path) as archive:
        check_unpacked_size(sum(it.file_size for it in archive.infolist()), path.stat().st_size)
        if not all(name.endswith(".npy") for name in archive.namelist()):
            raise InputError("it holds more than arrays. If it is a model, give a table here")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
    if {"format", "shape", "data"} <= arrays.keys():
        raise InputError("it is a sparse matrix. Give it to an estimator, or save X.toarray()")
    names = [name for name, array in arrays.items() if array.ndim > 1] or list(arrays)
    if options.sheet in arrays:
        names = [str(options.sheet)]
    elif options.sheet is not None or len(names) > 1:
        raise InputError(f"it holds {listed(names)}. Choose one, as in {option('sheet', names[0])}")
    matrix = _as_rows(arrays.pop(names[0]), options)
    beside = {name: array for name, array in arrays.items() if array.shape == matrix.shape[:1]}
    if unused := [name for name in arrays if name not in beside]:
        notices.append(f"read {listed([*names, *beside])}, not {listed(unused)}")
    for rows in row_batches(len(matrix), matrix.shape[1], options):
        table = _as_table(matrix, rows, options)
        if options.like is None or table.named:
            more = {name: as_column(cells[table.lines - 1]) for name, cells in beside.items()}
            table = replace(table, columns=table.columns | more)
        yield table


def _as_rows(array: np.ndarray, options: Options) -> np.ndarray:
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiubUS":
        raise InputError(
            f"it holds {quoted(array.dtype)} of shape {array.shape}, not rows and columns of "
            "numbers. Save one row for each item, as with X.reshape(len(X), -1)"
        )
    if array.ndim == 2:
        return array
    is_one_row = len(set(options.like or ()) - {options.target}) > 1
    return array[None] if is_one_row else array[:, None]


def _as_table(matrix: np.ndarray, rows: range, options: Options) -> Table:
    dtype = np.float32 if matrix.dtype.str[1:] == "f2" else matrix.dtype.newbyteorder("=")
    table = as_table(np.array(matrix[rows.start : rows.stop], dtype, order="C"))
    # Beside a matrix of the same width, an earlier table's other columns are matched by name.
    like = options.like or ()
    same_width = set(like).intersection(positional_names(len(like))) == set(table.names)
    return replace(table, lines=table.lines + rows.start + 1, is_embedding=True, named=same_width)
