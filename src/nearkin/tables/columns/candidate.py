"""A training column whose kind is not yet known, and what several kinds ask about it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.errors import option
from nearkin.tables.cells import Column, Levels, Typed
from nearkin.tables.dates import Dates
from nearkin.tables.names import counted
from nearkin.tables.numbers import Numbers, read_numbers
from nearkin.tables.spellings import merge_spellings
from nearkin.tables.table import Table

# A column with no more values than this can be a scale with a word in it: 1, 2, 3, "4 or more".
FEW_LEVELS = 12
# Up to this share of other cells among numbers or dates are slips; more make a column of codes.
SLIP_SHARE = 0.1
SCALE_SLIP_SHARE = 0.01
# So few different words among numbers stand for something like "not measured", however many cells.
FEW_WORDS = 3
# Fewer rows than this are all different by chance.
MIN_ID_ROWS = 5

_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|index|idx|row( ?names?)?|unnamed 0|index level \d+|"
    r"(sample|row|record|serial|case|order|account|customer|patient|invoice|phone)"
    r"( code)? ?(number|no|nr)"
)


class ColumnOptions(NamedTuple):
    """What the user said about one column."""

    use: bool = False
    category: bool = False
    missing: tuple[str, ...] = ()
    scale: bool = True


@dataclass
class Candidate:
    """Each reading of the cells is made at most once, whichever kinds ask for it."""

    table: Table
    name: str
    options: ColumnOptions

    @property
    def column(self) -> Column:
        return self.table.column(self.name)

    @cached_property
    def numbers(self) -> Numbers:
        return read_numbers(self.table, self.name)

    @cached_property
    def levels(self) -> Levels:
        """The values, with the spellings of each as one."""
        return merge_spellings(self.column.levels)[0]

    @cached_property
    def heading(self) -> str:
        """`OrderID` and `order_id` as "order id"."""
        parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        return " ".join(re.findall(r"[^\W_]+", parted.lower()))

    @property
    def has_id_name(self) -> bool:
        return bool(_ID_NAME.fullmatch(self.heading))

    @property
    def holds_labels(self) -> bool:
        """Whether the user, the source or the heading rules out numbers and dates."""
        column = self.column
        is_boolean = isinstance(column, Typed) and column.cells.dtype == bool
        declared = self.options.category or column.is_category or is_boolean
        return declared or (self.has_id_name and self.numbers.odd.size > 0)

    def holds(self, read: Numbers | Dates, way_out: str = "") -> bool:
        """Whether it is a column of numbers (or dates). If it is, but for slips, name the first."""
        n_read = int(np.count_nonzero(~np.isnan(read.values)))
        if not (read.odd.size and n_read and self._are_slips(read, n_read)):
            return not read.odd.size
        what = "date" if isinstance(read, Dates) else "number"
        more = f" (nor are {counted(read.odd.size - 1, 'more cell')})" * (read.odd.size > 1)
        as_missing = option("missing", {self.name: self.column.text(read.odd[0])[:60]})
        way_out = way_out or f"{option('category', self.name)} or {option('ignore', self.name)}"
        raise self.table.cell_error(
            self.name,
            read.odd[0],
            f"is not a {what} like the rest of the column{more}. "
            f"Correct it, count it as missing with {as_missing}, or give {way_out}.",
        )

    def _are_slips(self, read: Numbers | Dates, n_read: int) -> bool:
        """Whether the odd cells spoil a column of quantities, or show that it is one of labels."""
        n_odd, n_values = read.odd.size, len(np.unique(read.values)) - 1
        if n_values <= min(FEW_LEVELS, n_read / 2):  # 1, 2, 3, "4 or more"
            return n_odd <= max(1, SCALE_SLIP_SHARE * n_read)
        others = self.column.take(read.odd).levels.texts
        if n_odd > n_read:
            return n_values > FEW_LEVELS and len(others) <= FEW_WORDS
        in_units = all(text[0].isdigit() for text in others)
        return n_odd <= SLIP_SHARE * (n_read + n_odd) or len(others) <= FEW_WORDS or in_units
