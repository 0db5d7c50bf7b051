"""Results go to standard output; notices, progress and errors go to standard error."""

import logging
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from gzip import GzipFile
from importlib import import_module
from json import dumps
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from rich.console import Console, RenderableType
from rich.text import Text

from nearkin.errors import InputError
from nearkin.reporting.text import plain, printable
from nearkin.storage.writing import replacing

Batch = TypeVar("Batch", bound=Sized)

_OTHER_FORMATS = {
    ".arff", ".arrow", ".bz2", ".feather", ".h5", ".html", ".json", ".jsonl", ".npy", ".npz",
    ".ods", ".parquet", ".pkl", ".pq", ".tsv", ".xls", ".xlsx", ".xz", ".zip", ".zst",
}  # fmt: skip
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


def check_holds_csv(path: Path | None) -> None:
    """Refuse a name that promises a format other than CSV, or gzipped CSV."""
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{path} would hold CSV, not {suffix}. End its name in .csv or .csv.gz.")


@contextmanager
def writing_to(path: Path | None) -> Iterator[BinaryIO]:
    """For CSV: the file that -o names, written atomically, or else standard output."""
    check_holds_csv(path)
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    with replacing(path) as stream, ExitStack() as stack:
        if path.suffix.lower() == ".gz":
            stream = stack.enter_context(cast(BinaryIO, GzipFile("", "wb", 6, stream, mtime=0)))
        yield stream


class Job:
    """How many of a command's rows are done. Until it is told to `expect` some, it has no total."""

    def __init__(self, show: Callable[[int, int | None], None]) -> None:
        self._show = show
        self._total: int | None = None
        self._finished = self._furthest = self._in_hand = 0

    def expect(self, n_rows: int) -> None:
        self._total = self._in_hand = n_rows

    def taking(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches. No search of other rows then moves the bar past the one in hand."""
        for batch in batches:
            self._in_hand = len(batch)
            yield batch

    def advance(self, n_rows: int) -> None:
        self._finished += n_rows
        self.searched(0, 0)

    def searched(self, done: int, _: int) -> None:
        """Rows may take several searches, each of which counts from 0, so the furthest is shown."""
        self._furthest = max(self._furthest, self._finished + min(done, self._in_hand))
        self._show(min(self._furthest, self._total or 0), self._total)


@contextmanager
def working(name: str, *, writes_rows: bool = False) -> Iterator[Job]:
    """Show that a job is under way, how far it has come, and when it has to compile.

    A job that writes rows to the terminal as it goes gets no bar, which they would run into.
    """
    from nearkin.search import progress
    from nearkin.search.simd import jit

    def compiling(*_: object) -> None:
        notices(["Compiling for this processor. It takes some seconds, on a first run only."])

    _let_ctrl_c_end_a_wait()
    with ExitStack() as stack:
        animated = sys.stderr.isatty() and not (writes_rows and sys.stdout.isatty())
        job = Job(_bar(name, stack) if animated else _lines(name))
        stack.enter_context(jit.on_compile(compiling))
        stack.enter_context(progress.watch(job.searched))
        yield job


def _let_ctrl_c_end_a_wait() -> None:
    """Importing polars makes a read from a silent pipe or terminal resume after Ctrl-C."""
    import_module("polars")
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


def _bar(name: str, stack: ExitStack) -> Callable[[int, int | None], None]:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = name, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=_ASIDE, transient=True, redirect_stdout=False)
    task = stack.enter_context(bar).add_task(name, total=None)
    # One short of the total: a finished task would stop the clock before the job has ended.
    return lambda done, total: bar.update(task, completed=done, total=total and total + 1)


def _lines(name: str) -> Callable[[int, int | None], None]:
    start = last = time.monotonic()

    def report(done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            state = f"{done:,} of {total:,} rows" if total else "still at work"
            notice(f"{state} after {last - start:.0f} seconds", name.lower(), "dim")

    return report
