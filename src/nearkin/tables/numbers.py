"""Numbers as people type them: 1,234.5 or 1.234,5, (12), 45%, 70 kg, and the words for "none"."""

import re
import unicodedata
from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearkin.errors import option
from nearkin.tables.cells import Column, Typed

if TYPE_CHECKING:
    from nearkin.tables.table import Table

# Among numbers or dates these mean a missing cell. Among labels they are labels.
_MISSING = re.compile(
    r"[?.\N{EN DASH}\N{EM DASH}]?|--?|n/?a|n\.[ad]\.|-?nan|nat|nil|null|none|missing|unknown|"
    r"\\N|<na>|\(blank\)|#n/a|#(div/0|value|ref|num|null)!|#name\?",
    re.IGNORECASE,
)

# A unit in letters needs a space before it, or `4WD` and `12B` would be numbers; these do not.
_UNIT = r"[%$€£¥]|°[CF]?|[kmc]?m|[km]?g|lbs?|ml|ms|(?<= )[^\W\d][\w/]{0,7}"
_NUMBER = {
    mark: re.compile(
        r"(?P<sign>[-+(]?)(?P<currency>[$€£¥₹]?) ?(?P<late_sign>-?)"
        rf"(?P<digits>(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?P<exponent>[eE][-+]?\d+)?"
        rf" ?(?P<unit>{_UNIT})?(?P<end>[-)]?)"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans({mark: ".", other: "", " ": "", "'": ""}) for mark, other in (".,", ",.")
}
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_LOOKALIKES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


class Numbers(NamedTuple):
    values: np.ndarray  # float64; NaN for a missing or an odd cell
    odd: np.ndarray  # the rows that hold something else
    decimal: str = "."
    unit: str = ""


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and unit of a cell, or None if it is not a number."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    if not (match := _NUMBER[decimal].fullmatch(text)):
        return (float(text), "") if _INFINITY.fullmatch(text) else None
    sign, currency, late_sign, digits, exponent, unit, end = match.groups("")
    if (factor := _SIGNS.get(sign + late_sign + end)) is None:
        return None
    return factor * float(digits.translate(_PLAIN[decimal]) + exponent), currency + unit


def read_numbers(
    table: "Table", name: str, decimal: str | None = None, unit: str | None = None
) -> Numbers:
    """A column as numbers. `decimal` and `unit` are those that it was fitted with, if it was."""
    column = table.column(name)
    if isinstance(column, Typed):
        if column.cells.dtype.kind == "M":
            return Numbers(np.full(len(column), np.nan), np.flatnonzero(~np.isnat(column.cells)))
        return Numbers(column.cells.astype(float), np.empty(0, np.intp))

    known = column.style.decimal or decimal
    mark, other = (",", ".") if known == "," else (".", ",")
    first, odd_texts = _read(column, mark, unit)
    if first.odd.size:
        if not any(
            ("," in text or "." in text) and parse_number(text, other) for text in odd_texts
        ):
            return first
        return min(first, _read(column, other, unit)[0], key=lambda read: read.odd.size)

    doubtful = "" if column.style.decimal else column.style.doubtful_marks
    if decimal:  # training settles it, but for commas among semicolons where it had points
        doubtful = "," if decimal == "." and "." in doubtful else ""
    # The first rows nearly always rule the other mark out, which saves reading the column twice.
    if doubtful and not _read(column.take(slice(100)), other, first.unit)[0].odd.size:
        second, _ = _read(column, other, unit)
        differs = np.nan_to_num(first.values) != np.nan_to_num(second.values)
        for row in np.flatnonzero(differs)[:1]:
            if not second.odd.size and set(doubtful) & set(column.text(row)):
                raise table.cell_error(
                    name,
                    row,
                    f"could be {first.values[row]:g} or {second.values[row]:g}. "
                    f"Give the decimal mark with {option('decimal', '.')} or "
                    f"{option('decimal', ',')}",
                )
    return first


def _read(column: Column, decimal: str, unit: str | None) -> tuple[Numbers, list[str]]:
    """The column under one decimal mark, and the texts of its odd cells."""
    values = column.plain_numbers(decimal)
    rest = np.flatnonzero(np.isnan(values))
    if not rest.size:
        return Numbers(values, rest, decimal, unit or ""), []
    levels = (column if rest.size == len(column) else column.take(rest)).levels
    parsed = [parse_number(text, decimal) for text in levels.texts]
    if unit is None:
        units = Counter({"": len(column) - rest.size})
        for number, count in zip(parsed, levels.counts().tolist(), strict=True):
            if number:
                units[number[1]] += count
        unit = max(sorted(units), key=units.__getitem__)
    found = [number[0] if number and number[1] in ("", unit) else None for number in parsed]
    odd = [
        value is None and not is_missing(text)
        for value, text in zip(found, levels.texts, strict=True)
    ]
    values[rest] = levels.per_row(found, float)
    numbers = Numbers(values, rest[levels.per_row(odd, bool)], decimal, unit)
    return numbers, list(compress(levels.texts, odd))
