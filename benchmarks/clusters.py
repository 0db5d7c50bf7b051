"""Time the silhouette and the sweep against scikit-learn, and count how often the pick is right.

    python -m benchmarks.clusters [silhouette] [sweep] [picks]

All the data is made up. The thresholds of the pick were set on other sets than these.
"""

import sys
from functools import partial

import numpy as np
from scipy.spatial.distance import pdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import nearkin
from benchmarks.choosing_k import race

SETS = 200
FIRST_SEED = 90_000
APART = 8  # The least distance between two blobs' centres, in standard deviations.


def blobs(n_rows, n_columns):
    return make_blobs(n_rows, n_columns, centers=5, cluster_std=2, random_state=0)


def race_silhouettes():
    print("| silhouette | nearkin, ms | scikit-learn, ms | ratio |\n|---|--:|--:|--:|")
    for n_rows, n_columns, metric in [
        (1_000, 2, "euclidean"),
        (30_000, 8, "euclidean"),
        (30_000, 256, "euclidean"),
        (10_000, 256, "cosine"),
        (10_000, 32, "manhattan"),
    ]:
        X, labels = blobs(n_rows, n_columns)
        scores = []
        race(
            f"{n_rows:,} x {n_columns}, {metric}",
            *(
                partial(_keep, scores, module.silhouette_score, X, labels, metric=metric)
                for module in (nearkin, metrics)
            ),
        )
        np.testing.assert_allclose(scores[0], scores[-1], rtol=1e-7)


def _keep(results, function, *arguments, **keywords):
    results.append(function(*arguments, **keywords))


def tutorial_loop(X):
    for k in range(1, 11):
        labels = KMeans(k, random_state=0).fit(X).labels_
        if k > 1:
            metrics.silhouette_score(X, labels)


def race_sweeps():
    print("| counts 1..10 | nearkin, ms | KMeans and silhouette_score, ms | ratio |")
    print("|---|--:|--:|--:|")
    for n_rows, n_columns in (1_000, 2), (30_000, 8):
        X, _ = blobs(n_rows, n_columns)
        ours, theirs = partial(nearkin.choose_n_clusters, X), partial(tutorial_loop, X)
        race(f"{n_rows:,} x {n_columns}", ours, theirs)


def separated_blobs(random):
    """2 to 9 round blobs of 20 to 400 rows each, in 2 to 50 columns."""
    k, n_columns = random.integers(2, 10), random.integers(2, 51)
    while pdist(centres := random.uniform(-1, 1, (k, n_columns))).min() < 0.25:
        pass
    centres *= random.uniform(APART, 2 * APART) / pdist(centres).min()
    X = centres.repeat(random.integers(20, 401, k), axis=0)
    return X + random.normal(size=X.shape), k


def one_cloud(random):
    """100 to 2,000 uniform or Gaussian rows: a quarter in 2 columns, and a quarter stretched."""
    n_columns = 2 if random.random() < 0.25 else random.integers(2, 51)
    draw = random.random if random.random() < 0.5 else random.standard_normal
    X = draw((random.integers(100, 2001), n_columns))
    return X * random.uniform(1, 4, n_columns) if random.random() < 0.25 else X, None


def count_picks():
    print(f"| {SETS} sets | right, counts 1..10 | right, counts 1..20 |\n|---|--:|--:|")
    for name, make in ("blobs: their count", separated_blobs), ("one cloud: None", one_cloud):
        sets = [make(np.random.default_rng(FIRST_SEED + seed)) for seed in range(SETS)]
        usual, longer = (
            sum(nearkin.choose_n_clusters(X, range(1, most + 1)).k == k for X, k in sets)
            for most in (10, 20)
        )
        print(f"| {name} | {usual} | {longer} |", flush=True)


if __name__ == "__main__":
    parts = {"silhouette": race_silhouettes, "sweep": race_sweeps, "picks": count_picks}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
