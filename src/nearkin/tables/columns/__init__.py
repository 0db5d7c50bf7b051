"""What a column means: a class for each kind. No decision depends on the order of the rows.

A kind recognises its columns, reads later tables under the same meaning, and says what its features
are. A new kind is a `ColumnPlan` in a file of its own, and a place in `KINDS`.
"""

from dataclasses import replace

from nearkin.tables.columns.base import ColumnPlan, Planned, Scalar, Tokens
from nearkin.tables.columns.candidate import Candidate, ColumnOptions
from nearkin.tables.columns.category import Boolean, Category, Labels
from nearkin.tables.columns.clock import Duration, TimeOfDay
from nearkin.tables.columns.date import Date
from nearkin.tables.columns.left_out import LeftOut
from nearkin.tables.columns.number import Number
from nearkin.tables.columns.place import Latitude
from nearkin.tables.columns.split_date import SplitDate
from nearkin.tables.columns.text import Text
from nearkin.tables.missing import blanked
from nearkin.tables.table import Table

__all__ = [
    "KINDS",
    "Boolean",
    "Candidate",
    "Category",
    "ColumnOptions",
    "ColumnPlan",
    "Date",
    "Labels",
    "LeftOut",
    "Number",
    "Planned",
    "Scalar",
    "SplitDate",
    "Text",
    "TimeOfDay",
    "Tokens",
    "join_columns",
    "plan_column",
]

KINDS: tuple[type[ColumnPlan], ...] = (
    Date,
    TimeOfDay,
    Duration,
    Number,
    LeftOut,
    Boolean,
    Text,
    Category,
)
"""The first that recognises a column takes it. The last takes any."""
JOINED_KINDS: tuple[type[ColumnPlan], ...] = (SplitDate, Latitude)
"""These span several columns, and are recognised from the columns' own plans."""


def plan_column(table: Table, name: str, options: ColumnOptions) -> Planned:
    """A column's plan and, if it is to be used, the values that the plan would read from it."""
    candidate = Candidate(blanked(table, name, options.missing), name, options)
    plan, values = next(filter(None, (kind.fit(candidate) for kind in KINDS)))
    return replace(plan, missing=options.missing), values


def join_columns(plans: list[ColumnPlan], scale: bool) -> dict[str, ColumnPlan]:
    """The plans that replace some of a table's, where several columns say one thing."""
    return {plan.name: plan for kind in JOINED_KINDS for plan in kind.join(plans, scale)}
