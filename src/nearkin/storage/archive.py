"""The container of a model file: one .npz of plain arrays and one JSON text. Nothing in it runs.

What a model puts inside is in `saving.py`; docs/model-file.md describes both.
"""

import json
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.storage.writing import replacing

FORMAT = "nearkin-model"
VERSION = 1
FACTS = "nearkin.json"
CHECKSUM = "checksum.txt"

# Eight times a million embeddings of 1,024 float32 columns.
MAX_UNPACKED_BYTES = 32 << 30

# Measured numbers barely shrink and deflate slowly, so an array is deflated only if its first
# _PROBE_BYTES shrink to this share.
_WORTH_DEFLATING = 0.6
_PROBE_BYTES = 1 << 16

# What zipfile, zlib, json and NumPy's header parser raise on bytes that are not what they claim.
_DAMAGE = (
    ArithmeticError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)

Facts = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write_archive(path: str | os.PathLike[str], facts: Facts, arrays: Arrays) -> None:
    """Write the file atomically. The same content gives the same bytes."""
    facts = {"format": FORMAT, "version": VERSION, **facts}
    text = json.dumps(facts, allow_nan=False).encode()
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(FACTS), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            archive.compression, archive.compresslevel = _compression(array), 1
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(CHECKSUM), _checksum(archive))


def _checksum(archive: zipfile.ZipFile) -> bytes:
    """One CRC of all the members' names and CRCs. It shows a member that was lost or edited."""
    members = sorted((m.filename, m.CRC) for m in archive.infolist() if m.filename != CHECKSUM)
    return b"%08x" % zlib.crc32("".join(f"{name} {crc:08x}\n" for name, crc in members).encode())


def _compression(array: np.ndarray) -> int:
    probe = array.flat[: _PROBE_BYTES // max(array.itemsize, 1)].tobytes()
    shrinks = len(zlib.compress(probe, 1)) < _WORTH_DEFLATING * len(probe)
    return zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED


def read_archive(path: str | os.PathLike[str]) -> tuple[Facts, Arrays]:
    """The facts and arrays of a model file, or a ValueError that says what else it is."""
    with Path(path).open("rb") as stream:
        if stream.read(2) != b"PK":
            raise _foreign(path)
        try:
            with zipfile.ZipFile(stream) as archive:
                refusal = _refusal(archive, path)
                if refusal is None:
                    return json.loads(archive.read(FACTS)), _read_arrays(archive)
        except _DAMAGE as error:
            raise damaged(path, error) from error
    raise refusal


def _refusal(archive: zipfile.ZipFile, path: object) -> InputError | None:
    """Why a sound archive is not one to read, if it is not."""
    if FACTS not in archive.namelist():
        return _foreign(path)
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES:
        return InputError(
            f"{path} unpacks to {unpacked >> 30:,} GiB, past the limit of "
            f"{MAX_UNPACKED_BYTES >> 30} GiB for a model file. Fit on fewer rows."
        )
    facts = json.loads(archive.read(FACTS))
    if facts["format"] != FORMAT:
        return _foreign(path)
    if facts["version"] > VERSION:
        return InputError(
            f"{path} was saved by a newer nearkin, in format {facts['version']}; this one reads "
            f"up to format {VERSION}. Upgrade nearkin to open it."
        )
    return None


def _read_arrays(archive: zipfile.ZipFile) -> Arrays:
    if archive.read(CHECKSUM) != _checksum(archive):
        raise InputError("its content was changed after it was saved")
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as member:
                arrays[name[:-4]] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # zipfile checks the CRC only at a member's end
                    raise InputError(f"{name} is longer than its header says")
    return arrays


def _foreign(path: object) -> InputError:
    return InputError(
        f"{path} is not a nearkin model. Make one with: nearkin fit DATA --target COL -o MODEL.npz"
    )


def damaged(path: object, cause: Exception) -> InputError:
    """The error for a model file that cannot be trusted."""
    detail = f"no {cause}" if isinstance(cause, KeyError) else str(cause) or type(cause).__name__
    return InputError(
        f"{path} is damaged ({detail[:200].rstrip('.')}). Copy it afresh, or fit the model again."
    )
