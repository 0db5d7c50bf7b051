"""The calls of `evaluation.protocol.Predictor`, for every estimator whose k nearest rows vote."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.estimators.base import query
from nearkin.estimators.supervised import VotingAtK
from nearkin.estimators.targets import ClassCodec
from nearkin.evaluation.protocol import Estimates, Queries, Selection
from nearkin.evaluation.scores import ONE_SIDED, positive_class, scorer_about
from nearkin.evaluation.shuffle import sample
from nearkin.search import LeftOut
from nearkin.voting.rules import FIRST_KS, criteria

MOST_PROBABILITIES = 1 << 25
"""Past this many left-out probabilities (256 MB), a seeded sample of the rows is scored."""
SPREAD_ROWS = 4000
"""Rows enough to place an interval's 90% point within a percent."""


class VotingPredictor(VotingAtK):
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

    @query
    def estimate(self, queries: Queries, *, spread: bool = False) -> Estimates:
        means = np.asarray(self._vote(queries, None, lambda tally: tally.means))
        if self._n_classes():
            return Estimates(means)
        return Estimates(means[:, 0], self._spread(queries) if spread else None)

    @query
    def estimate_held_out(
        self, groups: NDArray[np.int64] | None, *, spread: bool = False
    ) -> tuple[NDArray[np.int64], Estimates]:
        most = MOST_PROBABILITIES // max(self._n_classes(), 1)
        rows = self.row_numbers_[sample(self.n_samples_fit_, most)]
        return rows, self.estimate_left_out(LeftOut(rows, groups), spread=spread)

    def estimate_left_out(self, queries: Any, *, spread: bool) -> Estimates:
        """As `estimate`, with the spread of only a sample of the rows."""
        estimates = self.estimate(queries)
        if self._n_classes() or not spread:
            return estimates
        some, spreads = sample(len(queries.rows), SPREAD_ROWS), np.full(len(queries.rows), np.nan)
        spreads[some] = self._spread(LeftOut(queries.rows[some], queries.groups))
        return estimates._replace(spread=spreads)

    @query
    def estimate_nearest(self, queries: Queries) -> NDArray:
        return np.asarray(self._vote(queries, 1, self._codec.decide))[:, 0]

    def vote_steps(self, queries: Queries) -> dict[str, NDArray]:
        return {"vote": self.estimate(queries).values}

    def scaled_features(self, queries: Queries) -> NDArray:
        if isinstance(queries, LeftOut):
            return np.asarray(self._searched.training_rows(queries.rows))
        return queries

    @query
    def describe_selection(self, groups: NDArray[np.int64] | None, scoring: str) -> Selection:
        """The curve has each of the first ks, and as many more up to a larger k that was given."""
        k, most = self._k(), self._index.most_neighbours(LeftOut(groups=groups))
        near = np.arange(1, min(FIRST_KS, most) + 1)
        far = np.geomspace(near[-1], np.clip(k, near[-1], most), FIRST_KS).round().astype(int)
        ks = np.union1d(near, far)
        scores = self._left_out_curve(ks, groups, scoring)
        best, reason = ks[criteria("plateau", ks, scores).argmax()], f"k = {k} was given."
        reason += f" Of k = 1..{ks[-1]}, the curve favours {best}." * bool(best != k)
        return Selection([reason], scoring, ks.tolist(), scores.tolist())

    def score_curve(self, queries: NDArray, y: NDArray, selection: Selection) -> NDArray:
        return self.score_ks(queries, y, selection.ks, scoring=self._scorer(selection.scoring))

    def _left_out_curve(self, ks: NDArray, groups: NDArray | None, scoring: str) -> NDArray:
        y, weights = self.training_targets(), self._row_weights()
        queries: Any = LeftOut(groups=groups)
        return self.score_ks(queries, y, ks, scoring=self._scorer(scoring), sample_weight=weights)

    def _scorer(self, scoring: str) -> Any:
        return scorer_about(scoring, positive_class(self._y)) if scoring in ONE_SIDED else scoring

    def _n_classes(self) -> int:
        return len(self._codec.classes[0]) if isinstance(self._codec, ClassCodec) else 0

    def _spread(self, queries: Any) -> NDArray[np.float64]:
        """The standard deviation of the neighbours' targets, weighted by their shares."""
        starts, rows, _, shares = self.neighbor_shares(queries)
        voted, places = np.unique(rows, return_inverse=True)
        targets = np.asarray(self._y[voted])[places, 0]
        gaps = targets - np.add.reduceat(shares * targets, starts[:-1]).repeat(np.diff(starts))
        return np.sqrt(np.add.reduceat(shares * gaps**2, starts[:-1]))
