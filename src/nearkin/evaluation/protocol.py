"""The calls that every model answers, be it plain, cross-validated, Bayesian or automatic.

All of this package is written against them. Classes go by their numbers from 0.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nearkin.search import LeftOut
from nearkin.storage.fields import require, stored
from nearkin.voting import Shares

if TYPE_CHECKING:
    from nearkin.tables import Features, Table
    from nearkin.tables.columns import ColumnPlan

Queries = NDArray | LeftOut
"""What `Predictor.as_queries` gives, or training rows that are each left out."""


class Estimates(NamedTuple):
    values: NDArray[np.float64]
    """(rows, classes) probabilities, or (rows,) numbers."""
    spread: NDArray[np.float64] | None = None
    """(rows,) the standard deviation of the neighbours' numbers, which sizes an interval."""

    def take(self, rows: NDArray) -> "Estimates":
        return Estimates(self.values[rows], None if self.spread is None else self.spread[rows])


class Remainder(NamedTuple):
    """The training rows that are to remain, and will be numbered from 0 again."""

    rows: NDArray[np.int64]
    """Ascending."""
    queries: NDArray
    """As `stored_queries` has them, but for blanks that were filled with a cell that went."""
    y: NDArray
    plans: "list[ColumnPlan]"
    """The encoder's, which quote no such cell."""


@stored("selection")
@dataclass(frozen=True)
class Selection:
    """What a model chose, and why."""

    choice: list[str]
    scoring: str
    """The scorer of the curve, whose held-out value at each of `ks` is in `scores`."""
    ks: list[int]
    scores: list[float]
    importances: dict[str, float] = field(default_factory=dict)

    def check(self) -> None:
        curve = np.array([self.ks, self.scores], float)
        require(scores=isinstance(self.scoring, str) and curve.size and np.isfinite(curve).all())
        require(importances=np.isfinite([*self.importances.values()]).all())


class Predictor(Protocol):
    """A model that is fitted to the encoded rows of a table."""

    @property
    def n_samples_fit_(self) -> int: ...

    @property
    def n_neighbors_(self) -> int: ...

    @property
    def largest_k_(self) -> int:
        """The most neighbours that a prediction asks for."""

    @property
    def class_factors_(self) -> NDArray[np.float64] | None:
        """What class weights multiply the odds of each class by."""

    def as_queries(self, table: "Table", X: NDArray) -> NDArray:
        """The queries for some rows, which are given as typed and as encoded."""

    def stored_queries(self, rows: NDArray[np.int64]) -> NDArray:
        """Some training rows in the form of queries."""

    def query_features(self, encoded: "Features", names: list[str]) -> "Features":
        """What the columns of a query are, given the encoder's features and its columns' names."""

    def estimate(self, queries: Queries, *, spread: bool = False) -> Estimates: ...

    def estimate_held_out(
        self, groups: NDArray[np.int64] | None, *, spread: bool = False
    ) -> tuple[NDArray[np.int64], Estimates]:
        """The training rows, or a large sample of them, and their estimates without their groups.

        A spread that was not measured is NaN.
        """

    def estimate_nearest(self, queries: Queries) -> NDArray:
        """The class or number of the single nearest row: the simplest rival."""

    def neighbor_shares(self, queries: Queries) -> Shares:
        """Each training row's share of the vote."""

    def nearest_rows(self, queries: Queries, k: int) -> tuple[NDArray, NDArray]:
        """(queries, k) distances, as in `neighbor_shares`, and rows: whether they vote or not."""

    def vote_steps(self, queries: Queries) -> dict[str, NDArray]:
        """The values of the vote, and then after each step that follows it."""

    def scaled_features(self, queries: Queries) -> NDArray:
        """The encoded features of queries, on scales that can be compared."""

    def training_rows(self) -> NDArray:
        """The encoded rows that vote."""

    def describe_selection(self, groups: NDArray[np.int64] | None, scoring: str) -> Selection:
        """`groups` and `scoring` serve for a curve against k, if fitting made none."""

    def score_curve(
        self, queries: NDArray, y: NDArray, selection: Selection
    ) -> NDArray[np.float64]:
        """The selection's scores, on other rows."""

    def with_rows(self, queries: NDArray, y: NDArray, weights: NDArray | None) -> "Predictor":
        """Another model, with these training rows too. It has learned just what this one has."""

    def of_rows(self, remainder: Remainder) -> "Predictor":
        """The same with fewer rows, and no cell of the others."""

    def with_classes(self, places: NDArray[np.int64], n_classes: int) -> "Predictor":
        """The same with class c numbered `places[c]`, or dropped at -1. New ones have no rows."""
