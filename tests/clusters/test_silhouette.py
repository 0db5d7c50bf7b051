import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

from nearkin import silhouette_samples, silhouette_score
from nearkin.clusters import silhouette
from nearkin.search import Minkowski

METRICS = [
    {"metric": "euclidean"},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "cosine"},
    {"metric": "minkowski", "p": 3},
    {"metric": "minkowski", "p": 2, "w": [0, 1, 2, 3, 4]},
]


def table(n, n_columns=5, k=3, seed=0):
    random = np.random.default_rng(seed)
    labels = random.permutation(n) % k
    return random.normal(size=(n, n_columns)) + labels[:, None] % 3, labels


def assert_exact(X, labels, **metric):
    expected = naive.silhouettes(X, labels, **metric)
    np.testing.assert_allclose(silhouette_samples(X, labels, **metric), expected, 1e-7, 1e-10)


@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_each_metric_agrees_with_the_oracle(metric):
    assert_exact(*table(150), **metric)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    n=st.integers(3, 140),
    n_columns=st.sampled_from([1, 2, 9, 70]),
    k=st.integers(2, 30),
    apart=st.sampled_from([0, 1, 1e3, 1e9]),
    offset=st.sampled_from([0, 1.7e9]),
    decimals=st.sampled_from([0, 12]),
    dtype=st.sampled_from([np.float32, np.float64, np.int64]),
)
def test_far_tight_and_repeated_rows_agree_with_the_oracle(
    n, n_columns, k, apart, offset, decimals, dtype
):
    X, labels = table(n, n_columns, min(k, n - 1))
    # Clusters lie far off in pairs, so that both a and b are small beside the rows' own sizes.
    X = X.round(decimals) + apart * (labels[:, None] // 2) + offset
    assert_exact(X.astype(dtype), labels)


@pytest.mark.parametrize("most_slots", [256, 0], ids=["each distance once", "twice"])
def test_many_tasks_give_the_oracles_answer_on_any_number_of_threads(monkeypatch, most_slots):
    monkeypatch.setattr(silhouette, "MOST_SLOTS", most_slots)
    monkeypatch.setattr(silhouette, "BAND", 3)
    monkeypatch.setattr(silhouette, "TASK_SUMS", 500)
    X, labels = table(500, k=7)
    assert_exact(X, labels)
    assert np.array_equal(*(silhouette_samples(X, labels, n_jobs=n) for n in (1, 3)))


def test_clusterings_that_share_their_distances_score_as_they_do_alone():
    X, _ = table(300)
    labels = np.array([table(300, k=k, seed=k)[1] for k in (2, 3, 9)])
    together = silhouette.silhouettes(X, labels, Minkowski().norm_for(5), None, None)
    for found, each in zip(together, labels, strict=True):
        np.testing.assert_allclose(found.of_rows, naive.silhouettes(X, each), 1e-7)


def test_timestamps_lose_nothing_to_cancellation():
    X = 1.7e9 + np.array([[0], [1], [10], [11]])
    assert silhouette_score(X, [0, 0, 1, 1]) == pytest.approx((19 / 21 + 17 / 19) / 2, rel=1e-12)


def test_a_row_of_zeros_is_at_cosine_distance_one():
    X, labels = table(40)
    X[[3, 4, 20]] = 0
    with pytest.warns(UserWarning, match="row 3 .* all zeros"):
        assert_exact(X, labels, metric="cosine")


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_keeps_a_small_cluster(seed):
    X = np.append(np.random.default_rng(0).random(1995), [50] * 5)[:, None]
    score = silhouette_score(X, X[:, 0] > 1, sample_size=100, random_state=seed)
    assert score == pytest.approx(0.993, abs=0.001)


def test_the_standard_error_is_the_spread_of_samples():
    X, labels = table(900)
    norm = Minkowski().norm_for(5)
    drawn = [silhouette.silhouettes(X, labels[None], norm, 90, seed)[0] for seed in range(200)]
    misses = [(each.mean - silhouette_score(X, labels)) / each.error for each in drawn]
    assert np.mean(misses) == pytest.approx(0, abs=0.25)
    assert np.std(misses) == pytest.approx(1, abs=0.2)


def test_memory_is_bounded_when_clusters_are_many():
    X, labels = table(6000, k=3000)
    silhouette_score(*table(9))  # loads the kernel
    tracemalloc.start()
    silhouette_score(X, labels, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 3000 * 8 / 10


def test_it_takes_what_scikit_learn_takes():
    X, labels = table(60)
    names = np.array(["ash", "elm", "oak"], object)[labels]
    expected = metrics.silhouette_score(X, labels)
    assert silhouette_score(X.tolist(), names) == pytest.approx(expected)
    assert silhouette_score(np.asfortranarray(X), labels) == pytest.approx(expected)
    assert silhouette_score(sparse.csr_array(X), labels) == pytest.approx(expected)
    from_matrix = silhouette_samples(naive.distances(X, X), labels, metric="precomputed")
    assert from_matrix.mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("X", "labels", "keywords", "message"),
    [
        ([[0], [1], [2]], [7, 7, 7], {}, "single cluster"),
        ([[0], [1], [2]], [0, 1, 2], {}, "each row is alone"),
        ([[0], [np.nan], [2]], [0, 0, 1], {}, "NaN in row 1, column 0"),
        ([[0], [1], [2]], [0, np.nan, 1], {}, "label of row 1 is missing"),
        ([[0], [1], [2]], ["a", "b", None], {}, "label of row 2 is missing"),
        ([[0], [1], [2]], [0, 1], {}, "2 labels for 3 rows"),
        ([[0], [1], [2]], [0, 0, 1], {"sample_size": 0}, "sample_size"),
    ],
)
def test_bad_input_names_its_cause(X, labels, keywords, message):
    with pytest.raises(ValueError, match=message):
        silhouette_score(X, labels, **keywords)
