"""The store: identical rows held once, as a *point*, with the rows that each point stands for.

So 50,000 rows with four distinct values cost a search what four rows do.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import prefetch

LOOK_AHEAD = 16  # Rows by which the hash table is prefetched: about one miss's worth of work.


class Copies(NamedTuple):
    """Which training rows are identical, and which of them are visible."""

    point_of: np.ndarray  # (rows,)
    starts: np.ndarray  # (points + 1,) point i stands for rows[starts[i]:starts[i + 1]]
    rows: np.ndarray  # (visible rows,) ascending within each point
    distinct: bool  # Whether point i is row i.
    ordered: bool = True  # Whether the points are in the order of their first visible rows.

    @classmethod
    def of(cls, point_of: np.ndarray, n_points: int) -> "Copies":
        """From the point of each row. Points are numbered in order of their first row."""
        if n_points == len(point_of):
            return cls(point_of, np.arange(n_points + 1), point_of, True)
        copies = cls(point_of, np.zeros(n_points + 1, np.int64), np.empty_like(point_of), False)
        np.cumsum(np.bincount(point_of)[:-1], out=copies.starts[2:])
        _list_rows(point_of, copies.starts[1:], copies.rows)
        return copies

    @property
    def n_points(self) -> int:
        return len(self.starts) - 1

    def sizes(self) -> np.ndarray:
        """(points,) how many visible rows each stands for."""
        return np.diff(self.starts)

    def visible(self) -> np.ndarray:
        """(rows,) whether each can be found."""
        mask = np.zeros(len(self.point_of), bool)
        mask[self.rows] = True
        return mask

    def where(self, mask: Any) -> "Copies":
        """With only the rows that a boolean mask allows left visible."""
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != self.point_of.shape:
            raise InputError(
                f"A mask is one boolean for each of the {len(self.point_of)} training rows, not "
                f"{mask.dtype} of shape {mask.shape}."
            )
        kept = mask[self.rows]
        starts = np.append(0, kept.cumsum())[self.starts]
        return Copies(self.point_of, starts, self.rows[kept], self.distinct, self.distinct)


class Store(NamedTuple):
    """The distinct training rows, dense or sparse."""

    points: Any
    copies: Copies

    @classmethod
    def of(cls, X: Any, check: Callable[[np.ndarray, int], None] | None = None) -> "Store":
        """Copy dense rows, or take over CSR ones. `check(rows, first)` sees each piece copied."""
        return cls(*(_distinct_sparse_rows(X) if is_sparse(X) else _distinct_rows(X, check)))


def is_sparse(X: Any) -> bool:
    return type(X) is not np.ndarray and issparse(X)  # The first test is ten times quicker.


def take(X: Any, rows: np.ndarray) -> Any:
    """`X[rows]`, in the quickest way."""
    return X[rows] if is_sparse(X) or not X.flags.c_contiguous else X.take(rows, axis=0)


def _distinct_rows(X: np.ndarray, check: Callable | None = None) -> tuple[np.ndarray, Copies]:
    n, n_columns = X.shape
    dtype = np.dtype(np.float32 if X.dtype.kind == "f" and X.itemsize <= 4 else np.float64)
    values = np.empty(X.shape, dtype)
    words = values.view(np.uint32)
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
    table = np.full(1 << (2 * n).bit_length(), -1, np.int32)
    n_points = _number_points(words, hashes, table, point_of)
    values.resize((n_points, n_columns), refcheck=False)
    return values, Copies.of(point_of, n_points)


def _distinct_sparse_rows(rows: csr_array) -> tuple[csr_array, Copies]:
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
    copies = _distinct_rows(firsts[:, None])[1]
    return rows if copies.n_points == n else rows[firsts == np.arange(n)], copies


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
        slot = _slot(hashes[row], table)
        while table[slot] >= 0 and not _identical(words, hashes, table[slot], row):
            slot = (slot + 1) & (len(table) - 1)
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
def _identical(words: np.ndarray, hashes: np.ndarray, first: int, second: int) -> bool:
    if hashes[first] != hashes[second]:
        return False
    differences = 0
    for j in range(words.shape[1]):
        differences += words[first, j] != words[second, j]
    return differences == 0


@kernel
def _list_rows(point_of: np.ndarray, ends: np.ndarray, rows: np.ndarray) -> None:
    """A counting sort. `ends` comes in as each point's start and leaves as its end."""
    for row in range(len(point_of)):
        rows[ends[point_of[row]]] = row
        ends[point_of[row]] += 1
