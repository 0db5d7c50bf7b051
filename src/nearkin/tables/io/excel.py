"""Workbooks, through calamine."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.errors import InputError, option
from nearkin.tables.cells import Coded, Column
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

Grid = list[list[Any]]
Block = tuple[tuple[int, int], tuple[int, int]]  # its first and last (row, column), from 0


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    from python_calamine import CalamineWorkbook

    with library_errors(_KIND), path.open("rb") as file:
        _check_size(path)
        book = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(book, options.sheet)
        grid = sheet.to_python(skip_empty_area=False)
    others = [name for name in book.sheet_names if name != sheet.name]
    if others and options.sheet is None:
        way_out = f"choose with {option('sheet')}"
        notices.append(f"read the sheet {quoted(sheet.name)}, not {listed(others)}; {way_out}")

    left = sheet.start[1] if sheet.start else 0
    if not (sample := _first_rows(grid, left)):
        raise InputError(f"its sheet {quoted(sheet.name)} is empty")
    layout = find_layout(sample, options, notices, "sheet row")
    style = find_style(_first_rows(grid, left, words_only=True) or sample, options)
    style = style._replace(epoch_1904=_counts_from_1904(path))

    top = layout.first_line - 1
    _fill_merged(grid, [block for block in sheet.merged_cell_ranges or () if block[0][0] >= top])
    texts = [list(map(_text, cells)) for cells in list(zip(*grid[top:], strict=True))[left:]]
    if not texts:
        return
    frame = pl.DataFrame(texts, cell_names(len(texts)), orient="col")
    rows = numbered(frame, range(top + 1, len(grid) + 1))
    for table in tidy([rows], layout, style, notices, options):
        kept = [grid[line - 1] for line in table.lines.tolist()]
        columns = {
            name: _with_numbers(table.column(name), [row[at] for row in kept])
            for at, name in enumerate(table.names, left)
        }
        yield replace(table, columns={**columns})


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else repr(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell).total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell).lower().removesuffix(" 00:00:00")


def _first_rows(grid: Grid, left: int, *, words_only: bool = False) -> list[Record]:
    """The first rows that are not empty; with `words_only`, without the cells that have a type."""
    rows: list[Record] = []
    for line, row in enumerate(grid, 1):
        cells = [_text(cell) if isinstance(cell, str) or not words_only else "" for cell in row]
        if any(cells):
            rows.append(Record(line, cells[left:]))
        if len(rows) == SAMPLE_ROWS or (words_only and line > 2 * SAMPLE_ROWS):
            break
    return rows


def _fill_merged(grid: Grid, blocks: Sequence[Block]) -> None:
    """Give each cell of a merged block its value, unless it is a remark on a row of its own."""
    for (top, left), (bottom, right) in blocks:
        row = grid[top] if top < len(grid) else []
        if left < len(row) and (left == right or len(row) - row.count("") > 1):
            width = len(row[left : right + 1])
            for below in grid[top : bottom + 1]:
                below[left : right + 1] = [row[left]] * width


def _with_numbers(column: Column, cells: list[Any]) -> Column:
    """The column, such that no decimal mark of the text cells bears on the sheet's own numbers."""
    is_number = [type(cell) in (int, float) for cell in cells]
    if not any(is_number):
        return column
    if sum(is_number) + cells.count("") == len(cells):
        return replace(column, style=column.style._replace(decimal="."))
    mixed = [cell if number else _text(cell) for cell, number in zip(cells, is_number, strict=True)]
    return replace(Coded.of(mixed), style=column.style)


def _choose_sheet(book: Any, wanted: str | int | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    found = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        names = [sheet.name for sheet in found]
        try:
            return book.get_sheet_by_name(find_column(names, wanted), load_merged_cells=True)
        except InputError:
            raise InputError(f"it has no sheet {quoted(wanted)}, only {listed(names)}") from None
    visible = [sheet for sheet in found if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(it.name, load_merged_cells=True) for it in visible or found]
    sizes = [sheet.height * max(0.1, sheet.width - 1) for sheet in sheets]
    return next(s for s, n in zip(sheets, sizes, strict=True) if n >= _NOTES_SHARE * max(sizes))


def _counts_from_1904(path: Path) -> bool:
    """calamine applies the epoch to cells that are formatted as dates, but does not tell it."""
    if not zipfile.is_zipfile(path):  # Excel 97: the DateMode record, before the Precision record
        return b"\x22\0\x02\0\x01\0\x0e\0\x02\0" in path.read_bytes()
    with library_errors(_KIND), zipfile.ZipFile(path) as archive:
        parts = [archive.read(name) for name in archive.namelist() if name == "xl/workbook.xml"]
    return any(re.search(rb"""date1904=["'](1|true)""", part) for part in parts)


def _check_size(path: Path) -> None:
    """Refuse a workbook that would unpack, or whose cells would spread, past the limits."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        if not any(name.startswith(("xl/", "content.xml")) for name in sizes):
            raise InputError("it is a zip archive. Unpack it, and give the table inside")
        check_unpacked_size(sum(sizes.values()), path.stat().st_size)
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
