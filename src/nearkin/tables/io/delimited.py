"""Delimited text: learn its dialect and layout from the first lines, then split the rest."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from nearkin.errors import InputError
from nearkin.tables.io.dialects import find_dialect
from nearkin.tables.io.layout import SAMPLE_ROWS, find_layout, find_style
from nearkin.tables.io.options import Options
from nearkin.tables.io.sources import open_text
from nearkin.tables.io.splitting import read_lines, split
from nearkin.tables.io.tidying import tidy
from nearkin.tables.table import Table

_SAMPLE_CHARACTERS = 1_000_000


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    with open_text(path, options.encoding, notices) as text:
        start = text.tell()
        first_line, lines = _first_lines(text)
        separator = options.separator
        if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):  # Excel's own way to say it
            first_line, lines, separator = first_line + 1, lines[1:], separator or declared[1]
        if re.match(r"""\s*(\[\s*[{[]|\{\s*"|<[?!]|<html)""", "".join(lines[:2])):
            raise InputError("it is JSON, XML or a web page, not a table. Save it as CSV")
        dialect = find_dialect(lines, separator)
        if not (sample := dialect.sample(lines, first_line)):
            raise InputError("it is empty")
        layout = find_layout(sample, options, notices, "line")

        text.seek(start)
        for _ in islice(read_lines(text), layout.first_line - 1):
            pass
        style = find_style(sample, options, dialect.separator)
        pieces = split(text, dialect, layout, options)
        yield from tidy(pieces, layout, style, notices, options)


def _first_lines(text: IO[str]) -> tuple[int, list[str]]:
    """The number of the first line that is not blank, and a sample of lines from there."""
    first_line, size, n_filled = 1, 0, 0
    lines: list[str] = []
    for line in read_lines(text):
        if not (lines or line.strip()):
            first_line += 1
            continue
        lines.append(line)
        size += len(line)
        n_filled += bool(line.strip())
        if n_filled == SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(lines) > 5):
            break
    if not lines:
        raise InputError("it is empty")
    return first_line, lines
