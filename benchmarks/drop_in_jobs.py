"""The jobs of `drop_in`: seeded, made-up rows, and how each contestant is asked about them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from benchmarks import search_contestants as searches
from benchmarks.search_contestants import THREADS
from benchmarks.search_jobs import clustered, gaussian

LIBRARIES = {
    "nearkin": "nearkin",
    "intelex": "sklearnex.neighbors",
    "scikit-learn": "sklearn.neighbors",
}


@dataclass(frozen=True)
class Job:
    """`program(library, X, queries)` is one program, run with one import changed.

    The other `peers` are functions of (X, queries) that do the same work in their own way.
    """

    name: str
    make: Callable[[], tuple]
    program: Callable
    peers: dict[str, Callable | None]  # The likeliest to win come first.
    n_checked: int = 3000  # The rows on which nearkin has to agree with scikit-learn.

    def contestant(self, name: str) -> Callable:
        return self.peers.get(name) or partial(self.program, import_module(LIBRARIES[name]))


def places(n, n_queries):
    """(latitude, longitude) in radians, around 2,000 towns of very different sizes."""
    random = np.random.default_rng(5)
    towns = random.uniform([-0.9, -3], [1.1, 3], (2000, 2))
    sizes = 1 / np.arange(10, 2010)
    rows = towns[random.choice(2000, n + n_queries, p=sizes / sizes.sum())]
    rows += random.normal(0, 0.01, rows.shape)
    return rows[:n], rows[n:]


def documents(n, n_queries, n_words=50_000, n_topics=100):
    """TF-IDF rows. Words follow Zipf's law, less 100 stop words; a third come from a topic."""
    from sklearn.feature_extraction.text import TfidfTransformer

    random = np.random.default_rng(6)
    owners = np.arange(n + n_queries).repeat(random.lognormal(4.5, 0.6, n + n_queries).astype(int))
    odds = 1 / np.arange(100, 100 + n_words)
    words = random.choice(n_words, len(owners), p=odds / odds.sum())
    shifts = random.integers(n_words, size=n_topics)[owners % n_topics]
    words = (words + shifts * (random.random(len(words)) < 1 / 3)) % n_words
    cells = owners.astype(np.int32), words.astype(np.int32)
    rows = TfidfTransformer().fit_transform(csr_array((np.ones(len(words)), cells)))
    return rows[:n], rows[n:]


def with_gaps(n, n_columns, share):
    rows = clustered(n, 0, n_columns, 20)[0].astype(np.float64)
    rows[np.random.default_rng(7).random(rows.shape) < share] = np.nan
    return rows, rows[:0]


def measured(n):
    rows = gaussian(n, 0, 8)[0]
    return cdist(rows, rows), np.empty((0, n))


def cut_at(edges, make):
    """Made-up rows as whole numbers: how many of `edges` each cell is past."""
    return tuple(
        np.digitize(rows, edges).astype(bool if len(edges) == 1 else float) for rows in make()
    )


def nearest(library, X, queries, **options):
    model = library.NearestNeighbors(n_neighbors=10, n_jobs=-1, **options)
    return model.fit(X).kneighbors(queries)[0]


def within(library, X, queries, radius):
    model = library.NearestNeighbors(radius=radius, n_jobs=-1)
    return np.fromiter(map(len, model.fit(X).radius_neighbors(queries)[1]), int)


def graph(library, X, _, **options):
    model = library.NearestNeighbors(n_neighbors=15, n_jobs=-1, **options)
    return model.fit(X).kneighbors_graph(mode="distance").data


def outlier_scores(library, X, _):
    return library.LocalOutlierFactor(n_jobs=-1).fit(X).negative_outlier_factor_


def imputed(library, X, _):
    home = library if library.__name__ == "nearkin" else import_module("sklearn.impute")
    return home.KNNImputer().fit_transform(X)


def scipy_within(X, queries, radius):
    from scipy.spatial import cKDTree

    return cKDTree(X, balanced_tree=False).query_ball_point(queries, radius, workers=THREADS)


def pynanoflann_within(X, queries, radius):
    from pynanoflann import KDTree

    tree = KDTree(radius=radius)
    tree.fit(X)
    return tree.radius_neighbors(queries, n_jobs=THREADS)


