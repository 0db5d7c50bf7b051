"""Numbers, and what every measured quantity shares."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.storage.fields import require, stored
from nearkin.tables.columns.base import Planned, Scalar, in_order
from nearkin.tables.columns.candidate import MIN_ID_ROWS, Candidate
from nearkin.tables.columns.left_out import LeftOut
from nearkin.tables.features import Role
from nearkin.tables.missing import check_finite
from nearkin.tables.names import counted, quoted
from nearkin.tables.numbers import read_numbers
from nearkin.tables.spellings import TRUTH
from nearkin.tables.table import Table


@dataclass(frozen=True)
class Quantity(Scalar):
    """A column of measurements, whose missing cells take the median."""

    def fitted(self, candidate: Candidate, values: np.ndarray) -> Planned | None:
        ordered = in_order(values)
        if not ordered.size:
            return LeftOut.because(self.name, "empty")
        if not candidate.options.use and ordered[0] == ordered[-1]:
            is_tick = len(ordered) < len(values)
            return None if is_tick else LeftOut.because(self.name, "constant")
        median = float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)
        words = self.description
        if n := len(values) - len(ordered):
            words += f"; {counted(n, 'missing cell')} filled with {self.show(median)} (median)"
        plan = replace(self, description=words, fill=median)
        return plan.scaled(ordered, candidate.options.scale), values

    def refuse(self, table: Table, odd: np.ndarray, expected: str, way_out: str = "") -> None:
        """Name the first of the rows that hold something else than in training."""
        for row in odd[:1]:
            way_out = f", leave it blank, or give {way_out}" if way_out else " or leave it blank"
            problem = f"is not {expected}, as it was in training. Correct it{way_out}."
            raise table.cell_error(self.name, row, problem)


@stored("number column")
@dataclass(frozen=True)
class Number(Quantity):
    decimal: str = "."
    unit: str = ""

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        if candidate.holds_labels or not candidate.holds(candidate.numbers):
            return None
        name, (values, _, decimal, unit) = candidate.name, candidate.numbers
        check_finite(candidate.table, name, values)
        if not candidate.options.use and not (np.floor(values) < values).any():
            if _counts_rows(ordered := in_order(values)):
                return LeftOut.because(name, "row number")
            if ordered.size and (candidate.has_id_name or candidate.column.has_leading_zeros()):
                return None
        words = f"number of {quoted(unit)}" if unit else "number"
        return cls(name, "number", words, decimal=decimal, unit=unit).fitted(candidate, values)

    def check(self) -> None:
        super().check()
        require(numbers=self.decimal in (".", ","))

    @property
    def roles(self) -> list[Role]:
        return [Role.QUANTITY]

    def _read(self, table: Table) -> np.ndarray:
        values, odd, *_ = read_numbers(table, self.name, self.decimal, self.unit)
        if odd.size:  # a column of 0 and 1 that was saved again as false and true
            levels = table.column(self.name).take(odd).levels
            values[odd] = levels.per_row([TRUTH.get(t.lower()) for t in levels.texts], float)
            expected = f"a number of {self.unit}" if self.unit else "a number"
            self.refuse(table, odd[np.isnan(values[odd])], expected)
        check_finite(table, self.name, values)
        if self.unit == "%" and abs(self.fill) > 1:
            _refuse_fractions(table, self.name, values)
        return values

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        return encoded[:, 0] * self.spread + self.centre

    def show(self, value: float) -> str:
        return f"{value:.{6 if abs(value) < 1e6 else 15}g} {self.unit}".rstrip()


def _counts_rows(ordered: np.ndarray) -> bool:
    """Whether whole numbers are all different, and too close together for that to be chance."""
    if (n := len(ordered)) < MIN_ID_ROWS or (ordered[1:] == ordered[:-1]).any():
        return False
    span = float(ordered[-1]) - float(ordered[0]) + 1
    # n draws from `span` values would all differ with probability about exp(-n^2 / (2 span)).
    return (span == n and ordered[0] in (0, 1)) or (span <= 10 * n and n * n > 2 * span * 12)


def _refuse_fractions(table: Table, name: str, values: np.ndarray) -> None:
    """A spreadsheet shows 45% but keeps 0.45, and that is what a workbook's reader gets."""
    if (np.abs(values) > 1).any() or any("%" in text for text in table.column(name).levels.texts):
        return
    for row in np.flatnonzero(values % 1 > 0)[:1]:
        problem = f"could be {values[row]:g}% or {100 * values[row]:g}%."
        raise table.cell_error(name, row, f"{problem} Write the % sign, as in training.")
