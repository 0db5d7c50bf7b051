"""Numbers as people type them: 1,234.5 or 1.234,5, (12), 45%, 70 kg, and the words for "none"."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin.errors import option
from nearkin.tables.cells import Column, Levels, Typed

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
_LONGEST = 400  # characters: a float can be spelt in full, and a review need not be tried

_MULTIPLIERS = {
    name: size
    for names, size in [
        ("k K thousand", 1e3),
        ("lakh Lakh lakhs Lakhs lac Lac lacs Lacs", 1e5),
        ("M mn Mn Mio million Million", 1e6),
        ("cr Cr crore Crore crores Crores", 1e7),
        ("B bn Bn Mrd billion Billion", 1e9),
    ]
    for name in names.split()
}
_SIZES = _MULTIPLIERS | {"": 1, "m": 1e6}  # an m is a million only after a currency
_STARTS_AS_NUMBER = re.compile(r"\W*\d|[-+]?inf", re.IGNORECASE)
_TYPED = re.compile(rf"([<>≤≥~]=? ?)?(.*?)(?: ?({'|'.join(_MULTIPLIERS)}))?(\+)?", re.DOTALL)
_CURRENCIES = frozenset("$€£¥₹")
_TICKS = re.compile(r"(1?[1-9]|[12]0)(, ?(1?[1-9]|[12]0))+")
# A column with no more values than this can be a scale with a word in it: 1, 2, 3, "4 or more".
FEW_LEVELS = 12


class Amount(NamedTuple):
    """A cell such as `$1.2M+`."""

    value: float
    unit: str
    multiplier: str = ""
    is_limit: bool = False


class Numbers(NamedTuple):
    values: np.ndarray  # float64; NaN for a missing or an odd cell
    odd: np.ndarray  # the rows that hold something else
    decimal: str = "."
    unit: str = ""


def is_missing(text: str) -> bool:
    return len(text) < 10 and bool(_MISSING.fullmatch(text))


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and unit of a cell, or None if it is not a number."""
    if len(text) > _LONGEST:
        return None
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    if not (match := _NUMBER[decimal].fullmatch(text)):
        return (float(text), "") if _INFINITY.fullmatch(text) else None
    sign, currency, late_sign, digits, exponent, unit, end = match.groups("")
    if (factor := _SIGNS.get(sign + late_sign + end)) is None:
        return None
    return factor * float(digits.translate(_PLAIN[decimal]) + exponent), currency + unit


def parse_amount(text: str, decimal: str) -> Amount | None:
    """As `parse_number`, but also `450K`, `10,000+` and `<0.5`."""
    if not (_STARTS_AS_NUMBER.match(text) and (match := _TYPED.fullmatch(text[: _LONGEST + 1]))):
        return None
    before, core, multiplier, after = match.groups("")
    if not (number := parse_number(core, decimal)) or (multiplier and core[-1].isalpha()):
        number = parse_number(text, decimal)  # 5 KB, and not 5 K times B
        return number and Amount(*number)
    value, unit = number
    if unit[:1] in _CURRENCIES and unit[1:] == "m":
        unit, multiplier = unit[0], "m"
    return Amount(value, unit, multiplier, bool(before or after))


def are_ticks(texts: Iterable[str], counts: Iterable[int]) -> bool:
    """Whether the cells with commas list ticked boxes, as `1,3` does, and are no decimals."""
    lists = {text: count for text, count in zip(texts, counts, strict=True) if "," in text}
    if not lists or not all(map(_TICKS.fullmatch, lists)):
        return False
    boxes = [text.replace(" ", "").split(",") for text in lists]
    if any(len(set(ticked)) < len(ticked) for ticked in boxes):
        return False
    halves = all(ticked[1] == "5" for ticked in boxes)
    return any(len(ticked) > 2 for ticked in boxes) or (
        not halves and sum(lists.values()) >= 3 * len(lists)
    )


