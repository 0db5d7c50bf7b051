"""How much it says that two rows agree, column by column (Fellegi and Sunter's record linkage).

The *evidence* of a pair of cells is minus the log of the chance that a third row would agree as
well: much for a rare name or the same long number, little for a common value, and none for unlike
cells. A row's *sketch* is a short vector whose dot products follow its evidence, so that one
search finds the pairs worth weighing.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from nearkin.tables import Table
from nearkin.tables.cells import Levels
from nearkin.tables.columns import ColumnPlan, Labels, Scalar
from nearkin.tables.columns.text import Text
from nearkin.tables.grams import directions, whole_hashes
from nearkin.tables.spellings import spelling_key

WIDTH = 128
"""Of a sketch. Unlike rows have cosines of about 1/√width, which must not hide a near-copy."""
SLIP_COST = 2.0
"""A text loses this many times the share of its characters that were edited."""
SLIP_ROWS = 3
"""A spelling that comes more often than this is a value of its own, and no slip."""
ROUNDING = 0.05
"""Numbers within this distance may be one, rounded in two ways."""
COMPARED_CHARACTERS = 1000


class Agreement(NamedTuple):
    evidence: NDArray
    distance: NDArray
    """From 0 to 1. Unlike the evidence, it hardly notices that a number was rounded."""


def cells_of(plan: ColumnPlan, tables: list[Table]) -> "Cells":
    """One column of several tables, end to end."""
    if isinstance(plan, Scalar) and not isinstance(plan, Labels):
        return Numbers(np.concatenate([plan.read(table) for table in tables]))
    typed = Levels.of(np.concatenate([table.texts(plan.name) for table in tables]).tolist())
    return Words(typed.renamed(map(spelling_key, typed.texts)), plan)


class Cells(ABC):
    codes: NDArray[np.intp]
    """The number of each row's value."""

    @abstractmethod
    def weigh(self, a: NDArray, b: NDArray) -> Agreement:
        """Compare pairs of codes."""

    @abstractmethod
    def conflict(self, a: NDArray, b: NDArray) -> NDArray[np.bool_]:
        """Which pairs of codes differ by more than a slip, a rounding or a blank."""

    @abstractmethod
    def sketches(self, seed: int) -> NDArray[np.float32]:
        """(values, WIDTH) rows of length 1."""

    def count(self, rows: NDArray) -> None:
        """Take the values' frequencies from these rows, among which none is a copy."""
        self.n, self.counts = (
            len(rows),
            np.bincount(self.codes[rows], minlength=self.codes.max() + 1),
        )
        once, twice = (np.count_nonzero(self.counts == times) for times in (1, 2))
        # How often a value that no third row has is to be expected in one (Good and Turing).
        self._fewest = min(0.5, (2 * twice + 1) / (once + 1))
        self.own = self._evidence(self.counts)

    def _evidence(self, n_as_near: NDArray) -> NDArray:
        return np.log(self.n / np.maximum(n_as_near - 2, self._fewest)).clip(0)


class Numbers(Cells):
    def __init__(self, values: NDArray) -> None:
        self.values, self.codes = np.unique(values, return_inverse=True)

    def count(self, rows: NDArray) -> None:
        super().count(rows)
        self._ends = self.counts.cumsum()
        present = np.sort(self.values[self.codes[rows]])[
            : self.counts[~np.isnan(self.values)].sum()
        ]
        low, high = np.quantile(present / 2, [0.1, 0.9]) if present.size else (0, 0)
        self._spread = high - low or np.inf

    def weigh(self, a: NDArray, b: NDArray) -> Agreement:
        low, high = np.minimum(a, b), np.maximum(a, b)
        between = self._ends[high] - self._ends[low] + self.counts[low]
        gaps = self.values[high] / 2 - self.values[low] / 2
        near = np.where(np.isnan(gaps), 0, self._evidence(2 * between).clip(max=self.own[a]))
        distance = np.fmin(2 * gaps / self._spread if self._spread < np.inf else 1, 1)
        return Agreement(np.where(a == b, self.own[a], near), np.where(a == b, 0, distance))

    def conflict(self, a: NDArray, b: NDArray) -> NDArray[np.bool_]:
        far = (self.weigh(a, b).distance > ROUNDING) & ~np.isnan(self.values[a] + self.values[b])
        ours, theirs = ([f"{x:.12g}" for x in self.values[codes[far]]] for codes in (a, b))
        is_short = np.array([len(text) == 1 for text in ours], bool)
        far[far] = is_short | (process.cpdist(ours, theirs, scorer=OSA.distance) > 1)
        return far

    def sketches(self, seed: int) -> NDArray[np.float32]:
        """Random Fourier features of the rank, with as many waves in each octave."""
        random = np.random.default_rng(seed)
        waves = 2 * max(2, len(self.values) / 4) ** random.random(WIDTH) ** 1.5 / self.n
        ranks = (self._ends - self.counts / 2).astype(np.float32)
        angles = np.outer(ranks, waves.astype(np.float32))
        angles += random.uniform(0, 2 * np.pi, WIDTH).astype(np.float32)
        return np.cos(angles, out=angles) * np.float32((2 / WIDTH) ** 0.5)


class Words(Cells):
    def __init__(self, levels: Levels, plan: ColumnPlan) -> None:
        self.codes, self._texts, self._plan = levels.codes, np.array(levels.texts, object), plan

    def weigh(self, a: NDArray, b: NDArray) -> Agreement:
        kept = (a == b).astype(float)
        slips = (a != b) & (np.minimum(self.counts[a], self.counts[b]) <= SLIP_ROWS)
        if self._plan.used and slips.any():
            texts = np.array([text[:COMPARED_CHARACTERS] for text in self._texts], object)
            scorer = OSA.normalized_distance  # a swap of two letters is one edit
            edits = process.cpdist(texts[a[slips]], texts[b[slips]], scorer=scorer)
            kept[slips] = (1 - SLIP_COST * edits).clip(0)
        return Agreement(kept * np.minimum(self.own[a], self.own[b]), 1 - kept)

    def conflict(self, a: NDArray, b: NDArray) -> NDArray[np.bool_]:
        ours, theirs = self._texts[a], self._texts[b]
        is_slip = self.weigh(a, b).distance < 1
        edits = process.cpdist(ours[is_slip], theirs[is_slip], scorer=OSA.distance, score_cutoff=3)
        is_slip[is_slip] = edits <= 2
        return ~is_slip & (ours != "") & (theirs != "")

    def sketches(self, seed: int) -> NDArray[np.float32]:
        if isinstance(plan := self._plan, Text) and plan.idf is not None:
            plan = replace(plan, size=WIDTH)
            plan.write(self._texts, rows := np.zeros((len(self._texts), WIDTH)))
        else:
            rows = directions(whole_hashes(self._texts.tolist()), WIDTH)
        # Each column has its own signs, or a word in one would match the same word in another.
        return (rows * np.random.default_rng(seed).choice([-1, 1], WIDTH)).astype(np.float32)
