import pickle

import numpy as np
import pytest

from nearkin.search import Index, LeftOut, Metric, progress, project, threads


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_batch_and_threads_leave_no_trace(indexes):
    X = normal(5000, 12).round(1)
    for index in indexes(X):
        with threads.limit(1):
            alone = index.nearest(X[:10], 7)
        with threads.limit(3):
            together = index.nearest(X[:2000], 7)
        for few, many in zip(alone, together, strict=True):
            np.testing.assert_array_equal(few, many[:10])


def test_identical_rows_are_one_point():
    copies = Index(np.array([[1, 0], [2, 2], [1, -0.0], [2, 2], [3, 0]]), Metric.named()).copies
    assert copies.point_of.tolist() == [0, 1, 0, 1, 2]
    assert copies.starts.tolist() == [0, 2, 4, 5]
    assert copies.rows.tolist() == [0, 2, 1, 3, 4]


def test_an_index_pickles_as_its_rows():
    X = normal(200, 3).round().astype(np.float32)
    index = pickle.loads(pickle.dumps(Index(X, Metric.named(p=1))))
    np.testing.assert_array_equal(index.training_rows(), X, strict=True)
    assert index.metric.p == 1


def test_batches_are_bounded():
    X = normal(60_000, 2)
    sizes = list(Index(X, Metric.named()).search(LeftOut(), 50, lambda near: len(near.points)))
    assert sum(sizes) == 50 * len(X)
    assert max(sizes) < 200_000


def test_progress_reaches_the_total():
    X, seen = normal(20_000, 2), []
    with progress.watch(lambda *step: seen.append(step)):
        Index(X, Metric.named()).nearest(X, 5)
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == (20_000, 20_000)


@pytest.mark.parametrize(
    ("make", "engines"),
    [
        (lambda: normal(30_000, 3), {"tree"}),
        (lambda: normal(30_000, 2) @ normal(2, 10), {"tree"}),
        (lambda: normal(30_000, 10), {"bytes", "words"}),
        (lambda: normal(30_000, 20) * np.append(300, np.ones(19)), {"words"}),
        (lambda: normal(30_000, 40) + np.arange(30_000)[:, None] % 2 * 1e9, {"brute"}),
    ],
)
def test_the_engine_is_chosen_from_the_data(make, engines):
    assert Index(make(), Metric.named()).engine.name in engines


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN in"), (-np.inf, "infinity in"), (1e200, r"1e\+200 in")],
)
def test_bad_values_are_named(value, message):
    X = normal(90_000, 3)
    index = Index(X[:9], Metric.named())
    X[77_777, 2] = value
    for use in (lambda: Index(X, Metric.named()), lambda: index.nearest(X, 1)):
        with pytest.raises(ValueError, match=message + " row 77777, column 2"):
            use()


def test_too_few_rows_once_a_group_is_left_out():
    with pytest.raises(ValueError, match="= 3 and n_samples_fit = 2 once a group of 4"):
        Index(normal(6, 2), Metric.named()).nearest(LeftOut(groups=np.array([0, 0, 0, 0, 1, 2])), 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("euclid",), "Unknown metric 'euclid'"),
        (("minkowski", 0), "p above 0"),
        (("l1", 2, {"w": [1, -1]}), r"w\[1\] is -1"),
        (("l1", 2, {"w": [0, 0]}), "all zero"),
        (("l1", 2, {"w": [1, 1, 1]}), "3 feature weights for 2 columns"),
    ],
)
def test_bad_metrics(arguments, message):
    with pytest.raises(ValueError, match=message):
        Index(normal(6, 2), Metric.named(*arguments))


@pytest.mark.parametrize("shape", [(1, 1), (7, 15), (40, 16), (9, 33)])
def test_projection_gives_a_row_the_same_bits_in_any_batch(shape):
    X, matrix = normal(103, shape[0]), normal(*shape)
    np.testing.assert_allclose(project(X, matrix), X @ matrix, atol=1e-12)
    np.testing.assert_array_equal(project(X[5:6], matrix), project(X, matrix)[5:6])


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint8])
@pytest.mark.parametrize("metric", ["manhattan", "cosine"])
def test_compact_rows_keep_their_type_and_their_bits(indexes, dtype, metric):
    r = np.random.default_rng(0)
    X = r.integers(256, size=(1200, 11 * np.dtype(dtype).itemsize), dtype=np.uint8).view(dtype)
    X[~np.isfinite(X)] = 0  # Halves of every size remain, the subnormal ones too.
    queries = X[:9] / 2
    expected = Index(X.astype(float), Metric.named(metric)).nearest(queries, 5)
    for index in indexes(X, metric):
        np.testing.assert_array_equal(index.nearest(queries, 5), expected)
        np.testing.assert_array_equal(index.nearest(queries[:1], 5)[0], expected[0][:1])
        np.testing.assert_array_equal(index.training_rows(), X, strict=True)
