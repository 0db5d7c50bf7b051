"""Predictions and neighbours as CSV, written a batch at a time, and safe in a spreadsheet."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from nearkin.model.answers import Answers
from nearkin.model.similar import Comparables, Found
from nearkin.model.table_model import TableModel
from nearkin.reporting.text import printable
from nearkin.tables import Table
from nearkin.tables.names import counted

# A spreadsheet runs a cell that starts like this, unless it is a mere sign or number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^ *([+\-]|[+\-][0-9.,]+([eE][+\-]?[0-9]+)?%?) *$"

# People read a terminal. Files get every digit, so that probabilities still sum to 1.
_DIGITS_ON_A_TERMINAL = 5

Column = tuple[str, Any]


def as_text(cells: pl.Series) -> pl.Series:
    """Text that a spreadsheet will show and not run: a would-be formula gets an apostrophe."""
    risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def shown_columns(table: Table) -> list[str]:
    """The columns that a person would read: all of them, but for an embedding's numbers."""
    return table.beside_embedding if table.is_embedding else table.names


class Sheet:
    """A CSV file in UTF-8, whose header is written with its first rows."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._started = stream, False
        self.n_rows = 0

    def write(self, columns: Sequence[Column]) -> None:
        names = self._text("", _distinct([name for name, _ in columns]))
        frame = pl.DataFrame(
            [self._cells(name, cells) for name, (_, cells) in zip(names, columns, strict=True)]
        )
        # Through Python's own stream, so that a closed pipe or a full disk keeps its errno.
        data = memoryview(frame.write_csv(include_header=not self._started).encode())
        while data:  # an unbuffered stream may take only a part
            data = data[self._stream.write(data) :]
        self._stream.flush()
        self._started = True
        self.n_rows += len(frame)

    def _cells(self, name: str, values: np.ndarray) -> pl.Series:
        if values.dtype.kind in "OU":
            return self._text(name, values.tolist()).replace("", None)
        if values.dtype.kind == "f" and self._stream.isatty():
            return pl.Series(name, values).round_sig_figs(_DIGITS_ON_A_TERMINAL)
        return pl.Series(name, values)

    def _text(self, name: str, cells: list[Any]) -> pl.Series:
        if self._stream.isatty():
            cells = [cell and printable(cell) for cell in cells]
        return as_text(pl.Series(name, cells, pl.String))


class PredictionSheet(Sheet):
    """One line a row: the kept columns, the prediction, its probabilities and its marks."""

    def __init__(
        self, stream: BinaryIO, model: TableModel, keep: Sequence[str] = (), *, brief: bool = False
    ) -> None:
        super().__init__(stream)
        self._model, self._keep, self._brief = model, keep, brief
        self._blamed: Counter[str] = Counter()
        self._unsure, self._unbounded = 0, False
        self._notices: dict[str, None] = {}

    def add(self, rows: Table, answers: Answers) -> None:
        kept = [(name, rows.texts(name)) for name in map(rows.find, self._keep)]
        if self._brief:
            self.write([*kept, (str(self._model.options_.target), answers.predictions)])
        else:
            self.write([*kept, *answers.columns().items()])
        self._notices |= dict.fromkeys(answers.notices)
        self._blamed.update(filter(None, answers.unfamiliar))
        self._unsure += 0 if answers.unsure is None else int(answers.unsure.sum())
        self._unbounded |= answers.intervals is not None and bool(np.isinf(answers.intervals).any())

    def notices(self) -> list[str]:
        """What to tell the user once every row is written."""
        found, of_all = [*self._notices], f"of {counted(self.n_rows, 'row')}"
        if self._model.options_.balanced and not self._brief:
            found.append("The probabilities are those of equally common classes (--balanced).")
        found += _unfamiliar(self._blamed, self.n_rows)
        if self._unbounded:
            found.append("Too few training rows to promise that much. Try a lower --coverage.")
        if self._unsure:
            found.append(f"Unsure: {self._unsure:,} {of_all}, marked for a person to decide.")
        return found


class NeighbourSheet(Sheet):
    """One line a neighbour: the query's number, the rank and distance, and the row itself."""

    def __init__(
        self, stream: BinaryIO, table: Table, keep: Sequence[str] = (), *, brief: bool = False
    ) -> None:
        super().__init__(stream)
        self._table, self._keep, self._asked = table, keep, 0
        self._shown = [table.find(name) for name in keep] if brief else shown_columns(table)

    def add(self, found: Found, listed: np.ndarray) -> None:
        """`listed` marks the (queries, k) neighbours to write."""
        (owners, ranks), rows, queries = listed.nonzero(), found.rows[listed], found.queries
        neighbours = self._table.select(self._shown).take(rows) if self._shown else self._table
        self.write(
            [
                ("query", owners + 1 + self._asked),
                *((f"query_{c}", queries.texts(c)[owners]) for c in map(queries.find, self._keep)),
                ("rank", ranks + 1),
                ("neighbour", rows + 1),
                ("distance", found.distances[listed]),
                *((name, neighbours.texts(name)) for name in self._shown),
            ]
        )
        self._asked += len(queries)


class ComparableSheet(Sheet):
    """One line for each row that a model leans on: its share, and then its stored cells."""

    def __init__(
        self, stream: BinaryIO, model: TableModel, keep: Sequence[str] = (), *, brief: bool = False
    ) -> None:
        super().__init__(stream)
        self._model, self._keep, self._asked = model, keep, 0
        self._blamed: Counter[str] = Counter()
        options = model.options_
        shown = [*options.shown, str(options.target), *([] if brief else model.rows_.names)]
        self._shown = model.rows_.select(n for n in dict.fromkeys(shown) if n != options.id)

    def add(self, found: Comparables) -> None:
        (starts, rows, distances, shares), queries = found.shares, found.queries
        owners = np.arange(len(queries)).repeat(np.diff(starts))
        neighbours = self._shown.take(rows)
        self.write(
            [
                ("query", found.names.cells[owners]),
                *((f"query_{c}", queries.texts(c)[owners]) for c in map(queries.find, self._keep)),
                ("rank", np.arange(len(rows)) - starts[owners] + 1),
                ("share", shares),
                ("distance", distances),
                self._model.names(rows),
                *((name, neighbours.texts(name)) for name in neighbours.names),
            ]
        )
        self._asked += len(queries)
        self._blamed.update(filter(None, found.unfamiliar))

    def notices(self) -> list[str]:
        return _unfamiliar(self._blamed, self._asked)


def _unfamiliar(blamed: Counter[str], n_rows: int) -> list[str]:
    mostly = "mostly " * (len(blamed) > 1)
    return [
        f"Unfamiliar: {blamed.total():,} of {counted(n_rows, 'row')}, far beyond the training "
        f"rows, {mostly}in {name!r}. Check its units or spelling."
        for name, _ in blamed.most_common(1)
    ]


def _distinct(names: list[str]) -> list[str]:
    """The names, with an underscore added to any that an earlier column has taken."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
