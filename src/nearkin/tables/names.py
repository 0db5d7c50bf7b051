"""Names of columns: making them, finding the one that a user means, and quoting them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from nearkin.errors import InputError, printable

ColumnSpec = str | int


def as_list(values: Any) -> list[Any]:
    """An option that takes one value or several, as a list."""
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]


def as_specs(specs: ColumnSpec | Iterable[ColumnSpec] | None) -> list[ColumnSpec]:
    """Any number of columns, as plain names and positions."""
    given = [] if specs is None else as_list(specs)
    return [str(spec) if isinstance(spec, str) else int(spec) for spec in given]


def positional_names(count: int) -> list[str]:
    return [f"column {position}" for position in range(1, count + 1)]


def distinct_names(header: Sequence[str]) -> list[str]:
    """Name the blank headings by position, and number the repeated ones."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for heading, by_position in zip(header, positional_names(len(header)), strict=True):
        name = stem = heading or by_position
        while name in names:
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem} ({repeats[stem]})"
        names[name] = None
    return list(names)


def loose_name(name: str) -> str:
    """What is left of a name without its case and word breaks: `Body Mass` equals `body_mass`."""
    return re.sub(r"[\s_]+|(?<=\D)[.-](?=\D)", "", unicodedata.normalize("NFKC", name).casefold())


def heading_words(name: str) -> str:
    """`OrderID` and `order_id` as "order id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def respelt(names: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Map each name that is the only other spelling of an absent wanted name to that name."""
    names, wanted = set(names), set(wanted)
    spellings: dict[str, tuple[list[str], list[str]]] = {}
    for name in names ^ wanted:
        spellings.setdefault(loose_name(name), ([], []))[name in wanted].append(name)
    return {have[0]: want[0] for have, want in spellings.values() if len(have) == len(want) == 1}


def find_column(names: Sequence[str], spec: ColumnSpec, source: str | None = None) -> str:
    """The name that `spec` stands for: a name, `first`, `last` or a position counted from 1."""
    if isinstance(spec, str):
        if spec in names:
            return spec
        for name in respelt(names, [spec]):
            return name
    text = str(spec).strip().lower()
    text = {"first": "1", "last": str(len(names))}.get(text, text)
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(no_such_column(names, str(spec), source))


def no_such_column(
    names: Sequence[str], wanted: str, source: str | None, taken: Iterable[str] = ()
) -> str:
    """The message for an absent column. It suggests none that is `taken` for another use."""
    loose = {loose_name(name): name for name in sorted(set(names) - set(taken))}
    if close := get_close_matches(loose_name(wanted), loose, n=1):
        advice = f"Did you mean {quoted(loose[close[0]])}?"
    elif list(names) == positional_names(len(names)):
        advice = f"It has no header: give a position from 1 to {len(names)}, or 'last'."
    else:
        advice = f"Its columns are {listed(names, 12)}."
    return f"{source or 'The table'} has no column {quoted(wanted)}. {advice}"


def several_labels(name: str) -> str:
    return (
        f"{quoted(name)} holds lists, but a model of a table predicts one label or number a "
        "row. For several, give KNeighborsClassifier or KNeighborsRegressor a 2-D y."
    )


def quoted(text: object) -> str:
    """A user's text for a message: short, and with control characters spelt out."""
    text = str(text)
    mark = '"' if "'" in text else "'"
    return mark + printable(text if len(text) <= 60 else text[:57] + "...") + mark


def listed(texts: Sequence[object], most: int = 4) -> str:
    shown = ", ".join(map(quoted, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
