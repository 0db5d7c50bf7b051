"""Deciding what a column means. No decision depends on the order of the rows."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin.tables.cells import Column, Typed
from nearkin.tables.dates import Dates, parse_date, read_dates
from nearkin.tables.names import counted, listed, quoted
from nearkin.tables.numbers import Numbers, is_missing, read_numbers
from nearkin.tables.plans import ColumnPlan, blanked, check_finite
from nearkin.tables.spellings import TRUTH, merge_spellings
from nearkin.tables.table import Table

# A category gets at most this many columns, so that thousands of levels cost no more than fifty.
MAX_WIDTH = 50
# A column with no more values than this can be a scale with a word in it: 1, 2, 3, "4 or more".
FEW_LEVELS = 12
# Up to this share of other cells among numbers or dates are slips; more make a column of codes.
SLIP_SHARE = 0.1
SCALE_SLIP_SHARE = 0.01
# So few different words among numbers stand for something like "not measured", however many cells.
FEW_WORDS = 3
# Fewer rows than this are all different by chance.
MIN_ID_ROWS = 5
# Levels of this many words are sentences.
SENTENCE_WORDS = 5

_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|index|idx|row( ?names?)?|unnamed 0|index level \d+|"
    r"(sample|row|record|serial|case|order|account|customer|patient|invoice|phone)"
    r"( code)? ?(number|no|nr)"
)
_DATE_NAME = re.compile(r"day|(.* )?date(time)?|date .*")


class ColumnOptions(NamedTuple):
    """What the user said about one column."""

    use: bool = False
    category: bool = False
    missing: tuple[str, ...] = ()
    scale: bool = True


Planned = tuple[ColumnPlan, np.ndarray | None]


def plan_column(table: Table, name: str, wishes: ColumnOptions) -> Planned:
    """A column's plan and, if it is to be used, the values that the plan would read from it."""
    table = blanked(table, name, wishes.missing)
    column = table.column(name)
    is_boolean = isinstance(column, Typed) and column.cells.dtype == bool
    planned = None
    if not (wishes.category or column.is_category or is_boolean):
        planned = _plan_quantity(table, name, wishes)
    plan, values = planned or _plan_levels(table, name, wishes)
    return (replace(plan, missing=wishes.missing) if wishes.missing else plan), values


def holds_quantities(table: Table, name: str, read: Numbers | Dates, way_out: str) -> bool:
    """Whether a column is one of numbers (or dates). If it is, but for slips, name the first."""
    n_read = int(np.count_nonzero(~np.isnan(read.values)))
    if not (read.odd.size and n_read):
        return not read.odd.size
    if not _are_slips(table.column(name), read, n_read):
        return False
    what = "date" if isinstance(read, Dates) else "number"
    more = f" (nor are {counted(read.odd.size - 1, 'more cell')})" * (read.odd.size > 1)
    as_missing = quoted(f"{name}={table.column(name).text(read.odd[0])}")
    raise table.cell_error(
        name,
        read.odd[0],
        f"is not a {what} like the rest of the column{more}. "
        f"Correct it, count it as missing with --missing {as_missing}, or {way_out}.",
    )


def _are_slips(column: Column, read: Numbers | Dates, n_read: int) -> bool:
    """Whether the odd cells spoil a column of quantities, or show that it is one of labels."""
    n_odd, n_values = read.odd.size, len(np.unique(read.values)) - 1
    if n_values <= min(FEW_LEVELS, n_read / 2):  # 1, 2, 3, "4 or more"
        return n_odd <= max(1, SCALE_SLIP_SHARE * n_read)
    others = column.take(read.odd).levels.texts
    if n_odd > n_read:
        return n_values > FEW_LEVELS and len(others) <= FEW_WORDS
    in_units = all(text[0].isdigit() for text in others)
    return n_odd <= SLIP_SHARE * (n_read + n_odd) or len(others) <= FEW_WORDS or in_units


def _plan_quantity(table: Table, name: str, wishes: ColumnOptions) -> Planned | None:
    """The plan for a column of numbers or dates, or None if it holds something else."""
    numbers = read_numbers(table, name)
    if numbers.odd.size and _has_id_name(name):
        return None
    way_out = f"give --category {quoted(name)} or --ignore {quoted(name)}"
    serials = _are_dates(table, name, numbers)
    if not serials and holds_quantities(table, name, numbers, way_out):
        check_finite(table, name, values := numbers.values)
        words = f"number of {quoted(numbers.unit)}" if numbers.unit else "number"
        plan = ColumnPlan(name, "number", words, decimal=numbers.decimal, unit=numbers.unit)
    elif holds_quantities(table, name, dates := read_dates(table, name, expected=serials), way_out):
        values = dates.values
        words = {True: "date, day first", False: "date, month first", None: "date"}[dates.day_first]
        plan = ColumnPlan(name, "date", words, day_first=dates.day_first)
    else:
        return None

    ordered = _in_order(values)
    if not ordered.size:
        return _left_out(name, "empty", "it has no values")
    if not wishes.use:
        if ordered[0] == ordered[-1]:
            if len(ordered) < len(values):  # a tick or a blank
                return None
            return _left_out(name, "constant", "it never varies")
        if plan.kind == "number" and (ordered == np.floor(ordered)).all():
            if _counts_rows(ordered):
                return _left_out(name, "row number", "it numbers the rows")
            if _has_id_name(name) or table.column(name).has_leading_zeros():
                return None
    median = float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)
    if n_missing := len(values) - len(ordered):
        words += f"; {counted(n_missing, 'missing cell')} filled with {plan.show(median)} (median)"
    return _scaled(replace(plan, description=words, fill=median), ordered, wishes), values


