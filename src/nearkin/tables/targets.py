"""The columns that are not features: the target, the groups and the time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError, option
from nearkin.tables.cells import Coded, Levels, Typed, cell_text
from nearkin.tables.columns import (
    Candidate,
    ColumnOptions,
    ColumnPlan,
    Date,
    SplitDate,
    TimeOfDay,
    plan_column,
)
from nearkin.tables.columns.candidate import Strays
from nearkin.tables.columns.quantity import Quantity
from nearkin.tables.limits import MAX_CLASSES
from nearkin.tables.missing import blanked, check_finite, find_codes
from nearkin.tables.names import ColumnSpec, counted, listed, quoted, several_labels
from nearkin.tables.numbers import is_missing, parse_number, read_numbers
from nearkin.tables.spellings import find_levels, merge_spellings
from nearkin.tables.table import Table

# Whole numbers with no more values than this are classes: digits, grades, ratings out of ten.
MAX_NUMBERED_CLASSES = 20
# No one names a class like this, whereas NA can be a region and None a kind of garage.
_NEVER_LABELS = frozenset(["", "?", "#N/A", "NaN", "nan", "<NA>"])
# Labels are a NumPy array of one width, so that one long cell would cost every row as much.
_MAX_LABEL_CHARACTERS = 500
# Whole numbers are codes if each comes this often and they lie this many apart, on average.
CODE_REPEATS, CODE_STEP = 5, 5

_LABELS = "it holds labels"
_CLASS_NAME = re.compile(r"(.* )?(code|id|class|label|category|type|zip|postcode|cluster|sku)")
_AMOUNT_NAME = re.compile(r"price|cost|amount|salary|fee|fare|total|count|value")


class Target(NamedTuple):
    name: str
    task: str  # "class" or "number"
    reason: str  # why that task
    values: np.ndarray  # of the rows that have one
    known: np.ndarray  # which rows have one
    notices: tuple[str, ...]
    missing: tuple[str, ...] = ()  # the cells that were found to mean "none": later tables' do too


def read_target(
    table: Table,
    name: ColumnSpec,
    task: str | None = None,
    *,
    missing: Sequence[Any] = (),
    classes: Sequence[Any] | np.ndarray | None = None,
    whole: bool = True,
) -> Target:
    """Read a column as labels or as numbers; without a `task`, as whichever it looks like.

    `classes` are the labels of a fitted model. Other spellings of them are read as those labels.
    A table that is not the `whole` of one may have no value in the column.
    """
    if task not in (None, "class", "number"):
        raise InputError(f"task must be 'class' or 'number', not {quoted(task)}.")
    name = table.find(name)
    table = blanked(table, name, list(map(cell_text, missing)))
    where = f"{table.source + ': the' if table.source else 'The'} target {quoted(name)}"
    reason, notices = "as asked", []
    found: tuple[str, ...] = ()
    if classes is None and task != "class":
        _refuse_lists(table, name)
        candidate = Candidate(table, name, ColumnOptions())
        values, odd, *_ = candidate.numbers
        codes = find_codes(table, name, values) if whole else ()
        values = np.where(np.isin(values, codes), np.nan, values)
        if task is None:
            task, reason = _guess_task(candidate, values)
        if task == "class":  # 99 may well be one, whereas -999 is not
            codes = tuple(code for code in codes if code <= -99)
        in_words = task == "class" and (reason == _LABELS or candidate.column.is_category)
        strays = Strays() if in_words else _strays(candidate)
        if strays is None:
            problem = f"is not a number. Correct it, or give {option('task', 'class')}."
            raise table.cell_error(name, odd[0], problem)
        notices = [
            f"{where} has {code:.10g} far from its other values, taken as a code for missing."
            for code in codes
        ] + strays.notices(where, "number")
        found = (*(f"{code:.10g}" for code in codes), *strays.texts)
    if task == "number" and classes is None:
        check_finite(table, name, values)
        known = ~np.isnan(values)
        target = Target(name, task, reason, values[known], known, (*notices,), found)
    else:
        values, known, more = _read_labels(blanked(table, name, found), name, classes, where)
        target = Target(name, "class", reason, values, known, (*notices, *more), found)
    if whole and not target.known.any():
        raise InputError(f"{where} has no values. Choose another column with {option('target')}.")
    return target


def read_groups(table: Table, name: ColumnSpec, missing: Sequence[str] = ()) -> np.ndarray:
    """A number from 0 for each row's group. A row with a blank is a group of its own."""
    name = table.find(name)
    levels, _ = merge_spellings(blanked(table, name, missing).column(name).levels)
    groups = np.argsort(np.argsort(np.array(levels.texts, object)))[levels.codes]
    alone = levels.per_row([text in _NEVER_LABELS for text in levels.texts], bool)
    groups[alone] = len(levels.texts) + np.arange(np.count_nonzero(alone))
    return groups.astype(np.int64)


