"""Any stored object as JSON and the arrays that it names, and back.

What JSON lacks becomes an object whose key says what it is. docs/model-file.md lists them.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.storage.fields import NAMES, build, fields_of

ROWS = "voter/rows"
"""The manual promises this name for the first matrix in a field called rows."""


class Encoder:
    """Gathers `arrays` as it encodes. An array or a record that is met again is written once."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._written: dict[int, tuple[Any, Any]] = {}  # each value is kept, so its id stays taken
        self._uses: Counter[str] = Counter()

    def encode(self, value: Any, place: str = "model") -> Any:
        """`place` is the record and the field that hold the value, as "pipeline/y"."""
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        if isinstance(value, float) and not np.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, str | int | float | None):
            return value
        if id(value) in self._written:
            return self._written[id(value)][1]
        if type(value) in NAMES:
            return self._record(value)
        if isinstance(value, np.ndarray):
            return self._array(value, place)
        if hasattr(value, "tocsr"):
            rows = value.tocsr()
            parts = rows.data, rows.indices, rows.indptr, rows.shape
            return {"csr": [self.encode(part, place) for part in parts]}
        if hasattr(value, "items"):
            pairs = value.items()
            return {"mapping": [[self.encode(k), self.encode(v, _of(k, place))] for k, v in pairs]}
        if isinstance(value, list | tuple | range):
            items = [self.encode(item, place) for item in value]
            return {"tuple": items} if isinstance(value, tuple) else items
        field, name = place.rpartition("/")[2], getattr(value, "__name__", type(value).__name__)
        kind = "the function" if callable(value) else "an object of type"
        raise InputError(
            f"Cannot save {field}: it holds {kind} {name!r}, and a model file holds no code. Give "
            f"{field} by name or as plain data, or use pickle."
        )

    def _record(self, value: Any) -> dict[str, Any]:
        name = NAMES[type(value)]
        fields = {key: self.encode(v, f"{name}/{key}") for key, v in fields_of(value).items()}
        number = len(self._written)
        self._written[id(value)] = value, {"same": number}
        return {"record": [name, number, fields]}

    def _array(self, array: np.ndarray, place: str) -> dict[str, Any]:
        if array.dtype.hasobject:
            return {"objects": [array.shape, [self.encode(cell, place) for cell in array.flat]]}
        self._uses[place] += 1
        uses = self._uses[place]
        member = place + (f"_{uses}" if uses > 1 else "")
        if place.endswith("/rows") and array.ndim == 2 and ROWS not in self.arrays:
            member = ROWS
        self.arrays[member] = np.asarray(array)
        self._written[id(array)] = array, {_kind(array): member}
        return {_kind(array): member}


def decode(root: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value that `Encoder.encode` made `root` of."""
    records: dict[int, Any] = {}

    def read(fact: Any) -> Any:
        if isinstance(fact, list):
            return [read(item) for item in fact]
        if not isinstance(fact, dict):
            return fact
        ((kind, content),) = fact.items()
        match kind:
            case "float":
                return float(content)
            case "tuple":
                return tuple(read(content))
            case "mapping":
                return dict(read(content))
            case "array" | "texts" if kind == _kind(arrays[content]):
                return arrays[content]
            case "objects":
                return np.fromiter(read(content[1]), object).reshape(content[0])
            case "csr":
                return _csr(*read(content))
            case "same":
                return records[content]
            case "record":
                name, number, fields = content
                records[number] = build(name, **{key: read(v) for key, v in fields.items()})
                return records[number]
        raise ValueError(f"it holds a {kind!r} that is not one")

    return read(root)


def _of(key: Any, place: str) -> str:
    """The place of a mapping's value. Only a name of ours may become part of a member's."""
    return f"{place}/{key}" if place.endswith("/params") else place


def _kind(array: np.ndarray) -> str:
    return "texts" if array.dtype.kind in "SU" else "array"


def _csr(data: np.ndarray, indices: np.ndarray, starts: np.ndarray, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    rows = csr_array((data, indices, starts), shape)
    rows.check_format()
    return rows
