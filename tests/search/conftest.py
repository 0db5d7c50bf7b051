from functools import partial
from unittest import mock

import pytest

from nearkin.search import Index, Metric
from nearkin.search.engines import choice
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


@pytest.fixture(scope="module")
def indexes():
    """A function that indexes rows once with each engine that serves the metric."""

    def build(X, metric="minkowski", p=2, w=None):
        metric = Metric.named(metric, p, {"w": w})
        for name in ENGINES:
            if name == "brute" or (not metric.cosine if name == "tree" else metric.p in (1, 2)):
                yield Index(X, metric, f"only {name}")

    only = {f"only {name}": [engine] for name, engine in ENGINES.items()}
    with mock.patch.dict(choice.ALGORITHMS, only), mock.patch.object(choice, "LONE_CELLS", 0):
        yield build
