"""Run one contestant on one job, alone in its process, and print its best time in seconds."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

THREADS = os.cpu_count()
RUNS, ENOUGH_SECONDS = 50, 2.0  # Repeat until either is reached.


def nearkin(X, queries, k, metric):
    from nearkin import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, metric=metric).fit(X).kneighbors(queries)


def scikit_learn(X, queries, k, metric):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, metric=metric, n_jobs=-1).fit(X).kneighbors(queries)


def intelex(X, queries, k, metric):
    from sklearnex.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, metric=metric, n_jobs=-1).fit(X).kneighbors(queries)


def faiss(X, queries, k, metric, recipe="Flat"):
    import faiss

    if metric == "hamming":
        index = faiss.IndexBinaryFlat(X.shape[1])
        index.add(np.packbits(X, axis=1))
        return index.search(np.packbits(queries, axis=1), k)
    products = dict.fromkeys(["cosine", "inner_product"], faiss.METRIC_INNER_PRODUCT)
    kinds = {"manhattan": faiss.METRIC_L1, **products}
    index = faiss.index_factory(X.shape[1], recipe, kinds.get(metric, faiss.METRIC_L2))
    if metric == "cosine":
        X, queries = X.copy(), queries.copy()
        faiss.normalize_L2(X)
        faiss.normalize_L2(queries)
    index.train(X)
    index.add(X)
    return index.search(queries, k)


def faiss_panorama(X, queries, k, metric):
    return faiss(X, queries, k, metric, f"PCA{X.shape[1]},FlatL2Panorama14_1024")


def scipy(X, queries, k, metric):
    from scipy.spatial import cKDTree

    return cKDTree(X, balanced_tree=False).query(queries, k, workers=THREADS)


def pykdtree(X, queries, k, metric):
    from pykdtree.kdtree import KDTree

    return KDTree(X).query(queries, k)


def pynanoflann(X, queries, k, metric):
    from pynanoflann import KDTree

    tree = KDTree(n_neighbors=k)
    tree.fit(X)
    return tree.kneighbors(queries, n_jobs=THREADS)


def check(X, queries, k, metric, distances):
    """Hold the answers to a sample of the queries against SciPy's float64 distances."""
    from scipy.spatial.distance import cdist

    sample = np.random.default_rng(0).choice(len(queries), 20)
    if metric == "inner_product":
        every = -queries[sample].astype(float) @ X.T
    else:
        every = cdist(queries[sample], X, metric.replace("manhattan", "cityblock"))
    np.testing.assert_allclose(distances[sample], np.sort(every)[:, :k], rtol=1e-9, atol=1e-14)


def main(name, folder, k, metric, patience):
    search = globals()[name.replace("-", "_")]
    X, queries = (np.load(Path(folder, f"{part}.npy")) for part in ("rows", "queries"))
    warm_up = X if search is nearkin else X[:1000]  # Imports, and loads or compiles our kernels.
    search(warm_up, queries[:300], k, metric)
    times = []
    while len(times) < RUNS and sum(times) < ENOUGH_SECONDS:
        signal.setitimer(signal.ITIMER_REAL, 0 if times else patience)  # The alarm is fatal.
        start = time.perf_counter()
        distances, _ = search(X, queries, k, metric)
        times.append(time.perf_counter() - start)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if search is nearkin:
        check(X, queries, k, metric, distances)
    print(min(times))


if __name__ == "__main__":
    main(*sys.argv[1:3], int(sys.argv[3]), sys.argv[4], float(sys.argv[5]))
