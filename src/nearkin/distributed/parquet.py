"""A folder of Parquet files cut into pieces that a worker can read."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.tables import Table, as_table
from nearkin.tables.cells import Style
from nearkin.tables.io.parquet import opened
from nearkin.tables.io.sources import errors_of
from nearkin.tables.limits import MAX_CELLS, MAX_COLUMNS, check_limit
from nearkin.tables.names import counted, distinct_names, listed, quoted

PIECE_CELLS = 1 << 23
"""A piece has at most this many cells, 64 MB of float64. It takes a few times that to encode."""

ROW = "\0row"
"""The column of `Piece.numbered` that holds the rows' numbers."""

_SUFFIXES = (".parquet", ".parq", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Piece(NamedTuple):
    """Some consecutive rows of a file."""

    path: Path
    source: str
    """The file as the user would name it."""
    keys: dict[str, str]
    """The columns that subfolders such as year=2024 stand for."""
    style: Style
    rows: range = range(0)
    first: int = 0
    """How many rows of the folder come before these."""

    @contextmanager
    def scan(self) -> Iterator[pl.LazyFrame]:
        with errors_of(self.source):
            if not self.path.is_file():
                raise InputError(f"{self.path} is not there. Every worker needs it at that path")
            with opened(self.path) as file:
                yield file.with_columns(pl.lit(v).alias(key) for key, v in self.keys.items())

    def table(self, names: Sequence[str] | None = None) -> Table:
        """The piece, with at least these columns."""
        table = as_table(self._frame(names)).styled(self.style)
        return replace(table, lines=table.lines + self.rows.start + 1, source=self.source)

    def numbered(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """The cells of all the rows, or of some, with their numbers in the folder."""
        numbers = pl.int_range(self.first, self.first + len(self.rows))
        cells = self._frame(None).with_columns(numbers.alias(ROW))
        return cells if rows is None else cells[rows - self.first]

    def split(self, width: int) -> Iterator["Piece"]:
        """Equal pieces of bounded size, once a row takes up `width` cells."""
        n, most = len(self.rows), max(1, PIECE_CELLS // width)
        for part in threads.slices(n, math.ceil(n / math.ceil(n / most))):
            yield self._replace(rows=self.rows[part], first=self.first + part.start)

    def _frame(self, names: Sequence[str] | None) -> pl.DataFrame:
        with self.scan() as file:
            part = file.slice(self.rows.start, len(self.rows))
            if names is not None:
                headings = part.collect_schema().names()
                known = dict(zip(distinct_names(headings), headings, strict=True))
                wanted = dict.fromkeys(known[_holder(name, known)] for name in names)
                part = part.select(pl.selectors.by_name(*wanted))
            cells = part.collect()
        if len(cells) != len(self.rows):
            raise InputError(f"{self.source} has changed since the work began.")
        return cells


def parquet_files(path: Path, style: Style) -> tuple[list[Piece], list[str]]:
    """The files that have rows, in the order of their names; and a notice of any skipped.

    Names that start with a dot or an underscore are a writer's own notes, and are passed over.
    """
    with errors_of(str(path)):
        found = _listing(path) if path.is_dir() else [path]
        if not (paths := [file for file in found if _is_parquet(file)]):
            raise InputError("a cluster reads a folder of Parquet files, and here is none")
    files: list[Piece] = []
    first, headings = 0, set[str]()
    for own in paths:
        file = Piece(own.resolve(), str(own), _keys(own.relative_to(path)), style)
        names, n_rows = _shape(file)
        if not n_rows:
            continue
        headings = headings or names
        if odd := sorted(names ^ headings):
            raise InputError(
                f"{file.source} and {files[0].source} have different columns: only one has "
                f"{quoted(odd[0])}. Keep the files of one table in a folder of their own."
            )
        files.append(file._replace(rows=range(n_rows), first=first))
        first += n_rows
    if not files:
        raise InputError(f"Cannot read {path}: it has no rows.")
    others = sorted(file.name for file in set(found) - set(paths))
    skipped = f"{path}: skipped {counted(len(others), 'file')} not in Parquet: {listed(others)}."
    return files, [skipped] if others else []


def joined(parts: list[pl.DataFrame], source: str) -> pl.DataFrame:
    """Files may differ in a column's type, as whole numbers do where one is missing."""
    try:
        return pl.concat(parts, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"The files of {source} hold a column in types that do not mix ({error})."
        ) from error


def _shape(file: Piece) -> tuple[set[str], int]:
    with file.scan() as scan:
        names, n_rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    with errors_of(file.source):
        check_limit(len(names), MAX_COLUMNS, "columns")
        check_limit(n_rows * len(names), MAX_CELLS, "cells")
    return set(names), n_rows


def _holder(name: str, columns: Collection[str]) -> str:
    """The file's column that holds a table's: "v[3]" is an item of the lists in "v"."""
    return name if name in columns else name.rpartition("[")[0]


def _listing(folder: Path) -> list[Path]:
    """Every file under a folder, with part.2 before part.10."""

    def naturally(path: Path) -> list:
        return [int(s) if at % 2 else s for at, s in enumerate(re.split(r"([0-9]+)", path.name))]

    entries = (entry for entry in folder.iterdir() if entry.name[0] not in "._")
    return [
        file
        for entry in sorted(sorted(entries), key=naturally)
        for file in (_listing(entry) if entry.is_dir() else [entry])
    ]


def _is_parquet(path: Path) -> bool:
    """A file that is named so counts even if it is damaged, or its rows would be lost unnoticed."""
    with path.open("rb") as file:
        return path.suffix.lower() in _SUFFIXES or file.read(4) == b"PAR1"


def _keys(relative: Path) -> dict[str, str]:
    pairs = (map(unquote, part.split("=", 1)) for part in relative.parent.parts if "=" in part)
    return {key: "" if value == _NO_VALUE else value for key, value in pairs}
