"""A table whose cells stay as typed, and whose rows know where they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nearkin.errors import InputError
from nearkin.storage.fields import require, stored
from nearkin.tables.cells import Coded, Column, Style, Typed
from nearkin.tables.names import (
    ColumnSpec,
    counted,
    find_column,
    positional_names,
    quoted,
    respelt,
    several_labels,
)
from nearkin.tables.numbers import read_numbers


@stored("Table")
@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of cells as they were typed. `read_table` makes one.

    Attributes
    ----------
    lines : ndarray of int
        Where each row stands in its source: a line of text, or a row of a sheet or an array.
    source : str or None
        The file's name.
    named : bool
        Whether the source named the columns. If not, they are "column 1", "column 2" and so on.
    notices : tuple of str
        What the reader skipped or assumed.
    is_embedding : bool
        Whether it holds a .npy file's numbers, or a column of long lists of numbers.
    """

    columns: dict[str, Column | int]  # an int is a position in `block`
    lines: np.ndarray
    block: np.ndarray | None = None  # a matrix stays whole, so that wide ones cost no more
    source: str | None = None
    line_word: str = "row"
    named: bool = True
    notices: tuple[str, ...] = ()
    is_embedding: bool = False
    numbered: bool = False  # a frame whose columns are labelled by integers
    n_whole: int = 0  # the rows of the table that this one was taken from, if it was

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, **details: Any) -> Self:
        columns = {name: at for at, name in enumerate(positional_names(matrix.shape[1]))}
        details.setdefault("lines", np.arange(len(matrix)))
        return cls({**columns}, block=matrix, named=False, **details)

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'row')}, {counted(len(self.columns), 'column')}"
        return f"<Table {self.source}: {size}>" if self.source else f"<Table: {size}>"

    def __getitem__(self, spec: ColumnSpec) -> np.ndarray:
        """A column: float64 if every cell is a number or missing, otherwise its texts."""
        name = self.find(spec)
        column = self.column(name)
        if isinstance(column, Typed):
            return column.cells
        numbers = read_numbers(self, name)
        if numbers.odd.size or column.is_category or column.has_leading_zeros():
            return self.texts(name)
        return numbers.values

    @property
    def file_name(self) -> str | None:
        """The source without its folders, which no saved model or report should tell."""
        return self.source and Path(self.source).name

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    @property
    def matrix(self) -> np.ndarray | None:
        """The numeric array that holds all of the columns, if there is one."""
        positions = [at for at in self.columns.values() if isinstance(at, int)]
        if self.block is None or len(positions) < len(self.columns):
            return None
        whole = positions == list(range(self.block.shape[1]))
        return self.block if whole else self.block.take(positions, axis=1)

    @property
    def beside_embedding(self) -> list[str]:
        """The ids, labels and other columns that come with an embedding, if there is one."""
        if not self.is_embedding or self.block is None:
            return []
        return [name for name, column in self.columns.items() if isinstance(column, Column)]

    def find(self, spec: ColumnSpec) -> str:
        """The name of the column given by a name, `first`, `last` or a position counted from 1."""
        if isinstance(spec, str) and spec in self.columns:
            return spec
        if f"{spec}[0]" in self.columns:
            raise InputError(several_labels(str(spec)))
        if self.numbered and not isinstance(spec, str):
            raise InputError(
                f"The frame's columns are labelled by numbers, so {spec} could be a label or a "
                f"position from 1. Give frame.rename(columns=str) and the label as text, '{spec}'."
            )
        return find_column(self.names, spec, self.source)

    def find_all(self, specs: Iterable[ColumnSpec]) -> list[str]:
        """As `find`, but the name of a column of lists stands for each of its numbers."""
        names = []
        for spec in specs:
            if spec not in self.columns and f"{spec}[0]" in self.columns:
                names += [name for name in self.columns if name.startswith(f"{spec}[")]
            else:
                names.append(self.find(spec))
        return names

    def column(self, name: str) -> Column:
        column = self.columns[name]
        if isinstance(column, Column):
            return column
        assert self.block is not None
        return Typed(self.block[:, column])

    def texts(self, spec: ColumnSpec) -> np.ndarray:
        """A column's cells as typed, with "" for a blank."""
        levels = self.column(self.find(spec)).levels
        return levels.per_row(levels.texts, object)

    def row(self, row: int) -> dict[str, str]:
        """A row's cells as typed."""
        return {name: self.column(name).text(row) for name in self.columns}

    def place(self, row: int) -> str:
        """Where a row stands, in words: "iris.csv, line 7"."""
        place = f"{self.line_word} {self.lines[row]}"
        return f"{self.source}, {place}" if self.source else place

    def cell_error(self, name: str, row: int, problem: str) -> InputError:
        cell = quoted(self.column(name).text(row))
        return InputError(f"{self.place(row)}, column {quoted(name)}: {cell} {problem}")

    def take(self, rows: Any) -> Self:
        """The rows given by indices, a mask or a slice."""
        if not isinstance(rows, slice):
            rows = np.asarray(rows)
            rows = np.arange(len(self))[rows] if rows.dtype == bool else rows.astype(np.intp)
        columns = {
            name: column if isinstance(column, int) else column.take(rows)
            for name, column in self.columns.items()
        }
        block = None if self.block is None else self.block[rows]
        n_whole = max(self.n_whole, len(self))
        return replace(self, columns=columns, lines=self.lines[rows], block=block, n_whole=n_whole)

    def copy(self) -> Self:
        """The table with arrays of its own. Its text cannot be changed, and is shared."""
        columns = {
            name: replace(column, cells=column.cells.copy())
            if isinstance(column, Typed)
            else column
            for name, column in self.columns.items()
        }
        block = None if self.block is None else self.block.copy()
        return replace(self, columns=columns, block=block)

    def styled(self, style: Style) -> Self:
        """The table with its numbers and dates to be read in a given spelling."""
        columns = {
            name: column if isinstance(column, int) else replace(column, style=style)
            for name, column in self.columns.items()
        }
        return replace(self, columns=columns)

    def select(self, specs: Iterable[ColumnSpec]) -> Self:
        """The given columns, in the given order."""
        columns = {name: self.columns[name] for name in map(self.find, specs)}
        in_block = any(isinstance(column, int) for column in columns.values())
        return replace(self, columns=columns, block=self.block if in_block else None)

    def drop(self, *specs: ColumnSpec) -> Self:
        """All but the given columns."""
        dropped = set(map(self.find, specs))
        return self.select(name for name in self.columns if name not in dropped)

    def matched(self, like: Sequence[str], target: str | None = None) -> Self:
        """This table under the names of an earlier one, whose `target` it may lack.

        Columns are matched by name, whatever its case and spacing. Where either table has no
        header they are matched by position.
        """
        like = list(like)
        renames = respelt(self.columns, like)
        names = [renames.get(name, name) for name in self.columns]
        by_position = set(like) <= {*positional_names(len(like) + 1), target}
        if self.named and not (by_position and set(names).isdisjoint(set(like) - {target})):
            return replace(self, columns=dict(zip(names, self.columns.values(), strict=True)))

        features = [name for name in like if name != target]
        columns = list(self.columns.values())
        while len(columns) > len(features) and self._ends_blank(len(columns), like, target):
            columns.pop()
        # Where labels came in a file of their own, one more number makes another embedding.
        apart = by_position and self.is_embedding and target not in positional_names(len(like))
        lacks_target = apart and target not in self.columns
        if len(columns) not in (len(features), len(features if lacks_target else like)):
            both = f"{len(like)} ({len(features)} without the target)"
            expected = both if target and not lacks_target else len(features)
            raise InputError(
                f"{self.source or 'The table'} has {counted(len(columns), 'column')}, but the "
                f"model was fitted on {expected}. Without a header in both tables, columns are "
                "matched by position, so give the same ones in the same order."
            )
        names = like if len(columns) == len(like) else features
        return replace(self, columns=dict(zip(names, columns, strict=True)), named=True)

    def _ends_blank(self, width: int, like: list[str], target: str | None) -> bool:
        """Whether the last of `width` columns is only the trace of a trailing separator."""
        spare = width > len(like) or like[-1] == target
        return spare and self.is_blank(self.names[width - 1])

    def is_blank(self, name: str) -> bool:
        column = self.column(name)
        return len(self) > 0 and not column.text(0) and not any(column.levels.texts)

    def to_fields(self) -> dict[str, Any]:
        columns = {
            name: column if isinstance(column, int | Typed | Coded) else column.coded()
            for name, column in self.columns.items()
        }
        kept = ("lines", "block", "source", "line_word", "named", "is_embedding")
        return {"columns": columns} | {key: getattr(self, key) for key in kept}

    def check(self) -> None:
        require(columns=all(len(self.column(name)) == len(self) for name in self.columns))
