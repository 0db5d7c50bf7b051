"""The models that vote among the encoded rows as they are: the plain one and the Bayesian."""

import warnings
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from nearkin import auto
from nearkin.errors import InputError
from nearkin.estimators import (
    BayesianKNeighborsClassifier,
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
    state,
)
from nearkin.model.options import Options
from nearkin.model.training import Holdout, Training
from nearkin.model.voters.base import Account, Held, Voter
from nearkin.search import LeftOut
from nearkin.storage.archive import Arrays, Facts
from nearkin.tables import Table, TableEncoder

# Past this many left-out probabilities (256 MB), a seeded sample of the rows is scored.
MOST_PROBABILITIES = 1 << 25

# Rows enough to place an interval's 90% point within a percent.
SPREAD_ROWS = 4000

# The curve beside a k that the user gave has each k up to here, and this many more beyond.
CURVE_KS = 30


class Plain(Voter):
    """One vote of k neighbours, where k is given or read from the held-out curve."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls(cls._learn(training), training.encoder, training.y, training.n_classes)

    @classmethod
    def from_state(cls, facts: Facts, arrays: Arrays, y: NDArray, n_classes: int) -> Self:
        encoder = TableEncoder.from_state(facts["encoder"], {})
        estimator = state.from_state(facts["estimator"], arrays)
        if estimator.n_features_in_ != len(encoder.sources_):
            raise InputError("its columns do not match its rows")
        return cls(estimator, encoder, y, n_classes)

    def to_state(self) -> tuple[Facts, Arrays]:
        facts, arrays = state.to_state(self.estimator)
        return {"encoder": self.encoder.to_state()[0], "estimator": facts}, arrays

    @cached_property
    def span(self) -> auto.NoveltyDetector:
        return auto.NoveltyDetector.of(self.estimator.training_rows(), self.encoder.sources_)

    def inputs(self, table: Table) -> NDArray:
        return self.encoder.transform(table)

    def left_out(self, training: Training, holdout: Holdout) -> Held:
        rows = sample(len(self.y), MOST_PROBABILITIES // max(self.n_classes, 1))
        values = self.values(LeftOut(rows, holdout.groups))
        if self.n_classes or holdout is not training.plan[0]:
            return Held(rows, values)
        return Held(rows, values, self.sampled_spread(rows, holdout.groups))

    def sampled_spread(self, rows: NDArray, groups: Any) -> NDArray[np.float64]:
        """`Held.spread` of these rows, each left out with its group."""
        some, spread = sample(len(rows), SPREAD_ROWS), np.full(len(rows), np.nan)
        spread[some] = self._spread(LeftOut(rows[some], groups))
        return spread

    def account(self, training: Training) -> Account:
        k = training.options.k
        if k is None:
            choice = self.estimator.choice_
            reason = choice.reason
        else:
            top = min(max(CURVE_KS, k), training.most_neighbours(training.plan[0]))
            near = np.arange(1, min(CURVE_KS, top) + 1)
            far = np.geomspace(near[-1], top, CURVE_KS).round().astype(int)
            choice = _choose_k(training, np.union1d(near, far)).choice_
            reason = f"k = {k} was given."
            reason += f" Of k = 1..{top}, the curve favours {choice.k}." * (choice.k != k)
        return Account([reason], choice.scoring, choice.ks.tolist(), choice.scores.tolist())

    def curve(self, inputs: Any, y: NDArray, account: Account) -> NDArray[np.float64]:
        return self.estimator.score_ks(inputs, y, account.ks, scoring=account.scoring)

    def explain(self, inputs: Any) -> list[auto.Explanation]:
        shares, values = self.estimator.neighbor_shares(inputs), self.values(inputs)
        return auto.explain_vote(
            shares,
            self.y,
            self._steps(shares, values),
            values.argmax(axis=1) if self.n_classes else values,
            inputs,
            self.estimator.training_rows(),
            self.encoder.sources_,
            self._names(),
        )

    def intervals(self, inputs: Any, values: NDArray, held: Held, coverage: float) -> NDArray:
        spread = np.asarray(held.spread)
        some = ~np.isnan(spread)
        errors = auto.Intervals.of(self.y[held.rows[some]], held.values[some], spread[some])
        return errors.predict(values, np.asarray(self._spread(inputs)), coverage)

    @staticmethod
    def _learn(training: Training) -> Any:
        options = training.options
        if options.k is None:
            return _choose_k(training, None)
        return at_k(options, options.k).fit(training.X, training.y)

    def _steps(self, shares: Any, values: NDArray) -> dict[str, NDArray]:
        return {"vote": values}

    def _spread(self, inputs: Any) -> NDArray[np.float64] | None:
        if self.n_classes:
            return None
        return auto.spread(self.estimator.neighbor_shares(inputs), self.y)


class Bayes(Plain):
    """The softmax vote, averaged over the posterior of k and beta."""

    @property
    def largest_k(self) -> int:
        return self.estimator.ks_[-1]

    def account(self, training: Training) -> Account:
        model, scoring = self.estimator, str(training.options.scoring)
        k, ks = model.n_neighbors_, model.ks_
        reason = f"k = {k} is the most probable of k = 1..{ks[-1]}. Predictions average over all."
        if training.options.k is not None:
            reason = f"k = {k} was given. The softmax's beta, about {model.beta_:.3g}, is inferred."
        scores = model.score_ks(None, self.y, ks, scoring=scoring)
        return Account([reason], scoring, ks.tolist(), scores.tolist())

    @staticmethod
    def _learn(training: Training) -> Any:
        options = training.options
        estimator = BayesianKNeighborsClassifier(options.k, **options.of_the_vote())
        return estimator.fit(training.X, training.y, groups=training.plan[0].groups)

    def _steps(self, shares: Any, values: NDArray) -> dict[str, NDArray]:
        vote = np.zeros(values.shape)
        owners = np.arange(len(values)).repeat(np.diff(shares.starts))
        np.add.at(vote, (owners, self.y[shares.rows]), shares.shares)
        return {"vote": vote, "softmax": values}


def at_k(options: Options, k: int) -> Any:
    """The estimator of these options at a given k."""
    kind = KNeighborsClassifier if options.task == "class" else KNeighborsRegressor
    return kind(k, **options.of_the_vote())


def chooser(options: Options, ks: NDArray | None = None, cv: Any = None) -> Any:
    """The estimator of these options that chooses k."""
    kind = KNeighborsClassifierCV if options.task == "class" else KNeighborsRegressorCV
    return kind(ks, cv=cv, scoring=options.scoring, **options.of_the_vote())


def _choose_k(training: Training, ks: NDArray | None) -> Any:
    options, holdout = training.options, training.plan[0]
    if holdout.folds:
        # A scorer such as ROC AUC is undefined on a block of time that lacks a class. The blocks
        # are then left out in turn, and scored together.
        quiet = warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)
        with suppress(ValueError), quiet:
            return chooser(options, ks, holdout.folds).fit(training.X, training.y)
    return chooser(options, ks).fit(training.X, training.y, groups=holdout.groups)


def sample(n: int, most: int) -> NDArray[np.int64]:
    """The ascending numbers of `most` rows out of n, or of all: the same ones every time."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))
