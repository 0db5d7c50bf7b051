"""Results go to standard output; notices, progress and errors go to standard error."""

import logging
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from json import dumps
from pathlib import Path
from typing import Any, BinaryIO

from rich.console import Console, RenderableType
from rich.text import Text

from nearkin.reporting.text import plain, printable
from nearkin.storage.writing import replacing

# Off a terminal, work is reported a line at a time and no oftener than this.
_SECONDS_BETWEEN_LINES = 10.0


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


# Notices and the progress bar share one console, so that a notice prints above the bar.
_ASIDE = _console(stderr=True)
_given: set[str] = set()


def show(result: RenderableType) -> None:
    """Print a result for a person to read."""
    console = _console()
    with console.capture() as capture:
        console.print(result)
    text = "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
    sys.stdout.write(plain(text, console.encoding))


def result(facts: Any, report: Callable[[Any, int], RenderableType], *, json: bool = False) -> None:
    """Print facts as JSON, or as their report for a terminal of this width."""
    if json:
        print(dumps(facts, allow_nan=False))
    else:
        show(report(facts, _console().width))
    sys.stdout.flush()


def notice(message: object, label: str = "note", style: str = "yellow") -> None:
    """Tell the user something that is not part of the result."""
    line = Text.assemble((f"{label}: ", style), printable(str(message)))
    _ASIDE.print(line, soft_wrap=True)


def notices(messages: Iterable[str]) -> None:
    """Give each notice that this command has not given yet."""
    for message in messages:
        if message not in _given:
            _given.add(message)
            notice(message)


@contextmanager
def giving_notices() -> Iterator[None]:
    """Give the library's warnings and logged notices as they arise, since a later step may fail."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            notices([record.getMessage()])

    log, handler = logging.getLogger("nearkin"), Handler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notices([str(message)])
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        _given.clear()


@contextmanager
def writing_to(path: Path | None) -> Iterator[BinaryIO]:
    """The file that -o names, written atomically, or else standard output."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
    else:
        with replacing(path) as stream:
            yield stream


@contextmanager
def working(job: str, *, writes_rows: bool = False) -> Iterator[None]:
    """Show that a job is under way, how far its search has come, and when it has to compile.

    A job that writes rows to the terminal as it goes gets no bar, which they would run into.
    """
    from nearkin.search import progress
    from nearkin.search.simd import jit

    _let_ctrl_c_end_a_wait()
    said_compiling = False

    def compiling(*_: object) -> None:
        nonlocal said_compiling
        if not said_compiling:
            said_compiling = True
            notice("Compiling for this processor. It takes some seconds, on a first run only.")

    with ExitStack() as stack:
        animated = sys.stderr.isatty() and not (writes_rows and sys.stdout.isatty())
        meter = _bar(job, stack) if animated else _lines(job)
        stack.enter_context(jit.on_compile(compiling))
        stack.enter_context(progress.watch(meter))
        yield


def _let_ctrl_c_end_a_wait() -> None:
    """Importing polars makes a read from a silent pipe or terminal resume after Ctrl-C."""
    import_module("polars")
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


def _bar(job: str, stack: ExitStack) -> Callable[[int, int], None]:
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), job, BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=_ASIDE, transient=True, redirect_stdout=False)
    task = stack.enter_context(bar).add_task(job, total=None)
    # One short of the total: a finished task would stop the clock, and more searches may follow.
    return lambda done, total: bar.update(task, completed=done, total=total + 1)


def _lines(job: str) -> Callable[[int, int], None]:
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            notice(f"searched for {done:,} of {total:,} rows", job.lower(), "dim")

    return report
