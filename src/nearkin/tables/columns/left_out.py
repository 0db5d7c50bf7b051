"""Columns that become no features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nearkin.errors import option
from nearkin.storage.fields import stored
from nearkin.tables.columns.base import ColumnPlan, Planned
from nearkin.tables.columns.candidate import MIN_ID_ROWS, Candidate
from nearkin.tables.names import quoted
from nearkin.tables.numbers import FEW_LEVELS, is_missing

# Levels of this many words are sentences.
SENTENCE_WORDS = 5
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
        if not (options.use or options.category) and (reason := _why_not_levels(candidate)):
            return cls.because(name, *reason)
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
        return [] if self.kind == "ignored" else [notice]


def _why_not_levels(candidate: Candidate) -> tuple[str, str] | None:
    """The kind and the reason, if the texts repeat too little to be categories."""
    levels = candidate.column.levels
    counts = levels.counts()[[not is_missing(text) for text in levels.texts]]
    n_levels, n_cells = len(counts), int(counts.sum())
    if n_cells < MIN_ID_ROWS or (n_levels <= FEW_LEVELS and n_levels < n_cells):
        return None
    reason = f"{n_levels:,} different values in {n_cells:,} cells"
    n_words = sum(text.count(" ") + 1 for text in levels.texts) / len(levels.texts)
    if candidate.has_id_name and (n_levels > 0.9 * n_cells or n_levels > max(50, n_cells / 4)):
        return "id", f"it is an id ({reason})"
    if n_levels > n_cells / 2 and n_words < 1.5:
        return "id", f"it looks like an id ({reason})"
    sentences = n_words >= SENTENCE_WORDS and np.count_nonzero(counts == 1) > n_levels / 2
    return ("text", f"it is free text ({reason})") if sentences or n_levels > n_cells / 2 else None
