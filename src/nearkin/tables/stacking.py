"""One table below another, in amortised constant time a row."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nearkin.growth import appended
from nearkin.tables.cells import Coded, Column, Levels, Rows, Typed
from nearkin.tables.columns import ColumnPlan, Number
from nearkin.tables.columns.quantity import Quantity
from nearkin.tables.table import Table


class Stacked(Column):
    """A tuple of columns, end to end, which are merged only when all the cells are needed.

    Each is over twice as long as the next, so there are few, and a cell is seldom copied.
    """

    def __len__(self) -> int:
        return sum(map(len, self.cells))

    def take(self, rows: Rows) -> Column:
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        starts = np.cumsum([0, *map(len, self.cells)])
        owners = starts.searchsorted(rows, "right") - 1
        parts = [piece.take(rows[owners == at] - starts[at]) for at, piece in enumerate(self.cells)]
        return _merged(parts, self).take(owners.argsort(kind="stable").argsort())

    @property
    def levels(self) -> Levels:
        return self._whole.levels

    def plain_numbers(self, decimal: str) -> np.ndarray:
        return self._whole.plain_numbers(decimal)

    def among(self, texts: set[str]) -> set[str]:
        return set().union(*(piece.among(texts) for piece in self.cells))

    def coded(self) -> Coded:
        return self._whole

    @cached_property
    def _whole(self) -> Coded:
        return _merged(list(self.cells), self)


def stacked(above: Table, below: Table, plans: list[ColumnPlan]) -> Table:
    """`above`, and then its columns of `below`. `plans` will read each cell as they do now."""
    below, lines = below.select(above.names).copy(), appended(above.lines, below.lines)
    columns: dict[str, Column | int] = {}
    block = None
    if above.block is not None and below.block is not None and _layout(above) == _layout(below):
        block = appended(above.block, below.block)
    plan_of = {plan.name: plan for plan in plans}
    for name, column in above.columns.items():
        if block is None or not isinstance(column, int):
            column = above.column(name)
            column = _followed_by(column, _spelt_like(column, below, plan_of.get(name), name))
        columns[name] = column
    return replace(above, columns=columns, lines=lines, block=block)


def _layout(table: Table) -> tuple:
    assert table.block is not None
    places = [at if isinstance(at, int) else None for at in table.columns.values()]
    return table.block.shape[1], table.block.dtype, places


def _followed_by(first: Column, second: Column) -> Column:
    if type(first) is type(second) is Typed and first.cells.dtype == second.cells.dtype:
        return replace(first, cells=appended(first.cells, second.cells))
    pieces = [*(first.cells if isinstance(first, Stacked) else [first]), second]
    while len(pieces) > 1 and len(pieces[-2]) <= 2 * len(pieces[-1]):
        pieces[-2:] = [_merged(pieces[-2:], first)]
    return Stacked(tuple(pieces), first.style, first.is_category)


def _merged(pieces: list[Column], like: Column) -> Coded:
    levels = [piece.levels for piece in pieces]
    distinct = Levels.of([text for each in levels for text in each.texts])
    starts = np.cumsum([0, *(len(each.texts) for each in levels)])
    codes = np.concatenate([own.codes + at for own, at in zip(levels, starts, strict=False)])
    numbers = np.concatenate([_given_numbers(piece) for piece in pieces])
    return Coded(
        Levels(distinct.texts, distinct.codes[codes]),
        like.style,
        like.is_category,
        numbers=None if np.isnan(numbers).all() else numbers,
    )


def _given_numbers(column: Column) -> np.ndarray:
    """The cells that came as numbers, and NaN for all the others."""
    if isinstance(column, Typed) and column.cells.dtype.kind in "iuf":
        return column.cells.astype(float)
    return column.plain_numbers(".") if isinstance(column, Coded) else np.full(len(column), np.nan)


def _spelt_like(model: Column, table: Table, plan: ColumnPlan | None, name: str) -> Column:
    """The column, such that it means the same under the decimal mark and date order of `model`."""
    column = table.column(name)
    if isinstance(column, Typed) or not isinstance(plan, Quantity):
        return column
    if isinstance(plan, Number):
        return Coded(column.levels, numbers=plan.read(table))
    own, other = (
        style._replace(decimal=None, doubtful_marks="") for style in (column.style, model.style)
    )
    if own == other:
        return column
    return Coded.of(["" if np.isnan(value) else plan.show(value) for value in plan.read(table)])
