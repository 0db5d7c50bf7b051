"""Rows in time: noticing them, and testing a model only on rows later than those it learned from.

Where a row's nearest neighbour is the row just before or after it, leaving one row out shows the
model its own future, and the score says nothing about tomorrow.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from nearkin.search import Index, LeftOut

# Rows are adjacent in time when no more than this share of the table, or this many rows, lie
# between them. Chance makes 2% of neighbours adjacent; "mostly" is half.
ADJACENT_SHARE = 0.01
ADJACENT_ROWS = 3
MOSTLY = 0.5

# With fewer moments than this, chance alone makes many neighbours adjacent.
FEWEST_MOMENTS = 30

# A column wanders when it changes from one row to the next by less than this share of what chance
# would give. One whose ranks correlate this well with time, as an age does, is only a clock.
STICKY = 0.25
A_CLOCK = 0.98

# Enough rows to know the share of adjacent neighbours within a few points.
SAMPLE = 300

# Time is cut into this many blocks of about equal rows, and the later half are tested in turn.
BLOCKS = 10

# A file counts as sorted by its target with up to this many runs of each class, as when a few
# sorted files were joined, or with up to this share of steps against the direction of a number.
RUNS_OF_A_CLASS = 3
STRAY_STEPS = 0.05


class Fold(NamedTuple):
    past: NDArray[np.int64]
    future: NDArray[np.int64]


class Nearest(NamedTuple):
    """A sample of rows, and the nearest neighbour of each outside its own group."""

    rows: NDArray[np.int64]
    neighbours: NDArray[np.int64]

    @classmethod
    def of(cls, index: Index, groups: NDArray[np.int64] | None) -> "Nearest":
        rows = np.unique(np.linspace(0, index.n_rows - 1, SAMPLE).astype(np.int64))
        return cls(rows, index.nearest(LeftOut(rows, groups), 1)[1][:, 0])

    def adjacent_in(self, times: NDArray) -> bool:
        """Whether neighbours are mostly adjacent in these times."""
        first, last = (
            scipy.stats.rankdata(times, end, nan_policy="omit") for end in ("min", "max")
        )
        rows, neighbours = self
        gaps = np.maximum(first[rows] - last[neighbours], first[neighbours] - last[rows])
        return bool(np.mean(gaps <= max(ADJACENT_ROWS, ADJACENT_SHARE * len(times))) > MOSTLY)


def has_many_moments(times: NDArray) -> bool:
    return len(np.unique(times[~np.isnan(times)])) >= FEWEST_MOMENTS


def wanders(times: NDArray, columns: NDArray, y: NDArray, *, classes: bool) -> bool:
    """Whether the target or one of the (rows, columns) numbers is much like its previous value.

    Then neighbours on that column are adjacent in time, however noise in other columns hides it,
    and a model that learns its own distance will find them.
    """
    # Equal times go in a fixed shuffle: their order in the file may follow the target.
    rows = np.lexsort((np.random.default_rng(0).permutation(len(y)), times))
    rows = rows[~np.isnan(times[rows])]
    if classes:
        chance = 1 - np.sum((np.bincount(y[rows]) / len(rows)) ** 2)
        if np.mean(np.diff(y[rows]) != 0) < STICKY * chance:
            return True
    for place, values in enumerate([*columns.T, *([] if classes else [y])]):
        ranks = scipy.stats.rankdata(values[rows])
        if np.mean(np.diff(ranks) ** 2) < STICKY * 2 * ranks.var():
            is_target = place == columns.shape[1]
            if is_target or abs(np.corrcoef(ranks, np.arange(len(rows)))[0, 1]) < A_CLOCK:
                return True
    return False


def sorted_by(y: NDArray, *, classes: bool) -> bool:
    """Whether the rows were sorted by their target, which puts neighbours side by side too."""
    steps = np.diff(y)
    if classes:
        return bool(np.count_nonzero(steps) < RUNS_OF_A_CLASS * len(np.unique(y)))
    return bool(min(np.mean(steps < 0), np.mean(steps > 0)) < STRAY_STEPS)


def time_blocks(times: NDArray) -> NDArray[np.int64]:
    """Each row's block, from 0 for the earliest. Equal times share one; no time is BLOCKS."""
    blank = np.isnan(times)
    earlier = np.sort(times).searchsorted(times)
    return np.where(blank, BLOCKS, earlier * BLOCKS // max(int(np.sum(~blank)), 1))


def forward_folds(blocks: NDArray[np.int64]) -> list[Fold]:
    """The later half of the blocks, each with all the rows before it."""
    present = np.unique(blocks[blocks < BLOCKS])
    later = present[max(1, len(present) // 2) :]
    return [Fold(np.flatnonzero(blocks < b), np.flatnonzero(blocks == b)) for b in later]


def last_quarter(n_rows: int) -> list[Fold]:
    """One fold in the order of the file: enough to check a mere hint."""
    return [Fold(*np.split(np.arange(n_rows), [n_rows * 3 // 4]))]
