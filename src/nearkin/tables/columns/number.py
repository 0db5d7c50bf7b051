"""Numbers."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from nearkin.errors import option
from nearkin.storage.fields import require, stored
from nearkin.tables.cells import Levels
from nearkin.tables.columns.base import ColumnPlan, Planned, Tokens, in_order, one_token_each
from nearkin.tables.columns.candidate import MIN_ID_ROWS, Candidate
from nearkin.tables.columns.left_out import LeftOut
from nearkin.tables.columns.quantity import Quantity
from nearkin.tables.grams import mixed
from nearkin.tables.missing import check_finite, find_codes
from nearkin.tables.names import listed, quoted
from nearkin.tables.numbers import read_numbers
from nearkin.tables.spellings import TRUTH
from nearkin.tables.table import Table

# Whole numbers are serial if chance would repeat this many, and this many more for each that does.
CHANCE_REPEATS, CHANCE_PER_REPEAT = 12, 4
# Crowding is judged among this many numbers at a time, so that gaps between runs do not count.
RUN = 32

_CODE_NAME = re.compile(r"(.* )?(zip|zipcode|postcode|plz|fips|(zip|post|postal|area) code)")


@stored("number column")
@dataclass(frozen=True)
class Number(Quantity):
    decimal: str = "."
    unit: str = ""
    codes: tuple[float, ...] = ()
    """The numbers that were found to stand for a missing cell."""

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        if candidate.holds_labels:
            return None
        name, (values, odd, decimal, unit) = candidate.name, candidate.numbers
        if (strays := candidate.strays(values, odd, "number")) is None:
            return None
        check_finite(candidate.table, name, values)
        codes: tuple[float, ...] = ()
        if not candidate.options.use or strays.are_usual:
            if not (np.floor(values) < values).any() and (ordered := in_order(values)).size:
                if _are_serial(ordered) and not _are_years(candidate, ordered):
                    return LeftOut.because(name, "row number")
                is_code = candidate.has_id_name or _CODE_NAME.fullmatch(candidate.heading)
                if is_code or candidate.column.has_leading_zeros():
                    return None
            if codes := find_codes(candidate.table, name, values):
                values = np.where(np.isin(values, codes), np.nan, values)
        words = f"number of {quoted(unit)}" if unit else "number"
        plan = cls(name, "number", words, strays=strays, decimal=decimal, unit=unit, codes=codes)
        return plan.fitted(candidate, values)

    def check(self) -> None:
        super().check()
        require(numbers=self.decimal in (".", ","))

    @property
    def expected(self) -> str:
        return f"a number of {self.unit}" if self.unit else "a number"

    def parse(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        values, odd, *_ = read_numbers(table, self.name, self.decimal, self.unit)
        if odd.size:  # a column of 0 and 1 that was saved again as false and true
            levels = table.column(self.name).take(odd).levels
            values[odd] = levels.per_row([TRUTH.get(t.lower()) for t in levels.texts], float)
            odd = odd[np.isnan(values[odd])]
        check_finite(table, self.name, values)
        if self.unit == "%" and abs(self.fill) > 1:
            _refuse_fractions(table, self.name, values)
        if self.codes:
            values[np.isin(values, self.codes)] = np.nan
        return values, odd

    def tokens(self, values: np.ndarray) -> Tokens:
        """A token for each value, in case they are codes."""
        numbers, codes = Levels.of(np.nan_to_num(values + 0.0, nan=0.5).tolist())
        return Tokens(one_token_each(mixed(np.array(numbers, float).view(np.uint64))), codes)

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        return encoded[:, 0] * self.spread + self.centre

    def show(self, value: float) -> str:
        return f"{value:.{6 if abs(value) < 1e6 else 15}g} {self.unit}".rstrip()


def code_notices(plans: list[ColumnPlan]) -> list[str]:
    """One for each code, since a table often has the same in many columns."""
    names = defaultdict(list)
    for plan in plans:
        for code in plan.codes if isinstance(plan, Number) else ():
            names[code].append(plan.name)
    return [
        f"{code:.10g} lies far from the other values of {listed(names[code])}, and is taken as a "
        f"code for missing. Keep it as a number with {option('use', names[code][0])}."
        for code in sorted(names)
    ]


def _are_serial(ordered: np.ndarray) -> bool:
    """Whether whole numbers hardly repeat, though so close that chance would repeat many."""
    n, repeats = len(ordered), np.count_nonzero(ordered[1:] == ordered[:-1])
    if n < MIN_ID_ROWS or CHANCE_PER_REPEAT * repeats > n or np.abs(ordered).max() > 2**53:
        return False
    if not repeats and ordered[0] in (0, 1) and ordered[-1] == ordered[0] + n - 1:
        return True
    starts = np.linspace(0, n, -(-n // RUN) + 1).astype(int)
    sizes, spans = np.diff(starts), ordered[starts[1:] - 1] - ordered[starts[:-1]] + 1
    by_chance = sizes + spans * np.expm1(-sizes / spans)
    return by_chance.clip(min=0).sum() >= CHANCE_REPEATS + CHANCE_PER_REPEAT * repeats


def _are_years(candidate: Candidate, ordered: np.ndarray) -> bool:
    return 1700 <= ordered[0] <= ordered[-1] <= 2100 and not candidate.has_id_name


def _refuse_fractions(table: Table, name: str, values: np.ndarray) -> None:
    """A spreadsheet shows 45% but keeps 0.45, and that is what a workbook's reader gets."""
    if (np.abs(values) > 1).any() or any("%" in text for text in table.column(name).levels.texts):
        return
    for row in np.flatnonzero(values % 1 > 0)[:1]:
        problem = f"could be {values[row]:g}% or {100 * values[row]:g}%."
        raise table.cell_error(name, row, f"{problem} Write the % sign, as in training.")
