"""What a Dask cluster costs beside one machine, and the rates from which docs/dask.md plans.

    python -m benchmarks.sharded [speed] [rates] [memory]

The workers are processes on loopback, and the rows are seeded Gaussian float32. Times are the best
of three. The client of the memory table is a process of its own, and reports its peak.
"""

import logging
import pickle
import sys
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from nearkin import KNeighborsClassifier, NearestNeighbors
from nearkin.distributed.cluster import FAN_IN
from nearkin.distributed.results import Question, merge
from nearkin.distributed.shard import Shard
from nearkin.search import Metric, threads
from nearkin.voting import EncodedTargets

COLUMNS, K, CLASSES = 128, 10, 10
MEMORY_LIMIT = 1_000_000_000


@contextmanager
def cluster(n_workers, memory_limit=None):
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.ERROR,
        ) as local,
        Client(local) as client,
    ):
        yield client


def gaussian(n_rows, chunk, seed=0):
    random = da.random.default_rng(seed)
    return random.standard_normal((n_rows, COLUMNS), dtype=np.float32, chunks=(chunk, -1))


def labelled(X):
    return da.arange(len(X), chunks=X.chunks[:1]) % CLASSES


def seconds(work) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def speed(n_rows=1_000_000, n_queries=8000) -> None:
    print(f"{n_rows:,} rows of {COLUMNS}, {n_queries:,} queries, k = {K}.\n")
    print("| job | a worker's memory | shards | two threads | two workers | speed |")
    print("|---|--:|--:|--:|--:|--:|")
    X, queries = gaussian(n_rows, n_rows // 8), gaussian(n_queries, -1, seed=1).compute()
    local = KNeighborsClassifier(K, n_jobs=2).fit(X.compute(), labelled(X).compute())
    for gigabytes in (8, 2):
        with cluster(2, gigabytes * 10**9):
            sharded = KNeighborsClassifier(K).fit(X, labelled(X))
            for job, tolerance in [("kneighbors", 0), ("predict_proba", 1e-12)]:
                calls = [partial(getattr(model, job), queries) for model in (local, sharded)]
                np.testing.assert_allclose(*(call() for call in calls), rtol=0, atol=tolerance)
                here, there = map(seconds, calls)
                print(
                    f"| `{job}` | {gigabytes} GB | {sharded.training_rows().numblocks[0]} "
                    f"| {n_queries / here:,.0f}/s | {n_queries / there:,.0f}/s "
                    f"| {here / there:.0%} |",
                    flush=True,
                )
    print()


def rates(n_rows=250_000, n_queries=8192) -> None:
    X, queries = (gaussian(n, -1, seed=n).compute() for n in (n_rows, n_queries))
    targets = EncodedTargets.of_classes(np.arange(n_rows)[:, None] % CLASSES, [CLASSES], None)
    question = Question(K, "sums", targets=True)
    with threads.limit(1):
        shard = Shard(X, targets, 0, Metric.named(), "auto")
        build = seconds(lambda: Shard(X, targets, 0, Metric.named(), "auto"))
        found = shard.find(queries, None, None, question=question)
        find = seconds(lambda: shard.find(queries, None, None, question=question))
        # As other shards would answer: lists of the same form, at other distances.
        stretches = np.random.default_rng(0).uniform(0.98, 1.02, FAN_IN)
        near = found.near
        parts = [
            found._replace(near=near._replace(distances=near.distances * s)) for s in stretches
        ]
        merging = seconds(lambda: merge(parts, question)) / FAN_IN
    with cluster(2):
        tiny = NearestNeighbors(n_neighbors=1).fit(gaussian(200, 1))
        lazy = tiny.kneighbors(gaussian(300, 1).map_blocks(np.copy, chunks=(np.nan, COLUMNS)))[1]
        n_tasks = len(lazy.__dask_optimize__(lazy.dask, lazy.__dask_keys__()))
        a_task = seconds(lazy.compute) / n_tasks

    print(f"One thread, a shard of {n_rows:,} rows, a block of {n_queries:,} queries.\n")
    print("| rate | measured |\n|---|--:|")
    print(f"| building | {n_rows / build:,.0f} rows/s |")
    print(f"| searching | {n_rows * n_queries / find / 1e9:.2f} billion pairs/s |")
    print(f"| searching, a query and shard | {find / n_queries * 1e6:.0f} µs |")
    print(f"| merging, a query and shard | {merging / n_queries * 1e6:.2f} µs |")
    print(f"| results, a query and shard | {len(pickle.dumps(found)) / n_queries:.0f} bytes |")
    a_row = sys.getsizeof(shard) / n_rows
    print(f"| a shard's memory, as Dask is told it | {a_row:.0f} bytes a row |")
    print(f"| a task that does next to nothing | {a_task * 1e3:.1f} ms |\n", flush=True)


def peak_bytes() -> int:
    """The most memory that this process has held, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def fit_and_predict(address, n_rows):
    with Client(address):
        X = gaussian(n_rows, 50_000)
        started = perf_counter()
        model = KNeighborsClassifier(1).fit(X, labelled(X))
        fitted = perf_counter()
        rows = np.arange(0, n_rows, n_rows // 1000 + 1)  # each is its own nearest neighbour
        queries = model.training_rows()[rows].compute()
        asked = perf_counter()
        np.testing.assert_array_equal(model.predict(queries), rows % CLASSES)
        return fitted - started, perf_counter() - asked, peak_bytes()


def memory(n_workers=8) -> None:
    print(f"{n_workers} workers, each limited to {MEMORY_LIMIT / 1e9:g} GB; 1,000 queries.\n")
    print("| rows | data | fit | predict | client's peak | fullest worker's peak |")
    print("|--:|--:|--:|--:|--:|--:|")
    with cluster(n_workers, MEMORY_LIMIT) as client:
        workers = set(client.nthreads())
        for n_rows in (300_000, 1_000_000, 2_500_000):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                job = pool.submit(fit_and_predict, client.scheduler.address, n_rows)
                fit, predict, peak = job.result()
            peaks = client.run(peak_bytes)
            assert set(peaks) == workers, "A worker was restarted."
            print(
                f"| {n_rows:,} | {4 * COLUMNS * n_rows / 1e9:.2f} GB | {fit:.1f} s "
                f"| {predict:.1f} s | {peak / 1e6:.0f} MB | {max(peaks.values()) / 1e6:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    for section in (speed, rates, memory):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
