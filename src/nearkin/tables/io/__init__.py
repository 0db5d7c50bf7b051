"""The readers. Libraries decode and parse; this package finds the table in what they return."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nearkin.errors import InputError
from nearkin.tables.cells import Column
from nearkin.tables.io.arff import is_arff, read_arff
from nearkin.tables.io.arrays import read_npy, read_parquet
from nearkin.tables.io.delimited import read_delimited
from nearkin.tables.io.excel import read_excel
from nearkin.tables.io.layout import is_value
from nearkin.tables.io.sources import errors_of, local_file, source_name
from nearkin.tables.names import counted, distinct_names, positional_names, quoted
from nearkin.tables.reading import Options, Source
from nearkin.tables.table import Table

Reader = Callable[[Path, Options, bool], Iterator[Table]]

_NO_SEPARATOR = "\N{INFORMATION SEPARATOR ONE}"
_READERS: dict[bytes, Reader] = {
    b"\x93NUMPY": read_npy,
    b"PAR1\x15": read_parquet,
    b"PK\x03\x04": read_excel,
    b"\xd0\xcf\x11\xe0": read_excel,
}


def read(source: Source, options: Options, whole: bool) -> Iterator[Table]:
    """A file's rows: as one table if `whole`, otherwise in batches."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {quoted(options.decimal)}.")
    is_empty = True
    # Labels are checked against the count of rows before any row is handed on.
    for table in _read_file(source, options, whole or options.labels is not None):
        if not len(table):
            continue
        is_empty = False
        if whole and options.like is None:
            table = _without_margins(table)
        if options.labels is not None:
            name = distinct_names([*table.names, "label"])[-1]
            labels = _read_labels(options.labels, options, len(table))
            table = replace(table, columns=table.columns | {name: labels})
        yield table if options.like is None else table.matched(options.like, options.target)
    if is_empty:
        raise InputError(f"{source_name(source)} has no rows of data below its header.")


def _read_file(source: Source, options: Options, whole: bool) -> Iterator[Table]:
    """The format's reader, with the file's name put before each of its messages."""
    name = source_name(source)
    with errors_of(name), local_file(source) as path:
        for table in _reader_of(path)(path, options, whole):
            notices = tuple(f"{name}: {notice}." for notice in table.notices)
            yield replace(table, source=name, notices=notices)


def _reader_of(path: Path) -> Reader:
    with path.open("rb") as file:
        start = file.read(2**16)
    for magic, reader in _READERS.items():
        if start.startswith(magic):
            return reader
    return read_arff if is_arff(start) else read_delimited


def _read_labels(source: Source, options: Options, n_rows: int) -> Column:
    """The lines of a text file, or the last column of a table, below a header if there is one."""
    is_table = re.search(r"\.[ct]sv(\.\w+)?$", source_name(source), re.IGNORECASE)
    reading = Options(options.encoding, None if is_table else _NO_SEPARATOR, header=False)
    (table,) = _read_file(source, reading, whole=True)
    labels = table.column(table.names[-1])
    for row in np.flatnonzero(np.diff(table.lines) > 1)[:1]:  # skipping it would shift the rest
        raise InputError(f"{table.place(row)} is followed by a blank. Write ? for a missing label.")
    codes = labels.levels.codes
    if len(table) == n_rows + 1 and not is_value(labels.text(0)) and codes[0] not in codes[1:]:
        return labels.take(slice(1, None))
    if len(table) != n_rows:
        raise InputError(
            f"{table.source} has {counted(len(table), 'label')} for {counted(n_rows, 'row')}. "
            "Give one label for each row, in the same order."
        )
    return labels


def _without_margins(table: Table) -> Table:
    """Without the nameless, empty columns that a leading or trailing separator makes."""
    names = table.names
    nameless = set(positional_names(len(names)))
    for end in (-1, 0) if table.named else (-1,):
        while len(names) > 1 and names[end] in nameless and table.is_blank(names[end]):
            names.pop(end)
    return table.select(names)
