"""How a class declares what a model file holds of it."""

from collections.abc import Callable
from typing import TypeVar

Stored = TypeVar("Stored", bound=type)

TYPES: dict[str, type] = {}
"""The only classes that loading may build, by their names in a file."""
NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[Stored], Stored]:
    """Let instances of a dataclass or named tuple be saved, field by field.

    `name` and the fields' names are part of the format. A new field needs a default under which
    older files mean what they did, and any other change needs a migration. Loading calls the
    instance's `check()`, if it has one, which raises a ValueError if the fields do not agree.
    """

    def register(kind: Stored) -> Stored:
        TYPES[name], NAMES[kind] = kind, name
        return kind

    return register
