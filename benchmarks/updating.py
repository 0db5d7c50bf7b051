"""Time adding, removing, filtering and opening, each against the work that it spares.

    python -m benchmarks.updating [--cpu] [adding] [models] [filtering] [opening]

With --cpu it counts CPU seconds on one thread, which a busy machine hardly disturbs.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import nearkin
from benchmarks.search_jobs import gaussian
from nearkin.search import threads

BY_CPU = "--cpu" in sys.argv
clock = time.process_time if BY_CPU else time.perf_counter

# A new process opens the file, once another file has made it load all its code.
OPENING = """
import sys, time, numpy as np, nearkin
def private():
    return 1024 * int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0])
query = np.ones((1, 256), np.float32)
nearkin.load(sys.argv[1]).kneighbors(query)
clock, before = getattr(time, sys.argv[3]), private()
start = clock()
model = nearkin.load(sys.argv[2])
model.kneighbors(query)
print(clock() - start, private() - before)
"""


def seconds(function, runs=3):
    times = []
    for _ in range(runs):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def fit(X):
    return nearkin.NearestNeighbors(n_neighbors=10, n_jobs=1 if BY_CPU else None).fit(X)


def adding(n=300_000, changes=15_000):
    print("\n| 300,000 rows | a refit, ms | adding a row, µs | share of a refit | search after |")
    print("|---|--:|--:|--:|--:|")
    for n_columns, n_queries in (3, 10_000), (32, 1000), (256, 500):
        X, more = gaussian(n, changes + n_queries, n_columns)
        queries, model = more[changes:], fit(X[:2000]).partial_fit(X[2000:2001])
        refit, model = seconds(lambda X=X: fit(X), 2), fit(X)
        start = clock()
        for row in range(changes):  # Enough for several rebuilds of the engine.
            model.partial_fit(more[row : row + 1])
        add = (clock() - start) / changes
        for rows in np.random.default_rng(0).permutation(n)[:changes].reshape(10, -1):
            model.remove(rows)
        fresh = fit(model.training_rows())
        found = [each.kneighbors(queries[:50]) for each in (model, fresh)]
        np.testing.assert_array_equal(found[0][1], model.row_numbers_[found[1][1]])
        searches = [partial(each.kneighbors, queries) for each in (model, fresh)]
        after, new = np.min([[seconds(search, 1) for search in searches] for _ in range(5)], axis=0)
        costs = f"{1e3 * refit:,.0f} | {1e6 * add:,.0f} | 1/{refit / add:,.0f}"
        print(f"| {n_columns} columns | {costs} | {after / new:.2f}x |", flush=True)


def models(n=300_000, changes=2500):
    """A `TableModel` of a made-up table: an id, eight numbers and a category."""
    print("\n| 300,000 rows | a refit, s | adding a row, ms | share of a refit | a removal, s |")
    print("|---|--:|--:|--:|--:|")
    X, random = gaussian(n + changes, 0, 8)[0].astype(float), np.random.default_rng(0)
    table = {"ref": np.char.add("R", np.arange(len(X)).astype(str))}
    table |= {f"x{at}": column for at, column in enumerate(X.T)}
    table["town"] = random.choice(["Leeds", "York", "Hull"], len(X))
    table["y"] = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + random.normal(0, 0.3, len(X))

    def rows(start, stop):
        return {name: column[start:stop] for name, column in table.items()}

    def fitted(kind, n_rows):
        model = nearkin.TableModel("y", id="ref", model=kind).fit(rows(0, n_rows))
        model.evaluation_  # noqa: B018 (a fit is not done until it is scored)
        return model

    for kind in "auto", "plain":
        with threads.limit(1 if BY_CPU else None):
            fitted(kind, 2000).partial_fit(rows(n, n + 1)).remove("R0")
            start, model = clock(), fitted(kind, n)
            refit, start = clock() - start, clock()
            for row in range(n, n + changes):  # Enough for a rebuild of each engine.
                model.partial_fit(rows(row, row + 1))
            add, start = (clock() - start) / changes, clock()
            model.remove([f"R{row}" for row in range(100)])
            costs = f"{refit:.1f} | {1e3 * add:.1f} | 1/{refit / add:,.0f} | {clock() - start:.1f}"
        print(f"| {kind} | {costs} |", flush=True)


def filtering(n=300_000, shares=(0.5, 0.1, 0.01, 0.001)):
    print(f"\n| 300,000 x 256 | no mask, ms | {' | '.join(f'{share:.1%}' for share in shares)} |")
    print("|---|--:|" + "--:|" * len(shares))
    X, queries = gaussian(n, 2000, 256)
    model, draws = fit(X), np.random.default_rng(0).random((3, n))
    for name, some, n_masks in [
        ("2,000 queries", queries, 3),
        ("one query, a new mask", queries[:1], 3),
        ("one query, the last mask again", queries[:1], 1),
    ]:
        whole, gains = seconds(lambda some=some: model.kneighbors(some)), []
        for share in shares:
            masks = iter(list(draws[:n_masks] < share) * 3)
            masked = seconds(lambda q=some, m=masks: model.kneighbors(q, where=next(m)))
            gains.append(f"{whole / masked:.1f}x")
        print(f"| {name} | {1e3 * whole:,.1f} | {' | '.join(gains)} |", flush=True)


def opening():
    print("\n| 600,000 x 256 | a fit, ms | load and a query | private memory | file |")
    print("|---|--:|--:|--:|--:|")
    rows = gaussian(600_000, 0, 256)[0]
    for X in rows, rows.astype(np.float16):
        with tempfile.TemporaryDirectory() as folder:
            small, large = Path(folder, "small.npz"), Path(folder, "large.npz")
            nearkin.save(fit(X[:40_000]), small)
            nearkin.save(fit(X), large)
            fitting = seconds(lambda X=X: fit(X), 2)
            command = [sys.executable, "-c", OPENING, small, large, clock.__name__]
            runs = [subprocess.check_output(command).split() for _ in range(3)]
            took, private = min([float(figure) for figure in run] for run in runs)
            sizes = f"{private / X.nbytes:.1%} of the rows | {large.stat().st_size / X.nbytes:.2f}x"
        print(f"| {X.dtype} | {1e3 * fitting:,.0f} | {took / fitting:.2f} of a fit | {sizes} |")


if __name__ == "__main__":
    tables = [adding, models, filtering, opening]
    for table in [table for table in tables if table.__name__ in sys.argv] or tables:
        table()