def spread_over_rows(levels: Levels, values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's value from each level's, and the odd rows: with no value, yet not missing."""
    values = np.array(values, float)
    odd = np.isnan(values)
    odd[odd] = [not is_missing(text) for text in compress(levels.texts, odd)]
    return values[levels.codes], np.flatnonzero(odd[levels.codes])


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
    first = _read(column, mark, unit)
    if first.odd.size:
        texts = column.take(first.odd).levels.texts
        if not any(("," in text or "." in text) and parse_amount(text, other) for text in texts):
            return first
        if decimal is None and holds_ticks(column):
            return first
        return _either(first, _read(column, other, unit))

    doubtful = "" if column.style.decimal else column.style.doubtful_marks
    if decimal:  # training settles it, but for commas among semicolons where it had points
        doubtful = "," if decimal == "." and "." in doubtful else ""
    # The first rows nearly always rule the other mark out, which saves reading the column twice.
    if doubtful and not _read(column.take(slice(100)), other, first.unit).odd.size:
        second = _read(column, other, unit)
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


def holds_ticks(column: Column) -> bool:
    """Whether a column lists ticked boxes, in a source that is not known to have decimal commas."""
    if isinstance(column, Typed) or column.style.decimal == ",":
        return False
    return are_ticks(column.levels.texts, column.levels.counts())


def _either(first: Numbers, second: Numbers) -> Numbers:
    """A column with both decimal marks: each cell under its own, if none could have either."""
    best, other = sorted([first, second], key=lambda read: read.odd.size)
    if (
        best.unit != other.unit
        or ((best.values < other.values) | (best.values > other.values)).any()
    ):
        return best
    values = np.where(np.isnan(best.values), other.values, best.values)
    return best._replace(values=values, odd=np.intersect1d(best.odd, other.odd))


def _read(column: Column, decimal: str, unit: str | None) -> Numbers:
    """The column under one decimal mark. Without a `unit`, it is a training column."""
    values = column.plain_numbers(decimal)
    rest = np.flatnonzero(np.isnan(values))
    if not rest.size:
        return Numbers(values, rest, decimal, unit or "")
    levels = (column if rest.size == len(column) else column.take(rest)).levels
    amounts = [parse_amount(text, decimal) for text in levels.texts]
    if unit is None:
        unit = _commonest_unit(amounts, levels.counts(), np.count_nonzero(np.nan_to_num(values)))
        if any(amount and amount.is_limit for amount in amounts) and _is_scale(column):
            amounts = [None if amount and amount.is_limit else amount for amount in amounts]
    found = [_in_unit(amount, unit) for amount in amounts]
    texts = levels.texts
    if unit:  # "NaN kg" is as missing as "NaN"
        texts = [text.removesuffix(unit).rstrip() for text in texts]
    if unit in _CURRENCIES:
        found = [0 if t.lower() == "free" else v for t, v in zip(texts, found, strict=True)]
    values[rest], odd = spread_over_rows(Levels(texts, levels.codes), found)
    return Numbers(values, rest[odd], decimal, unit)


def _commonest_unit(amounts: list[Amount | None], counts: np.ndarray, n_bare: Any) -> str:
    """A 0 has any unit, and a bare number among prices is a price. `300 K` throughout is a unit."""
    units, multipliers = Counter({"": n_bare}), {""} if n_bare else set()
    for amount, count in zip(amounts, counts.tolist(), strict=True):
        if amount and (amount.value or amount.unit):
            units[amount.unit] += count
            multipliers.add(amount.multiplier)
    if units.keys() & _CURRENCIES:
        del units[""]
    unit = max(sorted(units), key=units.__getitem__)
    return multipliers.pop() if not unit and len(multipliers) == 1 else unit


def _in_unit(amount: Amount | None, unit: str) -> float:
    if amount is None:
        return np.nan
    value, own, multiplier, _ = amount
    if own + multiplier in ("", unit):
        return value
    if own not in ("", unit):
        return np.nan
    return value * _SIZES[multiplier] / _MULTIPLIERS.get(unit, 1)


def _is_scale(column: Column) -> bool:
    """Whether `3+` and `>50K` are among so few values that they are labels, and no limits."""
    texts = column.levels.texts
    limits = [amount for text in texts[: FEW_LEVELS + 1] if (amount := parse_amount(text, "."))]
    one_value = len({amount.value for amount in limits}) == 1
    return len(texts) <= FEW_LEVELS and (one_value or 2 * len(texts) <= len(column))
