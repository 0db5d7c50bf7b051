"""Files and data frames in, a matrix of numbers out.

Reading never decides what a column means: a `Table` keeps every cell as it was typed. The meaning
(number, date, category, text, id) is decided once, by `TableEncoder.fit`, and each later table is
read under that decision. Only `io` imports polars, and only `read_table` and `read_batches` load
it.
"""

from nearkin.tables.columns import ColumnPlan
from nearkin.tables.encoder import TableEncoder
from nearkin.tables.features import Features, Role
from nearkin.tables.frames import as_table
from nearkin.tables.names import find_column
from nearkin.tables.reading import read_batches, read_table
from nearkin.tables.table import Table
from nearkin.tables.targets import Target, read_groups, read_target, read_times

__all__ = [
    "ColumnPlan",
    "Features",
    "Role",
    "Table",
    "TableEncoder",
    "Target",
    "as_table",
    "find_column",
    "read_batches",
    "read_groups",
    "read_table",
    "read_target",
    "read_times",
]
