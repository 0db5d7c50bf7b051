"""The registry of formats, each of which is told by how its files begin."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from nearkin.errors import InputError
from nearkin.tables.io import arff, delimited, excel, npy, parquet
from nearkin.tables.io.options import Options, Source
from nearkin.tables.io.sources import errors_of, local_file, source_name
from nearkin.tables.table import Table

# A reader yields tables. What it skips or assumes goes in the list, as phrases.
Reader = Callable[[Path, Options, list[str]], Iterator[Table]]

# The first pattern that matches decides.
_READERS: dict[bytes, Reader] = {
    rb"\x93NUMPY": npy.read,
    rb"PAR1\x15": parquet.read,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": excel.read,
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation": arff.read,
    rb"": delimited.read,
}


def read_file(source: Source, options: Options) -> Iterator[Table]:
    """The tables of the format's reader, with the file's name put before each of its messages."""
    name = source_name(source)
    notices: list[str] = []
    with errors_of(name), local_file(source) as path:
        with path.open("rb") as file:
            start = file.read(2**16)
        reader = next(reader for magic, reader in _READERS.items() if re.match(magic, start))
        table = None
        for table in filter(len, reader(path, options, notices)):
            yield replace(table, source=name, notices=tuple(f"{name}: {n}." for n in notices))
            notices.clear()
        if table is None:
            raise InputError("it has no rows of data below its header")
