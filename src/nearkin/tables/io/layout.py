"""Where the table starts among a file's first rows, and whether it has a header."""

import math
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from nearkin.errors import option
from nearkin.tables.cells import Style
from nearkin.tables.dates import parse_date
from nearkin.tables.io.options import Options
from nearkin.tables.limits import MAX_COLUMNS, check_limit
from nearkin.tables.names import distinct_names, loose_name, positional_names, quoted
from nearkin.tables.numbers import are_ticks, is_missing, parse_number

SAMPLE_ROWS = 100
# This many rows may stand above the header, and this many (units, say) between it and the data.
_MAX_TITLE_ROWS = 40
_MAX_UNIT_ROWS = 2
# A decimal mark is the file's if this share of the evidence is for it; else each column decides.
_CLEAR_SHARE = 0.9


class Record(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, at: int) -> str:
        return self.cells[at] if at < len(self.cells) else ""

    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def extent(self) -> int:
        """How many cells it has up to the last one that is filled."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)


class Layout(NamedTuple):
    names: list[str]
    named: bool
    first_line: int  # of the data
    min_cells: int  # a row with fewer is short
    line_word: str
    is_bare: bool = False  # the format allows no comments, totals or notes among the rows


def is_value(text: str) -> bool:
    """Whether a cell is a number or a date, in any spelling."""
    if parse_number(text, ".") or parse_number(text, ","):
        return True
    return not (math.isnan(parse_date(text, True)) and math.isnan(parse_date(text, False)))


def probed_columns(width: int) -> list[int]:
    """The columns worth a look: a wide table shows its nature at both ends."""
    return [at for at in range(width) if at < 20 or at >= width - 10]


def skipped(record: Record, line_word: str, what: str, n_more: int = 0) -> str:
    more = f" and {n_more:,} more" if n_more else ""
    text = quoted(", ".join(filter(None, record.cells)))
    return f"skipped {line_word} {record.line}{more}, {what}: {text}"


def find_style(rows: list[Record], options: Options, separator: str | None = None) -> Style:
    """How the rows spell numbers. 1,5 proves a decimal comma, whereas 1,500 proves nothing."""
    cells: set[str] = set()
    for at in probed_columns(len(rows[-1].cells)):
        counts = Counter(cell for row in rows if (cell := row.cell(at))[:1] in "+-(.,0123456789")
        if separator != "," or not are_ticks(counts, counts.values()):
            cells.update(row.cell(at) for row in rows)
    proofs = Counter(
        "." if point else ","
        for cell in cells
        if ("," in cell or "." in cell)
        and (point := bool(parse_number(cell, "."))) != bool(parse_number(cell, ","))
    )
    proven = [mark for mark, count in proofs.items() if count > _CLEAR_SHARE * proofs.total()]
    if separator == "," and not proofs[","]:
        proven = ["."]
    doubtful = ".," if separator == ";" or proofs[","] else ","
    return Style(options.decimal or next(iter(proven), None), options.day_first, doubtful)


def find_layout(rows: list[Record], options: Options, notices: list[str], line_word: str) -> Layout:
    """The layout of a table whose first rows, without the blank ones, are `rows`."""
    check_limit(max(len(row.cells) for row in rows), MAX_COLUMNS, "columns")
    head = _Head(rows)
    at = None if options.header is False else head.find_header(options)
    start = head.first_data_row() if at is None else at
    header = [] if at is None else head.headings(rows[at])
    if at and (joined := _joined(rows[at - 1], Record(rows[at].line, header), options, lower=True)):
        header, start = joined, start - 1
    if start:
        notices.append(skipped(rows[0], line_word, "above the table", start - 1))
    if at is None:
        names = positional_names(head.width)
        least = max(row.extent() for row in rows if len(row.cells) == head.width)
        return Layout(names, False, rows[start].line, least, line_word)

    if not options.header and not options.like and any(map(is_value, header)):
        way_out = option("header", False)
        notices.append(f"took {line_word} {rows[at].line} as the header; if not, give {way_out}")
    last_head_row = min(at + _MAX_UNIT_ROWS, len(rows) - 2)
    while at < last_head_row and head.is_units(at + 1):
        at += 1
        if joined := _joined(Record(rows[at - 1].line, header), rows[at], options):
            header = joined
        else:
            notices.append(skipped(rows[at], line_word, "a second row of headings"))
    breaks = sum(cell.count("\n") for cell in rows[at].cells) if line_word == "line" else 0
    names = distinct_names([" ".join(heading.split()) for heading in header])
    return Layout(names, True, rows[at].line + breaks + 1, Record(0, header).extent(), line_word)


def _joined(top: Record, below: Record, options: Options, lower: bool = False) -> list[str] | None:
    """Names made of two rows, if the header alone leaves columns nameless or alike.

    The header is the `lower` row or else the top one. A top heading spans the blanks to its right.
    """
    header = (below if lower else top).cells
    is_title = top.extent() == 1 or top.cell(0).startswith("#") or below.line > top.line + 1
    is_known = set(options.like or ()) >= set(distinct_names(header))
    if is_title or is_known or top.extent() > len(header):
        return None
    names, group = [], ""
    for at in range(len(header)):
        group = top.cell(at) or (group if below.cell(at) else "")
        names.append(" ".join(dict.fromkeys(filter(None, (group, below.cell(at))))))
    return names if len(set(names) - {""}) > len(set(header) - {""}) else None


class _Head:
    """A file's first rows. The later ones are surely data, and show what data looks like."""

    def __init__(self, rows: list[Record]) -> None:
        self.rows = rows
        self.body = rows[len(rows) // 2 :]
        widths = Counter(len(row.cells) for row in rows[len(rows) // 3 :])
        self.width = max(widths, key=lambda width: (widths[width] * width, width))
        self.body = [row for row in self.body if len(row.cells) == self.width] or self.body
        self.extent = sorted(row.extent() for row in self.body)[len(self.body) // 2]
        self.value_columns = [at for at in probed_columns(self.width) if self._holds_values(at)]

    def find_header(self, options: Options) -> int | None:
        rows = self.rows[:_MAX_TITLE_ROWS]
        if known := {loose_name(name) for name in options.like or () if not is_value(name)}:
            for at, row in enumerate(rows):
                n_known = len(known.intersection(map(loose_name, row.cells)))
                if 2 * n_known > min(len(known), max(row.n_filled(), self.extent)):
                    return at

        candidates = [at for at in range(len(rows)) if self._heads_values(at)]
        if candidates:
            return max(candidates, key=self._merit)
        at = next((at for at, row in enumerate(rows) if self._is_full(row)), 0)
        if options.header or self._numbers_columns(at):
            return at
        # Words alone cannot show that a header is there but misspelt. So one is expected, unless
        # the earlier table had none or values show the layout.
        like = set(options.like or ()) - {options.target}
        may_head = not like or not (
            self.value_columns or like <= {*positional_names(len(like) + 1)}
        )
        return at if may_head and self._heads_text(at) else None

    def first_data_row(self) -> int:
        """Without a header, only comments and lone words above a wider table are skipped."""
        for at, row in enumerate(self.rows):
            lone = row.extent() == 1 and self.extent > (2 if len(row.cells) > 1 else 1)
            comment = row.cells[0].startswith("# ")
            if not comment and not (lone and not is_value(row.cells[0])):
                return at
        return 0

    def headings(self, row: Record) -> list[str]:
        """A header row's cells, one for each column."""
        cells = list(row.cells)
        if cells[0] == "#" and len(cells) == self.width + 1:  # as numpy.savetxt writes it
            del cells[0]
        cells[0] = cells[0].removeprefix("# ")
        if 1 < len(cells) == self.width - 1 and self.extent == self.width and self._names_rows():
            return ["row names", *cells]  # as R writes it
        if self.extent > len(cells):
            return cells  # the rows are too long, and will be told so
        extent = Record(0, cells).extent()
        return cells[:extent] + [""] * (self.width - extent)

    def is_units(self, at: int) -> bool:
        """Whether a row has units, or dashes for none, in the columns of values."""
        row = self.rows[at]
        n_words, n_values = self._votes(row)
        n_dashes = sum(row.cell(column) == "-" for column in self.value_columns)
        if n_words + n_dashes == row.n_filled():
            return True
        return n_values == 0 and n_words >= 2 and not self._recurring(at)

    def _holds_values(self, at: int) -> bool:
        cells = [row.cell(at) for row in self.body[-20:] if not is_missing(row.cell(at))]
        return 2 * sum(map(is_value, cells)) >= len(cells) > 0

    def _votes(self, row: Record) -> tuple[int, int]:
        """How many words and how many values a row has in the columns of values."""
        cells = [row.cell(at) for at in self.value_columns if not is_missing(row.cell(at))]
        n_values = sum(map(is_value, cells))
        return len(cells) - n_values, n_values

    def _is_full(self, row: Record) -> bool:
        return 2 * row.extent() > self.extent and not row.cells[0].startswith("# ")

    def _is_wordy(self, row: Record) -> bool:
        n_words, n_values = self._votes(row)
        return n_words >= max(1, n_values)

    def _heads_values(self, at: int) -> bool:
        """Whether a row has words where the data has values, and no data stands above it."""
        row = self.rows[at]
        if 2 * row.extent() <= self.extent or not self._is_wordy(row):
            return False
        after_gap = row.line > self.rows[at - 1].line + 1 and self._votes(row)[0] > 1

        def is_title(above: Record) -> bool:
            if (
                above.n_filled() == 1 < self.extent
                or above.cells[0].startswith("#")
                or self._is_wordy(above)
            ):
                return True
            is_thin = above.n_filled() < min(row.n_filled(), self.extent)
            return not is_value(above.cells[0]) and (is_thin or after_gap)

        return all(map(is_title, self.rows[:at]))

    def _merit(self, at: int) -> tuple[int, bool, bool]:
        """The header names the most columns, and is neither a comment nor set off by a gap."""
        row = self.rows[at]
        n_names = len(set(row.cells) - {""}) if row.extent() <= self.width else 0
        adjoins = any(below.line == row.line + 1 for below in self.rows[at + 1 : at + 2])
        return n_names, not row.cells[0].startswith("# "), adjoins

    def _recurring(self, at: int) -> set[int]:
        """The columns in which a row's word comes again further down."""
        row = self.rows[at]
        others = [below for below in self.rows[at + 1 :] if below.cells != row.cells]
        return {
            column
            for column in probed_columns(len(row.cells))
            if (cell := row.cells[column]) not in ("", "-")
            and not is_value(cell)
            and any(below.cell(column) == cell for below in others)
        }

    def _heads_text(self, at: int) -> bool:
        """Whether a row is all words, which are mostly new to the columns that repeat theirs."""
        below, recurring = self.rows[at + 1 :], self._recurring(at)
        repeating = {
            column
            for column in probed_columns(self.width)
            if len({row.cell(column) for row in below}) <= len(below) / 2
        }
        is_new = not recurring or len(repeating - recurring) > len(recurring)
        return is_new and not any(map(is_value, self.rows[at].cells))

    def _numbers_columns(self, at: int) -> bool:
        """Whether a row counts its columns (0, 1, 2; years; wavelengths) as no other row does."""

        def steps(row: Record) -> list[float]:
            cells = (row.cell(column) for column in probed_columns(self.width)[:20])
            values = [number[0] for cell in cells if (number := parse_number(cell, "."))]
            return [after - before for before, after in pairwise(values)]

        def rises(row: Record) -> bool:
            return min(steps(row), default=0) > 0

        row, below = self.rows[at], self.rows[at + 1 :]
        if not (below and rises(row)) or self._recurring(at):
            return False
        if len(steps(row)) >= 7:
            return not any(map(rises, below))
        first = next(cell for cell in row.cells if is_value(cell))
        has_words = not all(map(is_value, row.cells))
        counts = len(steps(row)) >= 2 and len(below) >= 5 and (first == "0" or has_words)
        is_year = len(first) == 4 and "1900" <= first <= "2100"
        by_ones = [set(steps(other)) == {1} for other in (row, *below)]
        return (counts or is_year) and by_ones[0] and 4 * sum(by_ones[1:]) < len(below)

    def _names_rows(self) -> bool:
        """Whether the first column counts the rows or names each of them."""
        cells = [row.cells[0] for row in self.body]
        if all(cell.isdecimal() and len(cell) < 10 for cell in cells):
            return all(int(before) < int(after) for before, after in pairwise(cells))
        return 0 not in self.value_columns and len(set(cells)) == len(cells)