def faiss_within(X, queries, radius):
    import faiss

    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    return index.range_search(queries, radius**2)


def faiss_graph(X, _):
    return searches.faiss(X, X, 16, "euclidean")


def on_the_sphere(search, X, queries):
    """Haversine neighbours as an expert gets them from a Euclidean tree."""

    def moved(rows):
        (lat, lon), flat = rows.T, np.cos(rows[:, 0])
        return np.column_stack([flat * np.cos(lon), flat * np.sin(lon), np.sin(lat)])

    chords, rows = search(moved(X), moved(queries), 10, "euclidean")
    return 2 * np.arcsin(chords / 2), rows


def sparse_dot_topn(X, queries):
    from sparse_dot_topn import sp_matmul_topn

    return sp_matmul_topn(queries, X.T.tocsr(), top_n=10, sort=True, n_threads=THREADS)


def a_function(x, y):
    return np.abs(x - y).max()


def _radius_job(name, make, radius, **peers):
    own = {peer: partial(search, radius=radius) for peer, search in peers.items()}
    return Job(f"radius, {name}", make, partial(within, radius=radius), own | BOTH)


def _metric_job(metric, n, n_queries, n_columns, edges=None, **options):
    make = partial(gaussian, n, n_queries, n_columns, np.float64)
    name = f"{getattr(metric, '__name__', metric)}, {n:,} x {n_columns}, {n_queries:,} queries"
    program = partial(nearest, metric=metric, **options)
    make = partial(cut_at, edges, make) if edges else make
    return Job(name, make, program, ALONE, n_checked=500)


ALONE = {"scikit-learn": None}
BOTH = {"intelex": None, **ALONE}
TREES = {name: getattr(searches, name) for name in ("pykdtree", "pynanoflann", "scipy")}

JOBS = [
    _radius_job(
        "500,000 x 3, 100,000 queries",
        partial(gaussian, 500_000, 100_000, 3, np.float64),
        0.08,
        pynanoflann=pynanoflann_within,
        scipy=scipy_within,
    ),
    _radius_job(
        "100,000 x 50, 5,000 queries", partial(clustered, 100_000, 5000, 50), 6, faiss=faiss_within
    ),
    Job(
        "15-neighbour graph, 100,000 x 50",
        partial(clustered, 100_000, 0, 50),
        graph,
        {"faiss": faiss_graph, **BOTH},
    ),
    Job(
        "haversine, 1,000,000 places, 200,000 queries",
        partial(places, 1_000_000, 200_000),
        partial(nearest, metric="haversine"),
        {name: partial(on_the_sphere, search) for name, search in TREES.items()} | ALONE,
    ),
    Job(
        "sparse cosine, 50,000 documents, 10,000 queries",
        partial(documents, 50_000, 10_000),
        partial(nearest, metric="cosine"),
        {"sparse_dot_topn": sparse_dot_topn, **ALONE},
    ),
    Job(
        "outlier scores, 200,000 x 4", partial(gaussian, 200_000, 0, 4, float), outlier_scores, BOTH
    ),
    Job(
        "outlier scores, 30,000 x 30", partial(gaussian, 30_000, 0, 30, float), outlier_scores, BOTH
    ),
    Job(
        "imputation, 10,000 x 20, 10% missing", partial(with_gaps, 10_000, 20, 0.1), imputed, ALONE
    ),
    Job("imputation, 5,000 x 200, 1% missing", partial(with_gaps, 5000, 200, 0.01), imputed, ALONE),
    _metric_job("mahalanobis", 20_000, 1000, 16, metric_params={"VI": np.eye(16) + 0.5}),
    _metric_job("correlation", 20_000, 1000, 32),
    _metric_job("canberra", 20_000, 1000, 32),
    _metric_job("braycurtis", 20_000, 1000, 32),
    _metric_job("hamming", 20_000, 1000, 32, edges=[-1, 0, 1]),
    _metric_job("jaccard", 20_000, 1000, 128, edges=[1]),
    Job(
        "precomputed, 3,000 x 3,000",
        partial(measured, 3000),
        partial(graph, metric="precomputed"),
        ALONE,
    ),
    _metric_job(a_function, 2000, 100, 8),
]
