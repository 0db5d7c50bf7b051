from functools import partial

import pytest

from nearkin.search import Index, Metric
from nearkin.search.plain import PlainScan
from nearkin.search.screen import Screen
from nearkin.search.tiles import HAS_BYTE_PRODUCTS
from nearkin.search.tree import Tree

ENGINES = {
    "plain": PlainScan,
    "tree": Tree,
    "words": partial(Screen, in_bytes=False),
}
if HAS_BYTE_PRODUCTS:
    ENGINES["bytes"] = partial(Screen, in_bytes=True)


@pytest.fixture(scope="session")
def indexes():
    """A function that indexes rows once with each engine that serves the metric."""

    def build(X, metric="minkowski", p=2, w=None):
        metric = Metric.named(metric, p, {"w": w})
        for name, engine in ENGINES.items():
            if name == "plain" or (not metric.cosine if name == "tree" else metric.p in (1, 2)):
                index = Index(X, metric)
                index.engine = engine(index._points, index._norm)
                yield index

    return build
