"""Keep each row with its own target.

A Dask collection is a recipe, and a merge or a shuffle may order its rows differently each time
that it is followed. So X and what stands beside it are computed once, in one graph.
"""

from collections.abc import Callable
from itertools import chain, islice
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.typing import NDArray

from nearkin.distributed.arrays import as_array, chunks_of, stacked
from nearkin.distributed.cluster import current_client, task
from nearkin.errors import InputError
from nearkin.estimators.sharding import is_lazy


def pinned(*values: Any) -> list[Any]:
    """The lazy ones as arrays of known lengths, computed together and kept on the workers.

    A chunk that has to be computed again, after a worker was lost, is the same or is an error.
    """
    client, lazy = current_client(), filter(is_lazy, values)
    arrays = [each if isinstance(each, da.Array) else as_array(each) for each in lazy]
    held = client.compute(list(chain.from_iterable(map(chunks_of, arrays))))
    chunks = zip(held, client.gather(client.map(_fingerprint, held)), strict=True)

    def pin(array: da.Array) -> da.Array:
        own = list(islice(chunks, array.numblocks[0]))
        parts = [task(_unchanged, chunk, expected=fingerprint) for chunk, fingerprint in own]
        return stacked(parts, [length for _, (length, _) in own], array)

    results = map(pin, arrays)
    return [next(results) if is_lazy(each) else each for each in values]


def gathered(*values: Any, first: Callable = lambda X: X) -> list[Any]:
    """The lazy ones computed together and brought to the client, with `first(X)` in X's place."""
    refuse_parted(*values)
    values = first(_sealed(values[0])), *values[1:]
    parts = iter(dask.compute(*(chunks_of(each) for each in values if is_lazy(each))))
    return [_joined(next(parts)) if is_lazy(each) else each for each in values]


def optimised(X: Any) -> Any:
    """For an X with nothing beside it: a frame then reads only the columns that it needs."""
    return X if isinstance(X, da.Array) else X.optimize()


def _sealed(X: Any) -> Any:
    """X, in a form that stays in step with its neighbours even if it is `optimised`."""
    if isinstance(X, da.Array):
        return X
    import dask.dataframe as dd

    return dd.from_delayed(chunks_of(X), X._meta, verify_meta=False)


def refuse_parted(*values: Any) -> None:
    """Turning columns into arrays optimises each alone, which gives each a shuffle of its own."""
    if not any(isinstance(each, da.Array) for each in values):
        return
    shuffles = [
        frozenset(key for key in each.__dask_graph__() if "zpartd" in str(key))  # those on disk
        for each in values
        if is_lazy(each)
    ]
    if len(set(shuffles) - {frozenset()}) > 1:
        raise InputError(
            "X and y come from separate shuffles, which order their rows differently. Pass columns "
            "of one Dask frame as they are, not as arrays, or persist the frame first."
        )


def _fingerprint(chunk: NDArray) -> tuple[int, str]:
    """Wide rows are first summed as integers, which is several times quicker than hashing them."""
    if chunk.ndim == 2 and chunk.dtype.kind == "f":
        chunk = chunk.view(f"u{chunk.itemsize}").sum(axis=1)
    return len(chunk), tokenize(chunk)


def _unchanged(chunk: NDArray, expected: tuple[int, str]) -> NDArray:
    if _fingerprint(chunk) != expected:
        raise InputError(
            "A worker was lost with some training rows, and their source now gives other rows, or "
            "the same in another order. Fit again. Rows that are read from files, with no shuffle "
            "or random step, can be rebuilt."
        )
    return chunk


def _joined(chunks: list[Any]) -> Any:
    if isinstance(chunks[0], np.ndarray):
        return np.concatenate(chunks)
    import pandas as pd

    return pd.concat(chunks)
