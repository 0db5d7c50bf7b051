"""How the time and memory of reading a table, and of `nearkin predict`, grow with its rows.

    python -m benchmarks.tables

The table is made up, and each size runs in a process of its own.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import nearkin
from nearkin.cli import main


def write_table(path, n_rows):
    import polars as pl

    r = np.random.default_rng(0)
    columns = {f"x{at}": r.normal(size=n_rows).round(4) for at in range(6)}
    columns["town"] = np.char.add("town ", r.integers(0, 12, n_rows).astype(str))
    columns["day"] = r.integers(18_000, 20_000, n_rows).astype("datetime64[D]")
    pl.DataFrame(columns).write_csv(path)


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def encode(path, model):
    nearkin.TableEncoder().fit_transform(nearkin.read_table(path))


def predict(path, model):
    assert main(["predict", model, path, "-o", f"{path}.out"]) == 0


JOBS = {"reading and encoding": encode, "`nearkin predict`": predict}


def measure(job, path, small, model):
    """Print the seconds and the peak memory of one job, and its rise above a small one's."""
    JOBS[job](small, model)
    before, start = peak_megabytes(), time.perf_counter()
    JOBS[job](path, model)
    print(time.perf_counter() - start, peak_megabytes() - before, peak_megabytes())


def growth(folder):
    small, *paths = (folder / f"{n_rows}.csv" for n_rows in (1000, 200_000, 2_000_000))
    for path in (small, *paths):
        write_table(path, int(path.stem))
    model = folder / "model.npz"
    nearkin.save(nearkin.TableModel("x0", model="plain", k=10).fit(small), model)
    print("| | 200,000 rows | 2,000,000 rows | time | added memory | the process's memory |")
    print("|---|---|---|--:|--:|--:|")
    for job in JOBS:
        commands = (
            [sys.executable, "-m", "benchmarks.tables", job, p, small, model] for p in paths
        )
        few, many = (np.array(subprocess.check_output(c).split(), float) for c in commands)
        cells = [f"{seconds:.2f} s, +{added:.0f} MB" for seconds, added, _ in (few, many)]
        print("|", " | ".join([job, *cells, *(f"{ratio:.1f}x" for ratio in many / few)]), "|")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            growth(Path(folder))
