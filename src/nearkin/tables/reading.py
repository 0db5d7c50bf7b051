"""`read_table` and `read_batches`. The file libraries are imported only once these are called."""

import os
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

from nearkin.tables.table import Table

Source = str | os.PathLike[str] | IO[Any]


class Options(NamedTuple):
    """The keywords of `read_table`."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    day_first: bool | None = None
    labels: Source | None = None
    like: Sequence[str] | None = None
    target: str | None = None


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
) -> Table:
    """Read delimited text, Excel, Parquet, ARFF or .npy, keeping every cell as it was typed.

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
    day_first : bool, optional
        Whether 01/02/2024 is in February. Needed only where no date in the column settles it.
    labels : path, optional
        A .npy or text file with one label for each row. It becomes a last column, "label".
    like : list of str, optional
        The names of an earlier table's columns, to which this file's are matched.
    target : str, optional
        The one of those that this file may lack.

    Raises
    ------
    ValueError
        If the file cannot be read. The message names the file, the line and the way out.
    """
    from nearkin.tables.io import read

    options = Options(encoding, separator, decimal, header, sheet, day_first, labels, like, target)
    (table,) = read(source, options, whole=True)
    return table


def read_batches(source: Source, **options: Any) -> Iterator[Table]:
    """`read_table` in pieces of a few megabytes, each with its own notices. A sheet comes whole."""
    from nearkin.tables.io import read

    return read(source, Options(**options), whole=False)
