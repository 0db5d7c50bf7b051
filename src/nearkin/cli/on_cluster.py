"""What `fit` and `predict` do differently when they are given a scheduler."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import nearkin
from nearkin.cli import console
from nearkin.cli.arguments import Reading
from nearkin.errors import InputError

if TYPE_CHECKING:
    from nearkin.model.sharded import Folder
    from nearkin.model.table_model import TableModel


class Fitting(NamedTuple):
    """The steps of `fit` that depend on where the rows are."""

    model: Callable[..., Any]
    read: Callable[[str], Any]
    save: Callable[[Any, Path], None]


def fitting(reading: Reading, output: Path | None, report: Path | None) -> Fitting:
    from nearkin.model.sharded import ShardedModel, check_folder, save_shards

    if report is not None:
        raise InputError("--report needs the rows on one machine. Make it from a sample of them.")
    if output is not None:
        check_folder(output)
    return Fitting(ShardedModel, lambda path: _folder(path, reading), save_shards)


@contextmanager
def connected(scheduler: str | None, *paths: str | Path | None) -> Iterator[None]:
    """Work on the cluster at this address. Without one, none of `paths` may be a folder."""
    if scheduler is None:
        for path in filter(None, paths):
            if Path(path).is_dir():
                raise InputError(
                    f"{path} is a folder. Name a file or, for a folder of Parquet files or of "
                    "shards, give the Dask cluster that is to read it: --scheduler ADDRESS."
                )
        yield
        return
    from nearkin.distributed import connect

    with connect(scheduler):
        yield


def load(path: Path) -> "TableModel":
    """A model's file, or its folder of shards."""
    if not path.is_dir():
        return nearkin.load(path)
    from nearkin.model.sharded import load_shards

    return load_shards(path)


def pieces(path: str, reading: Reading, output: Path | None) -> Iterator[Any]:
    """The pieces of a folder to predict, none of whose files may be the output."""
    from nearkin.storage.writing import check_outputs

    folder = _folder(path, reading)
    check_outputs([output], folder.paths)
    console.notices(folder.notices)
    return folder.pieces()


def answers(model: "TableModel", batches: Any, keep: Sequence[str], **asked: Any) -> Iterator[Any]:
    from nearkin.model.sharded import answers_in_turn

    return answers_in_turn(model, batches, keep, **asked)


def _folder(path: str, reading: Reading) -> "Folder":
    from nearkin.model.sharded import Folder

    if reading.labels is not None:
        raise InputError("--labels is for an .npy file. A folder holds its target as a column.")
    return Folder(path, decimal=reading.decimal, day_first=reading.day_first)
