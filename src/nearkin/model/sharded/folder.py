"""A folder of Parquet files as one table, cut into pieces that a worker can read."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.tables import Table, as_table
from nearkin.tables.cells import Style
from nearkin.tables.io.sources import errors_of, library_errors
from nearkin.tables.limits import MAX_CELLS, MAX_COLUMNS, check_limit
from nearkin.tables.names import counted, distinct_names, listed, quoted

PIECE_CELLS = 1 << 23
"""A piece has at most this many cells, 64 MB of float64. It takes a few times that to encode."""

HEAD_ROWS = 256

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

    def scan(self) -> pl.LazyFrame:
        file = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        return file.with_columns(pl.lit(value).alias(key) for key, value in self.keys.items())

    def table(self, names: Sequence[str] | None = None) -> Table:
        """The piece, with at least these columns."""
        table = as_table(self._frame(names)).styled(self.style)
        return replace(table, lines=table.lines + self.rows.start + 1, source=self.source)

    def column(self, name: str) -> pl.Series:
        (cells,) = self._frame([name])
        if (item := _holder(name, distinct_names([cells.name]))[1]) is None:
            return cells
        lists = cells.arr if cells.dtype == pl.Array else cells.list
        return lists.get(item, null_on_oob=True)

    def _frame(self, names: Sequence[str] | None) -> pl.DataFrame:
        with errors_of(self.source):
            if not self.path.is_file():
                raise InputError(f"{self.path} is not there. Every worker needs it at that path")
            with library_errors("a Parquet file"):
                part = self.scan().slice(self.rows.start, len(self.rows))
                if names is not None:
                    headings = part.collect_schema().names()
                    known = dict(zip(distinct_names(headings), headings, strict=True))
                    wanted = dict.fromkeys(known[_holder(name, known)[0]] for name in names)
                    part = part.select(pl.selectors.by_name(*wanted))
                cells = part.collect()
            if len(cells) != len(self.rows):
                raise InputError("it has changed since the work began")
        return cells


class Folder:
    """The Parquet files under a folder, in the order of their names; or one such file.

    Names that start with a dot or an underscore are a writer's own notes, and are passed over.
    """

    def __init__(
        self, path: str | Path, *, decimal: str | None = None, day_first: bool | None = None
    ) -> None:
        path = Path(path)
        self.name = path.resolve().name
        self.source, self.style = str(path), Style(decimal, day_first)
        with errors_of(self.source):
            found = _listing(path) if path.is_dir() else [path]
            self.paths = [file for file in found if _is_parquet(file)]
            if not self.paths:
                raise InputError("a cluster reads a folder of Parquet files, and here is none")
        others = sorted(file.name for file in set(found) - set(self.paths))
        skipped = (
            f"{path}: skipped {counted(len(others), 'file')} not in Parquet: {listed(others)}."
        )
        self.notices = [skipped] if others else []

        self.files: list[Piece] = []
        self._headings: set[str] = set()
        self.n_rows = 0
        for file in self.paths:
            self._add(Piece(file.resolve(), str(file), _keys(file.relative_to(path)), self.style))
        if not self.n_rows:
            raise InputError(f"Cannot read {path}: it has no rows.")
        self.names = self.head().names

    def head(self) -> Table:
        """The first few rows, which show the columns."""
        first = self.files[0]
        return replace(first._replace(rows=first.rows[:HEAD_ROWS]).table(), source=self.source)

    def pieces(self, width: int = 0) -> Iterator[Piece]:
        """Pieces of bounded size, once a row takes up `width` cells; by default one a column."""
        most = max(1, PIECE_CELLS // (width or len(self.names)))
        for file in self.files:
            n = len(file.rows)
            n_pieces = -(-n // most)
            for part in threads.slices(n, -(-n // n_pieces)):
                yield file._replace(rows=file.rows[part], first=file.first + part.start)

    def _add(self, file: Piece) -> None:
        with errors_of(file.source):
            with library_errors("a Parquet file"):
                scan = file.scan()
                names, n_rows = (
                    scan.collect_schema().names(),
                    scan.select(pl.len()).collect().item(),
                )
            check_limit(len(names), MAX_COLUMNS, "columns")
            check_limit(n_rows * len(names), MAX_CELLS, "cells")
        if not n_rows:
            return
        self._headings = self._headings or set(names)
        if odd := sorted(set(names) ^ self._headings):
            raise InputError(
                f"{file.source} and {self.files[0].source} have different columns: only one has "
                f"{quoted(odd[0])}. Keep the files of one table in a folder of their own."
            )
        self.files.append(file._replace(rows=range(n_rows), first=self.n_rows))
        self.n_rows += n_rows


def _holder(name: str, columns: Collection[str]) -> tuple[str, int | None]:
    """The file's column that holds a table's: "v[3]" is item 3 of the lists in "v"."""
    if name not in columns and (item := re.fullmatch(r"(.*)\[([0-9]+)\]", name, re.DOTALL)):
        return item[1], int(item[2])
    return name, None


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
