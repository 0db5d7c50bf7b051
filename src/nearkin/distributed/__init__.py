"""Rows on the workers of a Dask cluster: a sharded index is one more index.

Each `Shard` is an ordinary index of some consecutive rows, with their targets. A block of queries
goes to every shard, and their results merge into exactly what one index of all the rows would
have found. From there the vote and the estimators go on unchanged.

A shard is the result of a task, so Dask builds it again if its worker dies. This package is the
only one that imports Dask, and nothing imports it until a user brings a Dask collection or a
scheduler's address.

    backend, pairing, broadcast     an estimator's steps on Dask collections
    index, labelled, shard, results the sharded index
    folder, parquet, learning       a folder of Parquet files as a table to fit
    predictor, saving               its model, and the folder of shards that holds that
    arrays, cluster                 chunks and tasks
"""

from importlib import import_module
from typing import Any

from nearkin.errors import InputError

try:
    import dask.array as _  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise InputError(
        f"Work on a cluster needs Dask, and {error.name or 'a part of it'} is not installed. "
        'Install it with: pip install "dask[array,dataframe,distributed]"'
    ) from error


def __getattr__(name: str) -> Any:
    """`Folder` needs the readers of tables, which a worker that only searches can do without."""
    if name != "Folder":
        raise AttributeError(name)
    return import_module("nearkin.distributed.folder").Folder
