"""What one column means to a fitted encoder, and reading any table's column under that meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.errors import InputError
from nearkin.tables.cells import Coded, Typed
from nearkin.tables.dates import date_text, read_dates
from nearkin.tables.names import quoted
from nearkin.tables.numbers import is_missing, parse_number, read_numbers
from nearkin.tables.spellings import TRUTH, find_levels
from nearkin.tables.table import Table

USED_KINDS = ("number", "date", "boolean", "category")
UNSEEN = -1


@dataclass(frozen=True)
class ColumnPlan:
    """What a `TableEncoder` does with one column.

    Attributes
    ----------
    kind : str
        "number", "date", "boolean" (any two values) or "category" for a column in use; "ignored",
        "row number", "id", "constant", "empty", "text" or "extra" (beside an embedding) for one
        that is left out.
    description : str
        The same in words.
    width : int
        How many encoded columns it becomes.
    levels : tuple of str
        A category's values, commonest first, or a boolean's two.
    """

    name: str
    kind: str
    description: str
    width: int = 0
    levels: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # what the user said stands for a missing cell
    fill: float = 0.0
    centre: float = 0.0
    spread: float = 1.0
    decimal: str = "."
    unit: str = ""
    day_first: bool | None = None

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        plan = cls(**state)
        levels, missing = (tuple(map(str, texts)) for texts in (plan.levels, plan.missing))
        plan = replace(plan, levels=levels, missing=missing)
        widths = range(1, len(plan.levels) + 1) if plan.kind == "category" else [int(plan.used)]
        if not (
            plan.width in widths
            and plan.decimal in (".", ",")
            and plan.day_first in (True, False, None)
            and np.isfinite([plan.fill, plan.centre, plan.spread]).all()
            and plan.spread > 0
        ):
            raise InputError(f"the saved plan of column {quoted(plan.name)} is damaged")
        return plan

    @property
    def used(self) -> bool:
        return self.kind in USED_KINDS

    def read(self, table: Table) -> np.ndarray:
        """The column as numbers, days, or places in `levels` (-1 if unseen); NaN where missing."""
        table = blanked(table, self.name, self.missing)
        if self.levels:
            levels = table.column(self.name).levels
            # A new word for "missing" is the training table's blank, if it had one.
            blank = next((at for at, text in enumerate(self.levels) if text in ("", "?")), np.nan)
            places = [
                blank if at == UNSEEN and is_missing(text) else at
                for text, at in zip(
                    levels.texts, find_levels(levels.texts, self.levels), strict=True
                )
            ]
            return levels.per_row(places, float)

        way_out = "Correct it or leave it blank"
        if self.kind == "date":
            values, odd, _ = read_dates(table, self.name, self.day_first, expected=True)
            expected = "a date"
            if self.day_first is not None:
                own, other = ("day", "month") if self.day_first else ("month", "day")
                expected += f" ({own} first)"
                way_out = f"Correct it, leave it blank, or give --{other}-first"
        else:
            values, odd, *_ = read_numbers(table, self.name, self.decimal, self.unit)
            expected = f"a number of {self.unit}" if self.unit else "a number"
            if odd.size:  # a column of 0 and 1 that was saved again as false and true
                levels = table.column(self.name).take(odd).levels
                values[odd] = levels.per_row([TRUTH.get(t.lower()) for t in levels.texts], float)
                odd = odd[np.isnan(values[odd])]
        if odd.size:
            problem = f"is not {expected}, as it was in training. {way_out}."
            raise table.cell_error(self.name, odd[0], problem)
        check_finite(table, self.name, values)
        if self.unit == "%" and abs(self.fill) > 1:
            _refuse_fractions(table, self.name, values)
        return values

    def unseen(self, table: Table) -> np.ndarray:
        """The rows whose value is none of the `levels`, and is not missing."""
        return np.flatnonzero(self.read(table) == UNSEEN)

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """Encode what `read` gave into `out`, which is (rows, width) and zero."""
        if self.kind == "category":
            rows = np.flatnonzero(values >= 0)
            out[rows, np.minimum(values[rows], self.width - 1).astype(np.intp)] = 1
        else:
            known = values >= 0 if self.kind == "boolean" else ~np.isnan(values)
            out[:, 0] = (np.where(known, values, self.fill) - self.centre) / self.spread

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        """Encoded columns (rows, width) back in the user's units."""
        if self.kind == "category":
            labels = np.array([*self._column_labels(), None], object)
            return labels[np.where(encoded.any(axis=1), encoded.argmax(axis=1), -1)]
        values = encoded[:, 0] * self.spread + self.centre
        return values if self.kind == "number" else np.array(list(map(self.show, values)), object)

    def show(self, value: float) -> str:
        """One value of `read`, in the user's units."""
        if np.isnan(value):
            return ""
        if self.levels:
            return self.levels[round(value)] if 0 <= round(value) < len(self.levels) else "(new)"
        if self.kind == "date":
            return date_text(value)
        return f"{value:.{6 if abs(value) < 1e6 else 15}g} {self.unit}".rstrip()

    def encoded_names(self) -> list[str]:
        if self.kind != "category":
            return [self.name] * self.width
        return [f"{self.name}={label or '(blank)'}" for label in self._column_labels()]

    def _column_labels(self) -> list[str]:
        pooled = len(self.levels) > self.width
        return [*self.levels[: self.width - 1], "(other)" if pooled else self.levels[-1]]


def blanked(table: Table, name: str, missing: Sequence[str]) -> Table:
    """The table with a blank wherever one column holds a value that stands for a missing one."""
    if not missing:
        return table
    column = table.column(name)
    if isinstance(column, Typed) and column.cells.dtype.kind in "fiu":
        marks = [number[0] for text in missing if (number := parse_number(text, "."))]
        cells = column.cells if column.cells.dtype.kind == "f" else column.cells.astype(float)
        cells = np.where(np.isin(cells, np.array(marks, cells.dtype)), np.nan, cells)
        column = replace(column, cells=cells)
    else:
        texts = column.levels.texts
        found = find_levels(texts, missing)
        kept = ("" if at >= 0 else text for text, at in zip(texts, found, strict=True))
        natives = column.natives if isinstance(column, Coded) else None
        column = Coded(column.levels.renamed(kept), column.style, column.is_category, natives)
    return replace(table, columns={name: column})


def _refuse_fractions(table: Table, name: str, values: np.ndarray) -> None:
    """A spreadsheet shows 45% but keeps 0.45, and that is what a workbook's reader gets."""
    if (np.abs(values) > 1).any() or any("%" in text for text in table.column(name).levels.texts):
        return
    for row in np.flatnonzero(values % 1 > 0)[:1]:
        problem = f"could be {values[row]:g}% or {100 * values[row]:g}%."
        raise table.cell_error(name, row, f"{problem} Write the % sign, as in training.")


def check_finite(table: Table, name: str, values: np.ndarray) -> None:
    for row in np.flatnonzero(np.isinf(values))[:1]:
        way_out = f"--missing {quoted(f'{name}={table.column(name).text(row)}')}"
        problem = f"is infinite. Correct it, or count it as missing with {way_out}."
        raise table.cell_error(name, row, problem)
