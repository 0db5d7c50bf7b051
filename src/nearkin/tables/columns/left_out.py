"""Columns that become no features."""

import re
from dataclasses import dataclass
from typing import ClassVar

from nearkin.errors import option
from nearkin.storage.fields import stored
from nearkin.tables.columns.base import ColumnPlan, Planned
from nearkin.tables.columns.candidate import MIN_ID_ROWS, Candidate
from nearkin.tables.columns.category import MAX_WIDTH
from nearkin.tables.names import quoted
from nearkin.tables.numbers import FEW_LEVELS

# Codes are ids if they differ in this share of the cells.
ID_SHARE = 0.9
# One word, in which a letter follows a digit or a few letters lead a number. No e-mail address.
_CODE = re.compile(r"(?!.*@)((?=\S*\d[A-Za-z])\S+|[A-Za-z]{0,4}[-_/#]?[\d_/.-]+)", re.ASCII)
# The reasons go into model files and pages, so they must quote no cell.
REASONS = {
    "ignored": "left out, as asked",
    "extra": "left out: it is no part of the embedding",
    "empty": "left out: it has no values",
    "constant": "left out: it never varies",
    "row number": "left out: it numbers the rows",
}


@stored("left-out column")
@dataclass(frozen=True)
class LeftOut(ColumnPlan):
    used: ClassVar[bool] = False

    @classmethod
    def because(cls, name: str, kind: str, reason: str = "") -> Planned:
        return cls(name, kind, f"left out: {reason}" if reason else REASONS[kind]), None

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        name, options, texts = candidate.name, candidate.options, candidate.column.levels.texts
        if not (options.use or options.category) and (reason := _why_an_id(candidate)):
            return cls.because(name, "id", reason)
        if not any(texts):
            return cls.because(name, "empty")
        if len(candidate.levels.texts) == 1 and not options.use:
            return cls.because(name, "constant")
        return None

    @property
    def notices(self) -> list[str]:
        notice = f"{quoted(self.name)} is {self.description}."
        if self.kind not in ("constant", "empty"):
            notice += f" Keep it with {option('use', self.name)}."
        return [] if self.kind in ("ignored", "groups") else [notice]


def _why_an_id(candidate: Candidate) -> str:
    """The reason, if the values name the rows and say nothing of them."""
    levels, n_levels, n_cells = candidate.levels, len(candidate.counts), candidate.counts.sum()
    if n_cells < MIN_ID_ROWS or (n_levels <= FEW_LEVELS and n_levels < n_cells):
        return ""
    count = f"({n_levels:,} different values in {n_cells:,} cells)"
    all_differ = n_levels > ID_SHARE * n_cells
    if candidate.has_id_name and (all_differ or n_levels > max(MAX_WIDTH, n_cells / 4)):
        return f"it is an id {count}"
    if all_differ and (
        candidate.are_codes or sum(map(bool, map(_CODE.fullmatch, levels.texts))) > n_levels / 2
    ):
        return f"it looks like an id {count}"
    return ""
