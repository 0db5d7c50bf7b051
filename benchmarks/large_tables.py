"""What `nearkin fit` costs with a plain or Bayesian model, on made-up tables that are hard for it.

    python -m benchmarks.large_tables

Each fit is a whole command on a CSV file, after one on a small file that compiles the kernels.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl


def ties(n_rows, random):
    answers = random.integers(2, size=(n_rows, 3))
    y = answers @ [1, 2, 3] + random.normal(size=n_rows)
    return pl.DataFrame(np.array(["no", "yes"])[answers]).with_columns(y=y)


def noisy(n_rows, random):
    X = random.normal(size=(n_rows, 20)).round(4)
    y = np.where(X[:, 0] + X[:, 1] + 2 * random.normal(size=n_rows) > 0, "a", "b")
    return pl.DataFrame(X).with_columns(y=y)


JOBS = [
    ("a number from three yes/no columns", ties, 100_000, "plain"),
    *(
        ("two noisy classes, 20 columns", noisy, n_rows, model)
        for n_rows in (100_000, 1_000_000)
        for model in ("plain", "bayes")
    ),
]


def fit(table, model, path):
    """Seconds, CPU seconds and the peak in MB, as Linux counts it."""
    table.write_csv(path)
    line = [sys.executable, "-m", "nearkin", "fit", path, "--target", "y", "--model", model]
    started = perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, line
    return perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    print("| table | rows | model | seconds | CPU seconds | peak |\n|---|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, make, n_rows, model in JOBS:
            for rows in (5000, n_rows):
                table = make(rows, np.random.default_rng(0))
                seconds, cpu, peak = fit(table, model, Path(folder, "table.csv"))
            figures = f"{seconds:.1f} | {cpu:.1f} | {peak:,.0f} MB"
            print(f"| {name} | {n_rows:,} | {model} | {figures} |", flush=True)
