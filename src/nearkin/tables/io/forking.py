"""A forked child inherits polars' thread pools but not their threads, and would wait for ever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from nearkin.errors import InputError

_has_run = False  # polars has run in this process, or in the one that it was forked from
_threads_are_lost = False


def check_polars_works() -> None:
    """Call this before running polars."""
    global _has_run
    if _threads_are_lost:
        raise InputError(
            "Files cannot be read in a process that was forked after polars had run, as it does "
            'to read a file. Start processes by multiprocessing.get_context("spawn"), or pass the '
            "rows as a pandas frame, an array or a dict."
        )
    _has_run = True


def _before_fork() -> None:
    """The caller's own use of polars counts too. Linux shows it in the names of the threads."""
    global _has_run
    if "polars" in sys.modules and not _has_run:
        with suppress(OSError):
            names = Path("/proc/self/task").glob("*/comm")
            _has_run = any(name.read_bytes() == b"polars-0\n" for name in names)


def _in_child() -> None:
    global _threads_are_lost
    _threads_are_lost = _has_run


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
