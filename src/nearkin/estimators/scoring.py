"""Score every k of one search with any scikit-learn scorer.

A scorer that is a mean over rows is summed as the batches arrive. Any other is shown the pooled
predictions of each k in turn, by a stand-in for the estimator.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from nearkin.errors import InputError
from nearkin.estimators.settings import most_demanding
from nearkin.evaluation.scores import Replay, mean_and_error
from nearkin.search import LeftOut
from nearkin.voting import (
    LabelledIndex,
    NeighbourBatch,
    Outputs,
    Tally,
    Weighting,
    nudge,
    tallies,
    vote,
)
from nearkin.voting.scores import RowScore, row_score

POOL_CELLS = 1 << 25
"""The most predictions pooled at once (256 MB). Longer lists of ks take several searches."""
RESAMPLES = 50
"""Bootstrap samples for the standard error of a pooled score, which they give to about a tenth."""
ROUNDING = 1e-12
"""How far, relatively, the order of its terms moves a sum of thousands of votes."""


class EvaluationSet(NamedTuple):
    """Rows to predict, with their answers."""

    queries: NDArray | LeftOut
    X: NDArray
    truth: NDArray
    """(rows, targets) the encoded targets."""
    weights: NDArray[np.float64] | None
    y: Any
    """The answers as a scorer expects them."""

    def take(self, rows: NDArray) -> "EvaluationSet":
        """Some of these rows, as new queries."""
        X, weights = self.X[rows], None if self.weights is None else self.weights[rows]
        return EvaluationSet(X, X, self.truth[rows], weights, np.asarray(self.y)[rows])


class Scorer:
    """Scores an estimator's vote by `scoring`: one scorer, or a list or mapping of several."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        self._estimator = estimator
        scoring = estimator._codec.default_scoring if scoring is None else scoring
        if isinstance(scoring, str) or callable(scoring):
            self.scorers = {"score": scoring}
        elif isinstance(scoring, Mapping) and scoring:
            self.scorers = dict(scoring)
        elif np.iterable(scoring) and scoring and all(isinstance(name, str) for name in scoring):
            names = sorted(scoring) if isinstance(scoring, set) else scoring
            self.scorers = {name: name for name in names}
        else:
            raise InputError(
                f"scoring must be a scorer, its name, or a list or dict of them, not {scoring!r}."
            )

    def scores(
        self,
        index: LabelledIndex,
        held_out: EvaluationSet,
        ks: NDArray[np.int64],
        weightings: list[Weighting],
    ) -> dict[str, NDArray[np.float64]]:
        """Each scorer's (weightings, ks) scores, for ascending `ks`."""
        quick, pooled = self._quick_and_pooled(index, held_out)
        outputs, passes, done, with_means = index.outputs, [], 0, bool(pooled)
        while done < len(ks):
            columns = outputs.width if with_means else outputs.n_outputs
            cells = len(held_out.truth) * len(weightings) * columns
            some = ks[done : done + max(1, POOL_CELLS // cells)] if pooled else ks
            scores, wanted = self._one_search(
                index, held_out, some, weightings, quick, pooled, with_means
            )
            passes.append(scores)
            # Scorers that ask only for classes let the other ks share one search, however many
            # classes there are.
            done, with_means = done + len(some), wanted or not outputs.n_outputs
        names = sorted(passes[0], key=lambda name: [*self.scorers, name].index(name))
        return {name: np.hstack([scores[name] for scores in passes]) for name in names}

    def standard_error(
        self, index: LabelledIndex, held_out: EvaluationSet, k: int, weighting: Weighting, name: str
    ) -> float:
        """How far the score `name` at k would move on another sample of rows, or of groups."""
        quick, pooled = self._quick_and_pooled(index, held_out)
        tally = vote(index, held_out.queries, k, weighting)
        groups = held_out.queries.groups if isinstance(held_out.queries, LeftOut) else None
        if name in quick:
            values, weights = quick[name].of_rows(tally, held_out.truth)[:, 0], quick[name].weights
            return mean_and_error(values, weights, groups)[1]

        # Units are numbered by their content, so that the order of the rows does not matter.
        order = np.lexsort([*tally.means[:, 0].T.round(9), *held_out.truth.T])
        units = order.argsort() if groups is None else groups
        n_units, random = units.max() + 1, np.random.default_rng(0)
        scores = []
        for _ in range(RESAMPLES):
            drawn = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)
            rows = np.arange(len(units)).repeat(drawn[units])
            sample = held_out.take(rows)._replace(queries=held_out.queries)
            counted = Tally(tally.means[rows], tally.winners[rows])
            replay = _Counted(self._estimator, index, sample, k, weighting, counted)
            # A sample may miss a rare class, at which some scorers warn and others refuse.
            with warnings.catch_warnings(action="ignore"), suppress(ValueError):
                scores.append(_call_scorers(pooled, replay, sample)[name])
        if np.isfinite(scores).sum() < 2:
            raise InputError(
                "The score has no standard error, because resamples of the rows miss the rarest "
                "classes. Use another rule than one_se, or another scorer."
            )
        return float(np.nanstd(scores, ddof=1))

    def _quick_and_pooled(
        self, index: LabelledIndex, held_out: EvaluationSet
    ) -> tuple[dict[str, RowScore], dict[str, Callable]]:
        """The scorers that are means over rows, and the others."""
        weights = np.ones(len(held_out.truth)) if held_out.weights is None else held_out.weights
        if not weights.any():
            raise InputError(
                "Every held-out row of a split has a weight of zero: none can be scored."
            )
        quick, pooled = {}, {}
        for name, scorer in self.scorers.items():
            if score := row_score(scorer, held_out.truth, weights, index.outputs):
                quick[name] = score
            else:
                from sklearn.metrics import get_scorer

                pooled[name] = get_scorer(scorer)
        return quick, pooled

    def _one_search(
        self,
        index: LabelledIndex,
        held_out: EvaluationSet,
        ks: NDArray[np.int64],
        weightings: list[Weighting],
        quick: dict[str, RowScore],
        pooled: dict[str, Callable],
        with_means: bool,
    ) -> tuple[dict[str, NDArray[np.float64]], bool]:
        """The scores, and whether any pooled scorer wanted probabilities."""
        outputs, shape = index.outputs, (len(weightings), len(ks))
        n_pooled = len(held_out.truth) if pooled else 0
        means = np.empty((*shape, n_pooled, outputs.width if with_means else 0))
        winners = np.empty((*shape, n_pooled, outputs.n_outputs), np.int64)
        count_means = with_means or any(score.needs_means for score in quick.values())

        def score_batch(batch: NeighbourBatch) -> NDArray:
            sums = np.zeros((len(quick), *shape))
            for i, weighting in enumerate(weightings):
                for rows, tally in tallies(batch, ks, weighting, count_means):
                    for score, total in zip(quick.values(), sums, strict=True):
                        values = score.of_rows(tally, held_out.truth[rows])
                        total[i] += np.einsum("r,rk->k", score.weights[rows], values)
                    if with_means:
                        means[i][:, rows] = tally.means.swapaxes(0, 1)
                    if pooled:
                        winners[i][:, rows] = tally.winners.swapaxes(0, 1)
            return sums

        sums = sum(
            index.batches(held_out.queries, int(ks[-1]), most_demanding(weightings), score_batch),
            np.zeros(1),
        )
        scores: dict[str, NDArray] = defaultdict(lambda: np.empty(shape))
        for (name, score), total in zip(quick.items(), sums, strict=True):
            scores[name] = total / score.weights.sum()
        wanted = False
        for i, j in np.ndindex(shape) if pooled else ():
            tally = Tally(means[i, j, :, None], winners[i, j, :, None])
            replay = _Counted(self._estimator, index, held_out, int(ks[j]), weightings[i], tally)
            for name, value in _call_scorers(pooled, replay, held_out).items():
                scores[name][i, j] = value
            wanted |= replay.gave_probabilities
        return scores, wanted


class _Counted(Replay):
    """What a scorer sees: the estimator at one k, whose held-out vote is already counted."""

    gave_probabilities = False

    def __init__(
        self,
        estimator: Any,
        index: LabelledIndex,
        held_out: EvaluationSet,
        k: int,
        weighting: Weighting,
        tally: Tally,
    ) -> None:
        classes = getattr(estimator, "classes_", None)
        super().__init__(self._predict, None if classes is None else self._probabilities, classes)
        self.n_neighbors, self.weights = k, weighting.weights
        self._codec, self._index, self._held_out = estimator._codec, index, held_out
        self._weighting, self._counted = weighting, tally

    def _predict(self, X: Any) -> NDArray:
        return self._codec.decode(self._codec.decide(self._tally(X))[:, 0])

    def _probabilities(self, X: Any) -> Any:
        self.gave_probabilities = True
        if not self._counted.means.size:
            self._counted = vote(
                self._index, self._held_out.queries, self.n_neighbors, self._weighting
            )
        shares = _levelled(self._tally(X), self._index.outputs, self._weighting.fair)
        return self._codec.split(shares)

    def _tally(self, X: Any) -> Tally:
        if X is self._held_out.X or _same_rows(X, self._held_out.X):
            return self._counted
        if isinstance(self._held_out.queries, LeftOut):
            raise InputError(
                "When rows are left out one by one, a scorer must predict the whole X that it is "
                "given. Select from the predictions instead, or pass a splitter as cv."
            )
        rows = X if issparse(X) else np.asarray(X)
        return vote(self._index, rows, self.n_neighbors, self._weighting)


def _levelled(tally: Tally, outputs: Outputs, fair: bool) -> NDArray[np.float64]:
    """(rows, columns) shares at one k, with those of a column that differ by rounding made equal.

    Weighted sums round by the order of the rows. A score that ranks, such as AUC, would take that
    for a difference between two votes.
    """
    shares = tally.means[:, 0].copy()
    for column in shares.T:
        order = column.argsort()
        rising = column[order]
        apart = np.diff(rising, prepend=-1.0) > ROUNDING * rising
        column[order] = rising[apart][apart.cumsum() - 1]
    for output, winners in enumerate(tally.winners[:, 0].T if fair else ()):  # lift them again
        columns = np.flatnonzero(outputs.output_of == output)
        nudge(shares[:, columns[0] : columns[-1] + 1], columns == winners[:, None])
    return shares


def _same_rows(X: Any, rows: Any) -> bool:
    if issparse(X) or issparse(rows):
        return np.shape(X) == rows.shape and not (rows != X).sum()
    return np.array_equal(X, rows, equal_nan=rows.dtype.kind == "f")


def _call_scorers(
    scorers: dict[str, Callable], replay: _Counted, held_out: EvaluationSet
) -> dict[str, float]:
    """Each scorer's score. A callable may return several, by name."""
    scores: dict[str, float] = {}
    for name, scorer in scorers.items():
        try:
            score = _weighted_call(scorer, replay, held_out)
        except ValueError as error:  # as when it takes a logarithm, and the target is negative
            raise InputError(f"The scorer {name!r} cannot score this target: {error}") from error
        scores.update(score if isinstance(score, Mapping) else {name: score})
    return scores


def _weighted_call(scorer: Callable, replay: _Counted, held_out: EvaluationSet) -> Any:
    if held_out.weights is not None:
        try:
            return scorer(replay, held_out.X, held_out.y, sample_weight=held_out.weights)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            message = (
                f"The scorer {scorer!r} takes no sample_weight, so it counts all rows equally."
            )
            warnings.warn(message, stacklevel=2)
    return scorer(replay, held_out.X, held_out.y)
