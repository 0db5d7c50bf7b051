"""The plans for all of a table's columns, and what is decided for them together."""

from collections.abc import Mapping

import numpy as np

from nearkin.errors import InputError, option
from nearkin.tables.columns import (
    ColumnOptions,
    ColumnPlan,
    LeftOut,
    Planned,
    join_columns,
    plan_column,
)
from nearkin.tables.limits import MAX_COLUMNS
from nearkin.tables.matrices import plain_plans
from nearkin.tables.names import quoted
from nearkin.tables.table import Table


def plan_table(
    table: Table, options: Mapping[str, ColumnOptions], scale: bool, keep_values: bool
) -> tuple[list[ColumnPlan], dict[str, np.ndarray | None]]:
    """The plans, and what some have read already. A column without `options` is ignored."""
    _check_size(table)
    options, beside = dict(options), table.beside_embedding
    plain = {} if scale else plain_plans(table.drop(*beside))
    problems: list[str] = []

    def plan(name: str) -> Planned:
        if name not in options:
            return LeftOut.because(name, "ignored")
        if name in beside and not (options[name].use or options[name].category):
            return LeftOut.because(name, "extra")
        if name in plain and options[name] == ColumnOptions(scale=False):
            return plain[name], None
        try:
            planned, values = plan_column(table, name, options[name])
        except InputError as error:  # the user should hear of all such columns at once
            problems.append(str(error))
            return LeftOut.because(name, "ignored")
        return planned, values if keep_values else None

    plans, values = zip(*map(plan, table.columns), strict=True)
    if problems:
        raise InputError(_together(problems, table.source))
    # Where nothing else varies, what counts up is a measurement; or there is only one row.
    for kind in ("row number", "constant")[: 2 if len(table) == 1 else 1]:
        if not any(each.used for each in plans):
            for name in (each.name for each in plans if each.kind == kind):
                options[name] = options[name]._replace(use=True)
            plans, values = zip(*map(plan, table.columns), strict=True)
    if not any(each.used for each in plans):
        reasons = "; ".join(f"{quoted(each.name)} is {each.description}" for each in plans[:4])
        raise InputError(
            f"{table.source or 'The table'} has no column to measure distance on: {reasons}. "
            f"Keep one with {option('use', 'COLUMN')}."
        )
    joined = join_columns(list(plans), scale) if table.named else {}
    read = {
        name: own for name, own in zip(table.columns, values, strict=True) if name not in joined
    }
    return [joined.get(each.name, each) for each in plans], read


def _together(problems: list[str], source: str | None) -> str:
    if len(problems) == 1:
        return problems[0]
    each = (f"({at}) {text.removeprefix(f'{source}, ')}" for at, text in enumerate(problems, 1))
    return f"{source or 'The table'} has {len(problems)} columns to look at. {' '.join(each)}"


def _check_size(table: Table) -> None:
    for count, things in zip(table.shape[::-1], ("feature(s)", "sample(s)"), strict=True):
        if not count:
            raise InputError(
                f"{table.source or 'The table'} has 0 {things} (shape={table.shape}) while a "
                "minimum of 1 is required."
            )
    if table.shape[1] > MAX_COLUMNS:
        raise InputError(f"The table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
