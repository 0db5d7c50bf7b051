"""Every engine against the oracle, and against the others to the last bit."""

from unittest import mock

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.search import Index, LeftOut, Metric, planning

METRICS = [
    ("euclidean", 2),
    ("manhattan", 1),
    ("cosine", 2),
    ("chebyshev", 2),
    *(("minkowski", p) for p in (3, 1.5, 0.7)),
]
SHAPES = {
    "normal": lambda r, shape: r.normal(size=shape),
    "float32": lambda r, shape: r.normal(5, 1, shape).astype(np.float32),
    "few values": lambda r, shape: r.integers(1, 4, shape),
    "heavy tails": lambda r, shape: r.standard_cauchy(shape),
    "clumps": lambda r, shape: r.integers(1, 4, (shape[0], 1)) + r.normal(0, 1e-4, shape),
    "sorted": lambda r, shape: np.sort(r.normal(size=shape), axis=0),
    "uneven columns": lambda r, shape: r.normal(size=shape) * 10.0 ** r.integers(-3, 4, shape[1]),
}
# On each side of the sizes of a vector, a pack, a panel, a tile, a cell and a node of the tree.
ROWS = [1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 511, 513, 1023, 1024, 1025, 2100]
COLUMNS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 130]


def unpack(batches, index):
    """For each query, its points' first rows, distances and copies, and its `beyond`."""
    rows, starts, answers = index.copies.rows, index.copies.starts, {}
    for near in batches:
        for i, query in enumerate(near.queries):
            part = slice(near.starts[i], near.starts[i + 1])
            entries = rows[starts[near.points[part]]], near.distances[part], near.copies[part]
            answers[query] = (*(entry.tolist() for entry in entries), near.beyond[i])
    return [answers[query] for query in range(len(answers))]


def assert_like_oracle(indexes, queries, truth, k):
    answers = []
    for index in indexes:
        distances, rows = index.nearest(queries, k)
        found = unpack(index.search(queries, k, lambda near: near, beyond=True), index)
        answers.append((distances.tolist(), rows.tolist(), found))
    assert all(answer == answers[0] for answer in answers)
    close = {"rtol": 1e-10, "atol": 1e-20}
    np.testing.assert_allclose(distances, np.sort(truth)[:, :k], **close)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, rows, axis=1), **close)
    assert (np.diff(rows)[np.diff(distances) == 0] > 0).all()
    for true, kth, (_, _, copies, beyond) in zip(truth, distances[:, -1], found, strict=True):
        if kth > 1e-22:  # Parallel rows are at 0 or 1e-32 under the cosine, as rounding has it.
            tied = true <= kth * (1 + 1e-9)
            assert sum(copies) == tied.sum()
            np.testing.assert_allclose(beyond, true[~tied].min(initial=np.inf), **close)


@st.composite
def problems(draw):
    r = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, n_columns = r.choice(ROWS), r.choice(COLUMNS)
    rows = SHAPES[r.choice(list(SHAPES))](r, (n + r.choice([1, 3, 4, 5, 37]), n_columns))
    w = r.choice([0, 0.01, 1, 7], n_columns) + np.eye(n_columns)[0] if r.random() < 0.3 else None
    metric, p = METRICS[r.integers(3 if r.random() < 0.6 else len(METRICS))]
    return r, rows[:n], rows[n:], {"metric": metric, "p": p, "w": w}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(problems())
def test_queries(indexes, problem):
    r, X, queries, metric = problem
    k = min(r.choice([1, 2, 5, 33, 700]), len(X))
    assert_like_oracle(indexes(X, **metric), queries, naive.distances(queries, X, **metric), k)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(problems())
