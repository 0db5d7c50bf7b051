"""Approximate search: the recall that was asked for, exact distances, and repeatable answers."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin.errors import InputError
from nearkin.search import Index, LeftOut, Metric, snapshot, threads
from nearkin.search.engines import approximation, effort, kmeans
from nearkin.search.engines.probing import InvertedFile
from nearkin.storage import archive, codec

N, COLUMNS, K = 9000, 32, 10
TOLERANCE = 0.005


def embeddings(r, n):
    """Made-up rows that spread mostly in a few directions."""
    return r.normal(size=(n, COLUMNS)) * 0.85 ** np.arange(COLUMNS)


def clumps(r, n):
    centres = np.random.default_rng(0).normal(size=(12, COLUMNS))
    which = r.integers(12, size=n)
    return centres[which] + r.normal(size=(n, COLUMNS)) * 0.7 ** which[:, None]


KINDS = {
    "embeddings": embeddings,
    "noise": lambda r, n: r.normal(size=(n, COLUMNS)),
    "clumps": clumps,
    "heavy tails": lambda r, n: embeddings(r, n) * r.standard_t(2, size=(n, 1)),
    "few values": lambda r, n: np.rint(2 * embeddings(r, n)),
    "halves": lambda r, n: embeddings(r, n).astype(np.float16),
}
X, QUERIES = np.split(embeddings(np.random.default_rng(1), N + 2000).astype(np.float32), [N])
EUCLIDEAN = Metric.named()


@pytest.fixture(autouse=True)
def _approximate_even_if_slower(monkeypatch):
    monkeypatch.setattr(approximation, "LEAST_SCANNING", 0)
    monkeypatch.setattr(approximation, "WORTHWHILE", math.inf)


def recall_of(found, true):
    """The share of the neighbours found that are as near as the true k-th."""
    return (found[0] <= true[0][:, -1:]).mean()


def assert_reaches(approximate, exact, queries, k=K):
    found = approximate.nearest(queries, k)
    assert approximate.recall - TOLERANCE <= recall_of(found, exact.nearest(queries, k)) < 1
    return found


def in_small_batches(searched, queries):
    answers = [searched.nearest(some, K) for some in np.array_split(queries, 4)]
    return tuple(map(np.concatenate, zip(*answers, strict=True)))


@pytest.mark.parametrize("recall", [0.6, 0.95])
@pytest.mark.parametrize("kind", KINDS)
def test_the_recall_is_reached_on_any_data(kind, recall):
    rows, queries = np.split(KINDS[kind](np.random.default_rng(2), N + 2000), [N])
    searched, true = Index(rows, EUCLIDEAN, "brute", recall=recall), Index(rows, EUCLIDEAN)
    assert recall <= searched.measured_recall(K) < 1
    true = true.nearest(queries, K)
    for distances, found in searched.nearest(queries, K), in_small_batches(searched, queries):
        assert recall_of((distances, found), true) >= recall - TOLERANCE
        gaps = rows[found].astype(float) - queries[:, None]
        assert_allclose(distances, np.linalg.norm(gaps, axis=2), rtol=1e-12)
        assert (np.diff(distances) >= 0).all()
        assert (np.diff(np.sort(found)) > 0).all()


@pytest.mark.parametrize("name", ["cosine", "manhattan", "inner_product"])
def test_other_metrics(name):
    metric = Metric.named(name)
    assert_reaches(Index(X, metric, recall=0.8), Index(X, metric), QUERIES)


def test_a_large_batch_unlike_the_rows_sets_its_own_effort():
    r = np.random.default_rng(3)
    rows = r.normal(size=(N // 12, COLUMNS)).repeat(12, axis=0) + r.normal(0, 0.1, X.shape)
    searched, exact = Index(rows, EUCLIDEAN, recall=0.95), Index(rows, EUCLIDEAN)
    unlike = r.normal(size=QUERIES.shape)  # Unlike a row, none has near-copies to find.
    assert recall_of(in_small_batches(searched, unlike), exact.nearest(unlike, K)) < 0.94
    assert_reaches(searched, exact, unlike)


def test_rows_and_groups_are_left_out():
    searched, exact = Index(X, EUCLIDEAN, recall=0.9), Index(X, EUCLIDEAN)
    _, rows = assert_reaches(searched, exact, LeftOut())
    assert (rows != np.arange(N)[:, None]).all()
    groups = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)  # A row's own side of the data is left out.
    _, rows = assert_reaches(searched, exact, LeftOut(groups=groups))
    assert (groups[rows] != groups[:, None]).all()


@pytest.mark.parametrize("mask", [np.arange(N) % 3 == 0, X[:, 0] > 1], ids=["spread", "a corner"])
def test_filters(mask):
    searched, exact = (Index(X, EUCLIDEAN, recall=r).where(mask) for r in (0.9, None))
    assert mask[assert_reaches(searched, exact, QUERIES)[1]].all()
    assert_array_equal(searched.nearest(QUERIES[:50], K), exact.nearest(QUERIES[:50], K))


def test_a_query_whose_cells_hold_too_few_rows_reads_on():
    searched, exact = Index(X, EUCLIDEAN, recall=0.05), Index(X, EUCLIDEAN)
    assert_array_equal(searched.nearest(QUERIES[:9], 2000), exact.nearest(QUERIES[:9], 2000))
    assert searched.measured_recall(2000) < 0.5


@pytest.mark.parametrize("n_changed", [40, 1500], ids=["beside the cells", "rebuilt"])
def test_adding_and_removing(n_changed):
    def updated(recall):
        return Index(X, EUCLIDEAN, recall=recall).add(QUERIES[:n_changed]).remove(range(n_changed))

    searched, exact = updated(0.9), updated(None)
    _, rows = assert_reaches(searched, exact, QUERIES)
    assert rows.min() >= n_changed
    assert_array_equal(rows[:n_changed, 0], N + np.arange(n_changed))
    found = in_small_batches(searched, QUERIES)
    assert 0.9 - TOLERANCE <= recall_of(found, exact.nearest(QUERIES, K)) < 1


def test_answers_repeat_on_any_threads_and_after_any_searches(monkeypatch):
    monkeypatch.setattr(threads, "SHORTEST_TASK", 10_000)
    answers = []
    for n_jobs, earlier in (1, QUERIES[:1]), (3, QUERIES * 5):
        with threads.limit(n_jobs):
            searched = Index(X, EUCLIDEAN, recall=0.8)
            searched.nearest(earlier, 3)
            answers.append([searched.nearest(QUERIES, K), in_small_batches(searched, QUERIES)])
    assert_array_equal(*answers)
    assert_array_equal(searched.nearest(QUERIES[7:8], K)[1][0], answers[0][1][1][7])


@pytest.mark.parametrize("name", ["cosine", "inner_product"])
@pytest.mark.parametrize("mappable", [20_000, 2**40], ids=["mapped", "read"])
def test_a_saved_index_answers_alike(name, mappable, tmp_path, monkeypatch):
    def reopened(saved):
        encoder = codec.Encoder()
        archive.write_archive(tmp_path / "i", {"model": encoder.encode(saved)}, encoder.arrays)
        facts, arrays = archive.read_archive(tmp_path / "i")
        return codec.decode(facts["model"], arrays)

    for module in archive, snapshot:
        monkeypatch.setattr(module, "MAPPABLE_BYTES", mappable)
    built = Index(np.vstack([X[:500], X]), Metric.named(name), recall=0.8)
    answers = [built.nearest(QUERIES, K), in_small_batches(built, QUERIES)]
    shrunk = reopened(built.remove(range(600)))
    if mappable < X.nbytes:
        monkeypatch.delattr(kmeans, "cluster")  # Nothing is built again.
    for opened in reopened(built), pickle.loads(pickle.dumps(built)):
        assert_array_equal([opened.nearest(QUERIES, K), in_small_batches(opened, QUERIES)], answers)
        assert opened.measured_recall(K) == built.measured_recall(K) < 1
    assert_reaches(shrunk, Index(X[100:], Metric.named(name)), QUERIES)


def test_the_search_is_exact_where_that_is_as_quick(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(InvertedFile, "at", None)
    assert Index(X, EUCLIDEAN, recall=0.9).measured_recall(K) == 1  # Too small.
    monkeypatch.setattr(approximation, "LEAST_SCANNING", 0)
    noise = np.random.default_rng(0).normal(size=(N, 100))
    for rows, metric in (noise, EUCLIDEAN), (X[:, :3], EUCLIDEAN), (X, Metric.named("chebyshev")):
        searched, exact = Index(rows, metric, recall=0.95), Index(rows, metric)
        assert searched.measured_recall(K) == 1
        assert_array_equal(searched.nearest(rows[:1000], K), exact.nearest(rows[:1000], K))


def test_a_radius_search_stays_exact():
    def count(recall):
        sizes = Index(X, EUCLIDEAN, recall=recall).within(
            QUERIES, 1.5, lambda near: len(near.points)
        )
        return sum(sizes)

    assert count(0.5) == count(None) > len(QUERIES)


def test_the_bound_allows_for_rare_queries_that_miss_everything():
    r = np.random.default_rng(0)
    pilots = r.random((2000, effort.n_pilots(10_000, 0.99))) > 0.016  # Their mean is 0.984.
    assert np.mean([effort._is_enough(recalls, 0.99) for recalls in pilots]) < 0.02
    assert np.mean(pilots.mean(axis=1) >= 0.99) > 0.15


@pytest.mark.parametrize("recall", [0, 95, -0.5, np.nan, "0.9", True])
def test_a_recall_is_a_share(recall):
    with pytest.raises(InputError, match="recall must be above 0 and at most 1"):
        Index(X[:5], EUCLIDEAN, recall=recall)
