"""Three rules that pick k from a curve of scores, where higher is better."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.search import TIE
from nearkin.storage.fields import stored

RULES = ("plateau", "min", "one_se")

FIRST_KS = 30
"""With no ks given, 1..30 are tried first: the usual grid, and enough for most tables."""
MOST_KS = 1000
"""Nor are more than these tried: past them a vote is close to the table's average."""


@stored("choice")
class Choice(NamedTuple):
    """The chosen k, with the curve that it was read from."""

    k: int
    rule: str
    scoring: str
    ks: NDArray[np.int64]
    scores: NDArray[np.float64]
    capped: bool = False
    """Whether the range of ks could grow no further while the choice was in its upper half."""
    odd: bool = False
    """Whether even ks were passed over, because two classes have equal votes."""

    @property
    def score(self) -> float:
        return float(self.scores[self.ks.searchsorted(self.k)])

    @property
    def reason(self) -> str:
        """Why this k, in a sentence or two."""
        k, tried = self.k, f"k = {self.ks[0]}..{self.ks[-1]}"
        if len(self.ks) == 1:
            return f"k = {k} is the only value tried."
        reason = {
            "plateau": f"k = {k} starts the best plateau of {tried}: its worst score from {k} to "
            f"{min(2 * k + 1, self.ks[-1])} is the highest.",
            "min": f"k = {k} scores best of {tried}.",
            "one_se": f"k = {k} is the largest of {tried} within one standard error of the best.",
        }[self.rule]
        if self.rule == "plateau" and k == self.ks[-1]:
            reason = f"k = {k}, the largest tried, scores above every plateau of {tried}."
        if self.odd:
            reason += " With two classes, an even k gives way to the odd ones beside it."
        if self.capped:
            reason += (
                f" The range stopped at its cap of {self.ks[-1]}, as it does when the target is"
                " noisy or the rows are few."
            )
        return reason


def cap_of(n_rows: int) -> int:
    """The largest k worth trying unasked."""
    return min(int(4 * np.sqrt(n_rows)), MOST_KS)


def criteria(rule: str, ks: NDArray[np.int64], scores: NDArray) -> NDArray:
    """What `rule` maximises over the ascending `ks`. `one_se` starts from the best score."""
    if rule != "plateau":
        return scores
    stops = ks.searchsorted(2 * ks + 1, side="right")
    windows = np.stack([np.arange(len(ks)), stops], axis=1).ravel()
    return np.minimum.reduceat(np.append(scores, np.inf), windows)[::2]


def odd_ones(ks: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which ks to pick from when two classes vote equally: no even k beside an odd one."""
    beside = np.diff(ks) == 1
    return (ks % 2 == 1) | ~(np.append(beside, False) | np.append(False, beside))


def as_good_as(values: NDArray, threshold: float) -> NDArray[np.bool_]:
    """Where values reach the threshold. Sums differ in their last bits with the rows' order."""
    return values >= threshold - TIE * abs(threshold)
