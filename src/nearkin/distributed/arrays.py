"""Dask arrays and data frames as chunks of whole rows, and chunks as Dask arrays again."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import ensure_dict
from numpy.typing import NDArray

from nearkin.distributed.cluster import seats, task, thread_memory
from nearkin.errors import InputError, part_of_rows
from nearkin.search.metrics import check_cells

# Each shard costs every query a toll, so shards are as large as is safe. Building one takes about
# four times its bytes, which must fit beside those that the worker holds already.
SHARDS_IN_MEMORY, LARGEST_SHARD = 16, 1 << 30
# Past this share of the memory, shards go to disk and back, and a full worker needs smaller ones.
SPILLING_SHARE, SPILLING_SHARDS_IN_MEMORY = 0.4, 48
SMALLEST_CUT = 32 << 20  # Smaller chunks are not worth cutting up for idle threads.


def as_array(values: Any, dtype: Any = None) -> da.Array:
    """A Dask array or frame as a lazy array in chunks of whole rows."""
    example = _converted(values._meta, dtype)
    example = np.empty((0, *values.shape[1:]), example.dtype)
    return stacked(each_chunk(_converted, values, dtype=dtype), lengths_of(values), example)


def as_floats(X: Any) -> da.Array:
    """`as_array` for rows to search, which stay float32 if all their columns are."""
    if X.ndim != 2 or np.isnan(X.shape[1]) or not X.shape[1]:
        raise InputError(f"X must have shape (rows, columns), but is {X!r}.")
    dtypes = {"X": X.dtype} if isinstance(X, da.Array) else X.dtypes.to_dict()
    for name, dtype in dtypes.items():
        if dtype.kind not in "fiub":
            raise InputError(f"{name!r} holds {dtype}, not real numbers: encode it first.")
    narrow = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes.values())
    return as_array(X, np.float32 if narrow else np.float64)


def checked(X: da.Array) -> da.Array:
    """X, which refuses a cell that is not finite when it is computed."""
    return stacked(each_chunk(_finite, X), X.chunks[0], X)


def as_shards(X: da.Array) -> da.Array:
    """X, checked, with one chunk for each shard."""
    if not len(X):
        raise InputError(f"X needs at least one row and one column, but has shape {X.shape}.")
    return rechunked(checked(X), shard_lengths(X))


def shard_lengths(X: da.Array) -> list[int]:
    """Equal shards, and equally many for each thread: a query waits for the slowest."""
    n_threads, memory = len(seats()) or 1, thread_memory()
    spills = X.nbytes > SPILLING_SHARE * memory * n_threads
    largest = min(
        LARGEST_SHARD, memory / (SPILLING_SHARDS_IN_MEMORY if spills else SHARDS_IN_MEMORY)
    )
    count = n_threads * math.ceil(X.nbytes / largest / n_threads)
    count = min(count, max(X.numblocks[0], math.ceil(X.nbytes / min(largest, SMALLEST_CUT))))
    count = min(count, len(X))
    return np.diff(len(X) * np.arange(count + 1) // count).tolist()


def joined(lengths: Sequence[int], most: int) -> list[int]:
    """The lengths of chunks once neighbours are joined, wherever they stay within `most`."""
    totals: list[int] = []
    for length in filter(None, lengths):
        if totals and totals[-1] + length <= most:
            totals[-1] += length
        else:
            totals.append(length)
    return totals


def aligned(values: Any, X: da.Array, name: str) -> da.Array:
    """An array, lazy or not, with a value or a row for each row of X, in the chunks of X."""
    if not isinstance(values, da.Array):
        values = np.asarray(values)
        chunks = (X.chunks[0], *values.shape[1:]) if values.shape[:1] == X.shape[:1] else -1
        values = da.from_array(values, chunks, name=False)
    if values.shape[:1] != X.shape[:1]:
        raise InputError(
            f"X and {name} have inconsistent numbers of samples: {len(X)} rows, and {name} of "
            f"shape {values.shape}."
        )
    return rechunked(values, X.chunks[0])


def kept(array: da.Array) -> da.Array:
    """The array, computed and left on the workers.

    Optimising would give the tasks that it shares with other arrays a second meaning.
    """
    return array.persist(optimize_graph=False)


def rechunked(array: da.Array, lengths: Sequence[int]) -> da.Array:
    return array.rechunk((tuple(lengths), *array.shape[1:]), method="tasks")


def lengths_of(rows: Any) -> tuple[Any, ...]:
    """The rows in each of `chunks_of`, or NaN where only computing it would tell."""
    return rows.chunks[0] if isinstance(rows, da.Array) else (np.nan,) * len(rows.__dask_keys__())


def chunks_of(rows: Any) -> list[Delayed]:
    """The tasks that give a collection's rows, as they stand.

    Optimising would part the tasks that two columns of a frame share. It would also swap the
    futures of a persisted array for their keys, and so let its data go.
    """
    if not isinstance(rows, da.Array):
        return rows.to_delayed(optimize_graph=False)
    whole = rows.rechunk(dict.fromkeys(range(1, rows.ndim), -1), method="tasks")
    return whole.to_delayed(optimize_graph=False).ravel().tolist()


def each_chunk(function: Callable, rows: Any, *beside: Any, **constants: Any) -> list[Delayed]:
    """`task` on each chunk of `rows`, with the same chunk of each Dask array `beside` it.

    Where the function refuses a row, the message gives that row's number in the whole.
    """
    chunks, firsts = chunks_of(rows), np.cumsum([0, *lengths_of(rows)[:-1]])
    others = [chunks_of(x) if isinstance(x, da.Array) else [x] * len(chunks) for x in beside]
    call = partial(function, **constants)
    return [
        task(_on_chunk, *inputs, call=call, chunk=chunk, first=first)
        for chunk, (first, *inputs) in enumerate(zip(firsts, chunks, *others, strict=True))
    ]


def stacked(parts: Sequence[Delayed], lengths: Sequence[Any], example: Any) -> da.Array:
    """A lazy array of parts that have these lengths, and rows like those of `example`.

    Its graph has one layer. With one for each part, every task on a chunk would list them all.
    """
    name, others = f"stacked-{uuid4().hex}", example.shape[1:]
    graph = ensure_dict(HighLevelGraph.merge(*(part.dask for part in parts)))
    graph |= {(name, i, *[0] * len(others)): part.key for i, part in enumerate(parts)}
    return da.Array(
        graph, name, (tuple(lengths), *zip(others)), meta=np.empty((0, *others), example.dtype)
    )


def _converted(chunk: Any, dtype: Any) -> NDArray:
    if dtype is not None and hasattr(chunk, "to_numpy"):
        return chunk.to_numpy(dtype, na_value=np.nan)
    return np.asarray(chunk, dtype)


def _finite(rows: NDArray) -> NDArray:
    check_cells(rows, gaps=False)
    return rows


def _on_chunk(*inputs: Any, call: Callable, chunk: int, first: Any) -> Any:
    def name(row: int) -> str:
        return f"{row} of chunk {chunk}" if np.isnan(first) else str(row + int(first))

    with part_of_rows(name):
        return call(*inputs)
