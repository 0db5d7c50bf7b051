"""Arrays that stay in their file, where all the processes that open it share them."""

import math
import mmap
import os
import struct
import weakref
import zipfile
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import numpy as np
from zlib_ng import zlib_ng  # Its CRC is five times quicker than zlib's, which takes half a fit.

from nearkin.errors import InputError

MAPPABLE_BYTES = 16 << 20
"""A file with no array this large is read, which is as quick."""
CAN_MAP = os.name == "posix"  # Windows cannot replace a file that is mapped.


class MappedFile(mmap.mmap):
    """A zip archive in memory. It notices if the file is written over afterwards."""

    def __new__(cls, stream: IO[bytes], path: object) -> "MappedFile":
        return super().__new__(cls, stream.fileno(), 0, access=mmap.ACCESS_READ)

    def __init__(self, stream: IO[bytes], path: object) -> None:
        self._path, self._file = path, os.dup(stream.fileno())
        weakref.finalize(self, os.close, self._file)
        self._stamp, self._crcs = self._stat(), list[tuple[slice, int]]()

    def array(self, member: zipfile.ZipInfo) -> np.ndarray:
        """The read-only array in an uncompressed member, whose CRC is checked now."""
        lengths = struct.unpack_from("<HH", self, member.header_offset + 26)  # Name and extra.
        start = member.header_offset + 30 + sum(lengths)
        self._crcs.append((slice(start, start + member.file_size), member.CRC))
        if not self._agree(self._crcs[-1:]):
            raise zipfile.BadZipFile(f"Bad CRC-32 for file {member.filename!r}")
        self.seek(start)
        version = np.lib.format.read_magic(self)
        shape, by_column, dtype = getattr(np.lib.format, f"read_array_header_{version[0]}_0")(self)
        if self.tell() + math.prod(shape) * dtype.itemsize != start + member.file_size:
            raise ValueError(f"{member.filename} is not as long as its header says")
        cells = np.frombuffer(self, dtype, math.prod(shape), self.tell())
        return cells.reshape(shape, order="F" if by_column else "C")

    def check(self) -> None:
        """Refuse to go on if the arrays are no longer those that were loaded."""
        if (stamp := self._stat()) != self._stamp:
            if stamp[0] < self._stamp[0] or not self._agree(self._crcs):
                raise InputError(
                    f"{self._path} was written over after it was loaded, and the model reads its "
                    "rows from there. Load it again. To replace a file in use, rename the new one."
                )
            self._stamp = stamp

    def _stat(self) -> tuple[int, int]:
        status = os.fstat(self._file)
        return status.st_size, status.st_mtime_ns

    def _agree(self, crcs: list[tuple[slice, int]]) -> bool:
        return all(_crc32(memoryview(self)[span]) == crc for span, crc in crcs)


def _crc32(data: memoryview) -> int:
    """On a few threads, since most of the time goes on bringing the pages in."""
    pieces = [data[at : at + MAPPABLE_BYTES] for at in range(0, len(data), MAPPABLE_BYTES)]
    whole = 0
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for piece, crc in zip(pieces, pool.map(zlib_ng.crc32, pieces), strict=True):
            whole = zlib_ng.crc32_combine(whole, crc, len(piece))
    return whole


def file_of(array: Any) -> MappedFile | None:
    """The file that an array is mapped from, if any."""
    while array is not None and not isinstance(array, MappedFile):
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array
