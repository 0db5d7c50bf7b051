"""Rows on the workers of a Dask cluster: a sharded index is one more index.

Each `Shard` is an ordinary index of some consecutive rows, with their targets. A block of queries
goes to every shard, and their results merge into exactly what one index of all the rows would
have found. From there the vote and the estimators go on unchanged.

A shard is the result of a task, so Dask builds it again if its worker dies. This package is the
only one that imports Dask, and nothing imports it until a user brings a Dask collection or a
scheduler's address.
"""

from nearkin.errors import InputError

try:
    import dask.array as _  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise InputError(
        f"Work on a cluster needs Dask, and {error.name or 'a part of it'} is not installed. "
        'Install it with: pip install "dask[array,dataframe,distributed]"'
    ) from error

from nearkin.distributed.arrays import aligned, chunks_of, each_chunk, stacked
from nearkin.distributed.broadcast import map_model, shared
from nearkin.distributed.cluster import (
    at_once,
    combined,
    connect,
    constant,
    current_client,
    in_turn,
    task,
)
from nearkin.distributed.index import ShardedIndex
from nearkin.distributed.labelled import ShardedLabelledIndex

__all__ = [
    "ShardedIndex",
    "ShardedLabelledIndex",
    "aligned",
    "at_once",
    "chunks_of",
    "combined",
    "connect",
    "constant",
    "current_client",
    "each_chunk",
    "in_turn",
    "map_model",
    "shared",
    "stacked",
    "task",
]
