"""Dates, with or without a time of day."""

import re
from dataclasses import dataclass

import numpy as np

from nearkin.storage.fields import require, stored
from nearkin.tables.columns.base import Planned
from nearkin.tables.columns.candidate import Candidate
from nearkin.tables.columns.number import Quantity
from nearkin.tables.dates import date_text, order_option, parse_date, read_dates
from nearkin.tables.features import Role
from nearkin.tables.table import Table

_DATE_NAME = re.compile(r"day|(.* )?date(time)?|date .*")
_ORDERS = {True: "day first", False: "month first", None: ""}


@stored("date column")
@dataclass(frozen=True)
class Date(Quantity):
    """Its values are days since 1970."""

    day_first: bool | None = None

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        if candidate.holds_labels:
            return None
        numbers, serials = candidate.numbers, _are_serials(candidate)
        if not serials and numbers.odd.size <= np.count_nonzero(~np.isnan(numbers.values)):
            return None
        dates = read_dates(candidate.table, candidate.name, expected=serials)
        if not candidate.holds(dates):
            return None
        words = f"date, {_ORDERS[dates.day_first]}".removesuffix(", ")
        plan = cls(candidate.name, "date", words, day_first=dates.day_first)
        return plan.fitted(candidate, dates.values)

    def check(self) -> None:
        super().check()
        require(dates=self.day_first in (True, False, None))

    @property
    def roles(self) -> list[Role]:
        return [Role.TIME]

    def _read(self, table: Table) -> np.ndarray:
        values, odd, _ = read_dates(table, self.name, self.day_first, expected=True)
        if self.day_first is None:
            self.refuse(table, odd, "a date")
        else:
            expected = f"a date ({_ORDERS[self.day_first]})"
            self.refuse(table, odd, expected, order_option(not self.day_first))
        return values

    def show(self, value: float) -> str:
        return date_text(value)


def _are_serials(candidate: Candidate) -> bool:
    """Whether numbers are a spreadsheet's serial dates, as the heading or the other cells show."""
    if (odd := candidate.numbers.odd).size:
        cell = candidate.column.text(odd[0])
        hinted = any(np.isfinite(parse_date(cell, day_first)) for day_first in (True, False))
    else:
        hinted = bool(_DATE_NAME.fullmatch(candidate.heading))
    return hinted and not read_dates(candidate.table, candidate.name, expected=True).odd.size
