"""A time in several columns: a date and a time of day, or a year, a month and a day."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.storage.fields import require, stored
from nearkin.tables.clocks import DAY
from nearkin.tables.columns.base import ColumnPlan, Scalar
from nearkin.tables.columns.category import Labels
from nearkin.tables.columns.clock import TimeOfDay
from nearkin.tables.columns.date import YEAR, Date
from nearkin.tables.columns.number import Number
from nearkin.tables.dates import parse_date
from nearkin.tables.names import heading_words, listed
from nearkin.tables.table import Table

_PARTS = {
    "year": ("year", "yr"),
    "month": ("month", "mon", "mnth", "mo"),
    "day": ("day", "dy", "day of month"),
    "hour": ("hour", "hr"),
    "minute": ("minute",),
}
_DAYS = {"clock": 1 / DAY, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}


@stored("split date column")
@dataclass(frozen=True)
class SplitDate(Date):
    """It takes the place of the date or the year. The other parts keep their own features."""

    parts: tuple[tuple[str, ColumnPlan], ...] = ()
    """What each column holds: "date", "clock", or one of `_PARTS`."""

    @classmethod
    def join(cls, plans: list[ColumnPlan], scale: bool) -> list[ColumnPlan]:
        named = {heading_words(plan.name): plan for plan in plans if plan.used}
        dates = [plan for plan in plans if isinstance(plan, Date)]
        joined: list[ColumnPlan] = []
        for date in dates:
            words = heading_words(date.name)
            hinted = [words.replace("date", "time"), *["time"] * (len(dates) == 1)]
            clocks = [plan for name in hinted if isinstance(plan := named.get(name), TimeOfDay)]
            if clocks and "hour" not in date.cycles and date.fill % 0.5 == 0:
                words = f"{date.description}; at the time in {listed([clocks[0].name])}"
                parts = ("date", date), ("clock", clocks[0])
                joined.append(replace(cls(**vars(date), parts=parts), description=words))
        for words, year in named.items():
            stem, _, last = words.rpartition(" ")
            if last in _PARTS["year"] and type(year) is Number and 1000 <= year.fill <= 2200:
                joined += cls._of_year(year, _other_parts(named, stem), scale)
        return joined

    @staticmethod
    def may_hold(name: str) -> bool:
        """Whether a heading is one that a part can have."""
        words = {"date", "time"}.union(*_PARTS.values())
        return not words.isdisjoint(heading_words(name).split())

    @classmethod
    def _of_year(cls, year: Number, parts: dict[str, ColumnPlan], scale: bool) -> list[ColumnPlan]:
        if "day" not in parts:  # a year and a month are more often an age, or when it was built
            return []
        words = f"date, made with {listed([plan.name for plan in parts.values()])}"
        plan = cls(year.name, "date", words, parts=(("year", year), *parts.items()))
        plan = replace(plan, fill=round((year.fill + 0.5 - 1970) * YEAR))
        if scale:
            spread = YEAR * np.hypot(year.spread, 12**-0.5)  # that of a day within its year
            plan = replace(plan, centre=(year.centre + 0.5 - 1970) * YEAR, spread=float(spread))
        return [plan.with_cycles(("weekday", "season"))]

    def check(self) -> None:
        super().check()
        require(parts=self.parts and all(isinstance(p, ColumnPlan) for _, p in self.parts))

    @property
    def notices(self) -> list[str]:
        return self.parts[0][1].notices

    def unseen(self, table: Table) -> np.ndarray:
        return self.parts[0][1].unseen(table)

    def read(self, table: Table) -> np.ndarray:
        values = {part: _numbers(plan, table) for part, plan in self.parts}
        if (days := values.pop("date", None)) is None:
            months = 12 * (values.pop("year") - 1970) + np.nan_to_num(values.pop("month") - 1)
            first = np.nan_to_num(months).clip(-1e5, 1e5).astype("M8[M]").astype("M8[D]")
            days = np.where(np.isnan(months), np.nan, first.astype(float) - 1)
            values["day"] = np.nan_to_num(values["day"], nan=1)
        within = sum(np.nan_to_num(values[part]) * _DAYS[part] for part in values)
        return days + np.clip(within, -YEAR, YEAR)


def _other_parts(named: dict[str, ColumnPlan], stem: str) -> dict[str, ColumnPlan]:
    """The month, the day and so on under the same heading, as far as they go without a gap."""
    parts = {}
    for part, most in [("month", 12), ("day", 31), ("hour", 24), ("minute", 60)]:
        found = (named.get(f"{stem} {word}".strip()) for word in _PARTS[part])
        plan = next(filter(None, found), None)
        is_number = isinstance(plan, Scalar) and type(plan) is Number and 0 <= plan.fill <= most
        in_words = isinstance(plan, Labels) and part == "month" and _months(plan).all()
        if plan is None or not (is_number or in_words):
            break
        parts[part] = plan
    return parts


def _numbers(plan: ColumnPlan, table: Table) -> np.ndarray:
    values = plan.read(table)
    if isinstance(plan, Labels):
        return np.r_[_months(plan), np.nan][np.nan_to_num(values, nan=-1).astype(int)]
    return values


def _months(plan: Labels) -> np.ndarray:
    """From 1 to 12 for each level that is a month's name or number, and otherwise 0."""
    days = np.array([parse_date(f"1-{level}-1970", True) for level in plan.levels])
    return np.nan_to_num((days + 15) // (YEAR / 12) + 1)
