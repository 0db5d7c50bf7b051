"""Which character separates a text file's cells, and which one quotes them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nearkin.errors import InputError
from nearkin.tables.io.layout import Record, is_value
from nearkin.tables.names import quoted
from nearkin.tables.numbers import parse_number

_SEPARATORS = ",;\t|"
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# clevercsv is slow, and learns nothing from more than this.
_SAMPLE_CHARACTERS = 20_000


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of spaces and tabs
    quote: str = '"'
    escape: str | None = None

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
    text = "".join(lines)
    if separator is None:
        separator = _find_separator(lines)
    separator = _SPELT_OUT.get(separator, separator)
    if len(separator) != 1 or separator in "\"'\r\n\\" or not separator.isascii():
        raise InputError(f"the separator must be one character or 'tab', not {quoted(separator)}")
    start, end = rf"(?m)(?:^|{re.escape(separator)}) *", rf" *(?=$|{re.escape(separator)})"
    n_opened, n_closed = (len(re.findall(start + cell, text)) for cell in ("'", f"'[^'\n]*'{end}"))
    if '"' not in text and n_closed == n_opened >= len(lines) / 2:
        return Dialect(separator, "'")
    return Dialect(separator, escape="\\" if re.search(rf'(?m)\\"(?!{end})(?!")', text) else None)


def _is_column_of_decimal_commas(lines: list[str]) -> bool:
    """Whether one name stands above lines such as 1,5."""
    heading, *cells = map(str.strip, lines or [""])
    is_name = not (set(heading) & set(_SEPARATORS) or is_value(heading))
    return is_name and all(parse_number(cell, ",") for cell in cells) and "," in "".join(cells)


def _find_separator(lines: list[str]) -> str:
    """The one separator that splits the lines evenly; clevercsv decides where there is none."""
    body = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    bare = re.sub(r'"[^"]*"', "0", "".join(body)).splitlines()  # a quoted cell counts as a value
    common = {}
    for separator in _SEPARATORS:
        counts = Counter(line.count(separator) for line in bare)
        if 2 * counts[0] < len(bare):
            common[separator] = len(counts) == 1
    if _is_column_of_decimal_commas(bare):
        return ";"
    if len(even := [separator for separator in common if common[separator]]) == 1:
        return even[0]
    if not common:
        words = bare[-1].split() if bare else []
        aligned = Counter(len(line.split()) for line in bare)[len(words)] > 0.8 * len(bare[1:])
        if len(words) > 1 and aligned and sum(map(is_value, words)) >= max(2, len(words) / 2):
            return " "
    if len(common) <= 1:  # if none, it is one column, or a few rows below a long title
        return next(iter(common), max(_SEPARATORS, key="".join(bare[-1:]).count))

    import clevercsv

    sample = "".join(body)[:_SAMPLE_CHARACTERS].replace("\0", "")
    found = clevercsv.Detector().detect(sample, delimiters=even or list(common))
    # Where it cannot tell, the comma is the likelier to be a part of the cells.
    return found.delimiter if found and found.delimiter else (even or list(common))[-1]
