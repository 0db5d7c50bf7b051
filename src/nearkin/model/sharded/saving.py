"""A sharded model as a folder: a manifest, and the shards that it names.

Each save gives its shards new names, and replaces the manifest last. So the folder holds the whole
of the old model or the whole of the new one at every moment.
"""

import re
import secrets
from contextlib import suppress
from dataclasses import replace
from operator import getitem
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nearkin.distributed import aligned, at_once, chunks_of, stacked, task
from nearkin.errors import InputError
from nearkin.evaluation.held_out import are_targets
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.model import saving
from nearkin.model.learning import at_k
from nearkin.model.sharded.fitting import ShardedModel
from nearkin.storage import codec, format_1
from nearkin.storage.archive import Arrays, Facts, read_archive, trusting_nothing, write_archive

MANIFEST = "manifest.npz"

_SHARD = re.compile(r"shard-[0-9a-f]{12}-[0-9]+\.npz")
_DRAFT = re.compile(r"\.nearkin-[0-9a-f]+\.part")


def check_folder(folder: Path) -> None:
    """Refuse, before any work is done, to save where something else than a model lies."""
    if not folder.parent.is_dir():
        raise InputError(f"Cannot write {folder}: there is no folder {folder.parent}.")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"A model on a cluster is saved as a folder, but {folder} is a file.")
    if (folder / MANIFEST).exists():
        _read_manifest(folder)
    elif set(folder.iterdir()) - _parts(folder):
        raise InputError(f"{folder} holds other files. Name a new folder for the model.")


def save_shards(model: ShardedModel, folder: Path) -> None:
    """Each worker writes its own shards, so it must see the folder at the same path."""
    check_folder(folder)
    is_new, token = not folder.exists(), secrets.token_hex(6)
    folder.mkdir(exist_ok=True)
    outdated, estimator = _parts(folder), model.estimator_
    X = estimator.training_rows()
    paths = _shard_paths(folder, token, X.numblocks[0])
    voter = {
        "k": int(estimator.n_neighbors_),
        "temperature": estimator.temperature_,
        "float32": X.dtype == np.float32,
        "token": token,
        "shard_rows": [int(length) for length in X.chunks[0]],
    }
    try:
        chunks = zip(
            chunks_of(X),
            chunks_of(aligned(estimator.training_targets(), X, "y")),
            paths,
            strict=True,
        )
        at_once(task(_write_shard, rows, y, path=path) for rows, y, path in chunks)
        for path in paths:
            if not path.exists():
                raise InputError(
                    f"A worker wrote {path} to a disk of its own. Use a shared folder."
                )
        fields = model.to_fields() | {"pipeline": model.pipeline_.to_fields() | {"predictor": None}}
        facts, arrays = saving.contents(fields)
        write_archive(folder / MANIFEST, facts | {"voter": voter}, arrays)
    except BaseException:
        if _token(folder) != token:  # or only the last step was interrupted, and the save stands
            with suppress(OSError):
                for path in paths:
                    path.unlink(missing_ok=True)
                if is_new:
                    folder.rmdir()
        raise
    for path in outdated:
        path.unlink(missing_ok=True)


def load_shards(folder: Path) -> ShardedModel:
    """The workers read the shards, and index them again."""
    facts, arrays = _read_manifest(folder)
    with trusting_nothing(folder / MANIFEST):
        own, is_old = facts["voter"], facts["version"] == 1
        fields = format_1.fields(facts, arrays) if is_old else codec.decode(facts["model"], arrays)
        options, pipeline = fields["options"], fields["pipeline"]
        encoder, n_classes = (
            pipeline["encoder"],
            0 if pipeline["classes"] is None else len(pipeline["classes"]),
        )
        k, lengths, width = own["k"], own["shard_rows"], len(encoder.sources_)
        dtype = np.dtype(np.float32 if own["float32"] else np.float64)
        paths = _shard_paths(folder, own["token"], len(lengths))
    shards = [
        task(_read_shard, path=path, shape=(length, width), n_classes=n_classes)
        for path, length in zip(paths, lengths, strict=True)
    ]
    examples = np.empty((0, width), dtype), np.empty(0, np.int64 if n_classes else float)
    X, y = (
        stacked([task(getitem, shard, i) for shard in shards], lengths, example)
        for i, example in enumerate(examples)
    )
    y = y.persist()
    predictor = at_k(replace(options, temperature=own["temperature"]), k).fit(X, y)
    pipeline = TablePipeline.from_fields(**pipeline | {"predictor": predictor})
    return ShardedModel.from_fields(options, fields["origin"], pipeline)


def _read_manifest(folder: Path) -> tuple[Facts, Arrays]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a nearkin model: it has no {MANIFEST}.")
    return read_archive(folder / MANIFEST)


def _token(folder: Path) -> str | None:
    """What names the shards of the model in a folder, if there is one."""
    return _read_manifest(folder)[0]["voter"].get("token") if (folder / MANIFEST).exists() else None


def _parts(folder: Path) -> set[Path]:
    """The shards in a folder, and the drafts that a killed save left there."""
    return {p for p in folder.iterdir() if _SHARD.fullmatch(p.name) or _DRAFT.fullmatch(p.name)}


def _shard_paths(folder: Path, token: str, count: int) -> list[Path]:
    if not _SHARD.fullmatch(f"shard-{token}-0.npz"):
        raise InputError("its shards have no proper names")
    return [folder.resolve() / f"shard-{token}-{place:05}.npz" for place in range(count)]


def _write_shard(X: NDArray, y: NDArray, path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"A worker cannot see {path.parent}. Save to a folder that all share.")
    write_archive(path, {"shard": path.name}, {"rows": X, "y": y})


def _read_shard(path: Path, shape: tuple[int, int], n_classes: int) -> tuple[NDArray, NDArray]:
    if not path.is_file():
        raise InputError(
            f"A worker cannot find {path}. Every worker needs the whole folder at that path."
        )
    facts, arrays = read_archive(path)
    with trusting_nothing(path):
        X, y = arrays["rows"], arrays["y"]
        fits = (facts["shard"], X.shape, y.shape) == (path.name, shape, shape[:1])
        if not (fits and X.dtype.kind == "f" and are_targets(y, n_classes)):
            raise InputError("it is not the shard that the manifest names")
    return X, y
