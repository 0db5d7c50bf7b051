"""Dates and times as people type them, read as days since 1970. A time without a zone is UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nearkin.errors import on_command_line, option
from nearkin.tables.cells import Levels, Typed
from nearkin.tables.numbers import is_missing
from nearkin.tables.table import Table

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)

# A spreadsheet shows a date that lost its format as days since the end of 1899. Only those from
# 1927 to 2091 are taken for one: a smaller number is more likely a year, or a slip.
_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?")
_SERIAL_OF_EPOCH = 25_569

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_SHAPES = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ("%Y %m %d",),
    r"\d{4}-\d\d": ("%Y %m",),
    r"\d\d?[-/.]\d\d?[-/.]\d{4}": ("{} %Y",),
    r"\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d": ("{} %y",),
    rf"\d\d?\.?[- /]?{_MONTH}[- /,]*(?:\d\d){{1,2}}": ("%d %b %Y", "%d %b %y"),
    rf"{_MONTH}[- /]\d\d?[- /,]+\d{{4}}": ("%b %d %Y",),
    rf"{_MONTH}[- ]\d{{4}}": ("%b %Y",),
}
_FORMATS = list(_SHAPES.values())
_DATE = re.compile(
    "(?:" + "|".join(f"({shape})" for shape in _SHAPES) + ")"
    r"(?:,?[T ](?P<clock>\d\d?:\d\d[\d:.,]*) ?(?P<half>[ap]m)? ?"
    r"(?:utc|gmt|z)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)


class Dates(NamedTuple):
    values: np.ndarray  # days since 1970; NaN for a missing or an odd cell
    odd: np.ndarray  # the rows that hold something else
    day_first: bool | None = None  # None where the spelling leaves no choice


def parse_date(text: str, day_first: bool) -> float:
    """Days since 1970, or NaN if the cell is not a date."""
    if not (match := _DATE.fullmatch(text)):
        return np.nan
    *shapes, clock, half, zone = match.groups("")
    spelt = max(shapes)
    if (day := _parse_day(spelt, _FORMATS[shapes.index(spelt)], day_first)) is None:
        return np.nan
    try:
        moment = time.fromisoformat(("0" * (clock[1] == ":") + clock + zone) if clock else "00:00")
    except ValueError:
        return np.nan
    if half:
        moment = moment.replace(hour=moment.hour % 12 + 12 * (half.lower() == "pm"))
    return (datetime.combine(day, moment, moment.tzinfo or UTC) - _EPOCH) / _DAY


@lru_cache(maxsize=2**16)  # strptime is slow, and many times share a day
def _parse_day(text: str, formats: tuple[str, ...], day_first: bool) -> date | None:
    parts = [part if part.isdigit() else part[:3] for part in re.findall(r"\d+|[A-Za-z]+", text)]
    for spelling in formats:
        with suppress(ValueError):
            spelling = spelling.format("%d %m" if day_first else "%m %d")
            return datetime.strptime(" ".join(parts), spelling).date()
    return None


def order_option(day_first: bool) -> str:
    """The option of `read_table` that says in which order a day and a month come."""
    if on_command_line() and not day_first:
        return option("month_first", True)
    return option("day_first", day_first)


def date_text(days: float) -> str:
    return str(np.datetime_as_string(np.datetime64(round(days * 86400), "s"), unit="auto"))


def read_dates(
    table: Table, name: str, day_first: bool | None = None, *, expected: bool = False
) -> Dates:
    """A column as dates. `day_first` is the order that it was fitted with, if it had one.

    A spreadsheet's serial numbers count among other dates, or alone if dates are `expected`.
    """
    column = table.column(name)
    if isinstance(column, Typed) and column.cells.dtype.kind == "M":
        since = column.cells.astype("datetime64[us]") - np.datetime64(0, "us")
        return Dates(since / np.timedelta64(1, "D"), np.empty(0, np.intp))

    levels = column.levels
    known = day_first if column.style.day_first is None else column.style.day_first
    first = _read(levels, known is not False, expected)
    if not any(re.match(r"\d\d?[-/.]\d", text) for text in levels.texts):
        return first._replace(day_first=None)
    if known is not None:
        return first
    second = _read(levels, False, expected)
    if first.odd.size != second.odd.size:
        return min(first, second, key=lambda dates: dates.odd.size)
    for row in np.flatnonzero(np.abs(first.values - second.values) > 0)[:1]:
        # With points the day always comes first. A column of other text is not worth a question.
        if "." not in column.text(row)[:3] and 2 * first.odd.size < len(column):
            raise table.cell_error(
                name,
                row,
                f"could be {date_text(first.values[row])} or {date_text(second.values[row])}. "
                f"Say which with {order_option(True)} or {order_option(False)}, or write dates as "
                "2024-12-31.",
            )
    return first


def _read(levels: Levels, day_first: bool, expected: bool) -> Dates:
    days = np.array([parse_date(text, day_first) for text in levels.texts], float)
    if expected or not np.isnan(days).all():
        for at in np.flatnonzero(np.isnan(days)):
            if _SERIAL.fullmatch(text := levels.texts[at]):
                days[at] = float(text.replace(",", ".")) - _SERIAL_OF_EPOCH
    values = days[levels.codes]
    missing = levels.per_row(list(map(is_missing, levels.texts)), bool)
    return Dates(values, np.flatnonzero(np.isnan(values) & ~missing), day_first)
