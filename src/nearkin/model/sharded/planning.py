"""What each column of a folder means. Parquet keeps columns apart, so each is one worker's task."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.distributed import at_once, constant, task
from nearkin.errors import InputError
from nearkin.evaluation.shuffle import sample
from nearkin.model.options import Options
from nearkin.model.sharded.folder import Folder
from nearkin.model.targets import learn_targets
from nearkin.tables import ColumnPlan, Table, TableEncoder, as_table, read_target
from nearkin.tables.columns import ColumnOptions, Planned, plan_column
from nearkin.tables.limits import MAX_CLASSES

PLANNED_ROWS = 1 << 22
"""A longer column is judged by a sample of this size, which gives its mean to 0.05% of its spread,
and by one row for each value that the sample missed, if it has few enough to be a category."""


class TargetPlan(NamedTuple):
    classes: NDArray | None
    reason: str
    notices: tuple[str, ...]
    unknown: NDArray[np.int64]
    """The rows that were read and have no target, numbered from 1."""


def plan_target(folder: Folder, options: Options) -> TargetPlan:
    (plan,) = at_once([task(_plan_target, folder=folder, options=options, most=PLANNED_ROWS)])
    return plan


def fit_encoder(folder: Folder, options: Options, target: TargetPlan) -> TableEncoder:
    """The encoder of the rows that have a target."""
    encoder, features = options.encoder(), folder.head().drop(options.target)
    plans: dict[tuple[str, ColumnOptions], ColumnPlan] = {}

    def plan(wanted: list[tuple[str, ColumnOptions]]) -> None:
        common = constant((folder, target.unknown, PLANNED_ROWS))
        jobs = (task(_plan_feature, common, name=name, wishes=wishes) for name, wishes in wanted)
        plans.update(zip(wanted, at_once(jobs), strict=True))

    def planned(_: Table, name: str, wishes: ColumnOptions) -> Planned:
        if (name, wishes) not in plans:
            plan([(name, wishes)])
        return plans[name, wishes], None

    if options.scale or not features.is_embedding:  # or most columns need no closer look
        plan(list(encoder.column_options(features).items()))
    return encoder.fit_with(features, planned)


def _plan_target(folder: Folder, options: Options, most: int) -> TargetPlan:
    name = str(options.target)
    table = replace(_column(folder, name, most), is_embedding=folder.head().is_embedding)
    target = read_target(table, name, options.task, missing=options.blanks_of(name))
    classes, _ = learn_targets(target)
    return TargetPlan(classes, target.reason, target.notices, table.lines[~target.known])


def _plan_feature(
    common: tuple[Folder, NDArray, int], name: str, wishes: ColumnOptions
) -> ColumnPlan:
    folder, unknown, most = common
    table = _column(folder, name, most)
    if len(unknown):
        table = table.take(~np.isin(table.lines, unknown))
    return plan_column(table, name, wishes)[0]


def _column(folder: Folder, name: str, most: int) -> Table:
    """A column or, past `most` rows, its sample. Rows are numbered through the folder, from 1."""
    chosen, parts, firsts = sample(folder.n_rows, most), [], None
    for piece in folder.pieces(width=len(folder.names) if name.endswith("]") else 2):
        start, stop = piece.first, piece.first + len(piece.rows)
        cells = pl.DataFrame({"row": np.arange(start, stop), "cell": piece.column(name)})
        parts.append(cells[chosen[slice(*chosen.searchsorted([start, stop]))] - start])
        if folder.n_rows > most and (firsts is None or len(firsts) <= MAX_CLASSES):
            seen = cells if firsts is None else _joined(folder, name, [firsts, cells])
            firsts = seen.unique("cell", keep="first")
    cells = _joined(folder, name, parts)
    if firsts is not None and len(firsts) <= MAX_CLASSES:
        missed = firsts.join(cells.unique("cell"), on="cell", how="anti", nulls_equal=True)
        cells = pl.concat([cells, missed]).sort("row")
    table = as_table(cells["cell"].alias(name).to_frame()).styled(folder.style)
    return replace(table, lines=cells["row"].to_numpy() + 1, source=folder.source)


def _joined(folder: Folder, name: str, parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Files may differ in a column's type, as whole numbers do where one is missing."""
    try:
        return pl.concat(parts, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        kinds = " and ".join(sorted({str(part["cell"].dtype) for part in parts}))
        raise InputError(
            f"The files of {folder.source} hold {name!r} as {kinds}. Give it one type, or "
            f"--ignore {name!r}."
        ) from error
