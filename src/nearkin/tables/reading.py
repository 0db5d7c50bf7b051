"""`read_table` and `read_batches`. The file libraries are imported only once these are called."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.tables.cells import Column
from nearkin.tables.io.earlier import renamed, without_header
from nearkin.tables.io.forking import check_polars_works
from nearkin.tables.io.layout import is_value
from nearkin.tables.io.options import Options, Source
from nearkin.tables.io.sources import source_name
from nearkin.tables.names import counted, distinct_names, positional_names, quoted
from nearkin.tables.table import Table

_NO_SEPARATOR = "\N{INFORMATION SEPARATOR ONE}"


def read_table(
    source: Source,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    day_first: bool | None = None,
    labels: Source | None = None,
    like: Sequence[str] | None = None,
    target: str | None = None,
    seen: Table | None = None,
) -> Table:
    """Read delimited text, Excel, Parquet, ARFF, .npy or .npz, keeping every cell as it was typed.

    The format is told from the content. Titles, empty rows, comments and a totals row are skipped,
    and the result's `notices` say so.

    Parameters
    ----------
    source : path, "-" for standard input, or an open file
        It may be packed with gzip, bzip2 or xz.
    encoding, separator, decimal, header : optional
        Of a text file. Each is detected unless given.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1. The default is its first table.
        In an .npz file, the name of the matrix.
    day_first : bool, optional
        Whether 01/02/2024 is in February. Needed only where no date in the column settles it.
    labels : path, optional
        A .npy or text file with one label for each row. It becomes a last column, "label".
    like : list of str, optional
        The names of an earlier table's columns, to which this file's are matched.
    target : str, optional
        The one of those that this file may lack.
    seen : Table, optional
        Some of that table's columns. If it had no header, its words show whether this file has.

    Raises
    ------
    InputError
        If the file cannot be read. The message names the file, the line and the way out.

    Examples
    --------
    >>> from io import StringIO
    >>> from nearkin import read_table
    >>> table = read_table(StringIO("Made-up heights\\nname;height\\nAnn;158,5\\nBo;171\\n"))
    >>> table.names, table["height"].tolist(), table.row(0)["height"]
    (['name', 'height'], [158.5, 171.0], '158,5')
    """
    options = Options(encoding, separator, decimal, header, sheet, day_first, labels, like, target)
    (table,) = _read(source, options, seen)
    return table


def read_batches(source: Source, **keywords: Any) -> Iterator[Table]:
    """`read_table` in pieces of a few megabytes, each with its own notices. A sheet comes whole.

    A function given as `expect` is told beforehand about how many rows will come.
    """
    # Labels are checked against the count of rows before any row is handed on.
    seen, whole = keywords.pop("seen", None), keywords.get("labels") is not None
    return _read(source, Options(**keywords, whole=whole), seen)


def _read(source: Source, options: Options, seen: Table | None) -> Iterator[Table]:
    if options.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {quoted(options.decimal)}.")
    for number, table in enumerate(_read_file(source, options)):
        if not number and seen is not None and options.header is None:
            table = without_header(table, seen, options)
        if options.whole and options.like is None:
            table = _without_margins(table)
        if options.labels is not None:
            name = distinct_names([*table.names, "label"])[-1]
            labels = _read_labels(options.labels, options, len(table))
            table = replace(table, columns=table.columns | {name: labels})
        if options.like is not None:
            table = renamed(table, options.like).matched(options.like, options.target)
        yield table


def _read_file(source: Source, options: Options) -> Iterator[Table]:
    check_polars_works()
    from nearkin.tables.io.formats import read_file

    return read_file(source, options)


def _read_labels(source: Source, options: Options, n_rows: int) -> Column:
    """The lines of a text file, or a table's column beside its ids, below any header."""
    is_table = re.search(r"\.[ct]sv(\.\w+)?$", source_name(source), re.IGNORECASE)
    reading = Options(options.encoding, None if is_table else _NO_SEPARATOR, header=False, like=())
    (table,) = _read_file(source, reading)
    table = _without_margins(table)
    *others, labels = map(table.column, table.names)
    if others and (table.is_embedding or len(others) > 1 or not _could_be_ids(others[0])):
        raise InputError(
            f"{table.source} has {len(others) + 1} columns of labels, and a table has one target. "
            "Give one column. KNeighborsClassifier and KNeighborsRegressor take several at once."
        )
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


def _could_be_ids(column: Column) -> bool:
    texts = column.levels.texts
    return len(texts) == len(column) and not any(re.fullmatch(r"-?\d*\.\d+", t) for t in texts)


def _without_margins(table: Table) -> Table:
    """Without the nameless, empty columns that a leading or trailing separator makes."""
    names = table.names
    nameless = set(positional_names(len(names)))
    for end in (-1, 0) if table.named else (-1,):
        while len(names) > 1 and names[end] in nameless and table.is_blank(names[end]):
            names.pop(end)
    return table.select(names)
