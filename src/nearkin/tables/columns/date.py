"""Dates, as a time that only grows and a calendar that comes round again."""

import re
from dataclasses import dataclass, replace

import numpy as np

from nearkin.storage.fields import require, stored
from nearkin.tables.cells import Levels
from nearkin.tables.columns.base import Planned, Tokens, in_order, one_token_each
from nearkin.tables.columns.candidate import STRAY_SHARE, Candidate
from nearkin.tables.columns.clock import round_the_circle
from nearkin.tables.columns.quantity import Quantity
from nearkin.tables.dates import date_text, find_last_year, order_option, parse_date, read_dates
from nearkin.tables.features import Role
from nearkin.tables.grams import mixed
from nearkin.tables.table import Table

YEAR = 365.2425
PERIODS = {"hour": 1, "weekday": 7, "season": YEAR}
"""The cycles of a calendar, in days."""
# Together a date's cycles then count for about as much as one standardised number.
RADIUS = 0.5
# Fewer different dates than this say nothing about a calendar.
FEWEST_DATES = 14

_DATE_NAME = re.compile(r"day|(.* )?date(time)?|date .*")
_BIRTH_NAME = re.compile(r"\b(dob|born|birth(day|date)?)\b")
_ORDERS = {True: "day first", False: "month first", None: ""}


@stored("date column")
@dataclass(frozen=True)
class Date(Quantity):
    """Its values are days since 1970."""

    day_first: bool | None = None
    last_year: int | None = None
    """See `parse_date`."""
    cycles: tuple[str, ...] = ()
    """Those of `PERIODS` that it has features for. The weekday brings the weekend with it."""

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        if candidate.holds_labels:
            return None
        numbers, serials = candidate.numbers, _are_serials(candidate)
        n_numbers = np.count_nonzero(~np.isnan(numbers.values))
        if not (serials or numbers.odd.size > n_numbers or _look_compact(candidate)):
            return None
        name, last_year = candidate.name, find_last_year(candidate.column)
        values, odd, day_first = read_dates(
            candidate.table, name, None, last_year, expected=serials
        )
        if n_numbers > numbers.odd.size and odd.size > STRAY_SHARE * len(values):
            return None
        if (strays := candidate.strays(values, odd, "date")) is None:
            return None
        words = f"date, {_ORDERS[day_first]}".removesuffix(", ")
        plan = cls(name, "date", words, strays=strays, day_first=day_first, last_year=last_year)
        if not _BIRTH_NAME.search(candidate.heading):
            plan = plan.with_cycles(_cycles(np.unique(in_order(values))))
        return plan.fitted(candidate, values)

    def with_cycles(self, cycles: tuple[str, ...]) -> "Date":
        listed = " and ".join(filter(None, [", ".join(cycles[:-1]), *cycles[-1:]]))
        words = self.description + f", with its {listed}" * bool(cycles)
        return replace(self, cycles=cycles, description=words)

    def check(self) -> None:
        super().check()
        require(dates=self.day_first in _ORDERS and set(self.cycles) <= PERIODS.keys())

    @property
    def roles(self) -> list[Role]:
        weekend = [Role.BINARY] * ("weekday" in self.cycles)
        return [Role.TIME, *[Role.CYCLIC] * (2 * len(self.cycles)), *weekend]

    @property
    def feature_names(self) -> list[str]:
        parts = [f"{cycle} {axis}" for cycle in self.cycles for axis in ("cos", "sin")]
        parts += ["weekend"] * ("weekday" in self.cycles)
        return [self.name, *(f"{self.name} ({part})" for part in parts)]

    @property
    def expected(self) -> str:
        return "a date" if self.day_first is None else f"a date ({_ORDERS[self.day_first]})"

    @property
    def way_out(self) -> str:
        if self.day_first is None:
            return super().way_out
        return f"Correct it, leave it blank, or give {order_option(not self.day_first)}"

    def parse(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        return read_dates(table, self.name, self.day_first, self.last_year, expected=True)[:2]

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """A missing date is at the centre of each cycle, and on no weekend."""
        super().write(values, out)
        for at, cycle in enumerate(self.cycles):
            turns = (np.floor(values) if cycle == "weekday" else values) / PERIODS[cycle]
            out[:, 1 + 2 * at : 3 + 2 * at] = np.nan_to_num(RADIUS * round_the_circle(turns))
        if "weekday" in self.cycles:
            out[:, -1] = (values + 3) % 7 >= 5  # 1970 began on a Thursday

    def tokens(self, values: np.ndarray) -> Tokens | None:
        """The day, and its place in the year: holidays and events are too sharp for the cycles."""
        if not self.cycles:
            return None
        numbers, codes = Levels.of(np.floor(np.nan_to_num(values, nan=self.fill)).tolist())
        days = np.array(numbers, np.int64).astype("M8[D]")
        months = days.astype("M8[M]")
        in_year = 32 * (months.astype(np.int64) % 12) + (days - months).astype(np.int64)
        keys = 2 * days.astype(np.int64), 2 * in_year + 1
        day, anniversary = (one_token_each(mixed(key.view(np.uint64))) for key in keys)
        return Tokens(day + anniversary, codes)

    def show(self, value: float) -> str:
        return date_text(value)


def _cycles(dates: np.ndarray) -> tuple[str, ...]:
    """The cycles that different ascending dates go round, and in which they differ."""
    if len(dates) < FEWEST_DATES:
        return ()
    days, span = np.unique(np.floor(dates)), dates[-1] - dates[0]
    step = np.median(np.diff(days)) if len(days) > 1 else 0
    is_monthly = len(np.unique(days.astype("M8[D]").astype("M8[M]"))) == len(days) and step > 27
    varies = {
        # Two hours may be one, in summer time and out of it.
        "hour": span > 1 and len(np.unique((dates % 1 * 1440).round())) > 2,
        "weekday": span > 7 and len(np.unique(days % 7)) > 1 and not is_monthly,
        "season": span > 0.9 * YEAR and not (is_monthly and step > 360),
    }
    return tuple(cycle for cycle in PERIODS if varies[cycle])


def _look_compact(candidate: Candidate) -> bool:
    """Whether numbers are the size of 20210131 or 20210131235959."""
    values = candidate.numbers.values
    large = np.fmax.reduce(values, initial=0) >= 1e7
    middle = np.nanquantile(values, 0.5, method="lower") if large else np.nan
    return not candidate.has_id_name and any(19e6 < middle / size < 21e6 for size in (1, 1e6))


def _are_serials(candidate: Candidate) -> bool:
    """Whether numbers are a spreadsheet's serial dates, as the heading or the other cells show."""
    if (odd := candidate.numbers.odd).size:
        cell = candidate.column.text(odd[0])
        hinted = any(np.isfinite(parse_date(cell, day_first)) for day_first in (True, False))
    else:
        hinted = bool(_DATE_NAME.fullmatch(candidate.heading))
    return hinted and not read_dates(candidate.table, candidate.name, expected=True).odd.size
