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

from nearkin.distributed.arrays import aligned, chunks_of, stacked
from nearkin.distributed.cluster import at_once, current_client, task
from nearkin.distributed.predictor import NO_TWIN, ShardedPredictor
from nearkin.errors import InputError
from nearkin.evaluation.held_out import are_targets
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.evaluation.shuffle import sample
from nearkin.model import saving
from nearkin.model.learning import at_k
from nearkin.model.table_model import TableModel
from nearkin.storage import codec, format_1
from nearkin.storage.archive import Arrays, Facts, read_archive, trusting_nothing, write_archive
from nearkin.storage.fields import require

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


def save_shards(model: TableModel, folder: Path) -> None:
    """Each worker writes its own shards, so it must see the folder at the same path."""
    check_folder(folder)
    is_new, token = not folder.exists(), secrets.token_hex(6)
    folder.mkdir(exist_ok=True)
    outdated, predictor = _parts(folder), model.estimator_
    X = predictor.estimator.training_rows()
    paths = _shard_paths(folder, token, X.numblocks[0])
    voter = {
        "k": int(predictor.n_neighbors_),
        "temperature": predictor.temperature_,
        "float32": X.dtype == np.float32,
        "token": token,
        "shard_rows": [int(length) for length in X.chunks[0]],
    }
    try:
        arrays = (
            aligned(each, X, "y") for each in (X, predictor.training_targets(), predictor.twins)
        )
        shards = zip(paths, *map(chunks_of, arrays), strict=True)
        at_once(task(_write_shard, *chunks, path=path) for path, *chunks in shards)
        if lost := [path for path in paths if not path.exists()]:
            raise InputError(f"A worker wrote {lost[0]} to a disk of its own. Use a shared folder.")
        fields = model.to_fields() | {"pipeline": model.pipeline_.to_fields() | {"predictor": None}}
        facts, members = saving.contents(fields | {"sample": predictor.rows})
        write_archive(folder / MANIFEST, facts | {"voter": voter}, members)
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


def load_shards(folder: Path) -> TableModel:
    """The workers read the shards, and index them again."""
    facts, arrays = _read_manifest(folder)
    current_client(f"{folder}, a folder of shards,")
    with trusting_nothing(folder / MANIFEST):
        own, is_old = facts["voter"], facts["version"] == 1
        fields = format_1.fields(facts, arrays) if is_old else codec.decode(facts["model"], arrays)
        options, pipeline = fields["options"], fields["pipeline"]
        n_classes = 0 if pipeline["classes"] is None else len(pipeline["classes"])
        k, lengths, width = own["k"], own["shard_rows"], len(pipeline["encoder"].sources_)
        paths = _shard_paths(folder, own["token"], len(lengths))
        rows = sample(sum(lengths), len(pipeline["y"])) if is_old else fields["sample"]
        require(sample=rows.shape == pipeline["y"].shape and are_targets(rows, sum(lengths)))
        like = np.empty((0, width), np.float32 if own["float32"] else float), pipeline["y"], rows
    shards = [
        task(
            _read_shard, path=path, shape=(length, width), n_classes=n_classes, n_sampled=len(rows)
        )
        for path, length in zip(paths, lengths, strict=True)
    ]
    X, y, twins = (
        stacked([task(getitem, shard, i) for shard in shards], lengths, example)
        for i, example in enumerate(like)
    )
    estimator = at_k(replace(options, temperature=own["temperature"]), k).fit(X, y)
    predictor = ShardedPredictor(estimator, rows, twins, np.arange(len(rows)))
    pipeline = TablePipeline.from_fields(**pipeline | {"predictor": predictor})
    return TableModel.from_fields(options, fields["origin"], pipeline)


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


def _write_shard(X: NDArray, y: NDArray, twins: NDArray, path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"A worker cannot see {path.parent}. Save to a folder that all share.")
    write_archive(path, {"shard": path.name}, {"rows": X, "y": y, "twins": twins})


def _read_shard(
    path: Path, shape: tuple[int, int], n_classes: int, n_sampled: int
) -> tuple[NDArray, ...]:
    if not path.is_file():
        raise InputError(
            f"A worker cannot find {path}. Every worker needs the whole folder at that path."
        )
    facts, arrays = read_archive(path)
    with trusting_nothing(path):
        X, y = arrays["rows"], arrays["y"]
        twins = arrays.get("twins", np.full(len(y), NO_TWIN))  # format 1 has none
        fits = (facts["shard"], X.shape, y.shape, twins.shape) == (
            path.name,
            shape,
            *[shape[:1]] * 2,
        )
        fits = fits and are_targets(twins - NO_TWIN, n_sampled + 1)
        if not (fits and X.dtype.kind == "f" and are_targets(y, n_classes)):
            raise InputError("it is not the shard that the manifest names")
    return X, y, twins
