"""What all classifiers and regressors share: they hold a labelled index, and read its vote."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.errors import InputError
from nearkin.estimators import sharding
from nearkin.estimators.base import KNeighborsMixin, NeighborsBase, query
from nearkin.estimators.checks import (
    check_others,
    label_array,
    read_groups,
    read_k,
    read_ks,
    read_weights,
)
from nearkin.estimators.scoring import EvaluationSet, Scorer
from nearkin.estimators.settings import Setting
from nearkin.estimators.targets import Codec
from nearkin.search import Index, LeftOut, threads
from nearkin.storage.fields import require
from nearkin.voting import EncodedTargets, LabelledIndex, Shares, Tally, Weighting


class VotingBase(NeighborsBase):
    """An estimator whose training rows vote. Subclasses say what a target is."""

    ties: str
    weights: Any

    _codec: Codec
    _y: NDArray
    """(rows, targets) the encoded targets."""
    _sample_weight: NDArray[np.float64] | None
    _groups: NDArray[np.int64] | None
    _fitted: ClassVar[tuple[str, ...]] = ("_codec", "_y", "_sample_weight", "_groups")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learn(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> NDArray:
        """Check and keep all that `fit` was given, but for X, which is returned."""
        rows, y, sample_weight, groups = self._start_fit(X, y, sample_weight, groups)
        n_rows = rows.shape[0]
        self.__dict__.pop("_heaviest", None)
        self._groups = read_groups(groups, n_rows)
        if self._sharded and sharding.is_lazy(y):
            learned = sharding.cluster().learn_targets(self._learn_codec, y, sample_weight)
            self._codec, self._y, self._sample_weight = learned
        else:
            self._sample_weight = read_weights(sample_weight, n_rows)
            self._codec, self._y = self._learn_codec(y, n_rows, self._sample_weight)
        return rows

    def _learn_codec(
        self, y: ArrayLike, n_rows: int, sample_weight: NDArray | None
    ) -> tuple[Codec, NDArray]:
        """The codec of y, and y encoded."""
        raise NotImplementedError

    def _check_fitted(self, n_rows: int) -> None:
        n, groups = n_rows, self._groups
        read_weights(self._sample_weight, n)
        require(
            targets=len(self._y) == n and self._codec.holds(self._y),
            groups=groups is None
            or (groups.shape == (n,) and 0 <= groups.min() <= groups.max() < n),
        )

    def _row_weights(self) -> NDArray[np.float64] | None:
        """Sample and class weights, multiplied."""
        return sharding.by_rows(self._codec.weigh, self._y, self._sample_weight)

    def _targets(self, kept: NDArray[np.bool_] | None = None) -> EncodedTargets:
        """Those of every row number. A row that was not `kept` has no weight."""
        weights: Any = self._row_weights()
        if kept is not None and not kept.all():
            weights = kept * (1.0 if weights is None else weights)
        return self._codec.for_vote(self._y, weights)

    def _build_index(
        self, X: NDArray | Index, setting: Setting, rows: NDArray | None = None
    ) -> LabelledIndex:
        """An index of the training rows X, or only of `rows` of them."""
        if isinstance(X, Index):
            return LabelledIndex(X, self._targets(X.kept()))
        metric = self._distance(setting)
        if self._sharded:
            labelled = X, self._y, self._row_weights(), self._codec
            return sharding.cluster().ShardedLabelledIndex(
                *labelled, metric, self.algorithm, rows, self.recall
            )
        targets = self._targets()
        if rows is not None:
            X, targets, metric = X[rows], targets.take(rows), metric.among(rows)
        return LabelledIndex.build(
            X, targets, metric, self.algorithm, copy=self.copy, recall=self.recall
        )

    def _rebuild(self, X: NDArray | Index) -> None:
        with threads.limit(self.n_jobs):
            index = self._build_index(X, self._setting)
            self._setting, self._index = self._setting.scaled_to(index), index

    def _vote_setting(self) -> Setting:
        return self._setting

    def _weighting(self) -> Weighting:
        return self._vote_setting().weighting(self.ties)

    def _left_out(self) -> LeftOut:
        check_others(self.n_samples_fit_)
        return LeftOut(groups=self._groups)

    def _held_out(
        self, X: Any, y: Any, sample_weight: Any, training: Callable[[Any], NDArray]
    ) -> EvaluationSet:
        """Rows to score. A `LeftOut` as X stands for some training rows, which `training` gives."""
        if sharding.is_lazy(X):
            X, y, sample_weight = sharding.cluster().gathered(X, y, sample_weight)
        queries: Any
        if isinstance(X, LeftOut):
            queries, rows = X, training(X.rows)
        else:
            queries = rows = self._like_training_rows(X)
        n = rows.shape[0]
        truth, weights = self._codec.encode(y, n), read_weights(sample_weight, n)
        return EvaluationSet(queries, rows, truth, weights, label_array(y))


class VotingAtK(KNeighborsMixin, VotingBase):
    """An estimator whose k nearest rows vote."""

    temperature: float | None

    @property
    def temperature_(self) -> float | None:
        """The temperature of exponential weights, given or taken from the data."""
        return self._vote_setting().temperature

    @query
    def training_targets(self) -> NDArray:
        """A copy of the targets of `training_rows()`."""
        y = self._y if self._sharded else self._y[self._searched.kept()]
        return sharding.by_rows(self._codec.decode, y)

    @sharding.chunkwise
    @query
    def predict(self, X: ArrayLike | None) -> NDArray:
        """Predict each row of X or, if X is None, each training row with itself left out."""
        return self._predict(self._queries(X), None)

    @query
    def predict_left_out(self, k: int | None = None, groups: ArrayLike | None = None) -> NDArray:
        """Predict each training row from the others, as if the model were refitted without it.

        Parameters
        ----------
        k : int, optional
            By default `n_neighbors_`.
        groups : array-like of shape (n_rows,), optional
            A row's whole group is left out with it. By default the groups given to `fit`.
        """
        return self._predict(self._without(groups), k)

    @query
    def neighbor_shares(self, X: ArrayLike | None) -> Shares:
        """The training rows behind each prediction, with their distances and shares of the vote.

        Returns
        -------
        Shares
            Flat arrays `rows`, `distances` and `shares`; query i owns `starts[i]:starts[i + 1]`.
        """
        queries = self._queries(X)
        return self._index.mixed_shares(queries, [(self._k(), self._weighting(), 1.0)])

    @query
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
        queries = self._without(groups) if X is None else X
        held_out = self._held_out(queries, y, sample_weight, self._searched.training_rows)
        asked = list(ks) if np.iterable(ks) else [ks]
        tried = np.sort(read_ks(asked))
        scores = Scorer(self, scoring).scores(self._index, held_out, tried, [self._weighting()])
        return next(iter(scores.values()))[0, tried.searchsorted(asked)]

    def _without(self, groups: ArrayLike | None) -> NDArray | LeftOut:
        if groups is None:
            return self._queries(None)
        by_number: Any = np.zeros(len(self._y), np.int64)
        by_number[self.row_numbers_] = read_groups(groups, self.n_samples_fit_)
        return LeftOut(groups=by_number)

    def _predict(self, queries: NDArray | LeftOut, k: int | None) -> NDArray:
        return sharding.by_rows(self._codec.decode, self._vote(queries, k, self._codec.decide))

    def _vote(
        self, queries: NDArray | LeftOut, k: int | None, read: Callable[[Tally], NDArray]
    ) -> NDArray:
        """What `read` takes from the vote at k, for each query."""
        ks = np.array([self._k() if k is None else read_k(k, "k")])
        return self._index.gather(queries, ks, self._weighting(), read)[:, 0]
