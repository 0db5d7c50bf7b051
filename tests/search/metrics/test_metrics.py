"""Every further index against distances that SciPy, scikit-learn or the oracle measure."""

import json
from copy import deepcopy
from itertools import pairwise

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import cdist, cityblock
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

from nearkin.search import Index, LeftOut, Metric, listing
from nearkin.search.listing import every_row, rows_within
from nearkin.search.metrics.pairwise import YES_OR_NO
from nearkin.storage import codec

r = np.random.default_rng(0)
NUMBERS = r.random((300, 4))[r.integers(0, 300, 330)]  # With copies.
WHOLE = r.integers(0, 4, (330, 4)).astype(float)  # With many ties too.
BITS = r.random((330, 9)) < [1, *[0.4] * 8]
GAPS = np.where(r.random(WHOLE.shape) < [0, 0.3, 0.3, 0.3], np.nan, WHOLE)
WORDS = (r.random((330, 40)) < 0.06) * r.integers(-2, 5, (330, 40)).astype(float)
V, W = r.random(4) + 0.1, r.random(40)
VI = np.cov(r.normal(size=(4, 9)))


def case(name, rows, oracle=None, form=np.asarray, algorithm="auto", **params):
    oracle = oracle or (lambda a, b: cdist(a, b, name, **params))
    label = f"{name if isinstance(name, str) else type(name).__name__}-{form.__name__}-{algorithm}"
    return pytest.param(Metric.named(name, 2, params), rows, oracle, form, algorithm, id=label)


CASES = [
    case("seuclidean", NUMBERS, V=V),
    case("mahalanobis", NUMBERS + 1e6, VI=VI),
    case("mahalanobis", NUMBERS, lambda a, b: cdist(a, b, "mahal", VI=np.linalg.inv(VI)), V=VI),
    case("correlation", NUMBERS),
    case("sqeuclidean", WHOLE),
    case("haversine", (NUMBERS[:, :2] - 0.5) * [3, 6], haversine_distances),
    case("canberra", NUMBERS),
    case("canberra", WHOLE),
    case("canberra", WORDS),
    case("canberra", NUMBERS[:, :2] - 0.3),
    case("braycurtis", NUMBERS),
    case("braycurtis", NUMBERS - 0.3, DistanceMetric.get_metric("braycurtis").pairwise),
    case("braycurtis", WHOLE + 1),
    case("hamming", WHOLE),
    *(case(name, BITS) for name in sorted(YES_OR_NO - {"sokalmichener"})),
    case(lambda x, y: abs(x[0] - y[0]), WHOLE),
    case(lambda x, y: abs(x[0] - y[0]), WHOLE, algorithm="ball_tree"),
    case(DistanceMetric.get_metric("manhattan"), WHOLE, lambda a, b: cdist(a, b, "cityblock")),
    case("nan_euclidean", GAPS, nan_euclidean_distances),
    case("gower", GAPS, lambda a, b: naive.gower(a, b, [1], V), categorical=[1], w=V),
    *(
        case(name, WORDS, lambda a, b, m=name, w=w: naive.distances(a, b, m, w=w), csr_array, w=w)
        for name in ["cosine", "euclidean", "manhattan"]
        for w in [None, W]
    ),
]


def assert_listed(starts, distances, rows, every, reach):
    """Each query lists, in order, the rows within its reach."""
    for i, (start, stop) in enumerate(pairwise(starts)):
        listed, found = rows[start:stop], distances[start:stop]
        assert_array_equal(np.sort(listed), np.flatnonzero(every[i] <= reach[i]))
        assert_allclose(found, every[i, listed], rtol=1e-8, atol=1e-13)
        assert_array_equal(np.lexsort((listed, found)), np.arange(len(listed)))


