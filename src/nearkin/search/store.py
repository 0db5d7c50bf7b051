"""The store: identical rows held once, as a *point*.

So 50,000 rows with four distinct values cost a search what four rows do.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearkin.growth import appended
from nearkin.search.copies import REMOVED
from nearkin.search.identical import (
    OWN_TYPES,
    Check,
    Lookup,
    copy_cells,
    distinct_rows,
    distinct_sparse_rows,
    first_copies,
    take_in,
)
from nearkin.search.simd.vector import unlocked
from nearkin.storage.mapping import MappedFile, file_of


@dataclass(frozen=True, eq=False)
class Store:
    """The distinct training rows, dense or sparse. An update gives a new store.

    Points are numbered in order of their first row: the `settled` ones, and then those `added`
    since. The point of a removed row stays until the store is `compacted`.
    """

    settled: Any
    point_of: np.ndarray  # (rows,)
    added: np.ndarray = field(default_factory=lambda: np.empty(0))
    n_removed: int = 0  # Rows, since the store was compacted.
    lookup: Lookup | None = None  # Of the settled points, once a row has been added.

    @classmethod
    def of(cls, X: Any, check: Check | None = None, dtype: Any = None) -> "Store":
        """Copy dense rows, or take over CSR ones. `check(rows, first)` sees each piece copied."""
        return cls(*(distinct_sparse_rows(X) if is_sparse(X) else distinct_rows(X, check, dtype)))

    @classmethod
    def over(cls, X: np.ndarray, check: Check, firsts: np.ndarray | None = None) -> "Store":
        """Use the caller's rows where they lie. Each is a point, and later copies have no rows.

        `firsts` is the first copy of each row, if that is known.
        """
        rows, hashes = unlocked(X), np.empty(len(X), np.uint64)
        take_in(rows, rows, check, hashes if firsts is None else None)
        return cls(rows, first_copies(rows, hashes)[0] if firsts is None else firsts)

    @property
    def n_points(self) -> int:
        return self.settled.shape[0] + len(self.added)

    @property
    def width(self) -> int:
        """The cells of a point. If they are sparse, about as many as are stored."""
        return -(-self.settled.size // self.settled.shape[0])

    @cached_property
    def _lookup(self) -> Lookup:
        return self.lookup or Lookup.of(self.settled)

    @cached_property
    def _file(self) -> MappedFile | None:
        return file_of(self.settled)

    def check_file(self) -> None:
        """Refuse to go on if the points are mapped from a model file that has since changed."""
        if self._file is not None:
            self._file.check()

    def all(self) -> Any:
        """Every point. It may not be a copy."""
        return np.concatenate([self.settled, self.added]) if len(self.added) else self.settled

    def take(self, points: np.ndarray) -> Any:
        """A copy of some points."""
        if not len(self.added):
            return take(self.settled, points)
        values, late = self.settled.take(points, axis=0, mode="clip"), points >= len(self.settled)
        values[late] = self.added[points[late] - len(self.settled)]
        return values

    def can_add(self, rows: Any) -> bool:
        """Whether these rows are dense, and lose nothing in the type of the points."""
        if is_sparse(self.settled) or rows.shape[1] != self.settled.shape[1]:
            return False
        if rows.dtype == self.settled.dtype or self.settled.dtype not in OWN_TYPES:
            return rows.dtype == self.settled.dtype
        with np.errstate(all="ignore"):
            return np.array_equal(rows.astype(self.settled.dtype), rows)

    def add(self, rows: np.ndarray) -> "Store":
        """With further rows. This takes time in proportion to them and to those added before."""
        given, rows, added = rows, np.empty(rows.shape, self.settled.dtype), self.added
        copy_cells(given, rows)
        points = self._lookup.find(rows)
        if len(new := rows[points < 0]):
            added, places = distinct_rows(
                np.concatenate([added, new]) if len(added) else new, dtype=new.dtype
            )
            points[points < 0] = len(self.settled) + places[-len(new) :]
        point_of = appended(self.point_of, points)
        return Store(self.settled, point_of, added, self.n_removed, self._lookup)

    def remove(self, rows: np.ndarray) -> "Store":
        """Without these rows, whose numbers stay taken."""
        point_of = self.point_of.copy()
        point_of[rows] = REMOVED
        return replace(self, point_of=point_of, n_removed=self.n_removed + len(rows))

    def is_compact(self) -> bool:
        """Whether the settled points are the rows that remain, or just the distinct ones."""
        points = self.point_of[self.point_of != REMOVED]
        fits = len(points) == self.n_points or np.bincount(points, minlength=self.n_points).all()
        return bool(fits and not len(self.added) and not self.n_removed)

    def compacted(self) -> "Store":
        """With every point settled, and only those that have a row."""
        kept = self.point_of != REMOVED
        if not self.n_removed and self.n_points == len(self.point_of):
            return Store(self.all(), self.point_of)
        points, places = distinct_rows(self.point_of[kept, None])
        return Store(self.take(points[:, 0].astype(np.int64)), places).spread(kept)

    def spread(self, kept: np.ndarray) -> "Store":
        """With its rows numbered as the true entries of `kept`, and the others removed."""
        point_of = np.full(len(kept), REMOVED)
        point_of[kept] = self.point_of
        return Store(self.settled, point_of)


def is_sparse(X: Any) -> bool:
    return type(X) is not np.ndarray and issparse(X)  # The first test is ten times quicker.


def take(X: Any, rows: np.ndarray) -> Any:
    """`X[rows]`, in the quickest way."""
    return X[rows] if is_sparse(X) or not X.flags.c_contiguous else X.take(rows, axis=0)
