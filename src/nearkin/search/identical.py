"""Find identical rows, by hashing their bits as they are copied."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearkin.search import threads
from nearkin.search.simd.jit import inline, kernel
from nearkin.search.simd.vector import prefetch

LOOK_AHEAD = 16  # Rows by which the hash table is prefetched: about one miss's worth of work.
# Rows of these types are held as they are, and by default others as float64.
OWN_TYPES = tuple(map(np.dtype, [np.float64, np.float32, np.float16, np.int8, np.uint8]))

Check = Callable[[np.ndarray, int], None]


def distinct_rows(
    X: np.ndarray, check: Check | None = None, dtype: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the distinct rows, and each row's place among them."""
    native = X.dtype.newbyteorder("=")
    values = np.empty(X.shape, dtype or (native if native in OWN_TYPES else np.float64))
    hashes = np.empty(len(X), np.uint64)
    take_in(X, values, check, hashes)
    point_of = first_copies(values, hashes)[0]
    values.resize((_move_up(_words(values), point_of), X.shape[1]), refcheck=False)
    return values, point_of


def take_in(
    X: np.ndarray, values: np.ndarray, check: Check | None, hashes: np.ndarray | None
) -> None:
    """Copy X to `values` unless it is that array, check the cells, and fill in any `hashes`."""
    words = _words(values)

    def visit(part: slice) -> None:
        # Pieces that fit the cache make one trip to memory of the three passes.
        for rows in threads.pieces(part, 1 + 2**16 // X.shape[1]):
            if values is not X:
                copy_cells(X[rows], values[rows])
            if check:
                check(values[rows], rows.start)
            if hashes is not None:
                _hash(words[rows], _factors(words.shape[1]), hashes[rows])

    threads.over_rows(visit, len(X), cost=2 + X.shape[1] / 2)


def copy_cells(source: np.ndarray, target: np.ndarray) -> None:
    """Copy, with -0.0 as 0.0, so that equal rows have equal bits."""
    if target.dtype == np.float16:  # NumPy's arithmetic on these is slow.
        target[:] = source
        bits = target.view(np.uint16)
        bits *= bits != 0x8000
    else:
        np.add(source, target.dtype.type(0), out=target, casting="unsafe")


def distinct_sparse_rows(rows: csr_array) -> tuple[csr_array, np.ndarray]:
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
    points, point_of = distinct_rows(firsts[:, None])
    return rows if len(points) == n else rows[firsts == np.arange(n)], point_of


def _words(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.uint8 if rows.shape[1] * rows.itemsize % 4 else np.uint32)


class Lookup(NamedTuple):
    """A hash table of some points."""

    words: np.ndarray
    hashes: np.ndarray
    table: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "Lookup":
        hashes = _hashes(points)
        return cls(_words(points), hashes, first_copies(points, hashes)[1])

    def find(self, rows: np.ndarray) -> np.ndarray:
        """The first point that is identical to each row, or -1."""
        found = np.empty(len(rows), np.int64)
        _look_up(_words(rows), _hashes(rows), *self, found)
        return found


def _hashes(rows: np.ndarray) -> np.ndarray:
    words, hashes = _words(rows), np.empty(len(rows), np.uint64)
    _hash(words, _factors(words.shape[1]), hashes)
    return hashes


def first_copies(rows: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the first that is identical to it; and the hash table of those."""
    table = np.full(1 << (2 * len(rows)).bit_length(), -1, np.int32)
    firsts = np.empty(len(rows), np.int64)
    _insert(_words(rows), hashes, table, firsts)
    return firsts, table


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
def _insert(words: np.ndarray, hashes: np.ndarray, table: np.ndarray, firsts: np.ndarray) -> None:
    for row in range(len(words)):
        prefetch(table, _slot(hashes[min(row + LOOK_AHEAD, len(words) - 1)], table))
        slot = _probe(words, hashes, table, words[row], hashes[row])
        if table[slot] < 0:
            table[slot] = row
        firsts[row] = table[slot]


@kernel
def _move_up(words: np.ndarray, firsts: np.ndarray) -> int:
    """Move the first copies to the front, turn `firsts` into their places, and count them."""
    n = 0
    for row in range(len(words)):
        if firsts[row] != row:
            firsts[row] = firsts[firsts[row]]
            continue
        for j in range(words.shape[1] if n != row else 0):
            words[n, j] = words[row, j]
        firsts[row], n = n, n + 1
    return n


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
    for row in range(len(rows)):
        found[row] = table[_probe(points, hashes, table, rows[row], own_hashes[row])]
