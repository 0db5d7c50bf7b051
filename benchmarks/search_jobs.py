"""The searches that are raced. All but Fashion-MNIST and the tables are seeded, made-up data."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import public_tables

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist

TREES = ("pykdtree", "pynanoflann", "scipy", "intelex", "scikit-learn")
SCANS = ("faiss", "intelex", "scikit-learn")
FAISS = ("faiss",)
BOTH = ("faiss", *TREES)


@dataclass(frozen=True)
class Job:
    """Index some rows, then find the k nearest to each query."""

    name: str
    make: Callable[[], tuple[np.ndarray, np.ndarray]]
    peers: tuple[str, ...]  # The likeliest to win come first, so that slow ones can be cut short.
    k: int = 10
    metric: str = "euclidean"


def gaussian(n, n_queries, n_columns, dtype=np.float32):
    rows = np.random.default_rng(1).standard_normal((n + n_queries, n_columns), dtype=dtype)
    return rows[:n], rows[n:]


def clustered(n, n_queries, n_columns, n_clusters=200):
    random = np.random.default_rng(2)
    centres = random.standard_normal((n_clusters, n_columns), dtype=np.float32)
    noise = random.standard_normal((n + n_queries, n_columns), dtype=np.float32)
    rows = centres[random.integers(n_clusters, size=len(noise))] + 0.7 * noise
    return rows[:n], rows[n:]


def copied(n, n_queries, n_columns):
    rows = np.random.default_rng(3).integers(3, size=(n + n_queries, n_columns)).astype(float)
    return rows[:n], rows[n:]


def uneven(n, n_queries, n_columns):
    """Rows whose lengths vary, as those of a recommender's items do."""
    rows, queries = clustered(n, n_queries, n_columns)
    return rows * np.random.default_rng(5).lognormal(0, 0.3, (n, 1)).astype(np.float32), queries


def bits(n, n_queries, n_bits):
    return tuple(rows > 0 for rows in clustered(n, n_queries, n_bits))


def fashion(n_queries=10_000):
    def images(part):
        pixels = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
        return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784).astype(np.float32)

    return images("train"), images("t10k")[:n_queries]


def held_out(path, n_queries=5000):
    rows = np.random.default_rng(4).permutation(np.load(path))
    return rows[n_queries:], rows[:n_queries]


def against_itself(folder, source):
    """A table's features: numbers standardised, with blanks at the mean; categories one-hot."""
    frame, _ = public_tables.read(folder, source)
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    rows = np.ascontiguousarray(pd.get_dummies(frame), np.float64)
    return rows, rows


def _gaussian_job(n, n_queries, n_columns, peers, **options):
    dtype = np.float32 if peers is SCANS else np.float64
    name = f"{n:,} x {n_columns}, {n_queries:,} queries"
    return Job(name, partial(gaussian, n, n_queries, n_columns, dtype), peers, **options)


def jobs(tables: Path | None, embeddings: Path | None) -> list[Job]:
    """Every job that the data at hand allows."""
    listed = [
        _gaussian_job(100_000, 100_000, 2, TREES),
        _gaussian_job(1_000_000, 200_000, 3, TREES),
        *(_gaussian_job(200_000, 20_000, n, BOTH) for n in (6, 8, 10)),
        *(_gaussian_job(100_000, 5000, n, SCANS) for n in (16, 32, 64, 128)),
        _gaussian_job(50_000, 5000, 768, SCANS),
        *(_gaussian_job(100_000, 1000, n, SCANS, metric="manhattan") for n in (32, 128)),
        _gaussian_job(200_000, 20_000, 3, TREES, k=200),
        _gaussian_job(100_000, 5000, 64, SCANS, k=200),
        Job("100,000 x 384 clustered", partial(clustered, 100_000, 5000, 384), SCANS, 20, "cosine"),
        Job("200,000 x 5, 243 distinct rows", partial(copied, 200_000, 20_000, 5), BOTH),
        *(
            Job(
                f"100,000 x 128, {name}",
                partial(make, 100_000, 5000, 128),
                FAISS,
                10,
                "inner_product",
            )
            for name, make in [("Gaussian", gaussian), ("uneven lengths", uneven)]
        ),
        *(
            Job(f"200,000 x {n} bits", partial(bits, 200_000, 5000, n), FAISS, 10, "hamming")
            for n in (64, 256, 1024)
        ),
    ]
    if FASHION.exists():
        listed += [
            Job("Fashion-MNIST", fashion, ("faiss-panorama", *SCANS)),
            Job("Fashion-MNIST, 1,000 queries", partial(fashion, 1000), SCANS, metric="manhattan"),
        ]
    if embeddings:
        listed.append(Job(embeddings.name, partial(held_out, embeddings), SCANS, 20, "cosine"))
    sources = {source.file: source for source in public_tables.SOURCES} if tables else {}
    for file, source in sources.items():
        listed.append(Job(file, partial(against_itself, tables, source), BOTH, k=30))
    return listed
