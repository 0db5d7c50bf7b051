"""A model of a whole folder, as the evaluation of the folder's sample sees it."""

from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from nearkin.distributed.arrays import each_chunk, kept, stacked
from nearkin.distributed.cluster import at_once, constant
from nearkin.errors import InputError
from nearkin.evaluation.protocol import Estimates, Queries, Selection
from nearkin.search import LeftOut, Visitors

NO_TWIN = -1


@dataclass(eq=False)
class ShardedPredictor:
    """A `Predictor` whose training rows go by their numbers in the sample.

    A row of the sample is left out of the whole folder, together with all the rows that belong
    with any of its group.
    """

    estimator: Any
    rows: NDArray[np.int64]
    """The estimator's number for each row of the sample."""
    twins: da.Array
    """For each of the estimator's rows, a row of the sample that it belongs with, or `NO_TWIN`."""
    scored: NDArray[np.int64]
    """The rows of the sample to hold out."""

    def __getattr__(self, name: str) -> Any:
        """All that speaks of no training row is the estimator's."""
        return getattr(vars(self).get("estimator"), name)

    def in_whole(self, queries: Any) -> Any:
        """Queries that speak of the sample's rows, in the estimator's numbering."""
        if not isinstance(queries, LeftOut):
            return queries
        if not isinstance(queries, Visitors):
            queries = replace(queries, rows=self.rows[queries.rows])
        if queries.groups is None:
            return queries
        groups = constant(np.append(queries.groups, queries.groups.max() + 1))  # for `NO_TWIN`
        numbers = da.arange(len(self.twins), chunks=self.twins.chunks)
        parts = each_chunk(_groups, numbers, self.twins, constant(self.rows), groups)
        return replace(queries, groups=kept(stacked(parts, self.twins.chunks[0], self.twins)))

    def estimate(self, queries: Queries, *, spread: bool = False) -> Estimates:
        return self.estimator.estimate(self.in_whole(queries), spread=spread)

    def estimate_held_out(self, groups: Any, *, spread: bool = False) -> tuple[NDArray, Estimates]:
        queries = self.in_whole(LeftOut(self.scored, groups))
        return self.scored, self.estimator.estimate(queries, spread=spread)

    def estimate_nearest(self, queries: Queries) -> NDArray:
        return self.estimator.estimate_nearest(self.in_whole(queries))

    def scaled_features(self, queries: Queries) -> NDArray:
        return self.estimator.scaled_features(self.in_whole(queries))

    def describe_selection(self, groups: Any, scoring: str) -> Selection:
        return self.estimator.selection_on(self.in_whole(LeftOut(self.scored, groups)), scoring)

    def training_rows(self) -> NDArray:
        """The sample, and the rows at the ends of each feature's range."""
        X = self.estimator.training_rows()
        ends = at_once([X.argmin(axis=0), X.argmax(axis=0)])
        return at_once([X[np.union1d(self.rows, ends)]])[0]

    def neighbor_shares(self, queries: Queries) -> Any:
        raise InputError("A model on a cluster cannot show its neighbours, which stay there.")


def _groups(numbers: NDArray, twins: NDArray, sampled: NDArray, groups: NDArray) -> NDArray:
    """A row of the sample has its own group, and any other row its twin's."""
    own = sampled.searchsorted(numbers).clip(max=len(sampled) - 1)
    return groups[np.where(sampled[own] == numbers, own, twins)]
