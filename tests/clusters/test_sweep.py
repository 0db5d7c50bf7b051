import naive
import numpy as np
import pytest
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_info

from nearkin import choose_n_clusters, silhouette_score
from nearkin.clusters import kmeans, sweep

BLOBS, TRUTH = make_blobs(1000, centers=4, n_features=2, random_state=10)


@pytest.mark.parametrize("ks", [range(1, 5), range(1, 7), range(1, 11), range(1, 31), [8, 4, 2]])
def test_both_methods_find_four_blobs_whatever_the_range(ks):
    found = choose_n_clusters(BLOBS, ks)
    assert (found.k, found.elbow, found.silhouette) == (4, 4, 4)
    assert "Both methods agree" in found.reason
    assert adjusted_rand_score(TRUTH, found.labels) > 0.99
    assert (np.diff(found.inertias) < 0).all()


def test_the_curves_are_those_of_the_labels():
    X = load_iris().data + 1.7e9
    found = choose_n_clusters(X, range(1, 6))
    for k, inertia, score in zip(found.ks, found.inertias, found.silhouettes, strict=True):
        labels = found.labels_for[k]
        means = np.array([(X[labels == cluster] - 1.7e9).mean(axis=0) for cluster in range(k)])
        np.testing.assert_allclose(found.centres_for[k] - 1.7e9, means, atol=1e-6)
        assert inertia == pytest.approx(((X - 1.7e9 - means[labels]) ** 2).sum())
        assert (np.diff(np.bincount(labels)) <= 0).all()
        assert np.isnan(score) if k == 1 else np.isclose(score, naive.silhouettes(X, labels).mean())


def test_with_no_elbow_the_silhouette_decides():
    found = choose_n_clusters(load_iris().data)
    assert (found.k, found.elbow, found.silhouette) == (2, None, 2)
    assert "no clear elbow" in found.reason


@pytest.mark.parametrize("shape", [(500, 2), (500, 1), (200, 40)])
@pytest.mark.parametrize("draw", ["random", "standard_normal"])
def test_one_cloud_has_no_clear_count(draw, shape):
    X = getattr(np.random.default_rng(0), draw)(shape)
    found = choose_n_clusters(X)
    assert (found.k, found.elbow) == (None, None)
    assert found.reason.startswith("No clear groups")
    assert not found.labels.any()
    np.testing.assert_allclose(found.centres, [X.mean(axis=0)])


def test_a_long_range_finds_no_elbow_in_noise():
    found = choose_n_clusters(np.random.default_rng(5).normal(size=(1500, 30)), range(1, 31))
    assert np.nanmax(found.sharpness) > 5  # a bend that is only an unlucky start
    assert found.k is None


@pytest.mark.parametrize("k", range(2, 10))
def test_uneven_blobs_are_counted(k):
    random = np.random.default_rng(k)
    sizes, n_columns = random.integers(15, 200, k), 6 * k
    centres = random.uniform(-10, 10, (k, n_columns))
    assert choose_n_clusters(make_blobs(sizes, centers=centres, random_state=k)[0]).k == k


def test_the_sum_of_squares_falls_even_when_the_starts_are_poor(monkeypatch):
    monkeypatch.setattr(kmeans, "SEEDING_ROWS", 30)
    monkeypatch.setattr(kmeans, "STARTS", 1)
    X = np.random.default_rng(0).standard_cauchy((400, 3))
    assert (np.diff(choose_n_clusters(X, range(1, 21)).inertias) < 0).all()


def test_neither_the_threads_nor_the_range_change_a_clustering():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    before = threadpool_info()
    one, three = (choose_n_clusters(X, range(1, 6), n_jobs=n) for n in (1, 3))
    assert np.array_equal(one.inertias, three.inertias)
    assert np.array_equal(one.silhouettes, three.silhouettes, equal_nan=True)
    assert np.array_equal(one.labels_for[3], choose_n_clusters(X, [3]).labels_for[3])
    assert threadpool_info() == before


@pytest.mark.parametrize("seed", range(3))
def test_a_large_table_is_sampled_and_keeps_its_small_cluster(monkeypatch, seed):
    monkeypatch.setattr(sweep, "EXACT_ROWS", 1000)
    monkeypatch.setattr(sweep, "SAMPLE_SIZE", 100)
    monkeypatch.setattr(kmeans, "SEEDING_ROWS", 100)
    X = np.append(np.random.default_rng(0).random(1995), [50] * 5)[:, None]
    found = choose_n_clusters(X, random_state=seed)
    assert found.sampled
    assert (found.k, np.bincount(found.labels).tolist()) == (2, [1995, 5])
    assert found.silhouettes[1] == pytest.approx(0.993, abs=0.001)
    assert abs(found.silhouettes[1] - silhouette_score(X, found.labels)) > 0
    assert 0 < found.silhouette_errors[1] < 0.001


def test_a_few_repeated_rows_are_that_many_clusters():
    found = choose_n_clusters(np.repeat([[0.1], [0.7], [1.9]], 30, axis=0), range(1, 4))
    assert (found.k, found.inertias[-1], found.silhouettes[-1]) == (3, 0, 1)


def test_single_rows_are_not_clusters():
    assert choose_n_clusters([[0], [1], [10], [11]], range(1, 5)).k == 2


@pytest.mark.parametrize(
    ("X", "ks", "message"),
    [
        (np.repeat([[0.1], [0.7], [1.9]], 30, axis=0), range(1, 11), "3 distinct rows.* 10"),
        (np.eye(4), range(1, 11), "4 distinct rows"),
        (np.full((20, 2), 0.1), range(1, 11), "single cluster"),
        (BLOBS, [1], "single cluster"),
        ([[0, 1], [2, np.nan], [3, 4]], [2], "NaN in row 1, column 1"),
        (BLOBS, [2, 2.5], "whole numbers"),
        (BLOBS, range(1, 10**12), "1 to 200"),
        (BLOBS, 10, "list the counts"),
    ],
)
def test_bad_input_names_its_cause(X, ks, message):
    with pytest.raises(ValueError, match=message):
        choose_n_clusters(X, ks)


@pytest.mark.parametrize("n_values", [2, 3])
@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize(("apart", "k"), [(0, None), (9, 2)])
def test_the_values_of_one_discrete_column_are_not_clusters(n_values, one_hot, apart, k):
    random = np.random.default_rng(0)
    values, groups = random.integers(n_values, size=600), random.integers(2, size=(600, 1))
    category = np.eye(n_values)[values] if one_hot else values
    X = np.column_stack([random.normal(apart * groups, size=(600, 2)), 7 * category])
    found = choose_n_clusters(X)
    assert found.k == k
    assert apart or "differ in one category alone" in found.reason
