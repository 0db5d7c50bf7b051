"""Which character separates a text file's cells, and which one quotes them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nearkin.errors import InputError
from nearkin.tables.io.layout import Record, is_value
from nearkin.tables.names import quoted
from nearkin.tables.numbers import parse_number

_SEPARATORS = "\t;|,"
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# clevercsv is slow, and learns nothing from more than this.
_SAMPLE_CHARACTERS = 20_000


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs
    quote: str = '"'
    escape: str | None = None

    def is_plain(self, block: str) -> bool:
        """Whether a parser of standard CSV would find the cells that `records` finds."""
        if self.separator == " " and any(s in f"\n{block}\n" for s in ("  ", "\t", "\n ", " \n")):
            return False
        marks = self.escape, f"{self.separator} {self.quote}", f"\n {self.quote}"
        return not any(mark and mark[-1] in block and mark in block for mark in marks)

    def records(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Record]:
        """Each record, with the line on which it starts. Reads no further than it must."""
        ended = False

        def feed() -> Iterator[str]:
            nonlocal ended
            for line in lines:
                yield line.strip().replace("\t", " ") + "\n" if self.separator == " " else line
            ended = True

        reader = csv.reader(
            feed(),
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        line = first_line
        try:
            for cells in reader:
                if ended:
                    raise csv.Error
                yield Record(line, list(map(str.strip, cells)))
                line = first_line + reader.line_num
        except csv.Error:
            raise Unclosed(
                f"line {line} opens a quote ({self.quote}) that is never closed, or has a cell of "
                f"over {csv.field_size_limit():,} characters. Correct that line"
            ) from None

    def sample(self, lines: list[str], first_line: int = 1) -> list[Record]:
        """The records that are not blank, but for one that the end of the lines cuts off."""
        records = []
        try:
            for record in self.records(lines, first_line):
                if any(record.cells):
                    records.append(record)
        except Unclosed:
            if not records:
                raise
        return records


class Unclosed(InputError):
    """The text ended inside a quoted cell."""


def find_dialect(lines: list[str], separator: str | None) -> Dialect:
    """clevercsv's choice among the separators that could be meant."""
    rows = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    text = "".join(rows)[:_SAMPLE_CHARACTERS].replace("\0", "")
    candidates = _candidates(rows) if separator is None else [_SPELT_OUT.get(separator, separator)]
    if len(first := candidates[0]) != 1 or first in "\"'\r\n\\" or not first.isascii():
        raise InputError(f"the separator must be one character or 'tab', not {quoted(first)}")
    if len(candidates) == 1 and "'" not in text and "\\" not in text:
        return Dialect(first)  # there is nothing to choose, and the import takes a while

    from clevercsv import Detector

    if (found := Detector().detect(text, delimiters=candidates)) is None:
        return Dialect(first)
    quote, escape = "'" if found.quotechar == "'" else '"', found.escapechar == "\\"
    return Dialect(found.delimiter or first, quote, "\\" if escape else None)


def _candidates(rows: list[str]) -> list[str]:
    """The separators that most rows hold. clevercsv would split a lone column at any of its marks.

    The comma comes last, since it is the likeliest to be a part of the cells.
    """
    heading, *cells = map(str.strip, rows)
    is_name = not (set(heading) & set(_SEPARATORS) or is_value(heading))
    if is_name and all(parse_number(cell, ",") for cell in cells):
        return [";"]
    rows = re.sub(r'"[^"]*"', "0", "".join(rows)).splitlines()  # a quoted cell counts as a value
    common = [mark for mark in _SEPARATORS if 2 * sum(mark in row for row in rows) > len(rows)]
    words = rows[-1].split()
    if not common and sum(map(is_value, words)) >= max(2, len(words) / 2):
        return [" "]
    return common or [max(reversed(_SEPARATORS), key=rows[-1].count)]
