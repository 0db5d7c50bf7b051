"""Rows in time: noticing them, and testing a model only on rows later than those it learned from.

Where a row's nearest neighbour is the row just before or after it, leaving one row out shows the
model its own future, and the score says nothing about tomorrow.
"""

import re
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from nearkin.evaluation.dataset import Dataset, Given
from nearkin.search import Index, LeftOut
from nearkin.storage.fields import stored
from nearkin.tables import Role, Table, TableEncoder
from nearkin.tables.names import heading_words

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

# The target drifts when blocks of time explain this share of the errors of a vote of so many rows
# that knows no dates, or of their sizes.
DRIFT, VOTERS = 0.05, 10

# A date that says when something began is a fact about a row, and does not place it in time. So is
# one that is scattered unevenly over so many years, while nothing else wanders with it.
_NO_CLOCK = re.compile(r"\b(dob|born|birth(day|date)?|built|founded|expir[a-z]*|geburt[a-z]*)\b")
LIFETIME = 25 * 365

# A row is unfamiliar this many times further past the last than forward validation went.
FAR_AHEAD = 2.5

# Time is cut into this many blocks of about equal rows, and the later half are tested in turn.
BLOCKS = 10

# A file counts as sorted by its target with up to this many runs of each class, as when a few
# sorted files were joined, or with up to this share of steps against the direction of a number.
RUNS_OF_A_CLASS = 3
STRAY_STEPS = 0.05


class Fold(NamedTuple):
    past: NDArray[np.int64]
    future: NDArray[np.int64]


@stored("clock")
class Clock(NamedTuple):
    """Where the training rows end in time, and how far ahead the model was tested."""

    column: str | None
    """None if the time is no feature, so that later tables need not have it."""
    last: float
    tested: float
    first: float = -np.inf

    @classmethod
    def of(cls, data: Dataset, times: NDArray, folds: list[Fold]) -> "Clock":
        rows = data.sample[:FEWEST_MOMENTS]
        table, plans = data.table.take(rows), data.encoder.columns_
        readings = ((p.name, p.read(table)) for p in plans if p.name in data.scalar_features)
        same = (name for name, own in readings if np.array_equal(own, times[rows], equal_nan=True))
        tested = np.median([times[fold.future].max() - times[fold.past].max() for fold in folds])
        return cls(
            next(same, None), float(np.nanmax(times)), float(tested), float(np.nanmin(times))
        )

    def horizons(self, encoder: TableEncoder, table: Table) -> NDArray[np.float64]:
        """How long after the last training row each row comes. If unknown, as long as tested."""
        return np.nan_to_num((self._times(encoder, table) - self.last).clip(min=0), nan=self.tested)

    def spans(self, encoder: TableEncoder, table: Table) -> NDArray[np.bool_]:
        """Which rows are dated from the first training row to the last."""
        times = self._times(encoder, table)
        return (self.first <= times) & (times <= self.last)

    def lateness(self, encoder: TableEncoder, table: Table) -> NDArray[np.float64]:
        """Above 1 for the rows that are far past the last."""
        return self.horizons(encoder, table) / (FAR_AHEAD * self.tested)

    def reaching(self, encoder: TableEncoder, table: Table) -> "Clock":
        """The clock once the table's rows are training rows too."""
        times = np.r_[self._times(encoder, table), self.first, self.last]
        return self._replace(first=float(np.nanmin(times)), last=float(np.nanmax(times)))

    def of_only(self, encoder: TableEncoder, table: Table) -> "Clock":
        """The clock once they are the only ones. Without their times its ends serve nothing."""
        if encoder.features_.is_embedding:  # whose cells are not stored
            return self._replace(column=None, first=0.0, last=0.0)
        times = self._times(encoder, table)
        times = np.zeros(1) if np.isnan(times).all() else times
        return self._replace(first=float(np.nanmin(times)), last=float(np.nanmax(times)))

    def _times(self, encoder: TableEncoder, table: Table) -> NDArray[np.float64]:
        for plan in encoder.columns_:
            if plan.name == self.column:
                return plan.read(encoder.matched(table))
        return np.full(len(table), np.nan)


