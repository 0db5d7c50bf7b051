"""The registry of formats, each of which is told by how its files begin."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from nearkin.errors import InputError
from nearkin.tables.io import arff, delimited, excel, npy, parquet
from nearkin.tables.io.options import Options, Source
from nearkin.tables.io.sources import errors_of, local_file, log_notices, source_name
from nearkin.tables.lists import unpack_lists
from nearkin.tables.table import Table

# A reader yields tables. What it skips or assumes goes in the list, as phrases.
Reader = Callable[[Path, Options, list[str]], Iterator[Table]]


def _unread(kind: str, tool: str) -> Reader:
    def refuse(*_: object) -> Iterator[Table]:
        raise InputError(f"it is {kind}, which nearkin does not read. Save it as CSV, with {tool}")

    return refuse


# The first pattern that matches decides.
_READERS: dict[bytes, Reader] = {
    rb"\x93NUMPY": npy.read,
    rb"PAR1\x15": parquet.read,
    rb"(?s)PK\x03\x04.{26}[^\0]{1,200}?\.npy": npy.read_archive,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": excel.read,
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation": arff.read,
    rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]": _unread("an R data file", "write.csv in R"),
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": _unread("a Stata file", "export delimited in Stata"),
    rb"\$FL[23]@": _unread("an SPSS file", "Save As in SPSS"),
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}": _unread("a SAS file", "PROC EXPORT in SAS"),
    rb"ARROW1\0": _unread("an Arrow or Feather file", "polars or pandas"),
    rb"SQLite format 3\0": _unread("an SQLite database", "sqlite3 -csv -header"),
    rb"\x89HDF\r\n": _unread("an HDF5 file", "h5py or pandas"),
    rb"": delimited.read,
}


def read_file(source: Source, options: Options) -> Iterator[Table]:
    """The tables of the format's reader, with the file's name put before each of its messages."""
    name = source_name(source)
    notices: list[str] = []

    def told() -> tuple[str, ...]:
        sentences = tuple(f"{name}: {notice}." for notice in notices)
        notices.clear()
        log_notices(sentences)
        return sentences

    with errors_of(name), local_file(source) as path, ExitStack() as stack:
        stack.callback(told)  # a wrong guess at the encoding may be why the reading failed
        with path.open("rb") as file:
            start = file.read(2**16)
        reader = next(reader for magic, reader in _READERS.items() if re.match(magic, start))
        table = None
        for table in filter(len, reader(path, options, notices)):
            yield replace(unpack_lists(table), source=name, notices=told())
        if table is None:
            raise InputError("it has no rows of data below its header")
