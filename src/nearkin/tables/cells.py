"""One column's cells, as the user gave them.

Text is worked on by its distinct values, so that parsing costs Python one step for each level and
NumPy one for each row. That needs no data frame library, and so is safe after `fork`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.storage.fields import require, stored

Rows = np.ndarray | slice


@stored("Style")
class Style(NamedTuple):
    """How a file spells its numbers and dates, as far as that is known."""

    decimal: str | None = None
    day_first: bool | None = None
    doubtful_marks: str = ""  # each could as well be the decimal mark as a mark of thousands
    epoch_1904: bool = False  # a workbook that counts its days from 1904


class Levels(NamedTuple):
    """The distinct texts of a column ("" for a blank), and which of them each row holds."""

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Sequence[Any]) -> Self:
        """The levels of any hashable cells, in order of first appearance."""
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        return cls(list(code_of), np.fromiter(map(code_of.get, cells), np.intp, len(cells)))

    def renamed(self, texts: Iterable[str]) -> "Levels":
        """Give each level a new text, and merge those that then read the same."""
        merged = Levels.of(list(texts))
        return Levels(merged.texts, merged.codes[self.codes])

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def per_row(self, values: Sequence[Any], dtype: Any) -> np.ndarray:
        """Spread one value for each level over the rows."""
        return np.array(values, dtype)[self.codes]


@dataclass(frozen=True, eq=False)
class Column(ABC):
    cells: Any
    style: Style = Style()  # noqa: RUF009 (a tuple)
    is_category: bool = False  # its source says so, whatever the cells look like

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: Rows) -> "Column":
        return replace(self, cells=self.cells[rows])

    @property
    @abstractmethod
    def levels(self) -> Levels: ...

    def plain_numbers(self, decimal: str) -> np.ndarray:
        """A new float64 array of the cells that convert at once, with NaN for all others."""
        return np.full(len(self), np.nan)

    def has_leading_zeros(self) -> bool:
        return any(text[:1] == "0" and text[1:].isdecimal() for text in self.levels.texts)

    def among(self, texts: set[str]) -> set[str]:
        """Those of the texts that some cell has."""
        return texts & self._texts

    @cached_property
    def _texts(self) -> set[str]:
        return set(self.levels.texts)

    def coded(self) -> "Coded":
        return Coded(self.levels, self.style, self.is_category)

    def text(self, row: int) -> str:
        texts, codes = self.take(np.array([row])).levels
        return texts[codes[0]]


@stored("typed cells")
class Typed(Column):
    """A NumPy array of numbers, booleans or datetimes."""

    @cached_property
    def levels(self) -> Levels:
        values, codes = np.unique(self.cells, return_inverse=True)
        return Levels(list(map(cell_text, values)), codes)

    def has_leading_zeros(self) -> bool:
        return False

    def among(self, texts: set[str]) -> set[str]:
        if self.cells.dtype.kind not in "iu":
            return super().among(texts)
        # Spelling out every cell is slow, so only those that may match are.
        numbers = [float(text) for text in texts if text.removeprefix("-").isdecimal()]
        return texts & self.take(np.isin(self.cells, numbers))._texts


@stored("coded cells")
@dataclass(frozen=True, eq=False)
class Coded(Column):
    """Text, held as its `Levels`."""

    natives: dict[str, Any] | None = None
    """The number or boolean behind each text, if there is one behind all."""
    numbers: np.ndarray | None = None
    """For each row, the cell if it was given as a number, so that its text is never parsed."""

    @classmethod
    def of(cls, cells: Sequence[Any], is_category: bool = False) -> Self:
        try:
            levels = Levels.of(cells)
        except TypeError:  # lists or dicts in the cells
            levels = Levels.of(list(map(cell_text, cells)))
        texts = list(map(cell_text, levels.texts))
        given = {text: cell for text, cell in zip(texts, levels.texts, strict=True) if text}
        typed = all(isinstance(cell, Real | np.bool_) for cell in given.values())
        numbers = [_as_float(cell) for cell in levels.texts]
        return cls(
            levels.renamed(texts),
            is_category=is_category,
            natives=given if typed else None,
            numbers=None if np.isnan(numbers).all() else levels.per_row(numbers, float),
        )

    def to_fields(self) -> dict[str, Any]:
        texts, codes = self.levels
        cells = texts, codes.astype(np.min_scalar_type(len(texts)))
        details = {key: getattr(self, key) for key in ("style", "is_category", "numbers")}
        return {"cells": cells} | details

    @classmethod
    def from_fields(cls, cells: tuple[list[str], np.ndarray], **details: Any) -> Self:
        texts, codes = cells
        require(cells=codes.ndim == 1 and ((codes >= 0) & (codes < len(texts))).all())
        return cls(Levels(list(map(str, texts)), codes.astype(np.intp)), **details)

    def __len__(self) -> int:
        return len(self.cells.codes)

    def take(self, rows: Rows) -> Column:
        present, codes = np.unique(self.cells.codes[rows], return_inverse=True)
        levels = Levels([self.cells.texts[code] for code in present], codes)
        numbers = None if self.numbers is None else self.numbers[rows]
        natives = self.natives and {
            text: self.natives[text] for text in levels.texts if text in self.natives
        }
        return replace(self, cells=levels, numbers=numbers, natives=natives)

    def plain_numbers(self, decimal: str) -> np.ndarray:
        return super().plain_numbers(decimal) if self.numbers is None else np.array(self.numbers)

    @property
    def levels(self) -> Levels:
        return self.cells


class Strings(Column):
    """A polars series of stripped text without nulls: a file's column, or a polars frame's."""

    @cached_property
    def levels(self) -> Levels:
        import polars as pl

        texts = self.cells.unique(maintain_order=True)
        codes = self.cells.cast(pl.Enum(texts)).to_physical().to_numpy()
        return Levels(texts.to_list(), codes.astype(np.intp))

    def plain_numbers(self, decimal: str) -> np.ndarray:
        cells = self.cells
        if decimal == ",":  # a point then marks thousands, which is not plain
            cells = cells.str.replace_many([".", ","], [" ", "."])
        return cells.cast(float, strict=False).to_numpy(writable=True)

    def has_leading_zeros(self) -> bool:
        return self.cells.str.contains(r"^0\d+$").any()

    def text(self, row: int) -> str:
        return self.cells[int(row)]


def _as_float(cell: Any) -> float:
    if isinstance(cell, str | bool) or not isinstance(cell, Real | Decimal):
        return np.nan
    with suppress(OverflowError):
        return float(str(cell) if isinstance(cell, np.floating) else cell)
    return np.nan


def cell_text(cell: Any) -> str:
    """A value as it would stand in a file, with "" for each library's kind of missing value."""
    if isinstance(cell, str):
        return str(cell).strip()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if isinstance(cell, np.datetime64):
        cell = np.datetime_as_string(cell, unit="auto")
    text = "" if cell is None else str(cell)
    return "" if text in ("nan", "NaN", "NaT", "<NA>") else text.removesuffix(".0")
