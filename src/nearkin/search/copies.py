"""Store identical rows once, as a *point*, and remember which rows each point stands for.

So 50,000 rows with four distinct values cost a search what four rows do.
"""

import functools
from typing import NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.jit import inline, kernel
from nearkin.search.metric import check_values
from nearkin.search.vector import prefetch

LOOK_AHEAD = 16  # Rows by which the hash table is prefetched: about one miss's worth of work.


class Copies(NamedTuple):
    """Which training rows are identical. Points are numbered in order of their first row."""

    point_of: np.ndarray  # (rows,)
    starts: np.ndarray  # (points + 1,) point i stands for rows[starts[i]:starts[i + 1]]
    rows: np.ndarray  # (rows,) ascending within each point

    @property
    def n_points(self) -> int:
        return len(self.starts) - 1


def distinct_rows(X: np.ndarray, largest: float) -> tuple[np.ndarray, Copies]:
    """A C-contiguous copy of the distinct rows of `X`, whose values are checked on the way."""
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
            check_values(values[rows], largest, rows.start)
            _hash(words[rows], factors, hashes[rows])

    threads.over_rows(take_in, n, cost=2 + n_columns / 2)
    point_of = np.empty(n, np.int64)
    table = np.full(1 << (2 * n).bit_length(), -1, np.int32)
    n_points = _number_points(words, hashes, table, point_of)
    if n_points == n:
        starts = np.arange(n + 1)
        return values, Copies(point_of, starts, point_of)
    copies = Copies(point_of, np.zeros(n_points + 1, np.int64), np.empty(n, np.int64))
    np.cumsum(np.bincount(point_of)[:-1], out=copies.starts[2:])
    _list_rows(point_of, copies.starts[1:], copies.rows)
    values.resize((n_points, n_columns), refcheck=False)
    return values, copies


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
