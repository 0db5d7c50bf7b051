"""Labels as the user typed them, and as the numbers that an estimator votes on."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, option
from nearkin.tables import Table, Target, as_table
from nearkin.tables.cells import cell_text
from nearkin.tables.frames import as_column
from nearkin.tables.missing import blanked
from nearkin.tables.names import listed
from nearkin.tables.numbers import is_missing
from nearkin.tables.spellings import find_levels, merge_spellings

UNKNOWN = -1
"""The number of a label that no training row has."""

# Past this many classes, a target with a label for nearly every row is an id, and slow to refute.
MANY_CLASSES = 1000

# The range of an RMSE takes fourth powers of the errors, which must not overflow.
LARGEST_NUMBER = 1e70


def with_target(table: Table, target: Any, y: Any) -> Table:
    """The table with `y`, if there is one, as its target: in place of that column, or beside."""
    if y is None:
        return table
    column = as_column(np.ravel(y) if np.ndim(y) == 2 and np.shape(y)[1] == 1 else y)
    if len(column) != len(table):
        raise InputError(f"The table has {len(table):,} rows, but y has {len(column):,}.")
    try:
        name = table.find(target)
    except InputError:
        name = str(target)
    replaced = name in table.columns and name != target
    if replaced and not np.array_equal(table.texts(name), as_table({name: y}).texts(name)):
        raise InputError(
            f"y is not the column {name!r}, which the target {target!r} stands for. If the table "
            "lacks the target, give the target a name of its own."
        )
    return replace(table, columns=table.columns | {name: column})


def as_given(labels: NDArray, codes: NDArray[np.int64]) -> tuple[NDArray, NDArray[np.int64]]:
    """The classes as a scorer will look for them, y's own values in sorted order; and the codes."""
    classes = labels[np.unique(codes, return_index=True)[1]]
    order = classes.argsort()
    return classes[order], order.argsort()[codes]


def learn_targets(target: Target) -> tuple[NDArray | None, NDArray]:
    """The classes in their natural order and each row's place in them, or None and the numbers."""
    if target.task == "number":
        return None, _checked_numbers(target)
    classes, codes = np.unique(target.values, return_inverse=True)
    if len(classes) > max(MANY_CLASSES, 0.9 * len(codes)):
        raise InputError(
            f"The target {target.name!r} has {len(classes):,} labels in {len(codes):,} rows, so "
            "there is nothing to learn from. To look rows up, use nearkin neighbours."
        )
    order = _natural_order(classes)
    return classes[order], order.argsort()[codes]


def _natural_order(classes: NDArray) -> NDArray[np.int64]:
    try:
        return classes.astype(np.float64).argsort(kind="stable")  # so that 10 comes after 9
    except ValueError:
        return classes.argsort()


def with_labels(classes: NDArray, table: Table, name: str, missing: list[str]) -> NDArray:
    """The classes, and in their type any label of a column that is no spelling of one."""
    texts = merge_spellings(blanked(table, name, missing).column(name).levels)[0].texts
    found = zip(texts, find_levels(texts, list(map(cell_text, classes))), strict=True)
    if not (new := [text for text, place in found if place < 0 and not is_missing(text)]):
        return classes
    labels = np.array(new)
    if not isinstance(classes[0], str):
        with suppress(ValueError):
            labels = labels.astype(np.array(classes.tolist()).dtype)
        if labels.dtype.kind not in "iuf":
            raise InputError(
                f"The labels {listed(new)} are not of the same type as the classes, "
                f"{listed(list(map(cell_text, classes)))}."
            )
    classes = np.concatenate([classes, labels])
    return classes[_natural_order(classes)]


def new_targets(target: Target, classes: NDArray | None) -> NDArray:
    """The truth of a test's rows in a model's numbering."""
    if classes is None:
        return _checked_numbers(target)
    places = {cell_text(label): place for place, label in enumerate(classes)}
    labels, codes = np.unique(target.values, return_inverse=True)
    return np.array([places.get(cell_text(label), UNKNOWN) for label in labels])[codes]


def _checked_numbers(target: Target) -> NDArray:
    if (largest := np.abs(target.values).max()) > LARGEST_NUMBER:
        raise InputError(
            f"The target {target.name!r} reaches {largest:g}, past the limit of "
            f"{LARGEST_NUMBER:g}. Scale it down, or mark such cells with {option('missing')}."
        )
    return target.values


def class_place(label: Any, classes: NDArray) -> int:
    """The number of the class that a user names."""
    names = list(map(cell_text, classes))
    (place,) = find_levels([cell_text(label)], names)
    if place < 0:
        raise InputError(f"{label!r} is not a class of this model, which has {listed(names, 12)}.")
    return place
