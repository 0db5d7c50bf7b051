from functools import partial

import pytest

from nearkin.search import Index, Metric
from nearkin.search.distance import measurable
from nearkin.search.engines.brute import BruteForce
from nearkin.search.engines.quantised import QuantisedScan
from nearkin.search.engines.tree import Tree
from nearkin.search.simd.tiles import HAS_BYTE_PRODUCTS

ENGINES = {
    "brute": BruteForce,
    "tree": Tree,
    "words": partial(QuantisedScan, in_bytes=False),
}
if HAS_BYTE_PRODUCTS:
    ENGINES["bytes"] = partial(QuantisedScan, in_bytes=True)


@pytest.fixture(scope="session")
def indexes():
    """A function that indexes rows once with each engine that serves the metric."""

    def build(X, metric="minkowski", p=2, w=None):
        metric = Metric.named(metric, p, {"w": w})
        for name, engine in ENGINES.items():
            if name == "brute" or (not metric.cosine if name == "tree" else metric.p in (1, 2)):
                index = Index(X, metric)
                index.engine = engine(
                    measurable(index._store.points, index.metric.norm), index.metric.norm
                )
                yield index

    return build
