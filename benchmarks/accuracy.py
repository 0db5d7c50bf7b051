"""The automatic model against a grid-searched kNN and a random forest, on public tables.

    python -m benchmarks.accuracy FOLDER [--cache DIR]   losses, honesty and coverage
    python -m benchmarks.accuracy FOLDER --speed         fitting time and memory

FOLDER holds any of the files that `public_tables` names. Every contestant gets the same five folds.
"""

import argparse
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks import accuracy_peers as peers
from benchmarks.public_tables import SOURCES, is_set_aside, read
from nearkin import AutoKNNClassifier, AutoKNNRegressor

COVERAGE, SURE = 0.9, 0.99
RATIOS = ["error / grid", "error / forest", "log loss / calibrated", "RMSE / grid", "RMSE / forest"]
TIMED = ["iris.csv", "vehicle.arff", "concrete.csv", "phoneme.csv", "spambase.arff"]


def automatic(task, **params):
    return (AutoKNNClassifier if task == "class" else AutoKNNRegressor)(**params)


def out_of_fold(frame, y, task):
    """What the automatic model says about each row while that row's fold is held out."""
    folds = []
    for train, test in peers.FOLDS.split(frame):
        model, rows = automatic(task).fit(frame.iloc[train], y[train]), frame.iloc[test]
        said = {"own": model.score_, "unfamiliar": model.unfamiliar(rows) > 1}
        if task == "class":
            probabilities, truth = model.predict_proba(rows), model.classes_ == y[test, None]
            said["predicted"] = model.classes_[probabilities.argmax(axis=1)]
            said["sure"] = probabilities.max(axis=1) >= SURE
            said["probability"] = (probabilities * truth).sum(axis=1)
            said["covered"] = (model.predict_set(rows, COVERAGE) & truth).any(axis=1)
        else:
            low, high = model.predict_interval(rows, COVERAGE).T
            said["predicted"] = model.predict(rows)
            said["covered"] = (low <= y[test]) & (y[test] <= high)
        folds.append(pd.DataFrame(said, index=test))
    return pd.concat(folds).sort_index()


def compare(y, task, ours, theirs):
    """One table's line of the results."""
    line = {"covered": ours.covered.mean(), "unfamiliar": ours.unfamiliar.mean()}
    if task == "number":
        loss = np.sqrt(np.mean((ours.predicted - y) ** 2))
        for peer in ("grid", "forest"):
            line[f"RMSE / {peer}"] = loss / np.sqrt(np.mean((theirs[peer] - y) ** 2))
        return line | {"loss": loss, "own RMSE / test": np.sqrt(-ours.own.mean()) / loss}
    wrong = ours.predicted != y
    for peer in ("grid", "forest"):  # One error more each keeps a flawless table's ratio finite.
        line[f"error / {peer}"] = (wrong.sum() + 1) / ((theirs[peer] != y).sum() + 1)
    return line | {
        "loss": wrong.mean(),
        "log loss / calibrated": log_loss(ours.probability) / log_loss(theirs["calibrated"]),
        "flattery": ours.own.mean() - (1 - wrong.mean()),
        "sure": ours.sure.sum(),
        "sure and wrong": (ours.sure & wrong).sum(),
    }


def log_loss(probabilities):
    return -np.log(np.maximum(probabilities, 1e-15)).mean()


