"""A plain `TableModel` of a folder of Parquet files, whose rows stay on a Dask cluster.

The workers read, encode and index the files. The client sees a sample of bounded size, on which k
is chosen and the model is scored. A table that is no larger gets the model of one machine.

    folder      the files, as pieces to read       fitting     the model, and its evidence
    planning    what each column means             saving      a folder of shards
    answering   predictions, a piece at a time
"""

from nearkin.model.sharded.answering import answers_in_turn
from nearkin.model.sharded.fitting import ShardedModel
from nearkin.model.sharded.folder import Folder
from nearkin.model.sharded.saving import check_folder, load_shards, save_shards

__all__ = [
    "Folder",
    "ShardedModel",
    "answers_in_turn",
    "check_folder",
    "load_shards",
    "save_shards",
]
