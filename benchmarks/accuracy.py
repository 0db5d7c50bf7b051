"""The automatic model against default CatBoost and LightGBM, on public tables.

    python -m benchmarks.accuracy FOLDER [--cache DIR] [--splits N] [--only cut|whole]

FOLDER holds any of the files that `public_tables` names. Every contestant learns from the same 70%
of a table on one thread, and answers for the other 30%. A table of over 2,000 rows is run whole,
and again *cut*: with the 1,400 rows to learn from that a table of 2,000 would give.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks import accuracy_peers as peers
from benchmarks.public_tables import SOURCES, is_set_aside, read
from nearkin import AutoKNNClassifier, AutoKNNRegressor

SMALL, LEARNED = 2000, 0.7
COVERAGE, SURE = 0.9, 0.99
FLAWLESS = "mushrooms"  # every contestant is all but flawless, so a ratio of losses says nothing


def automatic(task, **params):
    return (AutoKNNClassifier if task == "class" else AutoKNNRegressor)(**params)


def loss(answers, y):
    """The root mean squared error, or the log loss over the rows whose class was in training."""
    if not isinstance(answers, pd.DataFrame):
        return np.sqrt(np.mean((answers - y) ** 2))
    truth = answers.columns.to_numpy() == y[:, None]
    return -np.log(np.maximum(answers.to_numpy()[truth], 1e-15)).mean()


def measure(task, train, y, test, truth, run_peer):
    """One line of the results."""
    model = automatic(task, n_jobs=1)
    seconds = peers.fit_seconds(model, train, y)
    answers = peers.answers(model, test)
    line = {"rows": len(y), "tested": len(truth), "loss": loss(answers, truth), "seconds": seconds}
    for peer in peers.PEERS:
        theirs, their_seconds = run_peer(peer, task, train, y, test)
        line[f"/ {peer}"] = line["loss"] / loss(theirs, truth)
        line[f"time / {peer}"] = seconds / their_seconds
    if task == "number":
        low, high = model.predict_interval(test, COVERAGE).T
        covered = (low <= truth) & (truth <= high)
        line["own RMSE / test"] = np.sqrt(-model.score_) / line["loss"]
    else:
        covered = (model.predict_set(test, COVERAGE) & (model.classes_ == truth[:, None])).any(1)
        wrong, sure = answers.idxmax(axis=1) != truth, answers.max(axis=1) >= SURE
        line["own accuracy less test"] = 100 * (model.score_ - 1 + wrong.mean())
        line |= {"sure": sure.sum(), "sure and wrong": (sure & wrong).sum()}
    return line | {"covered": covered.mean(), "unfamiliar": (model.unfamiliar(test) > 1).mean()}


def results(folder, sources, sizes, n_splits, run_peer):
    for task in "class", "number":  # compile the kernels and import the libraries, untimed
        X = np.random.default_rng(0).normal(size=(600, 20))
        automatic(task).fit(X, X[:, 0] > 0)
    for source in sources:
        for seed in range(n_splits):
            frame, y = read(folder, source, seed)
            n = round(LEARNED * len(y))
            runs = {"cut": round(LEARNED * SMALL), "whole": n} if len(y) > SMALL else {"cut": n}
            for size in sizes & runs.keys():
                rows = frame[: runs[size]], y[: runs[size]], frame[n:], y[n:]
                about = {"table": source.name, "size": size, "aside": is_set_aside(source)}
                yield about | measure(source.task, *rows, run_peer)


def report(lines):
    ratios = [f"{prefix}/ {peer}" for prefix in ("", "time ") for peer in peers.PEERS]
    logs = lines.assign(**np.log(lines[ratios]))
    tables = logs.groupby(["size", "table"], as_index=False).mean()
    tables[ratios] = np.exp(tables[ratios])
    counted = tables[tables.table != FLAWLESS]
    parts = [*counted.groupby("size"), ("set aside", counted[counted.aside > 0]), ("all", counted)]
    show(
        ["tables", *ratios, "median / CatBoost", "worst / CatBoost"],
        [
            [
                f"{name} ({len(part)})",
                *np.exp(np.log(part[ratios]).mean()),
                *part["/ CatBoost"].agg(["median", "max"]),
            ]
            for name, part in parts
            if len(part)
        ],
    )
    tables["table"] += np.where(tables.aside, " †", "")
    for _, part in tables.groupby("size"):
        columns = ["table", "rows", "loss", *ratios[:3], "covered"]
        show(
            columns, part.sort_values("table", key=lambda names: names.str.lower())[columns].values
        )
    print(f"New rows marked unfamiliar: {lines.unfamiliar.mean():.2%}")
    if "sure" in lines:
        gaps = lines["own accuracy less test"]
        print(
            f"Own accuracy less test: {gaps.mean():+.2f} points; {gaps.abs().mean():.2f} unsigned"
        )
        print(f"Wrong at {SURE:.0%}: {lines['sure and wrong'].sum():.0f} of {lines.sure.sum():.0f}")
    if "own RMSE / test" in lines:
        print(f"Own RMSE over test: {lines['own RMSE / test'].mean():.3f}")


def show(header, lines):
    def text(cell):
        if isinstance(cell, str):
            return cell
        return f"{cell:.3f}" if cell < 100 else f"{cell:,.0f}"

    for line in [header, ["---"] * len(header), *lines]:
        print("|", " | ".join(map(text, line)), "|")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="keep the peers' answers and times here")
    parser.add_argument("--splits", type=int, default=1, help="average over so many splits")
    parser.add_argument("--only", choices=["cut", "whole"])
    arguments = parser.parse_args()
    sources = [source for source in SOURCES if (arguments.folder / source.file).exists()]
    if not sources:
        parser.error(f"{arguments.folder} has none of the tables in benchmarks/public_tables.py")
    sizes = {arguments.only} if arguments.only else {"cut", "whole"}
    run_peer = Memory(arguments.cache, verbose=0).cache(peers.run)
    report(pd.DataFrame(results(arguments.folder, sources, sizes, arguments.splits, run_peer)))


if __name__ == "__main__":
    main()
