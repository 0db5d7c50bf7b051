"""Hold BLAS to one thread while a model learns.

How BLAS splits a product among threads moves its last bits, and they would move what is learned.
Folds and counts run side by side instead.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders: list[None] = []
_limit = contextlib.ExitStack()


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The limit is process-wide, so the first caller in sets it and the last out lifts it."""
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limit.close()


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