@pytest.mark.filterwarnings("ignore:.*all zeros")
@pytest.mark.parametrize(("metric", "rows", "oracle", "form", "algorithm"), CASES)
def test_neighbourhoods_equal_the_oracles(metric, rows, oracle, form, algorithm):
    X, new, groups, k = rows[:300], rows[300:], np.arange(300) % 7, 4
    index = deepcopy(Index(form(X), metric, algorithm))  # As pickling does.
    among_rows = oracle(X, X)
    for queries, every in [
        (form(new), oracle(new, X)),
        (LeftOut(), naive.without_own_group(among_rows)),
        (LeftOut(groups=groups), naive.without_own_group(among_rows, groups)),
    ]:
        ordered = np.sort(every)
        assert_allclose(index.nearest(queries, k)[0], ordered[:, :k], rtol=1e-8, atol=1e-13)
        reach = ordered[:, k - 1] * (1 + 1e-9) + 1e-14
        for near in index.search(queries, k, lambda near: near, beyond=True):
            lists = every_row(near, index.copies, getattr(queries, "groups", None))
            assert_listed(*lists, every[near.queries], reach[near.queries])
            beyond = np.where(every > reach[:, None], every, np.inf).min(axis=1)
            assert_allclose(near.beyond, beyond[near.queries], rtol=1e-8)
        radius = np.quantile(ordered[:, :150], 0.9) * (1 + 1e-6)
        assert_listed(*rows_within(index, queries, radius), every, np.full(len(every), radius))


@pytest.mark.filterwarnings("ignore:.*all zeros")
@pytest.mark.parametrize(("metric", "rows", "oracle", "form", "algorithm"), CASES)
def test_a_saved_index_gives_the_same_answers(metric, rows, oracle, form, algorithm):
    index = Index(form(rows[:300]), metric, algorithm, visible=np.arange(300) % 3 > 0)
    encoder, queries = codec.Encoder(), form(rows[300:])
    if not isinstance(metric.name, str):
        with pytest.raises(ValueError, match="Cannot save metric"):
            encoder.encode(index)
        return
    opened = codec.decode(json.loads(json.dumps(encoder.encode(index))), encoder.arrays)
    assert_array_equal(opened.nearest(queries, 4), index.nearest(queries, 4))
    assert (opened.nearest(queries, 4)[1] % 3).all()


@pytest.mark.parametrize("name", ["mahalanobis", "seuclidean", "correlation", "nan_euclidean"])
def test_a_row_is_at_0_from_itself_and_has_the_same_bits_alone(name):
    X = r.normal(1e6, 1, (300, 20))
    index = Index(X, Metric.named(name))
    distances, _ = index.nearest(X, 3)
    assert not distances[:, 0].any()
    assert_array_equal(index.nearest(X[7:8], 3)[0], distances[7:8])


def test_scales_that_are_not_given_come_from_the_training_rows_in_any_units():
    X = NUMBERS * [1e-6, 1, 1e6, 1]
    flat = np.column_stack([X, np.full(len(X), 0.1)])
    for name, params in [
        ("seuclidean", {"V": X.var(axis=0, ddof=1)}),
        ("mahalanobis", {"VI": np.linalg.inv(np.cov(X.T))}),
    ]:
        found = Index(flat, Metric.named(name)).nearest(flat[:20], 5)[0]
        assert_allclose(found, np.sort(cdist(X[:20], X, name, **params))[:, :5])


def test_squared_distances_of_whole_numbers_are_whole():
    index = Index([[0, 0], [1, 1], [1, 2]], Metric.named("sqeuclidean"))
    assert rows_within(index, np.zeros((1, 2)), 5).distances.tolist() == [0, 2, 5]


def test_haversine_reaches_round_the_globe_and_notices_degrees():
    index = Index([[0, np.pi - 0.01], [0, 0.01 - np.pi], [0, 0]], Metric.named("haversine"))
    assert_allclose(index.nearest(LeftOut(), 1)[0][:2], 0.02)
    assert len(rows_within(index, np.array([[0, np.pi]]), 4).rows) == 3
    with pytest.warns(UserWarning, match="Row 0 has a latitude of 51.5.*radians"):
        index.nearest(np.array([[51.5, 0]]), 1)


def test_near_sparse_rows_are_measured_by_subtracting():
    X = csr_array([[1.7e9, 0, 1], [1.7e9 + 3, 0, 1], [1.7e9 + 7, 0, 1], [0, 5, 0]])
    index = Index(X, Metric.named("euclidean"))
    distances, rows = index.nearest(np.array([[1.7e9 + 6, 0, 1]]), 2)
    assert (distances.tolist(), rows.tolist()) == ([[1, 3]], [[2, 1]])


