"""Dates and times as people type them, read as days since 1970. A time without a zone is UTC."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from nearkin.errors import on_command_line, option
from nearkin.tables.cells import Column, Typed
from nearkin.tables.clocks import DAY, parse_clock
from nearkin.tables.numbers import spread_over_rows
from nearkin.tables.table import Table

_EPOCH = date(1970, 1, 1)

# A spreadsheet shows a date that lost its format as days since the end of 1899. Only those from
# 1927 to 2091 are taken for one: a smaller number is more likely a year, or a slip.
_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?")
_SERIAL_OF_EPOCH = 25_569
_DAYS_TO_1904 = 1462

# Whole names and their usual short forms, in the languages whose first three letters agree.
_MONTH_NAMES = re.compile(
    r"jan(uary?|uari|vier|v|eiro)?|feb(ruary?|ruari|r|rero|braio)?|mar(ch|s|zo|z|ts)?|"
    r"apr(ile?)?|mayo?|jun([ei]|io|ho)?|jul([yi]|io|ho)?|aug(ust(i|us)?)?|"
    r"sep(t|tember|tembre|tiembre)?|oct(ober|obre|ubre)?|nov(ember|embr[eo]|iembre)?|dec(ember)?",
    re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,7}\.?"
_TH = r"(?:st|nd|rd|th)?"
_SHAPES = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d{6}": "ymd",
    r"\d{4}-\d\d": "ym",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d": "dmy or mdy",
    rf"\d\d?{_TH}\.?[- /]?{_MONTH}[- /,]*(?:\d\d){{1,2}}": "dmy",
    rf"{_MONTH}[- /]\d\d?{_TH}[- /,]+\d{{4}}": "mdy",
    rf"{_MONTH}[- ]\d{{4}}": "my",
}
_ORDERS = list(_SHAPES.values())
# Where a name has several meanings, this is the commonest: a wrong one moves a whole column alike.
_ZONES = {
    "utc gmt z wet": 0, "bst cet west wat": 1, "cest eet sast cat": 2, "eest msk eat": 3,
    "gst": 4, "pkt": 5, "ist": 5.5, "ict wib": 7, "hkt sgt awst pht": 8, "jst kst": 9,
    "acst": 9.5, "aest": 10, "acdt": 10.5, "aedt": 11, "nzst": 12, "nzdt": 13, "brt art adt": -3,
    "edt ast": -4, "est cdt": -5, "cst mdt": -6, "mst pdt": -7, "pst akdt": -8, "akst": -9,
    "hst": -10,
}  # fmt: skip
_HOURS_AHEAD = {name: hours for names, hours in _ZONES.items() for name in names.split()}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    "(?:" + "|".join(f"({shape})" for shape in _SHAPES) + ")"
    r"(?:(?:,?[T ]|(?<=\d{8}))(?:at )?"
    r"(\d\d?:\d\d[\d:.,]*(?: ?[ap]\.?m\.?)?|(?<=\d{8}|.{7}T)\d{6}) ?"
    rf"({'|'.join(_HOURS_AHEAD)}|[a-z]+/[a-z_/]+)?([-+]\d\d?(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(r"(?!\d{3})\d\d?[-/. ]?(?:\d\d?[-/.]|[^\W\d]+\W*)(\d\d)\b")


class Dates(NamedTuple):
    values: np.ndarray  # days since 1970; NaN for a missing or an odd cell
    odd: np.ndarray  # the rows that hold something else
    day_first: bool | None = None  # None where the spelling leaves no choice


def parse_date(text: str, day_first: bool, last_year: int | None = 2049) -> float:
    """Days since 1970, or NaN if the cell is not a date.

    A year of two digits is the latest such up to `last_year`. None reads as model files of format 1
    do: up to 2068, and with any word that starts like a month.
    """
    if not (match := _DATE.fullmatch(text)):
        return math.nan
    *shapes, clock, zone, offset = match.groups("")
    spelt = max(shapes)
    order = _ORDERS[shapes.index(spelt)].split(" or ")[0 if day_first else -1]
    if (day := _parse_day(spelt, order, last_year)) is None:
        return math.nan
    if clock.isdigit():
        clock = f"{clock[:2]}:{clock[2:4]}:{clock[4:]}"
    seconds = parse_clock(clock) if clock else 0
    if zone or offset:
        seconds -= _seconds_ahead(day, seconds, zone, offset)
    return (DAY * (day - _EPOCH).days + seconds) / DAY


@lru_cache(maxsize=2**16)  # many times share a day
def _parse_day(text: str, order: str, last_year: int | None) -> date | None:
    parts = re.findall(r"\d+|[^\W\d]{3,}", re.sub(rf"(?<=\d){_TH}", "", text))
    if len(parts) == 1:
        parts = [text[:4], text[4:6], text[6:]]
    part = {"d": "1"} | dict(zip(order, parts, strict=False))
    with suppress(ValueError, KeyError):
        year, month = int(part["y"]), part["m"]
        if len(part["y"]) == 2:
            year = (last := last_year or 2068) - (last - year) % 100
        if month.isdigit():
            return date(year, int(month), int(part["d"]))
        if last_year is None or _MONTH_NAMES.fullmatch(month):
            return date(year, _MONTH.index(month[:3].lower()) // 4 + 1, int(part["d"]))
    return None


def _seconds_ahead(day: date, seconds: float, zone: str, offset: str) -> float:
    if offset:
        hours, minutes = re.findall(r"(\d\d?):?(\d\d)?$", offset)[0]
        return (-60 if offset[0] == "-" else 60) * (60 * int(hours) + int(minutes or 0))
    if "/" not in zone:
        return 3600 * _HOURS_AHEAD[zone.lower()]
    with suppress(KeyError, ValueError, OSError, OverflowError):
        local = datetime(day.year, day.month, day.day) + timedelta(seconds=seconds)
        return (local.replace(tzinfo=UTC) - local.replace(tzinfo=ZoneInfo(zone))).total_seconds()
    return math.nan


def order_option(day_first: bool) -> str:
    """The option of `read_table` that says in which order a day and a month come."""
    if on_command_line() and not day_first:
        return option("month_first", True)
    return option("day_first", day_first)


def date_text(days: float) -> str:
    return str(np.datetime_as_string(np.datetime64(round(days * DAY), "s"), unit="auto"))


def find_last_year(column: Column) -> int:
    """The end of the century that keeps a column's two-digit years closest together.

    Its latest year is before 2050: 68, 69 and 75 are all in the last century.
    """
    texts = [] if isinstance(column, Typed) else column.levels.texts
    short = map(_SHORT_YEAR.match, texts)
    years = np.unique([2049 - (2049 - int(match[1])) % 100 for match in short if match])
    if not years.size:
        return 2049
    gaps = np.diff(years, append=years[0] + 100)
    at = min(np.flatnonzero(gaps == gaps.max()), key=lambda at: abs(years[at] - 2030))
    return int(years[at] + gaps[at] // 2)


def read_dates(
    table: Table,
    name: str,
    day_first: bool | None = None,
    last_year: int | None = 2049,
    *,
    expected: bool = False,
) -> Dates:
    """A column as dates. `day_first` is the order that it was fitted with, if it had one.

    A spreadsheet's serial numbers count among other dates, or alone if dates are `expected`.
    """
    column = table.column(name)
    if isinstance(column, Typed) and column.cells.dtype.kind == "M":
        since = column.cells.astype("datetime64[us]") - np.datetime64(0, "us")
        return Dates(since / np.timedelta64(1, "D"), np.empty(0, np.intp))

    known = day_first if column.style.day_first is None else column.style.day_first
    first = _read(column, known is not False, last_year, expected)
    if not any(re.match(r"([^\W\d]+,? )?\d\d?[-/.]\d", text) for text in column.levels.texts):
        return first._replace(day_first=None)
    if known is not None:
        return first
    second = _read(column, False, last_year, expected)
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


def _read(column: Column, day_first: bool, last_year: int | None, expected: bool) -> Dates:
    texts = column.levels.texts
    days = np.array([parse_date(text, day_first, last_year) for text in texts], float)
    if expected or not np.isnan(days).all():
        start = _SERIAL_OF_EPOCH - _DAYS_TO_1904 * column.style.epoch_1904
        for at in np.flatnonzero(np.isnan(days)):
            if _SERIAL.fullmatch(texts[at]):
                days[at] = float(texts[at].replace(",", ".")) - start
            elif last_year is None:  # a workbook's times of day were once read as on its first day
                days[at] = parse_date(f"1899-12-31 {texts[at]}", True)
    return Dates(*spread_over_rows(column.levels, days), day_first)
