"""The store: identical rows held once, as a *point*.

So 50,000 rows with four distinct values cost a search what four rows do.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.search import threads
from nearkin.search.copies import REMOVED
from nearkin.search.growth import appended
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import prefetch

LOOK_AHEAD = 16  # Rows by which the hash table is prefetched: about one miss's worth of work.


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
    _table: list[np.ndarray] = field(default_factory=list)  # Of the settled points, once needed.

    @classmethod
    def of(cls, X: Any, check: Callable[[np.ndarray, int], None] | None = None) -> "Store":
        """Copy dense rows, or take over CSR ones. `check(rows, first)` sees each piece copied."""
        return cls(*(_distinct_sparse_rows(X) if is_sparse(X) else _distinct_rows(X, check)))

    @property
    def n_points(self) -> int:
        return self.settled.shape[0] + len(self.added)

    @property
    def width(self) -> int:
        """The cells of a point. If they are sparse, about as many as are stored."""
        return -(-self.settled.size // self.settled.shape[0])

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
        if rows.dtype == self.settled.dtype:
            return True
        with np.errstate(all="ignore"):
            return np.array_equal(rows.astype(self.settled.dtype), rows)

    def add(self, rows: np.ndarray) -> "Store":
        """With further rows. This takes time in proportion to them and to those added before."""
        rows = np.ascontiguousarray(rows, self.settled.dtype) + self.settled.dtype.type(0)
        points, added = np.empty(len(rows), np.int64), self.added
        if not self._table:
            self._table[:] = _hash_table(self.settled)
        hashes, table = self._table
        _look_up(_words(rows), _hashes(rows), _words(self.settled), hashes, table, points)
        if len(new := rows[points < 0]):
            added, places = _distinct_rows(np.concatenate([added, new]) if len(added) else new)
            points[points < 0] = len(self.settled) + places[-len(new) :]
        point_of = appended(self.point_of, points)
        return Store(self.settled, point_of, added, self.n_removed, self._table)

    def remove(self, rows: np.ndarray) -> "Store":
        """Without these rows, whose numbers stay taken."""
        point_of = self.point_of.copy()
        point_of[rows] = REMOVED
        return replace(self, point_of=point_of, n_removed=self.n_removed + len(rows))

    def compacted(self) -> "Store":
        """With every point settled, and only those that have a row."""
        kept = self.point_of != REMOVED
        if not self.n_removed:
            return Store(self.all(), self.point_of)
        points, places = _distinct_rows(self.point_of[kept, None])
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


def _distinct_rows(X: np.ndarray, check: Callable | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the distinct rows, and each row's place among them."""
    n, n_columns = X.shape
    dtype = np.dtype(np.float32 if X.dtype.kind == "f" and X.itemsize <= 4 else np.float64)
    values = np.empty(X.shape, dtype)
    words = _words(values)
    hashes = np.empty(n, np.uint64)
    factors = _factors(words.shape[1])

    def take_in(part: slice) -> None:
        # Pieces that fit the cache make one trip to memory of the three passes.
        for rows in threads.pieces(part, 1 + 2**16 // n_columns):
            np.add(X[rows], dtype.type(0), out=values[rows], casting="unsafe")  # -0.0 becomes 0.0.
            if check:
                check(values[rows], rows.start)
            _hash(words[rows], factors, hashes[rows])

    threads.over_rows(take_in, n, cost=2 + n_columns / 2)
    point_of = np.empty(n, np.int64)
    n_points = _number_points(words, hashes, _empty_table(n), point_of)
    values.resize((n_points, n_columns), refcheck=False)
    return values, point_of


def _distinct_sparse_rows(rows: csr_array) -> tuple[csr_array, np.ndarray]:
    if not rows.data.all():
        rows.eliminate_zeros()
    n, n_columns = rows.shape
    # Identical rows have the same weighted sum, so only the rows that share theirs are compared.
    sums = rows @ np.random.default_rng(0).random(n_columns)
    _, places, counts = np.unique(sums, return_inverse=True, return_counts=True)
    firsts = np.arange(n)
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero(counts[places] > 1).tolist():
        cells = slice(rows.indptr[row], rows.indptr[row + 1])
        firsts[row] = seen.setdefault(
            rows.indices[cells].tobytes() + rows.data[cells].tobytes(), row
        )
    points, point_of = _distinct_rows(firsts[:, None])
    return rows if len(points) == n else rows[firsts == np.arange(n)], point_of


def _words(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.uint32)


def _hashes(rows: np.ndarray) -> np.ndarray:
    words, hashes = _words(rows), np.empty(len(rows), np.uint64)
    _hash(words, _factors(words.shape[1]), hashes)
    return hashes


def _empty_table(n: int) -> np.ndarray:
    return np.full(1 << (2 * n).bit_length(), -1, np.int32)


def _hash_table(points: np.ndarray) -> list[np.ndarray]:
    """The hashes of distinct points, and their table. Being distinct, none of them moves."""
    hashes, table = _hashes(points), _empty_table(len(points))
    _number_points(_words(points), hashes, table, np.empty(len(points), np.int64))
    return [hashes, table]


@functools.lru_cache(maxsize=8)
def _factors(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=n, dtype=np.uint64)


@kernel
def _hash(words: np.ndarray, factors: np.ndarray, hashes: np.ndarray) -> None:
    """Multiply-add hashing: with random factors, the high bits of two rows rarely agree."""
    for row in range(len(words)):
        mixed = np.uint64(0)
        for j in range(len(factors)):
            mixed += words[row, j] * factors[j]
        hashes[row] = (mixed ^ (mixed >> np.uint64(29))) * factors[0]


@kernel
def _number_points(
    words: np.ndarray, hashes: np.ndarray, table: np.ndarray, point_of: np.ndarray
) -> int:
    """Give each row its point, moving each point's words and hash up to the point's number."""
    n, n_points = len(words), 0
    for row in range(n):
        prefetch(table, _slot(hashes[min(row + LOOK_AHEAD, n - 1)], table))
        slot = _probe(words, hashes, table, words[row], hashes[row])
        point = int(np.int64(table[slot]))
        if point < 0:
            point = table[slot] = n_points
            n_points += 1
            if point != row:
                hashes[point] = hashes[row]
                for j in range(words.shape[1]):
                    words[point, j] = words[row, j]
        point_of[row] = point
    return n_points


@inline
def _slot(hashed: np.uint64, table: np.ndarray) -> int:
    return int(np.int64(hashed >> np.uint64(28)) & (len(table) - 1))


@inline
def _probe(
    points: np.ndarray, hashes: np.ndarray, table: np.ndarray, row: np.ndarray, hashed: np.uint64
) -> int:
    """The slot of the point that equals a row, or else the empty slot where it belongs."""
    slot = _slot(hashed, table)
    while table[slot] >= 0:
        if hashes[table[slot]] == hashed:
            differences = 0
            for j in range(len(row)):
                differences += points[table[slot], j] != row[j]
            if differences == 0:
                break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _look_up(
    rows: np.ndarray,
    own_hashes: np.ndarray,
    points: np.ndarray,
    hashes: np.ndarray,
    table: np.ndarray,
    found: np.ndarray,
) -> None:
    """Find the point that equals each row, or -1."""
    for row in range(len(rows)):
        found[row] = table[_probe(points, hashes, table, rows[row], own_hashes[row])]
