"""Text into cells, a block of lines at a time.

polars splits a block whose every line is one full row, which is nearly every block. It pads a short
row in silence and counts no lines, so any other block goes to the standard library's reader.
"""

from collections.abc import Iterator
from io import StringIO
from itertools import chain
from typing import IO

import polars as pl

from nearkin.errors import InputError
from nearkin.tables.io.dialects import Dialect
from nearkin.tables.io.layout import Layout
from nearkin.tables.io.options import Options
from nearkin.tables.io.tidying import cell_names, numbered
from nearkin.tables.limits import MAX_LINE_CHARACTERS, check_limit

BLOCK_CHARACTERS = 2**22


def read_lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        check_limit(len(line), MAX_LINE_CHARACTERS, "characters in one line")
        yield line


def split(
    text: IO[str], dialect: Dialect, layout: Layout, options: Options
) -> Iterator[pl.DataFrame]:
    """The rest of the text, which starts at the layout's first line, as `numbered` rows."""
    line, width = layout.first_line, len(layout.names)
    # Each column of each block has a fixed cost, which wide tables must spread over more rows.
    size = max(BLOCK_CHARACTERS, 4096 * width if options.whole else 0)
    if options.expect:
        start = text.tell()
        options.expect(sum(block.count("\n") for block in iter(lambda: text.read(size), "")))
        text.seek(start)
    while block := text.read(size):
        block += next(read_lines(text), "")
        if (cells := _split_regular(block.rstrip("\n"), dialect, width)) is not None:
            yield numbered(cells, range(line, line + cells.height))
            line += cells.height - 1 + len(block) - len(block.rstrip("\n"))
        else:
            rows, line = _split_any(block, text, dialect, width, line)
            yield rows


def _split_regular(block: str, dialect: Dialect, width: int) -> pl.DataFrame | None:
    if not dialect.is_plain(block):
        return None
    separator, quote = dialect.separator, dialect.quote
    has_quotes = quote in block
    try:
        cells = pl.read_csv(
            f"\n{block}".encode(),  # polars would take a block that begins x^ for packed data
            skip_lines=1,
            has_header=False,
            separator=separator,
            quote_char=quote if has_quotes else None,
            schema=dict.fromkeys(cell_names(width), pl.String),
            empty_string_is_null=False,
        )
    except pl.exceptions.PolarsError:
        return None
    # No row is too long, or polars would have said; so if the separators add up, none is short.
    spare = block.count(separator) - cells.height * (width - 1)
    if spare and has_quotes:
        spare -= sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    if spare or cells.height != block.count("\n") + 1:
        return None
    padded = not block.isascii() or " " in block or (separator != "\t" and "\t" in block)
    return cells.select(pl.all().str.strip_chars()) if padded else cells


def _split_any(
    block: str, text: IO[str], dialect: Dialect, width: int, first_line: int
) -> tuple[pl.DataFrame, int]:
    """The block's rows and the next line's number. A quoted cell may run on into `text`."""
    n_lines, n_read = block.count("\n") + (not block.endswith("\n")), 0

    def counted_lines() -> Iterator[str]:
        nonlocal n_read
        for line in chain(StringIO(block), read_lines(text)):
            n_read += 1
            yield line

    rows, lines, counts = [], [], []
    n_padded = 0
    for line, cells in dialect.records(counted_lines(), first_line):
        if any(cells):
            rows.append(cells[:width] + [""] * (width - len(cells)))
            lines.append(line)
            counts.append(len(cells) if any(cells[width:]) else min(len(cells), width))
            n_padded += width - min(len(cells), width)
        if n_read >= n_lines or n_padded > BLOCK_CHARACTERS:
            break
    if n_padded > BLOCK_CHARACTERS:
        raise InputError(f"most lines before line {line} have far fewer than {width:,} cells")
    columns = list(zip(*rows, strict=True)) or [()] * width
    frame = pl.DataFrame(columns, dict.fromkeys(cell_names(width), pl.String), orient="col")
    return numbered(frame, lines, counts), first_line + n_read
