"""Workbooks, through fastexcel."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.errors import InputError, option
from nearkin.tables.io.layout import SAMPLE_ROWS, Record, find_layout, find_style
from nearkin.tables.io.options import Options
from nearkin.tables.io.sources import library_errors
from nearkin.tables.io.tidying import cell_names, numbered, tidy
from nearkin.tables.limits import MAX_SHEET_CELLS, check_limit, check_unpacked_size
from nearkin.tables.names import find_column, listed, quoted
from nearkin.tables.table import Table

_KIND = "an Excel workbook"
# A sheet with less than this share of the largest one's cells is a cover or notes.
_NOTES_SHARE = 0.25


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    import fastexcel

    _check_size(path)
    with library_errors(_KIND):
        book = fastexcel.read_excel(path.read_bytes())
    name = _choose_sheet(book, options.sheet)
    if options.sheet is None and (others := [other for other in book.sheet_names if other != name]):
        notices.append(f"read {quoted(name)}, not {listed(others)}; choose with {option('sheet')}")

    with library_errors(_KIND):
        cells = _load_cells(book, name)
    rows = numbered(cells, range(1, cells.height + 1))
    filled = rows.filter(pl.any_horizontal(False, pl.col(cells.columns) != ""))
    if filled.is_empty():
        raise InputError(f"its sheet {quoted(name)} is empty")
    sample = [Record(row[-2], list(row[:-2])) for row in filled.head(SAMPLE_ROWS).iter_rows()]
    layout = find_layout(sample, options, notices, "row")
    body = rows.filter(pl.col("line") >= layout.first_line)
    yield from tidy([body], layout, find_style(sample, options), notices, whole=True)


def _check_size(path: Path) -> None:
    """Refuse a workbook that would unpack, or whose cells would spread, past the limits."""
    if not zipfile.is_zipfile(path):
        return
    with library_errors(_KIND), zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if not any(name.startswith(("xl/", "content.xml")) for name in sizes):
        raise InputError("it is a zip archive, not a table. Unpack it, and give the table inside")
    check_unpacked_size(sum(sizes.values()), path.stat().st_size)
    with library_errors(_KIND), zipfile.ZipFile(path) as archive:
        spans = [_span(archive.read(name)) for name in sizes if "worksheets/" in name]
    check_limit(max(spans, default=0), MAX_SHEET_CELLS, "cells, empty ones included, in one sheet")


def _span(sheet: bytes) -> int:
    """How many cells the rectangle around the filled cells of a sheet's XML holds."""
    letters, height = {b"A"}, 0
    for cell in re.finditer(rb'<c r="([A-Za-z]+)(\d+)"[^>/]*>', sheet):
        letters.add(cell[1])
        height = max(height, int(cell[2]))
    last = max(letters, key=lambda column: (len(column), column)).upper()
    return height * sum((letter - ord("@")) * 26**at for at, letter in enumerate(reversed(last)))


def _choose_sheet(book: Any, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        try:
            return find_column(names, wanted)
        except ValueError:
            raise InputError(f"it has no sheet {quoted(wanted)}, only {listed(names)}") from None
    if len(names) == 1:
        return names[0]
    with library_errors(_KIND):
        sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
        sizes = [(s.visible == "visible") * s.height * max(0.1, s.width - 1) for s in sheets]
        least = _NOTES_SHARE * max(sizes)
    return next(name for name, size in zip(names, sizes, strict=True) if size >= least)


def _load_cells(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text. fastexcel's text rounds to nine decimals, so numbers are loaded twice."""
    texts, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    columns = {}
    for key, text, number in zip(cell_names(texts.width), texts, numbers, strict=True):
        rounded = (text.cast(float, strict=False) != number).fill_null(False)
        text = number.cast(str).zip_with(rounded, text).fill_null("")
        columns[key] = text.str.strip_chars().str.strip_suffix(" 00:00:00")
    return pl.DataFrame(columns)
