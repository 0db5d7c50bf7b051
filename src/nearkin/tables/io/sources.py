"""From a path, a pipe or a packed file to plain bytes on disk, and from those to text."""

import bz2
import errno
import gzip
import logging
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from nearkin.errors import InputError, option
from nearkin.tables.io.options import Source
from nearkin.tables.limits import check_unpacked_size
from nearkin.tables.names import quoted

_CHUNK_BYTES = 2**18
_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# A table has too little prose to tell code pages apart, so the only one guessed is the commonest.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the file"))


@contextmanager
def local_file(source: Source) -> Iterator[Path]:
    """A plain file with the source's content: it can be read twice, and need not fit in memory."""
    with ExitStack() as stack:

        def copy(stream: IO[Any], packed: int | None = None) -> Path:
            path = Path(stack.enter_context(TemporaryDirectory(prefix="nearkin-"))) / "table"
            with path.open("wb") as file:
                while chunk := stream.read(_CHUNK_BYTES):
                    file.write(chunk.encode() if isinstance(chunk, str) else chunk)
                    if packed is not None:
                        check_unpacked_size(file.tell(), packed)
            return path

        if source == "-":
            path = copy(getattr(sys.stdin, "buffer", sys.stdin))
        elif not isinstance(source, str | os.PathLike):
            path = copy(source)
        elif (path := Path(source).expanduser()).is_fifo():
            path = copy(stack.enter_context(path.open("rb")))
        with path.open("rb") as file:
            start = file.read(8)
        if not start:
            raise InputError("it is empty")
        if not path.is_file():
            raise InputError("it is a device, not a file")
        for magic, unpack in _UNPACKERS.items():
            if re.match(magic, start):
                try:
                    path = copy(stack.enter_context(unpack(path)), path.stat().st_size)
                except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
                    raise InputError(f"it is damaged or cut short ({error})") from error
        yield path


@contextmanager
def open_text(path: Path, encoding: str | None, notices: list[str]) -> Iterator[IO[str]]:
    """The file as text, with every kind of line end read as a newline."""
    encoding = encoding or _detect_encoding(path, notices)
    try:
        text = path.open(encoding=encoding)
    except LookupError:
        raise InputError(f"there is no encoding called {quoted(encoding)}") from None
    try:
        with text:
            if text.read(1) != "\N{BYTE ORDER MARK}":
                text.seek(0)
            yield text
    except UnicodeError as error:
        raise InputError(
            f"it is not all {encoding} text. Give its {option('encoding')}, or save it as UTF-8"
        ) from error


def _detect_encoding(path: Path, notices: list[str]) -> str:
    """Ask chardet about the first stretch that is not plain ASCII, however late it comes."""
    with path.open("rb") as file:
        while (chunk := file.read(_CHUNK_BYTES)).isascii() and b"\0" not in chunk:
            if not chunk:
                return "utf-8"
        chunk += file.read(256)
    import chardet

    encoding = chardet.detect(chunk, max_bytes=len(chunk), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"it is not text or a known format. For text, give {option('encoding')}")
    if not encoding.lower().startswith("utf"):
        word = re.search(r"\w{0,20}[^\0-\x7f]+\w*", chunk.decode(encoding, "replace"))
        notices.append(
            f"it is not Unicode, so it was read as {encoding}, in which one word is "
            f"{quoted(word[0] if word else '')}. If that is wrong, name the right one, as in "
            + option("encoding", "cp1251")
        )
    return encoding


def log_notices(notices: Iterable[str]) -> None:
    """A caller whose next step fails may never show a table's notices, so they are logged too."""
    for notice in notices:
        logging.getLogger("nearkin").info(notice)


@contextmanager
def errors_of(name: str) -> Iterator[None]:
    """Put a file's name before whatever goes wrong while it is read."""
    try:
        yield
    except (OSError, InputError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {cause}.") from error


@contextmanager
def library_errors(kind: str) -> Iterator[None]:
    """One message for whatever a library raises over a broken file, a Rust panic included."""
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        if getattr(error, "errno", None) == errno.ENOMEM:
            raise MemoryError from error
        detail = quoted(str(error).partition("\n")[0])
        raise InputError(f"it is damaged or not {kind} ({detail}). Save it again") from error
