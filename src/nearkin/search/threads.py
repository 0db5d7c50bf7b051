"""Run serial kernels side by side.

Each call starts its own threads and ends them, so nothing is shared between callers and nothing
is left to go stale after `fork`. Tasks are short, so Ctrl-C takes effect at once.
"""

import contextvars
import functools
import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

import joblib
from threadpoolctl import LibController, ThreadpoolController

from nearkin.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Nanoseconds of work in a task: enough to hide the cost of handing it to a thread, and little
# enough that Ctrl-C, which waits for running tasks, seems instant.
SHORTEST_TASK = 1_000_000
LONGEST_TASK = 100_000_000
# Work is cut into this many tasks where it can be. The number does not follow the thread count,
# so sums over tasks come out the same on every machine.
TASKS = 32

_n_jobs: contextvars.ContextVar[int | None] = contextvars.ContextVar("n_jobs", default=None)
_interrupted: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "interrupted", default=None
)


class limit:
    """Within this context, use `n_jobs` threads: None inherits, -1 is all, -2 all but one."""

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs == 0:
            raise InputError("n_jobs=0 has no meaning: give a number of threads, -1 or None.")
        self._n_jobs = n_jobs

    def __enter__(self) -> None:
        self._token = _n_jobs.set(self._n_jobs or _n_jobs.get())

    def __exit__(self, *_: object) -> None:
        _n_jobs.reset(self._token)


def count() -> int:
    """The number of threads that work started here may use."""
    n_jobs = _n_jobs.get() or joblib.parallel.get_active_backend()[1] or -1
    return n_jobs if n_jobs > 0 else max(1, _available() + 1 + n_jobs)


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function(item)` in order, working only a little ahead of the consumer."""
    n_threads = min(count(), len(items)) if len(items) > 1 else 1
    return map(function, items) if n_threads == 1 else _each(function, items, n_threads)


def check_interrupted() -> None:
    """End a task whose caller has given up. A task that turns out long calls this as it goes."""
    if (interrupted := _interrupted.get()) and interrupted.is_set():
        raise CancelledError


def over_rows(function: Callable[[slice], Result], n: int, cost: float) -> list[Result]:
    """Call `function` on slices that cover `n` rows, each row costing about `cost` nanoseconds."""
    size = task_size(n, cost)
    return [function(slice(0, n))] if size == n else list(each(function, slices(n, size)))


def task_size(n: int, cost: float, least: int = 1) -> int:
    """How many of `n` rows, at `cost` nanoseconds each, make one task.

    Tasks have `least` rows or more, unless that would leave a second core idle.
    """
    if n * cost <= SHORTEST_TASK:
        return max(n, 1)
    size = max(n / TASKS, SHORTEST_TASK / cost, min(least, n / 2))
    n_tasks = math.ceil(n / max(1.0, min(size, LONGEST_TASK / cost)))
    n_tasks += n_tasks % 2 if n_tasks > 1 else 0
    return math.ceil(n / n_tasks)


def slices(n: int, size: int) -> list[slice]:
    """Cover `n` rows with slices of `size`."""
    return pieces(slice(0, n), size)


def pieces(part: slice, size: int) -> list[slice]:
    """Cover a slice with smaller ones."""
    return [slice(at, min(at + size, part.stop)) for at in range(part.start, part.stop, size)]


def _each(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Iterator[Result]:
    def alone(item: Item) -> Result:
        _n_jobs.set(1)  # Work that a task starts stays on the task's thread.
        _interrupted.set(interrupted)
        return function(item)

    interrupted = threading.Event()

    # The caller is one of the threads: rather than sleep on a result, it takes a task back.
    pool = ThreadPoolExecutor(n_threads - 1, thread_name_prefix="nearkin")
    waiting = iter(items)
    tasks: deque[tuple[Item, Future[Result]]] = deque()
    try:
        while True:
            for item in itertools.islice(waiting, 8 * n_threads - len(tasks)):
                tasks.append((item, pool.submit(contextvars.copy_context().run, alone, item)))
            if not tasks:
                return
            idle = (i for i, (_, future) in enumerate(tasks) if future.cancel())
            if tasks[0][1].done() or (i := next(idle, None)) is None:
                yield tasks.popleft()[1].result()
            else:
                tasks[i] = item, taken = tasks[i][0], Future[Result]()
                taken.set_result(contextvars.copy_context().run(alone, item))
    finally:
        interrupted.set()
        pool.shutdown(cancel_futures=True)


def _available() -> int:
    """The cores that are ours, if others have not been given some of them."""
    # joblib and Dask tell their worker processes their share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit() and int(share):
        most = int(share)
    else:  # One of joblib's worker threads is told nothing, but has siblings.
        most = 1 if joblib.parallel.get_active_backend()[0].nesting_level else _cores()
    # threadpoolctl's limits land on OpenMP, so follow it as scikit-learn's own threads do.
    return min(_cores(), most, max((pool.num_threads for pool in _openmp()), default=most))


@functools.cache
def _openmp() -> list[LibController]:
    return ThreadpoolController().select(user_api="openmp").lib_controllers


@functools.cache
def _cores() -> int:
    return joblib.cpu_count()
