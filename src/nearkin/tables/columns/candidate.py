"""A training column whose kind is not yet known, and what several kinds ask about it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.errors import option
from nearkin.storage.fields import stored
from nearkin.tables.cells import Column, Levels, Typed
from nearkin.tables.names import counted, heading_words, listed
from nearkin.tables.numbers import FEW_LEVELS, Numbers, holds_ticks, is_missing, read_numbers
from nearkin.tables.spellings import merge_spellings
from nearkin.tables.table import Table

# Up to this share of other cells among numbers or dates are strays, which count as missing.
STRAY_SHARE = 0.01
# Up to this share they are slips, which the user must look at. More make a column of codes.
SLIP_SHARE = 0.1
# So few phrases among numbers, each this often, stand for something like "not measured".
FEW_WORDS, PHRASE_REPEATS = 3, 5
# Fewer rows than this are all different by chance.
MIN_ID_ROWS = 5
# Codes come in no more patterns than this, a blank included.
CODE_SHAPES = 4

_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|index|idx|row( ?names?)?|unnamed 0|index level \d+|"
    r"(sample|row|record|serial|case|order|account|customer|patient|invoice|phone)"
    r"( code)? ?(number|no|nr)"
)
_DIGIT = re.compile(r"\d")
_DIGITS = re.compile(r"[\da-f-]{16,}|\d+")
# 12 lb and 1.5x, but not a seat or a flat such as 12C.
_IN_UNITS = re.compile(r"[$€£¥₹]? ?\d(?!\d*[A-Z]$)")


class ColumnOptions(NamedTuple):
    """What the user said about one column."""

    use: bool = False
    category: bool = False
    missing: tuple[str, ...] = ()
    scale: bool = True


@stored("strays")
class Strays(NamedTuple):
    """The cells of a column of quantities that are none, and count as missing."""

    texts: tuple[str, ...] = ()
    n_cells: int = 0
    first: str = ""
    """Where the first one is: "line 7"."""
    are_usual: bool = False
    """Whether the user chose to pass over many, so that later tables may have as many."""

    def notices(self, subject: str, noun: str) -> list[str]:
        cells = f"{counted(self.n_cells, 'cell')} with no {noun}, taken as missing"
        notice = f"{subject} has {cells}: {listed(self.texts)}. The first is on {self.first}."
        return [notice] if self.n_cells else []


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
        return heading_words(self.name)

    @property
    def has_id_name(self) -> bool:
        return bool(_ID_NAME.fullmatch(self.heading))

    @cached_property
    def are_codes(self) -> bool:
        """Whether the values differ in little but their digits: 1002, C-0017, "shop 7", a UUID."""
        shapes = set()
        for text in self.levels.texts:
            shapes.add(_DIGITS.sub("0", text))
            if len(shapes) > CODE_SHAPES:
                return False
        return True

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each value comes, but for the words for missing."""
        return self.levels.counts()[[not is_missing(text) for text in self.levels.texts]]

    @cached_property
    def holds_labels(self) -> bool:
        """Whether the user, the source, the heading or many words rule out numbers and dates."""
        column = self.column
        is_boolean = isinstance(column, Typed) and column.cells.dtype == bool
        declared = self.options.category or column.is_category or is_boolean
        if declared or not self.numbers.odd.size:
            return declared
        others = column.take(self.numbers.odd).levels
        words = others.counts()[[not _DIGIT.search(text) for text in others.texts]]
        are_words = len(words) > FEW_WORDS and words.sum() > SLIP_SHARE * len(column)
        return are_words or self.has_id_name or holds_ticks(column)

    def strays(
        self, values: np.ndarray, odd: np.ndarray, noun: str, way_out: str = ""
    ) -> Strays | None:
        """The `odd` rows of a column of quantities, or None if they show it to be one of labels.

        Raises an `InputError` if they are too many to pass over, and too few to be labels.
        """
        if not odd.size:
            return Strays()
        n_read = int(np.count_nonzero(~np.isnan(values)))
        if not n_read:
            return None
        others = self.column.take(odd).levels
        n_values = len(np.unique(values)) - 1
        is_scale = n_values <= min(FEW_LEVELS, n_read / 2)  # 1, 2, 3, "4 or more"
        are_few = odd.size <= STRAY_SHARE * (n_read + odd.size)
        are_words = len(others.texts) <= FEW_WORDS and (n_values > FEW_LEVELS or odd.size <= n_read)
        if is_scale:
            if odd.size > 1 and not (are_few and others.counts().max() < PHRASE_REPEATS):
                return None
        elif not (are_words or odd.size <= SLIP_SHARE * (n_read + odd.size)) and not (
            odd.size <= n_read and all(map(_IN_UNITS.match, others.texts))
        ):
            return None
        are_phrases = (
            are_words
            and others.counts().min() >= PHRASE_REPEATS
            and not _DIGIT.search("".join(others.texts))
        )
        if are_few or are_phrases or self.options.use:
            first = f"{self.table.line_word} {self.table.lines[odd[0]]}"
            return Strays(
                tuple(sorted(others.texts)), odd.size, first, not (are_few or are_phrases)
            )
        more = f" (nor are {counted(odd.size - 1, 'more cell')})" * (odd.size > 1)
        way_out = way_out or (
            f"take such cells as missing with {option('use', self.name)}, or the column as "
            f"labels with {option('category', self.name)}"
        )
        problem = f"is not a {noun} like the rest of the column{more}. Correct it, or {way_out}."
        raise self.table.cell_error(self.name, odd[0], problem)
