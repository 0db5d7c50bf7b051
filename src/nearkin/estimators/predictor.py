"""The calls of `evaluation.protocol.Predictor`, for every estimator whose k nearest rows vote."""

from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.estimators.base import query
from nearkin.estimators.scoring import ROUNDING
from nearkin.estimators.supervised import VotingAtK
from nearkin.estimators.targets import ClassCodec
from nearkin.evaluation.protocol import Estimates, Queries, Remainder, Selection
from nearkin.evaluation.scores import ONE_SIDED, positive_class, scorer_about
from nearkin.evaluation.shuffle import content_order, sample
from nearkin.search import LeftOut
from nearkin.voting.rules import FIRST_KS, criteria

SCORED_ROWS = 20_000
"""k is chosen and scored on at most this many left-out rows, which fix an accuracy within 0.7%."""
MOST_PROBABILITIES = 1 << 25
"""Nor on more rows than have this many probabilities (256 MB)."""


def scored_rows(X: Any, y: NDArray, n_classes: int) -> NDArray[np.int64]:
    """The rows to hold out, in order: all, or a sample that owes nothing to their order."""
    most = min(SCORED_ROWS, MOST_PROBABILITIES // max(n_classes, 1))
    if len(y) <= most or not (isinstance(X, np.ndarray) and X.dtype.kind == "f"):
        return sample(len(y), most)
    return np.sort(content_order(X, y)[:most])


class VotingPredictor(VotingAtK):
    _n_scored: int | None = None
    """The training rows that fitting left out in turn, if it was told which."""
    _fitted: ClassVar[tuple[str, ...]] = ("_n_scored",)

    @property
    def largest_k_(self) -> int:
        return self._k()

    @property
    def class_factors_(self) -> NDArray[np.float64] | None:
        return getattr(self._codec, "factors", None)

    def as_predictor(self) -> tuple[Self, NDArray[np.int64] | None]:
        """A view that takes bare arrays and has its classes numbered, and the fit's groups."""
        view = copy(self)
        view.__dict__.pop("feature_names_in_", None)
        if isinstance(self._codec, ClassCodec):
            view._codec = replace(self._codec, classes=[np.arange(self._n_classes())])
        else:
            view._codec = replace(self._codec, flat=True)
        return view, self._groups

    def as_queries(self, table: Any, X: NDArray) -> NDArray:
        return X

    def stored_queries(self, rows: NDArray[np.int64]) -> NDArray:
        return np.asarray(self._searched.training_rows(rows))

    def query_features(self, encoded: Any, names: list[str]) -> Any:
        return encoded

    @query
    def nearest_rows(self, queries: Queries, k: int) -> tuple[NDArray, NDArray]:
        return self._index.nearest(queries, k)

    @query
    def estimate(self, queries: Queries, *, spread: bool = False) -> Estimates:
        if spread and not self._n_classes():
            return self._with_spread(queries)
        means = np.asarray(self._vote(queries, None, lambda tally: tally.means))
        return Estimates(means if self._n_classes() else means[:, 0])

    @query
    def estimate_held_out(
        self, groups: NDArray[np.int64] | None, *, spread: bool = False
    ) -> tuple[NDArray[np.int64], Estimates]:
        rows = self._scored_rows()
        return rows, self.estimate(LeftOut(rows, groups), spread=spread)

    @query
    def estimate_nearest(self, queries: Queries) -> NDArray:
        return np.asarray(self._vote(queries, 1, self._codec.decide))[:, 0]

    def vote_steps(self, queries: Queries) -> dict[str, NDArray]:
        return {"vote": self.estimate(queries).values}

    def scaled_features(self, queries: Queries) -> NDArray:
        if isinstance(queries, LeftOut):
            return self.stored_queries(np.asarray(queries.rows))
        return queries

    def describe_selection(self, groups: NDArray[np.int64] | None, scoring: str) -> Selection:
        return self.selection_on(LeftOut(self._scored_rows(), groups), scoring)

    @query
    def selection_on(self, queries: LeftOut, scoring: str) -> Selection:
        """The curve has each of the first ks, and as many more up to a larger k that was given."""
        k, most = self._k(), self._index.most_neighbours(queries)
        near = np.arange(1, min(FIRST_KS, most) + 1)
        far = np.geomspace(near[-1], np.clip(k, near[-1], most), FIRST_KS).round().astype(int)
        ks = np.union1d(near, far)
        scores = self._left_out_curve(ks, queries, scoring)
        best, reason = ks[criteria("plateau", ks, scores).argmax()], f"k = {k} was given."
        reason += f" Of k = 1..{ks[-1]}, the curve favours {best}." * bool(best != k)
        return Selection([reason], scoring, ks.tolist(), scores.tolist())

    def score_curve(self, queries: NDArray, y: NDArray, selection: Selection) -> NDArray:
        return self.score_ks(queries, y, selection.ks, scoring=self._scorer(selection.scoring))

    def _scored_rows(self) -> NDArray[np.int64]:
        rows = self.row_numbers_
        return rows[scored_rows(self.training_rows(), self._y[rows, 0], self._n_classes())]

    def with_rows(self, queries: NDArray, y: NDArray, weights: NDArray | None) -> Self:
        """Unlike `partial_fit`, this keeps a default temperature as it is."""
        twin: Any = copy(self)
        twin._add(queries, y, weights, None)
        return twin

    def of_rows(self, remainder: Remainder) -> Self:
        twin: Any = copy(self)
        for name in ("_y", "_sample_weight", "_groups"):
            if (by_row := getattr(self, name)) is not None:
                setattr(twin, name, by_row[remainder.rows])
        if twin._groups is not None:
            twin._groups = np.unique(twin._groups, return_inverse=True)[1]
        twin.n_samples_fit_ = n = len(remainder.rows)
        twin._codec = twin._weighted(self._codec, np.ones(n, bool))
        twin.__dict__.pop("_heaviest", None)
        twin._rebuild(remainder.queries)
        return twin

    def with_classes(self, places: NDArray[np.int64], n_classes: int) -> Self:
        twin: Any = copy(self)
        twin._y = places[self._y]
        twin._recode(ClassCodec([np.arange(n_classes)]))
        return twin

    def _left_out_curve(self, ks: NDArray, queries: Any, scoring: str) -> NDArray:
        y, given = np.asarray(self._y[queries.rows]), self._sample_weight
        weights = self._codec.weigh(y, None if given is None else np.asarray(given[queries.rows]))
        truth = self._codec.decode(y)
        return self.score_ks(
            queries, truth, ks, scoring=self._scorer(scoring), sample_weight=weights
        )

    def _scorer(self, scoring: str) -> Any:
        return scorer_about(scoring, positive_class(self._y)) if scoring in ONE_SIDED else scoring

    def _is_sampled(self) -> bool:
        return self._n_scored not in (None, self.n_samples_fit_)

    def _with_sample(self, reason: str) -> str:
        """Why k was chosen, and on how many of the rows if not on all."""
        if not self._is_sampled():
            return reason
        return (
            f"{reason} This was judged on a sample of {self._n_scored:,} rows, each left out of "
            f"all {self.n_samples_fit_:,}."
        )

    def _n_classes(self) -> int:
        return len(self._codec.classes[0]) if isinstance(self._codec, ClassCodec) else 0

    def _with_spread(self, queries: Queries) -> Estimates:
        """The vote, and the standard deviation of the targets in it. No tied row is listed."""
        index, ks = self._index.with_moments, np.array([self._k()])
        voted = index.gather(queries, ks, self._weighting(), lambda tally: tally.means[:, 0])
        means, firsts, seconds = np.asarray(voted).T
        variances = seconds - firsts**2
        return Estimates(means, np.sqrt(np.where(variances > ROUNDING * seconds, variances, 0)))
