"""Sets of classes and intervals of numbers that hold the truth a stated share of the time.

This is conformal prediction. Both keep a nonconformity score of each held-out row's target. A new
row gets every answer that scores no worse than the asked share of those. The promise holds on
average, over new rows that are like the held-out ones. Under time those are forward errors, of
which the recent count for more.
"""

from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, option
from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.protocol import Estimates
from nearkin.storage.fields import require, stored

SPREAD_FLOOR = 0.5
"""This share of the mean spread is added to each, since a few neighbours can agree by chance."""
SKEWED = 0.5
"""A target that is never negative, and has this skewness, is calibrated by its logarithm."""
OFFSETS = (0.03, 0.3, 3.0)
"""What is tried as the c of log(c + y), in medians of the positive targets."""
FADING = 0.7
"""What a block of time counts for, beside the next."""
MOST_GROWTH = 4.0
"""Errors are taken to grow at most so many times over the horizons that were tested."""
DRIFT_DOUBT = 0.35
"""Forward errors come in runs, so they are few witnesses. This share of misses is given up."""


@stored("sets")
class Sets(NamedTuple):
    """Conformal sets, calibrated for each class. A set always holds the predicted class."""

    scores: NDArray[np.float64]
    """(held-out rows,) ascending."""
    classes: NDArray[np.int64] | None = None
    """Those rows' classes. Without them, all classes share one threshold."""
    weights: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, held_out: HeldOut) -> Self:
        truth, weights = held_out.truth, _weights(held_out)
        scores = _nonconformity(held_out.values)[np.arange(len(truth)), truth]
        order = np.lexsort((truth, scores))
        return cls(scores[order], truth[order], None if weights is None else weights[order])

    def check(self) -> None:
        by_row = [each for each in self if each is not None]
        require(sets=all(each.shape == (len(self.scores),) for each in by_row))

    def predict(self, estimates: Estimates, coverage: float, horizons: object) -> NDArray[np.bool_]:
        """(rows, classes) whether each class is in each row's set."""

        def threshold(rows: NDArray | slice) -> float:
            weights = None if self.weights is None else self.weights[rows]
            return _threshold(self.scores[rows], weights, coverage)

        thresholds = np.full(estimates.values.shape[1], np.inf)
        if self.classes is not None:
            order = self.classes.argsort(kind="stable")
            ends = np.bincount(self.classes, minlength=len(thresholds)).cumsum()
            thresholds[:] = [threshold(rows) for rows in np.split(order, ends[:-1])]
            # The classes that have too few rows of their own are calibrated together.
            few = np.isinf(thresholds)
            thresholds[few] = threshold(few[self.classes])
        thresholds[np.isinf(thresholds)] = threshold(slice(None))
        return _nonconformity(estimates.values) <= thresholds


