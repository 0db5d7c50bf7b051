"""The index: training rows in, neighbourhoods out."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from nearkin.errors import InputError
from nearkin.search.batches import FEWEST_TO_SORT, Queries, Search
from nearkin.search.engines.choice import ALGORITHMS
from nearkin.search.mask import NO_GROUP, NO_ROWS, Groups, LeftOut, Visitors
from nearkin.search.metrics import Metric, Minkowski
from nearkin.search.metrics.cells import warn_of_zero_rows
from nearkin.search.neighbourhood import Neighbourhood, list_first_rows
from nearkin.search.simd.vector import filled
from nearkin.search.store import is_sparse
from nearkin.storage.fields import stored

Result = TypeVar("Result")

MOST_ROWS = 2**30  # Kernels number the points, and their padding, in 31 bits.
RADIUS_POINTS = 128  # What a radius query is taken to find, if there are too few to try some.
PILOT_QUERIES = 32  # Enough to size the lists of the rest, yet quick at any radius.


@stored("Index")
class Index:
    """An exact index of the rows of X. Searching never changes it.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
        The training rows, which are copied.
    metric : Metric
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        A hint for the choice of engine. It changes no answer.
    visible : boolean array of shape (n_rows,), optional
        The rows that can be found. The others keep their numbers, and can be queries.

    Examples
    --------
    >>> index = Index([[0.0], [1.0], [5.0]], Metric.named())
    >>> index.nearest([[0.9]], 2)[1]
    array([[1, 0]])
    >>> index.where([True, False, True]).nearest([[0.9]], 2)[1]
    array([[0, 2]])
    """

    def __init__(
        self, X: Any, metric: Metric, algorithm: str = "auto", visible: np.ndarray | None = None
    ) -> None:
        X = X if is_sparse(X) else np.asarray(X)
        if X.ndim != 2 or 0 in X.shape:
            raise InputError(f"X needs at least one row and one column, but has shape {X.shape}.")
        if X.shape[0] > MOST_ROWS:
            raise InputError(f"One index holds at most {MOST_ROWS:,} rows, not {X.shape[0]:,}.")
        _check_algorithm(algorithm, metric)
        self.algorithm, self.n_columns = algorithm, X.shape[1]
        self.metric = metric = metric.fitted(X, slice(None) if visible is None else visible)
        self._store = store = metric.store(X)
        self.copies = store.copies if visible is None else store.copies.where(visible)
        self.engine = metric.engine(metric.coordinates(store.points), algorithm)
        if metric.norm.cosine:
            zeros = self.engine.points.scales[store.copies.point_of] == 0
            warn_of_zero_rows(np.flatnonzero(zeros), "Training")

    @property
    def n_rows(self) -> int:
        """How many row numbers there are."""
        return len(self.copies.point_of)

    @property
    def n_visible(self) -> int:
        """How many rows can be found."""
        return len(self.copies.rows)

    def visible_rows(self) -> np.ndarray:
        """Their numbers, in order."""
        return np.sort(self.copies.rows)

    def to_fields(self) -> dict[str, Any]:
        """The rows and not the engine, whose layout suits only this processor."""
        visible = None if self.n_visible == self.n_rows else self.copies.visible()
        fields = {"metric": self.metric, "algorithm": self.algorithm, "visible": visible}
        return {"rows": self.training_rows(), **fields}

    @classmethod
    def from_fields(cls, rows: Any, **fields: Any) -> Self:
        return cls(rows, **fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.to_fields().values())

    def training_rows(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A copy of the training rows, or of some of them."""
        return self.metric.as_given(self._store.points[self.copies.point_of[rows]])

    def where(self, mask: Any) -> Self:
        """A view of this index in which only the rows that the boolean `mask` allows are found."""
        view = copy(self)
        view.copies = self.copies.where(mask)
        vars(view).pop("_no_groups", None)
        return view

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def search(
        self, queries: Any, k: int, then: Callable[[Neighbourhood], Result], *, beyond: bool = False
    ) -> Iterator[Result]:
        """Find each query's k nearest rows and their ties, and yield `then` of each batch.

        `then` runs on the search's threads. The batches hold each query once, in any order.
        """
        return self._search(self._prepare(queries, k)).neighbourhoods(then, int(k), beyond=beyond)

    def within(
        self,
        queries: Any,
        radius: float,
        then: Callable[[Neighbourhood], Result],
        foresee: Callable[[int], None] | None = None,
    ) -> Iterator[Result]:
        """As `search`, for all the rows at a distance of at most `radius`.

        Before a long search, `foresee` is told how many rows it can expect in all, at least.
        """
        if not radius >= 0:
            raise InputError(f"The radius must be 0 or more, not {radius}.")
        prepared, reach = self._prepare(queries), (self.n_rows + 1, float(radius))
        n, expected = len(prepared.left_out), RADIUS_POINTS
        if n >= FEWEST_TO_SORT:
            pilots = np.linspace(0, n - 1, PILOT_QUERIES).astype(np.int64)
            found: list[tuple[np.ndarray, int]] = []
            for some in np.split(pilots, [2]):  # The first two may already find far too many.
                found += self._search(prepared.take(some)).neighbourhoods(_sizes, *reach, expected)
                if foresee:
                    foresee(int(sum(rows for _, rows in found)) * n // PILOT_QUERIES)
            expected = int(np.quantile(np.concatenate([points for points, _ in found]), 0.9))
        return self._search(prepared).neighbourhoods(then, *reach, expected)

    def nearest(self, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The (queries, k) distances and numbers of the first rows by (distance, row)."""
        prepared = self._prepare(queries, k)
        shape, groups = (len(prepared.left_out), k), prepared.groups.of_row
        distances, rows = np.empty(shape), np.empty(shape, np.int64)

        def write(near: Neighbourhood) -> None:
            list_first_rows(near, self.copies, groups, near.queries, distances, rows)

        for _ in self._search(prepared).uncut(write, int(k)):
            pass
        return distances, rows

    def first_rows(
        self, near: Neighbourhood, k: int, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, for one batch of a search for k or more. `groups` is that of `LeftOut`."""
        n = len(near.queries)
        if n and np.add.reduceat(near.copies, near.starts[:-1]).min() < k:
            raise InputError(f"The neighbourhood was found for fewer than {k} neighbours.")
        of_row = NO_ROWS if groups is None else np.ascontiguousarray(groups, np.int64)
        distances, rows = np.empty((n, k)), np.empty((n, k), np.int64)
        list_first_rows(near, self.copies, of_row, np.arange(n), distances, rows)
        return distances, rows

    def most_left_out(self, queries: Any) -> int:
        """The most visible rows that one of the queries leaves out."""
        if not isinstance(queries, LeftOut) or isinstance(queries, Visitors):
            return 0
        rows = slice(None) if queries.rows is None else queries.rows
        if queries.groups is None:
            return int(self.n_visible == self.n_rows or self.copies.visible()[rows].any())
        groups = np.asarray(queries.groups)
        names, sizes = np.unique(groups[self.copies.rows], return_counts=True)
        return int(sizes[np.isin(names, groups[rows])].max(initial=0))

    @cached_property
    def _no_groups(self) -> Groups:
        return Groups.none(self.copies)

    def _search(self, queries: Queries) -> Search:
        return Search(queries, self.metric, self.engine, self.copies)

    def _prepare(self, queries: Any, k: int | None = None) -> Queries:
        """Check the queries, and that each can have k neighbours."""
        if not isinstance(queries, LeftOut):
            values = self._coordinates(queries)
            prepared = Queries(values, None, filled(values.shape[0], NO_GROUP), self._no_groups)
        elif isinstance(queries, Visitors):
            groups = Groups.of(queries.groups, self.copies)
            prepared = Queries(self._coordinates(queries.X), None, queries.own, groups)
        else:
            groups, points = Groups.of(queries.groups, self.copies), self._store.points
            rows = slice(None) if queries.rows is None else queries.rows
            places: Any = self.copies.point_of[rows]
            if len(places) < points.shape[0] / 2:
                points, places = points[places], None
            prepared = Queries(self.metric.coordinates(points), places, groups.of_row[rows], groups)
        if k is not None:
            check_k(k, self.n_visible, self.most_left_out(queries))
        return prepared

    def _coordinates(self, X: Any) -> Any:
        X = X if is_sparse(X) else np.asarray(X)
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise InputError(f"Queries need {self.n_columns} columns, not shape {X.shape}.")
        values = self.metric.coordinates(self.metric.read(X))
        if self.metric.norm.cosine:
            warn_of_zero_rows(np.flatnonzero((values != 0).sum(axis=1) == 0), "Query")
        return values


def _check_algorithm(algorithm: str, metric: Metric) -> None:
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise InputError(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
    if (
        algorithm == "kd_tree"
        and isinstance(metric.name, str)
        and not isinstance(metric, Minkowski)
    ):
        raise InputError(  # As in scikit-learn.
            f"algorithm='kd_tree' is for the Minkowski metrics, not {metric.name!r}. Use 'auto'."
        )


def _sizes(near: Neighbourhood) -> tuple[np.ndarray, int]:
    """How many points each query found, and how many rows they all did."""
    return np.diff(near.starts), int(near.copies.sum())


def check_k(k: int, n_rows: int, most_left_out: int = 0) -> None:
    """Refuse a k that some query could not have."""
    if k < 1:
        raise InputError(f"n_neighbors must be at least 1, not {k}.")
    if k > n_rows - most_left_out:
        away = "a row" if most_left_out == 1 else f"a group of {most_left_out}"
        note = f" once {away} is left out" if most_left_out else ""
        raise InputError(
            f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and "
            f"n_samples_fit = {n_rows - most_left_out}{note}."
        )