def find_clock(data: Dataset, groups: NDArray[np.int64] | None) -> Given | None:
    """The date column, if any, in which rows that are close are alike in other ways too."""
    features = data.encoder.features_
    undated = ~np.isin(features.sources, features.sources[features.are(Role.TIME)])
    for name, times in sorted(data.dates().items()):
        moments = np.unique(times[~np.isnan(times)])
        if len(moments) < FEWEST_MOMENTS or _NO_CLOCK.search(heading_words(name)):
            continue
        if wanders(times, data.X[:, undated & features.are(Role.QUANTITY)]):
            return Given(name, times)
        steps = np.diff(moments)
        if np.ptp(moments) > LIFETIME and np.mean(steps <= 1.1 * np.median(steps)) < 0.8:
            continue
        rows = data.sample[~np.isnan(times[data.sample])]
        errors = data.targets(rows)
        if undated.any():  # a date would make neighbours adjacent by itself, which proves nothing
            index = Index(data.standardised()[:, undated], data.metric)
            most = len(data) - (1 if groups is None else np.bincount(groups).max())
            neighbours = index.nearest(LeftOut(rows, groups), min(VOTERS, most))[1]
            if _adjacent(times, rows, neighbours[:, 0]):
                return Given(name, times)
            voted = data.targets(np.r_[rows, neighbours.T.ravel()])
            voted = voted.reshape(-1, len(rows), voted.shape[1])
            errors = voted[0] - voted[1:].mean(axis=0)
        if _drifts(times[rows], errors, data.targets(rows)) or _target_wanders(times, data):
            return Given(name, times)
    return None


def follows_the_file(data: Dataset, groups: NDArray[np.int64] | None) -> bool:
    """Whether neighbours lie close together in the file, which is not just sorted by its target."""
    if len(data) < FEWEST_MOMENTS or sorted_by(data.y, classes=data.n_classes > 0):
        return False
    rows = data.sample[:SAMPLE]
    neighbours = data.index.nearest(LeftOut(rows, groups), 1)[1][:, 0]
    return _adjacent(np.arange(len(data), dtype=float), rows, neighbours)


def are_brief(groups: NDArray[np.int64], blocks: NDArray[np.int64]) -> bool:
    """Whether most rows are of groups that lie within one block of time."""
    n_blocks = np.bincount(np.unique(groups * (BLOCKS + 1) + blocks) // (BLOCKS + 1))
    return bool(np.mean(n_blocks[groups] == 1) > MOSTLY)


def _adjacent(times: NDArray, rows: NDArray, neighbours: NDArray) -> bool:
    """Whether the rows and their nearest neighbours are mostly adjacent in time."""
    first, last = (scipy.stats.rankdata(times, end, nan_policy="omit") for end in ("min", "max"))
    gaps = np.maximum(first[rows] - last[neighbours], first[neighbours] - last[rows])
    return bool(np.mean(gaps <= max(ADJACENT_ROWS, ADJACENT_SHARE * len(times))) > MOSTLY)


def _drifts(times: NDArray, errors: NDArray, targets: NDArray) -> bool:
    slight = DRIFT * len(times) * targets.var(axis=0).sum()  # errors that are not worth explaining
    blocks = np.unique(time_blocks(times), return_inverse=True)[1]
    sizes = np.bincount(blocks)
    for values in errors, np.abs(errors):
        values = values - values.mean(axis=0)
        between = sum(np.bincount(blocks, column) ** 2 / sizes for column in values.T)
        by_chance = 3 * len(sizes) / len(times)  # three times its mean, which chance hardly reaches
        if np.sum(between) > max(DRIFT, by_chance) * (np.sum(values**2) + slight):
            return True
    return False


def wanders(times: NDArray, columns: NDArray) -> bool:
    """Whether one of the (rows, columns) numbers is much like its previous value.

    Then neighbours on that column are adjacent in time, however noise in other columns hides it,
    and a model that learns its own distance will find them.
    """
    rows = _in_order(times)
    for ranks in (scipy.stats.rankdata(values[rows]) for values in columns.T):
        if _is_sticky(ranks) and abs(np.corrcoef(ranks, np.arange(len(rows)))[0, 1]) < A_CLOCK:
            return True
    return False


def _target_wanders(times: NDArray, data: Dataset) -> bool:
    y = data.y[_in_order(times)]
    if not data.n_classes:
        return _is_sticky(scipy.stats.rankdata(y))
    return bool(np.mean(np.diff(y) != 0) < STICKY * (1 - np.sum((np.bincount(y) / len(y)) ** 2)))


def _in_order(times: NDArray) -> NDArray[np.int64]:
    # Equal times go in a fixed shuffle: their order in the file may follow the target.
    rows = np.lexsort((np.random.default_rng(0).permutation(len(times)), times))
    return rows[~np.isnan(times[rows])]


def _is_sticky(ranks: NDArray) -> bool:
    return bool(np.mean(np.diff(ranks) ** 2) < STICKY * 2 * ranks.var())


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