def read_times(table: Table, name: ColumnSpec, missing: Sequence[str] = ()) -> np.ndarray:
    """A column of dates (as days since 1970) or of numbers, with NaN for a missing cell.

    Where a time is held in several columns, any one of them stands for the whole.
    """
    name = table.find(name)
    options = ColumnOptions(missing=tuple(missing), scale=False)
    plan, values = plan_column(table, name, options)
    if not isinstance(plan, Date | TimeOfDay):
        plan, values = plan_column(table, name, options._replace(use=True))
    if whole := _split_date(table, plan):
        return whole.read(table)
    if isinstance(plan, Quantity) and values is not None:
        return values
    values, odd, *_ = read_numbers(blanked(table, name, missing), name)
    if odd.size:
        problem = "is neither a date nor a number, so it cannot put the rows in order of time."
        raise table.cell_error(name, odd[0], problem)
    return values


def _split_date(table: Table, plan: ColumnPlan) -> SplitDate | None:
    plans = [plan]
    for other in table.columns:
        if other != plan.name and SplitDate.may_hold(other):
            with suppress(InputError):
                plans.append(plan_column(table, other, ColumnOptions(scale=False))[0])
    for whole in SplitDate.join(plans, scale=False):
        if isinstance(whole, SplitDate) and any(part is plan for _, part in whole.parts):
            return whole
    return None


def _refuse_lists(table: Table, name: str) -> None:
    column = table.column(name)
    texts = [] if isinstance(column, Typed) else list(filter(None, column.levels.texts))
    in_brackets = all(text[0] + text[-1] in ("[]", "()", "{}") for text in texts)
    if in_brackets and any(re.search(r"\S[ ,]+\S", text) for text in texts):
        raise InputError(
            f"{several_labels(name)} To take each whole list as one class, give "
            f"{option('task', 'class')}."
        )


def _strays(candidate: Candidate) -> Strays | None:
    values, odd, *_ = candidate.numbers
    cell = candidate.column.text(odd[0])[:60] if odd.size else ""
    way_out = f"give {option('missing', {candidate.name: cell})} or {option('task', 'class')}"
    return candidate.strays(values, odd, "number", way_out)


def _guess_task(candidate: Candidate, values: np.ndarray) -> tuple[str, str]:
    column = candidate.column
    if column.is_category:
        return "class", "it is declared as a category"
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if candidate.numbers.odd.size and (
        len(distinct) <= 2 or candidate.holds_labels or _strays(candidate) is None
    ):
        return "class", _LABELS
    if len(distinct) <= 2:
        return "class", f"it has only {counted(len(distinct), 'value')}"
    if (distinct != np.floor(distinct)).any():
        return "number", "it holds fractions"
    if column.has_leading_zeros():
        return "class", "it holds codes with leading zeros"
    repeats = 2 * len(distinct) <= counts.sum()
    if repeats and len(distinct) <= MAX_NUMBERED_CLASSES:
        return "class", f"it has only {len(distinct)} different whole numbers"
    if repeats and _are_codes(candidate.heading, distinct, counts):
        return "class", f"its {len(distinct):,} whole numbers look like codes"
    if repeats and candidate.table.is_embedding:
        return "class", "it holds whole numbers that label embeddings"
    return "number", f"it has {len(distinct):,} different numbers"


