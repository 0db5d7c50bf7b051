"""Let a caller follow searches that run deep inside an estimator."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

Watcher = Callable[[int, int], None]

_watcher: contextvars.ContextVar[Watcher | None] = contextvars.ContextVar("watcher", default=None)


@contextlib.contextmanager
def watch(callback: Watcher) -> Iterator[None]:
    """Call `callback(done, total)` as the queries of each search in this context finish."""
    token = _watcher.set(callback)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(done: int, total: int) -> None:
    """Tell the watcher, if there is one."""
    if watcher := _watcher.get():
        watcher(done, total)
