"""How the search's time and memory grow, what awkward data costs, and how near the peak it runs.

    python -m benchmarks.scaling

All the data is seeded and made up. Times are the best of three, and memory is the most that NumPy
and Python held at once beyond the inputs.
"""

import timeit
import tracemalloc
from functools import partial
from unittest import mock

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.search_jobs import gaussian
from nearkin import KNeighborsClassifier
from nearkin.search import Index, Metric, threads
from nearkin.search.engines.choice import ALGORITHMS
from nearkin.search.simd import processor
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.tiles import TILE, _overlap_operation
from nearkin.search.simd.vector import load, total

BASE = {"rows": 50_000, "columns": 32, "queries": 5000, "k": 10, "classes": 10}


def seconds(work) -> float:
    work()
    return min(timeit.repeat(work, number=1, repeat=3))


def megabytes(work) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def classifying(rows, columns, queries, k, classes):
    X, new = gaussian(rows, queries, columns)
    y = np.arange(rows) % classes
    return lambda: KNeighborsClassifier(k).fit(X, y).predict(new)


def growth() -> None:
    work = classifying(**BASE)
    time, memory = seconds(work), megabytes(work)
    base = ", ".join(f"{name} {value:,}" for name, value in BASE.items())
    print(f"Fit and predict with {base}: {1000 * time:.0f} ms and {memory:.0f} MB.\n")
    print("| ten times the | time | memory |\n|---|--:|--:|")
    for name, value in BASE.items():
        work = classifying(**BASE | {name: 10 * value})
        print(f"| {name} | {seconds(work) / time:.1f}x | {megabytes(work) / memory:.1f}x |")
    work = classifying(**BASE | {"rows": 1_000_000, "columns": 128})
    print(f"\nA million rows of 128 float32 (512 MB) take {megabytes(work):.0f} MB more.\n")


def awkward_inputs(n=50_000, n_queries=1000, n_columns=32):
    random = np.random.default_rng(5)
    rows = random.standard_normal((n + n_queries, n_columns))
    first_column, first_row = np.eye(1, n_columns), np.eye(len(rows), 1)
    times = 1.7e9 + random.uniform(0, 3e7, (len(rows), 1))
    centres = 1e4 * random.standard_normal((20, n_columns))
    cases = {
        "nothing awkward": rows,
        "a timestamp column": rows + times * first_column,
        "one wild outlier": rows + 1e9 * first_row,
        "tight clumps": centres[random.integers(20, size=len(rows))] + 1e-3 * rows,
    }
    for name, values in cases.items():
        yield name, values[:n], values[n:]
    yield "sorted rows", rows[np.argsort(-np.linalg.norm(rows[:n], axis=1))], rows[n:]
    yield "far-off queries", rows[:n], rows[n:] + 1000


def brute_index(X, metric):
    """An index that measures every row in float64."""
    with mock.patch.dict(ALGORITHMS, auto=[]):
        return Index(X, metric)


def awkward() -> None:
    def search(kind, X, queries):
        kind(X, Metric.named()).nearest(queries, 10)

    print("| 50,000 x 32, 1,000 queries | ms | of our plain scan's time | of `cdist`'s |")
    print("|---|--:|--:|--:|")
    for name, X, queries in awkward_inputs():
        ours, plain = (seconds(partial(search, kind, X, queries)) for kind in (Index, brute_index))
        scipy = timeit.timeit(partial(cdist, queries, X), number=1)
        print(f"| {name} | {1000 * ours:.0f} | {ours / plain:.2f} | {ours / scipy:.2f} |")


_multiply_add = _overlap_operation(8, euclidean=True)


@kernel
def _spin(packs, n):
    """The scan's instruction, on sixteen registers and with no loads."""
    a = load(packs, 0, TILE)
    b, c, d, rows = a + 1, a + 2, a + 3, a + 4
    for _ in range(n):
        a, b = _multiply_add(packs, 0, rows, a), _multiply_add(packs, 0, rows, b)
        c, d = _multiply_add(packs, 0, rows, c), _multiply_add(packs, 0, rows, d)
    return total(a + b + c + d)


def peak() -> None:
    n, packs = 10**7, np.arange(TILE, dtype=np.int32)
    cores = range(threads.count())
    spun = seconds(lambda: list(threads.each(lambda _: _spin(packs, n), cores)))
    rate = len(cores) * n * 4 * TILE * 4 / spun
    print(f"\nThe processor multiplies and adds {rate / 1e9:,.0f} billion bytes a second.\n")
    print("| 100,000 rows, 5,000 queries | share of that rate |\n|---|--:|")
    for n_columns in (32, 128, 768):
        X, queries = gaussian(100_000, 5000, n_columns)
        time = seconds(partial(Index(X, Metric.named()).nearest, queries, 10))
        print(f"| {n_columns} columns | {X.size * len(queries) / time / rate:.0%} |")


if __name__ == "__main__":
    growth()
    awkward()
    if "avx512vnni" in processor.FEATURES:
        peak()
