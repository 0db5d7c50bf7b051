"""How a class declares what a model file holds of it."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

Stored = TypeVar("Stored", bound=type)

TYPES: dict[str, Any] = {}
"""The only classes that loading may build, by their names in a file."""
NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[Stored], Stored]:
    """Let the instances of a class be saved.

    A dataclass or a named tuple is saved field by field. Any other class defines `to_fields()` and
    the class method `from_fields(**fields)`. Loading then calls the instance's `check()`, if it has
    one, which raises a ValueError if the fields do not agree: the kernels trust their inputs.

    `name` and the fields' names are part of the format. A new field needs a default under which
    older files mean what they did, and any other change needs a migration.
    """

    def register(kind: Stored) -> Stored:
        TYPES[name], NAMES[kind] = kind, name
        return kind

    return register


def fields_of(value: Any) -> dict[str, Any]:
    if hasattr(value, "to_fields"):
        return value.to_fields()
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}


def build(name: str, /, **fields: Any) -> Any:
    """The checked instance of the class that is stored under `name`."""
    kind = TYPES[name]
    value = getattr(kind, "from_fields", kind)(**fields)
    if hasattr(value, "check"):
        value.check()
    return value


def require(**agreed: Any) -> None:
    """For a `check`: name the first part that does not agree with the rest."""
    for part, sound in agreed.items():
        if not sound:
            raise ValueError(f"its {part} do not match the rest")
