"""The scores that are a weighted mean over rows, for every k at once.

They need no more than one part of a tally at a time. Each has the name of the scikit-learn scorer
that it equals. `truth` is (rows, targets): the right column of each output, or the right numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.voting.batch import Tally
from nearkin.voting.targets import Outputs

UNSEEN = -2
"""The truth of a row whose class no training row has. No vote is ever right about it."""


class RowScore(NamedTuple):
    of_rows: Callable[[Tally, NDArray], NDArray]
    """(tally, truth) -> the (rows, ks) scores."""
    weights: NDArray[np.float64]
    """(rows,) how much each counts in the mean."""

    @property
    def needs_means(self) -> bool:
        return self.of_rows is not _hits


def row_score(name: str, truth: NDArray, weights: NDArray, outputs: Outputs) -> RowScore | None:
    """The quick form of the scorer `name` on these rows, if it has one."""
    if outputs.n_outputs and name == "accuracy":
        return RowScore(_hits, weights)
    if outputs.n_outputs == 1 and truth.min() >= 0:
        if name == "balanced_accuracy":
            totals = np.bincount(truth[:, 0], weights)[truth[:, 0]]
            return RowScore(_hits, weights / np.where(totals > 0, totals, 1))
        if name == "neg_log_loss":
            return RowScore(_log_shares, weights)
    if not outputs.n_outputs:
        if name == "neg_mean_squared_error":
            return RowScore(_negative_squares, weights)
        if name == "neg_mean_absolute_error":
            return RowScore(_negative_errors, weights)
    return None


def _hits(tally: Tally, truth: NDArray) -> NDArray:
    return (tally.winners == truth[:, None, :]).all(axis=2)


def _log_shares(tally: Tally, truth: NDArray) -> NDArray:
    least = np.finfo(np.float64).eps  # where scikit-learn's log_loss clips
    return np.log(tally.means[np.arange(len(truth)), :, truth[:, 0]].clip(least, 1 - least))


def _negative_squares(tally: Tally, truth: NDArray) -> NDArray:
    return -np.square(tally.means - truth[:, None, :]).mean(axis=2)


def _negative_errors(tally: Tally, truth: NDArray) -> NDArray:
    return -np.abs(tally.means - truth[:, None, :]).mean(axis=2)
