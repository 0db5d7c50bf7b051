"""Files are written whole or not at all, and never over one that is being read."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nearkin.errors import InputError

_DRAFT = ".nearkin-"


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would cost a file."""
    sources = [Path(source).expanduser() for source in inputs if source is not None]
    taken: set[Path] = set()
    for output in filter(None, outputs):
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if not output.parent.is_dir():
            raise InputError(f"Cannot write {output}: there is no folder {output.parent}.")
        if output.is_file() and any(_is_same(output, source) for source in sources):
            raise InputError(f"{output} is also an input, and would be lost. Name another file.")
        if output.resolve() in taken:
            raise InputError(f"{output} is named for two outputs. Give each its own file.")
        taken.add(output.resolve())
        if output.is_file() or not output.exists():
            with _naming(output), _draft_of(output.resolve()):
                pass


def _is_same(output: Path, source: Path) -> bool:
    if str(source) == "-":
        return os.path.samestat(output.stat(), os.fstat(0))
    return source.exists() and output.samefile(source)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only once all of it is on the disk."""
    path = Path(path)
    with _naming(path):
        if path.exists() and not path.is_file():  # a pipe or a device has no old content to keep
            with path.open("wb") as stream:
                yield stream
            return
        final = path.resolve()  # through a link, which stays one
        with _draft_of(final) as draft:
            with draft.open("r+b") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(final)


@contextmanager
def _draft_of(final: Path) -> Iterator[Path]:
    """An empty file beside `final`, with its permissions, that is gone after this context."""
    # Renaming over a file needs no right to write it, and root has that right whatever its mode.
    if final.exists() and not (os.access(final, os.W_OK) and final.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "It is read-only, so it was not replaced")
    draft = final.with_name(f"{_DRAFT}{secrets.token_hex(6)}.part")
    draft.touch(exist_ok=False)
    try:
        if final.exists():
            shutil.copymode(final, draft)
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Let an error name the file that was asked for, and not its draft."""
    try:
        yield
    except OSError as error:
        if error.filename is None or _DRAFT in str(error.filename):
            error.filename, error.filename2 = str(path), None
        raise