def _are_dates(table: Table, name: str, numbers: Numbers) -> bool:
    """Whether numbers are a spreadsheet's serial dates, as the heading or the other cells show."""
    if numbers.odd.size:
        cell = table.column(name).text(numbers.odd[0])
        hinted = any(np.isfinite(parse_date(cell, day_first)) for day_first in (True, False))
    else:
        hinted = bool(_DATE_NAME.fullmatch(_words(name)))
    return hinted and not read_dates(table, name, expected=True).odd.size


def _plan_levels(table: Table, name: str, wishes: ColumnOptions) -> Planned:
    levels = table.column(name).levels
    if not (wishes.use or wishes.category) and (
        reason := _why_not_levels(name, levels.texts, levels.counts())
    ):
        return _left_out(name, *reason)
    levels, _ = merge_spellings(levels)
    present = sorted(text for text in levels.texts if not is_missing(text))
    truths = sorted(TRUTH.get(text.lower(), -1) for text in present)
    if not any(levels.texts):
        return _left_out(name, "empty", "it has no values")
    if len(levels.texts) == 1 and not wishes.use:
        return _left_out(name, "constant", "it never varies")

    if truths == [0, 1] or len(levels.texts) == 2:
        pair = present if truths == [0, 1] else sorted(levels.texts)
        pair.sort(key=lambda text: TRUTH.get(text.lower(), 0) if truths == [0, 1] else 0)
        places = [pair.index(text) if text in pair else np.nan for text in levels.texts]
        values = levels.per_row(places, float)
        ordered = _in_order(values)
        words = " or ".join(quoted(text) if text else "blank" for text in pair)
        if n_missing := len(values) - len(ordered):
            words += f"; {counted(n_missing, 'missing cell')} put between the two"
        plan = ColumnPlan(name, "boolean", words, levels=tuple(pair), fill=float(ordered.mean()))
        return _scaled(plan, ordered, wishes), values

    ranked = [text for _, text in sorted(zip(-levels.counts(), levels.texts, strict=True))]
    words = f"category of {len(ranked):,}: {listed(ranked, 3)}"
    if len(ranked) > MAX_WIDTH:
        words += f"; the rarest {len(ranked) - MAX_WIDTH + 1:,} count as one"
    rank = {text: at for at, text in enumerate(ranked)}
    plan = ColumnPlan(name, "category", words, min(len(ranked), MAX_WIDTH), tuple(ranked))
    return plan, levels.per_row([rank[text] for text in levels.texts], float)


def _why_not_levels(name: str, texts: list[str], counts: np.ndarray) -> tuple[str, str] | None:
    """The kind and the reason, if the texts repeat too little to be categories."""
    present = [not is_missing(text) for text in texts]
    counts = counts[present]
    n_levels, n_cells = len(counts), int(counts.sum())
    if n_cells < MIN_ID_ROWS or (n_levels <= FEW_LEVELS and n_levels < n_cells):
        return None
    reason = f"{n_levels:,} different values in {n_cells:,} cells"
    n_words = sum(text.count(" ") + 1 for text in texts) / len(texts)
    if _has_id_name(name) and (n_levels > 0.9 * n_cells or n_levels > max(MAX_WIDTH, n_cells / 4)):
        return "id", f"it is an id ({reason})"
    if n_levels > n_cells / 2:
        if n_words < 1.5:
            return "id", f"it looks like an id ({reason})"
        return "text", f"it is free text ({reason})"
    if n_words >= SENTENCE_WORDS and np.count_nonzero(counts == 1) > n_levels / 2:
        return "text", f"it is free text ({reason})"
    return None


def _has_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_words(name)))


def _words(name: str) -> str:
    """`OrderID` and `order_id` as "order id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _counts_rows(ordered: np.ndarray) -> bool:
    """Whether whole numbers are all different, and too close together for that to be chance."""
    n, span = len(ordered), float(ordered[-1]) - float(ordered[0]) + 1
    if n < MIN_ID_ROWS or (ordered[1:] == ordered[:-1]).any():
        return False
    # n draws from `span` values would all differ with probability about exp(-n^2 / (2 span)).
    return (span == n and ordered[0] in (0, 1)) or (span <= 10 * n and n * n > 2 * span * 12)


def _in_order(values: np.ndarray) -> np.ndarray:
    """The values that are present, sorted, so that sums do not depend on the order of the rows."""
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]


def _scaled(plan: ColumnPlan, ordered: np.ndarray, wishes: ColumnOptions) -> ColumnPlan:
    if not wishes.scale:
        return replace(plan, width=1)
    if ordered[0] == ordered[-1]:  # its spread would be rounding error, and dividing would blow up
        return replace(plan, width=1, centre=float(ordered[0]))
    size = 2.0 ** (np.frexp(max(-ordered[0], ordered[-1]))[1] - 1)  # or squares could overflow
    small = ordered / size
    centre, spread = float(small.mean() * size), float(small.std() * size)
    return replace(plan, width=1, centre=centre, spread=spread or 1.0)


def _left_out(name: str, kind: str, reason: str) -> Planned:
    """The reason goes into model files and pages, so it must quote no cell."""
    return ColumnPlan(name, kind, f"left out: {reason}"), None
