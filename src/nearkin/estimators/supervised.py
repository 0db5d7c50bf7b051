"""What all classifiers and regressors share: they hold an electorate, and read its vote."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from nearkin.errors import InputError
from nearkin.estimators import sharding
from nearkin.estimators.base import KNeighborsMixin, NeighborsBase
from nearkin.estimators.checks import read_groups, read_k, read_ks, read_weights
from nearkin.estimators.scoring import EvaluationSet, Scorer
from nearkin.estimators.settings import Setting
from nearkin.search import LeftOut, threads
from nearkin.search.metrics import among
from nearkin.voting import EncodedTargets, LabelledIndex, Shares, Tally, Weighting, enrol


class VotingBase(NeighborsBase):
    """An estimator whose training rows vote. Subclasses say what a target is."""

    ties: str
    weights: Any

    _default_scoring: str
    _y: NDArray
    """(rows, targets) class codes, or numbers."""
    _row_weights: NDArray[np.float64] | None
    """Sample and class weights, multiplied."""
    _groups: NDArray[np.int64] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learn(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> NDArray:
        """Check and keep all that `fit` was given, but for X, which is returned."""
        X = self._start_fit(X)
        n_rows = X.shape[0]
        self._groups = read_groups(groups, n_rows)
        if self._sharded and sharding.is_lazy(y):
            sharding.learn_lazily(self, X, y, sample_weight)
        else:
            self._row_weights = read_weights(sample_weight, n_rows)
            self._learn_targets(y, n_rows)
        return X

    def _enrol(self, X: NDArray, setting: Setting, rows: NDArray | None = None) -> LabelledIndex:
        """The voters among the training rows X, or only among `rows` of them."""
        metric = self._distance(setting)
        if self._sharded:
            return sharding.enrol_shards(self, X, metric, rows)
        ballots = self._encoded_targets()
        if rows is not None:
            X, ballots, metric = X[rows], ballots.take(rows), among(metric, rows)
        return enrol(X, ballots, metric, self.algorithm)

    def _rebuild(self, X: NDArray) -> None:
        with threads.limit(self.n_jobs):
            voters = self._enrol(X, self._setting)
            self._setting, self._index = self._setting.scaled_to(voters), voters

    def _vote_setting(self) -> Setting:
        return self._setting

    def _weighting(self) -> Weighting:
        return self._vote_setting().weighting(self.ties)

    def _left_out(self) -> LeftOut:
        return LeftOut(groups=self._groups)

    def _learn_targets(self, y: ArrayLike, n_rows: int) -> None:
        raise NotImplementedError

    def _encoded_targets(self) -> EncodedTargets:
        raise NotImplementedError

    def _truth(self, y: ArrayLike, n_rows: int) -> NDArray:
        """New targets as the (rows, targets) decisions that would be right."""
        raise NotImplementedError

    @staticmethod
    def _decisions(tally: Tally) -> NDArray:
        """The part of a tally that a prediction needs."""
        raise NotImplementedError

    def _predictions(self, decisions: NDArray) -> NDArray:
        """(rows, targets) decisions in the form of the training targets."""
        raise NotImplementedError

    def _class_weights(self, truth: NDArray) -> Any:
        """What class weights and priors make each row count for, or None if there are none."""
        return None

    def _own_truth(self) -> NDArray:
        """`_truth` of the training targets."""
        return self._y

    def _check_targets(self, n_targets: int) -> None:
        if n_targets != self._y.shape[1]:
            raise InputError(f"y has {n_targets} targets, but the model has {self._y.shape[1]}.")


class VotingAtK(KNeighborsMixin, VotingBase):
    """An estimator whose k nearest rows vote."""

    temperature: float | None

    @property
    def temperature_(self) -> float | None:
        """The temperature of exponential weights, given or taken from the data."""
        return self._vote_setting().temperature

    def training_targets(self) -> NDArray:
        """A copy of the y that was given to `fit`."""
        check_is_fitted(self)
        return self._predictions(self._own_truth().copy())

    @sharding.chunkwise
    def predict(self, X: ArrayLike | None) -> NDArray:
        """Predict each row of X or, if X is None, each training row with itself left out."""
        return self._predictions(self._vote(self._queries(X), None, self._decisions))

    def predict_left_out(self, k: int | None = None, groups: ArrayLike | None = None) -> NDArray:
        """Predict each training row from the others, as if the model were refitted without it.

        Parameters
        ----------
        k : int, optional
            By default `n_neighbors_`.
        groups : array-like of shape (n_rows,), optional
            A row's whole group is left out with it. By default the groups given to `fit`.
        """
        return self._predictions(self._vote(self._without(groups), k, self._decisions))

    def neighbor_shares(self, X: ArrayLike | None) -> Shares:
        """The training rows behind each prediction, with their distances and shares of the vote.

        Returns
        -------
        Shares
            Flat arrays `rows`, `distances` and `shares`; query i owns `starts[i]:starts[i + 1]`.
        """
        queries = self._queries(X)
        with threads.limit(self.n_jobs):
            return self._index.mixed_shares(queries, [(self._k(), self._weighting(), 1.0)])

    def score_ks(
        self,
        X: ArrayLike | None,
        y: ArrayLike,
        ks: Any,
        *,
        scoring: str | Callable | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """Score the vote at each of `ks`, from one search. This changes nothing in the model.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features) or None
            None stands for the training rows, each left out with its group in `groups`.
        y : array-like
        ks : sequence of int
        scoring : str or callable, optional
            A scikit-learn scorer; by default accuracy, or negative squared error.
        groups, sample_weight : array-like of shape (n_rows,), optional
        """
        if X is not None and groups is not None:
            raise InputError("groups are left out of the training rows: give them with X=None.")
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise InputError(f"score_ks takes one scorer or its name, not {scoring!r}.")
        queries = self._without(groups) if X is None else self._queries(X)
        if isinstance(queries, LeftOut):
            rows = self.training_rows()[slice(None) if queries.rows is None else queries.rows]
        else:
            rows = queries
        n = sharding.count_rows(rows)
        exam = EvaluationSet(queries, rows, self._truth(y, n), read_weights(sample_weight, n), y)
        asked = list(ks) if np.iterable(ks) else [ks]
        tried = np.sort(read_ks(asked))
        with threads.limit(self.n_jobs):
            scores = Scorer(self, scoring).scores(self._index, exam, tried, [self._weighting()])
        return next(iter(scores.values()))[0, tried.searchsorted(asked)]

    def _without(self, groups: ArrayLike | None) -> NDArray | LeftOut:
        queries = self._queries(None)
        return queries if groups is None else LeftOut(groups=read_groups(groups, len(self._y)))

    def _vote(
        self, queries: NDArray | LeftOut, k: int | None, read: Callable[[Tally], NDArray]
    ) -> NDArray:
        """What `read` takes from the vote at k, for each query."""
        ks = np.array([self._k() if k is None else read_k(k, "k")])
        with threads.limit(self.n_jobs):
            return self._index.gather(queries, ks, self._weighting(), read)[:, 0]

    def _check_room(self, k: int, most: int) -> None:
        if k > most:
            raise InputError(
                f"k = {k} is too large: only {most} training rows are left to vote when a row, "
                f"group or fold is held out of n_samples = {len(self._y)}."
            )
