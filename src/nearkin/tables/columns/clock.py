"""Times of day, which go round the clock, and durations, which do not."""

import re
from dataclasses import dataclass, replace

import numpy as np

from nearkin.storage.fields import stored
from nearkin.tables.cells import Typed
from nearkin.tables.clocks import DAY, clock_text, duration_text, parse_clock, parse_duration
from nearkin.tables.columns.base import Planned
from nearkin.tables.columns.candidate import Candidate
from nearkin.tables.columns.quantity import Quantity
from nearkin.tables.features import Role
from nearkin.tables.numbers import read_numbers, spread_over_rows
from nearkin.tables.table import Table

_DURATION_NAME = re.compile(r"\b(duration|length|elapsed|runtime|lap|pace|spent|taken|delay)\b")
_DAY_AFTER = re.compile(r" \d\d? [A-Z][a-z]{2}$")  # as timetables have it: 01:10 22 Mar


def round_the_circle(turns: np.ndarray) -> np.ndarray:
    """(rows, 2) the cosine and sine of fractions of a turn."""
    angles = 2 * np.pi * (turns % 1)
    return np.column_stack([np.cos(angles), np.sin(angles)])


@stored("duration column")
@dataclass(frozen=True)
class Duration(Quantity):
    """Its values are seconds."""

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        if candidate.holds_labels or not candidate.numbers.odd.size:
            return None
        values, odd = cls._parse_texts(candidate.table, candidate.name)
        if odd.size >= candidate.numbers.odd.size:
            return None
        if (strays := candidate.strays(values, odd, "duration")) is None:
            return None
        return cls(candidate.name, "duration", "duration", strays=strays).fitted(candidate, values)

    @classmethod
    def _parse_texts(cls, table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
        levels = table.column(name).levels
        seconds = [0 if text == "0" else parse_duration(text) for text in levels.texts]
        return spread_over_rows(levels, seconds)

    def parse(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(table.column(self.name), Typed):  # a frame's own durations come as seconds
            return read_numbers(table, self.name)[:2]
        return self._parse_texts(table, self.name)

    def show(self, value: float) -> str:
        return duration_text(value)


@stored("time-of-day column")
@dataclass(frozen=True)
class TimeOfDay(Quantity):
    """Its values are seconds since midnight."""

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        if candidate.holds_labels or not candidate.numbers.odd.size:
            return None
        if _DURATION_NAME.search(candidate.heading):
            return None
        plan = cls(candidate.name, "time of day", "time of day, round the clock")
        values, odd = plan.parse(candidate.table)
        if np.isnan(values).all():
            return None
        others = candidate.column.take(odd).levels.texts
        if any(parse_duration(text) > 0 for text in others):  # 25:10 makes 3:45 a duration
            return None
        if (strays := candidate.strays(values, odd, plan.kind)) is None:
            return None
        return replace(plan, strays=strays).fitted(candidate, values)

    @property
    def roles(self) -> list[Role]:
        return [Role.CYCLIC] * 2

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} (cos)", f"{self.name} (sin)"]

    def parse(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        levels = table.column(self.name).levels
        return spread_over_rows(levels, [parse_clock(_DAY_AFTER.sub("", t)) for t in levels.texts])

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        out[:] = round_the_circle(np.where(np.isnan(values), self.fill, values) / DAY)

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        seconds = np.arctan2(encoded[:, 1], encoded[:, 0]) / (2 * np.pi) * DAY
        return np.array(list(map(self.show, seconds)), object)

    def show(self, value: float) -> str:
        return clock_text(value)
