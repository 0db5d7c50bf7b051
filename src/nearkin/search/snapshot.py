"""What an index holds at one moment, and how it is built, updated and saved."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import vstack

from nearkin.errors import InputError
from nearkin.growth import appended
from nearkin.search.copies import REMOVED, Copies
from nearkin.search.engines.approximation import Approximation, SavedApproximation, read_recall
from nearkin.search.engines.base import Engine
from nearkin.search.engines.choice import ALGORITHMS
from nearkin.search.engines.quantised_file import SavedScan
from nearkin.search.identical import OWN_TYPES
from nearkin.search.metrics import Metric, Minkowski
from nearkin.search.metrics.cells import warn_of_zero_rows
from nearkin.search.planning import Deferred
from nearkin.search.simd.vector import unlocked
from nearkin.search.store import Store, is_sparse
from nearkin.storage.fields import require
from nearkin.storage.mapping import MAPPABLE_BYTES

MOST_ROWS = 2**30  # Kernels number the points, and their padding, in 31 bits.
# The engine is built again once this share of the points has been added, or of the rows removed.
# Until then a search loses a few percent, and a rebuild is spread over a thousand changes or more.
ADDED_SHARE, REMOVED_SHARE, FEWEST_CHANGES = 1 / 128, 1 / 16, 1024


class Snapshot:
    """A store, its metric, the engine of its settled points, and the mask of the visible rows.

    None of them changes. An update gives a new snapshot, which shares what it can with this one.
    The arguments are those of `Index`, which adds the searches.
    """

    def __init__(
        self,
        X: Any,
        metric: Metric,
        algorithm: str = "auto",
        visible: np.ndarray | None = None,
        *,
        copy: bool = True,
        recall: float | None = None,
    ) -> None:
        X, self.recall = self._start(X, metric, algorithm, visible), read_recall(recall)
        in_place = not copy and self._can_use(X)
        self._settle(Store.over(X, self.metric.check_rows) if in_place else self.metric.store(X))
        if self.metric.norm.cosine:
            zeros = self.engine.points.scales[self._store.point_of] == 0
            warn_of_zero_rows(np.flatnonzero(zeros), "Training")

    @property
    def n_rows(self) -> int:
        """How many row numbers have been given out, those of removed rows included."""
        return len(self._store.point_of)

    @property
    def n_visible(self) -> int:
        """How many rows can be found."""
        return self.n_rows if self._visible is None else len(self.copies.rows)

    @property
    def engine(self) -> Engine:
        """That of the settled points."""
        return self._main.build()

    @cached_property
    def copies(self) -> Copies:
        return Copies.of(self._store.point_of, self._store.n_points, self._visible)

    def kept(self) -> np.ndarray:
        """(n_rows,) whether each row has not been removed."""
        return self._store.point_of != REMOVED

    def visible(self) -> np.ndarray:
        """(n_rows,) whether each row can be found."""
        return np.ones(self.n_rows, bool) if self._visible is None else self._visible.copy()

    def visible_rows(self) -> np.ndarray:
        """The numbers of the rows that can be found, in order."""
        return np.flatnonzero(self.visible())

    def training_rows(self, rows: np.ndarray | slice | None = None) -> np.ndarray:
        """A copy of some training rows, by default all that have not been removed."""
        self._store.check_file()
        return self.metric.as_given(self._store.take(self._points_of(rows)))

    def where(self, mask: Any) -> Self:
        """A view of this index in which only the rows that the boolean `mask` allows are found.

        The view of the last mask is kept, with any engine that it has come to have.
        """
        mask = _checked_mask(mask, self.n_rows)
        visible = mask.copy() if self._visible is None else mask & self._visible
        view = vars(self).get("_last_view")
        if view is None or not np.array_equal(view._visible, visible):
            view = self._last_view = self._with(self._store, visible)
        return view

    def add(self, X: Any, visible: np.ndarray | None = None) -> Self:
        """An index with further rows, which take the next numbers."""
        X, store = self._like_training_rows(X, "New rows"), self._store
        if not (n := X.shape[0]):
            return self
        self._check_update(self.n_rows + n)
        rows = self._read(X, "New")[0]
        everyone = self._visible
        if visible is not None or everyone is not None:
            before = self.visible() if everyone is None else everyone
            new = np.ones(n, bool) if visible is None else _checked_mask(visible, n)
            everyone = appended(before, new)
        if is_sparse(rows) and not is_sparse(store.settled):
            rows = X = rows.toarray()
        if self.metric.learns or not store.can_add(rows):
            kept = np.append(self.kept(), np.ones(n, bool))
            return self._refitted(_stacked(self.training_rows(), X), kept, everyone)
        grown = self._with(store.add(rows), everyone)
        all_new = grown._store.n_points == store.n_points + n
        if len(grown._store.added) > max(ADDED_SHARE * store.n_points, FEWEST_CHANGES):
            grown._settle(grown._store.compacted())
        elif "copies" in vars(self) and visible is None and all_new:
            grown.copies = self.copies.extended(grown._store.point_of)
        return grown

    def remove(self, rows: Any) -> Self:
        """An index without the rows of these numbers, which are never used again."""
        rows, store = np.unique(self._checked_rows(rows)), self._store
        if not len(rows):
            return self
        self._check_update(self.n_rows)
        visible = self.visible()
        visible[rows] = False
        if not visible.any():
            raise InputError("That would remove every row that can be found. Leave at least one.")
        shrunk = self._with(store.remove(rows), visible)
        if self.metric.learns:
            return self._refitted(shrunk.training_rows(), shrunk.kept(), visible)
        if shrunk._store.n_removed > max(REMOVED_SHARE * store.n_points, FEWEST_CHANGES):
            shrunk._settle(shrunk._store.compacted())
        return shrunk

    def to_fields(self) -> dict[str, Any]:
        """The rows that remain. Large ones come with all that it takes to search them at once."""
        self._store.check_file()
        kept, store, engine = self.kept(), self._store, self._main.built
        fields = {"metric": self.metric, "algorithm": self.algorithm, "visible": self._visible}
        fields |= {"kept": None if kept.all() else kept, "recall": self.recall}
        approximation = self._approximation
        ks = approximation.ks if approximation else []
        if not self.metric.in_place or kept.sum() * store.settled[0].nbytes < MAPPABLE_BYTES:
            return {"rows": self.training_rows(), **fields}
        if not store.is_compact():  # Nor may a removed row's codes be saved.
            twin = self._with(store := store.compacted(), self._visible)
            twin._settle(store)
            engine, approximation = twin.engine, twin._approximation
        points, numbers = store.point_of[kept], np.arange(store.n_points)
        if len(points) > store.n_points:
            numbers = np.unique(points, return_index=True)[1]
        rows = store.settled if len(points) == store.n_points else store.take(points)
        return {
            "rows": rows,
            **fields,
            "firsts": numbers[points],
            "scan": SavedScan.of(engine, numbers),
            "cells": approximation.saved(numbers, ks) if approximation else None,
        }

    @classmethod
    def from_fields(
        cls,
        rows: Any,
        metric: Metric,
        algorithm: str,
        visible: Any = None,
        kept: Any = None,
        recall: float | None = None,
        firsts: np.ndarray | None = None,
        scan: SavedScan | None = None,
        cells: SavedApproximation | None = None,
    ) -> Self:
        """The index of `rows`, numbered as the true entries of `kept`.

        Given the first copy of each row, it uses the rows where they lie and builds nothing yet.
        """
        if kept is not None:
            visible = _checked_mask(visible, len(_checked_mask(kept, len(kept))))
            require(rows=rows.shape[0] == kept.sum() and not (visible & ~kept).any())
            built = firsts, scan, cells
            index = cls.from_fields(rows, metric, algorithm, visible[kept], None, recall, *built)
            return index._with(index._store.spread(kept), visible)
        index = object.__new__(cls)
        if firsts is None or not index._can_use(index._start(rows, metric, algorithm, visible)):
            return cls(rows, metric, algorithm, visible, recall=recall)
        require(copies=firsts.dtype == np.int64 and firsts.shape == rows.shape[:1])
        require(copies=firsts.min() >= 0 and (firsts <= np.arange(len(rows))).all())
        index._store = store = Store.over(rows, index.metric.check_rows, unlocked(firsts))
        index._main = Deferred.of(index.metric, algorithm, store.settled)
        index._main.built = scan.engine(store.settled, index.metric.norm) if scan else None
        index.recall = read_recall(recall)
        index._approximate(cells)
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_fields, tuple(self.to_fields().values())

    def _start(self, X: Any, metric: Metric, algorithm: str, visible: np.ndarray | None) -> Any:
        """Check the arguments, fit the metric, and return X as an array."""
        X = X if is_sparse(X) else np.asarray(X)
        if X.ndim != 2 or 0 in X.shape:
            raise InputError(f"X needs at least one row and one column, but has shape {X.shape}.")
        _check_size(X.shape[0])
        _check_algorithm(algorithm, metric)
        self.algorithm, self.n_columns = algorithm, X.shape[1]
        self._visible = None if visible is None else _checked_mask(visible, X.shape[0]).copy()
        self.metric = metric.fitted(X, slice(None) if visible is None else visible)
        return X

    def _can_use(self, X: Any) -> bool:
        """Whether the engines can search this very array."""
        usable = self.metric.in_place and X.dtype in OWN_TYPES
        return usable and X.flags.c_contiguous and X.flags.aligned

    def _settle(self, store: Store) -> None:
        """Take a store with no added points, and build its engine."""
        self._store, self._main = store, Deferred.of(self.metric, self.algorithm, store.settled)
        self._main.build()
        self._approximate()

    def _approximate(self, saved: SavedApproximation | None = None) -> None:
        """Prepare for approximate searches of the settled points, if a recall was asked for."""
        self._approximation = None
        if self.recall:
            members = np.flatnonzero(np.bincount(self._points_of(None)))
            points = members, self.copies.sizes() > 0
            self._approximation = Approximation(self.recall, self._main.build, *points, saved)

    def _with(self, store: Store, visible: np.ndarray | None) -> Self:
        """An index that shares this one's settled points and their engine."""
        twin = object.__new__(type(self))
        twin.metric, twin.algorithm, twin.n_columns = self.metric, self.algorithm, self.n_columns
        twin._main, twin._store, twin._visible = self._main, store, visible
        twin.recall, twin._approximation = self.recall, self._approximation
        return twin

    def _refitted(self, X: Any, kept: np.ndarray, visible: np.ndarray | None) -> Self:
        masks = visible, None if kept.all() else kept
        return self.from_fields(X, self.metric, self.algorithm, *masks, self.recall)

    def _check_update(self, n_rows: int) -> None:
        self._store.check_file()
        if self.metric.pairwise:
            raise InputError("A precomputed matrix cannot gain or lose rows. Fit again.")
        _check_size(n_rows)

    def _checked_rows(self, rows: Any) -> np.ndarray:
        """The numbers of rows that are in the index."""
        rows = np.ravel(rows)
        if len(rows) and rows.dtype.kind not in "iu":
            raise InputError(f"Rows are given by their numbers, not as {rows.dtype}.")
        for row in rows[(rows < 0) | (rows >= self.n_rows)]:
            raise InputError(f"There is no row {row}: the numbers run from 0 to {self.n_rows - 1}.")
        self._points_of(rows := rows.astype(np.int64))
        return rows

    def _points_of(self, rows: np.ndarray | slice | None) -> np.ndarray:
        """The points of some rows, by default of all that have not been removed."""
        point_of = self._store.point_of
        if rows is None:
            return point_of if self._visible is None else point_of[self.kept()]
        points = point_of[rows]
        if self._visible is not None and (gone := points == REMOVED).any():
            raise InputError(f"Row {np.arange(self.n_rows)[rows][gone][0]} has been removed.")
        return points

    def _like_training_rows(self, X: Any, what: str = "Queries") -> Any:
        X = X if is_sparse(X) else np.asarray(X)
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise InputError(f"{what} need {self.n_columns} columns, not shape {X.shape}.")
        return X

    def _read(self, X: Any, kind: str = "Query") -> tuple[Any, Any]:
        """Checked rows as the store holds them, and their coordinates."""
        rows = self.metric.read(X)
        values = self.metric.coordinates(rows)
        if self.metric.norm.cosine:
            warn_of_zero_rows(np.flatnonzero((values != 0).sum(axis=1) == 0), kind)
        return rows, values


def _stacked(first: Any, second: Any) -> Any:
    if is_sparse(first):
        return vstack([first, second], "csr")
    numbers = first.dtype.kind in "biuf" and second.dtype.kind in "biuf"
    return np.concatenate([first, second], dtype=None if numbers else object)


def _checked_mask(mask: Any, n_rows: int) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.dtype != bool or mask.shape != (n_rows,):
        raise InputError(
            f"A mask is one boolean for each of the {n_rows} row numbers, not {mask.dtype} of "
            f"shape {mask.shape}."
        )
    return mask


def _check_size(n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise InputError(f"One index holds at most {MOST_ROWS:,} rows, not {n_rows:,}.")


def _check_algorithm(algorithm: str, metric: Metric) -> None:
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise InputError(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
    named_otherwise = isinstance(metric.name, str) and not isinstance(metric, Minkowski)
    if algorithm == "kd_tree" and named_otherwise:
        raise InputError(  # As in scikit-learn.
            f"algorithm='kd_tree' is for the Minkowski metrics, not {metric.name!r}. Use 'auto'."
        )
