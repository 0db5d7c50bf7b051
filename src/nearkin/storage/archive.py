"""The container of a model file: one .npz of plain arrays and one JSON text. Nothing in it runs.

`codec` says what goes inside, and docs/model-file.md describes both.
"""

import json
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from nearkin.errors import InputError
from nearkin.storage.mapping import CAN_MAP, MAPPABLE_BYTES, MappedFile
from nearkin.storage.writing import replacing

FORMAT = "nearkin-model"
VERSION = 2
FACTS = "nearkin.json"
CHECKSUM = "checksum.txt"

# Eight times a million embeddings of 1,024 float32 columns.
MAX_UNPACKED_BYTES = 32 << 30

# Measured numbers barely shrink and deflate slowly, so an array is deflated only if its first
# _PROBE_BYTES shrink to this share.
_WORTH_DEFLATING = 0.6
_PROBE_BYTES = 1 << 16
# NumPy pads a header to this alignment, so a member that starts on it has its cells on it too.
_ALIGNMENT = 64
_PADDING = b"\x35\xd9"  # The id of an extra field that only aligns.

# What zipfile, zlib, json and NumPy's header parser raise on bytes that are not what they claim.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)

_MISFITS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)

Facts = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write_archive(path: str | os.PathLike[str], facts: Facts, arrays: Arrays) -> None:
    """Write the file atomically. The same content gives the same bytes."""
    facts = {"format": FORMAT, "version": VERSION, **facts}
    text = json.dumps(facts, allow_nan=False).encode()
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(FACTS), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            entry = _entry(f"{name}.npy", array, archive.start_dir)
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(CHECKSUM), _checksum(archive))


def _checksum(archive: zipfile.ZipFile) -> bytes:
    """One CRC of all the members' names and CRCs. It shows a member that was lost or edited."""
    members = sorted((m.filename, m.CRC) for m in archive.infolist() if m.filename != CHECKSUM)
    return b"%08x" % zlib.crc32("".join(f"{name} {crc:08x}\n" for name, crc in members).encode())


def _entry(name: str, array: np.ndarray, offset: int) -> zipfile.ZipInfo:
    """The entry of an array whose header will stand at `offset` in the file."""
    entry, probe = zipfile.ZipInfo(name), array.flat[: _PROBE_BYTES // max(array.itemsize, 1)]
    shrinks = len(zlib.compress(probe.tobytes(), 1)) < _WORTH_DEFLATING * probe.nbytes
    if shrinks and array.nbytes < MAPPABLE_BYTES:
        entry.compress_type, entry._compresslevel = zipfile.ZIP_DEFLATED, 1  # type: ignore[attr-defined]
    else:
        # The header has 30 bytes, the name, 20 for zip64, and this field of padding.
        padding = -(offset + 30 + len(name.encode()) + 20 + 4) % _ALIGNMENT
        entry.extra = _PADDING + struct.pack("<H", padding) + bytes(padding)
    return entry


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether this is meant as a model, be it sound or not. Another .npz may hold a table."""
    with suppress(*_DAMAGE):
        if Path(path).is_file():  # looking into a pipe would use it up
            with zipfile.ZipFile(path) as archive:
                return FACTS in archive.namelist()
    return False


def read_archive(path: str | os.PathLike[str]) -> tuple[Facts, Arrays]:
    """The facts and arrays of a model file, or an InputError that says what else it is."""
    with Path(path).open("rb") as stream:
        if stream.read(2) != b"PK":
            raise _foreign(path)
        try:
            with zipfile.ZipFile(stream) as archive:
                refusal = _refusal(archive, path)
                if refusal is None:
                    return json.loads(archive.read(FACTS)), _read_arrays(archive, stream, path)
        except _DAMAGE as error:
            raise damaged(path, error) from error
    raise refusal


def _refusal(archive: zipfile.ZipFile, path: object) -> InputError | None:
    """Why a sound archive is not one to read, if it is not."""
    if FACTS not in archive.namelist():
        return _foreign(path)
    unpacked = sum(entry.file_size for entry in archive.infolist() if not _is_mappable(entry))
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


def _read_arrays(archive: zipfile.ZipFile, stream: IO[bytes], path: object) -> Arrays:
    if archive.read(CHECKSUM) != _checksum(archive):
        raise InputError("its content was changed after it was saved")
    entries, arrays = archive.infolist(), {}
    large = any(_is_mappable(entry) and entry.file_size >= MAPPABLE_BYTES for entry in entries)
    mapped = MappedFile(stream, path) if large else None
    for entry in entries:
        name = entry.filename
        if name.endswith(".npy") and mapped is not None and _is_mappable(entry):
            arrays[name[:-4]] = mapped.array(entry)
        elif name.endswith(".npy"):
            with archive.open(name) as member:
                arrays[name[:-4]] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # zipfile checks the CRC only at a member's end
                    raise InputError(f"{name} is longer than its header says")
    return arrays


def _is_mappable(entry: zipfile.ZipInfo) -> bool:
    """Whether a member is aligned, and worth mapping once a larger one is."""
    stored = entry.compress_type == zipfile.ZIP_STORED and _PADDING in entry.extra
    return CAN_MAP and stored and entry.file_size >= MAPPABLE_BYTES // 16


def _foreign(path: object) -> InputError:
    return InputError(
        f"{path} is not a nearkin model. Make one with `nearkin fit -o`, or with nearkin.save."
    )


@contextmanager
def trusting_nothing(path: object) -> Iterator[None]:
    """Whatever goes wrong while a file's content is put to use, the file is damaged."""
    try:
        yield
    except _MISFITS as error:
        raise damaged(path, error) from error


def damaged(path: object, cause: Exception) -> InputError:
    """The error for a model file that cannot be trusted."""
    detail = f"no {cause}" if isinstance(cause, KeyError) else str(cause) or type(cause).__name__
    return InputError(
        f"{path} is damaged ({detail[:200].rstrip('.')}). Copy it afresh, or fit the model again."
    )
