"""Add training rows and remove them, while other threads go on reading.

An update works on a draft of the estimator, whose attributes then replace the estimator's in one
step. No array that a reader may hold is ever written to.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from nearkin.errors import InputError
from nearkin.estimators.base import NeighborsBase, snapshot
from nearkin.estimators.checks import read_weights
from nearkin.estimators.sharding import is_lazy
from nearkin.estimators.supervised import VotingBase
from nearkin.estimators.targets import Codec
from nearkin.growth import appended
from nearkin.search import threads
from nearkin.voting import LabelledIndex


def atomically(estimator: Any, change: Callable[[Any], None]) -> None:
    """Change a draft, and again if another thread has updated the estimator meanwhile."""
    while True:
        before = estimator.__dict__
        draft = snapshot(estimator)
        draft.__dict__ = dict(before)
        change(draft)
        # No call stands between these two lines, so no other thread runs between them.
        if estimator.__dict__ is before:
            estimator.__dict__ = draft.__dict__
            return


class Updatable(NeighborsBase):
    def remove(self, rows: ArrayLike) -> Self:
        """Forget the training rows of these numbers. No other row's number changes.

        Parameters
        ----------
        rows : int or array-like of int
            As `kneighbors` gives them.
        """
        check_is_fitted(self)
        return self._update(lambda draft: draft._remove(rows))

    def _update(self, change: Callable[[Any], None], X: Any = None) -> Self:
        if self._sharded or is_lazy(X):
            raise InputError("Rows on a Dask cluster cannot be added or removed. Fit again.")

        def whole_change(draft: Self) -> None:
            with threads.limit(self.n_jobs):
                change(draft)
            draft._updated()

        atomically(self, whole_change)
        return self

    def _remove(self, rows: ArrayLike) -> None:
        self._change_indexes(lambda index: index.remove(rows))
        self.n_samples_fit_ = int(np.count_nonzero(self._searched.kept()))

    def _change_indexes(self, change: Callable[[Any], Any]) -> None:
        self._index = change(self._index)


class UpdatableSearch(Updatable):
    fit: Callable

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Add rows, which take the next row numbers; or `fit`, if there are none yet."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        return self._update(lambda draft: draft._add(X), X)

    def _add(self, X: ArrayLike) -> None:
        rows = self._like_training_rows(X)
        self._index = self._index.add(rows)
        self.n_samples_fit_ += rows.shape[0]


class UpdatableVote(Updatable, VotingBase):
    """A removed row keeps its place in `_y`, with a weight of 0 and another row's target."""

    fit: Callable

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if self.__sklearn_is_fitted__():
            return self._update(lambda draft: draft._add(X, y, sample_weight, classes), X)
        self.fit(X, y, sample_weight=sample_weight)
        return self if classes is None else self._update(lambda draft: draft._declare(classes))

    def _add(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> None:
        rows = self._like_training_rows(X)
        if classes is not None:
            self._declare(classes)
        n, first, heaviest, before = rows.shape[0], len(self._y), self._heaviest, self._codec
        given = read_weights(sample_weight, n, may_all_be_zero=True)
        self._codec, known, new = before.extended(self._y, y, n)
        self._y = appended(known, new)
        if given is not None or self._sample_weight is not None:
            given = np.ones(n) if given is None else given
            old = np.ones(first) if self._sample_weight is None else self._sample_weight
            self._sample_weight = appended(old, given)
        if self._groups is not None:  # each new row is a group of its own
            self._groups = appended(self._groups, np.arange(first, first + n))
        self.n_samples_fit_ += n

        def kept() -> NDArray[np.bool_]:
            return np.append(self._searched.kept(), np.ones(n, bool))

        if self._codec is not before or self._weights_follow_counts():
            self._codec = self._weighted(self._codec, kept())
        weights = self._codec.weigh(new, given)
        if self._codec is before and (weights is None or weights.max() <= heaviest):
            targets = before.for_vote(new, weights, heaviest)
        else:
            targets = self._targets(kept())
            self.__dict__.pop("_heaviest", None)
        self._change_indexes(lambda index: index.add(rows, targets))

    def _remove(self, rows: ArrayLike) -> None:
        had = self._searched.kept()
        super()._remove(rows)
        kept = self._searched.kept()
        stand_in = self._y[kept.argmax()]
        gone, self._y = self._y[had & ~kept], np.where(kept[:, None], self._y, stand_in)
        if self._sample_weight is not None:
            self._sample_weight = self._sample_weight * kept
        if self._groups is not None:
            self._groups = self._groups * kept
        codec, self._y = self._codec.without(gone, self._y)
        if codec is not self._codec or self._row_weights() is not None:
            self._recode(codec)

    def _declare(self, classes: Any) -> None:
        """Give these labels their columns, though they may have no rows yet."""
        codec, self._y = self._codec.with_classes(self._y, classes)  # type: ignore[union-attr]
        if codec is not self._codec:
            self._recode(codec)

    def _recode(self, codec: Codec) -> None:
        kept = self._searched.kept()
        self._codec = self._weighted(codec, kept)
        targets = self._targets(kept)
        self._change_indexes(lambda labelled: LabelledIndex(labelled.index, targets))
        self.__dict__.pop("_heaviest", None)

    def _weighted(self, codec: Codec, kept: NDArray[np.bool_]) -> Codec:
        """The codec, with the class weights of the rows that remain."""
        return codec

    def _weights_follow_counts(self) -> bool:
        return False

    @cached_property
    def _heaviest(self) -> float:
        """The weight that the index's targets are relative to."""
        weights = self._row_weights()
        return 1.0 if weights is None else float(weights[self._searched.kept()].max())
