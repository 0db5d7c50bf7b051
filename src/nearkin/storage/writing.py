"""Files are written whole or not at all, and never over one that is being read."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nearkin.errors import InputError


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


def _is_same(output: Path, source: Path) -> bool:
    if str(source) == "-":
        return os.path.samestat(output.stat(), os.fstat(0))
    return source.exists() and output.samefile(source)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only once all of it is on the disk."""
    path = Path(path)
    final = path.resolve()  # through a link, which stays one
    draft = final.with_name(f".nearkin-{secrets.token_hex(6)}.part")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device has no old content to keep
            with path.open("wb") as stream:
                yield stream
            return
        try:
            with draft.open("xb") as stream:
                if final.exists():
                    shutil.copymode(final, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(final)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = str(path), None
        raise
