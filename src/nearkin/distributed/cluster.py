"""Reaching the cluster, and running tasks on it."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial, wraps
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle, islice
from math import inf
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
from dask.delayed import Delayed
from dask.utils import ensure_dict, funcname
from distributed import Client, Future, KilledWorker, get_client
from distributed.comm import CommClosedError

from nearkin import __version__
from nearkin.errors import InputError, on_command_line, option
from nearkin.search import threads

CONNECT_SECONDS = 10
"""A scheduler or its first worker answers well within this. Past it the address is a mistake."""

FAN_IN = 16
"""The most results that one task combines, which bounds its memory at any number of shards."""

UNSTOLEN = "rechunk-split"
"""Dask lets no idle worker take a task of this name from a busy one."""


def current_client(needs: str = "Fitting on a Dask collection, unlike on X.compute(),") -> Client:
    try:
        return get_client()
    except ValueError:
        way_out = "Start one with dask.distributed.Client(...)"
        if on_command_line():
            way_out = f"Only predict opens one, with {option('scheduler', 'ADDRESS')}"
        raise InputError(
            f"{needs} keeps the rows on a cluster, but there is no Client. {way_out}."
        ) from None


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Be the client of the scheduler at `address`, once it has a worker."""
    try:
        if not address.strip():
            raise InputError("the address is empty")
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one with: dask worker {address}"
            ) from None
        _check_versions(client)
        try:
            yield client
        except KilledWorker as error:
            raise InputError(
                "Worker after worker died on the same task, most likely for want of memory. Add "
                "workers, or raise their --memory-limit."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise InputError(f"The scheduler at {address} stopped answering.") from error


def _check_versions(client: Client) -> None:
    def version() -> str:  # sent whole, so that it runs where nearkin is missing
        return import_module("nearkin").__version__ if find_spec("nearkin") else "none"

    found = {"The scheduler": client.run_on_scheduler(version)}
    found |= {f"The worker {worker}": own for worker, own in client.run(version).items()}
    for who, own in found.items():
        if own != __version__:
            raise InputError(
                f"{who} needs the same nearkin as here, {__version__}, but has {own}. Install it "
                'there with pip install ".[dask]", in a clone of this version.'
            )


def seats() -> list[str]:
    """A worker's address for each of its threads, with every worker's first thread first."""
    workers = sorted(current_client().nthreads().items())
    return [worker for _, worker in sorted((i, w) for w, n in workers for i in range(n))]


def thread_memory() -> float:
    """The least memory that the cluster allows a thread."""
    workers = current_client().scheduler_info(n_workers=-1)["workers"].values()
    return min(((w["memory_limit"] or inf) / w["nthreads"] for w in workers), default=inf)


def spread(function: Callable, inputs: Sequence[tuple], **constants: Any) -> list[Future]:
    """Run a `task` on each of the inputs, and leave the results dealt evenly round the workers."""
    client, homes = current_client(), list(islice(cycle(seats() or [None]), len(inputs)))

    def at(home: str | None, own: tuple) -> Delayed:
        with dask.annotate(**_preferring(home)):
            return task(function, *own, **constants)

    results = client.compute(list(map(at, homes, inputs)))
    client.gather(client.map(type, results))  # which raises what any of them raised
    holders = client.who_has(results)
    for i, (home, result) in enumerate(zip(homes, results, strict=True)):
        if home not in holders[result.key]:  # a worker that was idle took the task
            key = f"{UNSTOLEN}-{uuid4().hex}"
            results[i] = client.submit(_itself, result, key=key, **_preferring(home))
    return results


def task(function: Callable, /, *inputs: Any, **constants: Any) -> Delayed:
    """A call to make on a worker, with the results of `inputs`. Dask leaves `constants` alone."""
    call = partial(_on_one_thread, partial(function, **constants))
    key = f"{funcname(function).strip('_')}-{uuid4().hex}"
    return dask.delayed(call, pure=False)(*inputs, dask_key_name=key)


def constant(value: Any) -> Future:
    """An input for many tasks, which travels to each worker once."""
    return thawed(cloudpickle.dumps(value), f"constant-{uuid4().hex}")


def thawed(frozen: bytes, key: str) -> Future:
    """A pickled value, on the workers.

    It travels as bytes, so that the scheduler builds nothing from it, and in a task, so that the
    scheduler can send it again if the workers that have it die.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return current_client().submit(pickle.loads, frozen, key=key)


def combined(function: Callable, parts: Sequence[Delayed], **constants: Any) -> Delayed:
    """Reduce `parts` to one by a tree of calls to `function(list)`, which keeps their order."""

    # Dask would optimise a list of tasks, and so let go of any persisted data behind them.
    @wraps(function)
    def call(*some: Any) -> Any:
        return function(some, **constants)

    while len(parts) > 1:
        groups = threads.slices(len(parts), FAN_IN)
        parts = [task(call, *parts[group]) for group in groups]
    return parts[0]


def at_once(jobs: Iterable[Delayed]) -> list[Any]:
    """The results of jobs that give little each."""
    return list(dask.compute(*jobs, optimize_graph=False))


def in_turn(jobs: Iterable[Delayed], tasks_each: int = 1) -> Iterator[Any]:
    """Yield each job's result, with only enough of them under way to keep the cluster busy."""
    client, ahead = current_client(), 2 + 2 * len(seats()) // tasks_each
    running: deque = deque()
    for job in jobs:
        own = ensure_dict(job.dask.cull({job.key}))  # or each would send the inputs of all
        running.append(client.compute(Delayed(job.key, own)))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _preferring(worker: str | None) -> dict[str, Any]:
    """Only a preference: a task that was bound to its worker would wait for a dead one for ever."""
    return {"workers": [worker], "allow_other_workers": True} if worker else {}


def _itself(value: Any) -> Any:
    return value


def _on_one_thread(call: Callable, *inputs: Any) -> Any:
    with threads.limit(1):  # a worker already runs a task on each of its threads
        return call(*inputs)