@pytest.mark.filterwarnings("ignore:.*all zeros")
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 400),
    filled=st.sampled_from([0.02, 0.2, 1]),
    offset=st.sampled_from([0, 1, 1e6]),
    metric=st.sampled_from(["cosine", "euclidean", "manhattan"]),
)
def test_the_sparse_screen_loses_no_neighbour(seed, n, filled, offset, metric):
    random = np.random.default_rng(seed)
    rows = (random.random((n + 9, 12)) < filled) * (offset + random.integers(-3, 4, (n + 9, 12)))
    (X, queries), k = np.split(rows.astype(float), [n]), random.integers(1, min(n, 40) + 1)
    found, _ = Index(csr_array(X), Metric.named(metric)).nearest(csr_array(queries), k)
    expected = np.sort(naive.distances(queries, X, metric))[:, :k]
    assert_allclose(found, expected, rtol=1e-7, atol=1e-20)


def test_sparse_rows_are_never_made_dense():
    X = random_array((20_000, 2_000_000), density=2e-6, rng=0, format="csr")  # 320 GB if dense.
    assert not Index(X, Metric.named("manhattan")).nearest(X[:50], 1)[0].any()


def test_a_pair_stored_twice_in_a_graph_is_listed_once():
    graph = csr_array(([1.0, 2.0, 5.0, 4.0], [1, 1, 0, 0], [0, 3, 4]))
    distances, rows = Index(graph, Metric.named("precomputed")).nearest(graph[:1], 2)
    assert (distances.tolist(), rows.tolist()) == ([[3, 5]], [[1, 0]])


def test_sparse_queries_of_dense_rows():
    index = Index(WORDS, Metric.named("euclidean"))
    assert_array_equal(index.nearest(csr_array(WORDS), 3), index.nearest(WORDS, 3))


def test_a_precomputed_graph_counts_its_stored_zeros_and_says_when_it_runs_out():
    graph = csr_array(([2.0, 0, 0, 1, 1], [2, 1, 0, 2, 1], [0, 2, 4, 5]))
    index = Index(graph, Metric.named("precomputed"))
    assert index.nearest(LeftOut(), 1)[1].ravel().tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match=r"Row 2 of the precomputed graph lists only 1"):
        index.nearest(LeftOut(), 2)


@pytest.mark.parametrize(
    ("X", "metric", "params", "message"),
    [
        (csr_array([[0, 1], [np.nan, 0]]), "cosine", {}, "NaN in row 1, column 0"),
        ([[0, 1], [2, np.inf]], "nan_euclidean", {}, "infinity in row 1, column 1"),
        ([[0, np.nan], [2, 1]], "hamming", {}, "NaN in row 0, column 1"),
        (csr_array(WHOLE), "chebyshev", {}, "not valid for sparse input"),
        (csr_array(WHOLE), "hamming", {}, "not valid for sparse input"),
        ([[0, 1], [-1, 0]], "precomputed", {}, "Negative.*row 1, column 0"),
        (WHOLE, "precomputed", {}, "must be square"),
        (WHOLE, "haversine", {}, "has 4 columns"),
        (WHOLE, "seuclidean", {"V": [1, 0, 1, 1]}, "variances above 0"),
        (WHOLE, "mahalanobis", {"VI": np.diag([1, 1, 1, -0.01])}, "not a covariance"),
        (WHOLE, "gower", {"categorical": [9]}, "column numbers"),
        (WHOLE, "dice", {"V": 1}, "no parameter 'V'"),
        (WHOLE, "nearest", {}, "Unknown metric 'nearest'"),
        (WHOLE, lambda x, y: -cityblock(x, y), {}, "distances are 0 or more"),
    ],
)
def test_bad_input_is_named(X, metric, params, message):
    with pytest.raises(ValueError, match=message):
        Index(X, Metric.named(metric, 2, params)).nearest(LeftOut(), 1)


def test_a_radius_that_memory_cannot_hold_is_refused_from_a_sample():
    index = Index(np.arange(300_000.0)[:, None] // 300, Metric.named("euclidean"))
    with pytest.raises(ValueError, match=r"finds [\d,]{13,} neighbours.*smaller radius"):
        rows_within(index, LeftOut(), 1e6)


def test_a_crowd_that_the_sample_missed_is_refused_as_it_is_found(monkeypatch):
    monkeypatch.setattr(listing, "memory_limit", lambda: 5000)
    queries = np.full((1000, 4), 9.0)
    queries[1:5] = 0.5
    with pytest.raises(ValueError, match="smaller radius"):
        rows_within(Index(NUMBERS, Metric.named("euclidean")), queries, 1)
