"""`nearkin predict` as a whole command: how soon it answers, and its memory with many classes.

    python -m benchmarks.commands

The tables are made up. Each command is a new process; for one row the best of five counts. It needs
Linux, and Python's own cache of bytecode: unset PYTHONDONTWRITEBYTECODE.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import polars as pl


def run(line):
    """The seconds, CPU seconds and peak megabytes of one command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "nearkin", *line.split()]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, line
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def write(name, n_rows, n_classes):
    random = np.random.default_rng(0)
    centres, y = 3 * random.normal(size=(n_classes, 8)), np.arange(n_rows) % n_classes
    X = centres[y] + np.random.default_rng(n_rows).normal(0, 0.5, (n_rows, 8))
    pl.DataFrame(X.round(3)).with_columns(y=pl.Series([f"c{c}" for c in y])).write_csv(name)


def main():
    for n_classes, n_training, sizes in (3, 150, [1]), (5000, 20_000, [40_000, 160_000]):
        write("train.csv", n_training, n_classes)
        for model in "auto", "plain":
            run(f"fit train.csv --target y --model {model} -o m.npz")
            for n_rows in sizes:
                write("new.csv", n_rows, n_classes)
                runs = [
                    run("predict m.npz new.csv --brief") for _ in range(5 if n_rows == 1 else 1)
                ]
                seconds, cpu, memory = np.min(runs, axis=0)
                job = f"{model}, {n_classes:,} classes, {n_rows:,} rows"
                print(f"{job}: {seconds:.2f} s, {cpu:.2f} of CPU, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
