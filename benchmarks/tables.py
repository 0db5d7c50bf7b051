"""Time a file's way to predictions against pandas and scikit-learn, and how reading grows.

    python -m benchmarks.tables [FOLDER]

FOLDER holds adult-train.csv (UCI's adult.data) and diamonds.csv (ggplot2's). Both sides read the
file, encode it, fit on four rows in five and predict the rest with k=10. Growth is measured on a
made-up table, each size in a process of its own.
"""

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import nearkin
from nearkin.tables import read_batches, read_target

K = 10
TABLES = [("adult-train.csv", 14, "Classifier"), ("diamonds.csv", 6, "Regressor")]


def ours(path, target, kind):
    table = nearkin.read_table(path)
    y, X = read_target(table, target + 1).values, table.drop(target + 1)
    test = np.arange(len(y)) % 5 == 0
    encoder = nearkin.TableEncoder()
    model = getattr(nearkin, f"KNeighbors{kind}")(K)
    model.fit(encoder.fit_transform(X.take(~test)), y[~test])
    return model.predict(encoder.transform(X.take(test))), y[test]


def theirs(path, target, kind):
    import pandas as pd
    from sklearn import neighbors
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    X = pd.read_csv(path, header=None if kind == "Classifier" else 0)
    y = X.pop(X.columns[target]).to_numpy()
    test = np.arange(len(y)) % 5 == 0
    X.columns = X.columns.astype(str)
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = make_pipeline(encoder, getattr(neighbors, f"KNeighbors{kind}")(K))
    return model.fit(X[~test], y[~test]).predict(X[test]), y[test]


def timed(job, path, target, kind):
    """The best of three runs after a first, and the error of the predictions."""
    predicted, y = job(path, target, kind)
    error = (
        np.mean(predicted != y) if kind == "Classifier" else np.mean((predicted - y) ** 2) ** 0.5
    )
    return min(timeit.repeat(lambda: job(path, target, kind), number=1, repeat=3)), error


def race(folder):
    print("| file to predictions | nearkin | pandas and scikit-learn | ratio | errors |")
    print("|---|---|---|---|---|")
    for name, *task in TABLES:
        (a, error_a), (b, error_b) = (timed(job, folder / name, *task) for job in (ours, theirs))
        print(f"| {name} | {a:.3f} s | {b:.3f} s | {b / a:.1f}x | {error_a:.4g}, {error_b:.4g} |")
    print()


def write_table(path, n_rows):
    import polars as pl

    r = np.random.default_rng(0)
    columns = {f"x{at}": r.normal(size=n_rows).round(4) for at in range(6)}
    columns["town"] = np.char.add("town ", r.integers(0, 12, n_rows).astype(str))
    columns["day"] = r.integers(18_000, 20_000, n_rows).astype("datetime64[D]")
    pl.DataFrame(columns).write_csv(path)


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def measure(mode, path, small):
    """Print the seconds and the added peak memory of one job. Runs in a process of its own."""
    encoder = nearkin.TableEncoder().fit(nearkin.read_table(small))
    before, start = peak_megabytes(), time.perf_counter()
    if mode == "whole":
        encoder.fit_transform(nearkin.read_table(path))
    else:
        for batch in read_batches(path):
            encoder.transform(batch)
    print(time.perf_counter() - start, peak_megabytes() - before)


def growth():
    print("| reading and encoding | 200,000 rows | 2,000,000 rows | time | memory |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        small, *paths = (Path(folder, f"{n_rows}.csv") for n_rows in (1000, 200_000, 2_000_000))
        for path in (small, *paths):
            write_table(path, int(path.stem))
        for mode in ("whole", "in batches"):
            commands = ([sys.executable, "-m", "benchmarks.tables", mode, p, small] for p in paths)
            few, many = (np.array(subprocess.check_output(c).split(), float) for c in commands)
            cells = [f"{seconds:.2f} s, {memory:.0f} MB" for seconds, memory in (few, many)]
            print("|", " | ".join([mode, *cells, *(f"{ratio:.1f}x" for ratio in many / few)]), "|")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        measure(*sys.argv[1:])
    else:
        if len(sys.argv) == 2:
            race(Path(sys.argv[1]))
        growth()
