"""Which rows are held out to score the spaces, and which the spaces are then learned from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples
from nearkin.evaluation.shuffle import deal

FOLDS = 5
MOST_HELD_OUT = 9000
"""Up to this many rows, every one is held out once."""
SAMPLED = 6000
"""A larger table holds out so many, in two folds."""
HUGE, HUGE_CELLS = 100_000, 1 << 23
"""With more rows or cells, there is one fold."""
MOST_ANSWER_CELLS, FEWEST_HELD_OUT = 1 << 18, 200
"""With many classes fewer rows are held out, to bound the (rows x classes) of each option."""
OF_EACH_CLASS = 10
"""A fold holds out its first so many rows of each class, however rare, beside its fair sample."""
LARGE_GROUP = 0.01
"""A fold has all of a group or none. With a larger share of the rows in one, no fold is typical."""


class Fold(NamedTuple):
    training: NDArray[np.int64]
    """Every row that shares no group with `held_out`. Each fold's start with different rows."""
    held_out: NDArray[np.int64] = np.zeros(0, np.int64)
    fair: NDArray[np.bool_] = np.zeros(0, bool)
    """Which of `held_out` are a fair sample. The others are there because their class is rare."""


def fold_numbers(examples: Examples) -> NDArray[np.int64]:
    n, groups = len(examples.y), examples.groups
    # One row more or less moves the ends of a run by one. Dealing would move every later row.
    return np.arange(n) * FOLDS // n if groups is None else deal(n, groups, FOLDS)


def split(examples: Examples) -> list[Fold]:
    n, groups, fold_of = len(examples.y), examples.groups, fold_numbers(examples)
    most = max(FEWEST_HELD_OUT, MOST_ANSWER_CELLS // (examples.n_classes or 1))
    most = min(most, MOST_HELD_OUT if n <= MOST_HELD_OUT else SAMPLED)
    numbers = np.unique(fold_of)
    if n > MOST_HELD_OUT and (groups is None or np.bincount(groups).max() < LARGE_GROUP * n):
        numbers = numbers[: 1 if n > HUGE or examples.X.size > HUGE_CELLS else 2]
    share = min(1.0, most / np.isin(fold_of, numbers).sum())

    def fold(number: int) -> Fold:
        rows = np.flatnonzero(fold_of == number)
        fair = np.arange(len(rows)) < share * len(rows)
        chosen = fair.copy()
        if examples.n_classes and examples.n_classes * OF_EACH_CLASS * len(numbers) < most:
            by_class = np.argsort(examples.y[rows], kind="stable")
            codes = examples.y[rows[by_class]]
            chosen[by_class] |= np.arange(len(rows)) - codes.searchsorted(codes) < OF_EACH_CLASS
        held_out, others = rows[chosen], np.roll(np.arange(n), -(number * n // FOLDS))
        labels = np.arange(n) if groups is None else groups
        return Fold(others[~np.isin(labels[others], labels[held_out])], held_out, fair[chosen])

    return [fold(number) for number in numbers]