@stored("intervals")
class Intervals(NamedTuple):
    """Conformal intervals: wider where the neighbours disagree, and further past the last row."""

    scores: NDArray[np.float64]
    """(held-out rows,) ascending errors, each in units of its row's `_scale`."""
    floor: float
    weights: NDArray[np.float64] | None = None
    offset: float | None = None
    """If not None, errors are those of log(offset + y), and no end is below 0."""
    growth: float | None = None
    """How fast errors grow with the horizon, or None if they were not measured forward."""

    @classmethod
    def of(cls, held_out: HeldOut, y: NDArray) -> Self:
        """`y` has the targets of all the training rows."""
        if held_out.spread is not None:
            held_out = held_out.take(~np.isnan(held_out.spread))
        deviations = (y - y.mean()) / (y.std() or 1)
        if y.min() < 0 or np.mean(deviations**3) < SKEWED:
            return cls._at(held_out, None)

        def width(intervals: Intervals) -> float:
            ends = intervals.predict(held_out.estimates, 0.9, held_out.horizons)
            return np.sort(np.diff(ends).ravel()).mean()

        return min((cls._at(held_out, c * np.median(y[y > 0])) for c in OFFSETS), key=width)

    @classmethod
    def _at(cls, held_out: HeldOut, offset: float | None) -> Self:
        found, weights, horizons = cls(np.empty(0), 0.0, None, offset), _weights(held_out), None
        truth = found._transformed(held_out.truth)
        errors = np.abs(truth - found._transformed(held_out.values))
        if held_out.kind == "forward":
            horizons = np.asarray(held_out.horizons)
            found = found._replace(floor=1.0, growth=_growth(errors, horizons))
        else:
            spreads = np.sort(found._scale(held_out.estimates, None))
            found = found._replace(floor=float(SPREAD_FLOOR * spreads.mean() or truth.std() or 1))
        scores = errors / found._scale(held_out.estimates, horizons)
        order = scores.argsort()
        weights = None if weights is None else weights[order]
        return found._replace(scores=scores[order], weights=weights)

    def predict(self, estimates: Estimates, coverage: float, horizons: NDArray | None) -> NDArray:
        """(rows, 2) ends. They are infinite if too few rows were held out to promise so much."""
        if self.growth is not None:
            most = (len(self.scores) - 1) / (len(self.scores) + 1)
            coverage = max(coverage, min(most, coverage + DRIFT_DOUBT * (1 - coverage)))
        reach = _threshold(self.scores, self.weights, coverage) * self._scale(estimates, horizons)
        ends = self._transformed(estimates.values)[:, None] + np.column_stack([-reach, reach])
        if self.offset is None:
            return ends
        with np.errstate(over="ignore"):
            return (np.exp(ends) - self.offset).clip(min=0)

    def check(self) -> None:
        by_row = [each for each in (self.scores, self.weights) if each is not None]
        require(intervals=all(each.shape == (len(self.scores),) for each in by_row))

    def _transformed(self, y: NDArray) -> NDArray:
        return y if self.offset is None else np.log(self.offset + y.clip(min=0))

    def _scale(self, estimates: Estimates, horizons: NDArray | None) -> NDArray:
        """Forward errors come from other fits, with other ks, so their spreads say nothing."""
        if self.growth is not None:
            return self.floor + self.growth * np.asarray(horizons)
        spread = np.asarray(estimates.spread)
        if self.offset is not None:
            spread = np.log1p(spread / (self.offset + estimates.values.clip(min=0)))
        return self.floor + spread


def calibrate(held_out: HeldOut, y: NDArray) -> Sets | Intervals:
    return Sets.of(held_out) if held_out.values.ndim == 2 else Intervals.of(held_out, y)


def check_coverage(coverage: float) -> None:
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise InputError(
            f"{option('coverage')} must lie between 0 and 1, such as 0.9, not {coverage!r}."
        )


def _weights(held_out: HeldOut) -> NDArray | None:
    if held_out.kind != "forward" or held_out.groups is None:
        return held_out.weights
    recency = FADING ** (held_out.groups.max() - held_out.groups)
    return recency if held_out.weights is None else recency * held_out.weights


def _growth(errors: NDArray, horizons: NDArray) -> float:
    """The slope of a line through the errors against their horizons, over its height at 0."""
    gaps, longest = horizons - horizons.mean(), horizons.max()
    slope = gaps @ errors / (gaps @ gaps) if gaps.any() else 0.0
    height = errors.mean() - slope * horizons.mean()
    return float(max(slope, 0) / max(height, slope * longest / MOST_GROWTH, 1e-300))


def _nonconformity(probabilities: NDArray) -> NDArray[np.float64]:
    scores = 1.0 - probabilities
    scores[np.arange(len(scores)), probabilities.argmax(axis=1)] = 0
    return scores


def _threshold(scores: NDArray, weights: NDArray | None, coverage: float) -> float:
    """The least of the ascending scores that `coverage` of them keep within, with a new one."""
    check_coverage(coverage)
    counts = np.arange(1.0, len(scores) + 1)
    if weights is not None and weights.any():
        counts = weights.cumsum() / weights.mean()
    # Rounding keeps 0.9 x 10 from becoming a tenth row.
    rank = counts.round(9).searchsorted(round((len(scores) + 1) * float(coverage), 9))
    return scores[rank] if rank < len(scores) else np.inf
