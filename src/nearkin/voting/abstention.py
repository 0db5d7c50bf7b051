"""Rows of weight 0. They are nobody's neighbour, but keep their numbers and get predictions."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse, vstack

from nearkin.errors import InputError
from nearkin.search import LeftOut, Metric, Neighbourhood, Visitors
from nearkin.search.index import check_k
from nearkin.search.metrics import WITH_GAPS, OtherMetric, among, build_index, check_cells
from nearkin.voting.labelled import LabelledIndex, Queries, in_order
from nearkin.voting.targets import EncodedTargets

T = TypeVar("T")


def enrol(
    X: NDArray, ballots: EncodedTargets, metric: Metric | OtherMetric, algorithm: str = "auto"
) -> LabelledIndex:
    """Index the rows of X that have a vote."""
    if ballots.weights.all():
        return LabelledIndex(build_index(X, metric, algorithm), ballots)
    return PartialLabelledIndex(X, ballots, metric, algorithm)


class PartialLabelledIndex(LabelledIndex):
    """An electorate whose index holds only the rows of positive weight.

    Queries, groups and results are numbered by all the rows; `ballots` follows the index.
    """

    def __init__(
        self, X: NDArray, ballots: EncodedTargets, metric: Metric | OtherMetric, algorithm: str
    ) -> None:
        self._votes = ballots.weights > 0
        self._voting = np.flatnonzero(self._votes)
        if not len(self._voting):
            raise InputError(f"All {X.shape[0]} training rows have a weight of zero.")
        # Look for bad cells now, while the rows have the numbers that the user knows.
        check_cells(X, getattr(metric, "name", None) in WITH_GAPS)
        self._X_silent = X[~self._votes]
        index = build_index(X[self._voting], among(metric, self._voting), algorithm)
        super().__init__(index, ballots.take(self._voting))

    def nearest(self, queries: Queries, k: int) -> tuple[NDArray, NDArray]:
        def first_rows(near: Neighbourhood) -> tuple[NDArray, ...]:
            return near.queries, *self.index.first_rows(near, k, groups)

        groups = self._groups(queries)
        parts = list(self._search(queries, k, first_rows, beyond=False))
        distances = in_order((part, distances) for part, distances, _ in parts)
        return distances, self._numbered(in_order((part, rows) for part, _, rows in parts))

    def training_rows(self) -> NDArray:
        parts = [self.index.training_rows(), self._X_silent]
        X = vstack(parts, "csr") if issparse(self._X_silent) else np.concatenate(parts)
        return X[np.argsort(np.argsort(~self._votes, kind="stable"))]

    def _groups(self, queries: Queries) -> NDArray[np.int64] | None:
        groups = super()._groups(queries)
        return None if groups is None else groups[self._voting]

    def _numbered(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return self._voting[rows]

    def _search(
        self, queries: Queries, k: int, then: Callable[[Neighbourhood], T], beyond: bool
    ) -> Iterator[T]:
        if not isinstance(queries, LeftOut):
            yield from self.index.search(queries, k, then, beyond=beyond)
            return
        rows = np.arange(len(self._votes)) if queries.rows is None else queries.rows
        voting, silent = np.flatnonzero(self._votes[rows]), np.flatnonzero(~self._votes[rows])
        groups = self._groups(queries)
        if len(voting):
            yield from self.index.search(
                LeftOut(self._voting.searchsorted(rows[voting]), groups),
                k,
                lambda near: then(near._replace(queries=voting[near.queries])),
                beyond=beyond,
            )
        if len(silent):
            X = self._X_silent[np.flatnonzero(~self._votes).searchsorted(rows[silent])]

            def renumbered(near: Neighbourhood) -> T:
                return then(near._replace(queries=silent[near.queries]))

            if queries.groups is None or groups is None:
                yield from self.index.search(X, k, renumbered, beyond=beyond)
            else:
                own = queries.groups[rows[silent]]
                sizes = np.bincount(groups, minlength=own.max() + 1)
                check_k(k, self.index.n_rows, sizes[own].max())
                visitors = Visitors(X=X, own=own, groups=groups)
                yield from self.index.search(visitors, k, renumbered, beyond=beyond)