def test_leaving_out(indexes, problem):
    r, X, _, metric = problem
    X = np.vstack([X, X[: len(X) // 3], X[:1] * 2])
    groups = r.permutation(len(X)) % r.integers(2, 9) if r.random() < 0.5 else None
    rows, of_row = r.integers(len(X), size=9), np.arange(len(X)) if groups is None else groups
    truth = naive.distances(X[rows], X, **metric)
    truth[of_row[rows, None] == of_row] = np.inf
    k = min(r.choice([1, 4, 40]), np.isfinite(truth).sum(axis=1).min())
    assert_like_oracle(indexes(X, **metric), LeftOut(rows, groups), truth, k)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(problems())
def test_hidden_rows_are_never_found(indexes, problem):
    r, X, queries, metric = problem
    X = r.permutation(np.vstack([X, X[: len(X) // 3], X[:1] * 2, X[:1] * 3]))
    visible = r.random(len(X)) < r.choice([0.02, 0.4, 0.9])
    visible[:2] = True
    truth = naive.distances(queries, X, **metric)
    if r.random() < 0.5:
        queries = LeftOut(r.integers(len(X), size=9))
        truth = naive.distances(X[queries.rows], X, **metric)
        truth[np.arange(9), queries.rows] = np.inf
    truth[:, ~visible] = np.inf
    views = [index.where(visible) for index in indexes(X, **metric)]
    # Small tables would always be scanned apart from their hidden rows.
    with mock.patch.object(planning.Planner, "_narrows", return_value=r.random() < 0.3):
        assert_like_oracle(views, queries, truth, min(r.choice([1, 4, 40]), visible.sum() - 1))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(problems())
def test_radius_includes_its_border(indexes, problem):
    r, X, queries, metric = problem
    for index in indexes(X, **metric):
        every = index.nearest(queries, len(X))[0]
        radius = r.choice(every.ravel())
        found = unpack(index.within(queries, radius, lambda near: near), index)
        assert [sum(copies) for _, _, copies, _ in found] == (every <= radius).sum(axis=1).tolist()


@pytest.mark.parametrize("n_columns", [3, 8, 21])
def test_every_processor_adds_in_one_order(indexes, n_columns):
    r = np.random.default_rng(0)
    X, query, w = r.normal(size=(300, n_columns)), r.normal(size=n_columns), r.random(n_columns)
    terms = list(((X - query) * (X - query) * w).T)
    expected = np.sqrt(sum(sum(terms[lane::8]) for lane in range(8)))
    for index in indexes(X, w=w):
        assert index.nearest(query[None], 300)[0][0].tolist() == sorted(expected)


def defeating_inputs():
    r = np.random.default_rng(0)
    X = r.normal(size=(20_300, 16))
    times, outlier, far = X.copy(), X.copy(), X.copy()
    times[:, 0] = 1.7e9 + r.uniform(0, 3600, len(X))
    gaps = times.copy()
    gaps[::10, 0] = 0
    outlier[-7], far[:300] = 1e30, far[:300] * 1e4
    clumps = r.integers(3, size=(len(X), 1)) * 1e6 + X
    return {"times": times, "gaps": gaps, "outlier": outlier, "far": far, "clumps": clumps}


@pytest.mark.parametrize("name", ["times", "gaps", "outlier", "far", "clumps"])
def test_inputs_that_defeat_a_grid(indexes, name):
    queries, X = np.split(defeating_inputs()[name], [300])
    every = [*indexes(X), Index(X, Metric.named())]
    assert_like_oracle(every, queries[:40], naive.distances(queries[:40], X), 5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_very_wide_rows_do_not_overflow(indexes, metric):
    r = np.random.default_rng(0)
    X = r.integers(2, size=(70, 1)) + r.normal(0, 0.001, (70, 40_000))
    assert_like_oracle(indexes(X, metric), X[:3], naive.distances(X[:3], X, metric), 50)


@pytest.mark.parametrize("scale", [1e-170, 1e-120, 1e140])
def test_extreme_scales(indexes, scale):
    X = np.random.default_rng(0).normal(size=(700, 9)) * scale
    for index in indexes(X):
        expected = np.sort(naive.distances(X[:5], X))[:, :4]
        np.testing.assert_allclose(index.nearest(X[:5], 4)[0], expected, rtol=1e-12)


def test_thousands_of_distinct_rows_can_tie(indexes):
    corners = np.unpackbits(np.arange(2**12, dtype="<u2")[:, None].view(np.uint8), axis=1)
    corners = corners.astype(float)
    queries = np.where(corners.any(axis=0), 0.5, 0) * np.ones((3, 1))
    assert_like_oracle(indexes(corners), queries, naive.distances(queries, corners), 3)


@pytest.mark.filterwarnings("ignore:.*all zeros")
def test_rows_of_zeros_under_the_cosine(indexes):
    X = np.random.default_rng(0).normal(size=(900, 3))
    X[[4, 9]] = 0
    assert_like_oracle(indexes(X, "cosine"), X[:6], naive.distances(X[:6], X, "cosine"), 500)


def test_a_crowd_at_the_next_distance_takes_no_room():
    index = Index(np.r_[np.eye(700)[::10] / 2, np.eye(700)], Metric.named())
    (near,), (further,) = (
        index.search(np.zeros((1, 700)), 2, lambda near: near, beyond=beyond)
        for beyond in (False, True)
    )
    assert (further.distances.tolist(), further.beyond.tolist()) == ([0.5] * 70, [1.0])
    assert len(further.points.base) == len(near.points.base)
