"""From a file to predictions, against pandas and scikit-learn; and how soon `fit` answers.

    python -m benchmarks.pipeline FOLDER

FOLDER holds adult-train.csv (UCI Adult, no header) and diamonds.csv (ggplot2). Each is cut into a
file to fit on and one of every fifth row to predict. Both sides read the two files, encode the
columns, fit with k = 15 and predict, in this one process; the best of three runs counts.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearkin
from nearkin.demos import tshirts

K = 15

# The file, whether it has a header, and the target's position from 1.
TABLES = [("adult-train.csv", False, 15), ("diamonds.csv", True, 7)]


def timed(job, runs=3):
    """The least time of several runs, and the last result."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def with_nearkin(train, new, header, target):
    return nearkin.TableModel(target, model="plain", k=K).fit(train).predict(new)


def with_pandas(train, new, header, target):
    known, asked = (pd.read_csv(path, header=0 if header else None) for path in (train, new))
    y = known.pop(known.columns[target - 1])
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=0,  # dense rows are several times faster to search
    )
    kind = KNeighborsRegressor if pd.api.types.is_numeric_dtype(y) else KNeighborsClassifier
    return make_pipeline(encoder, kind(K, n_jobs=-1)).fit(known, y).predict(asked[known.columns])


def cut(path, header, folder):
    lines = [line for line in path.read_text().splitlines(keepends=True) if line.strip()]
    top, rows = lines[: int(header)], lines[int(header) :]
    train, new = folder / "train.csv", folder / "new.csv"
    train.write_text("".join(top + [row for at, row in enumerate(rows) if at % 5]))
    new.write_text("".join(top + rows[::5]))
    return train, new


def agreement(ours, theirs):
    """The two encode two-valued columns and break ties differently, so they are near, not equal."""
    if ours.dtype.kind == "f":
        return f"correlation {np.corrcoef(ours, theirs)[0, 1]:.4f}"
    return f"{np.mean(ours == np.char.strip(theirs.astype(str))):.1%} equal"


def race(tables, scratch):
    print("| file to predictions | nearkin | pandas + scikit-learn | speed-up | predictions |")
    print("|---|--:|--:|--:|---|")
    for name, header, target in TABLES:
        job = (*cut(tables / name, header, scratch), header, target)
        ours, predicted = timed(lambda job=job: with_nearkin(*job))
        theirs, expected = timed(lambda job=job: with_pandas(*job))
        same = agreement(predicted, expected)
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}x | {same} |")


def start_up(scratch):
    def python(*arguments, **environment):
        command = [sys.executable, *arguments]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)

    tshirts().rows.write_csv(scratch / "small.csv")
    yardstick, _ = timed(lambda: python("-c", "import sklearn.neighbors"))
    print(f"\n| 200 rows | time | against `import sklearn.neighbors` ({yardstick:.2f} s) |")
    print("|---|--:|--:|")
    for model in ("auto", "plain"):
        fit = ["-m", "nearkin", "fit", str(scratch / "small.csv"), "--target", "size"]
        cache = {"NUMBA_CACHE_DIR": str(scratch / model)}
        for run, runs in (("first run", 1), ("later runs", 3)):
            took, _ = timed(lambda f=fit, m=model, c=cache: python(*f, "--model", m, **c), runs)
            print(f"| `fit --model {model}`, {run} | {took:.2f} s | {took / yardstick:.1f}x |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        race(Path(sys.argv[1]), Path(folder))
        start_up(Path(folder))
