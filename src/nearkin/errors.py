"""`InputError`, and one message for two kinds of caller.

A message names an option through `option`, so that Python callers read `task="class"` where the
command line reads `--task class`.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_as_flags: ContextVar[bool] = ContextVar("as_flags", default=False)
_row_name: ContextVar[Callable[[int], str]] = ContextVar("row_name", default=str)

# What moves the cursor or reorders the text after it. Spaces and joiners are part of a spelling.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u206f\ud800-\udfff\ufeff]")


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the way out.

    Parameters
    ----------
    message : str

    Examples
    --------
    >>> from nearkin import InputError, KNeighborsClassifier
    >>> try:
    ...     KNeighborsClassifier(0).fit([[0.0], [1.0]], ["a", "b"])
    ... except InputError as error:
    ...     print(error)
    n_neighbors must be a whole number of 1 or more, not 0.
    """


@contextmanager
def command_line(active: bool = True) -> Iterator[None]:
    """Within this context, `option` spells flags."""
    token = _as_flags.set(active)
    try:
        yield
    finally:
        _as_flags.reset(token)


def on_command_line() -> bool:
    return _as_flags.get()


def option(name: str, value: Any = ..., *, flag: str | None = None) -> str:
    """A parameter, with a value if one is given, as the caller would type it.

    `flag` is its name on the command line, where that is not the parameter's own.
    """
    spelt = _spelt(name, value, flag)  # the value may be a cell, which must not steer a terminal
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in spelt)


def _spelt(name: str, value: Any, flag: str | None) -> str:
    if not on_command_line():
        return name if value is ... else f"{name}={_literal(value)}"
    flag = flag or name.replace("_", "-")
    if value is ... or isinstance(value, bool):
        return f"--{'no-' * (value is False)}{flag}"
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    values = value if isinstance(value, list) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(each))}" for each in values)


@contextmanager
def part_of_rows(name: Callable[[int], str]) -> Iterator[None]:
    """Within this context the rows at hand are a part of the user's, who knows row i as name(i)."""
    token = _row_name.set(name)
    try:
        yield
    finally:
        _row_name.reset(token)


def row(number: Any) -> str:
    """A row's number in all that the user gave."""
    return _row_name.get()(int(number))


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a cell cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _literal(value: Any) -> str:
    is_text = isinstance(value, str | list | dict)
    return json.dumps(value, ensure_ascii=False) if is_text else repr(value)