def _are_codes(heading: str, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """A measurement has rare values and close ones, and a tariff round ones. Codes have none."""
    if _CLASS_NAME.fullmatch(heading):
        return True
    scattered = np.ptp(distinct) >= CODE_STEP * len(distinct) and len(set(distinct % 10)) > 6
    return scattered and counts.min() >= CODE_REPEATS and not _AMOUNT_NAME.search(heading)


def _read_labels(
    table: Table, name: str, classes: Sequence[Any] | np.ndarray | None, where: str
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """The labels of the rows that have one, which rows those are, and the notices."""
    column = table.column(name)
    fitted = [] if classes is None else list(map(cell_text, classes))
    levels, changes = merge_spellings(_without_missing(column.levels, fitted))
    labels = sorted(filter(None, levels.texts))
    known = levels.per_row(list(map(bool, levels.texts)), bool)
    notices = [
        f"{where} has the label {quoted(label)}, which is taken as a class. "
        f"If it means no label, give {option('missing', {name: label})}."
        for label in labels
        if is_missing(label) and classes is None
    ]
    if len(labels) > MAX_CLASSES or max(map(len, levels.texts), default=0) > _MAX_LABEL_CHARACTERS:
        raise InputError(
            f"{where} has too many or too long labels: the limits are {MAX_CLASSES:,} classes and "
            f"{_MAX_LABEL_CHARACTERS} characters. Choose another column, or give "
            f"{option('task', 'number')}."
        )

    if classes is None:
        if len(labels) == 1:
            raise InputError(
                f"{where} has a single class, {quoted(labels[0])}, so there is nothing to "
                "predict. Add rows of another class, or choose another column with "
                f"{option('target')}."
            )
        if isinstance(column, Typed) and column.cells.dtype.kind != "M":
            values = column.cells
        elif isinstance(column, Coded) and column.natives:
            values = levels.per_row(_typed_like(levels.texts, [*column.natives.values()]), None)
        else:
            values = levels.per_row(levels.texts, str)
    else:
        found = find_levels(levels.texts, fitted)
        if labels and max(found) < 0:
            raise InputError(
                f"{where} has the labels {listed(labels)}, but the model knows "
                f"{listed(fitted)}. Spell them as in the training table."
            )
        spelt = [
            text if at < 0 else fitted[at] for text, at in zip(levels.texts, found, strict=True)
        ]
        changes += [(old, new) for old, new in zip(levels.texts, spelt, strict=True) if old != new]
        if new := sorted(set(filter(None, spelt)) - set(fitted)):
            notices.append(f"{where} has labels that the model never saw: {listed(new)}.")
        values = levels.per_row(_typed_like(spelt, classes), None)
    if changes:
        pairs = ", ".join(f"{quoted(old)} as {quoted(new)}" for old, new in sorted(changes)[:4])
        notices.append(f"{where} spells labels in two ways; reading {pairs}.")
    return values[known], known, tuple(notices)


def _without_missing(levels: Levels, fitted: list[str]) -> Levels:
    """Blank what cannot be a label. Among numbered classes that is any word for "none"."""
    numbered = all(is_missing(text) or parse_number(text, ".") for text in levels.texts + fitted)
    return levels.renamed(
        "" if text in _NEVER_LABELS or (numbered and is_missing(text)) else text
        for text in levels.texts
    )


def _typed_like(texts: list[str], classes: Sequence[Any] | np.ndarray) -> list[Any]:
    """Labels in the type of the classes, so that equal ones compare equal."""
    if (classes := np.asarray(classes)).dtype.kind not in "fiub":
        return texts
    values = dict(zip(map(cell_text, classes), classes, strict=True)) | {"": classes[0]}
    return [
        values[text] if text in values else (parse_number(text, ".") or [np.nan])[0]
        for text in texts
    ]
