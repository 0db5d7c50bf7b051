"""What the caller says about a file."""

import os
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

Source = str | os.PathLike[str] | IO[Any]


class Options(NamedTuple):
    """The keywords of `read_table`, and whether one table is wanted or batches will do."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    day_first: bool | None = None
    labels: Source | None = None
    like: Sequence[str] | None = None
    target: str | None = None
    whole: bool = True