def report_losses(folder, sources, cache):
    peer_predictions = Memory(cache, verbose=0).cache(peers.predictions)
    lines = []
    for source in sources:
        frame, y = read(folder, source)
        ours, theirs = out_of_fold(frame, y, source.task), peer_predictions(frame, y, source.task)
        part = "set aside" if is_set_aside(source) else "design"
        lines.append({"table": source.file, "part": part} | compare(y, source.task, ours, theirs))
    results = pd.DataFrame(lines)
    ratios = [name for name in RATIOS if name in results]
    parts = [*results.groupby("part"), ("all", results)]
    show(
        ["tables", *ratios],
        [[f"{name} ({len(part)})", *np.exp(np.log(part[ratios]).mean())] for name, part in parts],
    )
    show(
        ["table", "part", "error or RMSE", *ratios, f"{COVERAGE:.0%} covers"],
        results[["table", "part", "loss", *ratios, "covered"]].to_numpy(),
    )
    print(f"New rows marked unfamiliar: {results.unfamiliar.mean():.2%}")
    if "flattery" in results:
        gaps = 100 * results.flattery
        print(
            f"Own accuracy less test: {gaps.mean():+.2f} points; {gaps.abs().mean():.2f} unsigned"
        )
        sure, wrong = results.sure.sum(), results["sure and wrong"].sum()
        print(f"Wrong at {SURE:.0%} or more: {wrong:.0f} of {sure:.0f}")
    if "own RMSE / test" in results:
        print(f"Own RMSE over test: {results['own RMSE / test'].mean():.3f}")


def report_speed(folder, sources):
    lines = []
    for source in sources:
        if source.file in TIMED:
            peer, model, repeats = "grid search", peers.grid_search(source.task), 1
            frame, y = read(folder, source)
        elif source.file == "adult-train.csv":
            peer, model, repeats = "three forests", peers.forest(source.task, n_jobs=-1), 3
            frame, y = read(folder, source, most_rows=10**6)
        else:
            continue
        ours = min(seconds(automatic(source.task), frame, y) for _ in range(2))
        theirs = repeats * seconds(model, peers.encoder().fit_transform(frame), y)
        lines.append([source.file, f"{len(y):,}", ours, peer, theirs, theirs / ours])
    show(["table", "rows", "fit, s", "peer", "its fit, s", "ratio"], lines)

    X = np.random.default_rng(0).uniform(-1, 1, (1_000_000, 20))
    y = X[:, 0] * X[:, 1] > 0
    error = 1 - AutoKNNClassifier().fit(X[:1000], y[:1000]).score(X[-5000:], y[-5000:])
    print(f"Made-up XOR with 18 noise columns, 1,000 rows: error {error:.1%}")
    tracemalloc.start()
    took = seconds(AutoKNNClassifier(), X, y)
    peak = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    print(f"The same with a million rows: {took:.1f} s, and {peak:.1f} times the data in memory")


def report_suspects(folder, source):
    frame, y = read(folder, source, most_rows=10**6)
    random, n_classes = np.random.default_rng(0), y.max() + 1
    flipped = random.choice(len(y), len(y) // 20, replace=False)
    y[flipped] = (y[flipped] + random.integers(1, n_classes, len(flipped))) % n_classes
    found = AutoKNNClassifier().fit(frame, y).suspect_labels().rows[: len(flipped)]
    hits = np.isin(found, flipped).sum()
    print(f"{source.file}, {len(flipped)} labels flipped: {hits} are among as many top suspects")


def seconds(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def show(header, lines):
    def text(cell):
        if isinstance(cell, str):
            return cell
        return "" if np.isnan(cell) else f"{cell:.3f}" if cell < 100 else f"{cell:,.0f}"

    for line in [header, ["---"] * len(header), *lines]:
        print("|", " | ".join(map(text, line)), "|")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="keep the peers' predictions in this folder")
    parser.add_argument("--speed", action="store_true", help="time the fits instead")
    arguments = parser.parse_args()
    folder = arguments.folder
    sources = [source for source in SOURCES if (folder / source.file).exists()]
    if not sources:
        parser.error(f"{folder} has none of the tables named in benchmarks/public_tables.py")
    warnings.filterwarnings("ignore", "The least populated class")
    if arguments.speed:
        report_speed(folder, sources)
        return
    report_losses(folder, sources, arguments.cache)
    for source in sources:
        if source.file == "optdigits.arff":
            report_suspects(folder, source)


if __name__ == "__main__":
    main()
