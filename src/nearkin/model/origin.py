"""The table that a model was fitted on, and what its rows are called."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import on_command_line
from nearkin.storage.fields import require, stored
from nearkin.tables import Table


class Names(NamedTuple):
    """What to call some rows."""

    heading: str
    """The column of ids, or "row"."""
    cells: NDArray
    """Texts, or whole numbers."""

    @classmethod
    def of(cls, table: Table, id: str | None, numbers: NDArray, word: str = "row") -> "Names":
        """By the ids, if the table has them. A row whose id is blank is then "row 7"."""
        if id is None or id not in table.columns:
            return cls(word, numbers)
        ids = table.texts(id)
        blank = ids == ""
        ids[blank] = [f"{word} {number}" for number in numbers[blank]]
        return cls(id, ids)


@stored("origin")
@dataclass(frozen=True)
class Origin:
    source: str | None
    names: list[str]
    """All of its columns, by which a later file without a header is matched."""
    n_without_target: int
    task_reason: str
    skipped: NDArray[np.int64] | None = None
    """How many training rows came before each row without a target. None if that is not known."""
    ids_differ: bool = False
    """Whether each row had an id of its own."""

    def rows(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where training rows stand in the table: from 1, but from 0 for a frame in Python."""
        assert self.skipped is not None
        first = int(self.source is not None or on_command_line())
        return numbers + self.skipped.searchsorted(numbers, "right") + first

    def check(self) -> None:
        require(rows=self.skipped is None or (np.diff(self.skipped, prepend=0) >= 0).all())


def skipped_rows(known: NDArray[np.bool_]) -> NDArray[np.int64]:
    """`Origin.skipped` for a table whose `known` rows have a target."""
    places = np.flatnonzero(~known)
    return places - np.arange(len(places))


def ids_differ(table: Table, id: str | None) -> bool:
    if id is None:
        return False
    levels = table.column(id).levels
    return all(not levels.texts[code] for code in np.flatnonzero(levels.counts() > 1))
