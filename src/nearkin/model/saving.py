"""`save` and `load`. docs/model-file.md gives the format."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import nearkin
from nearkin.errors import InputError
from nearkin.estimators.sharding import cluster, is_sharded
from nearkin.model import table_model  # noqa: F401 (importing a stored class registers it)
from nearkin.storage import codec, format_1
from nearkin.storage.archive import Arrays, Facts, read_archive, trusting_nothing, write_archive
from nearkin.storage.fields import NAMES


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted `TableModel` or estimator to one .npz file, which holds its training rows.

    The write is atomic: if it fails, a file that was there stays whole. A function given as the
    metric or the weights is refused, since the file holds no code. A model that was fitted on a
    cluster is saved as a folder of shards.

    Parameters
    ----------
    model : TableModel or any of nearkin's estimators
    path : str or path

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import nearkin
    >>> model = nearkin.KNeighborsClassifier(1).fit([[0.0], [1.0]], ["a", "b"])
    >>> with TemporaryDirectory() as folder:
    ...     nearkin.save(model, f"{folder}/model.npz")
    ...     print(nearkin.load(f"{folder}/model.npz").predict([[0.9]]))
    ['b']
    """
    if type(model) not in NAMES or not hasattr(model, "fit"):
        raise InputError(
            f"save takes a TableModel or one of nearkin's estimators, not a {type(model).__name__}."
        )
    check_is_fitted(model)
    if is_sharded(model):
        raise InputError("An estimator's shards cannot be saved. Keep its data, and fit it again.")
    if is_sharded(getattr(model, "estimator_", None)):
        cluster("saving").save_shards(model, Path(path))
    else:
        write_archive(path, *contents(model))


def contents(model: Any) -> tuple[Facts, Arrays]:
    """All that a file holds. The classes stand apart as well, for other programs to read."""
    encoder, classes = codec.Encoder(), getattr(model, "classes_", None)
    facts = {
        "written_by": f"nearkin {nearkin.__version__}",
        "classes": encoder.encode([*classes]) if isinstance(classes, np.ndarray) else None,
        "model": encoder.encode(model),
    }
    return facts, encoder.arrays


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `nearkin fit -o` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path
        A folder of shards opens on the current Dask client.

    Returns
    -------
    TableModel or estimator
        Whichever was saved.
    """
    if Path(path).is_dir():
        return cluster("saving").load_shards(Path(path))
    facts, arrays = read_archive(path)
    with trusting_nothing(path):
        if facts["version"] == 1:
            return format_1.table_model(facts, arrays)
        getattr(nearkin, facts["model"]["record"][0], None)  # which imports a public class
        return codec.decode(facts["model"], arrays)
