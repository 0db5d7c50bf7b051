"""Whether the automatic model can be trusted: as tables grow, change by a row, or are mostly noise.

    python -m benchmarks.accuracy_trust growth            loss and time, from 9,000 to 500,000 rows
    python -m benchmarks.accuracy_trust steadiness FOLDER what refitting without one row moves
    python -m benchmarks.accuracy_trust noise             sure answers, scores and importance

FOLDER is that of `benchmarks.accuracy`. The other tables are made up.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import accuracy_peers as peers
from benchmarks.accuracy import SURE, loss, show
from benchmarks.public_tables import SOURCES, read
from nearkin import AutoKNNClassifier

STEADY_ROWS, MOVED = 3500, 0.05


def thresholds_and_waves(n, seed):
    """Twelve columns, four of them noise, whose log odds have steps, products and a wave."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 12))
    a, b, c, d, e, f, g, h = X.T[:8]
    odds = 2 * ((a > 0.5) ^ (b > -0.3)) + c * d + 1.5 * np.sin(3 * e) * (f > 0) + abs(g - h) - 2
    return pd.DataFrame(X).rename(columns=str), (random.random(n) < expit(1.5 * odds)).astype(int)


def growth(_):
    test, truth = thresholds_and_waves(10_000, 1)
    AutoKNNClassifier().fit(test[:500], truth[:500])  # compile the kernels, untimed
    lines = []
    for n in 9000, 50_000, 500_000:
        train, y = thresholds_and_waves(n, 0)
        model = AutoKNNClassifier(n_jobs=1)
        seconds = peers.fit_seconds(model, train, y)
        theirs, _ = peers.run("LightGBM", "class", train, y, test)
        lines.append([n, loss(peers.answers(model, test), truth), seconds, loss(theirs, truth)])
    show(["rows", "log loss", "CPU seconds to fit", "LightGBM's log loss"], lines)


def steadiness(folder):
    def ours(train, y, test):
        return AutoKNNClassifier().fit(train, y).predict_proba(test)

    def lightgbm(train, y, test):
        return peers.run("LightGBM", "class", train, y, test)[0].to_numpy()

    lines = []
    for source in SOURCES:
        if source.task != "class" or not (folder / source.file).exists():
            continue
        frame, y = read(folder, source)
        if len(y) < STEADY_ROWS + 1000 or y.max() > 1:
            continue
        test, line = frame[STEADY_ROWS:][:2000], []
        for fit in ours, lightgbm:
            before, after = (fit(frame[i:STEADY_ROWS], y[i:STEADY_ROWS], test) for i in (0, 1))
            line.append(f"{(np.abs(after - before).max(axis=1) > MOVED).mean():.1%}")
        lines.append([source.name, *line])
    show(["moved by over 5 points", "nearkin", "LightGBM"], lines)


def noise(_):
    """Small tables in which three columns of ten matter, and some labels are drawn again."""
    lines = []
    for redrawn in 0, 0.02, 0.1, 1:
        sure = wrong = blamed = 0
        gaps = []
        for seed, n in enumerate([50, 100, 200, 400] * 5):
            random = np.random.default_rng(seed)
            X = random.normal(size=(n + 2000, 10))
            y = random.random(len(X)) < expit(X[:, :3] @ [3, 2, 1] * random.uniform(0.5, 2))
            y = np.where(random.random(len(y)) < redrawn, random.random(len(y)) < 0.5, y)
            model = AutoKNNClassifier().fit(X[:n], y[:n])
            probabilities = model.predict_proba(X[n:])
            missed, is_sure = probabilities.argmax(1) != y[n:], probabilities.max(1) >= SURE
            sure, wrong = sure + is_sure.sum(), wrong + (is_sure & missed).sum()
            gaps.append(100 * (model.score_ - 1 + missed.mean()))
            blamed += (model.feature_importances_[3 if redrawn < 1 else 0 :] > 0.05).any()
        lines.append(
            [
                f"{redrawn:.0%}",
                f"{wrong} of {sure}",
                f"{np.mean(gaps):+.1f}",
                f"{blamed} of {len(gaps)}",
            ]
        )
    show(
        ["labels redrawn", "wrong at 99%", "own accuracy less test", "a noise column over 5%"],
        lines,
    )


def main():
    jobs = {job.__name__: job for job in (growth, steadiness, noise)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    arguments = parser.parse_args()
    jobs[arguments.job](arguments.folder)


if __name__ == "__main__":
    main()
