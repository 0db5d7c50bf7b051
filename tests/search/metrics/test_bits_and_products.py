import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nearkin.search import Index, LeftOut, Metric
from nearkin.search.listing import rows_within
from nearkin.search.metrics.bits import FORMULAS
from nearkin.voting import EncodedTargets, LabelledIndex, Weighting, vote


def assert_first(index, queries, every, k):
    distances, rows = index.nearest(queries, k)
    assert_array_equal(rows, every.argsort(axis=1, kind="stable")[:, :k])
    assert_allclose(distances, np.sort(every)[:, :k], rtol=1e-11)


@pytest.mark.parametrize("name", sorted(FORMULAS.keys() - {"sokalmichener"}))
@pytest.mark.parametrize("n_bits", [1, 7, 64, 65, 300])
def test_bits_equal_scipys_distances(name, n_bits):
    r = np.random.default_rng(n_bits)
    queries, X = np.split(r.random((1230, n_bits)) < r.random((1230, 1)), [30])
    queries[:, 0], X[5] = True, False
    index, every = Index(X[:1100], Metric.named(name)).add(X[1100:]), cdist(queries, X, name)
    assert index.engine.name == "bits"
    assert_first(index, queries, every, 9)
    assert_first(index, queries[:2], every[:2], len(X))
    radius = np.median(every)
    assert_array_equal(
        np.diff(rows_within(index, queries, radius).starts), (every <= radius).sum(1)
    )
    assert_array_equal(index.training_rows(), X, strict=True)


def test_rows_that_are_packed_already():
    X = np.random.default_rng(0).random((200, 24)) < 0.5
    index = Index(np.packbits(X, axis=1), Metric.named("hamming", params={"packed": True}))
    assert_first(index, np.packbits(X[:9], axis=1), cdist(X[:9], X, "hamming"), 5)
    assert_array_equal(index.training_rows(), np.packbits(X, axis=1), strict=True)
    with pytest.raises(ValueError, match="bytes from 0 to 255"):
        index.nearest([[1, 2, 256]], 1)


@pytest.mark.parametrize("n_bits", [1, 6])
def test_other_cells_may_come_after_bits(n_bits):
    r = np.random.default_rng(0)
    X, other = r.integers(2, size=(50, n_bits)), r.integers(3, size=(9, n_bits))
    index, both = Index(X, Metric.named("hamming")), np.vstack([X, other])
    assert_first(index, other, cdist(other, X, "hamming"), 5)
    assert_first(index.add(other), both, cdist(both, both, "hamming"), 5)


PRODUCTS = {
    "normal": lambda r, shape: r.normal(size=shape),
    "uneven lengths": lambda r, shape: r.normal(size=shape) * r.lognormal(size=(shape[0], 1)),
    "off centre": lambda r, shape: r.normal(30, 1, shape).astype(np.float32),
    "ties": lambda r, shape: r.integers(-2, 3, shape).astype(np.int8),
    "tiny": lambda r, shape: r.normal(size=shape) * 1e-150,
}


@pytest.mark.parametrize("kind", PRODUCTS)
@pytest.mark.parametrize("shape", [(40, 1), (700, 9), (9000, 40)])
def test_the_largest_products_come_first(kind, shape):
    r = np.random.default_rng(0)
    X, queries = PRODUCTS[kind](r, shape), PRODUCTS[kind](r, (25, shape[1])).astype(float)
    queries[0], queries[1], queries[2] = 0, queries[1] * 2**20, -queries[2]
    X[7] = 0
    every = -np.einsum("qj,ij->qi", queries, X.astype(float))
    index = Index(X[:-9], Metric.named("inner_product")).add(X[-9:])
    assert_first(index, queries, every, 7)
    assert_first(index, queries[3:4], every[3:4], 40)
    among = -np.einsum("qj,ij->qi", X[:5].astype(float), X.astype(float))
    np.fill_diagonal(among, np.inf)
    assert_first(index, LeftOut(np.arange(5)), among, 3)


def test_tied_products_share_a_vote_and_the_larger_settles_a_split():
    X, metric = np.array([[3.0, 0], [2, 1], [2, 5], [1, 0]]), Metric.named("inner_product")
    numbers = LabelledIndex.build(X, EncodedTargets.of_numbers(np.array([0, 4, 8, 99])), metric)
    assert vote(numbers, np.array([[1.0, 0]]), 2, Weighting()).means.item() == 3
    classes = LabelledIndex.build(X, EncodedTargets.of_classes(np.array([0, 0, 1, 0]), [2]), metric)
    assert vote(classes, np.array([[0, 1.0]]), 2, Weighting()).winners.item() == 1
    with pytest.raises(ValueError, match="no radius"):
        rows_within(numbers.index, X, 1)
