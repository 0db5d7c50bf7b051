"""The automatic model on encoded rows: a blend of votes, and what its held-out rows showed."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin import blas
from nearkin.auto import updates
from nearkin.auto.blanks import BlankMarks
from nearkin.auto.blend import Blend, Option, Part
from nearkin.auto.calibration import Calibration
from nearkin.auto.effects import Effects
from nearkin.auto.examples import Examples
from nearkin.auto.scaling import RankScaler
from nearkin.auto.selection import choose
from nearkin.estimators.weights import class_factors
from nearkin.evaluation.explanation import ranked
from nearkin.evaluation.protocol import Estimates, Queries, Remainder, Selection
from nearkin.evaluation.scores import row_weights
from nearkin.evaluation.shuffle import content_order, feature_order
from nearkin.evaluation.validation import Validation, check_k
from nearkin.search import Index, LeftOut, Metric, Visitors
from nearkin.storage.fields import require, stored
from nearkin.tables import Features, Table
from nearkin.voting import Shares


@stored("auto_predictor")
@dataclass(eq=False)
class AutoPredictor:
    """A `Predictor`. Its blend holds the rows that vote in content order: i is row `order[i]`."""

    blend: Blend
    order: NDArray[np.int64]
    n_samples_fit_: int
    chosen: Selection
    calibration: Calibration | None = None
    class_factors_: NDArray[np.float64] | None = None
    centre: float = 0.0
    unit: float = 1.0
    """A number is learned as (number - centre) / unit."""
    silent: NDArray | None = None
    """The encoded rows of weight 0, in training order."""
    marks: BlankMarks = field(default_factory=BlankMarks)
    effects: Effects = field(default_factory=Effects)
    heaviest: float | None = None
    """The weight that those of the examples are relative to. By default the greatest factor."""
    _cross_fitted: Any = field(default=None, init=False, repr=False)
    """The groups of the fit, the rows that it held out, and their answers."""

    @classmethod
    def fit(cls, validation: Validation, k: int | None = None, class_weight: Any = None) -> Self:
        """`class_weight` is "balanced", or a mapping from class numbers."""
        data, groups = validation.data, validation.honest.groups
        y, weights, factors, centre, unit = data.y, data.weights, None, 0.0, 1.0
        if not data.n_classes:
            # A power of two about the standard deviation: dividing by it and back loses nothing.
            ascending = np.sort(y)
            centre, unit = ascending[len(y) // 2], math.ldexp(1, math.frexp(ascending.std())[1])
            y = (y - centre) / unit
        elif class_weight is not None:
            factors = class_factors(np.arange(data.n_classes), y, weights, class_weight)
            weights = factors[y] * (1 if weights is None else weights)
        heaviest = 1.0 if weights is None else float(weights.max())
        weights = weights / heaviest if weights is not None and np.ptp(weights) else None

        examples = Examples(np.empty((len(y), 0)), y, data.n_classes, weights, groups)
        order = content_order(data.X, *(a for a in (weights, groups) if a is not None), y)
        votes = examples.weights() > 0
        order = order[votes[order]]
        examples = examples.take(order)
        check_k(k or 1, len(order), examples.most_neighbours())
        with blas.one_thread():
            effects, X = Effects.fit(data, examples, order)
        marks, names = BlankMarks.of(data), [plan.name for plan in data.encoder.columns_]
        X = marks.appended(X, data.table)
        features = marks.described(effects.described(data.encoder.features_), names)
        examples = examples._replace(X=X[order])
        columns = feature_order(examples.X, examples.y, np.array(names)[features.sources])
        with blas.one_thread():
            scaler = RankScaler.of(examples.X, features)
            choice = choose(examples, scaler, features, columns, k)
            blend = Blend(choice.parts, examples._replace(folds=choice.folds), scaler)

        held_out, calibration = examples.take(choice.held_out), None
        scoring = "neg_mean_squared_error"
        if data.n_classes:
            sizes = np.bincount(examples.y, examples.weights(), examples.n_classes)
            priors = sizes / sizes.sum()
            calibration = Calibration.of(choice.answers, held_out.y, held_out.weights(), priors)
            scoring = "balanced_accuracy" if isinstance(class_weight, str) else "accuracy"
        chosen = Selection(
            [_in_words(part) for part in choice.parts],
            scoring,
            choice.ks.tolist(),
            _scores(choice.votes, held_out.y, scoring, unit).tolist(),
            ranked(choice.importances, features.sources, names),
        )
        silent = None if votes.all() else X[~votes]
        self = cls(blend, order, len(data), chosen, calibration, factors, centre, unit, silent)
        self.marks, self.effects, self.heaviest = marks, effects, heaviest
        self._cross_fitted = groups, order[choice.held_out], choice.answers
        return self

    @property
    def n_neighbors_(self) -> int:
        """The middle k of the blend, by share of the vote."""
        ks = [option.k for part in self.blend.parts for option in part.options]
        shares = [share for part in self.blend.parts for share in part.shares]
        return int(np.quantile(ks, 0.5, weights=shares, method="inverted_cdf"))

    @property
    def largest_k_(self) -> int:
        return max(option.k for part in self.blend.parts for option in part.options)

    def as_queries(self, table: Table, X: NDArray) -> NDArray:
        return self.marks.appended(self.effects.applied(X, table), table)

    def stored_queries(self, rows: NDArray[np.int64]) -> NDArray:
        X = self.blend.examples.X
        return (X if self.silent is None else np.r_[X, self.silent])[self._places()[rows]]

    def query_features(self, encoded: Features, names: list[str]) -> Features:
        return self.marks.described(self.effects.described(encoded), names)

    def estimate(self, queries: Queries, *, spread: bool = False) -> Estimates:
        return self._estimates(self.blend.answer(self._reordered(queries)))

    def estimate_held_out(
        self, groups: NDArray[np.int64] | None, *, spread: bool = False
    ) -> tuple[NDArray[np.int64], Estimates]:
        """Under other groups than the fit's, the spaces have seen the rows and flatter a little."""
        own, rows, answers = self._cross_fitted
        if groups is own:
            return np.sort(rows), self._estimates(answers[rows.argsort()])
        return np.sort(rows), self.estimate(LeftOut(np.sort(rows), groups))

    def estimate_nearest(self, queries: Queries) -> NDArray:
        examples, scaler = self.blend.examples, self.blend.scaler
        queries = self._reordered(queries)
        if isinstance(queries, Visitors):
            queries = Visitors(X=scaler.apply(queries.X), own=queries.own, groups=queries.groups)
        elif not isinstance(queries, LeftOut):
            queries = scaler.apply(queries)
        y = examples.y[Index(scaler.apply(examples.X), Metric.named()).nearest(queries, 1)[1][:, 0]]
        return y if examples.n_classes else y * self.unit + self.centre

    def neighbor_shares(self, queries: Queries) -> Shares:
        starts, rows, distances, shares = self.blend.shares(self._reordered(queries))
        rows = self.order[rows]
        order = np.lexsort((rows, distances, np.arange(len(starts) - 1).repeat(np.diff(starts))))
        return Shares(starts, rows[order], distances[order], shares[order])

    def nearest_rows(self, queries: Queries, k: int) -> tuple[NDArray, NDArray]:
        main = self.blend.indexes[0]
        distances, rows = main.labelled.nearest(main.placed(self._reordered(queries)), k)
        return distances, self.order[rows]

    def vote_steps(self, queries: Queries) -> dict[str, NDArray]:
        queries = self._reordered(queries)
        answers = self.blend.answer(queries)
        steps = {"vote": self.blend.answer(queries, trends=False)}
        if self.blend.has_trend:
            steps["local trend"] = answers
        if self.calibration is None:
            return {name: self._estimates(values).values for name, values in steps.items()}
        return steps | {"calibration": self.calibration.apply(answers)}

    def scaled_features(self, queries: Queries) -> NDArray:
        X = (
            self.stored_queries(np.asarray(queries.rows))
            if isinstance(queries, LeftOut)
            else queries
        )
        return self.effects.by_column(self.marks.dropped(self.blend.scaler.apply(X)))

    def training_rows(self) -> NDArray:
        return self.effects.by_column(self.marks.dropped(self.blend.examples.X))[
            self.order.argsort()
        ]

    def describe_selection(self, groups: NDArray[np.int64] | None, scoring: str) -> Selection:
        return self.chosen

    def score_curve(
        self, queries: NDArray, y: NDArray, selection: Selection
    ) -> NDArray[np.float64]:
        votes = self.blend.indexes[0].ask(queries, [Option(k) for k in selection.ks])
        y = y if self.calibration else (y - self.centre) / self.unit
        return _scores(votes, y, selection.scoring, self.unit)

    def with_rows(self, queries: NDArray, y: NDArray, weights: NDArray | None) -> "AutoPredictor":
        return updates.with_rows(self, queries, y, weights)

    def of_rows(self, remainder: Remainder) -> "AutoPredictor":
        return updates.of_rows(self, remainder)

    def with_classes(self, places: NDArray[np.int64], n_classes: int) -> "AutoPredictor":
        return updates.with_classes(self, places, n_classes)

    def check(self) -> None:
        voting, n_silent = np.unique(self.order), 0 if self.silent is None else len(self.silent)
        require(rows=len(voting) == len(self.blend.examples.y) == self.n_samples_fit_ - n_silent)
        require(order=0 <= voting[0] <= voting[-1] < self.n_samples_fit_)

    def _estimates(self, answers: NDArray) -> Estimates:
        if self.calibration:
            return Estimates(self.calibration.apply(answers))
        spread = np.sqrt(answers[:, 1]) * self.unit
        return Estimates(answers[:, 0] * self.unit + self.centre, spread)

    def _places(self) -> NDArray[np.int64]:
        """Where each training row is in the blend. The rows of weight 0 count on from its end."""
        silent = np.setdiff1d(np.arange(self.n_samples_fit_), self.order, assume_unique=True)
        places = np.empty(self.n_samples_fit_, np.int64)
        places[np.r_[self.order, silent]] = np.arange(self.n_samples_fit_)
        return places

    def _reordered(self, queries: Queries) -> Any:
        """Queries that speak of training rows, in the blend's numbering."""
        if not isinstance(queries, LeftOut):
            return queries
        if not isinstance(queries, Visitors):
            rows, groups = np.asarray(queries.rows), queries.groups
            if (places := self._places()[rows]).max() < len(self.order):
                return LeftOut(places, None if groups is None else groups[self.order])
            groups = np.arange(self.n_samples_fit_) if groups is None else groups
            queries = Visitors(X=self.stored_queries(rows), own=groups[rows], groups=groups)
        return Visitors(X=queries.X, own=queries.own, groups=queries.groups[self.order])


def _scores(votes: NDArray, y: NDArray, scoring: str, unit: float) -> NDArray[np.float64]:
    """(ks,) the scorer's value on (rows, ks, columns) answers."""
    if scoring == "neg_mean_squared_error":
        return -((votes[..., 0] - y[:, None]) ** 2).mean(axis=0) * unit * unit
    weights = row_weights(y, balanced=scoring == "balanced_accuracy")
    return np.average(votes.argmax(axis=2) == y[:, None], axis=0, weights=weights)


def _in_words(part: Part) -> str:
    low, high = (end(option.k for option in part.options) for end in (min, max))
    ks = low if low == high else f"{low} to {high}"
    trend = ", with a local trend" if any(option.noise for option in part.options) else ""
    return f"{sum(part.shares):.0%} of the vote: {part.space.description} (k = {ks}{trend})"
