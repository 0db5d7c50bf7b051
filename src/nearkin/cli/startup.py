"""Most of a small job's time goes on imports. A command owns its process, and can cut them short.

The library never does this: it changes no setting of a process that it is a guest in.
"""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# scikit-learn's base classes import these, in over half of a small job's time, and seldom use them.
_SELDOM_USED = ("numpy.f2py", "numpy.testing", "pandas", "scipy.special", "scipy.stats")


class _Deferred(ModuleType):
    """Stands in for a module, which is imported when something is first asked of it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        package, _, last = name.rpartition(".")
        self._places: list[tuple[dict[str, Any], str]] = [(sys.modules, name)]
        if package:
            self._places.append((vars(import_module(package)), last))
        for place, key in self._places:
            place[key] = self

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        while self._places:
            place, key = self._places.pop()
            del place[key]


def import_quickly() -> None:
    # Imports make many objects and little garbage, and nothing is worth collecting at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    deferred = [_Deferred(name) for name in _SELDOM_USED if name not in sys.modules]
    try:
        import_module("sklearn.base")
    finally:
        for module in deferred:
            module.withdraw()
