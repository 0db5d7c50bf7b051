"""A folder of Parquet files as one more kind of table for `TableModel.fit`.

`fit` sees an ordinary table, a sample of bounded size, and decides everything on it. The folder
then supplies the model, whose rows the workers read, encode and index.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl
from numpy.typing import NDArray

from nearkin.distributed.cluster import at_once, constant, current_client, task
from nearkin.distributed.learning import learner
from nearkin.distributed.parquet import ROW, Piece, joined, parquet_files
from nearkin.errors import InputError, option
from nearkin.estimators.predictor import SCORED_ROWS
from nearkin.evaluation.held_out import Learn
from nearkin.evaluation.shuffle import sample
from nearkin.evaluation.validation import Validation
from nearkin.model.options import Options
from nearkin.tables import Table, as_table, read_target
from nearkin.tables.cells import Style
from nearkin.tables.limits import MAX_CLASSES
from nearkin.tables.names import distinct_names

MOST_LEVELS = 500
"""A column of words gets up to this many rows for the values that the draw missed: 2.5% more."""

Levels = dict[str, tuple[list[str], int]]
"""The values that were drawn of each column of labels, and how many more it may have."""


class Folder:
    """The Parquet files under a folder, or one such file, to be read by a Dask cluster.

    Parameters
    ----------
    path : str or path
        The client and every worker must see it at the same absolute path.
    decimal, day_first : optional
        As for `read_table`.

    Examples
    --------
    >>> from nearkin import TableModel
    >>> TableModel("churned", model="plain").fit(Folder("sales"))  # doctest: +SKIP
    """

    def __init__(
        self, path: str | Path, *, decimal: str | None = None, day_first: bool | None = None
    ) -> None:
        self.source, self.style = str(path), Style(decimal, day_first)
        self.name = Path(path).resolve().name
        self.files, self.notices = parquet_files(Path(path), self.style)
        self.n_rows = sum(len(file.rows) for file in self.files)

    def __len__(self) -> int:
        return self.n_rows

    def pieces(self, width: int = 0) -> Iterator[Piece]:
        """Pieces of bounded size, once a row takes up `width` cells; by default one a column."""
        width = width or len(self.files[0]._replace(rows=range(1)).table().names)
        return (piece for file in self.files for piece in file.split(width))

    def sample(self, options: Options) -> Table:
        """Rows drawn evenly, and one for each class or category that they lack.

        Its lines count through the whole folder.
        """
        if options.model != "plain":
            raise InputError(
                f"Only the plain model can be fitted on a cluster. Add {option('model', 'plain')}, "
                "or fit a sample on one machine."
            )
        if options.shown:
            raise InputError(
                f"A cluster stores no cells to show, so it takes no {option('id')} or "
                f"{option('keep')}. Give those columns to {option('ignore')}."
            )
        current_client("A model of a folder")
        drawn, pieces = sample(self.n_rows, SCORED_ROWS), list(self.pieces())
        starts = drawn.searchsorted([piece.first for piece in pieces] + [self.n_rows])
        jobs = (
            task(piece.numbered, rows=drawn[start:stop])
            for piece, start, stop in zip(pieces, starts, starts[1:], strict=False)
        )
        cells = joined(at_once(jobs), self.source)
        if len(cells) < self.n_rows and (levels := self._levels(cells, options)):
            sent = constant(levels)
            found = joined(at_once(task(_lacking, sent, piece=p) for p in pieces), self.source)
            cells = joined([cells, _firsts(found, levels)], self.source).sort(ROW)
        return self._table(cells)

    def learner(
        self, options: Options, validation: Validation, classes: NDArray | None
    ) -> tuple[Learn, Validation]:
        """How to learn from every row; and the sample's validation, with any copies that it hid."""
        return learner(list(self.pieces(validation.data.X.shape[1])), options, validation, classes)

    def _levels(self, cells: pl.DataFrame, options: Options) -> Levels:
        table, levels = self._table(cells), {}
        options = options.named(table)
        target = str(options.target)
        task = read_target(table, target, options.task, missing=options.blanks_of(target)).task
        for name, column in zip(distinct_names(cells.columns), cells, strict=True):
            words = column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)
            if task == "class" if name == target else words or name in options.category:
                most = MAX_CLASSES if name == target else MOST_LEVELS
                levels[column.name] = column.cast(pl.String).unique().to_list(), most
        return {name: (seen, most) for name, (seen, most) in levels.items() if len(seen) <= most}

    def _table(self, cells: pl.DataFrame) -> Table:
        table = as_table(cells.drop(ROW)).styled(self.style)
        lines, notices = cells[ROW].to_numpy() + 1, (*self.notices, *table.notices)
        return replace(table, lines=lines, source=self.name, notices=notices)


def _lacking(levels: Levels, piece: Piece) -> pl.DataFrame:
    return _firsts(piece.numbered(), levels)


def _firsts(cells: pl.DataFrame, levels: Levels) -> pl.DataFrame:
    """The first row of each value that was not drawn."""
    wanted = []
    for name, (seen, most) in levels.items():
        texts = cells[name].cast(pl.String)
        is_new = ~texts.is_in(seen) & texts.is_first_distinct()
        wanted.append(is_new & (is_new.cum_sum() <= most))
    return cells.filter(pl.any_horizontal(wanted))
