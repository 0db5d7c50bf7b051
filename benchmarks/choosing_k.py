"""Time choosing k against a grid search, and the estimators on small inputs.

    python -m benchmarks.choosing_k [FOLDER]

The tables are scikit-learn's own and made-up ones, with those of `TABLES` that FOLDER holds.
"""

import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn import datasets, neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import nearkin

KS = range(1, 31)
# The line of each file's header, if it has one, and the place of its target column.
TABLES = {"sonar.csv": (None, -1), "phoneme.csv": (None, -1), "letter-recognition.data": (0, 0)}


def seconds(job, budget=0.5):
    """The least time of as many runs as fit in the budget, or of one that does not."""
    times = []
    while sum(times) < budget:
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def race(name, ours, theirs):
    ours()  # loads the compiled code
    mine, peer = seconds(ours), seconds(theirs)
    print(f"| {name} | {mine * 1e3:,.3f} | {peer * 1e3:,.3f} | {peer / mine:.3g}x |", flush=True)


def tables(folder):
    for name in "iris", "breast_cancer":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, scale(X), y
    yield "digits (images)", *datasets.load_digits(return_X_y=True)
    for name, (header, target) in TABLES.items():
        if folder and (folder / name).exists():
            table = pd.read_csv(folder / name, header=header)
            y = table.pop(table.columns[target]).factorize()[0]
            yield name, scale(table.to_numpy(float)), y


def main(folder=None):
    print("| work | nearkin, ms | scikit-learn, ms | ratio |\n|---|---|---|---|")
    for name, X, y in tables(folder):
        grid = GridSearchCV(neighbors.KNeighborsClassifier(), {"n_neighbors": KS}, cv=5)
        race(
            f"choose k in 1..30: {name}, {len(X):,} x {X.shape[1]}",
            partial(nearkin.KNeighborsClassifierCV(KS).fit, X, y),
            partial(grid.fit, X, y),
        )

    modules = nearkin, neighbors
    iris, species = datasets.load_iris(return_X_y=True)
    race(
        "fit and predict 150 rows",
        *(lambda m=m: m.KNeighborsClassifier().fit(iris, species).predict(iris) for m in modules),
    )
    for n_rows, n_columns in (150, 4), (10_000, 8), (10_000, 64):
        X, y = datasets.make_classification(n_rows + 1, n_columns, random_state=0)
        models = (m.KNeighborsClassifier().fit(X[1:], y[1:]) for m in modules)
        race(
            f"predict one row among {n_rows:,} x {n_columns} (made up)",
            *(partial(model.predict, X[:1]) for model in models),
        )

    print("\n| posterior of 100 ks and 15 betas | fit, ms | its search, ms | searches |")
    print("|---|---|---|---|")
    for name, X, y in tables(folder):
        fit = seconds(partial(nearkin.BayesianKNeighborsClassifier().fit, X, y))
        search = seconds(lambda X=X: nearkin.NearestNeighbors(n_neighbors=100).fit(X).kneighbors())
        print(f"| {name} | {fit * 1e3:,.1f} | {search * 1e3:,.1f} | {fit / search:.1f} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
