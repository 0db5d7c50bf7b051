"""Weka's ARFF: declarations of the columns, then rows, which may be sparse.

SciPy's reader takes no strings or sparse rows, and liac-arff no dates, weights or comments after a
row, so the cells are found here, by Weka's rules.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from nearkin.errors import InputError
from nearkin.tables.cells import Coded, Column, Style
from nearkin.tables.io.dialects import Dialect
from nearkin.tables.io.layout import Layout, Record
from nearkin.tables.io.options import Options
from nearkin.tables.io.sources import open_text
from nearkin.tables.io.splitting import read_lines, split
from nearkin.tables.io.tidying import tidy
from nearkin.tables.limits import MAX_COLUMNS, MAX_SHEET_CELLS, check_limit
from nearkin.tables.names import distinct_names, quoted
from nearkin.tables.table import Table

# Commas and spaces both separate. A token is quoted, a brace, a comment, or a word.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|%.*|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The letters of Java's SimpleDateFormat, longest first.
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "y+": "%Y", "MMMM+": "%B", "MMM": "%b", "MM?": "%m", "dd?": "%d",
    "D+": "%j", "EEEE+": "%A", "E+": "%a", "HH?": "%H", "hh?": "%I", "mm?": "%M", "ss?": "%S",
    "S+": "%f", "a+": "%p", "[XZ]+": "%z", "z+": "%Z",
}  # fmt: skip
_DATE_FIELD = re.compile("|".join(f"({letters})" for letters in _DATE_FIELDS) + "|'([^']*)'")


class _Attribute(NamedTuple):
    name: str
    kind: str  # "{" if it is nominal
    detail: str  # the first nominal value, or the format of dates


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    with open_text(path, options.encoding, notices) as text:
        attributes, first_line = _declarations(read_lines(text))
        names = distinct_names([attribute.name for attribute in attributes])
        layout = Layout(names, True, first_line, len(names), "line", is_bare=True)
        # What a sparse row leaves out is 0, or the value with the index 0.
        zeros = [{"{": it.detail, "string": "", "date": ""}.get(it.kind, "0") for it in attributes]
        pieces = split(text, _Rows(",", zeros=zeros, notices=notices), layout, options)
        for table in tidy(pieces, layout, Style(".", options.day_first), notices, options):
            columns = map(_as_declared, map(table.column, names), attributes)
            yield replace(table, columns=dict(zip(names, columns, strict=True)))


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _value(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1]).strip()


def _declarations(lines: Iterable[str]) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of the line after @data."""
    attributes: list[_Attribute] = []
    for number, line in enumerate(lines, 1):
        keyword, name, kind, detail, *_ = [*map(_value, _tokens(line)), "", "", "", ""]
        if keyword.lower() == "@data" and attributes:
            return attributes, number + 1
        if keyword.lower() == "@attribute":
            if kind.lower() == "relational":
                raise InputError(f"{quoted(name)} holds a table in each cell. Flatten it first")
            attributes.append(_Attribute(name, kind.lower(), detail))
            check_limit(len(attributes), MAX_COLUMNS, "columns")
    raise InputError("it starts as ARFF, but has no @attribute lines followed by @data")


@dataclass(frozen=True)
class _Rows(Dialect):
    zeros: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    weighted: set[int] = field(default_factory=set)  # the first line that has a weight

    def is_plain(self, block: str) -> bool:
        return not any(mark in block for mark in "%{'\"")

    def records(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Record]:
        for number, line in enumerate(lines, first_line):
            tokens = _tokens(line)
            if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
                del tokens[-3:]
                if not self.weighted:
                    self.weighted.add(number)
                    self.notices.append(f"rows have weights, as on line {number}. None is used")
            if tokens[:1] == ["{"]:
                n_cells = (number - first_line) * len(self.zeros)
                check_limit(n_cells, MAX_SHEET_CELLS, "cells in sparse rows, zeros included,")
                yield Record(number, self._dense(tokens, number))
            elif len(tokens) != len(self.zeros) and self.is_plain(line) and "," in line:
                yield Record(number, list(map(str.strip, line.split(","))))  # as in New York,1
            else:
                yield Record(number, list(map(_value, tokens)))

    def _dense(self, tokens: list[str], number: int) -> list[str]:
        cells, indices = self.zeros.copy(), tokens[1:-1:2]
        known = all(at.isdecimal() and len(at) < 9 and int(at) < len(cells) for at in indices)
        if len(tokens) % 2 or tokens[-1] != "}" or not known:
            raise InputError(f"line {number} is not a sparse row such as {{0 1.5, 3 yes}}")
        for at, token in zip(indices, tokens[2::2], strict=True):
            cells[int(at)] = _value(token)
        return cells


def _as_declared(column: Column, attribute: _Attribute) -> Column:
    """A nominal attribute as a category, and dates in a declared format as ISO dates."""
    if attribute.kind != "date" or not attribute.detail:
        return replace(column, is_category=attribute.kind == "{")

    def directive(letters: re.Match[str]) -> str:
        return [*_DATE_FIELDS.values(), letters[0].strip("'")][(letters.lastindex or 0) - 1]

    def iso(text: str) -> str:
        try:
            return str(datetime.strptime(text, spelling)).removesuffix(" 00:00:00")
        except (ValueError, re.error):
            if text in ("", "?"):
                return text
            raise InputError(
                f"{quoted(text)} in {quoted(attribute.name)} is not a date in the declared "
                f"format, {quoted(attribute.detail)}"
            ) from None

    spelling = _DATE_FIELD.sub(directive, attribute.detail)
    return Coded(column.levels.renamed(map(iso, column.levels.texts)), column.style)
